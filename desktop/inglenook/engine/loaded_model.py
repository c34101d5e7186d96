"""A model in memory, with all that answering needs. One inference thread at a time computes with it."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import fingerprint
from inglenook.base.tasks import Task
from inglenook.conversation.options import Sampling
from inglenook.engine.decode.governor import Governor
from inglenook.engine.decode.loop import Computing, StepLoop
from inglenook.engine.decode.sampling import Sampler, model_defaults
from inglenook.engine.decode.sequence import Job, Sequence
from inglenook.engine.decode.speculation import StepCosts
from inglenook.engine.kv.agent_cache import AgentCache
from inglenook.engine.kv.saved_states import SavedStates, StateFolder
from inglenook.engine.kv.slot_pool import SlotPool
from inglenook.engine.kv.slots import CacheKind
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.engine.llama import native
from inglenook.engine.llama.gpu_faults import ComputeFailed
from inglenook.engine.llama.handles import open_model
from inglenook.engine.llama.native import llama
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.load_spec import LoadSpec
from inglenook.engine.placed_weights import PlacedWeights
from inglenook.engine.prompt import template
from inglenook.engine.prompt.output_parser import OutputParser
from inglenook.engine.prompt.prompter import Prompt, Prompter
from inglenook.engine.prompt.template_set import TemplateSet
from inglenook.engine.vision.cache import ImageCache
from inglenook.engine.vision.projector import Projector
from inglenook.engine.vision.reader import ImageReader
from inglenook.gguf_format.header import shard_names
from inglenook.hardware.contention import ContentionMeter
from inglenook.inference.capabilities import Capabilities
from inglenook.inference.request import ContextTooSmall, PromptTooLong, Request
from inglenook.planner.params import DeviceUse, LoadParams, ProjectorParams

# A reply with no limit of its own makes the context grow by this much at most, so that one which loops comes to an end.
_LONGEST_GROWING_REPLY = 32768


@dataclass(frozen=True)
class ModelInfo:
    """What other threads may know and use of a loaded model."""

    measured: dict[str, DeviceUse]  # the engine's own count of its buffers, by device
    draft_measured: dict[str, DeviceUse]
    sampling: Sampling  # the defaults in force
    prompter: Prompter
    notices: tuple[str, ...]
    capabilities: Capabilities


def _stamps(paths: list[Path]) -> list[tuple[str, int, int]]:
    return [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def _state_key(spec: LoadSpec) -> str:
    paths = [*map(spec.path.with_name, shard_names(spec.path.name)), *(adapter.path for adapter in spec.adapters)]
    scales = [adapter.scale for adapter in spec.adapters]
    return fingerprint(_stamps(paths), scales, native.build_id(), spec.params.kv_type, spec.params.flash_attention)


def _open_tokenizer(stack: ExitStack, spec: LoadSpec) -> Any:
    """Open the model without its weights, so that prompts, samplers and parsers outlive a move of those."""
    params = replace(spec.params, gpus=(), cpu_expert_layers=0)
    with native.captured_log() as log:
        return stack.enter_context(open_model(spec.path, spec.path.name, params, spec.backends, log, Task(), dry=True))


class LoadedModel:
    def __init__(self, spec: LoadSpec, folder: StateFolder | None, snapshots: SnapshotStore | None, task: Task) -> None:
        self.spec = spec
        self.can_move = bool(spec.params.gpus)
        self._state_key = key = _state_key(spec)
        with ExitStack() as stack:
            stack.callback(_return_memory)
            child = template.start_child(stack)  # it gets ready while the weights load
            tokenizer = self._open_weights_and_tokenizer(stack, task)
            self._vocabulary = Vocabulary(tokenizer)
            self._kind = CacheKind.of(tokenizer)
            templates = TemplateSet(self._vocabulary, spec.header, spec.template, child())
            self.images = self._image_reader(stack, spec.projector, folder) if spec.projector else None
            find_forks = not self._kind.is_plain
            prompter = Prompter(self._vocabulary, templates, spec.params.context, self.images, find_forks=find_forks)
            notices = (*filter(None, [prompter.notice]), *self.weights.notices)
            states = SavedStates(folder, key) if folder else None
            agents = AgentCache(snapshots, key) if snapshots else None
            self.pool = SlotPool(self.weights.context, self._kind, states, agents)
            self.loop = StepLoop(self._computing(), self.pool, self.images, waits_after_failure=self.can_move)
            stack.callback(self.pool.close)
            stack.callback(self.save_caches)
            stack.callback(self.loop.stop_all)
            stack.callback(prompter.close)
            sampling = model_defaults(spec.header)
            capabilities = replace(templates.capabilities, sees=bool(self.images))
            uses = self.weights.measured, self.weights.draft_measured
            self.info = ModelInfo(*uses, sampling, prompter, notices, capabilities)
            task.check()
            self.close = stack.pop_all().close

    def _open_weights_and_tokenizer(self, stack: ExitStack, task: Task) -> Any:
        """Return the handle that has the tokenizer. A model that is wholly in RAM never moves, and needs no second."""
        native.start()
        with ThreadPoolExecutor(1) as pool:
            own_stack = stack.enter_context(ExitStack())
            tokenizer = pool.submit(_open_tokenizer, own_stack, self.spec) if self.can_move else None
            self.weights = PlacedWeights(self.spec, task)
            stack.callback(lambda: self.weights.close())
        return tokenizer.result() if tokenizer else self.weights.handle

    def _computing(self) -> Computing:
        spec = self.spec
        threads = max(spec.params.threads, spec.params.prompt_threads)
        meter = ContentionMeter(threads) if spec.follows_load and spec.uses_cpu else None
        governor = Governor(spec.params, meter, llama.llama_model_n_params(self.weights.handle))
        costs = StepCosts(compiles_at_first_use=bool(spec.params.gpus))
        return Computing(self.weights.context, governor, costs, self.weights.drafter)

    @property
    def governor(self) -> Governor:
        return self.loop.computing.governor

    def _image_reader(self, stack: ExitStack, params: ProjectorParams, folder: StateFolder | None) -> ImageReader:
        spec = self.spec
        threads = spec.params.prompt_threads or spec.params.threads
        projector = Projector(self._vocabulary.model, params, spec.backends, threads)
        stack.callback(projector.close)
        limits = params.max_tokens, params.pixels_per_token
        key = fingerprint(_stamps([spec.path, Path(params.file)]), native.build_id(), *limits)
        return ImageReader(projector, ImageCache(folder), key)

    def notice_loss(self) -> None:
        """Another model may have been the one to find that the device is lost. Nothing on it can be trusted."""
        if self.weights.is_lost and self.weights.context.is_open:
            self.pool.forget()
            self.loop.hold(ComputeFailed(is_lost=True))

    def save_caches(self) -> None:
        self.notice_loss()
        self.pool.save_all()
        if self.images:
            self.images.cache.save()

    @property
    def is_usable(self) -> bool:
        """False once it has lost its context. One that can move then waits for `move`."""
        return self.weights.context.is_open and not (self.loop.failure or self.weights.is_lost)

    def _note_params(self, params: LoadParams) -> None:
        self.spec = replace(self.spec, params=params)
        self.info.prompter.context = params.context
        self.info = replace(self.info, measured=self.weights.measured, draft_measured=self.weights.draft_measured)
        _return_memory()

    def resize(self, params: LoadParams) -> None:
        """If memory runs out, the slots go back into a context of the old size."""
        self.notice_loss()
        if self.loop.failure:
            raise self.loop.failure
        context = self.weights.context
        old = context.params
        self.loop.pause()
        self.pool.park()
        try:
            context.open(params, Task())
        except UserError:
            if not self.weights.is_lost:
                context.open(old, Task())
            raise
        finally:
            if context.is_open:
                self.pool.settle(context)
            elif self.can_move:
                self.loop.hold(ComputeFailed(is_lost=self.weights.is_lost))
            else:
                self.loop.stop_all()
        self._note_params(params)

    def move(self, spec: LoadSpec, task: Task) -> None:
        """Load the weights afresh, in other places. Requests and caches are kept. No thread may be stepping it.

        The old weights are freed first, so if this fails the model has none, and waits for another move.
        """
        if _state_key(spec) != self._state_key:
            raise UserError(tr("{name} has changed on the disk. Send your message again.", name=spec.path.name))
        self.notice_loss()
        if spec.params.context < self.spec.params.context:  # a long chat's cache may not fit any more
            self.pool.save_all()
        self.loop.pause()
        self.pool.park()
        if self.images and spec.projector:
            self.images.projector.move(spec.projector, spec.backends)
        self.weights.close()
        self.info = replace(self.info, measured={}, draft_measured={})
        try:
            self.weights = PlacedWeights(spec, task)
        except (UserError, Cancelled) as error:
            self.loop.hold(error if isinstance(error, ComputeFailed) else ComputeFailed())
            raise
        self.spec = spec
        self.pool.settle(self.weights.context)
        self.loop.go_on(self._computing())
        self._note_params(spec.params)

    def prepare(self, job: Job) -> Sequence:
        """Any thread may call this, so that one long prompt being tokenized holds up no other request."""
        request = job.request
        prompter = self.info.prompter
        with prompter.held():
            prompt, longest = self._growing_prompt(request) if request.may_grow else self._fixed_prompt(request)
            form = prompter.reply_format(request, prompt)
            parser = OutputParser(request, form, self._vocabulary)
            sampler = Sampler(request, form, self.info.sampling, self._vocabulary, longest)
        return Sequence(job, prompt, parser, sampler, longest)

    def _fixed_prompt(self, request: Request) -> tuple[Prompt, int]:
        """Return the prompt, and the most tokens that it and its reply may reach."""
        prompter = self.info.prompter
        prompter.refuse_too_many_turns(request, prompter.context)
        return prompter.build(request), prompter.context

    def _growing_prompt(self, request: Request) -> tuple[Prompt, int]:
        prompter = self.info.prompter
        trained = self.spec.header.number("context_length")
        prompter.refuse_too_many_turns(request, trained)
        prompt = prompter.build(replace(request, trim=False), check=False)
        length = len(prompt.tokens) + len(prompt.scored)
        if length >= trained and not request.trim:
            raise PromptTooLong(length, trained)
        if length > prompter.longest_prompt(request):
            raise ContextTooSmall(max(length, prompter.context) + 1)
        longest = length + (request.max_tokens or _LONGEST_GROWING_REPLY) + 1
        return prompt, max(prompter.context, min(longest, trained))


def _return_memory() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc otherwise keeps the tokenizer's many small blocks for itself
