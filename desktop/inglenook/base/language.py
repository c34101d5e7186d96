"""The language of the window: its catalogue of translations, and how it writes numbers and dates.

Babel and its locale data take a twentieth of a second to load, so each method imports what it needs.
"""

import functools
import gettext
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path

from inglenook_resources import FOLDER

CATALOGUES = FOLDER / "locale"
DOMAIN = "inglenook"
PSEUDO = "pseudo"
# Greek has other separators and other letters than English, so whatever Babel did not format stands out.
PSEUDO_LOCALE = "el"
_chosen = ""

_ACCENTS = str.maketrans(
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "áƀçďéƒğĥíĵķĺɱñóþɋŕšťúṽŵẋýžÁƁÇĎÉƑĞĤÍĴĶĹṀÑÓÞɊŔŠŤÚṼŴẊÝŽ"
)
_PLACEHOLDER = re.compile(r"(\{\w+\})")
_VOWEL = re.compile("[aeiou]")


def _pseudo(template: str) -> str:
    """Accent every letter, and double the vowels, which makes a text about as long as its German."""
    pieces = _PLACEHOLDER.split(template)
    pieces[::2] = [_VOWEL.sub(r"\g<0>\g<0>", words).translate(_ACCENTS) for words in pieces[::2]]
    return f"[{''.join(pieces)}]"


class _PseudoCatalogue(gettext.NullTranslations):
    def gettext(self, message: str) -> str:
        return _pseudo(message)

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        return _pseudo(msgid1 if n == 1 else msgid2)

    def pgettext(self, context: str, message: str) -> str:
        return _pseudo(message)


def _pattern(decimals: int | None, *, grouped: bool) -> str:
    fraction = "#" * 6 if decimals is None else "0" * decimals
    return f"{'#,##0' if grouped else '0'}.{fraction}".rstrip(".")


def _forms_in_source() -> Iterator[tuple[str, ...]]:
    """The pseudo-locale has no catalogue to list its messages. An installed program has no source, and finds none."""
    import ast

    for file in Path(__file__).parents[1].rglob("*.py"):
        source = file.read_text("utf-8")
        for node in ast.walk(ast.parse(source if "base.i18n" in source else "")):
            if isinstance(node, ast.Call) and (forms := {"tr": 1, "tr_plural": 2}.get(getattr(node.func, "id", ""))):
                texts = [str(text.value) for text in node.args[:forms] if isinstance(text, ast.Constant)]
                yield from [tuple(texts)] if texts else []


@dataclass(frozen=True)
class Language:
    """Any language but English, which every `Message` already holds."""

    catalogue: gettext.NullTranslations
    locale: str

    def english_forms(self) -> list[tuple[str, ...]]:
        """List the catalogue's messages: each is one text, or a singular and a plural."""
        if isinstance(self.catalogue, _PseudoCatalogue):
            return list(_forms_in_source())
        from babel.messages.mofile import read_mo  # gettext forgets the English plurals

        with (CATALOGUES / self.locale / "LC_MESSAGES" / f"{DOMAIN}.mo").open("rb") as file:
            ids = [one.id for one in read_mo(file) if one.id and not one.context]
        return [(one,) if isinstance(one, str) else tuple(one) for one in ids]

    def number(self, value: float, decimals: int | None = 0, *, grouped: bool = True) -> str:
        from babel.numbers import format_decimal

        return format_decimal(value, _pattern(decimals, grouped=grouped), self.locale)

    def percent(self, fraction: float, decimals: int) -> str:
        from babel.numbers import format_percent

        return format_percent(round(fraction, decimals + 2), locale=self.locale, decimal_quantization=False)

    def compact(self, count: float) -> str:
        from babel.numbers import format_compact_decimal

        return format_compact_decimal(count, locale=self.locale, fraction_digits=1)

    def duration(self, amount: float, unit: str, decimals: int) -> str:
        from babel.units import format_unit

        return format_unit(amount, f"duration-{unit}", "short", _pattern(decimals, grouped=False), self.locale)

    def day(self, day: date, pattern: str) -> str:
        from babel.dates import format_date

        return format_date(day, pattern, self.locale)

    def month_and_year(self, day: date) -> str:
        from babel import Locale

        skeletons = Locale.parse(self.locale).datetime_skeletons
        return self.day(day, (skeletons.get("yMMMM") or skeletons["yMMM"]).pattern)

    def clock(self, moment: time, length: str) -> str:
        from babel.dates import format_time

        return format_time(moment, length, locale=self.locale)

    def listing(self, items: Sequence[str]) -> str:
        from babel.lists import format_list

        return format_list(items, locale=self.locale)


def translated_locales() -> list[str]:
    return sorted(file.parents[1].name for file in CATALOGUES.glob(f"*/LC_MESSAGES/{DOMAIN}.mo"))


@functools.cache
def _load(name: str) -> Language | None:
    if name == PSEUDO:
        return Language(_PseudoCatalogue(), PSEUDO_LOCALE)
    if name and name in translated_locales():
        return Language(gettext.translation(DOMAIN, CATALOGUES, [name]), name)
    return None


def choose_language(wanted: Sequence[str]) -> None:
    """Take the first that there is of some tags, such as de-AT. Call it before any text is shown."""
    global _chosen
    known = {"en", *translated_locales()}
    if any("Hant" in tag for tag in wanted) and not any("Hans" in tag for tag in wanted):
        known.discard("zh")  # ours is Simplified
    codes = (code for tag in wanted for code in (tag.replace("-", "_"), tag.partition("-")[0]))
    _chosen = next((code for code in codes if code in known), "")


def window_language() -> Language | None:
    """Return None for English, which also stands in for a language that has no catalogue."""
    return _load(os.environ.get("INGLENOOK_LANGUAGE", _chosen))
