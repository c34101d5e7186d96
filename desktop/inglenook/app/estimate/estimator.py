"""From a model, here or on a hub, to the plans for it: header, profile, plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from inglenook.app.estimate.computer import Computer
from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.settings import ImageDetail, ModelSettings, SettingsFile
from inglenook.engine.probe.probe import Probe
from inglenook.gguf_format.adapters import Adapter, read_adapter
from inglenook.gguf_format.header import BadModelFile, Header, check_model, read_header
from inglenook.gguf_format.quants import SIXTEEN_BIT
from inglenook.hardware.devices import CPU
from inglenook.models.library import LocalModel
from inglenook.models.names import quant_in_name
from inglenook.models.repo import Variant
from inglenook.models.repo_contents import USUAL_QUANTS, CheckpointContents, GgufContents, NotAModel, RepoContents
from inglenook.planner import speed, words
from inglenook.planner.choose import Planner
from inglenook.planner.expert_cache import holding_cache, with_expert_cache
from inglenook.planner.machines import OtherMachine
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.model.quality import file_loss
from inglenook.planner.model.weights import retyped, sibling_weights, weights_of
from inglenook.planner.params import BATCH_TOKENS, LARGE_BATCH_TOKENS, GpuOptions, LoadParams, Tuning
from inglenook.planner.plans import Candidate, LoadConstraints, Machine, Plan, Speed
from inglenook.planner.projector import ProjectorNeeds, placing, with_projector
from inglenook.planner.score import wanted_context
from inglenook.planner.speculation import SpeculationSupport, adding, with_speculation


@dataclass(frozen=True)
class Estimate:
    """All that planning needs. Its methods are pure, and quick enough to follow a slider."""

    header: Header
    profile: ModelProfile
    machine: Machine
    candidates: tuple[Candidate, ...]
    draft: Plan | None = None  # of the draft model, whose memory the machine has reserved
    notices: tuple[str, ...] = ()
    speculation: SpeculationSupport = SpeculationSupport()
    adapters: tuple[Adapter, ...] = ()  # the candidate's weights include theirs
    projector: ProjectorNeeds | None = None
    gpu_options: GpuOptions = GpuOptions()

    def only(self, candidate: Candidate) -> "Estimate":
        return replace(self, candidates=(candidate,))

    def plan(self, constraints: LoadConstraints, quant: str = "") -> Plan:
        """Return the best plan, or the best for one quantization."""
        chosen = [candidate for candidate in self.candidates if candidate.quant == quant] or self.candidates

        def plan_beside(reserved_bytes: Mapping[str, int]) -> Plan:
            return self.beside(reserved_bytes)._seeing_plan(constraints, chosen)

        plan = with_speculation(plan_beside({}), self.profile, self.speculation, plan_beside)
        caches_experts = self.gpu_options.caches_experts and constraints.cpu_expert_layers is None
        return (with_expert_cache(plan) if caches_experts else None) or plan

    def _seeing_plan(self, constraints: LoadConstraints, candidates: Sequence[Candidate]) -> Plan:
        def plan_beside(reserved_bytes: Mapping[str, int]) -> Plan:
            return Planner(self.profile, self.beside(reserved_bytes).machine, constraints).best(candidates)

        return with_projector(plan_beside({}), self.projector, plan_beside) if self.projector else plan_beside({})

    def resized(self, loaded: Plan, context: int) -> Plan | None:
        """Plan another context for a model whose weights stay where they are. None if it does not fit."""
        old = loaded.params
        constraints = LoadConstraints(context, old.kv_type, old.gpu_layers, old.cpu_expert_layers)
        plan = Planner(self.profile, self.machine, constraints).best([loaded.candidate])
        if old.expert_cache_bytes:
            plan = holding_cache(plan, old.expert_cache_bytes)
        plan = adding(
            plan, self.profile, self.speculation, old.rollback_tokens, mtp=old.mtp, drafter=bool(loaded.drafter)
        )
        if self.projector and loaded.projector:
            plan = placing(plan, self.projector, loaded.projector.device)
        if not plan.fits or plan.params.gpus != old.gpus:
            return None
        return replace(plan, params=replace(old, context=context, batch=plan.params.batch))

    def forced_plan(self, constraints: LoadConstraints) -> Plan:
        """Return the plan for "Load anyway"."""
        plan = Planner(self.profile, self.machine, constraints).forced(self.candidates)
        return placing(plan, self.projector, CPU) if self.projector else plan

    def speed_at(self, plan: Plan, depth: int) -> Speed:
        """Predict a plan's speeds `depth` tokens into a chat."""
        return speed.predict(plan.candidate.weights, self.profile, plan.params, plan.devices, depth)

    def beside(self, reserved_bytes: Mapping[str, int]) -> "Estimate":
        """Leave this much of each device's memory to other models."""
        ram, *gpus = (
            replace(budget, reserved_bytes=budget.reserved_bytes + reserved_bytes.get(budget.name, 0))
            for budget in (self.machine.ram, *self.machine.gpus)
        )
        return replace(self, machine=replace(self.machine, ram=ram, gpus=tuple(gpus)))

    def plans(self, constraints: LoadConstraints) -> list[Plan]:
        if self.projector or self.speculation != SpeculationSupport():
            return [self.only(candidate).plan(constraints) for candidate in self.candidates]
        planner = Planner(self.profile, self.machine, constraints)
        return [planner.best([candidate]) for candidate in self.candidates]

    def reason(self, plan: Plan, constraints: LoadConstraints) -> str:
        return words.reason(plan, self.profile, self.machine, constraints, self.candidates)


def _exact(file: str, quant: str, header: Header, profile: ModelProfile) -> Candidate:
    loss = file_loss(header, quant_in_name(quant) or header.quant, header.file_bytes)
    return Candidate(file, quant, header.file_bytes, weights_of(header, profile.unused_tensors), loss)


def _sibling(variant: Variant, header: Header, profile: ModelProfile) -> Candidate:
    path = variant.files[0].path
    size = variant.size_bytes
    weights = sibling_weights(header, profile.unused_tensors, quant_in_name(path), size)
    loss = file_loss(header, quant_in_name(path), size)
    return Candidate(path, variant.label, size, weights, loss, approximate=True)


class Estimator:
    def __init__(
        self, computer: Computer, settings: SettingsFile, options: LoadOptions, find: Callable[[str], LocalModel | None]
    ) -> None:
        self._computer = computer
        self._settings = settings
        self._options = options
        self._find = find
        self.sequences = options.sequences

    @property
    def speculates(self) -> bool:
        return self._options.speculate and self._settings.current.speculate

    def constraints(self, model_name: str = "") -> LoadConstraints:
        return self.constraints_with(self._settings.of_model(model_name))

    def constraints_with(self, settings: ModelSettings) -> LoadConstraints:
        """Return the constraints that these settings would give, under this run's load options."""
        return self._options.constraints(settings, self._settings.current.preference)

    def profile(
        self, header: Header, name: str, probe: Probe, tuning: Tuning = Tuning(), sequences: int = 0
    ) -> ModelProfile:
        """This also refuses a model that the engine cannot load."""
        base = LoadParams(
            0, sequences=sequences or self.sequences, batch=tuning.batch, flash_attention=tuning.flash_attention
        )
        return probe.profile(header, name, base, self._computer.askable_gpus(probe))

    def _estimate(
        self, header: Header, profile: ModelProfile, candidates: Sequence[Candidate], machine: Machine, probe: Probe
    ) -> Estimate:
        if machine.gpus and candidates[0].weights.expert_layers:
            base = LoadParams(0, sequences=profile.sequences, batch=LARGE_BATCH_TOKENS)
            gpus = self._computer.askable_gpus(probe)
            large_batch = probe.profile(header, candidates[0].file, base, gpus, experts_in_ram=True)
            profile = replace(profile, large_batch=large_batch)
        estimate = Estimate(header, profile, machine, tuple(candidates))
        if not self.speculates:
            return estimate
        return replace(estimate, speculation=probe.speculation_support(header, profile))

    def _of_file(self, model: LocalModel, probe: Probe, task: Task, sequences: int = 0) -> Estimate:
        path = Path(model.path)
        header = check_model(probe.header(path), path.name)
        profile = self.profile(header, path.name, probe, sequences=sequences)
        self._computer.measure_unknown_gpus(task)
        candidates = [_exact(model.path, model.quant, header, profile)]
        return self._estimate(header, profile, candidates, self._computer.machine(probe), probe)

    def _with_adapters(self, estimate: Estimate, stored: Mapping[str, float]) -> Estimate:
        """An adapter's tensors lie beside the weights that they change. A stored one that is unfit is left out."""
        given = self._options.adapters
        header = estimate.header
        for adapter in given or [Adapter(Path(path), scale) for path, scale in stored.items()]:
            try:
                header = replace(header, tensors=header.tensors + read_adapter(adapter.path, estimate.header).tensors)
            except (UserError, OSError) as error:
                if given:
                    raise
                estimate = replace(
                    estimate, notices=(*estimate.notices, tr("An adapter is not used. {error}", error=error))
                )
                continue
            candidate = replace(estimate.candidates[0], weights=weights_of(header, estimate.profile.unused_tensors))
            estimate = replace(estimate, candidates=(candidate,), adapters=(*estimate.adapters, adapter))
        return estimate

    def _with_projector(
        self, estimate: Estimate, file: str, header: Callable[[], Header], detail: ImageDetail | None, probe: Probe
    ) -> Estimate:
        """A model whose projector is unfit still chats."""
        detail = self._options.image_detail or detail or "standard"
        try:
            needs = probe.projector_needs(header(), file, detail, self._computer.askable_gpus(probe))
        except (BadModelFile, OSError) as error:
            return replace(
                estimate, notices=(*estimate.notices, tr("The model cannot see images. {error}", error=error))
            )
        return replace(estimate, projector=needs)

    def _with_drafter(
        self, estimate: Estimate, file: str, header: Callable[[], Header], probe: Probe, *, is_here: bool
    ) -> Estimate:
        """A model whose drafter is unfit still chats."""
        if not self.speculates:
            return estimate
        try:
            needs = probe.drafter_needs(estimate.header, header(), file, is_here=is_here)
        except (UserError, OSError) as error:
            return replace(estimate, notices=(*estimate.notices, tr("The drafter is not used. {error}", error=error)))
        return replace(estimate, speculation=replace(estimate.speculation, drafter=needs))

    def _with_local_drafter(self, estimate: Estimate, file: str, probe: Probe) -> Estimate:
        return self._with_drafter(estimate, file, partial(probe.header, Path(file)), probe, is_here=True)

    def _with_draft(
        self, estimate: Estimate, name: str, constraints: LoadConstraints, probe: Probe, task: Task
    ) -> Estimate:
        model = self._find(name)
        if not model or model.problem:
            raise UserError(
                model.problem if model else tr("{name} is not on this computer. Download it again.", name=name)
            )
        if model.role == "draft head":
            return self._with_local_drafter(estimate, model.path, probe)
        small = replace(self._of_file(model, probe, task, sequences=1), speculation=SpeculationSupport())
        plan = small.plan(
            LoadConstraints(min(constraints.context or wanted_context(estimate.profile), wanted_context(small.profile)))
        )
        taken = {one.budget.name: one.use.total_bytes + one.other_bytes for one in plan.devices}
        # The draft model takes the place of the model's own multi-token-prediction layer.
        both = replace(estimate.beside(taken), draft=plan, speculation=replace(estimate.speculation, mtp=None))
        if not (plan.fits and both.plan(constraints).fits):
            raise UserError(tr("{model} does not fit beside the model. Choose a smaller one.", model=model.title))
        return both

    def _tuned(self, estimate: Estimate, name: str, constraints: LoadConstraints, probe: Probe) -> Estimate:
        """A larger batch, or no flash attention, takes more memory. It is kept only if the plan is no worse for it."""
        tuning = self._computer.tuning(estimate.header) or Tuning()
        if estimate.projector and estimate.projector.needs_whole_batch:
            tuning = replace(tuning, batch=max(tuning.batch, BATCH_TOKENS))
        if tuning.threads:
            machine = replace(estimate.machine, threads=tuning.threads, prompt_threads=tuning.prompt_threads)
            estimate = replace(estimate, machine=machine)
        if (tuning.batch, tuning.flash_attention) == (estimate.profile.batch, None):
            return estimate
        profile = self.profile(estimate.header, name, probe, tuning)
        tuned = replace(estimate, profile=replace(profile, large_batch=estimate.profile.large_batch))
        plan = tuned.plan(constraints)
        return tuned if plan.fits and plan.score >= estimate.plan(constraints).score else estimate

    def of_local(self, model: LocalModel, probe: Probe, task: Task, chosen: ModelSettings | None = None) -> Estimate:
        """The draft model, the adapters and the image detail of `chosen` stand in for the stored ones."""
        settings = chosen or self._settings.of_model(model.name)
        constraints = self.constraints(model.name)
        estimate = self._with_adapters(self._of_file(model, probe, task), settings.adapters)
        if model.projector:
            header = partial(read_header, Path(model.projector))
            estimate = self._with_projector(estimate, model.projector, header, settings.image_detail, probe)
        try:
            if draft := self._options.draft or settings.draft:
                estimate = self._with_draft(estimate, draft, constraints, probe, task)
            elif model.drafter:
                estimate = self._with_local_drafter(estimate, model.drafter, probe)
        except UserError as error:
            estimate = replace(
                estimate, notices=(*estimate.notices, tr("The draft model is not used. {error}", error=error))
            )
        estimate = self._tuned(estimate, model.title, constraints, probe)
        estimate = replace(estimate, gpu_options=self._computer.gpu_options(estimate.header) or GpuOptions())
        if threads := self.fixed_threads(model.name):
            return replace(estimate, machine=replace(estimate.machine, threads=threads, prompt_threads=0))
        return estimate

    def fixed_threads(self, model_name: str) -> int | None:
        """None if the number of threads is left to follow the computer's load."""
        return self._options.threads or self._settings.of_model(model_name).threads

    def local(self, model: LocalModel, task: Task, chosen: ModelSettings | None = None) -> Estimate:
        with self._computer.probing(task) as probe:
            return self.of_local(model, probe, task, chosen)

    def offered(
        self, offer: RepoContents, task: Task, quant: str = "", other: OtherMachine | None = None
    ) -> tuple[Estimate, str]:
        """Estimate all that is on offer. Return the label of `quant` too, or else the recommended one's."""
        with self._computer.probing(task) as probe:
            machine = self._computer.machine(probe, other)
            if isinstance(offer, GgufContents):
                return self._of_files(offer, quant, machine, probe, task)
            quant = quant and offer.check_quant(quant)
            estimate = self._of_checkpoint(offer, quant, machine, probe)
            return estimate, quant or estimate.plan(self.constraints()).candidate.quant

    def quantized_header(self, offer: CheckpointContents, quant: str, probe: Probe) -> Header:
        if quant in SIXTEEN_BIT:
            return offer.checkpoint.header(quant)
        source = offer.checkpoint.header(offer.checkpoint.native_quant)
        return retyped(source, probe.quantized_types(source, offer.name, quant))

    def _of_checkpoint(self, offer: CheckpointContents, quant: str, machine: Machine, probe: Probe) -> Estimate:
        header = offer.checkpoint.header("F16")
        profile = self.profile(header, offer.name, probe)
        candidates = [
            _exact(f"{offer.name.partition('/')[2]}-{one}.gguf", one, self.quantized_header(offer, one, probe), profile)
            for one in dict.fromkeys((*USUAL_QUANTS, quant or "F16"))
        ]
        estimate = self._estimate(header, profile, candidates, machine, probe)
        if not (projector := offer.checkpoint.projector):
            return estimate
        return self._with_projector(estimate, offer.projector_file, partial(projector.header, "F16"), None, probe)

    def _with_offered_projector(
        self, estimate: Estimate, offer: GgufContents, variant: Variant, probe: Probe, task: Task
    ) -> Estimate:
        if not (found := offer.projector(variant, task)):
            return estimate
        file, header = found
        return self._with_projector(estimate, file.path, lambda: header, None, probe)

    def _with_offered_drafter(
        self, estimate: Estimate, offer: GgufContents, variant: Variant, probe: Probe, task: Task
    ) -> Estimate:
        if not (found := self.speculates and offer.drafter(variant, task)):
            return estimate
        file, header = found
        return self._with_drafter(estimate, file.path, lambda: header, probe, is_here=False)

    def _of_files(
        self, offer: GgufContents, quant: str, machine: Machine, probe: Probe, task: Task
    ) -> tuple[Estimate, str]:
        """Read one header, size the other files from it, and then read the chosen file's own."""
        wanted = offer.repo.variant(quant) if quant else None
        if wanted:
            offer.header(wanted, task)
        offer.settle_doubts(task)
        while offer.variants:
            try:
                if not offer.headers:
                    offer.header(min(offer.variants, key=lambda one: (len(one.files), "Q4_K" not in one.label)), task)
                header = offer.headers[wanted.label] if wanted else next(iter(offer.headers.values()))
                profile = self.profile(header, offer.name, probe)
                candidates = [
                    _exact(one.files[0].path, one.label, offer.headers[one.label], profile)
                    if one.label in offer.headers
                    else _sibling(one, header, profile)
                    for one in offer.variants
                ]
                estimate = self._estimate(header, profile, candidates, machine, probe)
                estimate = self._with_offered_projector(estimate, offer, wanted or offer.variants[0], probe, task)
                estimate = self._with_offered_drafter(estimate, offer, wanted or offer.variants[0], probe, task)
                if wanted:
                    return estimate, wanted.label
                best = offer.repo.variant(estimate.plan(self.constraints()).candidate.quant)
                if best.label in offer.headers:
                    return estimate, best.label
                offer.header(best, task)
            except NotAModel:
                continue
        raise NotAModel(
            tr("{repo} has GGUF files, but none of them is a model. Choose another repository.", repo=offer.name)
        )
