"""Where each quotation of a reply is found, and whether one that is not found deserves a mark."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from inglenook.app.citations.evidence import Evidence
from inglenook.app.citations.prose import Quoted, Sentence
from inglenook.app.citations.wording import Source, length_in_words, letters_of, terms_of

FULL_WORDS = 5  # a shorter quotation may be a term, a title or irony, and is neither marked nor given a citation
LONG_WORDS = 7  # so many in a row are no coincidence
_ALIKE = 0.5  # the share of its pairs of words that an altered quotation has in common with its source
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=\S)|(?<=[。！？])(?=.)")


@dataclass(eq=False)
class Claim:
    """A quotation, with the sources that have it, the likeliest first."""

    quoted: Quoted
    sentence: Sentence
    holders: list[Source]
    is_exact: bool  # if not, `holders` have something much like it
    source: Source | None = None  # the one that its citation names in the end
    is_credited: bool = False  # the model named a source for it, rightly or not

    @property
    def is_full(self) -> bool:
        return self.quoted.words >= FULL_WORDS


def by_support(sources: Iterable[Source], words: str, evidence: Evidence) -> list[Source]:
    """Put first the sources that share the most with some words, and then with the question."""
    terms = terms_of(words)
    return sorted(sources, key=lambda source: (-source.support(terms), -source.support(evidence.question_terms)))


def claim_of(quoted: Quoted, sentence: Sentence, own_words: str, evidence: Evidence) -> Claim:
    """`own_words` are the rest of the sentence. They choose among sources that all have the quotation."""
    if holders := evidence.holders_of(quoted.text):
        return Claim(quoted, sentence, by_support(holders, own_words, evidence), is_exact=True)
    # Whole sentences may be strung together without an ellipsis.
    parts = [part for part in _SENTENCE_BREAK.split(quoted.text) if letters_of(part)]
    if parts[1:] and all(map(evidence.holders_of, parts)):
        holders = [source for part in parts for source in evidence.holders_of(part)]
        return Claim(quoted, sentence, sorted(dict.fromkeys(holders), key=holders.count, reverse=True), is_exact=True)
    likeness = {source: source.likeness(quoted.text) for source in evidence.read if quoted.words >= FULL_WORDS}
    alike = (source for source in likeness if likeness[source] >= _ALIKE)
    return Claim(quoted, sentence, sorted(alike, key=likeness.__getitem__, reverse=True), is_exact=False)


def _may_be_the_models_own(claim: Claim, claims: Collection[Claim], evidence: Evidence) -> bool:
    """Quotation marks also stand around a suggested title, question, draft or rewording, which no source has."""
    text = claim.quoted.text
    long_words = [word for word in text.split() if len(word) > 3 and word[0].isalpha()]
    is_title = len(long_words) > 1 and all(word[0].isupper() for word in long_words)
    is_draft = len(_SENTENCE_BREAK.split(text)) > 2 or text.endswith(("?", "？", "؟", "!", "！"))
    if length_in_words(text) < LONG_WORDS or is_title or is_draft or claim.quoted.is_list_item:
        return True
    has_original_beside = any(other.is_exact and set(other.holders) & set(claim.holders) for other in claims)
    if has_original_beside or evidence.typed.likeness(text) >= _ALIKE:
        return True
    is_the_answer = bool(evidence.own_numbers) and sum(other.is_full for other in claims) == 1
    return not (claim.holders or is_the_answer)


def is_missing(claim: Claim, claims: Collection[Claim], evidence: Evidence) -> bool:
    """Whether a quotation that no source has was meant to be from one. It may also be a picture's, or a translation."""
    if not claim.is_full or evidence.has_images or evidence.is_known_otherwise(claim.quoted.text):
        return False
    if not claim.is_credited and _may_be_the_models_own(claim, claims, evidence):
        return False
    return bool(claim.holders) or not evidence.is_foreign(claim.quoted.text)
