"""The engine's devices and their free memory, as it would be with none of our models loaded."""

import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from inglenook.app.estimate.ledger import MemoryLedger
from inglenook.base.child import ChildFailed
from inglenook.base.i18n import tr
from inglenook.base.units import GIB
from inglenook.engine.llama.native import Backends
from inglenook.engine.probe import dry_load
from inglenook.engine.probe.probe import Probe
from inglenook.hardware.devices import CPU, Device
from inglenook.hardware.machine import Memory
from inglenook.hardware.nvidia import NvidiaCard, NvidiaDriver
from inglenook.hardware.windows_gpus import windows_cards

_READING_LASTS_S = 10
_MOST_SCRATCH_BYTES = GIB
_IS_WINDOWS = sys.platform == "win32"


def _is_local_gpu(device: Device) -> bool:
    return device.name != CPU and not device.is_remote


def counting_other_programs(gpu: Device, nvidia: Sequence[NvidiaCard], by_name: Mapping[str, Memory]) -> Device:
    """On Windows, what Vulkan calls free is this process's budget. Past what is truly free, it pages in silence."""
    if gpu.shares_ram or not _is_local_gpu(gpu):
        return gpu
    told = next((card.memory for card in nvidia if card.bus_id == gpu.bus_id), None) or by_name.get(gpu.label)
    free_bytes = min(gpu.memory.free_bytes, told.free_bytes) if told else gpu.memory.free_bytes
    return replace(gpu, memory=replace(gpu.memory, free_bytes=free_bytes))


class DeviceReader:
    def __init__(
        self, backends: Backends, ledger: MemoryLedger, nvidia: NvidiaDriver, notify: Callable[[str], None]
    ) -> None:
        self.backends = backends
        self.devices: list[Device] = []  # as last read; the CPU first
        self._ledger = ledger
        self._nvidia = nvidia
        self._notify = notify
        self._read_at = 0.0
        # What each GPU's driver holds for this process beyond our buffers. Empty until we have used a GPU.
        self._scratch_bytes: dict[str, int] = {}
        self._lock = threading.Lock()  # one reading at a time
        ledger.changed.subscribe(self._note_scratch)

    @property
    def holds_worker(self) -> bool:
        """An RPC worker serves one client at a time, so no probe can reach it while our model is on it."""
        return any(device.is_remote and device.name in self._ledger.held for device in self.devices)

    def read(self, probe: Probe) -> list[Device]:
        """A reading in a child is kept for a while. Once this process uses a card, reading that one costs nothing."""
        if self._scratch_bytes:
            self.free_on_cards()
        with self._lock:
            if not self.devices or (time.monotonic() - self._read_at > _READING_LASTS_S and not self.holds_worker):
                self.devices = [self._without_ours(device) for device in self._truly_free(self._read_now(probe))]
                self._read_at = time.monotonic()
            return self.devices

    def free_on_cards(self) -> dict[str, int]:
        """Read what each card has left, in this process: call it only once a load has woken the drivers."""
        cards = {gpu.name: gpu for gpu in self._read_here() if _is_local_gpu(gpu)}
        with self._lock:
            # Against the older reading, what another program has taken since would count as our scratch memory.
            self.devices = [self._without_ours(cards[old.name]) if old.name in cards else old for old in self.devices]
        return {name: card.memory.free_bytes for name, card in cards.items() if not card.shares_ram}

    def _truly_free(self, devices: list[Device]) -> list[Device]:
        if not _IS_WINDOWS or not any(map(_is_local_gpu, devices)):
            return devices
        nvidia = self._nvidia.cards()
        are_all_known = {gpu.bus_id for gpu in devices if _is_local_gpu(gpu) and not gpu.shares_ram} <= {
            card.bus_id for card in nvidia
        }
        by_name = {} if are_all_known else windows_cards()
        return [counting_other_programs(device, nvidia, by_name) for device in devices]

    def _read_here(self) -> list[Device]:
        return self._truly_free(dry_load.list_devices(Backends()))

    def _read_now(self, probe: Probe) -> list[Device]:
        if self._scratch_bytes:
            # The drivers have proved safe, and a child would count a CUDA context of its own besides ours.
            workers = probe.devices(replace(self.backends, local_gpus=False))[1:]
            here = {device.name: device for device in dry_load.list_devices(Backends())}
            # A device that is hidden from this process keeps its earlier reading.
            return [*(here.get(old.name, old) for old in self.devices if not old.is_remote), *workers]
        try:
            return probe.devices(self.backends)
        except ChildFailed as failure:
            if self.backends.rpc or not self.backends.local_gpus:
                raise
            self._notify(tr("{problem} Models run on the CPU for now. Update the graphics driver.", problem=failure))
            self.backends = replace(self.backends, local_gpus=False)
            return probe.devices(self.backends)

    def _without_ours(self, device: Device) -> Device:
        total = device.memory.total_bytes
        ours = self._ledger.held[device.name] + self._scratch_bytes.get(device.name, 0)
        return replace(device, memory=Memory(total, min(total, device.memory.free_bytes + ours)))

    def _note_scratch(self, grew: bool) -> None:
        """Whatever else a GPU lost during our own load is the driver's scratch memory, and is ours too."""
        held = self._ledger.held
        before = {gpu.name: gpu.memory.free_bytes for gpu in self.devices if _is_local_gpu(gpu)}
        if not (self._scratch_bytes or held.keys() & before.keys()):
            return
        for gpu in self._read_here():
            if gpu.name in before:
                lost = before[gpu.name] - gpu.memory.free_bytes - held[gpu.name]
                # An unload may come long after the last reading, so it can only give scratch memory back.
                most = _MOST_SCRATCH_BYTES if grew else self._scratch_bytes.get(gpu.name, 0)
                self._scratch_bytes[gpu.name] = min(max(lost, 0), most)
