"""Dates as a model reads them. They are in English whatever the system's locale, so that a prompt stays the same."""

from datetime import date

_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
# An imported message may claim any time, and Windows converts only those in this range.
_EARLIEST_S, _LATEST_S = 86_400, 2**33


def day_of(seconds: float) -> date:
    return date.fromtimestamp(min(_LATEST_S, max(_EARLIEST_S, seconds)))


def strftime_fields(day: date) -> dict[str, str]:
    """Return what each of `strftime`'s codes gives at noon of that day."""
    weekday, month = _WEEKDAYS.split()[day.weekday()], _MONTHS.split()[day.month - 1]
    names = {"A": weekday, "a": weekday[:3], "B": month, "b": month[:3]}
    numbers = {"Y": str(day.year), "y": f"{day.year % 100:02}", "m": f"{day.month:02}", "d": f"{day.day:02}"}
    return names | numbers | {"-d": str(day.day), "F": day.isoformat(), "H": "12", "M": "00", "S": "00"}


def day_text(day: date) -> str:
    fields = strftime_fields(day)
    return f"{fields['A']}, {day.day} {fields['B']} {day.year}"
