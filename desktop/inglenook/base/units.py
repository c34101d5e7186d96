"""Numbers, sizes, times and lists as people write and read them. Each is a message, so it follows the language."""

import re
import time
from collections.abc import Iterable
from datetime import date, datetime
from functools import partial
from operator import methodcaller

from inglenook.base.errors import UserError
from inglenook.base.i18n import Message, in_language, message, tr, tr_plural
from inglenook.base.language import Language

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

_PREFIXES = {"k": KIB, "m": MIB, "g": GIB, "t": 1024 * GIB}
_SIZE = re.compile(r"\s*(\d{1,15}(?:\.\d{1,9})?)\s*(?:([kmgt])(?:i?b)?|(b))?\s*", re.IGNORECASE | re.ASCII)


def parse_size(text: str) -> int:
    """Read `8G`, `7.5GiB` or `512M`. Every unit is binary."""
    match = _SIZE.fullmatch(text)
    if not match:
        raise UserError(tr("“{text}” is not a size. Write it like 8G, 7.5GiB or 512M.", text=text))
    digits, prefix, in_bytes = match.groups()
    number = float(digits)
    if prefix:
        return int(number * _PREFIXES[prefix.lower()])
    if not in_bytes and 0 < number < MIB:
        raise UserError(tr("“{text}” has no unit. Write {digits}G or {digits}M.", text=text, digits=digits))
    return int(number)


def number_text(value: float, decimals: int | None = 0, *, grouped: bool = True) -> Message:
    """With None for `decimals`, give as many as the value has."""
    form = ("," if grouped else "") + ("g" if decimals is None else f".{decimals}f")
    return message(format(value, form), methodcaller("number", value, decimals, grouped=grouped))


def percent_text(fraction: float, decimals: int = 0) -> Message:
    return message(f"{fraction:.{decimals}%}", methodcaller("percent", fraction, decimals))


def size_text(size_bytes: float) -> Message:
    if size_bytes >= 1000 * MIB:
        return tr("{size} GiB", size=number_text(size_bytes / GIB, 1, grouped=False))
    if size_bytes >= 1000 * KIB:
        return tr("{size} MiB", size=number_text(size_bytes / MIB, grouped=False))
    if size_bytes >= KIB:
        return tr("{size} KiB", size=number_text(size_bytes / KIB, grouped=False))
    return tr("{size} B", size=number_text(size_bytes, grouped=False))


def count_text(count: float) -> Message:
    """Shorten a count of parameters or downloads: 135M, 8.0B."""
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3)):
        if count >= size:
            decimals = 1 if count < 10 * size else 0
            rounded = round(count / size, decimals)
            return message(f"{rounded:.{decimals}f}{unit}", methodcaller("compact", rounded * size))
    return number_text(count)


def _duration(amount: float, unit: str, symbol: str, decimals: int = 0) -> Message:
    return message(f"{amount:.{decimals}f} {symbol}", methodcaller("duration", amount, unit, decimals))


def duration_text(seconds: float) -> Message:
    if seconds < 1:
        return _duration(seconds * 1000, "millisecond", "ms")
    if seconds < 90:
        return _duration(seconds, "second", "s", 1 if seconds < 10 else 0)
    if seconds < 5400:
        return _duration(seconds / 60, "minute", "min")
    return _duration(seconds / 3600, "hour", "h", 1)


def date_text(day: date) -> Message:
    return message(f"{day.day} {day:%b %Y}", methodcaller("day", day, "medium"))


def month_text(day: date, *, with_year: bool) -> Message:
    if with_year:
        return message(f"{day:%B %Y}", methodcaller("month_and_year", day))
    return message(f"{day:%B}", methodcaller("day", day, "LLLL"))


def clock_text(moment: float, *, with_seconds: bool = False) -> Message:
    clock = datetime.fromtimestamp(moment).time()
    english = clock.isoformat("seconds" if with_seconds else "minutes")
    return message(english, methodcaller("clock", clock, "medium" if with_seconds else "short"))


def ago_text(moment: float) -> Message:
    minutes = int(max(0, time.time() - moment) // 60)
    hours = minutes // 60
    days = hours // 24
    if not minutes:
        return tr("Just now")
    if not hours:
        return tr_plural("{count} minute ago", "{count} minutes ago", minutes)
    if not days:
        return tr_plural("{count} hour ago", "{count} hours ago", hours)
    if days < 30:
        return tr_plural("{count} day ago", "{count} days ago", days)
    # Windows has no local time for the first hours of 1970.
    return date_text(date.fromtimestamp(max(moment, 86400)))


def _listing(items: list[str], language: Language) -> str:
    return language.listing([in_language(item, language) for item in items])


def list_text(items: Iterable[str]) -> Message:
    """Name all of them, as in "a, b and c"."""
    listed = list(items)
    english = f"{', '.join(listed[:-1])} and {listed[-1]}" if len(listed) > 1 else "".join(listed)
    return message(english, partial(_listing, listed))
