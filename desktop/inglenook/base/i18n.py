"""Text for people. A message is English wherever it goes, and is translated only where the window shows it.

docs/translating.md says how to write one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import partial
from operator import methodcaller
from os import PathLike
from typing import Any

from inglenook.base.language import Language, window_language

# An int is a quantity, and gets its language's separators. A float goes through `units.number_text` first.
Value = str | int | PathLike[str] | BaseException
Translate = Callable[[Language], str]  # it must be picklable, since messages come from child processes too


class Message(StrEnum):
    """An English string that can give its translation. Logs, JSON and prompts use it as any other string.

    It is an enum without members only for msgspec, which encodes an enum's value but no other subclass of `str`.
    """

    _value_: str
    _translate: Translate

    def __str__(self) -> str:
        """So `str(error)` keeps the translation of an error's message."""
        return self

    def __repr__(self) -> str:
        return str.__repr__(self)

    def __format__(self, format_spec: str) -> str:
        return str.__format__(self, format_spec)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return message, (self._value_, self._translate)


class MessageEnum(Message):
    """A fixed set of things that have names, such as stages or pages. Code tells the members apart with `is`."""

    def __init__(self, name: Message) -> None:
        self._value_ = name._value_
        self._translate = name._translate

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return getattr, (type(self), self._name_)


def message(english: str, translate: Translate) -> Message:
    made = str.__new__(Message, english)
    made._name_ = made._value_ = str.__str__(english)
    made._translate = translate
    return made


def in_language(text: str, language: Language | None) -> str:
    """Return a plain string. Text that is no message, such as a user's, stays as it is."""
    if not isinstance(text, Message):
        return text
    return text._translate(language) if language else text._value_


def shown(text: str) -> str:
    """Return `text` in the window's language. The helpers in `ui/widgets` call this on whatever they are given."""
    return in_language(text, window_language())


def _as_text(value: Value) -> str:
    return message(f"{value:,}", methodcaller("number", value)) if isinstance(value, int) else str(value)


def _translated(look_up: Callable[[Any], str], english: str, texts: Mapping[str, str], language: Language) -> str:
    translated = {name: in_language(text, language) for name, text in texts.items()}
    try:
        return look_up(language.catalogue).format_map(translated)
    except (LookupError, ValueError, AttributeError):  # the translation has a mistyped placeholder
        return english.format_map(translated)


def _sentence(look_up: Callable[[Any], str], english: str, values: Mapping[str, Value]) -> Message:
    texts = {name: _as_text(value) for name, value in values.items()}
    return message(english.format_map(texts), partial(_translated, look_up, english, texts))


def tr(text: str, /, **values: Value) -> Message:
    """gettext, with a value for each `{name}` in the text."""
    return _sentence(methodcaller("gettext", text), text, values)


def tr_plural(one: str, many: str, count: int, /, **values: Value) -> Message:
    """ngettext. The texts may use `{count}`."""
    english = one if count == 1 else many
    return _sentence(methodcaller("ngettext", one, many, count), english, {"count": count, **values})


def tr_context(context: str, text: str, /, **values: Value) -> Message:
    """pgettext, for a short text that has two meanings, such as a noun and a verb."""
    return _sentence(methodcaller("pgettext", context, text), text, values)


def tr_forms(forms: Sequence[str], count: int, values: Mapping[str, Value]) -> Message:
    """`tr` or `tr_plural`, for texts that were read from the catalogue and so need no extracting."""
    look_up = methodcaller("ngettext", *forms, count) if forms[1:] else methodcaller("gettext", forms[0])
    return _sentence(look_up, forms[0] if count == 1 else forms[-1], values)


def tr_data(text: str) -> Message:
    """gettext, for a text from a data file that has an extractor in `pyproject.toml`."""
    return message(text, partial(_looked_up, text))


def _looked_up(text: str, language: Language) -> str:
    return language.catalogue.gettext(text) if text else ""


def _joined(separator: str, parts: list[str], language: Language) -> str:
    return separator.join(in_language(part, language) for part in parts)


def joined(separator: str, parts: Iterable[str]) -> Message:
    """Join texts that each stand alone, such as whole sentences, and leave out the empty ones."""
    kept = [part for part in parts if part]
    return message(separator.join(kept), partial(_joined, separator, kept))


def dotted(*facts: str) -> Message:
    """Set facts side by side, as in "3 files · paused"."""
    return joined(" · ", facts)
