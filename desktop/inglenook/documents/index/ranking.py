"""Ranking an index's passages by BM25 and by cosine, joined as the sum of their z-scores.

Reciprocal rank fusion would give a model's ranking the same weight even where that ranking is noise.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inglenook.conversation.parts import Passage
from inglenook.documents.index.store import Index, odd_values_are_damage
from inglenook.documents.index.words import query_terms

Scores = NDArray[np.float32]
# BM25 costs about 2 µs for each passage that it scores. In a large index it scores those that have the rarer words.
_SCORED_PASSAGES = 12_000
_COMMON = 20_000  # a word in this many passages says nothing about any of them
_MAX_TERMS = 48
# Vectors know nothing of folders, and would choose at random among files that are alike, such as contracts.
_FOLDER_BONUS = 2.0  # in standard deviations
_WEIGHED_BY_FOLDER = 30  # passages beyond those that are asked for
_ROWS_AT_ONCE = 512  # their 32-bit copy stays in the processor's cache


@dataclass(frozen=True)
class Hit:
    passage: Passage
    score: float
    is_in_named_folder: bool = False


@dataclass(frozen=True)
class Query:
    texts: Sequence[tuple[str, float]]  # each with its weight
    vector: Scores | None = None


def _bm25(db: sqlite3.Connection, text: str, counted: dict[str, int]) -> Iterable[tuple[int, float]]:
    """`counted` keeps how many passages hold each term, since common words come up in every question."""
    counting = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {_COMMON})"
    counts = {term: counted.get(term) or db.execute(counting, (term,)).fetchone()[0] for term in query_terms(text)}
    counted.update((term, count) for term, count in counts.items() if count)
    present = sorted((term for term in counts if counts[term]), key=counts.__getitem__)[:_MAX_TERMS]
    if not present:
        return []
    terms = [term for term in present if counts[term] < _COMMON] or present[:1]
    totals = np.cumsum([counts[term] for term in terms])
    rare = terms[: max(1, int((totals <= _SCORED_PASSAGES).sum()))]
    scoring = "SELECT rowid, -bm25(words) FROM words WHERE words MATCH ?"
    if rare == terms:
        return db.execute(f"{scoring} LIMIT {_COMMON}", (" OR ".join(terms),))
    # The plus keeps SQLite from starting the match anew for each row.
    among_rare = f"{scoring} AND +rowid IN (SELECT rowid FROM words WHERE words MATCH ?)"
    return db.execute(among_rare, (" OR ".join(terms), " OR ".join(rare)))


def _named_shares(db: sqlite3.Connection, ids: Sequence[int], query: Query) -> Scores:
    """For each passage, return the weight of the weightiest text of the query that names one of its folders in full."""
    asked = [(set(query_terms(text)), weight) for text, weight in query.texts]
    selection = "SELECT name FROM passages JOIN files ON files.id = file_id WHERE passages.id = ?"

    def share(number: int) -> float:
        (name,) = db.execute(selection, (number,)).fetchone()
        folders = [set(query_terms(folder)) for folder in name.split("/")[:-1]]
        return max((weight for terms, weight in asked if any(one and one <= terms for one in folders)), default=0)

    return np.array([share(number) for number in ids], np.float32)


def _z_scores(scores: Scores) -> Scores:
    spread = float(scores.std())
    standard: Scores = (scores - scores.mean()) / spread if spread > 1e-9 else np.zeros_like(scores)
    return standard


class Ranker:
    """It holds the vectors of one revision of an index."""

    @odd_values_are_damage()
    def __init__(self, index: Index) -> None:
        self.revision = index.revision
        self._counted: dict[str, int] = {}
        self._ids = np.sort(np.fromiter((row[0] for row in index.db.execute("SELECT id FROM passages")), np.int64))
        embedded_ids = []
        values = bytearray()
        for number, vector in index.db.execute("SELECT id, vector FROM vectors JOIN passages USING (digest)"):
            embedded_ids.append(number)
            values += vector
        self._embedded = np.searchsorted(self._ids, embedded_ids)
        self._vectors = np.frombuffer(values, np.int8).reshape(len(embedded_ids), -1 if values else 0)
        self._lengths = np.sqrt(np.einsum("ij,ij->i", self._vectors, self._vectors, dtype=np.float32)).clip(1)

    @property
    def has_vectors(self) -> bool:
        return bool(len(self._embedded))

    @property
    def is_all_embedded(self) -> bool:
        return len(self._embedded) == len(self._ids)

    def _cosines(self, vector: Scores) -> Scores:
        starts = range(0, len(self._vectors), _ROWS_AT_ONCE)
        products = [self._vectors[at : at + _ROWS_AT_ONCE].astype(np.float32) @ vector for at in starts]
        cosines: Scores = np.concatenate(products) / self._lengths
        return cosines

    @odd_values_are_damage()
    def search(self, index: Index, query: Query, limit: int) -> list[Hit]:
        if not len(self._ids):
            return []
        by_words = np.zeros(len(self._ids), np.float32)
        for text, weight in query.texts:
            rows = np.fromiter(_bm25(index.db, text, self._counted), [("id", np.int64), ("score", np.float32)])
            by_words[np.searchsorted(self._ids, rows["id"])] += weight * rows["score"]
        is_candidate = by_words > 0
        total = _z_scores(by_words)
        if query.vector is not None and self.has_vectors:
            total[self._embedded] += _z_scores(self._cosines(query.vector))
            is_candidate[self._embedded] = True
        candidates = np.flatnonzero(is_candidate)
        if len(candidates) > (weighed := limit + _WEIGHED_BY_FOLDER):
            candidates = np.sort(candidates[np.argpartition(-total[candidates], weighed)[:weighed]])
        is_named = np.zeros(len(self._ids), bool)
        shares = _named_shares(index.db, self._ids[candidates].tolist(), query)
        total[candidates] += _FOLDER_BONUS * shares
        is_named[candidates] = shares > 0
        best = candidates[np.argsort(-total[candidates], kind="stable")[:limit]]
        return list(map(Hit, index.passages(self._ids[best].tolist()), total[best].tolist(), is_named[best].tolist()))
