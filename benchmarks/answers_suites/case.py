"""A case of the benchmark, and finding an answer in a reply."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

Answer = dict[str, Any]  # what `ask --json` printed, with `question`, `seconds` and `stderr`
Score = dict[str, tuple[int, int]]  # for each thing that is counted: how many are right, and of how many
_CITATION = re.compile(r"\[\d+(?:, ?\d+)*\]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+|[ \u202f\xa0]\d{3}\b)*")
_SMALL_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven")


@dataclass(frozen=True)
class Case:
    id: str
    questions: tuple[str, ...]  # of one chat
    write: Callable[[Path], Path]  # makes, in an empty folder, the file to attach or the folder to index
    score: Callable[[Sequence[Answer]], Score]
    expected: str  # for whoever reads the replies
    max_tokens: int = 160  # 0 for no limit
    context: int = 0


def words(text: str) -> str:
    """Return a text's words without case, accents or punctuation, each between spaces."""
    letters = (one for one in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(one))
    return " ".join(("", *re.findall(r"[^\W_]+", "".join(letters)), ""))


def numbers_in(text: str) -> set[Decimal]:
    """Each number is read with a decimal point and with a decimal comma, since replies come in several languages."""
    found = {Decimal(value) for value, name in enumerate(_SMALL_NUMBERS) if f" {name} " in words(text)}
    for written in _NUMBER.findall(_CITATION.sub("", text)):
        digits = "".join(written.split())
        for group, point in (",.", ".,"):
            if re.fullmatch(rf"(\d+|\d{{1,3}}(\{group}\d{{3}})+)(\{point}\d+)?", digits):
                found.add(Decimal(digits.replace(group, "").replace(point, ".")))
    return found


def states(text: str, expected: object) -> bool:
    with suppress(InvalidOperation):
        if (number := Decimal(str(expected).replace(",", ""))).is_finite():
            return number in numbers_in(text)
    return words(str(expected)) in words(_CITATION.sub("", text))


def verdict(reply: str) -> str:
    """Return a reply's first and last paragraphs. One that only passes the answer while it lists rows is not right."""
    paragraphs = [one for one in re.split(r"\n\s*\n", re.sub(r":\s*\n\s*\n", ": ", reply)) if one.strip()]
    return "\n".join(paragraphs[:1] + paragraphs[1:][-1:])


def one_answer(*items: object) -> Callable[[Sequence[Answer]], Score]:
    """Score a reply that must state each item."""

    def score(answers: Sequence[Answer]) -> Score:
        text = answers[0]["text"] if len(items) > 1 else verdict(answers[0]["text"])
        return {"answers": (int(all(states(text, item) for item in items)), 1)}

    return score
