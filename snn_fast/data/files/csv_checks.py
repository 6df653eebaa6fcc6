"""Signs that a table was not read as its author meant. Each stops the run and names a remedy."""

import re
from pathlib import Path
from typing import Any

from .columns import UNNAMED

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
COMMA_NUMBER = r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?"
# Such as 1,234.5, 1 234, $12, 12% or (12).
DRESSED_NUMBER = r"[-+−(]?[$€£]? ?[-+]?\d[\d,.' \xa0\u202f]*\)? ?[%$€£]?-?"
SEVERAL_NUMBERS = r"(?:[-+]?[\d.]+(?:[eE][-+]?\d+)?[\s,;|]+)+[-+]?[\d.]+(?:[eE][-+]?\d+)?[,;|]*"
SEVERAL_CELLS = rf"{SEVERAL_NUMBERS}|(?:[^,;\t]*[,;\t]){{2}}.*"
MOST_TITLE_LINES = 12
MOSTLY = 0.6


def check_layout(
    path: Path, dialect: Any, n_skipped: int, has_header: bool, names: list[str]
) -> None:
    if dialect.skip_rows is None:
        if n_skipped > (MOST_TITLE_LINES if has_header else 0):
            raise ValueError(
                f"the first {n_skipped} line(s) of {path} have other columns than the rest; if they"
                f" are not records, pass --skip-rows {n_skipped}, and if the wrong separator was"
                " found, give --delimiter (and --decimal)"
            )
        unnamed = [name for name in names if UNNAMED.fullmatch(name)]
        if has_header and len(names) > 1 and unnamed == names[1:]:
            raise ValueError(
                f"the header of {path} is only {names[0]!r}, which looks like a title; pass"
                " --skip-rows with the number of lines above the real header"
            )
    if len(names) == 1 and dialect.delimiter is None and re.search(r"[,;\t]", names[0]):
        raise ValueError(
            f"{path} came out as the one column {names[0]!r:.60}, so some lines differ in"
            " columns or hold only spaces; mend those, or see --delimiter and --skip-rows"
        )


def check_columns(path: Path, rows: Any, is_alone: bool) -> None:
    """Numbers that came out as text would be compared as categories."""
    texts = rows.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    for name, column in texts.items():
        cells = column.dropna().astype(str)
        counts = cells.value_counts(sort=False)

        def share(pattern: str, counts: Any = counts) -> float:
            return counts[counts.index.str.fullmatch(pattern)].sum() / max(counts.sum(), 1)

        where = f"column {name!r} of {path}"
        if is_alone and share(SEVERAL_CELLS) > MOSTLY > share(COMMA_NUMBER):
            raise ValueError(
                f"{path} came out as one column of values like {cells.iloc[-1]!r:.40}; give the"
                " separator with --delimiter (--delimiter ' ' for single spaces)"
            )
        if share(COMMA_NUMBER) and share(f"{COMMA_NUMBER}|{NUMBER}") > MOSTLY:
            example = cells[cells.str.fullmatch(COMMA_NUMBER)].iloc[0]
            raise ValueError(
                f"{where} has numbers like {example!r}; pass --decimal , if that is a decimal"
                " comma, or else remove the thousands separators"
            )
        plain = (
            cells.str.fullmatch(NUMBER) if share(f"{NUMBER}|{DRESSED_NUMBER}") > MOSTLY else None
        )
        if plain is None or (plain.all() and cells.str.match(r"0\d").any()):
            continue  # words, or codes with leading zeros
        record = 0 if plain.all() else plain.argmin()
        odd = cells.iloc[record]
        advice = (
            "if it is the real header, pass --skip-rows with the number of lines above it"
            if cells.index[record] < MOST_TITLE_LINES and not re.search(r"\d|^-?[Ii]nf", odd)
            else "correct it"
        )
        raise ValueError(
            f"{where} is mostly numbers, but record {cells.index[record] + 1} has {odd!r:.40};"
            f" {advice}, or name it with --missing, or --exclude the column"
        )


def check_for_ids(rows: Any) -> None:
    for name, column in rows.items() if rows.shape[1] > 1 else ():
        if len(column) < 3 or column.hasnans or column.dtype.kind not in "iufO":
            continue
        if column.dtype.kind == "O":
            suspect = isinstance(column.iloc[0], str)
        else:
            suspect = column.max() - column.min() + 1 == len(column) and (column % 1 == 0).all()
        if suspect and column.is_unique:
            raise ValueError(
                f"column {name!r} looks like an id; pass --id {name!r} to carry it to the output,"
                " --exclude it, or name it in --columns to cluster on it"
            )


def explain(path: Path, message: str) -> str:
    """One line from DuckDB's account of an error."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    where = f"line {line[1]} of {path}" if line else str(path)
    if cast := re.search(
        r'converting column "(.*?)". Could not convert string "(.*?)" to', message
    ):
        return (
            f"{where} has {cast[2]!r:.40} in column {cast[1]!r}, unlike the rows above; correct it,"
            " name it with --missing, or see --decimal"
        )
    if re.search(
        "invalid unicode|support the encoding|not utf-|not latin-", message, re.IGNORECASE
    ):
        return f"{where} is not in the expected encoding; give --encoding latin-1 or utf-16"
    if columns := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return f"{where} has {columns[2]} columns, and the rows above have {columns[1]}"
    if "sniff" in message:
        return (
            f"the rows of {path} differ in their number of columns (see --delimiter and"
            " --skip-rows), or mix Windows and Unix line endings (save it again)"
        )
    if "state machine" in message:
        return f"{path} has broken quotes or mixed line endings; save it again as plain CSV"
    return f"cannot read {where}: {message.splitlines()[0]}"
