"""A reply's Markdown as the sentences that are read aloud."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inglenook.markup.blocks import Block, CodeLine, Formula, Paragraph, Spans, TableRows, plain
from inglenook.markup.stream import Markdown

# These are spoken, and never shown, so they are not in the window's language.
_CODE = "There is some code here, which I will skip."
_FORMULA = "There is a formula here."
_A_FORMULA = "a formula"
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Dr|Mr|Ms|St|vs))(?<!\bMrs)(?<!\bProf)(?<!\b[a-z]\.[a-z])"
    r"[.!?…]+[\"'”’)]*\s+(?=[^\sa-z])|[。！？]+[”」]?(?=[^。！？”」])|\n+"
)
_CLAUSE_END = re.compile(r"[,;:—]\s+|[，；：]")
_WORD_END = re.compile(r"\s+")
# Where an English speaker might draw breath.
_BREATH = re.compile(
    r"[,;:—]\s+|[，；：]|\s+(?=(?:and|or|but|that|which|where|when|because|if|is|are|was|can|to|for|with|in|by|due)\s)"
)
_LEAST_OPENING_CHARACTERS = 14
_MOST_CHARACTERS = 240  # a longer sentence would keep the listener waiting for its sound
_ADDRESS = re.compile(r"https?://(?:www\.)?([^\s/]+)(?:/\S*[^\s.,;:!?)])?/?")
_UNSPOKEN = re.compile(r"\s*\[\d+(?:, ?\d+)*\]|[*`|~]{2,}|[`|]|(?<![\d\s])\*|\*(?![\d\s])")  # citations, stray marks
_SIMPLE_TEX = {
    r"\times": "×",
    r"\cdot": "×",
    r"\div": "÷",
    r"\pi": "π",
    r"\approx": "≈",
    r"\%": "%",
    "^2": "²",
    "^3": "³",
}


@dataclass(frozen=True)
class Sentence:
    shown: str  # as it stands in the window; empty for an announcement
    spoken: str


def _formula(tex: str) -> str:
    """Only plain arithmetic is read out."""
    tex = re.sub(r"\\frac\{(\w+)\}\{(\w+)\}", r"\1/\2", tex)
    for command, sign in _SIMPLE_TEX.items():
        tex = re.sub(rf"{re.escape(command)}(?![a-z\d])", sign, tex)
    return "" if re.search(r"[\\{_]", tex) else tex.replace("-", " − ")


def _text(spans: Spans) -> str:
    return "".join((_formula(span.text) or _A_FORMULA) if span.formula else span.text for span in spans)


def _sentence(shown: str) -> Sentence:
    spoken = _UNSPOKEN.sub("", _ADDRESS.sub(r"\1", shown)).replace("_", " ").strip()
    stop = "," if shown.endswith(" ") else "."  # the former was cut from a longer sentence
    return Sentence(shown.strip(), spoken if re.search(r"[.,;:!?…。！？，]\W*$", spoken) else spoken + stop)


def _pieces(text: str, *, is_opening: bool) -> Iterator[str]:
    """The last may be unfinished. An opening's first words go alone, so that the voice starts sooner."""
    start = 0
    while True:
        latest = start + _MOST_CHARACTERS
        ends = [found.end() for found in [_SENTENCE_END.search(text, start, latest)] if found]
        if is_opening and not start and (clause := _BREATH.search(text, _LEAST_OPENING_CHARACTERS, latest)):
            ends.append(clause.end())
        if not ends and len(text) <= latest:
            yield text[start:]
            return
        gaps = ([*one.finditer(text, start + 1, latest)] for one in (_CLAUSE_END, _WORD_END))
        end = min(ends) if ends else next((found[-1].end() for found in gaps if found), latest)
        yield text[start:end]
        start = end


def _sentences_of(block: Block, *, is_opening: bool) -> list[Sentence]:
    match block:
        case Paragraph():
            sentences = list(map(_sentence, _pieces(_text(block.spans), is_opening=is_opening)))
            if block.marker[:1].isdigit():
                sentences[0] = Sentence(sentences[0].shown, f"{block.marker[:-1]}: {sentences[0].spoken}")
            return sentences
        case TableRows():
            return [Sentence(plain(cells[0]), _sentence(", ".join(map(_text, cells))).spoken) for cells in block.rows]
        case CodeLine(language=str()):
            return [Sentence("", _CODE)]
        case Formula():
            return [Sentence("", _formula(block.tex) or _FORMULA)]
    return []


class Script:
    """It follows one text as that grows."""

    def __init__(self, *, hurries: bool = False) -> None:
        self._hurries = hurries
        self._markdown = Markdown(coloured=False)
        self._read: tuple[str, bool] = "", False
        self._sentences: list[Sentence] = []

    def sentences(self, text: str, *, is_whole: bool) -> list[Sentence]:
        """Return those that more text could not change."""
        if (text, is_whole) != self._read:
            self._read = text, is_whole
            blocks = self._markdown.blocks(text)
            found = [_sentences_of(block, is_opening=self._hurries and not at) for at, block in enumerate(blocks)]
            if blocks and not (is_whole or isinstance(blocks[-1], CodeLine)):
                may_be_table = isinstance(blocks[-1], Paragraph) and "|" in plain(blocks[-1].spans)
                found[-1] = [] if may_be_table else found[-1][:-1]
            self._sentences = [one for some in found for one in some if any(map(str.isalnum, one.spoken))]
        return self._sentences


def language_sample(sentences: list[Sentence], at: int) -> str:
    """One sentence may be too short to tell its language by. An announcement is English, whatever is around it."""
    around = sentences[max(0, at - 5) : at + 3]
    return " ".join(one.shown for one in around) if sentences[at].shown else sentences[at].spoken


def characters_through(text: str, heard: list[str]) -> int:
    """Say how far into the Markdown these stretches of what it shows reach."""
    at = 0
    for word in (word for shown in heard for word in re.findall(r"\w+|[.!?]$", shown)):
        if (found := text.find(word, at)) >= 0:
            at = found + len(word)
    return at
