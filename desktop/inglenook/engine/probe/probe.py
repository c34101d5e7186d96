"""The probe: a short-lived child that touches anything new first, since llama.cpp aborts on bad input."""

import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ParamSpec, TypeVar

from inglenook.base.child import Child, ChildFailed, Reporting
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import Cache, fingerprint
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import GIB
from inglenook.config.settings import ImageDetail
from inglenook.engine.llama import kernels, native
from inglenook.engine.llama.handles import CardFull
from inglenook.engine.llama.native import Backends
from inglenook.engine.probe import calibration, dry_drafter, dry_load, profiling, quantize
from inglenook.engine.probe.stub_gguf import write_stub_gguf
from inglenook.gguf_format.drafters import check_drafter
from inglenook.gguf_format.header import BadModelFile, Header, read_header, shard_names
from inglenook.hardware.devices import Device
from inglenook.planner.cpu_speed import CpuTiming
from inglenook.planner.drafter import DrafterNeeds
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.params import DeviceUse, DrafterParams, LoadParams
from inglenook.planner.projector import ProjectorNeeds
from inglenook.planner.speculation import SpeculationSupport
from inglenook.planner.throughput import GpuTiming

P = ParamSpec("P")
R = TypeVar("R")
Failure = Callable[[ChildFailed], UserError]

# Raise this when a change here makes stored answers wrong.
_METHOD = 2


def split_endpoint(endpoint: str) -> tuple[str, int]:
    host, _, port = endpoint.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise UserError(
            tr("“{endpoint}” is not an RPC worker's address. Write it like 127.0.0.1:50052.", endpoint=endpoint)
        )
    return host, int(port)


def _share_kernels_switch(child: Child, task: Task) -> None:
    """A new child has our kernels on."""
    if not native.own_kernels_enabled():
        child.call(task, kernels.enable, False)


class Probe:
    """Serves one piece of work. Its answers are cached, so often no child is started at all."""

    def __init__(self, cache: Cache, backends: Backends, task: Task, child: Child, scratch: Path) -> None:
        self._cache = cache
        self._backends = backends
        self._task = task
        self._child = child
        self._scratch = scratch

    def _ask(self, failure: Failure, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """If the child dies, raise what `failure` makes of the cause."""
        try:
            _share_kernels_switch(self._child, self._task)
            return self._child.call(self._task, function, *args, **kwargs)
        except ChildFailed as cause:
            raise failure(cause) from None

    def _cached(self, kind: type[R], key: tuple[object, ...], make: Callable[[], R]) -> R:
        return self._cache.get_or_make(_cache_key(kind, key), kind, make)

    def devices(self, backends: Backends) -> list[Device]:
        if not (backends.rpc or (backends.local_gpus and native.has_gpu_backend())):
            return dry_load.list_devices(backends)  # there is no driver to fear
        for endpoint in backends.rpc:
            try:
                socket.create_connection(split_endpoint(endpoint), timeout=5).close()
            except OSError as error:
                raise UserError(
                    tr(
                        "No RPC worker answers at {endpoint} ({error}). Start it, or leave out --rpc.",
                        endpoint=endpoint,
                        error=error,
                    )
                ) from None
        return self._ask(_found_no_devices, dry_load.list_devices, backends)

    def header(self, path: Path) -> Header:
        """Read a model's header once. Stepping over a large tokenizer takes an eighth of a second."""
        try:
            stats = [path.with_name(name).stat() for name in shard_names(path.name)]
        except OSError:
            return read_header(path)  # it names what is missing
        stamps = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        return self._cached(Header, (str(path), stamps), lambda: read_header(path))

    def profile(
        self, header: Header, name: str, base: LoadParams, gpus: Sequence[Device], *, experts_in_ram: bool = False
    ) -> ModelProfile:
        """With `experts_in_ram`, only the placements that keep experts there are sized.

        While a card is too full to be asked, the GPUs' buffers are taken to be like the CPU's.
        """

        def make() -> ModelProfile:
            self._task.report(Stage.SIZING)
            names = tuple(gpu.name for gpu in gpus)
            setup = profiling.Setup(header, name, base, names, self._backends.needed_for(names), experts_in_ram)
            return self._ask(_aborted(name), profiling.make_profile, setup, self._scratch, Reporting())

        key = (*_shape(header), replace(base, threads=1), [(gpu.name, gpu.label) for gpu in gpus], experts_in_ram)
        try:
            return self._cached(ModelProfile, key, make)
        except CardFull:
            return self.profile(header, name, base, (), experts_in_ram=experts_in_ram)

    def speculation_support(self, header: Header, profile: ModelProfile) -> SpeculationSupport:
        """Only a recurrent model, or one with a multi-token-prediction layer, needs to be asked about."""
        is_recurrent = any(cache.kind == "recurrent" for cache in profile.caches["f16"])
        if not (is_recurrent or header.number("nextn_predict_layers")):
            return SpeculationSupport()

        def make() -> SpeculationSupport:
            unused = profile.unused_tensors
            try:
                return self._ask(_aborted(tr("the model")), dry_load.speculation_support, header, unused, self._scratch)
            except BadModelFile:  # it still runs, one token at a time
                return SpeculationSupport()

        return self._cached(SpeculationSupport, _shape(header), make)

    def projector_needs(self, header: Header, file: str, detail: ImageDetail, gpus: Sequence[Device]) -> ProjectorNeeds:
        """Dry-load a projector that may not be here, on the CPU and on each GPU of this computer."""
        local = [gpu for gpu in gpus if not gpu.is_remote]
        names = [gpu.name for gpu in local]
        name = Path(file).name

        def make() -> ProjectorNeeds:
            backends = self._backends.needed_for(names)
            return self._ask(
                _aborted(name), dry_load.projector_needs, header, name, detail, names, backends, self._scratch
            )

        key = (*_shape(header), header.file_bytes, detail, [(gpu.name, gpu.label) for gpu in local])
        try:
            return replace(self._cached(ProjectorNeeds, key, make), file=file)
        except CardFull:
            return self.projector_needs(header, file, detail, ())

    def drafter_needs(self, model: Header, header: Header, file: str, *, is_here: bool) -> DrafterNeeds:
        """Dry-load a drafter, whose header is `header`, beside its model. This refuses a pair that does not work."""
        params = DrafterParams(file, check_drafter(header, model, Path(file).name))
        stat = Path(file).stat() if is_here else None

        def clash(cause: ChildFailed) -> UserError:
            return BadModelFile(
                tr(
                    "The engine cannot run {file} beside this model ({cause}). Get the drafter that goes with it.",
                    file=params.name,
                    cause=cause,
                )
            )

        def make() -> DrafterNeeds:
            return self._ask(clash, dry_drafter.drafter_needs, model, header, params, is_here, self._scratch)

        key = (*_shape(model), *_shape(header), file, stat and (stat.st_size, stat.st_mtime_ns))
        return self._cached(DrafterNeeds, key, make)

    def check_header(self, header: Header, params: LoadParams) -> dict[str, DeviceUse]:
        """Dry-load a model that may not be here, exactly as planned."""
        backends = self._backends.needed_for(dict(params.gpus))

        def make() -> dict[str, DeviceUse]:
            return self._ask(_aborted(tr("the model")), dry_load.check_header, header, params, backends, self._scratch)

        return self._cached(dict[str, DeviceUse], (*_shape(header), params, backends), make)

    def check_load(self, path: Path, params: LoadParams) -> dict[str, DeviceUse]:
        """Dry-load the file itself, exactly as planned. `CardFull` is raised only for a file that the CPU can load."""
        stat = path.stat()
        backends = self._backends.needed_for(dict(params.gpus))
        key = (str(path), stat.st_size, stat.st_mtime_ns, params, backends)

        def make() -> dict[str, DeviceUse]:
            self._task.report(Stage.CHECKING_FILE)
            return self._ask(_aborted(path.name), dry_load.check_load, path, params, backends)

        try:
            return self._cached(dict[str, DeviceUse], key, make)
        except CardFull:
            self.check_load(path, replace(params, gpus=(), cpu_expert_layers=0))
            raise

    def quantized_types(self, header: Header, name: str, quant: str) -> dict[str, str]:
        def make() -> dict[str, str]:
            path = self._scratch / f"{fingerprint(header.tensors)}.gguf"
            if not path.exists():
                write_stub_gguf(header, path)
            return self._ask(_aborted(name), quantize.quantized_types, path, quant)

        return self._cached(dict[str, str], (header.architecture, header.tensors, quant), make)


def _cache_key(kind: type, key: tuple[object, ...]) -> str:
    return fingerprint(_METHOD, native.build_id(), kind.__name__, key)


def _shape(header: Header) -> tuple[object, ...]:
    own = {key: value for key, value in header.metadata.items() if key.startswith(f"{header.architecture}.")}
    return own, header.vocabulary_size, header.tensors


def _found_no_devices(cause: ChildFailed) -> UserError:
    return ChildFailed(tr("The engine failed while it looked for devices ({cause}).", cause=cause))


def _aborted(name: str) -> Failure:
    return lambda cause: BadModelFile(
        tr(
            "The engine gave up on {name} ({cause}). The file may be damaged: download it again.",
            name=name,
            cause=cause,
        )
    )


@contextmanager
def probing(cache_folder: Path, backends: Backends, task: Task) -> Iterator[Probe]:
    cache_folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=cache_folder) as scratch,
        Child(timeout_s=90, max_bytes=6 * GIB) as child,
    ):
        yield Probe(Cache(cache_folder), backends, task, child, Path(scratch))


def time_cpu_in_child(threads: int, patience_s: float, task: Task) -> CpuTiming:
    with Child(timeout_s=patience_s) as child:
        _share_kernels_switch(child, task)
        # The rest of the time is for starting, and for the round that is under way.
        return child.call(task, calibration.time_cpu, threads, patience_s / 2)


def time_gpu_in_child(name: str, backends: Backends, patience_s: float, task: Task) -> GpuTiming:
    with Child(timeout_s=patience_s) as child:
        return child.call(task, calibration.time_gpu, name, backends)


def quantize_in_child(source: Path, target: Path, quant: str, threads: int, task: Task) -> None:
    with Child(timeout_s=1800) as child:
        try:
            child.call(task, quantize.quantize, source, target, quant, threads, Reporting())
        except ChildFailed as cause:
            raise UserError(
                tr("Quantizing to {quant} failed ({cause}). Try another quantization.", quant=quant, cause=cause)
            ) from None
