"""Vectors for passages and questions: which model makes them, and what it wants said before each."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.instance import EmbeddingInstance
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.models.library import LocalModel

if TYPE_CHECKING:
    from inglenook.documents.index.ranking import Query
    from inglenook.documents.index.store import Index
    from inglenook.engine.embedder import Embedded

# The best small multilingual model, by MTEB's published results.
OFFERED_MODEL = "ggml-org/embeddinggemma-300M-GGUF:Q8_0"
OFFERED_TITLE = "EmbeddingGemma"
OFFERED_BYTES = 329_000_000
_MAX_PARAMETERS_UNASKED = 10**9  # a larger model would index for days on a CPU
_PASSAGES_AT_ONCE = 64
_PASSAGES_WHILE_WAITED_FOR = 4


@dataclass(frozen=True)
class _Family:
    pattern: str  # in a model's name
    before_query: str = ""
    before_passage: str = ""


# From each model's card. Those that search best in the most languages come first.
_FAMILIES = (
    _Family(r"embedding-?gemma", "task: search result | query: ", "title: none | text: "),
    _Family(r"qwen3.?embed|e5.*instruct", "Instruct: Given a question, retrieve passages that answer it\nQuery: "),
    _Family(r"bge-?m3|granite.*multilingual"),
    _Family(r"arctic-embed.*2", "query: "),
    _Family(r"\be5\b", "query: ", "passage: "),
    _Family(r"nomic-embed-text", "search_query: ", "search_document: "),
    _Family(r"bge-.*\ben\b|mxbai-embed|arctic-embed", "Represent this sentence for searching relevant passages: "),
    _Family(""),
)


def _family(model: LocalModel) -> _Family:
    return next(family for family in _FAMILIES if re.search(family.pattern, model.name, re.IGNORECASE))


def identity_of(model: LocalModel) -> str:
    """What a passage's vector depends on. It outlasts a move or a new name of the model's file."""
    return f"{model.architecture} {model.parameters} {model.size_bytes} {_family(model).before_passage}"


def makes_vectors(model: LocalModel) -> bool:
    return model.role == "embedding" and not (model.reranks or model.problem)


class Embeddings:
    def __init__(self, library: LibraryService, scheduler: Scheduler) -> None:
        self._library = library
        self._scheduler = scheduler

    def best_at_hand(self) -> LocalModel | None:
        models = self._library.scan() if self._library.models is None else self._library.models
        small = (model for model in models if makes_vectors(model) and model.parameters < _MAX_PARAMETERS_UNASKED)
        return min(small, key=lambda model: _FAMILIES.index(_family(model)), default=None)

    def named(self, name: str) -> LocalModel:
        listed = (model for model in self._library.models or () if model.name == name)
        model = next(listed, None) or self._library.find(name)
        if not model:
            raise UserError(
                tr("The embedding model {name} is not on this computer. Download it, or choose another.", name=name)
            )
        if not makes_vectors(model):
            raise UserError(
                model.problem or tr("{model} is not an embedding model. Choose one that is.", model=model.title)
            )
        return model

    def give_way(self, task: Task) -> None:
        self._scheduler.give_way(task)

    def _embed(self, texts: Sequence[str], model: LocalModel, task: Task, *, is_awaited: bool) -> "list[Embedded]":
        if is_awaited:
            with self._scheduler.acquire_embedder(model, task, "person") as instance:
                return instance.runner.embed(texts, task, truncate=True)
        found: dict[int, Embedded] = {}

        def embed_the_rest(instance: EmbeddingInstance, attempt: Task) -> None:
            rest = [number for number in range(len(texts)) if number not in found]
            for at, embedded in instance.runner.embed_each([texts[one] for one in rest], attempt, truncate=True):
                found[rest[at]] = embedded

        self._scheduler.run_in_background(self._scheduler.embedding_loader, model, embed_the_rest, task)
        return [found[number] for number in range(len(texts))]

    def fill(self, index: "Index", model: LocalModel, task: Task, patience_s: float | None = None) -> None:
        """Embed the passages that have no vector. With `patience_s` someone is waiting, and the rest is left."""
        index.use_embedder(identity_of(model))
        index.commit()
        deadline = time.monotonic() + (patience_s or float("inf"))
        total = index.count_unembedded()
        done = after_id = 0
        prefix = _family(model).before_passage
        at_once = _PASSAGES_WHILE_WAITED_FOR if patience_s else _PASSAGES_AT_ONCE
        while total and time.monotonic() < deadline and (passages := index.unembedded(after_id, at_once)):
            task.report(Stage.EMBEDDING, done, total)
            texts = {passage.digest: prefix + passage.text for passage in passages}
            found = self._embed(list(texts.values()), model, task, is_awaited=bool(patience_s))
            index.put_vectors(zip(texts, (one.vector for one in found), strict=True))
            index.commit()
            done += len(passages)
            after_id = passages[-1].id

    def query(self, texts: Sequence[tuple[str, float]], model: LocalModel | None, task: Task) -> "Query":
        """The query has no vector if the model does not know the script that it is written in."""
        from inglenook.documents.index.ranking import Query

        if not model:
            return Query(texts)
        with self._scheduler.acquire_embedder(model, task, "person") as instance:
            known = [(text, weight) for text, weight in texts if instance.runner.knows_script_of(text[:2000], task)]
            if not known:
                return Query(texts)
            prefixed = [_family(model).before_query + text for text, _ in known]
            found = instance.runner.embed(prefixed, task, truncate=True)
        vectors = [one.vector * weight for one, (_, weight) in zip(found, known, strict=True)]
        return Query(texts, sum(vectors[1:], vectors[0]))
