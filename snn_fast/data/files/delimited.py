"""A text table. Its records' lines are copied to scratch as plain UTF-8, for DuckDB to split."""

import glob
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.scratch import writing_to
from .database import Table, literal
from .dialect import Dialect, Row, find_dialect, splits_evenly, usual_width
from .footer import Sums, column_sums, count_footer
from .header import Body, Top, find_top
from .text import Account, Blocks, lines_of

HEAD_LINES, LEAST_HEAD_LINES, TAIL_LINES = 300, 40, 30
MANY_COMMENTS = 10
HEAD_CHARACTERS = 1 << 17
DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}
COMMENTS = re.compile(r"(?:#.*\n)*")
SPACES = re.compile(r'("[^"]*")|^ +| +$|( ) +', re.M)
LONGEST_ROW = 1 << 22  # bytes, which DuckDB buffers a few times over
OPEN_QUOTE = "has a quote that is not closed; mend it, or if the file is cut short, copy it again"


class Hints(NamedTuple):
    """What the user has said about the layout."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    missing: Sequence[str] = ()


def peek(blocks: Blocks) -> tuple[int, list[str], Blocks]:
    """The first line's number, the first lines with their ends, and all the blocks again."""
    taken: list[tuple[int, str]] = []
    while sum(text.count("\n") for _, text in taken) < LEAST_HEAD_LINES:
        if (block := next(blocks, None)) is None:
            break
        taken.append(block)
    text = "".join(text for _, text in taken)
    n_lines = min(max(text.count("\n", 0, HEAD_CHARACTERS), LEAST_HEAD_LINES), HEAD_LINES)
    n_lines += COMMENTS.match(text)[0].count("\n")  # type: ignore[index]
    lines = [found[0] for found in islice(re.finditer(r".+\n?|\n", text), n_lines)]
    return taken[0][0] if taken else 1, lines, chain(taken, blocks)


def column_names(header: list[str], width: int) -> list[str]:
    names: dict[str, None] = {}
    for place, given in enumerate((header + [""] * width)[:width]):
        name = stem = given or f"column{place:0{len(str(width - 1))}}"
        copies = 0
        while name in names:
            copies += 1
            name = f"{stem}_{copies}"
        names[name] = None
    return list(names)


class TextTable(Table):
    def __init__(
        self, blocks: Blocks, title: str, hints: Hints, account: Account, folder: Path
    ) -> None:
        self.title, self.account, self.path = title, account, folder / "records.csv"
        self.first_line, lines, blocks = peek(blocks)
        if not any(map(str.strip, lines)):
            raise ValueError(f"{title} has no records")
        # Many comments would outweigh the records. The last of them may be the header.
        n_comments = len(list(takewhile(lambda line: line.startswith("#"), lines)))
        if MANY_COMMENTS < n_comments < len(lines):
            account.skipped["as comments"] += n_comments - 1
            self.first_line += n_comments - 1
            lines = lines[n_comments - 1 :]
        delimiter = DELIMITER_NAMES.get(hints.delimiter or "", hints.delimiter or None)
        self.dialect = find_dialect(lines, delimiter, hints.decimal)
        self.delimiter = self.dialect.delimiter
        rows = self._first_rows(lines)
        # The user's words for a missing value must not pass for names.
        judged = [
            Row(line, ["NA" if cell in hints.missing else cell for cell in cells])
            for line, cells in rows
        ]
        body = Body(judged)
        top = find_top(judged, body, hints.header, self._line)
        self._account_for_top(rows, top)
        self._name_columns(top, body, rows)
        self.first_line += top.first_line
        with writing_to(folder):
            self._copy(blocks)
            self._cut_footer(body)
        # Bare quotes are usual between tabs. Elsewhere only one that has no partner is suspected.
        if self.n_quotes and (self.delimiter == "\t" or self.n_quotes % 2):
            with self._open() as file:
                if splits_evenly(file, self.dialect.delimiter, len(self.names)):
                    self.dialect.quote = ""
        self.source = self._source()

    def _first_rows(self, lines: list[str]) -> list[Row]:
        rows = list(self.dialect.rows(lines))
        if len(rows) == len(lines):
            return rows
        bare = list(
            Dialect(self.dialect.delimiter, quote="").rows(lines)
        )  # a quote may have joined lines
        is_even = usual_width(bare) > 1 and splits_evenly(
            lines[2:], self.dialect.delimiter, usual_width(bare)
        )
        return bare if is_even else rows

    def _name_columns(self, top: Top, body: Body, rows: list[Row]) -> None:
        self.header = top.header.cells if top.header else []
        n_named = max((place + 1 for place, name in enumerate(self.header) if name), default=0)
        if self.header and self.header[0].startswith("# "):  # as NumPy writes it
            self.header = [self.header[0][2:], *self.header[1:]]
        self.names = column_names(self.header, max(body.width, n_named))
        self.types = ["VARCHAR"] * len(self.names)
        self.n_needed = max(body.used[-1] + 1, n_named)
        # Some programs leave out a row's last cells if they are empty. A few short rows are damage.
        widths = [len(row.cells) for row in rows if row.line >= top.first_line and row.filled]
        short = [width for width in widths if 1 < width < self.n_needed]
        if n_named in widths and len(short) > max(2, len(widths) / 10):
            self.n_needed = min(short)

    def _line(self, line: int) -> str:
        return f"line {self.first_line + line} of {self.title}"

    def _open(self) -> Any:
        return open(self.path, encoding="utf-8", newline="\n")

    def _account_for_top(self, rows: list[Row], top: Top) -> None:
        self.account.is_text_table = True
        ends = [row.line for row in rows[1:]] + [top.first_line]
        for row, end in zip(rows, ends, strict=True):
            if row.line >= top.first_line:
                break
            if top.header and row.line == top.header.line:
                self.account.header_line = self.first_line + row.line
            else:
                self.account.skipped["above the records" if row.filled else "blank"] += (
                    end - row.line
                )

    def _copy(self, blocks: Blocks) -> None:
        """One block is written while the next is read."""
        self.n_quotes, self._tail = 0, ""
        number, text = self.first_line, ""
        with open(self.path, "wb") as file, ThreadPoolExecutor(1) as writer:
            written = writer.submit(file.write, b"")
            for number, text in self._record_blocks(blocks):  # noqa: B007
                data = text.encode()
                written.result()
                written = writer.submit(file.write, data)
                self.n_quotes += text.count('"') if '"' in text else 0
                self._tail = text if len(text) > HEAD_CHARACTERS else self._tail + text
            written.result()
        self.n_lines = number - self.first_line + len(lines_of(text)) * bool(text)

    def _record_blocks(self, blocks: Blocks) -> Blocks:
        for number, text in blocks:
            n_above = max(self.first_line - number, 0)
            pieces = text.split("\n", n_above)
            if len(pieces) <= n_above:
                continue
            text = pieces[-1]
            if self.delimiter == " " and re.search(r"  | $|^ ", text, re.M):
                text = SPACES.sub(r"\1\2", text)
            yield number + n_above, text

    def _cut_footer(self, body: Body) -> None:
        def sums(n_left_out: int) -> Sums:
            with self._open() as file:
                rows = self.dialect.rows(islice(file, self.n_lines - n_left_out))
                return column_sums(rows, body)

        # A spreadsheet may leave any number of empty rows below. The first line is never a footer.
        filled = self._tail.rstrip(f"\n {self.dialect.delimiter}")
        n_lines = TAIL_LINES + self._tail.count("\n", len(filled))
        pieces = self._tail.rsplit("\n", n_lines)[1:]
        lines = [f"{line}\n" for line in pieces[:-1]] + list(filter(None, pieces[-1:]))
        reasons = count_footer(lines, self.dialect, body, sums)
        self.account.skipped.update(reasons)
        self.n_lines -= len(reasons)
        n_bytes = len("".join(lines[len(lines) - len(reasons) :]).encode())
        with open(self.path, "r+b") as file:
            file.truncate(self.path.stat().st_size - n_bytes)

    def _source(self) -> str:
        """A cell that a short line lacks is null, and an empty one is not."""
        width, dialect = len(self.names), self.dialect
        fields = ", ".join(f"'c{place}': 'VARCHAR'" for place in range(width + 1))
        quote = dialect.quote if self.n_quotes else ""
        scan = (
            f"read_csv({literal(glob.escape(str(self.path)))}, auto_detect = false, header = false,"
            f" columns = {{{fields}}}, delim = {literal(dialect.delimiter)}, new_line = '\\n',"
            f" quote = {literal(quote)}, escape = {literal(dialect.escape if quote else '')},"
            f" null_padding = true, nullstr = chr(0), parallel = {not quote},"
            f" hive_partitioning = false, buffer_size = {LONGEST_ROW},"
            f" max_line_size = {LONGEST_ROW})"
        )
        cells = [f"c{place}" for place in range(width + 1)]
        if self.n_quotes and not quote:
            unquoted = (
                f"""CASE WHEN regexp_full_match({c}, '"([^"]|"")*"')"""
                f""" THEN replace({c}[2:-2], '""', '"') ELSE {c} END AS {c}"""
                for c in cells
            )
            scan = f"(SELECT {', '.join(unquoted)} FROM {scan})"
        is_short = f"c{self.n_needed - 1} IS NULL"
        everything = f"concat({', '.join(cells)})"
        # The first test of each pair is quick, and rules out nearly every row.
        kinds = [
            f"WHEN c0 < '!' AND NOT regexp_matches({everything}, '[^\\s\\pZ]') THEN 'blank'",
            f"WHEN {is_short} AND starts_with(c0, '#') THEN 'as comments'",
            f"WHEN {is_short} OR (c{width} IS NOT NULL AND trim(c{width}) <> '') THEN 'uneven'",
        ]
        if width > 1 and any(not name.isdecimal() for name in self.header if name):
            repeat = f"c0 = {literal(self.header[0])} AND {everything}"
            kinds.append(
                f"WHEN {repeat} = {literal(''.join(self.header))} THEN 'as the header again'"
            )
        return f"(SELECT *, CASE {' '.join(kinds)} END AS skipped FROM {scan})"

    def _rows(self) -> Iterator[Row]:
        """Those that DuckDB numbers."""
        with self._open() as file:
            yield from (row for row in self.dialect.rows(file) if row.cells)

    def where(self, row: int) -> str:
        found = next(islice(self._rows(), row, None), None)
        return self._line(found.line) if found else self.title

    def refuse_uneven(self, row: int) -> None:
        rows = list(islice(self._rows(), row, row + 2))
        n_cells, width = len(rows[0].cells), len(self.names)
        if len(rows) == 1 and n_cells < width:
            advice = "the file seems to be cut short"
        else:
            advice = "mend it, or if the wrong separator was found, give --delimiter"
        raise ValueError(
            f"{self._line(rows[0].line)} has {n_cells} column{'s' * (n_cells != 1)}, and so differs"
            f" from the {width} of the others; {advice}"
        )

    def explain(self, message: str) -> str:
        """DuckDB does not count a line break within a cell, so the line is found again."""
        if "Expected Number of Columns" in message:
            widths = (len(row.cells) for row in self._rows())
            row = next((i for i, width in enumerate(widths) if width > len(self.names) + 1), None)
            if row is not None:
                self.refuse_uneven(row)
        line = re.search(r"CSV Error on Line: (\d+)", message)
        where = self._line(int(line[1]) - 1) if line else self.title
        if "quote" in message.partition("Possible fixes")[0] or "state machine" in message:
            return f"{where} or one soon after {OPEN_QUOTE}"
        return f"cannot read {where}: {message.splitlines()[0]}"

    def finish(self, n_rows: int) -> None:
        """DuckDB passes over empty lines, and in silence over a last quote that is not closed."""
        n_empty = self.n_lines - n_rows
        if n_empty and self.n_quotes:
            with self._open() as file:
                rows = Counter(bool(row.cells) for row in self.dialect.rows(file))
            if rows[True] != n_rows:
                raise ValueError(f"{self.where(n_rows)} {OPEN_QUOTE}")
            n_empty = rows[False]
        self.account.skipped["blank"] += n_empty
