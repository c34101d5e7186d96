"""Searching the turns that have left the context, for those that bear on a question."""

import functools
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inglenook.app.runtime.chat_models import OpenModel
from inglenook.base.text import sentences_of
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.parts import Excerpt, RecallPart

if TYPE_CHECKING:
    from inglenook.documents.index.snippets import SnippetIndex

_EXCERPT_CHARACTERS = 300
_MOST_EXCERPTS = 5
# What is recalled may take as long to read as this, within these tokens and an eighth of the context.
_PATIENCE_S = 2
_LEAST_TOKENS, _MOST_TOKENS = 120, 1200
_LEAST_SCORE = 0.6  # a match of common words alone stays below it
_SHARE_OF_BEST_SCORE = 0.5
_WEIGHT_OF_REPLIES = 0.6  # they are long, and repeat what the user said


@dataclass(frozen=True)
class _Snippet:
    place: int  # of its message, in the history
    excerpt: Excerpt
    text: str


@functools.lru_cache(maxsize=4096)
def _stretches(text: str) -> list[tuple[int, int]]:
    """Cut a text into runs of whole sentences. Only a sentence that is too long by itself is cut within."""
    cuts = [0]
    end = 0
    for sentence in sentences_of(text):
        if end > cuts[-1] and end + len(sentence) - cuts[-1] > _EXCERPT_CHARACTERS:
            cuts.append(end)
        end += len(sentence)
        while end - cuts[-1] > 2 * _EXCERPT_CHARACTERS:
            cuts.append(cuts[-1] + _EXCERPT_CHARACTERS)
    return list(zip(cuts, [*cuts[1:], end], strict=True))


def _snippets(history: Sequence[StoredMessage]) -> list[_Snippet]:
    found = []
    for place, message in enumerate(history):
        whole = message.text
        for start, end in _stretches(whole):
            if text := whole[start:end].rstrip():
                found.append(_Snippet(place, Excerpt(message.uid, start, start + len(text)), text))
    return found


class Recaller:
    """Its index is of the chat that was searched last, and is held in memory only."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards the index
        self._index: SnippetIndex | None = None

    def forget(self) -> None:
        """It may hold text that has just been deleted."""
        _stretches.cache_clear()
        with self._lock:
            if self._index:
                self._index.close()
                self._index = None

    def _scores(self, texts: Sequence[str], question: str) -> dict[int, float]:
        from inglenook.documents.index.snippets import SnippetIndex

        with self._lock:
            self._index = self._index or SnippetIndex()
            self._index.hold(texts)
            return self._index.search(question)

    def recall(
        self, history: Sequence[StoredMessage], left_out: Collection[int], model: OpenModel
    ) -> RecallPart | None:
        """`history` ends in the question. Turns that the model has are indexed too, to tell which words are rare."""
        *earlier, question = history
        if not (left_out and question.text.strip()):
            return None
        keywords = {uid: words for one in earlier if one.summary for uid, words in one.summary.keywords.items()}
        snippets = _snippets(earlier)
        texts = [f"{one.text} {keywords.get(one.excerpt.uid, '')}" for one in snippets]
        places = {place for place in left_out if not earlier[place].pinned}
        scores = {
            at: score * (1 if earlier[snippets[at].place].role == "user" else _WEIGHT_OF_REPLIES)
            for at, score in self._scores(texts, question.text).items()
            if snippets[at].place in places
        }
        least = max(_LEAST_SCORE, _SHARE_OF_BEST_SCORE * max(scores.values(), default=0))
        best = sorted((at for at in scores if scores[at] >= least), key=lambda at: (-scores[at], -at))
        tokens = min(max(_LEAST_TOKENS, _PATIENCE_S / model.seconds_for(1, 0)), _MOST_TOKENS, model.context / 8)
        chosen = []
        for at in best[:_MOST_EXCERPTS]:
            if (size := model.count(snippets[at].text)) <= tokens:
                chosen.append(at)
                tokens -= size
        return RecallPart(tuple(snippets[at].excerpt for at in sorted(chosen))) if chosen else None
