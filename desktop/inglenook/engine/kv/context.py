"""A model's context in llama.cpp: its KV cache and compute buffers. It can be opened again at another size."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.handles import open_context
from inglenook.engine.llama.native import Backends, llama
from inglenook.engine.llama.warm_up import warm_up
from inglenook.planner.params import DeviceUse, LoadParams

# Given a handle and its parameters, it opens something that must be closed before that handle is.
Attachment = Callable[[Any, LoadParams], AbstractContextManager[None]]


class Context:
    """`handle` and `batch` change when it is reopened, so nobody keeps them."""

    def __init__(
        self,
        model: Any,
        name: str,
        params: LoadParams,
        backends: Backends,
        task: Task,
        prepare: Callable[[Any], None] = lambda _: None,
    ) -> None:
        """`prepare` is given each new handle before anything is computed with it."""
        self._model = model
        self._name = name
        self._backends = backends
        self._prepare = prepare
        self._attachment: Attachment | None = None
        self._opened = ExitStack()
        self.open(params, task)

    def open(self, params: LoadParams, task: Task) -> None:
        """The old buffers are freed first, so that both never need to fit at once."""
        self.close()
        with ExitStack() as stack:
            with native.captured_log() as log:
                handle = stack.enter_context(open_context(self._model, self._name, params, log))
            self._prepare(handle)
            batch = Batch(handle)
            stack.callback(batch.close)
            if not params.is_mtp_head:  # it cannot compute without hidden states
                warm_up(batch, self._name, params, self._backends, task)
            if self._attachment:
                stack.enter_context(self._attachment(handle, params))
            self._opened = stack.pop_all()
        self.is_open = True
        self.handle = handle
        self.batch = batch
        self.params = params
        self.memory = llama.llama_get_memory(handle)
        self.cells: int = llama.llama_n_ctx(handle)
        self.batch_tokens: int = llama.llama_n_batch(handle)
        self.rollback_tokens: int = llama.llama_n_rs_seq(handle)
        self.measured: dict[str, DeviceUse] = load_log.buffers(log.text, dict(params.gpus))
        self.threads = params.threads, params.prompt_threads or params.threads

    def attach(self, attachment: Attachment, task: Task) -> None:
        """Open it with this handle, whose cache must be empty, and with every later one."""
        try:
            self._opened.enter_context(attachment(self.handle, self.params))
        except UserError:
            self.open(self.params, task)  # it may have changed the handle's settings
            raise
        self._attachment = attachment

    def set_threads(self, threads: tuple[int, int]) -> None:
        """Set those for a step of one token, and for one of several."""
        self.threads = threads
        llama.llama_set_n_threads(self.handle, *threads)

    def close(self) -> None:
        self.is_open = False
        self._opened.close()
