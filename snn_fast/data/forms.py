"""The form that a column's cells share: a decimal mark and a unit, or a date's format."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from . import cells

MOSTLY = 0.6  # of a column's cells, for their type to be the column's
NEARLY_ALL = 0.9
MOST_UNITS = 4  # with more, the cells are rather streets or sizes
FEW_VALUES = 10

PLAIN_DECIMALS = re.compile(r"(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\n)+", re.ASCII)
SURE_POINT = re.compile(r"\.(?!\d{3}\n)|(?<!\d)0\.|\d{4}\.")
CODE = re.compile(r"0\d+|\d{16,}|\+\d{9,}")  # a number would lose its zeros, digits or sign
SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops*]|\[[^\]\s]+\]|[-=#$:/\\().%\d])+")
RING_OR_BRANCH = re.compile(r"[CNOcn]\d.*[CNOcnos]\d|[CNcn\d]\(.+\)|[CN]=[CNO]")


class Form(NamedTuple):
    type: str
    form: str | None = None
    unit: str = ""
    rivals: Sequence[str] = ()  # forms that fit equally well
    example: str = ""  # a cell that shows the form, or the doubt


def _share(texts: Iterable[str], present: Counter[str]) -> float:
    return sum(present[text] for text in texts) / max(present.total(), 1)


def are_codes(present: Counter[str], is_text_on_purpose: bool) -> bool:
    """Digits that name things: postcodes, phones, tickets, or 0, 1, 2 and 3+."""
    digits = [text for text in present if text.lstrip("+").isdecimal()]
    if len(digits) == len(present):
        return is_text_on_purpose or any(map(CODE.fullmatch, digits))
    others = [text for text in present if not text.isdecimal()]
    if not digits or any(cells.kind_of(text) == "number" for text in others):
        return False
    are_few = len(present) <= FEW_VALUES
    marked = (text for text in others if re.search(r"\d", text) and (are_few or text[0].isalnum()))
    return sum(map(present.__getitem__, marked)) > max(1, present.total() / 20)


def of_numbers(present: Counter[str], decimal: str | None, delimiter: str | None) -> Form | None:
    joined = "\n".join(present) + "\n"
    if decimal != "," and PLAIN_DECIMALS.fullmatch(joined):  # the usual case, quickly
        if SURE_POINT.search(joined):
            return Form("number", ".", example=next(iter(present)))
        if "." not in joined:
            return Form("number", decimal)
    readings = {
        mark: {text: found for text in present if (found := cells.number_in(text, mark))}
        for mark in ".,"
    }
    read = max(readings.values(), key=len)
    units = Counter(unit for _, unit in read.values() if unit)
    share = max(len(read) / max(len(present), 1), _share(read, present))
    if share <= MOSTLY or len(units) > MOST_UNITS:
        return None
    unit = max(units, key=units.__getitem__, default="")
    marked = [text for text in read if re.search(r"[.,]\d", text)]
    if decimal or not marked:
        return Form("number", decimal, unit)
    if readings["."].keys() != readings[","].keys():
        return Form("number", "." if read is readings["."] else ",", unit, example=marked[0])
    return Form("number", _likely_mark(marked, len(read), delimiter), unit, [".", ","], marked[0])


def _likely_mark(marked: list[str], n_distinct: int, delimiter: str | None) -> str | None:
    """For 1.050 or 1,050, where every mark has three digits after it."""
    # No program writes both 950 and 1.050 for decimals.
    is_grouped = len(marked) < n_distinct and any(re.search(r"[.,]\d\d0", text) for text in marked)
    if "," in marked[0]:
        return "." if is_grouped or delimiter == "," else None
    if is_grouped:
        return None
    return None if delimiter == ";" else "."


def of_dates(present: Counter[str], given: Sequence[str]) -> Form | None:
    """Of dates or times of day. The `given` formats are tried first."""
    texts = list(present)
    few = texts[:: len(texts) // 5 + 1]
    if any(map(cells.TIME.fullmatch, few)):
        is_time = _share(filter(cells.TIME.fullmatch, texts), present) > MOSTLY
        return Form("time") if is_time else None
    for form in given:
        if _share_read(cells.dates_in(texts, form)) > MOSTLY:
            return Form("date", form)
    # An ISO date says nothing of the others, which a spreadsheet may have spelled anew.
    others = [text for text in texts if text[4:5] != "-"] or texts
    days = map(cells.day_of, few + others[:: len(others) // 5 + 1])
    dates = {form: cells.dates_in(texts, form) for form in cells.formats_of(days)}
    shares = {form: _share_read(found) for form, found in dates.items()}
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None or shares[best] <= MOSTLY:
        return None
    is_like_version = shares[best] < NEARLY_ALL or ("." in best and min(map(len, texts)) < 8)
    if is_like_version and "%Y" not in best and "%b" not in best.lower():  # as 1.2.10
        return None
    rivals = [form for form in dates if shares[form] == shares[best] and _rivals(best, form, dates)]
    if not rivals:
        return Form("date", best, example=texts[0])
    monthly = (form for form in (best, *rivals) if _are_first_days(dates[form]))
    differing = texts[np.argmax(dates[best] != dates[rivals[0]])]
    return Form("date", next(monthly, None), "", [best, rivals[0]], differing)


def _rivals(best: str, other: str, dates: dict[str, Array]) -> bool:
    """With points the day comes first. A short year may, if the dates then lie far closer."""
    if other.startswith("%y") and best != other:
        spans = [np.nanmax(dates[form]) - np.nanmin(dates[form]) for form in (best, other)]
        return bool(3 * spans[1] < spans[0])
    return best.startswith("%d") and other == f"%m{best[2]}%d{best[5:]}" and "." not in best


def _share_read(dates: Array) -> float:
    return 1 - np.isnat(dates).mean()


def _are_first_days(dates: Array) -> bool:
    return bool((dates.astype("M8[D]") == dates.astype("M8[M]"))[~np.isnat(dates)].all())


def are_smiles(texts: list[str], are_named_so: bool = False) -> bool:
    texts = texts[:200]
    n_valid = sum(bool(SMILES.fullmatch(text)) and not text[0].isdecimal() for text in texts)
    if are_named_so:
        return n_valid > len(texts) / 2
    n_typical = sum(bool(RING_OR_BRANCH.search(text)) for text in texts) if n_valid else 0
    return n_valid > MOSTLY * len(texts) and n_typical > len(texts) / 3
