"""Excel's number formats. A number keeps its sign and all its digits, and takes only the format's units and grouping.

Excel shows 2.6 as 3, and may show that a number is negative by its colour alone. Sums of what it shows would be wrong.
"""

import math
import operator
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from inglenook.documents.sheet_text import HIDDEN_CELL, escaped, marked, with_shown_form

# The formats that a file may use without defining them (ECMA-376, part 1, 18.8.30), as far as they matter here.
BUILT_IN = {
    **dict.fromkeys((2, 60), "0.00"),
    **dict.fromkeys((3, 5, 6, 37, 38, 41, 42, 61), "#,##0"),
    **dict.fromkeys((4, 7, 8, 39, 40, 43, 44, 62), "#,##0.00"),
    **dict.fromkeys((9, 67), "0%"),
    **dict.fromkeys((10, 68), "0.00%"),
    **dict.fromkeys((*range(14, 18), *range(27, 32), 36, *range(50, 59), *range(71, 75), 81), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 75, 76, 78), "h:mm:ss"),
    **dict.fromkeys((22, 77), "yyyy-mm-dd h:mm"),
    **dict.fromkeys((46, 79), "[h]:mm:ss"),
    **dict.fromkeys((47, 80), "mm:ss.0"),
}
_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|General|AM/PM|A/P|E[-+]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_DIGITS = ("0", "#", "?")
_DAY_MS = 86_400_000
_LAST_DAY = 2_958_465  # 31 December 9999
_WHOLE_PRECISION = Context(prec=1000, rounding=ROUND_HALF_UP)


def full_number(value: float, *, decimals: int = 0, digits: int = 1, is_grouped: bool = False) -> str:
    """Write a number without its sign, to Excel's 15 digits, and pad it to `decimals` and to `digits` before them."""
    size = abs(value)
    text = str(int(size)) if size < 1e18 and size == int(size) else f"{size:.15g}"
    if "e" in text or not math.isfinite(size):
        return format(Decimal(text), "f") if 1e-10 < size < 1e18 else text
    whole, _, fraction = text.partition(".")
    whole = f"{int(whole):,}" if is_grouped else whole.zfill(digits)
    fraction = fraction.ljust(decimals, "0")
    return f"{whole}.{fraction}" if fraction else whole


def duration(milliseconds: int) -> str:
    seconds, rest = divmod(abs(milliseconds), 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{'-' if milliseconds < 0 else ''}{clock}{f'.{rest:03}' if rest else ''}"


def without_sign(before: str, after: str) -> tuple[str, str]:
    """Take a format's own signs of a negative out of the text around a number, since a minus will stand there."""
    if "(" in before and ")" in after:
        before, after = before.replace("(", "", 1), after.replace(")", "", 1)
    return re.sub(r"(?<!\w)[-−–]|[-−–](?=\s*$)", "", before), re.sub(r"^\s*[-−–](?!\w)|[-−–]\s*$", "", after)


def _literal(token: str) -> str:
    """Return what a token shows, unless it stands for a digit."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token.startswith('"'):
        return token.strip('"')
    if token.startswith("\\"):
        return token[1:]
    if token == "* ":
        return " "
    return "" if token[0] in "[_*,.@" else token


def _literals(tokens: list[str]) -> str:
    return "".join(map(_literal, tokens))


@dataclass(frozen=True)
class _Moment:
    """A section that shows a date or a time. Either is written as ISO 8601 does, whatever the section's order."""

    has_date: bool
    has_time: bool
    is_elapsed: bool
    has_milliseconds: bool
    is_1904: bool

    def written(self, value: float) -> str:
        if not abs(value) <= _LAST_DAY - 1462 * self.is_1904 or (value < 0 and self.has_date):
            return f"{'-' if value < 0 else ''}{full_number(value)}"
        step = 1 if self.has_milliseconds else 1000
        milliseconds = round(value * _DAY_MS / step) * step
        if self.is_elapsed or (not self.has_date and value < 366) or (value < 1 and not self.is_1904):
            return duration(milliseconds)
        days, rest = divmod(milliseconds, _DAY_MS)
        # Excel counts a 29 February 1900, which there was not.
        start = datetime(1904, 1, 1) if self.is_1904 else datetime(1899, 12, 31 if days < 60 else 30)
        day = (start + timedelta(days)).date().isoformat()
        return f"{day} {duration(rest)}" if rest or self.has_time else day


class _Quantity:
    """A section that shows a number."""

    def __init__(self, tokens: list[str]) -> None:
        places = [at for at, token in enumerate(tokens) if token in _DIGITS or token.lower() in ("general", "@")]
        first, end = (places[0], places[-1] + 1) if places else (len(tokens), len(tokens))
        if places and tokens[first - 1 : first] == ["."]:
            first -= 1
        self._body = tokens[first:end]
        self._before = _literals(tokens[:first])
        self._after = _literals(tokens[end:])
        if "/" in self._body or tokens[end : end + 1] == ["/"]:  # a fraction, whose denominator may be fixed
            self._after = re.sub(r"^/?\d*", "", self._after)
            self._body = ["General"]
        elif any(token.lower() in ("e+", "e-", "general", "@") for token in self._body):
            self._body = ["General"]
        point = self._body.index(".") if "." in self._body else len(self._body)
        self._whole, fraction = self._body[:point], self._body[point + 1 :]
        self._places = sum(token in _DIGITS for token in fraction)
        self._decimals = fraction.count("0")
        self._factor = 100 ** tokens.count("%")
        commas = "".join(tokens[end:]).removeprefix(".")
        self._thousands = len(commas) - len(commas.lstrip(","))
        between = _literals([token for token in self._body if token not in (*_DIGITS, "General")])
        is_spaced = bool(between) and "#" in self._whole and not between.strip(" \xa0\u202f,'")
        self._is_grouped = "," in self._whole or is_spaced
        self._has_digits = bool(places)
        adds_digits = self._after[:1].isdigit() or self._before[-1:].isdigit()
        self._disguises = bool(self._thousands or adds_digits or (between and not is_spaced))
        self._unsigned = without_sign(self._before, self._after)

    def _shown(self, size: float) -> str:
        """Write a number as Excel does, in a format that scales it or puts other signs among its digits."""
        scaled = Decimal(repr(size)).scaleb(-3 * self._thousands)
        rounded = scaled.quantize(Decimal(1).scaleb(-self._places), context=_WHOLE_PRECISION)
        whole, point, fraction = format(rounded, "f").partition(".")
        if self._is_grouped:
            return f"{self._before}{int(whole):,}{point}{fraction}{self._after}"
        digits = list(whole.zfill(self._whole.count("0")))
        pieces = []
        for token in reversed(self._whole):
            if token in _DIGITS:
                pieces.append(digits.pop() if digits else "")
            elif token != "General":
                pieces.append(_literal(token))
        return f"{self._before}{''.join(digits)}{''.join(reversed(pieces))}{point}{fraction}{self._after}"

    def written(self, value: float) -> str:
        sign = "-" if value < 0 else ""
        if not self._has_digits:
            number = sign + full_number(value)
            return with_shown_form(number, self._before) if any(map(str.isalpha, self._before)) else number
        looks_negative = value > 0 and self._unsigned != (self._before, self._after)
        if (self._disguises or looks_negative) and math.isfinite(value * self._factor):
            number = sign + full_number(value, is_grouped=self._is_grouped)
            return with_shown_form(number, self._shown(abs(value) * self._factor))
        number = full_number(
            value * self._factor, decimals=self._decimals, digits=self._whole.count("0"), is_grouped=self._is_grouped
        )
        before, after = self._unsigned  # also for a zero, which accounts show as a dash
        return escaped(f"{sign}{before.lstrip()}{number}{after}") if before or after else sign + number


def _section(tokens: list[str], is_1904: bool) -> _Moment | _Quantity:
    codes = [token.lower() for token in tokens]
    is_elapsed = any(map(_ELAPSED.fullmatch, codes))
    has_time = is_elapsed or "h" in codes or "s" in codes
    has_date = "y" in codes or "d" in codes or ("m" in codes and not has_time)
    # Without quotes, the letters of a unit such as 0.0 m would read as a date's.
    if has_time or (has_date and not any(digit in codes for digit in _DIGITS)):
        return _Moment(has_date, has_time, is_elapsed, "0" in codes, is_1904)
    return _Quantity(tokens)


class NumberFormat:
    """A format code has up to four sections: for positive numbers, negative ones, zero and text."""

    def __init__(self, code: str, *, is_1904: bool = False) -> None:
        sections: list[list[str]] = [[]]
        for token in _TOKEN.findall(code or "General"):
            if token == ";":
                sections.append([])
            else:
                sections[-1].append(token)
        self._for_text = sections.pop() if len(sections) > 3 or "@" in sections[-1] else ["@"]
        self.changes_text = "@" not in self._for_text or bool(_literals(self._for_text).strip())
        sections = sections[:3] or [["General"]]
        self._hides_numbers = not any(sections)
        self._conditions = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
        self._sections = [_section(tokens, is_1904) for tokens in sections]

    def _section_for(self, value: float) -> _Moment | _Quantity:
        if any(self._conditions):
            for condition, section in zip(self._conditions, self._sections, strict=True):
                if not condition or _COMPARISONS.get(condition[1], operator.ne)(value, float(condition[2])):
                    return section
        place = 0 if value > 0 else 1 if value < 0 else 2
        return self._sections[place if place < len(self._sections) else 0]

    def number(self, value: float) -> str:
        written = self._section_for(value).written(value)
        return marked(HIDDEN_CELL, written) if self._hides_numbers else written

    def text(self, value: str) -> str:
        if not value.strip():
            return ""
        if "@" not in self._for_text:
            return marked(HIDDEN_CELL, escaped(value))
        return escaped("".join(value if token == "@" else _literal(token) for token in self._for_text))
