"""All that a reply may have taken its words from."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import msgspec

from inglenook.app.citations.numbering import identity_of
from inglenook.app.citations.pages import page_mentions
from inglenook.app.citations.wording import Source, figures_of, letters_of, pieces_of, terms_of, words_of
from inglenook.conversation.citations import given_passages
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, Part, Passage, SourcesPart, ToolResultPart
from inglenook.documents.document import MAX_CHARACTERS, document_of

_MARGIN_LETTERS = 200  # of a footer or a header, which may stand between a sentence's two halves
_SHORTEST_HALF = 8  # letters
_SAMPLE_CHARACTERS = 1500  # of a source, to tell its language
_SAMPLED_SOURCES = 12


def _pages(files: Iterable[FilePart]) -> list[Source]:
    return [
        Source(Passage(file.name, file.path, text, number if file.unit else None, file.unit))
        for file in files
        for number, text in enumerate(document_of(file).pages, 1)
        if text.strip()
    ]


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        yield from (text for item in value for text in _texts_in(item))
    elif value is not None:
        yield str(value)


def _unnumbered_texts(part: Part) -> Iterator[str]:
    """Yield what a reply was given that has no number to cite: a tool's result, a query's rows, a file's name."""
    if isinstance(part, ToolResultPart) and not part.passages:
        yield part.text
    elif isinstance(part, SourcesPart):
        yield from _texts_in(msgspec.to_builtins(msgspec.structs.replace(part, passages=())))


def _language_of(text: str) -> str | None:
    import chardet  # slow to import, and seldom needed here

    return chardet.detect(text[:_SAMPLE_CHARACTERS].encode(errors="replace"))["language"]


class Evidence:
    def __init__(
        self, history: Sequence[Message], reply: Message, whole_files: Collection[FilePart], instructions: str
    ) -> None:
        messages = (reply, *reversed(history))
        given = [Source(passage) for message in messages for passage in given_passages(message.parts)]
        self.own_numbers = {passage.number for passage in given_passages(reply.parts)}
        self.has_images = any(message.images for message in messages)
        self.by_number = {source.passage.number: source for source in reversed(given)}  # the latest, if several had it
        self.whole_pages = _pages(whole_files)
        by_identity: dict[object, Source] = {}
        for source in (*given, *self.whole_pages):
            by_identity.setdefault(identity_of(source.passage), source)
        self.read = list(by_identity.values())  # what the model has read, the latest passages first
        files = dict.fromkeys(file for message in messages for file in message.attachments)
        self._other_files = [file for file in files if file not in whole_files and len(file.text) <= MAX_CHARACTERS]
        results = (text for message in messages for part in message.parts for text in _unnumbered_texts(part))
        self.results = Source(Passage("", "", "\n".join(results)))
        typed = [message.text for message in messages if message.role != "assistant"]
        self.typed = Source(Passage("", "", "\n".join((instructions, *typed))))
        question = typed[0] if typed else ""
        self.question_terms = terms_of(question)
        self.asked_pages = {mention.page for mention in page_mentions(question, 0)}
        self.names = sorted({source.passage.name for source in self.read}, key=len, reverse=True)

    @property
    def is_empty(self) -> bool:
        return not (self.read or self._other_files)

    @cached_property
    def _unread(self) -> list[Source]:
        """The pages of attachments that were searched or summed up. The model may know a line from its notes."""
        return _pages(self._other_files)

    def holders_of(self, quotation: str) -> list[Source]:
        """Return the sources that have a quotation. If it runs from one into the next, it is in both."""
        pieces = pieces_of(quotation)
        found = [source for source in self.read if source.holds(pieces)]
        found = found or self._holders_of_halves(letters_of(quotation))
        return found or [source for source in self._unread if source.holds(pieces)]

    def _holders_of_halves(self, letters: str) -> list[Source]:
        for first in self.read:
            ending = first.letters[-len(letters) - _MARGIN_LETTERS :]
            length = _SHORTEST_HALF
            if letters[:length] not in ending:
                continue
            while length < len(letters) and letters[: length + 1] in ending:
                length += 1
            is_at_end = len(ending) - ending.rfind(letters[:length]) - length <= _MARGIN_LETTERS
            for second in self.read if is_at_end and len(letters) - length >= _SHORTEST_HALF else ():
                before, after = first.passage, second.passage
                follows = before.name == after.name and (after.page or 0) - (before.page or 0) in (0, 1)
                rest = letters[length:]
                if second is not first and follows and rest in second.letters[: len(rest) + _MARGIN_LETTERS]:
                    return [first, second]
        return []

    def is_known_otherwise(self, quotation: str) -> bool:
        """Whether the user or a tool said it."""
        pieces = pieces_of(quotation)
        return self.typed.holds(pieces) or self.results.holds(pieces)

    def figures_from_sources(self, text: str) -> list[frozenset[str]]:
        """Return a text's figures, but for those that were computed, or that a tool or a query gave."""
        figures = (figure for figure in figures_of(text) if not self.results.has_figure(figure))
        return [figure for figure in figures if any(source.has_figure(figure) for source in self.read)]

    @cached_property
    def _languages(self) -> set[str | None]:
        sources = self.read or self._unread
        return {_language_of(source.passage.text) for source in sources[:_SAMPLED_SOURCES]}

    def is_foreign(self, text: str) -> bool:
        """Whether a text is in another language than the sources, so that it may be a translation.

        chardet's guess at a few words is sometimes wrong, so sharing most words with the sources overrules it.
        """
        pairs = set(pairwise(words_of(text)))
        shared = sum(any(source.has_pair(pair) for source in self.read) for pair in pairs)
        terms = terms_of(text)
        known = sum(any(term in source.terms for source in self.read) for term in terms)
        if 2 * shared > len(pairs) or (shared and 2 * known > len(terms)):
            return False
        return _language_of(text) not in self._languages
