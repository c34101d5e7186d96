"""Checking a reply's citations: one that names the wrong source is mended, and a quotation that is in none is marked.

A wrong mend or a false alarm is worse than a fault that is left, so every rule here gives way when in doubt.
"""

import re
from collections.abc import Collection, Sequence

from inglenook.app.citations.claims import LONG_WORDS, Claim, by_support, claim_of, is_missing
from inglenook.app.citations.edits import Edits
from inglenook.app.citations.evidence import Evidence
from inglenook.app.citations.numbering import SourceNumbers
from inglenook.app.citations.pages import is_printed_on, without_page_mentions
from inglenook.app.citations.prose import LIST_MARKER, Prose, Sentence
from inglenook.app.citations.wording import Source, figures_of, length_in_words, pieces_of, terms_of
from inglenook.conversation.citations import NOT_FOUND, Citation
from inglenook.conversation.parts import Check, Part, Quotation, TextPart
from inglenook.conversation.recordings import TIME_MENTION

MAX_CHARACTERS = 100_000  # of a reply; a longer one is a loop
_EVIDENT_WORDS = 2  # a shorter quotation tells nothing of its source
_ATTRIBUTION_WORDS = 4  # a sentence of so few, beside its citation, only names a source
_POINTER_WORDS = 12  # a sentence of so few that names a page may be about the quotation next to it
_NEARBY_SENTENCES = (-1, -2, 1)  # where a citation's quotation is looked for
_SOURCE_WORDS = re.compile(r"\b(?:file|source|passage)s?\b", re.IGNORECASE)  # as our own prompts call them


class _Checker:
    """The working state of one text's check."""

    def __init__(self, text: str, evidence: Evidence, numbers: SourceNumbers) -> None:
        self._evidence = evidence
        self._prose = prose = Prose(text, [source.passage for source in evidence.read])
        self._edits = Edits(text, numbers, {number for citation in prose.citations for number in citation.numbers})
        self._claims: dict[Sentence, list[Claim]] = {}
        for sentence in prose.sentences:
            evident = [quoted for quoted in sentence.quotations if quoted.words >= _EVIDENT_WORDS]
            words = self._words(sentence) if evident else ""
            self._claims[sentence] = [claim_of(quoted, sentence, words, evidence) for quoted in evident]
        self._all_claims = [claim for claims in self._claims.values() for claim in claims]

    def _words(self, stretch: Sentence) -> str:
        """Return what a stretch says, apart from its quotations and from naming a source."""
        words = LIST_MARKER.sub(" ", self._prose.outside_quotations(stretch))
        for name in self._evidence.names:
            words = words.replace(name, " ")
        return _SOURCE_WORDS.sub(" ", without_page_mentions(words))

    def _named_by(self, citation: Citation) -> list[Source]:
        by_number = self._evidence.by_number
        return [by_number[number] for number in citation.numbers if number in by_number]

    def _is_reference(self, citation: Citation) -> bool:
        """A number that the model was never given, but that a source has in brackets, is that source's own."""
        written = self._prose.text[citation.start : citation.end]
        return not self._named_by(citation) and any(written in one.passage.text for one in self._evidence.read)

    def _claim_beside(self, citation: Citation, sentence: Sentence) -> Claim | None:
        """Return the quotation in its own sentence that a citation is for."""
        claims = [claim for claim in self._claims[sentence] if claim.holders or claim.is_full]
        nearest = min(claims, key=lambda claim: self._prose.letters_between(claim.quoted, citation), default=None)
        if not nearest or not self._prose.letters_between(nearest.quoted, citation):
            return nearest
        named = set(self._named_by(citation))
        return next((claim for claim in claims if not named.isdisjoint(claim.holders)), nearest)

    def _claim_nearby(self, citation: Citation, sentence: Sentence) -> Claim | None:
        """Return the quotation in a neighbouring sentence that has no citation of its own, or has this same one."""
        for near in self._prose.around(sentence, _NEARBY_SENTENCES):
            claims = [claim for claim in self._claims[near] if claim.is_full]
            if claims and all(other.numbers == citation.numbers for other in near.citations):
                return claims[-1] if near.start < sentence.start else claims[0]
        return None

    def _says_more(self, sentence: Sentence, named: Sequence[Source], holders: Sequence[Source]) -> bool:
        """Whether the sources that a sentence names bear out its own words better than a quotation's `holders` do."""
        words = self._words(sentence)
        for figure in self._evidence.figures_from_sources(words):
            if any(one.has_figure(figure) for one in named) and not any(one.has_figure(figure) for one in holders):
                return True
        terms = terms_of(words)
        support = max((source.support(terms) for source in named), default=0)
        return support >= max(2, len(terms) / 2) and support > max((one.support(terms) for one in holders), default=0)

    def _holders_of_words(self, words: str, named: Sequence[Source] = ()) -> list[Source]:
        """Return the sources that have a sentence word for word, or else all its figures if `named` lack one."""
        read = self._evidence.read
        if length_in_words(words) >= LONG_WORDS and (holders := [source for source in read if source.holds([words])]):
            return by_support(holders, words, self._evidence)
        figures = self._evidence.figures_from_sources(words)
        lacking = [figure for figure in figures if not any(source.has_figure(figure) for source in named)]
        if not any(len(value) > 1 for figure in lacking for value in figure):  # one digit is in most passages
            return []
        return by_support((source for source in read if all(map(source.has_figure, figures))), words, self._evidence)

    def _words_cited(self, citation: Citation, sentence: Sentence) -> str:
        first, *others = sentence.citations
        if others and figures_of(self._words(Sentence(sentence.start, first.start))):  # each follows its own clause
            start = max((one.end for one in sentence.citations if one.end <= citation.start), default=sentence.start)
            return self._words(Sentence(start, citation.start))
        words = self._words(sentence)
        if length_in_words(words) or len(self._prose.citations) > 1:
            return words
        return "".join(map(self._words, self._prose.around(sentence, (-1,))))  # "Source: [2]" on a line of its own

    def _source_of_words(self, citation: Citation, sentence: Sentence) -> Source | None:
        """Return the source that has the figures or the very words that a citation is for, if the named ones do not."""
        words = self._words_cited(citation, sentence)
        named = self._named_by(citation)
        holders = self._holders_of_words(words, named)
        if not holders or any(source in holders for source in named):
            return None
        terms = terms_of(words)
        support = holders[0].support(terms)
        is_likelier = all(support >= source.support(terms) for source in named)
        return holders[0] if is_likelier and (support or not terms or self._evidence.is_foreign(words)) else None

    def _right_source(self, citation: Citation, sentence: Sentence) -> Source | None:
        """Return what a citation should name instead, or None if it is right or in doubt."""
        named = self._named_by(citation)
        beside = self._claim_beside(citation, sentence)
        if not (claim := beside or self._claim_nearby(citation, sentence)):
            return self._source_of_words(citation, sentence)
        if right := next((source for source in named if source in claim.holders), None):
            claim.source = claim.source or right
            claim.is_credited = True
            return None
        is_attached = beside and beside.is_full and not self._prose.letters_between(claim.quoted, citation)
        if not is_attached and self._says_more(sentence, named, claim.holders):
            return None
        if not beside and length_in_words(words := self._words(sentence)) > _ATTRIBUTION_WORDS:
            if other := self._source_of_words(citation, sentence):
                return other
            if named and self._evidence.is_foreign(words):
                return None  # nothing tells whether it is about the quotation
        claim.is_credited = True
        claim.source = claim.source or next(iter(claim.holders), None)
        return claim.source

    def _mend_citation(self, citation: Citation, sentence: Sentence) -> None:
        named = [source.passage for source in self._named_by(citation)]
        if not (right := self._right_source(citation, sentence)):
            numbers = list(map(self._edits.cite, named))
            if numbers != [passage.number for passage in named]:  # they were stored when each turn counted from 1
                self._edits.mend(citation.start, citation.end, f"[{', '.join(map(str, numbers))}]")
            return
        self._edits.mend(citation.start, citation.end, f"[{self._edits.cite(right.passage)}]")
        if len(sentence.citations) > 1:
            return
        self._mend_page(sentence, right, {passage.page for passage in named})
        words = self._prose.outside_quotations(sentence)
        for name in {passage.name for passage in named} if right.passage.name not in words else ():
            if (at := words.find(name)) >= 0:
                self._edits.mend(sentence.start + at, sentence.start + at + len(name), right.passage.name)

    def _mend_page(self, sentence: Sentence, right: Source, wrong_pages: Collection[int | None] = ()) -> None:
        """Mend the page that a sentence names in words. The number that is printed on a page is as good as ours."""
        mentions = self._prose.page_mentions(sentence)
        if len(mentions) != 1 or not right.passage.page or (page := mentions[0].page) in self._evidence.asked_pages:
            return
        if page in wrong_pages or not is_printed_on(page, right.passage.text):
            self._edits.mend(*mentions[0].digits, str(right.passage.page))

    def _attributions(self, claim: Claim, steps: Sequence[int] = (-1, 1)) -> list[Sentence]:
        """Return a quotation's sentence, and those next to it that may do little more than name its source."""
        neighbours = (one for one in self._prose.around(claim.sentence, steps) if not self._claims[one])
        return [claim.sentence, *(one for one in neighbours if length_in_words(self._words(one)) <= _POINTER_WORDS)]

    def _pages_named(self, sentences: Sequence[Sentence]) -> set[int]:
        return {mention.page for sentence in sentences for mention in self._prose.page_mentions(sentence)}

    def _mark(self, claim: Claim) -> Quotation | None:
        sentences = self._attributions(claim, (1,))  # the one before may name the page that a suggestion is for
        words = "".join(map(self._prose.outside_quotations, sentences))
        if self._pages_named(sentences) or any(name in words for name in self._evidence.names):
            claim.is_credited = True
        if not is_missing(claim, self._all_claims, self._evidence):
            return None
        self._edits.add(claim.quoted.end, NOT_FOUND)
        return Quotation(claim.quoted.text)

    def _credit(self, claim: Claim) -> Quotation | None:
        """Give a quotation that was found the citation that it lacks, and its right page."""
        sentences = self._attributions(claim)
        pieces = pieces_of(claim.quoted.text)
        if not claim.source:
            named_pages = self._pages_named(sentences)
            source = next((one for one in claim.holders if one.passage.page in named_pages), claim.holders[0])
            passage = source.passage
            has_place = passage.page or passage.number or passage.second is not None  # unlike a whole file
            if not (claim.is_full and has_place):
                return None
            claim.source = source
            self._edits.add(claim.quoted.end, f"[{self._edits.cite(source.passage)}]")
        for sentence in sentences if claim.is_full and len(self._claims[claim.sentence]) == 1 else ():
            if self._names_wrong_page(sentence, claim):
                self._mend_page(sentence, claim.source)
        return Quotation(claim.quoted.text, self._edits.cite(claim.source.passage), claim.source.wording_of(pieces))

    def _names_wrong_page(self, sentence: Sentence, claim: Claim) -> bool:
        pages = self._pages_named([sentence])
        kept = (one for one in sentence.citations if not self._edits.is_mended(one.start, one.end))
        quoted = (one for near in self._prose.around(sentence, (-1, 0, 1)) for one in self._claims[near])
        right = [source for one in quoted for source in one.holders]
        right += (source for citation in kept for source in self._named_by(citation))
        on_page = [source for source in self._evidence.read if source.passage.page in pages]
        return not (
            any(one.passage.page in pages for one in right) or self._says_more(sentence, on_page, claim.holders)
        )

    def _cite_page(self, sentence: Sentence) -> None:
        """A whole file's pages have no numbers in the prompt. One that a sentence names or draws on gets one."""
        pages = [source for source in self._evidence.whole_pages if source.passage.page]
        words = self._words(sentence)
        terms = terms_of(words)
        holders = [source for source in self._holders_of_words(words) if source in pages]
        is_clear = len(holders) == 1 or (holders and holders[0].support(terms) > holders[1].support(terms))
        found = holders[0] if is_clear and (holders[0].support(terms) or self._evidence.is_foreign(words)) else None
        if found:
            self._edits.cite(found.passage)
        mentions = self._prose.page_mentions(sentence)
        if len(mentions) != 1 or self._prose.is_label(mentions[0]):
            return
        (mention,) = mentions
        named = [source for source in pages if source.passage.page == mention.page]
        if found and not any(source in holders for source in named):
            self._mend_page(sentence, found)
            named = [found] if self._edits.is_mended(*mention.digits) else []
        is_bracketed = self._prose.text.startswith((")", "]"), mention.end)
        if len(named) == 1 and (is_bracketed or found or named[0].support(terms) or not terms):
            self._edits.add(mention.end + is_bracketed, f"[{self._edits.cite(named[0].passage)}]")

    def _cite_time(self, sentence: Sentence) -> None:
        """Cite the stretch of a recording that was read whole, where a sentence names the time of one of its lines."""
        stretches = [source.passage for source in self._evidence.whole_pages if source.passage.second is not None]
        for found in TIME_MENTION.finditer(self._prose.text, sentence.start, sentence.end) if stretches else ():
            named = [passage for passage in stretches if f"({found[1]}) " in passage.text]
            if len(named) == 1:
                self._edits.add(found.end(), f"[{self._edits.cite(named[0])}]")

    def result(self) -> TextPart:
        sentences = self._prose.sentences
        # Citations beside a quotation go first, so that one further off follows their choice.
        for sentence in sorted(sentences, key=lambda one: not one.quotations):
            for citation in sentence.citations:
                if not self._is_reference(citation):
                    self._mend_citation(citation, sentence)
        settled = {claim: self._credit(claim) if claim.is_exact else self._mark(claim) for claim in self._all_claims}
        quotations = tuple(filter(None, settled.values()))
        kept = [claim for claim, quotation in settled.items() if quotation]
        taken = {claim.sentence for claim in kept}
        taken |= {one for claim in kept for one in self._attributions(claim) if self._pages_named([one])}
        for sentence in sentences if self._evidence.whole_pages else ():
            if not (sentence.citations or sentence in taken):
                self._cite_page(sentence)
                self._cite_time(sentence)
        edits = self._edits
        if not (edits.cited or quotations):
            return TextPart(self._prose.text)
        written = self._prose.text if edits.text != self._prose.text else ""
        others = tuple(one for number, one in edits.cited.items() if number not in self._evidence.own_numbers)
        return TextPart(edits.text, Check(written, tuple(edits.cited), others, tuple(edits.mends), quotations))


def with_checked_texts(parts: Sequence[Part], evidence: Evidence, numbers: SourceNumbers) -> tuple[Part, ...]:
    """Only citations, and the names and pages beside them, ever change. Each text keeps how it was written."""
    if evidence.is_empty:
        return tuple(parts)
    return tuple(
        _Checker(part.text, evidence, numbers).result()
        if isinstance(part, TextPart) and len(part.text) <= MAX_CHARACTERS
        else part
        for part in parts
    )
