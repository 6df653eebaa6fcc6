"""Which of a table's columns are clustered, and which one names the records."""

import re
from collections.abc import Sequence
from typing import NamedTuple

UNNAMED = re.compile(r"column\d+")  # what DuckDB calls such a column
LATITUDE = re.compile(r"(decimal_?)?lat(itude)?(_?deg(rees)?)?", re.IGNORECASE)
LONGITUDE = re.compile(r"(decimal_?)?(lon|lng|long(itude)?)(_?deg(rees)?)?", re.IGNORECASE)


class Choice(NamedTuple):
    columns: Sequence[str] | None
    exclude: Sequence[str]
    id: str | None
    prefer_places: bool
    drop_empty: bool


def place_columns(names: Sequence[str]) -> list[str] | None:
    """The latitude's and the longitude's column, if there is one of each."""
    found = [list(filter(pattern.fullmatch, names)) for pattern in (LATITUDE, LONGITUDE)]
    return found[0] + found[1] if len(found[0]) == len(found[1]) == 1 else None


def find_column(wanted: str | int, names: list[str]) -> str:
    """By its name in any letter case, or else by its position."""
    key = str(wanted).strip()
    for name in names:
        if name.casefold() == key.casefold():
            return name
    position = key.removeprefix("column")
    if position.isdecimal() and int(position) < len(names):
        return names[int(position)]
    raise ValueError(f"there is no column {wanted!r}; the columns are {', '.join(names)}")


def chosen_columns(choice: Choice, names: list[str]) -> tuple[list[str], str | None, bool]:
    """The columns to use, the id's, and whether the former were picked on purpose."""
    columns, exclude = ([part] if isinstance(part, str) else part for part in choice[:2])
    id_name = None if choice.id is None else find_column(choice.id, names)
    used = [find_column(name, names) for name in columns or ()]
    used = list(dict.fromkeys(used or (name for name in names if name != id_name)))
    excluded = {find_column(name, names) for name in exclude or ()}
    used = [name for name in used if name not in excluded]
    if not used:
        raise ValueError(f"no column is left to cluster; the columns are {', '.join(names)}")
    places = place_columns(used) if choice.prefer_places else None
    if places and (not columns or len(used) == 2):
        return places, id_name, True
    return used, id_name, bool(columns)
