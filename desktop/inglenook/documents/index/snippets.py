"""BM25 over short texts that are held in memory, with the same words as a collection's index."""

import math
import sqlite3
from collections.abc import Sequence

from inglenook.documents.index.words import TOKENIZER, index_words, query_terms

_MAX_TERMS = 64


class SnippetIndex:
    """One thread at a time may use it."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._db.execute(f'CREATE VIRTUAL TABLE words USING fts5(text, tokenize="{TOKENIZER}")')
        self._texts: list[str] = []

    def hold(self, texts: Sequence[str]) -> None:
        """Only what differs from the texts before is indexed."""
        pairs = enumerate(zip(self._texts, texts, strict=False))
        same = next((at for at, (old, new) in pairs if old != new), min(len(self._texts), len(texts)))
        with self._db:
            self._db.execute("BEGIN")
            self._db.execute("DELETE FROM words WHERE rowid >= ?", (same,))
            added = ((at, index_words(text)) for at, text in enumerate(texts[same:], same))
            self._db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", added)
        self._texts = list(texts)

    def search(self, query: str) -> dict[int, float]:
        """Score the texts that match, by their places. A word that one text alone has counts about 1."""
        terms = query_terms(query)
        terms = terms[: _MAX_TERMS // 2] + terms[_MAX_TERMS // 2 :][-_MAX_TERMS // 2 :]
        if not terms:
            return {}
        rarest = math.log(max(len(self._texts) - 0.5, 2) / 1.5)
        found = self._db.execute("SELECT rowid, -bm25(words) FROM words WHERE words MATCH ?", (" OR ".join(terms),))
        return {at: score / rarest for at, score in found}

    def close(self) -> None:
        self._db.close()
