"""Numbers as people write them. Whether a comma or a point marks the decimals is decided for a column, not a cell."""

import functools
import math
import re
import unicodedata
from typing import NamedTuple

_PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.(?:\d{1,2}|\d{4,}))?", re.ASCII)
_WRITTEN = re.compile(r"(\D{0,8}?)([.,]?\d(?:[\d.,' ]*\d)?)(e[-+]?\d{1,3})?(\D{0,16})", re.IGNORECASE | re.ASCII)
# Thousands come in threes, or in India in twos before the last three.
_WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
_WITH_COMMA = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?")
_SPELLINGS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_CURRENCIES = re.compile(
    r"(?:EUR|USD|GBP|CHF|JPY|CNY|RMB|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|RUB|TRY|KRW|SGD|HKD|AED"
    r"|[Kk]r|Fr|Rs|Rp|zł|Kč)\.?"
)
_SIGNS_OF_CODES = {"EUR": "€", "GBP": "£", "USD": "$"}
_ASIDE = re.compile(r"(?<=[^\s$€£]) \([^()]*\)$")  # as in "12 km (7.5 mi)"
_MOST_DIGITS = 15  # a longer whole number is a code, and would not survive as a float


class Number(NamedTuple):
    """A cell, read both ways. A way in which it makes no sense gives None."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""


@functools.lru_cache(maxsize=256)
def is_currency(text: str) -> bool:
    is_sign = 0 < len(text) <= 3 and unicodedata.category(text[-1]) == "Sc"  # $, or US$
    return is_sign or bool(_CURRENCIES.fullmatch(text))


def is_code(cell: str) -> bool:
    """Such as a postcode or an account's number, which would lose digits as a number."""
    return cell.isdigit() and len(cell) > 1 and (cell[0] == "0" or len(cell) > _MOST_DIGITS)


def has_aside(cell: str) -> bool:
    return cell.endswith(")") and bool(_ASIDE.search(cell)) and any(map(str.isdigit, _ASIDE.sub("", cell)))


def _value(digits: str, exponent: str, pattern: re.Pattern[str], point: str, sign: int) -> float | None:
    if not pattern.fullmatch(digits):
        return None
    whole, _, decimals = digits.partition(point)
    value = float(f"{re.sub('[^0-9]', '', whole)}.{decimals or 0}{exponent}")
    return sign * value if math.isfinite(value) else None


def number_of(cell: str) -> Number | None:
    if _PLAIN.fullmatch(cell):
        return Number(float(cell), None if "." in cell else float(cell))
    if has_aside(cell):
        cell = _ASIDE.sub("", cell)
    if not cell.isascii():
        cell = "".join(one if one in "²³" else unicodedata.normalize("NFKC", one) for one in cell[:60])
    if not (written := _WRITTEN.fullmatch(cell.translate(_SPELLINGS))):
        return None
    before, digits, exponent, after = written.groups("")
    after = after.removeprefix(",-").removeprefix(".-")  # "12,-" is twelve and no cents
    is_negative = "-" in before or after.strip().startswith("-") or ("(" in before and ")" in after)
    before, after = before.strip(" -+()"), after.strip(" -()")
    is_file_name = after.startswith(".") and after[1:].isalpha()
    if is_file_name or (before and (after or not is_currency(before))):
        return None
    sign = -1 if is_negative else 1
    with_point = _value(digits, exponent, _WITH_POINT, ".", sign)
    with_comma = _value(digits, exponent, _WITH_COMMA, ",", sign)
    unit = _SIGNS_OF_CODES.get(before or after, before or after)
    return None if with_point is None and with_comma is None else Number(with_point, with_comma, unit)
