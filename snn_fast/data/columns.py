"""The one rule that gives each column of a table its type and its role.

Files and frames both go through `settle`. It judges a sample of the cells, and
`conversion.converted` then holds every cell to that judgement.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from ..metrics.columns import LATITUDE, LONGITUDE
from ..metrics.value_codes import is_missing
from . import cells, forms
from .forms import NEARLY_ALL, Form

ENOUGH_ROWS = 10  # for values alone to show that a column is an id
USED = ("feature", "place")

DIGIT = re.compile(r"\d")
UNNAMED = re.compile(r"column\d+")
INDEX = re.compile(r"unnamed: ?0(\.\d+)?|__index_level_\d+__|index|level_0|row_?names?", re.I)
ID_HINT = re.compile(
    r"(?:id|no|nr|num|number|key|code|ref)$|^(?:[ug]u)?id|^unnamed|index|^level_0|^row", re.I | re.M
)
ID_WORDS = {"id", "uuid", "guid"}
# Of a column whose values are unique.
ID_ENDING = re.compile(r".*(?:_(?:no|nr|num|number|key|code|ref)|(?:er|ent|uct|unt|em|ee|on|le)id)")
CODE_NAME = re.compile(r"(?:.*_)?(?:zip|post|postal|plz|phone|telephone)(?:_?(?:code|no|number))?")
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
    # That of "", if any, stands for a missing value.
    spellings: dict[str, Any] | None = None
    # Forms that fit equally well, with a cell that shows it.
    rivals: Sequence[str] = ()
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
    # For columns that are known to hold just a few words: their spellings. See `as_plain_words`.
    words: Mapping[Any, dict[str, Any]] = field(default_factory=dict)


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
    unsure = [name for name in names if _is_unsure(columns[name], sample)]
    for name, more in sample.spread(unsure).items() if unsure else ():
        columns[name] = _typed(name, more, sample, choice)
    used = _give_roles(columns, sample, choice)
    for column in columns.values():
        is_open = column.rivals or (column.type == "number" and column.form is None)
        if is_open and column.role in (*USED, "count"):
            _choose_form(column, list(columns.values()))
    others = [column for column in columns.values() if column.role not in USED]
    return used + sorted(others, key=lambda c: -_id_rank(c, names, sample) * (c.role == "id"))


def _is_unsure(column: Column, sample: Sample) -> bool:
    is_usual = column.form == "." and sample.delimiter == ","  # which is not worth a pass
    return column.type == "empty" or (bool(column.rivals) and not is_usual)


def settle_like(fitted: list[Column], sample: Sample, choice: Choice) -> list[Column]:
    """The fitted columns, for new rows. Those may spell numbers and dates in a way of their own."""
    names, columns = list(sample.cells), []
    for column in fitted:
        if column.role in USED:
            name = find_column(column.name, names, by_position=False)
            is_spelled = column.type in ("number", "date")
            found = _typed(name, sample.cells[name], sample, choice) if is_spelled else column
            if found.type == column.type and found.form and column.form not in found.rivals:
                column.form = found.form
            elif found.type == column.type and found.rivals and column.form not in found.rivals:
                _choose_form(found, [])
            spellings = None if column.spellings is None else dict(column.spellings)
            columns.append(replace(column, name=name, spellings=spellings))
    ids = [c.name for c in fitted if c.role == "id" and c.name in names]
    ids = ids if choice.id is None else [find_column(choice.id, names)]
    return columns + [Column(name, "text", "id") for name in ids]


# Types


def _typed(name: Any, values: Any, sample: Sample, choice: Choice) -> Column:
    def is_among(given: Sequence[Any]) -> bool:
        return any(find_column(wanted, list(sample.cells)) == name for wanted in given)

    if name in sample.words:
        return Column(name, "category", spellings=sample.words[name])
    native = _native_type(values)
    if is_among(choice.categorical):
        if native:
            return Column(name, "category", form="." if native == "number" else None)
        return _category(name, _counted(values, choice), choice)
    if native in (None, "number") and (given := _given_date_format(name, sample, choice)):
        return Column(name, "date", form=given)
    are_long = values.dtype.kind in "iu" and values.count() and values.max() > 2**53
    if are_long and choice.metric in (None, *TABLE_METRICS):  # as numbers they would lose digits
        return _category(name, _counted(values, choice), choice)
    if native:
        is_string = choice.metric == "levenshtein" and native in ("number", "category")
        return Column(name, "text" if is_string else native)
    counts = _counted(values, choice)
    if choice.metric == "levenshtein":
        return Column(name, "text")
    present = Counter({text: n for text, n in counts.items() if not cells.NO_VALUE.fullmatch(text)})
    if is_among(choice.numeric):
        found = forms.of_numbers(present, choice.decimal, sample.delimiter)
        return Column(name, **(found or Form("number", choice.decimal))._asdict())
    if not counts:
        return Column(name, "empty")
    # A frame or a typed file holds digits as text on purpose, unless a word like ? forced it to.
    is_text_on_purpose = sample.delimiter is None and present.total() == values.count()
    found = _form(name, present, is_text_on_purpose, sample, choice) if present else None
    return Column(name, **found._asdict()) if found else _category(name, counts, choice)


def _form(
    name: Any, present: Counter[str], is_text_on_purpose: bool, sample: Sample, choice: Choice
) -> Form | None:
    """The first type that the cells fit, or None for a category."""
    words = words_of(name)
    truths = cells.ANSWERS if choice.metric in BIT_METRICS else cells.TRUTHS
    if all(text.lower() in truths for text in present):
        return Form("boolean")
    if choice.metric in (None, *BIT_METRICS) and forms.are_smiles([*present], "smiles" in words):
        return Form("smiles")
    takes_codes = choice.metric in (None, *TABLE_METRICS)
    given = [form for form in choice.date_format if "=" not in form]
    if takes_codes and "date" in words and all(len(text) == 8 for text in present):
        given.append("%Y%m%d")
    if found := forms.of_dates(present, given):
        return found
    is_named_code = bool(CODE_NAME.fullmatch("_".join(words)))
    if takes_codes and forms.are_codes(present, is_text_on_purpose or is_named_code):
        return None
    return forms.of_numbers(present, choice.decimal, sample.delimiter)


def as_plain_words(distinct: list[Any]) -> dict[str, Any] | None:
    """A shortcut for a category that needs no change, from all of its column's distinct values.

    Each stands for its own folded form, with its padding, so the column is never converted.
    """
    spellings: dict[str, Any] = {}
    for value in distinct:
        if not isinstance(value, str) and not is_missing(value):
            return None
        text = cells.tidy(value) if isinstance(value, str) else ""
        key = "" if text in cells.MISSING else cells.folded(text)
        may_have_type = key in cells.TRUTHS or (DIGIT.search(key) and cells.is_value(text))
        if key in spellings or may_have_type:
            return None
        spellings[key] = value if isinstance(value, str) else None
    return spellings if any(spellings) else None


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


def _given_date_format(name: Any, sample: Sample, choice: Choice) -> str | None:
    for given in choice.date_format:
        wanted, _, date_format = given.rpartition("=")
        if wanted and find_column(wanted, list(sample.cells)) == name:
            return date_format
    return None


def _choose_form(column: Column, columns: list[Column]) -> None:
    """A table has one decimal mark, and one order of day and month."""
    shown = {
        other.form[:2]
        for other in columns
        if other.type == column.type and other.form and other.example and not other.rivals
    }
    fitting = [form for form in column.rivals or ".," if form[:2] in shown]
    if len(fitting) == 1:
        column.form = fitting[0]
    if column.form is None and column.rivals:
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
    if [column.type for column in used] == ["category"] and choice.metric in (None, *BIT_METRICS):
        _read_as_strings(used[0], [] if picked else ids, sample)
    elif len(used) == 1 and choice.metric == "hamming" and _have_one_length(used[0], sample):
        used[0].type, used[0].form, used[0].rivals, used[0].spellings = "text", None, (), None
    return used


def _have_one_length(column: Column, sample: Sample) -> bool:
    """A file's strings of one length are compared character by character, digits too."""
    lengths = {len(cells.tidy(str(cell))) for cell in sample.cells[column.name]}
    return sample.delimiter is not None and len(lengths) == 1


def _read_as_strings(column: Column, ids: list[Column], sample: Sample) -> None:
    """A lone column of text is compared letter by letter, unless an id may rather be meant."""
    for other in ids:
        is_wordy = not any(DIGIT.search(str(cell)) for cell in sample.cells[other.name][:20])
        if is_wordy and _id_rank(other, list(sample.cells), sample) == 1:
            raise ValueError(
                f"the strings to compare may be {other.name!r} or {column.name!r}; choose with"
                " --columns"
            )
    if not column.form:
        column.type, column.spellings = "text", None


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
    is_unique = column.name not in sample.words and values.nunique() > NEARLY_ALL * len(values)
    is_first = column.name == names[0]
    is_corner = is_first and [n for n in names[:2] if UNNAMED.fullmatch(str(n))] == names[:1]
    if is_corner or str(column.name).startswith("__index_level_"):
        return 3
    if INDEX.fullmatch(str(column.name)) and is_unique:
        return 3
    if len(values) < ENOUGH_ROWS or not is_unique:
        return 0
    if ID_ENDING.fullmatch("_".join(words)):
        return 3
    if whole is not None:
        steps = np.diff(whole)
        is_consecutive = np.array_equal(np.sort(whole), whole.min() + np.arange(len(whole)))
        is_dense = (np.sign(steps) == np.sign(steps[0])).all() and 0 < abs(steps.mean()) < 10
        if is_consecutive or is_dense or (is_first and (steps > 0).all()):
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
