"""RAM and cores, as far as this process may use them."""

import math
import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from inglenook.base.i18n import tr
from inglenook.base.units import GIB
from inglenook.hardware.cores import fast_cores, physical_cores, read_text

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_ASSUMED_RAM_BYTES = 8 * GIB
# psutil raises these where Windows has its performance counters off, or a new macOS has changed a system call.
READING_ERRORS = (OSError, RuntimeError, psutil.Error)


@dataclass(frozen=True)
class Memory:
    total_bytes: int
    free_bytes: int
    is_known: bool = True  # false if the system would not say what is free, and half is assumed
    compressible_bytes: int = 0  # on macOS: what programs hold that is neither wired nor compressed already

    @property
    def used_bytes(self) -> int:
        return self.total_bytes - self.free_bytes


def _groups(controller: str, root: Path, membership: Path) -> list[Path]:
    """List this process's control groups and their ancestors, since a limit on any of them binds."""
    groups = []
    for line in read_text(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            groups += [root / controllers / folder for folder in (own, *own.parents)]
    return groups


def _unread_ram() -> Memory:
    total = 0
    if sys.platform != "win32":
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    total = total or _ASSUMED_RAM_BYTES
    return Memory(total, total // 2, is_known=False)


def read_ram(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> Memory:
    try:
        system = psutil.virtual_memory()
    except READING_ERRORS:
        return _unread_ram()
    total = system.total
    free = system.available
    for group in _groups("memory", root, membership):
        limit = read_text(group / "memory.max") or read_text(group / "memory.limit_in_bytes")
        if not limit.isdigit() or int(limit) >= system.total:
            continue
        used = int(read_text(group / "memory.current") or read_text(group / "memory.usage_in_bytes") or 0)
        counts = dict(line.split() for line in read_text(group / "memory.stat").splitlines())
        # Cached files count as used, yet the kernel gives them up on demand.
        cached = sum(int(counts.get(f"total_{name}", counts.get(name, 0))) for name in ("inactive_file", "active_file"))
        total = min(total, int(limit))
        free = min(free, max(0, int(limit) - used + cached))
    compressible = 0
    if sys.platform == "darwin":
        compressible = system.active
    return Memory(total, min(free, total), compressible_bytes=compressible)


def usable_cores(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP, *, slow_too: bool = False) -> int:
    """Count the fast cores, or all, that affinity and a container's quota leave to this process."""
    cores = physical_cores() if slow_too else fast_cores()
    for group in _groups("cpu", root, membership):
        quota, _, period = read_text(group / "cpu.max").partition(" ")
        if not quota:
            quota = read_text(group / "cpu.cfs_quota_us")
            period = read_text(group / "cpu.cfs_period_us")
        if quota.isdigit() and period.isdigit():
            cores = min(cores, max(1, math.floor(int(quota) / int(period))))
    return cores


def system_name() -> str:
    system = f"{platform.system()} {platform.release()}"
    return tr("{system} on {machine}", system=system, machine=platform.machine())


def resident_bytes() -> int:
    """Return the RAM that this process holds now; 0 if the system would not say."""
    try:
        return psutil.Process().memory_info().rss
    except READING_ERRORS:
        return 0
