"""Plain look-ups in a file that is too long to read, and whether a quotation's citation opens its page."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import partial

from answers_suites.case import Answer, Case, Score, one_answer, words
from answers_suites.prose import Boat, register, write_register

_LOOK_UPS = (
    {
        "port": "Where was the {} built?",
        "skipper": "Who is the skipper of the {}?",
        "fee": "What is the mooring fee for the {}?",
        "tank": "How big is the {}'s fuel tank?",
    },
    {
        "port": "In which town was the {} built?",
        "skipper": "Who skippers the {}?",
        "fee": "How much do the owners of the {} pay for mooring?",
        "tank": "How many litres of diesel can the {} carry?",
    },
)
_QUOTED = {
    "port": "where the {} was built",
    "skipper": "who the skipper of the {} is",
    "fee": "what mooring fee is paid for the {}",
    "tank": "how much the fuel tank of the {} holds",
}
_QUOTATION = re.compile(r'["“]([^"“”\n]{20,})["”]')
_CITATION = re.compile(r"\[(\d+)\]")


def look_ups(number: int) -> list[Case]:
    rng = random.Random(number)
    boats = register(rng, filler_sentences=22)
    wordings = _LOOK_UPS[bool(number)]
    found = []
    for at, boat in enumerate(rng.sample(boats, 10)):
        kind = list(wordings)[at % len(wordings)]
        fact = boat.facts[kind]
        question = wordings[kind].format(boat.name)
        found.append(Case(str(at), (question,), partial(write_register, boats), one_answer(fact), fact))
    return found


def _cited_quotations(text: str) -> Iterator[tuple[str, int]]:
    """Pair each quotation with the citation that is nearest to it."""
    citations = list(_CITATION.finditer(text))
    for quotation in _QUOTATION.finditer(text) if citations else ():
        start, end = quotation.span()
        nearest = min(citations, key=lambda one: max(one.start() - end, start - one.end()))
        yield _CITATION.sub("", quotation[1]), int(nearest[1])


def _pages_opened(boats: list[Boat], answers: Sequence[Answer]) -> Score:
    """A quotation that is on no page has no right citation, and is not counted."""
    right = counted = replies = 0
    pages: dict[int, int] = {}
    for answer in answers:
        pages |= {one["number"]: one["page"] for one in answer.get("citations", ())}
        before = counted
        for quotation, number in _cited_quotations(answer["text"]):
            holding = [page for page, boat in enumerate(boats, 1) if words(quotation) in words(boat.page)]
            counted += bool(holding)
            right += pages.get(number) in holding
        replies += counted > before
    return {"citations": (right, counted), "replies cite a quotation": (replies, len(answers))}


def quotations(number: int) -> list[Case]:
    """Each chat has two questions, since a model confuses the numbers of two turns."""
    rng = random.Random(number)
    boats = register(rng, filler_sentences=8)
    found = []
    for at in range(10):
        asked = rng.sample(boats, 2)
        things = (rng.choice(list(_QUOTED.values())).format(boat.name) for boat in asked)
        questions = tuple(f"Quote the sentence that says {thing}, and cite its source." for thing in things)
        expected = " and ".join(f"page {boats.index(boat) + 1}" for boat in asked)
        found.append(
            Case(str(at), questions, partial(write_register, boats), partial(_pages_opened, boats), expected, 100)
        )
    return found
