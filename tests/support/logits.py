"""A model's logits, straight from the engine, with our CPU kernels or with ggml's."""

import ctypes
from contextlib import closing, contextmanager

import numpy as np

from inglenook.base.tasks import Task
from inglenook.engine.llama import kernels, native
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.handles import open_context, open_model
from inglenook.engine.llama.native import Backends, llama
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.planner.params import LoadParams


@contextmanager
def own_kernels(enabled):
    before = native.own_kernels_enabled()
    kernels.enable(enabled)
    try:
        yield
    finally:
        kernels.enable(before)


class BareModel:
    def __init__(self, model, batch, load_log):
        self.vocabulary = Vocabulary(model)
        self.load_log = load_log
        self._batch = batch

    def logits(self, tokens, position=0, outputs=None):
        """Compute tokens in one batch, in place of all from `position` on. Return the logits at the last `outputs`."""
        outputs = len(tokens) if outputs is None else outputs
        llama.llama_memory_seq_rm(llama.llama_get_memory(self._batch.context), 0, position, -1)
        self._batch.clear()
        first = self._batch.add(0, position, tokens, outputs)
        self._batch.compute()
        return np.array([self._batch.logits(first + at, self.vocabulary.size) for at in range(outputs)])

    def copy_cache(self, other):
        size = llama.llama_state_seq_get_size(other._batch.context, 0)
        state = (ctypes.c_uint8 * size)()
        llama.llama_state_seq_get_data(other._batch.context, state, size, 0)
        assert llama.llama_state_seq_set_data(self._batch.context, state, size, 0)


@contextmanager
def bare_model(path, context, **params):
    params = LoadParams(context, **params)
    with (
        native.captured_log() as log,
        open_model(path, path.name, params, Backends(local_gpus=False), log, Task(), dry=False) as model,
        open_context(model, path.name, params, log) as handle,
        closing(Batch(handle)) as batch,
    ):
        yield BareModel(model, batch, log.text)
