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


def linux_fast_cores(allowed: set[int], devices: Path = _DEVICES) -> int:
    def read(cpu: int, name: str) -> str:
        return read_text(devices / f"system/cpu/cpu{cpu}/{name}")

    # Intel's hybrid processors list their performance cores. Others rate each core, the fastest at 1024.
    fast = allowed & _cpu_list(read_text(devices / "cpu_core/cpus"))
    if not fast:
        capacities = {cpu: int(read(cpu, "cpu_capacity") or 0) for cpu in allowed}
        fast = {cpu for cpu, capacity in capacities.items() if capacity >= 0.6 * max(capacities.values())}
    return len({read(cpu, "topology/thread_siblings_list") or cpu for cpu in fast})


def windows_fast_cores(records: bytes) -> int:
    """Count the cores of the highest efficiency class, in what GetLogicalProcessorInformationEx returned."""
    classes = []
    offset = 0
    while offset < len(records):
        _, size, _, efficiency_class = struct.unpack_from("<IIBB", records, offset)
        classes.append(efficiency_class)
        offset += size or len(records)
    return classes.count(max(classes, default=0))


def _system_fast_cores() -> int:
    if sys.platform == "win32":
        ask = ctypes.windll.kernel32.GetLogicalProcessorInformationEx
        size = ctypes.c_ulong()
        ask(_PROCESSOR_CORE, None, ctypes.byref(size))
        records = ctypes.create_string_buffer(size.value)
        return windows_fast_cores(records.raw) if ask(_PROCESSOR_CORE, records, ctypes.byref(size)) else 0
    elif sys.platform == "darwin":  # noqa: RET505  # mypy follows only a chain of platforms
        count = ctypes.c_int()
        size = ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
        name = b"hw.perflevel0.physicalcpu"
        ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t(0))
        return count.value
    elif sys.platform == "linux":
        return linux_fast_cores(set(allowed_cpus()))
    else:
        return 0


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
    return min(len(allowed_cpus()), _system_fast_cores() or physical_cores())
