"""SMILES and SDF files, whose rows are their molecules' fingerprints."""

import re
from collections.abc import Iterator
from typing import Any

from ..conversion import Misfit
from ..fingerprints import fingerprints
from .lines import numbered_lines
from .text import FENCE, Account, Batch, Blocks, lines_of

FIELD = re.compile(r"^>.*<(.+)>.*\n((?:.+\n?)*)", re.M)
EXTENSION = re.compile(r"\|\S*\|\s*")  # CXSMILES puts it between the molecule and the name


def _batch(
    texts: list[str], lines: list[int], title: str, skip_invalid: bool, is_sdf: bool, **rest: Any
) -> Batch:
    try:
        rows, is_valid = fingerprints(texts, skip_invalid, is_sdf)
    except Misfit as error:
        raise ValueError(f"line {lines[error.row]} of {title} {error}") from None
    return Batch(rows, is_clustered=is_valid, **rest)


def read_smiles(
    blocks: Blocks, title: str, account: Account, skip_invalid: bool
) -> Iterator[Batch]:
    """A line is a SMILES and then, after a space or a tab, perhaps a name."""
    is_first, has_ids = True, None
    for first, text in blocks:
        texts, lines, ids = [], [], []
        for number, line in numbered_lines(text, first, account):
            smiles, *rest = line.split(None, 1)
            if line.startswith("#"):
                account.skipped["as comments"] += 1
                continue
            if is_first and "smiles" in smiles.lower():
                account.header_line = number
            else:
                texts.append(smiles)
                lines.append(number)
                ids.append(EXTENSION.sub("", "".join(rest)).partition("\t")[0])
            is_first = False
        if texts:
            has_ids = any(ids) if has_ids is None else has_ids
            carried = {"ids": ids if has_ids else None, "kept": {"smiles": texts}}
            yield _batch(texts, lines, title, skip_invalid, False, **carried)


def read_sdf(blocks: Blocks, title: str, account: Account, skip_invalid: bool) -> Iterator[Batch]:
    """A record's id is its first line, and its data fields can be kept."""
    for records in _sdf_records(blocks, title, account):
        lines, texts = list(records), list(records.values())
        fields = [dict(FIELD.findall(text.partition("M  END")[2])) for text in texts]
        names = dict.fromkeys(name for found in fields for name in found)
        kept = {name: [found.get(name, "").strip() for found in fields] for name in names}
        ids = [text.partition("\n")[0].strip() for text in texts]
        yield _batch(texts, lines, title, skip_invalid, True, ids=ids, kept=kept)


def _sdf_records(blocks: Blocks, title: str, account: Account) -> Iterator[dict[int, str]]:
    """By their first lines' numbers."""
    held: list[str] = []
    start, n_ended = 0, 0
    for first, text in blocks:
        records = {}
        for number, line in enumerate(lines_of(text), first):
            if line.startswith(FENCE):
                account.skipped["as code fences"] += 1
            elif line.startswith("$$$$"):
                records[start], held = "\n".join(held) + "\n", []
                n_ended += 1
            else:
                start = start if held else number
                held.append(line)
        if records:
            yield records
    rest = "\n".join(held) + "\n"
    if not rest.strip():
        account.skipped["blank"] += len(held)
    elif n_ended or "M  END" not in rest:  # a lone molecule needs no $$$$
        raise ValueError(f"{title} is cut short: the record at line {start} does not end in $$$$")
    else:
        yield {start: rest}
