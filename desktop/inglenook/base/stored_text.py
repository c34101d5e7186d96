"""Translating a message that has been stored, and so has come back as plain English.

Its sentences are matched against the catalogue's English templates. So no stored format holds anything but English, and
what an earlier release stored is translated too.
"""

import functools
import re
from dataclasses import dataclass
from functools import partial
from string import Formatter

from inglenook.base.i18n import Message, in_language, message, tr_forms
from inglenook.base.language import Language

_MAX_CHARACTERS = 2000  # no message is longer, but an imported chat's notice may be
_MIN_LETTERS = 3  # "{stage}…" would match any text
_SENTENCE_END = r"(?<=[.?])\s+"
_OPENING_VALUE = r"(?:(?!(?<=[.?:])\s).)+?"  # a value that starts a template must not take in earlier clauses
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3}){1,5}|\d{1,15}\.(\d{1,6})")
_COUNT = re.compile(r"\d[\d,]{0,18}")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class _Template:
    forms: tuple[str, ...]  # one text, or a singular and a plural
    is_plural: bool
    literals: tuple[str, ...]  # the text before each placeholder, and after the last
    names: tuple[str, ...]

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        """A value ends where the next literal first occurs, so matching takes linear time."""
        pattern = re.escape(self.literals[0])
        for number, literal in enumerate(self.literals[1:], 1):
            starts_text = number == 1 and not self.literals[0]
            value = _OPENING_VALUE if starts_text else ".+?"
            end = r"\Z" if not literal else rf"(?={_SENTENCE_END}|\Z)" if number == len(self.names) else ""
            pattern += f"(?>({value}){re.escape(literal)}{end})"
        return re.compile(rf"{pattern}(?={_SENTENCE_END}|\Z)", re.DOTALL)


@functools.cache
def _templates(language: Language) -> list[_Template]:
    """Those with the most text come first."""
    found = []
    for forms in language.english_forms():
        for number, form in enumerate(forms):
            literals, names = [""], []
            for literal, name, _, _ in Formatter().parse(form):
                literals[-1] += literal
                if name:
                    names.append(name)
                    literals.append("")
            if len(_LETTER.findall("".join(literals))) >= _MIN_LETTERS:
                found.append(_Template(forms, number == 1, tuple(literals), tuple(names)))
    return sorted(found, key=lambda template: -sum(map(len, template.literals)))


def _match_start(text: str, language: Language) -> tuple[_Template, re.Match[str]] | None:
    for template in _templates(language):
        if all(literal in text for literal in template.literals) and (match := template.pattern.match(text)):
            return template, match
    return None


def _value(text: str, language: Language) -> str:
    """A value may be a user's text. So it is translated only if it is sentences, or figures such as "3.2 GiB"."""
    if number := _NUMBER.fullmatch(text):
        return language.number(float(text.replace(",", "")), len(number[1] or ""), grouped="," in text)
    if text.endswith("."):
        return _translated(text, language)
    found = _match_start(text, language)
    is_figures = found and found[0].names and not _LETTER.search("".join(found[1].groups()))
    return _translated(text, language) if is_figures else text


def _sentence(template: _Template, match: re.Match[str], language: Language) -> str:
    english = dict(zip(template.names, match.groups(), strict=True))
    values = {name: _value(text, language) for name, text in english.items()}
    count = english.get("count", "2" if template.is_plural else "1")
    if not _COUNT.fullmatch(count):
        return match[0]
    return in_language(tr_forms(template.forms, int(count.replace(",", "")), values), language)


def _translated(text: str, language: Language) -> str:
    pieces = []
    while text:
        if found := _match_start(text, language):
            pieces.append(_sentence(*found, language))
            rest = text[found[1].end() :]
        else:
            pieces.append(re.split(_SENTENCE_END, text, maxsplit=1)[0])
            rest = text[len(pieces[-1]) :]
        text = rest.lstrip()
        pieces.append(rest.removesuffix(text))
    return "".join(pieces)


def tr_stored(text: str) -> str:
    """For text that Inglenook wrote, never for a user's. A sentence that the catalogue lacks stays English."""
    if isinstance(text, Message) or len(text) > _MAX_CHARACTERS:
        return text
    return message(text, partial(_translated, text))
