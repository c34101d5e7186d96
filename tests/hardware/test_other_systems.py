"""Windows and macOS, as stand-ins that follow their documented interfaces."""

import ctypes
import struct
from types import SimpleNamespace

import pytest

from inglenook.app.estimate.devices import counting_other_programs
from inglenook.app.estimate.unused_gpus import unused_gpus
from inglenook.base.units import GIB
from inglenook.engine.decode.governor import threads_for
from inglenook.engine.decode.speculation import StepCosts
from inglenook.engine.decode.tuning import thread_counts
from inglenook.hardware import contention, cores
from inglenook.hardware.devices import Device
from inglenook.hardware.machine import Memory
from inglenook.hardware.memory_pressure import is_short_on_macos, is_short_on_windows
from inglenook.hardware.nvidia import NvidiaCard
from inglenook.hardware.windows_gpus import CounterItem, memory_by_name, windows_cards

NOT_FOUND = -2005270526  # DXGI_ERROR_NOT_FOUND
MORE_DATA = -2147481646  # PDH_MORE_DATA


class ComObject:
    """A pointer to a table of functions, each of which takes the object first."""

    def __init__(self, methods):
        self.releases = 0
        methods = methods | {2: (1, self._release)}
        self._functions = {
            place: ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * count)(function)
            for place, (count, function) in methods.items()
        }
        addresses = (ctypes.cast(self._functions.get(place), ctypes.c_void_p) for place in range(14))
        self._table = (ctypes.c_void_p * 14)(*addresses)
        self._pointer = ctypes.c_void_p(ctypes.addressof(self._table))
        self.address = ctypes.addressof(self._pointer)

    def _release(self, _):
        self.releases += 1
        return 0


def adapter(name, video_bytes, luid):
    # DXGI_ADAPTER_DESC1 on 64 bits: the name, four ids, three sizes, the LUID's low and high parts, and flags.
    record = struct.pack("<256s4I3QIiI", name.encode("utf-16-le"), 0, 0, 0, 0, video_bytes, 0, 0, luid, 0, 0)
    return ComObject({10: (2, lambda _, target: ctypes.memmove(target, record, len(record)) and 0)})


def dxgi_with(adapters):
    def enumerate_adapters(_, number, target):
        if (number or 0) >= len(adapters):
            return NOT_FOUND
        ctypes.c_void_p.from_address(target).value = adapters[number or 0].address
        return 0

    def create(_, target):
        target.contents.value = factory.address
        return 0

    factory = ComObject({12: (3, enumerate_adapters)})
    return SimpleNamespace(CreateDXGIFactory1=create, factory=factory)


def pdh_with(used, status=0):
    items = (CounterItem * len(used))(*(CounterItem(name, 0, size) for name, size in used.items()))

    def read(_counter, _format, size, count, buffer):
        size.contents.value, count.contents.value = ctypes.sizeof(items), len(items)
        return MORE_DATA if buffer is None else ctypes.memmove(buffer, items, ctypes.sizeof(items)) and 0

    calls = dict.fromkeys(("PdhOpenQueryW", "PdhCollectQueryData", "PdhCloseQuery"), lambda *_: 0)
    return SimpleNamespace(**calls, PdhAddEnglishCounterW=lambda *_: status, PdhGetFormattedCounterArrayW=read)


def test_windows_tells_what_all_programs_hold_of_each_card():
    adapters = [adapter("AMD Radeon RX 7600", 8 * GIB, 0xD3A2), adapter("Microsoft Basic Render Driver", 0, 0xE1)]
    dxgi, used = dxgi_with(adapters), {"luid_0x00000000_0x0000D3A2_phys_0": 5 * GIB}
    assert memory_by_name(dxgi, pdh_with(used)) == {"AMD Radeon RX 7600": Memory(8 * GIB, 3 * GIB)}
    assert [one.releases for one in (*adapters, dxgi.factory)] == [1, 1, 1]
    assert memory_by_name(dxgi, pdh_with(used, status=1)) == {}
    assert all(memory.free_bytes <= memory.total_bytes for memory in windows_cards().values())


def test_a_card_has_the_least_of_its_budget_and_what_is_truly_free():
    card = Device("Vulkan0", "RTX 4060", "Vulkan", Memory(8 * GIB, 7 * GIB), bus_id="0000:01:00.0")

    def free(nvidia=(), dxgi=None):
        return counting_other_programs(card, nvidia, {"RTX 4060": dxgi} if dxgi else {}).memory.free_bytes

    assert free([NvidiaCard("NVIDIA", card.bus_id, Memory(8 * GIB, 2 * GIB))]) == 2 * GIB
    assert (free(dxgi=Memory(8 * GIB, 3 * GIB)), free(dxgi=Memory(8 * GIB, 8 * GIB)), free()) == (
        3 * GIB,
        7 * GIB,
        7 * GIB,
    )


@pytest.mark.parametrize(("level", "is_short"), [(1, False), (2, False), (4, True)])
def test_macos_is_short_of_memory_when_it_says_so(level, is_short):
    def sysctlbyname(name, value, *_):
        value.contents.value = level
        return name != b"kern.memorystatus_vm_pressure_level"

    assert is_short_on_macos(SimpleNamespace(sysctlbyname=sysctlbyname)) == is_short


@pytest.mark.parametrize(("load", "is_short"), [(85, False), (98, True)])
def test_windows_is_short_of_memory_when_it_says_so(load, is_short):
    def status(record):
        record.contents.load_percent = load
        return record.contents.length == 64

    assert is_short_on_windows(SimpleNamespace(GlobalMemoryStatusEx=status)) == is_short


def core_records(fast, efficient):
    """SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX for cores: the fast ones come first, with two threads each."""
    masks = [(1, 3 << 2 * core) for core in range(fast)] + [(0, 1 << 2 * fast + core) for core in range(efficient)]
    return b"".join(struct.pack("<IIBB20xHQH6x", 0, 48, 0, kind, 1, mask, 0) for kind, mask in masks)


def test_the_governor_watches_the_fast_cores_that_it_runs_on(monkeypatch):
    monkeypatch.setattr(cores, "_system_fast_cores", lambda: cores.windows_fast_cores(core_records(6, 8)))
    monkeypatch.setattr(cores, "allowed_cpus", lambda: list(range(20)))
    monkeypatch.setattr(cores, "physical_cores", lambda: 14)
    assert (cores.cpus_for(6), cores.cpus_for(14)) == (list(range(12)), list(range(20)))
    clock = SimpleNamespace(perf_counter=lambda: now, process_time=lambda: 0)
    monkeypatch.setattr(contention, "time", clock)
    monkeypatch.setattr(contention, "_thread_s", lambda _: 0)
    monkeypatch.setattr(contention, "_busy_s", lambda cpus: now * len(busy & set(cpus)))
    for busy, threads in (({*range(8)}, 4), ({*range(12, 20)}, 6)):  # noqa: B007
        now = 0
        meter = contention.ContentionMeter(6)
        now = 1
        assert threads_for(meter.read(), 6, in_background=False) == threads


def test_a_laptop_with_two_fast_cores_races_all_ten():
    assert {2, 10} <= set(thread_counts(len(cores.windows_fast_cores(core_records(2, 8))), 10))


def test_the_step_that_compiles_a_pipeline_is_not_taken_for_its_cost():
    costs = StepCosts(compiles_at_first_use=True)
    for drafted, seconds in ((0, 0.9), (0, 0.01), (3, 0.8), (3, 0.012)):
        costs.note(drafted, seconds)
    assert (costs.plain_s, costs.of(3)) == (0.01, pytest.approx(1.2))


def test_a_missing_cublas_is_not_blamed_on_the_driver():
    card = NvidiaCard("RTX 4060", "0000:01:00.0", Memory(8 * GIB, 8 * GIB))
    problem = "libcublas.so.13: cannot open shared object file"
    (notice,) = unused_gpus([], ("cpu", "cuda"), [card], [], apple_silicon=False, cuda_problem=problem)
    assert (problem in notice, "driver" in notice) == (True, False)
