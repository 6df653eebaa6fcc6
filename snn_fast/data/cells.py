"""How people spell numbers, dates, times and missing values in a cell of text."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.extras import need

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?")
# Where a number or a date belongs, so do a dash, a spreadsheet's error and these words.
NO_VALUE = re.compile(
    r"[^\w∞]*|#.*[!?]|#?n[/.]?a\.?|nan|nat|null|none|missing|<na>|\\N|0000-00-00[ 0:]*", re.I
)
TRUTHS = {"true": True, "false": False}
ANSWERS = TRUTHS | {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}

CURRENCY = (
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|TRY|AED|Rs\.?|Fr\.|kr\.?"
)
UNIT = r"[%‰]|°[CF]?|[kmμnc]?[gmlL][23]?|[kMG]?(?:Wh?|Hz|Pa)|[kKMGT]B|lbs?|oz|ft|mi|m?s|min|h|km/h"

CLOCK = (
    r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AaPp])?(?:\.?[Mm]\.?)? ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?"
)
TIME = re.compile(CLOCK)
MOMENT = re.compile(rf"(?P<day>.*?)(?:(?:T|,? ){CLOCK})?", re.S)
# A weekday, the end of 1st or 2nd, and the t of Sept.
DECORATION = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(?:st|nd|rd|th)\b|(?<=sep)t\b", re.I
)
YEAR_LAST = re.compile(r"( \d\d:\d\d:\d\d)(?: UTC| GMT)?( [-+]\d{4})?( \d{4})$")  # as ctime has it
DATE_SHAPE = re.compile(
    r"(?:\d{1,4}|[A-Za-z]{3,9})(?:[-/., ]+(?:\d{1,4}|[A-Za-z]{3,9})){1,2}|\d\d?[A-Za-z]{3}\d{2,4}"
)
ISO = "%Y-%m-%d"
# In order of preference. A year of two digits comes first only where nothing else fits.
ORDERS = ("Ymd", "dmY", "mdY", "dmy", "mdy", "dbY", "dBY", "dby", "dBy", "bdY", "BdY", "Ybd", "ymd")
DATE_FORMATS = (
    *(mark.join(f"%{part}" for part in order) for order in ORDERS for mark in "-/. "),
    *("%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", "%b-%y", "%b-%Y", "%Y-%m", "%m/%Y"),
    *("%d%b%Y", "%d%b%y"),
)
LAST_SHORT_YEAR = 2039  # 39 is this year, and 40 is 1940


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    whole = rf"{in_threes}|{in_lakhs}|\d+"
    digits = rf"(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    return re.compile(
        rf"(?P<bracket>\()?(?P<sign>[-+])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-+])?"
        rf"(?P<digits>{digits})(?P<minus>-)?"
        rf"(?P<after> ?(?:{CURRENCY}|{UNIT})| [^\W\d][\w/.]{{0,11}})?(?(bracket)\))"
    )


NUMBERS = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
PLAIN_DIGITS = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}


def as_text(cell: Any) -> str:
    """A whole number has no point, even where a gap in its column has made a float of it."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def tidy(text: str) -> str:
    """Padding, the kind of space and the way that an accent is stored are not content."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\ufeff\u200b")
    return text.strip().strip("\0")


def folded(text: str) -> str:
    """What is the same for two spellings of a category."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return key.removesuffix(".") if key[-2:-1].isalpha() else key


def number_in(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and the unit, as in ``(1,050.5)``, ``CHF 20`` or ``12 %``."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("\u2013", "-")
    found = NUMBERS[decimal].fullmatch(text)
    if found is None:
        return None
    value = float(found["digits"].translate(PLAIN_DIGITS[decimal]))
    if found["bracket"] or "-" in (found["sign"], found["inner"], found["minus"]):
        value = -value
    unit = (found["before"] or found["after"] or "").strip()
    return value, unit.removesuffix("s") if len(unit) > 2 else unit


def moment_in(text: str) -> tuple[str, re.Match[str]]:
    """The bare day, and the parts of its time."""
    found = MOMENT.fullmatch(YEAR_LAST.sub(r"\3\1\2", text))
    assert found is not None
    return DECORATION.sub("", found["day"]), found


def day_of(text: str) -> str:
    return moment_in(text)[0]


def is_in_format(day: str, date_format: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(day, date_format))
    return False


def formats_of(days: Iterable[str]) -> list[str]:
    """The formats that fit any of these days."""
    days = [day for day in days if DATE_SHAPE.fullmatch(day)]
    marks = {mark for day in days for mark in day if not mark.isalnum()}
    likely = (form for form in DATE_FORMATS if form[2] in marks | {"%"})
    return [form for form in likely if any(is_in_format(day, form) for day in days)]


def is_value(text: str) -> bool:
    """Whether the cell could be read as a number, a date or a time."""
    is_number = number_in(text, ".") or number_in(text, ",")
    return bool(is_number or TIME.fullmatch(text) or formats_of([day_of(text)]))


def kind_of(text: str) -> str:
    """What a cell looks like by itself: "blank", "number", "date" or "word"."""
    if NO_VALUE.fullmatch(text):
        return "blank"
    if number_in(text, ".") or number_in(text, ","):
        return "number"
    is_date = DATE_SHAPE.fullmatch(day := day_of(text)) and len(re.findall(r"\d+", day)) > 1
    return "date" if is_date or TIME.fullmatch(text) else "word"


def seconds_of(clock: re.Match[str] | None) -> float:
    """Since midnight in UTC."""
    if clock is None:
        return np.nan
    if clock["hours"] is None:
        return 0.0
    hours, minutes = int(clock["hours"]), int(clock["minutes"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"] in "Pp")
    if zone := clock["zone"]:
        ahead = 60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0)
        minutes -= ahead if zone[0] == "+" else -ahead
    return 3600 * hours + 60 * minutes + float((clock["seconds"] or "0").replace(",", "."))


def _spans(seconds: list[float]) -> Array:
    return (np.array(seconds) * 1e6).round().astype("m8[us]")


def times_in(texts: list[str]) -> Array:
    """Spans since midnight, and NaT for what is no time."""
    return _spans([seconds_of(TIME.fullmatch(text)) for text in texts])


def dates_in(texts: list[str], date_format: str) -> Array:
    """Moments in UTC, and NaT for what is no date.

    Any time of day may follow the format, and an ISO date may stand among the others.
    """
    if re.search("%[HI]", date_format):
        return _parsed(texts, date_format)
    dates = np.full(len(texts), "NaT", "M8[us]")
    if not date_format.startswith("%Y-%d"):  # pandas is far quicker
        dates = _parsed([text if text[4:5] == "-" else "" for text in texts], "ISO8601")
    rest = np.flatnonzero(np.isnat(dates))
    moments = [moment_in(texts[place]) for place in rest]
    days = _parsed([day for day, _ in moments], date_format)
    dates[rest] = days + _spans([seconds_of(clock) for _, clock in moments])
    return dates


def _parsed(texts: list[str], date_format: str) -> Array:
    pandas = need("pandas", "cli")
    dates = pandas.to_datetime(
        pandas.Series(texts, dtype=object), format=date_format, errors="coerce", utc=True
    )
    if "%y" in date_format:
        dates = dates.mask(dates.dt.year > LAST_SHORT_YEAR, dates - pandas.DateOffset(years=100))
    return dates.dt.tz_convert(None).to_numpy("M8[us]", copy=True)
