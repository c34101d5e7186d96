"""Dates as people write them. Whether the day or the month comes first is decided for a column, not a cell."""

import re
import unicodedata
from datetime import date, timedelta
from typing import NamedTuple

_TIME = r"(?:,?[ T](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?(?: ?z| ?utc| ?[-+]\d\d:?\d\d)?)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?{_TIME}", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}|\d\d){_TIME}", re.IGNORECASE)
_DAY_AND_NAME = re.compile(
    rf"(\d\d?)(?:st|nd|rd|th|er|\.)?[- ](?:de )?([^\W\d]+)\.?,?[- ](?:de )?(\d{{4}}|\d\d){_TIME}", re.IGNORECASE
)
_NAME_AND_DAY = re.compile(rf"([^\W\d]+)\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{{4}}){_TIME}", re.IGNORECASE)
# How the months' names begin in English, German, French, Spanish, Italian, Portuguese, Dutch and Russian.
_MONTHS = (
    ("jan", "ene", "gen", "янв"),
    ("feb", "fev", "фев"),
    ("mar", "mrz", "maa", "mrt", "мар"),
    ("apr", "avr", "abr", "апр"),
    ("may", "mai", "mag", "mei", "мая"),
    ("jun", "juin", "giu", "июн"),
    ("jul", "juil", "lug", "июл"),
    ("aug", "aou", "ago", "авг"),
    ("sep", "set", "сен"),
    ("oct", "okt", "ott", "out", "окт"),
    ("nov", "ноя"),
    ("dec", "dez", "dic", "дек"),
)
_LAST_SHORT_YEAR = 49  # 49 is 2049, and 50 is 1950
SERIAL_DAYS = range(20_000, 60_000)  # as spreadsheets count them, these are the years 1954 to 2064


class Date(NamedTuple):
    """A cell in ISO 8601, read both ways. A way in which it makes no sense gives None."""

    day_first: str | None
    month_first: str | None


def _month_named(name: str) -> int:
    plain = "".join(one for one in unicodedata.normalize("NFD", name.lower()) if not unicodedata.combining(one))
    return next((number for number, starts in enumerate(_MONTHS, 1) if plain.startswith(starts)), 0)


def _iso(year: str, month: str | int, day: str, time: list[str]) -> str | None:
    century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    try:
        text = date(century + int(year), int(month), int(day)).isoformat()
    except ValueError:
        return None
    hour, minute, second, half = time
    if not hour:
        return text
    hours = int(hour) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hour)
    return f"{text} {hours:02}:{minute}:{second or '00'}"


def date_of(cell: str) -> Date | None:
    if found := _YEAR_LAST.fullmatch(cell):
        first, second, year, *time = found.groups("")
        both = Date(_iso(year, second, first, time), _iso(year, first, second, time))
        return both if any(both) else None
    if found := _YEAR_FIRST.fullmatch(cell):
        year, month, day, *time = found.groups("")
        text = _iso(year, month, day, time)
    elif found := _DAY_AND_NAME.fullmatch(cell):
        day, name, year, *time = found.groups("")
        text = _iso(year, _month_named(name), day, time)
    elif found := _NAME_AND_DAY.fullmatch(cell):
        name, day, year, *time = found.groups("")
        text = _iso(year, _month_named(name), day, time)
    else:
        return None
    return Date(text, text) if text else None


def date_of_serial(days: float) -> str:
    return (date(1899, 12, 30) + timedelta(int(days))).isoformat()
