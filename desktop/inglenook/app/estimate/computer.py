"""This computer as the planner sees it: devices, free memory, budgets and speed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from inglenook.app.estimate.devices import DeviceReader
from inglenook.app.estimate.ledger import MemoryLedger
from inglenook.app.estimate.speeds import Speeds
from inglenook.app.estimate.unused_gpus import unused_gpus
from inglenook.app.load_options import LoadOptions
from inglenook.base.child import Child, ChildFailed
from inglenook.base.json_files import Cache, fingerprint
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.config.network import Network
from inglenook.config.settings import SettingsFile
from inglenook.engine.llama import kernels, native, vulkan
from inglenook.engine.llama.native import Backends
from inglenook.engine.probe.graphs import repacked_types
from inglenook.engine.probe.probe import Probe, probing, split_endpoint
from inglenook.gguf_format.header import Header
from inglenook.hardware.adapters import adapters, is_apple_silicon
from inglenook.hardware.devices import CPU, Device
from inglenook.hardware.machine import Memory, read_ram, usable_cores
from inglenook.hardware.nvidia import NvidiaDriver
from inglenook.planner import machines
from inglenook.planner.machines import OtherMachine
from inglenook.planner.params import GpuOptions, LoadParams, Tuning
from inglenook.planner.plans import DeviceBudget, Machine
from inglenook.planner.throughput import Throughput, throughput_from_bandwidth

COMMAND_PATIENCE_S = 7.0  # how long someone at a terminal waits for a timing
_BACKGROUND_PATIENCE_S = 120.0


def _cuda_problem() -> str:
    with suppress(ChildFailed), Child(timeout_s=30) as child:
        return child.call(Task(), native.load_problem, "cuda")
    return ""


class Computer:
    def __init__(
        self,
        cache_folder: Path,
        settings: SettingsFile,
        options: LoadOptions,
        network: Network,
        ledger: MemoryLedger,
        is_busy: Callable[[], bool],
        notify: Callable[[str], None],
    ) -> None:
        self._folder = cache_folder
        self._settings = settings
        self._options = options
        self._network = network
        self._ledger = ledger
        kernels.enable(settings.current.own_kernels)
        self.nvidia = NvidiaDriver()
        self.threads = options.threads or usable_cores()
        self.measured = Topic[bool]()  # predicted speeds have changed; True if the user asked for the timing
        self._reader = DeviceReader(Backends(options.rpc, settings.current.use_gpus), ledger, self.nvidia, notify)
        self._speeds = Speeds(cache_folder, self.threads, is_busy)

    @property
    def backends(self) -> Backends:
        return self._reader.backends

    @property
    def devices(self) -> list[Device]:
        """As last read, with what our models hold counted as free. The CPU is the first."""
        return self._reader.devices

    @contextmanager
    def probing(self, task: Task) -> Iterator[Probe]:
        for endpoint in self.backends.rpc:
            self._network.permit(split_endpoint(endpoint)[0])
        with probing(self._folder, self.backends, task) as probe:
            yield probe

    def read_devices(self, probe: Probe) -> list[Device]:
        devices = self._reader.read(probe)
        used = {gpu.name: gpu.vulkan_index for gpu in self.gpus if gpu.vulkan_index is not None}
        has_unused = any(gpu.vulkan_index is not None and gpu.shares_ram and gpu.name not in used for gpu in devices)
        vulkan.show_only(used if has_unused else {})
        return devices

    def free_on_cards(self) -> dict[str, int]:
        """Call it only while a model is on a GPU of this computer."""
        return self._reader.free_on_cards()

    def free_after(self, failed: LoadParams) -> dict[str, int]:
        """Read what each card has left, after a load has run out of memory."""
        return self._reader.free_on_cards() if self.backends.needed_for(dict(failed.gpus)).local_gpus else {}

    @property
    def gpus(self) -> list[Device]:
        """List those to use. As in llama.cpp, an integrated GPU is left alone where there is a card."""
        settings = self._settings.current
        wanted = [gpu for gpu in self.devices[1:] if gpu.name not in settings.unused_gpus]
        # Two back ends may each offer the same card.
        distinct = list({gpu.bus_id or gpu.name: gpu for gpu in reversed(wanted)}.values())[::-1]
        has_card = any(not (gpu.shares_ram or gpu.is_remote) for gpu in distinct)
        return [gpu for gpu in distinct if not (gpu.shares_ram and has_card)]

    def askable_gpus(self, probe: Probe) -> list[Device]:
        self.read_devices(probe)
        return [gpu for gpu in self.gpus if not (gpu.is_remote and self._reader.holds_worker)]

    def unused_cards(self) -> list[str]:
        """Name each GPU that the engine cannot use, with the reason and the way to enable it."""
        if not self._settings.current.use_gpus:
            return []
        seen = self.devices[1:]
        backends = native.built_backends()
        problem = _cuda_problem() if "cuda" in backends and all(gpu.backend != "CUDA" for gpu in seen) else ""
        cards = self.nvidia.cards()
        return unused_gpus(seen, backends, cards, adapters(), apple_silicon=is_apple_silicon(), cuda_problem=problem)

    def _tuning_key(self, header: Header) -> str:
        return fingerprint("tuning", native.build_id(), header.tensors, self.threads, [gpu.label for gpu in self.gpus])

    def tuning(self, header: Header) -> Tuning | None:
        return Cache(self._folder).get(self._tuning_key(header), Tuning)

    def keep_tuning(self, header: Header, tuning: Tuning) -> None:
        Cache(self._folder).put(self._tuning_key(header), tuning)

    def gpu_options(self, header: Header) -> GpuOptions | None:
        """None if they have not been timed."""
        return Cache(self._folder).get(fingerprint("gpu options", self._tuning_key(header)), GpuOptions)

    def keep_gpu_options(self, header: Header, options: GpuOptions) -> None:
        Cache(self._folder).put(fingerprint("gpu options", self._tuning_key(header)), options)

    def measure(self, task: Task, patience_s: float = _BACKGROUND_PATIENCE_S, *, again: bool = False) -> None:
        """Time the devices that need it. If that fails or takes too long, predictions stay rough."""
        with self.probing(task) as probe:
            cpu = self.read_devices(probe)[0]
        if self._speeds.measure(cpu, self.gpus, self.backends, task, patience_s, again=again):
            self.measured.publish(again)

    def measure_unknown_gpus(self, task: Task) -> None:
        """Only a timing tells whether such a GPU beats the CPU. If one is under way, nobody waits for it."""
        if self._speeds.untimed(self.gpus) and not self._speeds.is_measuring:
            self.measure(task, COMMAND_PATIENCE_S)

    def ram_bytes_per_s(self) -> float:
        return self._speeds.ram_bytes_per_s(self.devices[0])

    def learn(self, budget: DeviceBudget, measured_over_predicted: float) -> None:
        self._speeds.learn(budget, measured_over_predicted)

    def _given_bytes(self, device: Device) -> int | None:
        if device.name == CPU:
            return self._options.ram_bytes
        return dict(zip((gpu.name for gpu in self.gpus), self._options.vram_bytes, strict=False)).get(device.name)

    def cap_bytes(self, device: Device) -> int | None:
        if (given := self._given_bytes(device)) is not None:
            return given
        settings = self._settings.current
        return (settings.ram_cap_bytes if device.name == CPU else settings.vram_cap_bytes) or None

    def _budget(self, device: Device, throughput: Throughput) -> DeviceBudget:
        given = self._given_bytes(device) if self._options.describes_machine else None
        memory = device.memory if given is None else Memory(given, given)
        return DeviceBudget(device.name, device.label, memory, throughput, self.cap_bytes(device), device.shares_ram)

    def _gpu_budgets(self, cpu: Device, ram: Memory) -> tuple[DeviceBudget, ...]:
        options = self._options
        budgets = []
        for gpu in self.gpus:
            budget = self._budget(gpu, self._speeds.of_gpu(gpu, cpu))
            if gpu.shares_ram:
                told = (
                    one.own_bytes for one in adapters() if one.name == gpu.label or one.bus_id == (gpu.bus_id or None)
                )
                budget = replace(budget, own_bytes=machines.set_aside_bytes(gpu.memory, ram, max(told, default=0)))
            if options.bandwidth_gbs:
                budget = replace(budget, throughput=throughput_from_bandwidth(options.bandwidth_gbs, gpu.label))
            budgets.append(budget)
        for size in options.vram_bytes[len(budgets) :] if options.describes_machine else ():
            budgets.append(machines.described_card(len(budgets), Memory(size, size), options.bandwidth_gbs))
        usable = [gpu for gpu in budgets if gpu.limit_bytes]
        return tuple(sorted(usable, key=lambda gpu: (gpu.is_remote, gpu.throughput.kernel.decode_s_per_byte)))

    def _ram_budget(self, cpu: Device, ram: Memory, gpus: tuple[DeviceBudget, ...]) -> DeviceBudget:
        held = self._ledger.held
        ours = held[CPU] + sum(max(0, held[gpu.name] - gpu.own_bytes) for gpu in gpus if gpu.shares_ram)
        memory = machines.with_working_set(replace(ram, free_bytes=ram.free_bytes + ours), gpus)
        bandwidth_gbs = None if gpus else self._options.bandwidth_gbs
        throughput = machines.described_cpu(bandwidth_gbs) if bandwidth_gbs else self._speeds.of_cpu(cpu)
        return self._budget(replace(cpu, memory=memory), throughput)

    def machine(self, probe: Probe, other: OtherMachine | None = None) -> Machine:
        """Describe this computer as if none of our models were loaded, or another one. It waits for no timing."""
        if self._options.unified_bytes:
            return machines.described_mac(self._options.unified_bytes, bandwidth_gbs=self._options.bandwidth_gbs)
        cpu = self.read_devices(probe)[0]
        ram = read_ram()
        gpus = self._gpu_budgets(cpu, ram)
        here = Machine(self._ram_budget(cpu, ram, gpus), gpus, self.threads, repacked_types=repacked_types())
        return machines.described_machine(other, here) if other else here
