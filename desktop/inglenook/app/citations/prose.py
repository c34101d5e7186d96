"""A reply's Markdown, as sentences with quotations and citations in them. Code and data are passed over."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from inglenook.app.citations.pages import PageMention, page_mentions
from inglenook.app.citations.wording import length_in_words, letters_of
from inglenook.conversation.citations import Citation, citations_in
from inglenook.conversation.parts import Passage

LIST_MARKER = re.compile(r"\A[\s>#*]*(?:\d{1,3}[.)]|[-*+•])\s")
_LINE_CHARACTERS = 200  # that are looked at, before a place
_HIDDEN = "\ufffc"  # stands for each character that is passed over, so that places in the text hold
_CODE = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$(?s:.*?)(?:^[ \t>]*+(?P=fence)[`~]*+[ \t]*+$|\Z)"
    r"|(?<!`)(?P<ticks>`{1,3}+)[^\n]{1,1000}?(?P=ticks)"
    r"|\$\$[^$]{1,2000}+\$\$|\\\([^\n]{1,500}?\\\)|\]\(\w++:[^\s)]*+|https?://[^\s\"”»]++",
    re.MULTILINE,
)
# A line of JSON or CSV, or an assignment, that the model left outside a fence.
_DATA = re.compile(r'"[,;\t]["\w]|[\w"][,;\t]"\w|"\s?: ?["\[{]|^\s*"\w+": |[\[{]\s?"|^\s*"[^"]*",\s*$|\w ?= ?["\'\[]')
_MARKS = {
    '"': '"”“',
    "“": '”"',
    "„": '“”"',
    "”": "”",
    "«": "»",
    "»": "«",
    "‹": "›",
    "「": "」",
    "『": "』",
    "＂": "＂",
    "״": "״",
}
_APOSTROPHES = {"'": "'", "‘": "’", "‚": "‘’"}
_INSIDE = r"(?:[^\n{stop}]|\n(?![ \t]*\n)){{1,2000}}?"


def _quotation_pattern() -> re.Pattern[str]:
    """An inch mark follows a digit, and an apostrophe has a letter after it. French sets spaces inside its marks."""
    kinds = []
    for opening, closing in _MARKS.items():
        is_spaced = opening in "«‹"
        before = r"(?<![A-Za-z0-9\u00c0-\u05ff])" if opening in '"”»״' else ""
        inside = _INSIDE.format(stop=opening if opening not in closing else "")
        kinds.append(
            rf"{opening}{inside}[{closing}]" if is_spaced else rf"{before}{opening}(?!\s){inside}(?<!\s)[{closing}]"
        )
    for opening, closing in _APOSTROPHES.items():
        kinds.append(rf"(?<![^\s(*:]){opening}(?=[^\W\d]){_INSIDE.format(stop=chr(34))}(?<!\s)[{closing}](?!\w)")
    return re.compile("|".join(kinds))


_QUOTATION = _quotation_pattern()
_BLOCK_QUOTATION = re.compile(r"(?m)(?:^ {0,3}>.*\S.*(?:\n|\Z))+")
_ATTRIBUTION_LINE = re.compile(r"\n[> ]*(?:—|–|--)[^\n]*\Z")
_AFTER_END = r"[*_)]*+(?:[ (]*+[\[【][^\[\]\n]{1,40}+[\]】][).]*+)*+"  # a citation after the full stop is still its own
_SENTENCE_END = re.compile(
    rf"(?<!^\d)(?<!^\d\d)[.!?।؟][\"”“»’']?{_AFTER_END}[ \t]++(?![a-zа-я\d(])|[。！？][”」』]?{_AFTER_END}|\n\s*+",
    re.MULTILINE,
)
_LEADS_IN = re.compile(r"[:：][*_ ]*\Z")


@dataclass(frozen=True)
class Quoted:
    """A stretch of the reply between quotation marks, which it includes, or in a block quotation."""

    start: int
    end: int
    text: str  # without its marks, and without citations
    words: float
    is_list_item: bool


@dataclass(eq=False)
class Sentence:
    """A line that ends in a colon is one sentence with what it leads to, unless that is a list."""

    start: int
    end: int
    quotations: list[Quoted] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)


def _hidden(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", _HIDDEN, found[0])


def _without_code(text: str) -> str:
    lines = _CODE.sub(_hidden, text).split("\n")
    return "\n".join(_HIDDEN * len(line) if _DATA.search(line) else line for line in lines)


def _replaced(text: str, spans: Sequence[tuple[int, int]], filler: str) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = filler * (end - start)
    return "".join(characters)


def _joined(text: str, citations: Iterator[Citation]) -> list[Citation]:
    """[1][2] and "[1], [2]" are one citation."""
    joined: list[Citation] = []
    for citation in citations:
        if joined and text[joined[-1].end : citation.start] in ("", " ", ",", ", "):
            first = joined.pop()
            numbers = (*first.numbers, *citation.numbers)
            citation = replace(
                citation, start=first.start, numbers=numbers, digits=(first.digits[0], citation.digits[1])
            )
        joined.append(citation)
    return joined


def _labels(text: str, names: Collection[str]) -> Iterator[tuple[int, int]]:
    """Find the likes of "File [3] a.pdf, page 7:", which a model copies from its prompt, even into a quotation."""
    if present := sorted((name for name in names if name and name in text), key=len, reverse=True):
        name = f"(?:{'|'.join(map(re.escape, present))})"
        page = r"(?:, (?:page|slide|sheet) \d+)"
        for found in re.finditer(rf"(?:File )?(?:\[\d+\] {name}{page}?|{name}{page}):?", text):
            yield found.span()


class Prose:
    def __init__(self, text: str, passages: Sequence[Passage]) -> None:
        self.text = text
        visible = _without_code(text)
        self.citations = _joined(text, citations_in(visible, passages))
        cited = [(one.start, one.end) for one in self.citations]
        names = {passage.name for passage in passages}
        labels = list(_labels(visible, names))
        self._uncited = _replaced(text, [*cited, *labels], " ")
        no_quotations = {"", *map(letters_of, names)}
        self.quotations = [one for one in self._find_quotations(visible) if letters_of(one.text) not in no_quotations]
        # The end of a quotation stays, since it may end its sentence.
        outline = _replaced(visible, [(one.start, max(one.start, one.end - 2)) for one in self.quotations], _HIDDEN)
        self.sentences = list(self._find_sentences(outline))
        outside = list(_replaced(visible, [(one.start, one.end) for one in self.quotations], " "))
        for start, end in labels:
            outside[start:end] = visible[start:end]
        self._outside = _replaced("".join(outside), cited, " ")
        for quotation in self.quotations:
            self.sentences[self._place_of(quotation.start)].quotations.append(quotation)
        for citation in self.citations:
            self.sentences[self._place_of(citation.start)].citations.append(citation)

    def _find_quotations(self, visible: str) -> list[Quoted]:
        found = [self._quoted(one.start(), one.end(), marks=1) for one in _QUOTATION.finditer(visible)]
        starts = [one.start for one in found]
        for block in _BLOCK_QUOTATION.finditer(visible):
            start = block.start()
            end = start + len(_ATTRIBUTION_LINE.sub("", block[0].rstrip()))
            inner = found[bisect_right(starts, start - 1) : bisect_right(starts, end - 1)]
            quoted = self._quoted(start, start + len(self._uncited[start:end].rstrip()), marks=0)
            if 2 * sum(one.words for one in inner) < quoted.words:
                found.append(quoted)
        outermost: list[Quoted] = []
        for one in sorted(found, key=lambda one: one.start):
            if not outermost or one.start >= outermost[-1].end:
                outermost.append(one)
        return outermost

    def _quoted(self, start: int, end: int, marks: int) -> Quoted:
        text = " ".join(re.sub(r"(?m)^[ >]+|\*\*", "", self._uncited[start + marks : end - marks]).split())
        return Quoted(start, end, text, length_in_words(text), bool(LIST_MARKER.match(self._line_before(start))))

    def _find_sentences(self, outline: str) -> Iterator[Sentence]:
        start = 0
        for end in _SENTENCE_END.finditer(outline):
            leads_in = end[0].startswith("\n") and _LEADS_IN.search(outline, max(start, end.start() - 8), end.start())
            is_list = LIST_MARKER.match(outline[end.end() : end.end() + 8])
            if (is_list or not leads_in) and outline[start : end.end()].strip():
                yield Sentence(start, end.end())
                start = end.end()
        yield Sentence(start, len(outline))

    def _place_of(self, at: int) -> int:
        return bisect_right(self.sentences, at, key=lambda sentence: sentence.start) - 1

    def around(self, sentence: Sentence, steps: Sequence[int]) -> list[Sentence]:
        """Return the sentences that are so many steps after a sentence, or before it, as far as there are any."""
        place = self._place_of(sentence.start)
        return [self.sentences[place + step] for step in steps if 0 <= place + step < len(self.sentences)]

    def outside_quotations(self, stretch: Sentence) -> str:
        """Return a stretch of the text with spaces in place of its quotations and citations."""
        return self._outside[stretch.start : stretch.end]

    def letters_between(self, quoted: Quoted, citation: Citation) -> int:
        return len(letters_of(self._outside[min(quoted.end, citation.end) : max(quoted.start, citation.start)]))

    def page_mentions(self, sentence: Sentence) -> list[PageMention]:
        return page_mentions(self.outside_quotations(sentence), sentence.start)

    def _line_before(self, at: int) -> str:
        return self.text[max(0, at - _LINE_CHARACTERS) : at].rpartition("\n")[2]

    def is_label(self, mention: PageMention) -> bool:
        """Whether it starts its line, as a heading does, or the "[Page 2]" of a file that the model writes out."""
        return not letters_of(LIST_MARKER.sub("", self._line_before(mention.start)))
