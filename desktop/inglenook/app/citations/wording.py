"""Comparing a reply's words and figures with a source's, in any script."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from inglenook.conversation.parts import Passage
from inglenook.documents.index.words import UNSPACED
from inglenook.documents.sheet_text import CELL_MARKS, LINE_BREAK

_STEM_LETTERS = 5
_SHORT_WORD = 3  # letters; most such words are grammar, and say nothing of a subject
# What a quotation may leave out in silence: references, footnote marks, a link's address, and our marks in a sheet.
_APPARATUS = re.compile(
    "|".join(
        (
            r"\[\^?\d[\d,;– -]{0,40}\]",
            r"\^\d{1,3}|[¹²³⁰⁴-⁹]+",
            r"\([^()]{0,200}\b(?:19|20)\d\d[a-z]?\)",
            r"(?<=\])\([^\s()]{1,500}\)",
            *map(re.escape, (*CELL_MARKS, LINE_BREAK)),
        )
    )
)
_GAP = re.compile(r"\.{3,}|\. \. \.|…+|\[[^\[\]]{0,80}\]")  # an ellipsis, or an editor's words
_FIGURE = re.compile(r"\d+(?:[.,'’\u066b\u066c\u00a0\u202f]\d+| \d{3}(?!\d))*")
_GROUPED = re.compile(r"\d{1,3}(?:\D\d{2,3})*\D\d{3}")  # 1,234,567, or 12,34,567 as in India


class _Folding(dict[int, str]):
    """For `str.translate`: letters without case or accents, digits as ASCII, and `other` for all the rest."""

    def __init__(self, other: str) -> None:
        self._other = other

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", chr(code)).casefold()
        kept = "".join(str(unicodedata.decimal(part, part)) for part in parts if part.isalnum())
        is_mark = unicodedata.category(chr(code)) in ("Mn", "Mc", "Cf")
        self[code] = kept or ("" if is_mark else self._other)
        return self[code]


_LETTERS = _Folding("")
_WORDS = _Folding(" ")


def letters_of(text: str) -> str:
    """Spaces and punctuation go too, since a PDF breaks lines and words where it likes."""
    return text.translate(_LETTERS)


def words_of(text: str) -> list[str]:
    """In a script without spaces, each character counts as a word."""
    return UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text).translate(_WORDS).split()


def length_in_words(text: str) -> float:
    """Two characters of a script without spaces say about as much as one word."""
    unspaced = sum(map(len, UNSPACED.findall(text)))
    return len(UNSPACED.sub(" ", text).translate(_WORDS).split()) + unspaced / 2


def terms_of(text: str) -> set[str]:
    """Return what tells a text's subject: the stems of its longer words, and pairs of unspaced characters."""
    pairs = (letters_of(first + second) for run in UNSPACED.findall(text) for first, second in pairwise(run))
    words = UNSPACED.sub(" ", text).translate(_WORDS).split()
    return {*pairs, *(word[:_STEM_LETTERS] for word in words if len(word) > _SHORT_WORD and not word.isdigit())}


def _values_of(written: str) -> frozenset[str]:
    """1.200 may be 1200 or 1.2, and 7.5 is the same as 7,50."""
    *groups, last = map(letters_of, re.split(r"\D", written))
    whole = "".join(groups)
    if not groups:
        return frozenset({last.lstrip("0") or "0"})
    values = {f"{whole.lstrip('0') or 0}.{last}".rstrip("0").rstrip(".")}
    if _GROUPED.fullmatch(written):
        values.add(whole + last)
    return frozenset(values)


def figures_of(text: str) -> list[frozenset[str]]:
    """Return each number in a text, as the values that it may stand for."""
    return [_values_of(written) for written in _FIGURE.findall(text)]


def pieces_of(quotation: str) -> list[str]:
    """Return the stretches that a quotation claims to have word for word."""
    return [piece for piece in _GAP.split(quotation) if letters_of(piece)]


def _blanked(found: re.Match[str]) -> str:
    return " " * len(found[0])


class Source:
    """A passage, made ready for comparing as far as that is needed."""

    def __init__(self, passage: Passage) -> None:
        self.passage = passage

    @cached_property
    def letters(self) -> str:
        return letters_of(self.passage.text)

    @cached_property
    def _bare(self) -> tuple[str, str]:
        text = _APPARATUS.sub(_blanked, self.passage.text)
        return text, self.letters if text == self.passage.text else letters_of(text)

    @cached_property
    def terms(self) -> set[str]:
        return terms_of(f"{self.passage.name} {self.passage.text}")

    @cached_property
    def _word_pairs(self) -> set[tuple[str, str]]:
        return set(pairwise(words_of(self.passage.text)))

    @cached_property
    def values(self) -> set[str]:
        """In a row of a table, "12,350" and "12 350" may be two numbers, so each run of digits counts as well."""
        text = self.passage.text
        spans = (*_FIGURE.findall(text), *re.findall(r"\d+(?:\.\d+)?", text), *re.findall(r"\d+(?:,\d+)?", text))
        return {value for written in set(spans) for value in _values_of(written)}

    def _matches(self, pieces: Sequence[str]) -> Iterator[tuple[str, int, int]]:
        """Yield a form of the text that has all the pieces in order, and their first and last place in its letters."""
        wanted = list(map(letters_of, pieces))
        for text, letters in ((self.passage.text, self.letters), self._bare):
            start = end = letters.find(wanted[0])
            for piece in wanted:
                if end < 0 or (end := letters.find(piece, end)) < 0:
                    break
                end += len(piece)
            else:
                yield text, start, end

    def has_figure(self, figure: frozenset[str]) -> bool:
        return not figure.isdisjoint(self.values)

    def holds(self, pieces: Sequence[str]) -> bool:
        """The letters alone would take 1.5 for 15, and 52 for the start of 520."""
        if not (pieces and any(self._matches(pieces))):
            return False
        written = (one for piece in pieces for one in _FIGURE.findall(piece))
        return all(self.has_figure(_values_of(one)) or self._has_whole(one) for one in written)

    def _has_whole(self, figure: str) -> bool:
        """It may be written in superscripts, or broken over a line."""
        text = " ".join(unicodedata.normalize("NFKC", self.passage.text).split())
        return bool(re.search(rf"(?<!\d){re.escape(figure)}(?!\d)", text))

    def wording_of(self, pieces: Sequence[str]) -> str:
        """Return the source's own text from the first piece to the last, or "" if it lacks one."""
        for text, start, end in self._matches(pieces):
            ends = list(accumulate(len(_LETTERS[ord(character)]) for character in text))
            return self.passage.text[bisect_right(ends, start) : bisect_left(ends, end) + 1]
        return ""

    def has_pair(self, pair: tuple[str, str]) -> bool:
        return pair in self._word_pairs

    def likeness(self, text: str) -> float:
        """Return the share of a text's pairs of neighbouring words that the source has too."""
        pairs = list(pairwise(words_of(text)))
        return sum(map(self.has_pair, pairs)) / max(1, len(pairs))

    def support(self, terms: set[str]) -> int:
        return len(terms & self.terms)
