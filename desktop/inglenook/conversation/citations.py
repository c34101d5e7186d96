"""The citations in a reply's text, and the sources that they name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from inglenook.conversation.message import Message
from inglenook.conversation.parts import Check, Part, Passage, Quotation, SourcesPart, TextPart, ToolResultPart

NOT_FOUND = "[?]"  # follows a quotation that is in no source
_LONGEST_RANGE = 20
_CONTEXT_CHARACTERS = 12
_CITATION = re.compile(
    r"""[\[【［] (?:\^|(?:source|file|passage)s?:?[ ])?
    (?P<numbers>\d{1,5}(?:[ ]?[,;，、–-][ ]?\d{1,5}){0,20})
    (?:[,:][ ][^\W\d][^\[\]\n]{0,80})?  # as in [3, page 7]
    [\]】］] (?!\(\w+:)  # not the label of a Markdown link""",
    re.VERBOSE | re.IGNORECASE,
)
_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_UNNUMBERED_RESULT = re.compile(r"(?m)^File \[(\d{1,5})\] ")


@dataclass(frozen=True)
class Citation:
    """Numbers in square brackets, such as [3] or [1, 2]."""

    start: int
    end: int
    numbers: tuple[int, ...]
    digits: tuple[int, int]  # where its numbers start and end


def _numbers(written: str) -> Iterator[int]:
    for first, last in _RANGE.findall(written):
        is_range = last and 0 < int(last) - int(first) <= _LONGEST_RANGE
        yield from range(int(first), int(last) + 1) if is_range else map(int, filter(None, (first, last)))


def _is_copied(text: str, found: re.Match[str], passages: Sequence[Passage]) -> bool:
    """A paper's own "Smith et al. [3]", or `items[3]` from a program, is no citation of ours."""
    holders = [passage.text for passage in passages if found[0] in passage.text]
    words_before = text[max(0, found.start() - _CONTEXT_CHARACTERS) : found.start()].split()
    if not (holders and words_before and any(map(str.isalnum, words_before[-1]))):
        return False
    copied = "".join((words_before[-1], *found[0].split()))
    return any(copied in "".join(holder.split()) for holder in holders)


def citations_in(text: str, passages: Sequence[Passage]) -> Iterator[Citation]:
    """`text` is prose, without code. `passages` are those that it may have copied brackets from."""
    for found in _CITATION.finditer(text):
        if not _is_copied(text, found, passages):
            yield Citation(found.start(), found.end(), tuple(_numbers(found["numbers"])), found.span("numbers"))


def split_at_links(text: str, sources: Sequence[Passage]) -> Iterator[tuple[str, Passage | None]]:
    """Cut prose into pieces, each with the source that it links to, or None. In [1, 2], each number is a link."""
    by_number = {source.number: source for source in sources}
    at = 0
    for citation in citations_in(text, sources) if sources else ():
        numbers = list(re.compile(r"\d+").finditer(text, *citation.digits))
        for number in numbers:
            if source := by_number.get(int(number[0])):
                start, end = number.span() if numbers[1:] else (citation.start, citation.end)
                yield text[at:start], None
                yield text[start:end], source
                at = end
    yield text[at:], None


def numbered(passages: Iterable[Passage]) -> tuple[Passage, ...]:
    """A passage that was stored without a number was cited by its place among its reply's, counting from 1."""
    return tuple(
        passage if passage.number else msgspec.structs.replace(passage, number=place)
        for place, passage in enumerate(passages, 1)
    )


def given_passages(parts: Iterable[Part]) -> list[Passage]:
    """Return what a reply's model was given: with the question, and by its own searches."""
    holders = (part for part in parts if isinstance(part, SourcesPart | ToolResultPart))
    return [passage for part in holders for passage in numbered(part.passages)]


def unlisted_numbers(message: Message) -> set[int]:
    """Return the numbers in the results of searches that were stored as text alone, without their passages."""
    results = (result.text for result in message.tool_results if not result.passages)
    return {int(number) for text in results for number in _UNNUMBERED_RESULT.findall(text)}


def checks_of(parts: Iterable[Part]) -> list[Check]:
    return [part.check for part in parts if isinstance(part, TextPart) and part.check]


def listed_sources(message: Message) -> list[Passage]:
    """Return each source of a reply once: those that it was given, and then the others that it cites."""
    cited = (source for check in checks_of(message.parts) for source in check.sources)
    by_number: dict[int, Passage] = {}
    for passage in (*given_passages(message.parts), *cited):
        by_number.setdefault(passage.number, passage)
    return list(by_number.values())


def linked_sources(message: Message) -> tuple[Passage, ...]:
    """Return the sources whose numbers are links. A number that stood for two passages in one reply is none."""
    ambiguous = unlisted_numbers(message)
    return tuple(source for source in listed_sources(message) if source.number not in ambiguous)


def as_written(part: Part) -> Part:
    """Undo the check of a text's citations."""
    return TextPart(part.check.written or part.text) if isinstance(part, TextPart) and part.check else part


def text_as_written(message: Message) -> str:
    return Message(message.role, tuple(map(as_written, message.parts))).text


def cited_numbers(message: Message) -> set[int]:
    """Return the numbers of the sources that a reply cites, or that its check found it to draw on."""
    if checked := {number for check in checks_of(message.parts) for number in check.cited}:
        return checked
    return {source.number for _, source in split_at_links(message.text, linked_sources(message)) if source}


def quotations_of(message: Message) -> list[Quotation]:
    return [quotation for check in checks_of(message.parts) for quotation in check.quotations]


def quoted_wording(message: Message, number: int) -> str:
    """Return what a reply quotes of a source, to highlight there. It is empty unless that is one stretch."""
    wordings = {quotation.wording for quotation in quotations_of(message) if quotation.number == number}
    return wordings.pop() if len(wordings) == 1 else ""
