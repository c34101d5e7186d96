"""The lines of a page that a reply took its figures from, to highlight when it quotes nothing."""

import re

from inglenook.conversation.parts import OCR_MARK, Passage

_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W\d_]{3,}")
_CITATION = re.compile(r"\[[\d, ]+\]")
_TELLING_DIGITS = 3  # a shorter figure may be on a line by chance, so it needs one of the reply's words beside it


def _figures(text: str) -> set[str]:
    """1,240.00 and 1240 are the same figure."""
    return {re.sub(r"[.,]00$|[.,]", "", figure) for figure in _FIGURE.findall(text)}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def lines_with_figures(passage: Passage, reply: str) -> str:
    """Return them in their order, or "" if there are none or the passage is not from a page."""
    if passage.unit != "page" and OCR_MARK not in passage.text:
        return ""
    figures, words = _figures(_CITATION.sub(" ", reply)), _words(reply)
    lines = passage.text.splitlines()
    best: dict[str, tuple[int, int]] = {}  # by figure: how much its best line shares with the reply, and that line
    for at, line in enumerate(lines):
        shared_figures, shared_words = _figures(line) & figures, len(_words(line) & words)
        for figure in shared_figures:
            if shared_words or len(figure) >= _TELLING_DIGITS:
                best[figure] = max(best.get(figure, (0, 0)), (len(shared_figures) + shared_words, at))
    return "\n".join(lines[at] for at in sorted({at for _, at in best.values()}))
