"""A model in memory, with all that answering needs. One inference thread at a time computes with it."""

import ctypes
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.json_files import fingerprint
from inglenook.base.tasks import Task
from inglenook.conversation.options import Sampling
from inglenook.engine.decode.draft_model import DraftModel
from inglenook.engine.decode.drafter import Drafter
from inglenook.engine.decode.file_drafter import FileDrafter
from inglenook.engine.decode.governor import Governor
from inglenook.engine.decode.loop import StepLoop
from inglenook.engine.decode.mtp_head import MtpHead
from inglenook.engine.decode.sampling import Sampler, model_defaults
from inglenook.engine.decode.sequence import Job, Sequence
from inglenook.engine.decode.speculation import Speculator, StepCosts
from inglenook.engine.kv.agent_cache import AgentCache
from inglenook.engine.kv.context import Context
from inglenook.engine.kv.saved_states import SavedStates, StateFolder
from inglenook.engine.kv.slot_pool import SlotPool
from inglenook.engine.kv.slots import CacheKind
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.adapters import LoadedAdapters
from inglenook.engine.llama.handles import open_model
from inglenook.engine.llama.native import Backends
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.prompt import template
from inglenook.engine.prompt.output_parser import OutputParser
from inglenook.engine.prompt.prompter import Prompt, Prompter
from inglenook.engine.prompt.template_set import TemplateSet
from inglenook.engine.vision.cache import ImageCache
from inglenook.engine.vision.projector import Projector
from inglenook.engine.vision.reader import ImageReader
from inglenook.gguf_format.adapters import Adapter
from inglenook.gguf_format.header import Header, shard_names
from inglenook.hardware.contention import ContentionMeter
from inglenook.inference.capabilities import Capabilities
from inglenook.inference.request import ContextTooSmall, PromptTooLong, Request
from inglenook.planner.params import MAX_DRAFT_TOKENS, DeviceUse, DrafterParams, LoadParams, ProjectorParams, summed

# A reply with no limit of its own makes the context grow by this much at most, so that one which loops comes to an end.
_LONGEST_GROWING_REPLY = 32768


@dataclass(frozen=True)
class LoadSpec:
    """All that a load needs to know."""

    path: Path
    header: Header
    params: LoadParams
    backends: Backends = Backends()
    template: str | None = None  # in place of the model's own
    draft: tuple[Path, LoadParams] | None = None
    adapters: tuple[Adapter, ...] = ()
    follows_load: bool = False  # run fewer threads while other work has some of the cores
    projector: ProjectorParams | None = None
    drafter: DrafterParams | None = None  # the probe must have checked it against the model

    @property
    def uses_cpu(self) -> bool:
        layers = self.header.number("block_count") + 1  # the output counts as a layer
        return self.params.gpu_layers < layers or bool(self.params.cpu_expert_layers or self.draft)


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


class LoadedModel:
    def __init__(self, spec: LoadSpec, folder: StateFolder | None, snapshots: SnapshotStore | None, task: Task) -> None:
        self.spec = spec
        params = spec.params
        with ExitStack() as stack:
            stack.callback(_return_memory)
            child = template.start_child(stack)  # it gets ready while the weights load
            self.handle, self._context, self._fixed_use = _open(stack, spec, task)
            self._vocabulary = Vocabulary(self.handle)
            self._kind = CacheKind.of(self.handle)
            templates = TemplateSet(self._vocabulary, spec.header, spec.template, child())
            self.images = self._image_reader(stack, spec.projector, folder) if spec.projector else None
            find_forks = not self._kind.is_plain
            prompter = Prompter(self._vocabulary, templates, params.context, self.images, find_forks=find_forks)
            notices = [prompter.notice] if prompter.notice else []
            self._drafter: Drafter | None = self._open_mtp_head(stack, task) if params.mtp else None
            draft_measured: dict[str, DeviceUse] = {}
            try:
                if spec.draft:
                    self._drafter, draft_measured = self._open_draft(stack, *spec.draft, task)
            except UserError as error:
                notices.append(joined(" ", (tr("The draft model is not used."), str(error))))
            try:
                if spec.drafter:
                    self._drafter = self._open_drafter(stack, spec.drafter, task)
            except UserError as error:
                if not self.is_usable:
                    raise
                notices.append(tr("The drafter is not used. {error}", error=error))
            self._costs = StepCosts()
            self.governor = Governor(params, ContentionMeter() if spec.follows_load else None)
            key = _state_key(spec)
            states = SavedStates(folder, key) if folder else None
            self.pool = SlotPool(self._context, self._kind, states, AgentCache(snapshots, key) if snapshots else None)
            self.loop = StepLoop(self._context, self.pool, self.governor, self._costs, self.images)
            stack.callback(self.pool.close)
            stack.callback(self.save_caches)
            stack.callback(self.loop.stop_all)
            stack.callback(prompter.close)
            measured = summed(self._fixed_use, self._context.measured)
            sampling = model_defaults(spec.header)
            capabilities = replace(templates.capabilities, sees=bool(self.images))
            self.info = ModelInfo(measured, draft_measured, sampling, prompter, tuple(notices), capabilities)
            task.check()
            self.close = stack.pop_all().close

    def _image_reader(self, stack: ExitStack, params: ProjectorParams, folder: StateFolder | None) -> ImageReader:
        spec = self.spec
        projector = Projector(self.handle, params, spec.backends, spec.params.prompt_threads or spec.params.threads)
        stack.callback(projector.close)
        limits = params.max_tokens, params.pixels_per_token
        key = fingerprint(_stamps([spec.path, Path(params.file)]), native.build_id(), *limits)
        return ImageReader(projector, ImageCache(folder), key)

    def save_caches(self) -> None:
        self.pool.save_all()
        if self.images:
            self.images.cache.save()

    def _open_mtp_head(self, stack: ExitStack, task: Task) -> MtpHead:
        spec = self.spec
        context = Context(self.handle, spec.path.name, spec.params.of_mtp_head, spec.backends, task)
        stack.callback(context.close)
        self._fixed_use = summed(self._fixed_use, context.measured)
        return MtpHead(self.handle, context, self._context, self._vocabulary.size)

    def _open_draft(
        self, outer: ExitStack, path: Path, params: LoadParams, task: Task
    ) -> tuple[DraftModel, dict[str, DeviceUse]]:
        with ExitStack() as stack:
            model, context, weights = _open(stack, replace(self.spec, path=path, params=params, adapters=()), task)
            drafter = DraftModel(model, context, path.name, self._vocabulary, self._context)
            outer.enter_context(stack.pop_all())
        return drafter, summed(weights, context.measured)

    def _open_drafter(self, outer: ExitStack, params: DrafterParams, task: Task) -> FileDrafter:
        own_params = params.load_params(self.spec.params)
        with ExitStack() as stack:
            with native.captured_log() as log:
                model = stack.enter_context(
                    open_model(Path(params.file), params.name, own_params, self.spec.backends, log, task, dry=False)
                )
            drafter = FileDrafter(model, params, self._context)
            self._context.attach(drafter.attached, task)
            outer.enter_context(stack.pop_all())
        outer.callback(self._context.close)  # it holds the drafter's context, which must go before its weights
        uses = summed(load_log.buffers(log.text, dict(own_params.gpus)), drafter.measured)
        own_uses = {device: DeviceUse(drafter_bytes=use.total_bytes) for device, use in uses.items()}
        self._fixed_use = summed(self._fixed_use, own_uses)
        return drafter

    @property
    def is_usable(self) -> bool:
        """False once a resize has failed so badly that not even the old context could be had again."""
        return self._context.is_open

    def resize(self, params: LoadParams) -> None:
        try:
            self.pool.resize(params)
        finally:
            if not self.is_usable:
                self.loop.stop_all()
        self.spec = replace(self.spec, params=params)
        self.info.prompter.context = params.context
        self.info = replace(self.info, measured=summed(self._fixed_use, self._context.measured))
        _return_memory()

    def prepare(self, job: Job) -> Sequence:
        """Any thread may call this, so that one long prompt being tokenized holds up no other request."""
        request = job.request
        prompter = self.info.prompter
        with prompter.held():
            prompt, longest = self._growing_prompt(request) if request.may_grow else self._fixed_prompt(request)
            form = prompter.reply_format(request, prompt)
            parser = OutputParser(request, form, self._vocabulary)
            sampler = Sampler(request, form, self.info.sampling, self._vocabulary, longest)
        # Recurrent layers can take back only as many draft tokens as they keep earlier states.
        draft_tokens = self._context.rollback_tokens if self._kind.recurrent else MAX_DRAFT_TOKENS
        speculates = request.speculate and draft_tokens
        speculator = Speculator(self._costs, self._drafter, draft_tokens) if speculates else None
        return Sequence(job, prompt, parser, sampler, speculator, longest)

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


def _open(stack: ExitStack, spec: LoadSpec, task: Task) -> tuple[Any, Context, dict[str, DeviceUse]]:
    """Return the model, its context and the memory of its weights."""
    name = spec.path.name
    params = spec.params
    with native.captured_log() as log:
        model = stack.enter_context(open_model(spec.path, name, params, spec.backends, log, task, dry=False))
        task.check()
        adapters = LoadedAdapters(model, spec.adapters, log)
    context = Context(model, name, params, spec.backends, task, adapters.apply)
    stack.callback(context.close)
    task.check()
    return model, context, load_log.buffers(log.text, dict(params.gpus))


def _return_memory() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc otherwise keeps the tokenizer's many small blocks for itself
