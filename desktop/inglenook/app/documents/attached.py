"""Searching attachments. Their index is held in memory only, so that deleting a chat leaves nothing of it on disk."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from inglenook.app.documents.embeddings import Embeddings
from inglenook.base.errors import UserError
from inglenook.base.tasks import Stage, Task
from inglenook.conversation.parts import FilePart
from inglenook.documents.document import document_of
from inglenook.documents.index.walk import FoundFile

if TYPE_CHECKING:
    from inglenook.documents.index.ranking import Hit
    from inglenook.documents.index.store import Index

# Each question embeds for this long at most, so that the answer starts soon. Words cover the rest meanwhile.
_PATIENCE_S = 3.0


class AttachmentSearch:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._lock = threading.Lock()  # guards the index, and `_files`, which says what is in it
        self._index: Index | None = None
        self._files: tuple[FilePart, ...] = ()

    def _index_of(self, files: tuple[FilePart, ...], task: Task) -> "Index":
        """Vectors are kept by their text, so those of a file that stays are not made again."""
        from inglenook.documents.index.store import Index

        index = self._index = self._index or Index.in_memory()
        if files != self._files:
            task.report(Stage.INDEXING_ATTACHMENTS)
            for path in index.stamps():
                index.remove(path)
            for number, file in enumerate(files):
                index.put(FoundFile(str(number), ""), file.name, document_of(file))
            index.drop_unused_vectors()
            index.commit()
            self._files = files
        return index

    def search(
        self, files: Sequence[FilePart], texts: Sequence[tuple[str, float]], limit: int, task: Task
    ) -> "list[Hit]":
        """Where nothing matches, as for "Sum this up", the start of the newest file is the best there is."""
        from inglenook.documents.index.ranking import Hit, Ranker

        with self._lock:
            index = self._index_of(tuple(files), task)
            query = self._embeddings.query(texts, None, task)
            if model := self._embeddings.best_at_hand():
                with suppress(UserError):  # it does not fit beside the chat's model
                    with_vector = self._embeddings.query(texts, model, task)
                    if with_vector.vector is not None:
                        self._embeddings.fill(index, model, task, _PATIENCE_S)
                        query = with_vector
            hits = Ranker(index).search(index, query, limit) or [Hit(one, 0) for one in index.first_passages(limit)]
        return [
            Hit(msgspec.structs.replace(hit.passage, path=files[int(hit.passage.path)].path), hit.score) for hit in hits
        ]
