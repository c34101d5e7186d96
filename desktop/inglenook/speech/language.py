"""The language of a text, and the codes that name one."""

import math
import re

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

_SAMPLE_CHARACTERS = 1500
_SURE_MARGIN = 20  # in log probability. A list of English nouns gives some other language up to 15.
# Common words of the other languages that can go for a sentence without an accent.
_FOREIGN = frozenset(
    "der das und ist ein eine nicht ich sie es wie el la los las de del que una por para le les est et un vous je "  # noqa: SIM905
    "il di che non een het van dat ik uma em com yang dan ini itu ni kwa na nie jest och att og er det ja".split()
)


def language_of(text: str, expected: str = "en") -> str:
    """Return a code such as "de". In doubt, it is the `expected` one."""
    sample = text[:_SAMPLE_CHARACTERS]
    words = re.findall(r"[^\W\d_]+", sample.lower())
    if expected == "en" and all(word.isascii() and word not in _FOREIGN for word in words):
        return expected
    import py3langid  # a second and 100 MB, which most English replies are spared

    scores = dict(py3langid.rank(sample))
    likeliest = max(scores, key=scores.__getitem__)
    for usual in (expected, "en"):
        if scores.get(usual, -math.inf) > scores[likeliest] - _SURE_MARGIN:
            return usual
    return str(likeliest)


def language_code(text: str) -> str:
    """Return "de" for "de", "DE" or "de-AT", and nothing for "auto"."""
    if not (found := re.fullmatch(r"(?:auto|([a-z]{2,3})(?:[-_]\w+)*)?", text.strip().lower())):
        raise UserError(tr("“{text}” is not a language's code. Give one such as en or de.", text=text[:40]))
    return found[1] or ""
