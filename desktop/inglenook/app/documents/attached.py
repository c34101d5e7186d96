"""Searching attachments. Their index is held in memory only, so that deleting a chat leaves nothing of it on disk."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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


class _AttachmentIndex:
    def __init__(self) -> None:
        from inglenook.documents.index.store import Index

        self.index = Index.in_memory()
        self._files: tuple[FilePart, ...] = ()

    def hold(self, files: tuple[FilePart, ...], task: Task) -> None:
        """Vectors are kept by their text, so those of a file that stays are not made again."""
        if files == self._files:
            return
        task.report(Stage.INDEXING_ATTACHMENTS)
        self._files = ()
        for path in self.index.stamps():
            self.index.remove(path)
        for number, file in enumerate(files):
            task.check()
            self.index.put(FoundFile(str(number), ""), file.name, document_of(file))
        self.index.drop_unused_vectors()
        self.index.commit()
        self._files = files


class AttachmentSearch:
    """A search has an index to itself, so none waits for another, which may be waiting for the embedding model."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._idle = deque[_AttachmentIndex](maxlen=1)  # that of the search that ended last

    @contextmanager
    def _index_of(self, files: tuple[FilePart, ...], task: Task) -> "Iterator[Index]":
        try:
            taken = self._idle.pop()
        except IndexError:
            taken = _AttachmentIndex()
        try:
            taken.hold(files, task)
            yield taken.index
        finally:
            self._idle.append(taken)

    def search(
        self, files: Sequence[FilePart], texts: Sequence[tuple[str, float]], limit: int, task: Task
    ) -> "list[Hit]":
        """Where nothing matches, as for "Sum this up", the start of the newest file is the best there is."""
        from inglenook.documents.index.ranking import Hit, Ranker

        with self._index_of(tuple(files), task) as index:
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
