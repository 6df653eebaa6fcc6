"""The one rule that gives each column of a table its type and its role.

Files and frames both go through `settle`. It judges a sample of the cells, and
`conversion.converted` then holds every cell to that judgement.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from ..metrics.columns import LATITUDE, LONGITUDE
from . import cells

MOSTLY = 0.6  # of a column's cells, for their type to be the column's
NEARLY_ALL = 0.9
ENOUGH_ROWS = 10  # for values alone to show that a column is an id
USED = ("feature", "place")

PLAIN_DECIMALS = re.compile(r"(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\n)+", re.ASCII)
SURE_POINT = re.compile(r"\.(?!\d{3}\n)|(?<!\d)0\.|\d{4}\.")
CODE = re.compile(r"0\d+|\d{16,}|\+\d{9,}")  # a number would lose its zeros, digits or sign
SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops*]|\[[^\]\s]+\]|[-=#$:/\\().%\d])+")
RING_OR_BRANCH = re.compile(r"[CNOcn]\d.*[CNOcnos]\d|[CNcn\d]\(.+\)|[CN]=[CNO]")
UNNAMED = re.compile(r"column\d+")
INDEX = re.compile(r"unnamed: ?0(\.\d+)?|__index_level_\d+__|index|level_0|row_?names?", re.I)
ID_HINT = re.compile(r"id\b|^(?:[ug]u)?id|unnamed|index|level_0|row_?name", re.I | re.M)
ID_WORDS = {"id", "uuid", "guid"}
TABLE_METRICS = ("gower", "hamming")
BIT_METRICS = ("jaccard", "tanimoto")
PLACE_METRICS = ("great_circle", "haversine")


@dataclass
class Column:
    name: Any
    # number, date, time, boolean, category, text, smiles, vector, set, empty or other
    type: str
    # feature, place, id, count or unused
    role: str = "feature"
    form: str | None = None  # a number's decimal mark, or a date's format
    unit: str = ""
    # For a category whose spellings are merged, the one that stands for each folded value.
    spellings: dict[str, str] | None = None
    # Forms that fit equally well, with a cell that shows it.
    rivals: list[str] = field(default_factory=list)
    example: str = ""


@dataclass
class Choice:
    """What the user has said about the columns. See `open_file`."""

    columns: Sequence[Any] | None = None
    exclude: Sequence[Any] = ()
    id: Any = None
    count: Any = None
    place: Sequence[Any] = ()
    categorical: Sequence[Any] = ()
    numeric: Sequence[Any] = ()
    weighted: Sequence[Any] = ()  # columns that were given a weight, and so are features
    date_format: Sequence[str] = ()
    decimal: str | None = None
    missing: Sequence[str] = ()
    merge_categories: bool = True
    prefer_places: bool = False
    drop_empty: bool = False
    finds_serials: bool = True  # whether a column of numbers can be an id by its values alone
    metric: str | None = None


@dataclass
class Sample:
    """Each column's first cells. `spread` gives more of some columns, from the whole table."""

    cells: Mapping[Any, Any]
    spread: Callable[[list[Any]], Mapping[Any, Any]] = lambda names: {}
    delimiter: str | None = None  # None where the source has types of its own


def find_column(wanted: Any, names: Sequence[Any], by_position: bool = True) -> Any:
    """By its exact name, its name in any letter case, or else its position."""
    if wanted in names:
        return wanted
    key = cells.folded(str(wanted))
    for spelled in (cells.folded, lambda name: "_".join(words_of(name))):
        for name in names:
            if spelled(str(name)) == spelled(str(wanted)) != "":
                return name
    position = key.removeprefix("column")
    if by_position and position.isdecimal() and int(position) < len(names):
        return names[int(position)]
    raise ValueError(f"there is no column {wanted!r}; the columns are {listed(names)}")


def listed(names: Sequence[Any]) -> str:
    return ", ".join(map(str, names[:40])) + ", ..." * (len(names) > 40)


def words_of(name: Any) -> list[str]:
    """Of ``customer_id``, ``Customer ID`` or ``customerId``."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def settle(sample: Sample, choice: Choice) -> list[Column]:
    """Every column's type and role. The used ones come first, in order, and then the ids."""
    names = list(sample.cells)
    columns = {name: _typed(name, sample.cells[name], sample, choice) for name in names}
    # The first rows of a sorted table may be blank, or all from one day.
    unsure = [name for name in names if columns[name].type == "empty" or columns[name].rivals]
    for name, more in sample.spread(unsure).items() if unsure else ():
        columns[name] = _typed(name, more, sample, choice)
    used = _give_roles(columns, sample, choice)
    for column in columns.values():
        if column.rivals and column.role in (*USED, "count"):
            _choose_form(column, list(columns.values()))
    others = [column for column in columns.values() if column.role not in USED]
    return used + sorted(others, key=lambda c: -_id_rank(c, names, sample) * (c.role == "id"))


def settle_like(fitted: list[Column], sample: Sample, choice: Choice) -> list[Column]:
    """The fitted columns, for new rows. Those may spell numbers and dates in a way of their own."""
    names, columns = list(sample.cells), []
    for column in deepcopy(fitted):
        if column.role in USED:
            name = find_column(column.name, names, by_position=False)
            is_spelled = column.type in ("number", "date")
            found = _typed(name, sample.cells[name], sample, choice) if is_spelled else column
            if found.type == column.type and found.form and column.form not in found.rivals:
                column.form = found.form
            elif found.type == column.type and found.rivals and column.form not in found.rivals:
                _choose_form(found, [])
            columns.append(replace(column, name=name))
    ids = [c.name for c in fitted if c.role == "id" and c.name in names]
    ids = ids if choice.id is None else [find_column(choice.id, names)]
    return columns + [Column(name, "text", "id") for name in ids]


# Types


def _typed(name: Any, values: Any, sample: Sample, choice: Choice) -> Column:
    def is_among(given: Sequence[Any]) -> bool:
        return any(find_column(wanted, list(sample.cells)) == name for wanted in given)

    native = _native_type(values)
    if is_among(choice.categorical):
        if native:
            return Column(name, "category", form="." if native == "number" else None)
        return _category(name, _counted(values, choice), choice)
    if native in (None, "number") and (given := _given_date_format(name, sample, choice)):
        return Column(name, "date", form=given)
    if native:
        is_string = choice.metric == "levenshtein" and native in ("number", "category")
        return Column(name, "text" if is_string else native)
    counts = _counted(values, choice)
    if choice.metric == "levenshtein":
        return Column(name, "text")
    present = Counter({text: n for text, n in counts.items() if not cells.NO_VALUE.fullmatch(text)})
    if is_among(choice.numeric):
        number = _number(name, present, sample, choice)
        return number or Column(name, "number", form=choice.decimal or ".")
    if not counts:
        return Column(name, "empty")
    truths = cells.ANSWERS if choice.metric in BIT_METRICS else cells.TRUTHS
    if present and all(text.lower() in truths for text in present):
        return Column(name, "boolean")
    if choice.metric in (None, *BIT_METRICS) and are_smiles(list(present), name):
        return Column(name, "smiles")
    found = _date(name, present, choice) if present else None
    if present and found is None and not _are_codes(present, values, sample, choice):
        found = _number(name, present, sample, choice)
    return found or _category(name, counts, choice)


def _native_type(values: Any) -> str | None:
    """The type that a frame or a typed file has declared, or None for cells to be judged."""
    if str(values.dtype).startswith("categor"):
        return "category"
    kinds = {"b": "boolean", "M": "date", "m": "time"} | dict.fromkeys("iuf", "number")
    if values.dtype.kind in kinds:
        return kinds[values.dtype.kind]
    if str(values.dtype).startswith(("str", "large_str")):
        return None
    present = values.dropna().tolist()
    if not present or any(isinstance(value, str) for value in present):
        return None
    first = present[0]
    if isinstance(first, list | np.ndarray):
        elements = (element for value in present for element in np.ravel(value)[:1])
        return "set" if isinstance(next(elements, 0), str) else "vector"
    if isinstance(first, bool):
        return "boolean"
    return "number" if isinstance(first, Real) else "other"


def _counted(values: Any, choice: Choice) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, number in Counter(values.dropna().tolist()).items():
        counts[cells.tidy(cells.as_text(cell))] += number
    for word in (*cells.MISSING, *choice.missing):
        del counts[word]
    return counts


def _category(name: Any, counts: Counter[str], choice: Choice) -> Column:
    spellings: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings.setdefault(cells.folded(text), text)
    return Column(name, "category", spellings=spellings if choice.merge_categories else None)


def _are_codes(present: Counter[str], values: Any, sample: Sample, choice: Choice) -> bool:
    """Digits that name things: postcodes, phones, tickets, or text that a frame keeps as text."""
    if choice.metric not in (None, *TABLE_METRICS):
        return False
    digits = [text for text in present if text.lstrip("+").isdecimal()]
    if len(digits) == len(present):
        if any(map(CODE.fullmatch, digits)):
            return True
        return sample.delimiter is None and present.total() == values.count()
    others = [text for text in present if not text.isdecimal()]
    if not digits or any(cells.kind_of(text) == "number" for text in others):
        return False
    is_short = len(present) <= ENOUGH_ROWS  # as 0, 1, 2 and 3+
    marked = sum(
        present[text]
        for text in others
        if re.search(r"\d", text) and (is_short or text[0].isalnum())
    )
    return marked > max(1, present.total() / 20)


def _number(name: Any, present: Counter[str], sample: Sample, choice: Choice) -> Column | None:
    joined = "\n".join(present) + "\n"
    if choice.decimal != "," and PLAIN_DECIMALS.fullmatch(joined):  # the usual case, quickly
        if SURE_POINT.search(joined):
            return Column(name, "number", form=".", example=next(iter(present)))
        if "." not in joined:
            return Column(name, "number", form=choice.decimal)
    readings = {
        mark: {text: found for text in present if (found := cells.number_in(text, mark))}
        for mark in choice.decimal or ".,"
    }
    mark = max(readings, key=lambda mark: len(readings[mark]))
    read = readings[mark]
    units = Counter(unit for _, unit in read.values() if unit)
    share = max(len(read) / max(len(present), 1), _share(read, present))
    if choice.decimal and share <= MOSTLY < _share(
        [text for text in present if cells.kind_of(text) == "number"], present
    ):
        return Column(name, "number", form=mark)  # with the other mark, which will be an error
    if share <= MOSTLY or len(units) > 4:  # many units are rather streets or sizes
        return None
    column = Column(name, "number", form=mark, unit=max(units, key=units.__getitem__, default=""))
    marked = [text for text in read if re.search(r"\d[.,]\d", text)]
    column.example = marked[0] if marked else ""
    if choice.decimal is None and readings["."].keys() == readings[","].keys():
        column.form = _likely_mark(marked, len(read), sample.delimiter) if marked else None
        column.rivals = [".", ","] if marked else []
    return column


def _share(texts: Any, present: Counter[str]) -> float:
    return sum(present[text] for text in texts) / max(present.total(), 1)


def _likely_mark(marked: list[str], n_distinct: int, delimiter: str | None) -> str | None:
    """For 1.050 or 1,050, where every mark has three digits after it."""
    # No program writes both 950 and 1.050 for decimals.
    is_grouped = len(marked) < n_distinct and any(re.search(r"[.,]\d\d0", text) for text in marked)
    if "," in marked[0]:
        return "." if is_grouped or delimiter == "," else None
    if is_grouped:
        return None
    return None if delimiter == ";" else "."


def _given_date_format(name: Any, sample: Sample, choice: Choice) -> str | None:
    for given in choice.date_format:
        wanted, _, date_format = given.rpartition("=")
        if wanted and find_column(wanted, list(sample.cells)) == name:
            return date_format
    return None


def _date(name: Any, present: Counter[str], choice: Choice) -> Column | None:
    texts = list(present)
    few = texts[:: len(texts) // 5 + 1]
    if any(map(cells.TIME.fullmatch, few)):
        is_time = _share(filter(cells.TIME.fullmatch, texts), present) > MOSTLY
        return Column(name, "time") if is_time else None

    def share_in(date_format: str) -> float:
        return 1 - np.isnat(cells.dates_in(texts, date_format)).mean()

    for date_format in choice.date_format:
        if "=" not in date_format and share_in(date_format) > MOSTLY:
            return Column(name, "date", form=date_format)
    shares = {form: share_in(form) for form in cells.formats_of(map(cells.day_of, few))}
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None or shares[best] <= MOSTLY:
        return None
    is_like_version = shares[best] < NEARLY_ALL or ("." in best and min(map(len, texts)) < 8)
    if is_like_version and "%Y" not in best and "%b" not in best.lower():  # as 1.2.10
        return None
    swapped = best.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    if shares.get(swapped) != shares[best] or not best.startswith("%d") or "." in best:
        return Column(name, "date", form=best, example=texts[0])
    days = {form: cells.dates_in(texts, form) for form in (best, swapped)}
    monthly = [
        form
        for form, found in days.items()
        if (found.astype("M8[D]") == found.astype("M8[M]"))[~np.isnat(found)].all()
    ]
    differing = texts[np.argmax(days[best] != days[swapped])]
    likely = monthly[0] if monthly else None
    return Column(name, "date", form=likely, rivals=[best, swapped], example=differing)


def are_smiles(texts: list[str], name: Any = "") -> bool:
    texts = texts[:200]
    n_valid = sum(bool(SMILES.fullmatch(text)) and not text[0].isdecimal() for text in texts)
    if "smiles" in words_of(name):
        return n_valid > len(texts) / 2
    n_typical = sum(bool(RING_OR_BRANCH.search(text)) for text in texts) if n_valid else 0
    return n_valid > MOSTLY * len(texts) and n_typical > len(texts) / 3


def _choose_form(column: Column, columns: list[Column]) -> None:
    """A table has one decimal mark, and one order of day and month."""
    shown = {
        other.form[:2]
        for other in columns
        if other.type == column.type and other.form and other.example and not other.rivals
    }
    fitting = [form for form in column.rivals if form[:2] in shown]
    if len(fitting) == 1:
        column.form = fitting[0]
    if column.form is None:
        option = "--decimal" if column.type == "number" else "--date-format"
        raise Ambiguous(
            column,
            f"has {column.example!r} in column {column.name!r}, which can be read in two ways; pass"
            f" {option} {column.rivals[0]} or {option} {column.rivals[1]}",
        )


class Ambiguous(ValueError):
    """Its message follows the name of the line that holds the column's example."""

    def __init__(self, column: Column, message: str) -> None:
        super().__init__(message)
        self.column = column


# Roles


def _give_roles(columns: dict[Any, Column], sample: Sample, choice: Choice) -> list[Column]:
    """Returns the columns to cluster on."""

    def found(*wanted: Any) -> list[Column]:
        names = (find_column(one, list(columns)) for one in wanted if one is not None)
        return [columns[name] for name in dict.fromkeys(names)]

    picked = found(*(choice.place or choice.columns or ()))
    apart = found(*choice.exclude, choice.count, None if picked else choice.id)
    gone = {column.name for column in apart}
    used = [column for column in picked or columns.values() if column.name not in gone]
    if not used:
        raise ValueError(f"no column is left to cluster; the columns are {listed(list(columns))}")
    ids = []
    if not picked:
        wanted = {c.name for c in found(*choice.categorical, *choice.numeric, *choice.weighted)}
        used = [c for c in used if not _is_dropped_as_empty(c, choice)] or used
        ids = _ids_among([c for c in used if c.name not in wanted], len(used), sample, choice)
        gone = {column.name for column in ids}
        used = [column for column in used if column.name not in gone]
    places = used if choice.place else _places_among(used, sample, choice)
    if places and (not picked or len(used) == 2):
        used = places
    elif not picked and choice.metric not in TABLE_METRICS:  # such a column is a whole item
        used = [c for c in used if c.type in ("smiles", "vector")][:1] or used
    for column in columns.values():
        column.role = "unused"
    for column in ids + found(choice.id):
        column.role = "id"
        column.type = "text" if column.type == "category" else column.type
    for column in found(choice.count):
        column.role, column.type = "count", "number"
    for column in used:
        column.role = "place" if used is places else "feature"
    is_lone = len(used) == 1 and not choice.categorical
    if (
        is_lone and used[0].type == "category" and choice.metric in (None, *BIT_METRICS)
    ):  # strings, in which case counts
        used[0].type, used[0].spellings = "text", None
    return used


def _is_dropped_as_empty(column: Column, choice: Choice) -> bool:
    is_unnamed = UNNAMED.fullmatch(str(column.name))
    return column.type == "empty" and bool(choice.drop_empty or is_unnamed)


def _ids_among(free: list[Column], n_used: int, sample: Sample, choice: Choice) -> list[Column]:
    """The likeliest first. Some column is always left to cluster on."""
    names = list(sample.cells)
    ranks = {column.name: _id_rank(column, names, sample) for column in free}
    if not choice.finds_serials:
        free = [column for column in free if column.type != "number" or ranks[column.name] > 2]
    ids = sorted((c for c in free if ranks[c.name]), key=lambda c: -ranks[c.name])
    if choice.metric == "levenshtein" or len(ids) == n_used:
        spared = [c for c in ids if ranks[c.name] == 1][-1:] or ids[-1:] * (len(ids) == n_used)
        ids = [column for column in ids if column not in spared]
    return ids


def may_be_ids(names: list[Any], numbers: Any) -> bool:
    """A quick test by the names and, if it is given, by a frame of numbers."""
    if ID_HINT.search("\n".join(map(str, names))):
        return True
    whole = () if numbers is None else (c for _, c in numbers.items() if c.dtype.kind in "iu")
    return any(column.is_unique for column in whole)


def _id_rank(column: Column, names: list[Any], sample: Sample) -> int:
    """4 for an id by name, 3 for an index, 2 for a serial number, 1 for unique text, or else 0."""
    words, values = words_of(column.name), sample.cells[column.name]
    if column.type not in ("number", "category", "text") or len(names) == 1:
        return 0
    is_named = bool(words and ID_WORDS & {words[0], words[-1]})
    if column.type == "number" and column.example and not is_named:
        whole = _whole_numbers(values[:ENOUGH_ROWS])  # which spares reading them all
        if whole is None:
            return 0
    whole = _whole_numbers(values) if column.type != "category" else None
    if column.type == "number" and whole is None:
        return 0
    if is_named:
        return 4
    is_unique = values.nunique() > NEARLY_ALL * len(values)
    is_first = column.name == names[0]
    is_corner = is_first and [n for n in names[:2] if UNNAMED.fullmatch(str(n))] == names[:1]
    if is_corner or str(column.name).startswith("__index_level_"):
        return 3
    if INDEX.fullmatch(str(column.name)) and is_unique:
        return 3
    if len(values) < ENOUGH_ROWS or not is_unique:
        return 0
    if whole is not None:
        steps = np.diff(whole)
        is_consecutive = np.array_equal(np.sort(whole), whole.min() + np.arange(len(whole)))
        if is_consecutive or ((steps > 0).all() and (is_first or steps.mean() < 10)):
            return 2
    return int(column.type != "number" or np.abs(_numbers(values)).max() > 2**53)


def _whole_numbers(values: Any) -> Any:
    numbers = _numbers(values)
    present = numbers[np.isfinite(numbers)]
    is_whole = len(present) > NEARLY_ALL * len(numbers) and not (present % 1).any()
    return present if is_whole else None


def _numbers(values: Any) -> Any:
    def number(cell: Any) -> float:
        try:
            return float(cell.replace(",", ".") if isinstance(cell, str) else cell)
        except (TypeError, ValueError):
            return np.nan

    if values.dtype.kind in "iuf":
        return values.to_numpy(np.float64, na_value=np.nan)
    return np.array([number(cell) for cell in values.tolist()])


def place_pairs(names: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Latitudes' and longitudes' columns, whose names are otherwise the same."""
    sides: tuple[dict[Any, Any], ...] = ({}, {})
    for name in names:
        words = words_of(re.sub(r"(?i)(latitude|longitude|deg(?:rees)?$)", r" \1 ", str(name)))
        for side, pattern in zip(sides, (LATITUDE, LONGITUDE), strict=True):
            if any(map(pattern.fullmatch, words)):
                side[tuple(word for word in words if not pattern.fullmatch(word))] = name
    return [(name, sides[1][rest]) for rest, name in sides[0].items() if rest in sides[1]]


def _places_among(used: list[Column], sample: Sample, choice: Choice) -> list[Column]:
    if not choice.prefer_places and choice.metric not in PLACE_METRICS:
        return []
    numbers = {column.name: column for column in used if column.type == "number"}
    pairs = place_pairs(list(numbers))
    if len(pairs) != 1:
        return []
    beyond = np.abs(_numbers(sample.cells[pairs[0][0]])) > 90
    return [] if beyond.mean() > 0.5 else [numbers[name] for name in pairs[0]]
