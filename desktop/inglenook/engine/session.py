"""A model in memory, with all that answering needs. The engine's thread owns it."""

import ctypes
import gc
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from inglenook.engine import load_log, native, template
from inglenook.engine.batch import Batch
from inglenook.engine.handles import open_context, open_model
from inglenook.engine.loop import StepLoop
from inglenook.engine.native import Backends, llama
from inglenook.engine.prompt import Prompter
from inglenook.engine.sampling import Sampler, model_defaults
from inglenook.engine.sequence import Order, Sequence
from inglenook.engine.slots import CacheKind, Slot
from inglenook.engine.vocabulary import Vocabulary
from inglenook.header import Header
from inglenook.options import Sampling
from inglenook.planner.params import DeviceUse, LoadParams
from inglenook.tasks import Task


@dataclass(frozen=True)
class LoadOrder:
    path: Path
    header: Header
    params: LoadParams
    backends: Backends = Backends()
    template: str | None = None  # in place of the model's own


@dataclass(frozen=True)
class Loaded:
    measured: dict[str, DeviceUse]  # the engine's own count of its buffers, by device
    sampling: Sampling  # the defaults in force
    prompter: Prompter


class Session:
    def __init__(self, order: LoadOrder, task: Task) -> None:
        self._params = params = order.params
        with ExitStack() as stack:
            stack.callback(_return_memory)
            sandbox = stack.enter_context(template.sandbox())
            sandbox.start()  # it gets ready while the weights load
            with native.captured_log() as log:
                name = order.path.name
                model = stack.enter_context(open_model(order.path, name, params, order.backends, log, task, dry=False))
                task.check()
                context = stack.enter_context(open_context(model, name, params, log))
            task.check()
            self._vocabulary = Vocabulary(model)
            kind = CacheKind.of(model)
            source = order.template or order.header.text("tokenizer.chat_template")
            prompter = Prompter(self._vocabulary, source, sandbox, params.context, find_forks=not kind.is_plain)
            stack.callback(prompter.close)
            batch = Batch(context)
            stack.callback(batch.close)
            slots = [Slot(context, number, kind, 1 / params.sequences) for number in range(params.sequences)]
            self.loop = StepLoop(context, batch, slots, llama.llama_n_ctx(context), llama.llama_n_batch(context))
            stack.callback(self.loop.stop_all)
            measured = load_log.buffers(log.text, dict(params.gpus))
            self.loaded = Loaded(measured, model_defaults(order.header), prompter)
            task.check()
            self.close = stack.pop_all().close

    def submit(self, order: Order) -> None:
        prompter, context = self.loaded.prompter, self._params.context
        prompt = prompter.build(order.request)
        sampler = Sampler(order.request.sampling.over(self.loaded.sampling), self._vocabulary, context)
        self.loop.add(Sequence(order, prompt, prompter, self._vocabulary, sampler, context))


def _return_memory() -> None:
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc otherwise keeps the tokenizer's many small blocks for itself
