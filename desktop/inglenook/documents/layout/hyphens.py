"""Hyphens at the ends of lines. One that only breaks a word goes, and one that belongs to the word stays."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from inglenook.documents.layout.runs import UNSPACED

BREAK = "\ufffe"  # stands for a line's last hyphen until `with_hyphens_settled` has seen the whole document
HYPHENS = ("-", "\u2010", "\xad")
_LONGEST_WORD = 60
_HEAD = re.compile(r"\S*$")
_TAIL = re.compile(r"\S*")
_PUNCTUATION = "()[]{}<>.,;:!?\"'“”„‘’«»|*"
# "Pre- and post-war": the hyphen stands for the rest of a later word.
_CONJUNCTIONS = re.compile(r"(and|or|und|oder|bzw|sowie|och|og|eller)\b[ .]")
# Words that mean something else without their hyphen.
_AMBIGUOUS = re.compile(
    r"re-(sign|cover|form|sent|lease|creat|sort|serv|count|press|collect|dress|mark|pos|solv|treat)|co-op$|un-ion"
)


def wrapped(line: str, following: str, separator: str) -> str:
    """Join a line to the next one of its paragraph."""
    if line.endswith(HYPHENS) and line[-2:-1].isalnum() and following[0].isalnum():
        if line.endswith("\xad"):
            return line[:-1] + following
        if not _CONJUNCTIONS.match(following):
            return f"{line[:-1]}{BREAK}{following}"
    if separator == " " and UNSPACED.match(following):
        return line + following
    return f"{line}{separator}{following}"


class _Vocabulary:
    def __init__(self, pages: Sequence[str]) -> None:
        written = set("\n".join(pages).lower().split())
        self._words = {word.strip(_PUNCTUATION) for word in written if BREAK not in word}
        self._sorted = sorted(self._words)

    def __contains__(self, word: str) -> bool:
        return word in self._words

    def has_prefix(self, prefix: str) -> bool:
        at = bisect_left(self._sorted, prefix)
        return at < len(self._sorted) and self._sorted[at].startswith(prefix)


def _keeps_hyphen(head: str, tail: str, words: _Vocabulary) -> bool | None:
    """Go by the shape of the word, and by how the document spells it elsewhere. None if neither tells."""
    whole = head + tail
    is_plain = whole.replace("'", "").replace("’", "").isalpha() and (tail.islower() or whole.isupper())
    if not is_plain or len(head) < 2 or (head.isupper() and not tail.isupper()):
        return True
    head, tail = head.lower(), tail.lower()
    if f"{head}-{tail}" in words or _AMBIGUOUS.match(f"{head}-{tail}"):
        return True
    if head + tail in words or words.has_prefix(head + tail[: max(3, len(tail) - 3)]):
        return False
    return True if len(head) > 3 and len(tail) > 3 and head in words and tail in words else None


def with_hyphens_settled(pages: Sequence[str]) -> list[str]:
    """A hyphen in doubt goes only if the document plainly breaks words, since a needless one changes no meaning."""
    if not any(BREAK in page for page in pages):
        return list(pages)
    words = _Vocabulary(pages)
    split = [page.split(BREAK) for page in pages]
    verdicts = []
    for pieces in split:
        for at in range(1, len(pieces)):
            head = _HEAD.search(pieces[at - 1][-_LONGEST_WORD:].rpartition(" ")[2])
            tail = _TAIL.match(pieces[at], 0, _LONGEST_WORD)
            assert head and tail
            verdicts.append(_keeps_hyphen(head[0].lstrip(_PUNCTUATION), tail[0].rstrip(_PUNCTUATION), words))
    breaks_words = verdicts.count(False) >= max(2, verdicts.count(True))
    hyphens = iter("-" if verdict or (verdict is None and not breaks_words) else "" for verdict in verdicts)
    return [pieces[0] + "".join(next(hyphens) + piece for piece in pieces[1:]) for pieces in split]
