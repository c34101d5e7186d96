"""English as a person would read it out: numbers, dates, money, units and signs become words."""

import calendar
import re
import unicodedata
from collections.abc import Callable

_ONES = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_POWERS = ((10**12, "trillion"), (10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_MOST_DIGITS = 15  # more are read one by one
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
_ORDINALS |= {"twelve": "twelfth"}
_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_MONTH = rf"(?:{'|'.join(_MONTHS)})"
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
_CURRENCIES = {"$": ("dollar", "cents"), "€": ("euro", "cents"), "£": ("pound", "pence"), "¥": ("yen", "")}
_SCALES = {"k": "thousand", "K": "thousand", "M": "million", "m": "million", "B": "billion", "bn": "billion"}
# A "~" stands where the plural takes its s.
_UNITS = {
    "%": "percent", "°C": "degree~ Celsius", "°F": "degree~ Fahrenheit", "°": "degree~", "km/h": "kilometre~ per hour",
    "m/s": "metre~ per second", "mph": "mile~ per hour", "km": "kilometre~", "cm": "centimetre~", "mm": "millimetre~",
    "m": "metre~", "kg": "kilogram~", "mg": "milligram~", "g": "gram~", "ml": "millilitre~", "mL": "millilitre~",
    "L": "litre~", "lb": "pound~", "lbs": "pound~", "oz": "ounce~", "ft": "feet", "ms": "millisecond~",
    "h": "hour~", "KB": "kilobyte~", "kB": "kilobyte~", "MB": "megabyte~", "GB": "gigabyte~", "TB": "terabyte~",
    "GHz": "gigahertz", "MHz": "megahertz", "Hz": "hertz", "kWh": "kilowatt hour~", "kW": "kilowatt~", "W": "watt~",
    "tsp": "teaspoon~", "tbsp": "tablespoon~", "min": "minute~",
}  # fmt: skip
_ABBREVIATIONS = {
    "e.g.": "for example", "i.e.": "that is", "etc.": "et cetera,", "vs.": "versus", "Dr.": "Doctor", "Mr.": "Mister",
    "Mrs.": "Missus", "Ms.": "Miz", "Prof.": "Professor", "approx.": "approximately",
}  # fmt: skip
_SIGNS = {
    "&": "and", "+": "plus", "=": "equals", "×": "times", "÷": "divided by", "≈": "is about", "±": "plus or minus",
    "<": "is less than", ">": "is greater than", "≤": "is at most", "≥": "is at least", "@": "at", "→": "to",
    "²": "squared", "³": "cubed", "^": "to the power of", "√": "the square root of", "π": "pi", "−": "minus",
}  # fmt: skip


def cardinal(number: int) -> str:
    if number < 20:
        return _ONES[number]
    if number < 100:
        return _TENS[number // 10] + (f" {_ONES[number % 10]}" if number % 10 else "")
    power, name = next(one for one in _POWERS if one[0] <= number)
    count, rest = divmod(number, power)
    return f"{cardinal(count)} {name}" + (f" {'and ' if rest < 100 else ''}{cardinal(rest)}" if rest else "")


def _ordinal(digits: str) -> str:
    start, gap, last = cardinal(int(digits)).rpartition(" ")
    return start + gap + _ORDINALS.get(last, re.sub("y$", "ie", last) + "th")


def _digits(digits: str) -> str:
    return " ".join(_ONES[int(digit)] for digit in digits)


def _number(text: str) -> str:
    whole, _, decimals = text.replace(",", "").partition(".")
    is_code = len(whole) > _MOST_DIGITS or (len(whole) > 1 and whole.startswith("0"))
    return (_digits(whole) if is_code else cardinal(int(whole))) + (f" point {_digits(decimals)}" if decimals else "")


def _two_digits(number: int) -> str:
    return cardinal(number) if number >= 10 else f"oh {cardinal(number)}"


def _year(digits: str) -> str:
    century, year = divmod(int(digits), 100)
    if century == 20 and year < 10:
        return cardinal(int(digits))
    return f"{cardinal(century)} {_two_digits(year) if year else 'hundred'}"


def _counted(amount: str, unit: str) -> str:
    return f"{_number(amount)} {unit.replace('~', '' if amount == '1' else 's')}"


def _money(sign: str, amount: str, scale: str) -> str:
    unit, small = _CURRENCIES[sign]
    unit += "~" if small else ""
    if scale:
        return f"{_number(amount)} {_SCALES.get(scale, scale)} {unit.replace('~', 's')}"
    whole, _, cents = amount.partition(".")
    if len(cents) != 2 or not small:
        return _counted(amount, unit)
    return _counted(whole, unit) + (f" and {cardinal(int(cents))} {small}" if int(cents) else "")


def _time(hour: str, minute: str, half: str) -> str:
    minutes = _two_digits(int(minute)) if int(minute or 0) else "" if half else "o'clock"
    return f"{cardinal(int(hour))} {minutes} {half and half.upper() + '-M'}"


def _iso_date(year: str, month: str, day: str) -> str:
    is_date = 1 <= int(month) <= 12 and 1 <= int(day) <= calendar.monthrange(int(year), int(month))[1]
    return f"{_MONTHS[int(month) - 1]} {_ordinal(day)}, {_year(year)}" if is_date else f"{year}, {month}, {day}"


def _fraction(above: str, below: str) -> str:
    if not 0 < int(above) < int(below) <= 10:
        return f"{above} {below}" if (above, below) == ("24", "7") else f"{above} over {below}"
    name = {"2": "half", "4": "quarter"}.get(below) or _ordinal(below)
    return _counted(above, f"{name}~")


def _any_of(texts: dict[str, str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


# In order. Each function gets the groups of its pattern.
_RULES: tuple[tuple[str, Callable[..., str]], ...] = (
    (rf"\b({_any_of(_ABBREVIATIONS)})", _ABBREVIATIONS.__getitem__),
    (r"(?<=[a-z0-9])\.(?=[a-z]{2})", lambda: "dot"),
    (r"\b([12]\d{3})-(\d\d)-(\d\d)\b", _iso_date),
    (rf"\b({_MONTH}) (\d\d?)(?:st|nd|rd|th)?\b(?![:.]\d)", lambda month, day: f"{month} {_ordinal(day)}"),
    (
        rf"\b(?:[Tt]he )?(\d\d?)(?:st|nd|rd|th)? (?:of )?({_MONTH})\b",
        lambda day, month: f"the {_ordinal(day)} of {month}",
    ),
    (r"\b(\d{3})-(\d{3})-(\d{4})\b", lambda *groups: ", ".join(map(_digits, groups))),
    (r"(?<=\d)(?: ?– ?|-)(?=[$€£]?\d)", lambda: "to"),
    (r"(?<=\d) - (?=\d)|(?<![\w-])-(?=\d)", lambda: "minus"),
    (r"(?<=\d) ?[*x] ?(?=\d)", lambda: "times"),
    (r"(?i)\b(\d\d?)(?::([0-5]\d))? ?([ap])(?:\.m\.|m\b)", _time),
    (r"\b([012]?\d):([0-5]\d)\b()", _time),
    (rf"([$€£¥])({_NUMBER})(?: ?(thousand|[mb]illion|trillion|{_any_of(_SCALES)})\b)?", _money),
    (rf"(?<![\w.])({_NUMBER}) ?([$€£¥])", lambda amount, sign: _money(sign, amount, "")),
    (
        rf"(?<![\w.])({_NUMBER}) ?({_any_of(_UNITS)})(?![A-Za-z0-9'])",
        lambda amount, unit: _counted(amount, _UNITS[unit]),
    ),
    (r"\b(\d{1,12})(?:st|nd|rd|th)\b", _ordinal),
    (r"\b(\d{1,4}) ?/ ?(\d{1,4})\b", _fraction),
    (r"\b(1[1-9]\d0|20\d0)'?s\b", lambda year: re.sub("y$", "ie", _year(year)) + "s"),
    (r"\b([2-9]0)s\b", lambda tens: cardinal(int(tens))[:-1] + "ies"),
    (r"(?<![\d.,])\b(1[1-9]\d\d|20\d\d)\b(?![.,]\d)", _year),
    (r"(?<![\d.])(\d+(?:\.\d+){2,})", lambda version: " point ".join(map(_number, version.split(".")))),
    (r"#(?=\d)", lambda: "number"),
    (r"~(?=\d)", lambda: "about"),
    (rf"({_NUMBER})", _number),
    (rf"({_any_of(_SIGNS)})", _SIGNS.__getitem__),
)


def in_words(text: str) -> str:
    text = re.sub("[¼-¾⅐-⅞]", lambda found: f" {unicodedata.normalize('NFKC', found[0])}", text).replace("⁄", "/")
    for pattern, words in _RULES:
        text = re.sub(pattern, lambda found: f" {words(*found.groups(''))} ", text, flags=re.ASCII)  # noqa: B023
    return re.sub(r" (?=[.,;:!?])", "", " ".join(text.split()))
