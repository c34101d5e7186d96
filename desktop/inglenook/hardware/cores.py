"""The processor's cores. Threads wait for each other at every operation, so a slow core can hold back the fast ones."""

import ctypes
import os
import struct
import sys
from pathlib import Path

import psutil

_DEVICES = Path("/sys/devices")
_PROCESSOR_CORE = 0  # Windows' RelationProcessorCore


def read_text(path: Path) -> str:
    """Return nothing for a file that this system lacks."""
    try:
        return path.read_text(encoding="utf-8").strip()
    except OSError:
        return ""


def _cpu_list(text: str) -> set[int]:
    """Read Linux's way of writing a set, as in 0-11,16."""
    spans = (span.partition("-") for span in text.split(",") if span)
    return {cpu for first, _, last in spans for cpu in range(int(first), int(last or first) + 1)}


def linux_fast_cores(allowed: set[int], devices: Path = _DEVICES) -> list[set[int]]:
    """List the fast cores, each as its logical ones."""

    def read(cpu: int, name: str) -> str:
        return read_text(devices / f"system/cpu/cpu{cpu}/{name}")

    # Intel's hybrid processors list their performance cores. Others rate each core, the fastest at 1024.
    fast = allowed & _cpu_list(read_text(devices / "cpu_core/cpus"))
    if not fast:
        capacities = {cpu: int(read(cpu, "cpu_capacity") or 0) for cpu in allowed}
        fast = {cpu for cpu, capacity in capacities.items() if capacity >= 0.6 * max(capacities.values())}
    cores: dict[object, set[int]] = {}
    for cpu in fast:
        cores.setdefault(read(cpu, "topology/thread_siblings_list") or cpu, set()).add(cpu)
    return list(cores.values())


def windows_fast_cores(records: bytes) -> list[set[int]]:
    """List the cores of the highest efficiency class, in what GetLogicalProcessorInformationEx returned."""
    by_class: dict[int, list[set[int]]] = {}
    offset = 0
    while offset < len(records):
        _, size, _, efficiency_class, mask, group = struct.unpack_from("<IIBB22xQH", records, offset)
        by_class.setdefault(efficiency_class, []).append({64 * group + bit for bit in range(64) if mask >> bit & 1})
        offset += size or len(records)
    return by_class.get(max(by_class, default=0), [])


def _system_fast_cores() -> list[set[int]]:
    if sys.platform == "win32":
        ask = ctypes.windll.kernel32.GetLogicalProcessorInformationEx
        size = ctypes.c_ulong()
        ask(_PROCESSOR_CORE, None, ctypes.byref(size))
        records = ctypes.create_string_buffer(size.value)
        return windows_fast_cores(records.raw) if ask(_PROCESSOR_CORE, records, ctypes.byref(size)) else []
    elif sys.platform == "darwin":  # noqa: RET505  # mypy follows only a chain of platforms
        count = ctypes.c_int()
        size = ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
        name = b"hw.perflevel0.physicalcpu"
        ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t(0))
        logical = os.cpu_count() or 1  # Apple's chips number their fast cores last, and have one thread to a core
        return [{cpu} for cpu in range(logical - count.value, logical)]
    elif sys.platform == "linux":
        return linux_fast_cores(set(allowed_cpus()))
    else:
        return []


def allowed_cpus() -> list[int]:
    """List the logical cores that this process may run on. macOS has no affinity."""
    if sys.platform == "darwin":
        return list(range(os.cpu_count() or 1))
    else:  # noqa: RET505  # mypy follows only a chain of platforms
        return psutil.Process().cpu_affinity()


def physical_cores() -> int:
    allowed = len(allowed_cpus())
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def fast_cores() -> int:
    """Count physical cores, leaving out efficiency cores."""
    return min(len(allowed_cpus()), len(_system_fast_cores()) or physical_cores())


def cpus_for(threads: int) -> list[int]:
    """List the logical cores that so many threads are meant for: those of the fast cores, unless they are too few."""
    allowed = allowed_cpus()
    fast = [own for core in _system_fast_cores() if (own := core.intersection(allowed))]
    has_slow_cores = len(fast) < physical_cores()
    return sorted(set().union(*fast)) if has_slow_cores and threads <= len(fast) else allowed
