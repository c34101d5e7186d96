"""Which of Babel's locale data an installer carries. All of it is 30 MB, for over a thousand locales."""

import functools

from babel.core import get_global

from inglenook.base.language import PSEUDO_LOCALE, translated_locales


def with_parents(locale: str) -> set[str]:
    """A locale's file holds only what differs from its parent's."""
    if locale == "root":
        return {locale}
    parent = get_global("parent_exceptions").get(locale) or locale.rpartition("_")[0] or "root"
    return {locale} | with_parents(parent)


@functools.cache
def _used_locales() -> set[str]:
    return {name for locale in (PSEUDO_LOCALE, *translated_locales()) for name in with_parents(locale)}


def is_unused(place: str) -> bool:
    """`place` is a file's path in the bundle."""
    folder, _, name = place.rpartition("/")
    return folder == "babel/locale-data" and name.endswith(".dat") and name.removesuffix(".dat") not in _used_locales()
