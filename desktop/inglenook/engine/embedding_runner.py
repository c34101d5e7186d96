"""An embedding model or a reranker as other threads use it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.engine.embedder import Embedded, Embedder, Ranked
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.llama.gpu_faults import ComputeFailed
from inglenook.engine.llama.native import Backends
from inglenook.planner.params import LoadParams

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

R = TypeVar("R")
_TOKENIZED_AT_ONCE = 16


class EmbeddingRunner:
    def __init__(
        self, path: Path, params: LoadParams, backends: Backends, cpu_thread: InferenceThread, task: Task
    ) -> None:
        self._embedder = Embedder(path, params, backends, task)
        self._open_in_ram = partial(Embedder, path, replace(params, gpus=()), backends)
        self.measured = self._embedder.measured
        self.is_on_gpu = bool(params.gpus)
        self._thread = InferenceThread() if self.is_on_gpu else cpu_thread
        self._owns_thread = self.is_on_gpu
        self._closed = False

    def _unless_closed(self, work: Callable[[], R], task: Task) -> R:
        """Run on the inference thread, so that the model cannot be freed meanwhile."""

        def run() -> R:
            if task.cancelled or self._closed:
                raise Cancelled
            return work()

        return self._thread.call(run)

    def _tokenize(self, tokens_at: Callable[[int], list[int]], count: int, task: Task) -> list[list[int]]:
        tokens: list[list[int]] = []
        for start in range(0, count, _TOKENIZED_AT_ONCE):
            numbers = range(start, min(count, start + _TOKENIZED_AT_ONCE))
            tokens += self._unless_closed(partial(list, map(tokens_at, numbers)), task)
        return tokens

    def _compute_batch(self, texts: list[list[int]], task: Task) -> list["NDArray[np.float32]"]:
        """A cancel aborts the batch. One that comes too late for its own may abort the next, which is then redone."""
        while True:
            try:
                with suppress(Cancelled), task.interrupting(self._embedder.abort):
                    return self._embedder.compute(texts)
            except ComputeFailed:
                if not self.is_on_gpu:
                    raise
                self._move_to_ram()
            task.check()

    def _move_to_ram(self) -> None:
        failed, self._embedder = self._embedder, self._open_in_ram(Task())
        failed.close()
        self.measured = self._embedder.measured
        self.is_on_gpu = False

    def _compute(self, texts: list[list[int]], task: Task) -> Iterator[tuple[int, "NDArray[np.float32]"]]:
        """Yield each text's number and output. A batch is a command of its own, so that replies go on between them."""
        for numbers in self._embedder.batches(texts):
            compute = partial(self._compute_batch, [texts[number] for number in numbers], task)
            yield from zip(numbers, self._unless_closed(compute, task), strict=True)

    def embed_each(self, texts: Sequence[str], task: Task, *, truncate: bool = False) -> Iterator[tuple[int, Embedded]]:
        """Yield each text's number and vector as its batch ends, so that work which is stopped can keep those."""
        tokens = self._tokenize(lambda at: self._embedder.tokens_of(texts[at], at, truncate=truncate), len(texts), task)
        for number, vector in self._compute(tokens, task):
            yield number, Embedded(vector / max(float(vector @ vector) ** 0.5, 1e-12), len(tokens[number]))

    def embed(self, texts: Sequence[str], task: Task, *, truncate: bool = False) -> list[Embedded]:
        found = dict(self.embed_each(texts, task, truncate=truncate))
        return [found[number] for number in range(len(texts))]

    def rerank(self, query: str, texts: Sequence[str], task: Task) -> list[Ranked]:
        tokens = self._tokenize(lambda at: self._embedder.pair_tokens(query, texts[at]), len(texts), task)
        scores = dict(self._compute(tokens, task))
        return [Ranked(float(scores[number][0]), len(one)) for number, one in enumerate(tokens)]

    def knows_script_of(self, text: str, task: Task) -> bool:
        return self._unless_closed(lambda: self._embedder.knows_script_of(text), task)

    def close(self) -> None:
        self._closed = True
        self._thread.call(lambda: self._embedder.close())
        if self._owns_thread:
            self._thread.close()
