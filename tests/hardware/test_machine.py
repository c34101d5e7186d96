import struct
import sys
from types import SimpleNamespace

import pytest

from inglenook.base.units import GIB, MIB
from inglenook.hardware import cores
from inglenook.hardware.adapters import Adapter, linux_adapters
from inglenook.hardware.cores import linux_fast_cores, windows_fast_cores
from inglenook.hardware.machine import Memory, read_ram, usable_cores

V2 = {
    "self": "0::/box/app",
    "box/memory.max": str(GIB),
    "box/memory.current": str(600 * MIB),
    "box/memory.stat": f"anon 1\ninactive_file {60 * MIB}\nactive_file {40 * MIB}",
    "box/app/memory.max": "max",
    "box/cpu.max": "150000 100000",
}
V1 = {
    "self": "4:memory:/\n3:cpu,cpuacct:/",
    "memory/memory.limit_in_bytes": str(GIB),
    "memory/memory.usage_in_bytes": str(600 * MIB),
    "memory/memory.stat": f"total_inactive_file {100 * MIB}",
    "cpu,cpuacct/cpu.cfs_quota_us": "100000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def test_linux_leaves_out_intels_efficiency_cores(tmp_path):
    """Six cores with two threads each, and eight efficiency cores."""
    siblings = {f"system/cpu/cpu{n}/topology/thread_siblings_list": str(n // 2 if n < 12 else n) for n in range(20)}
    write_files(tmp_path, siblings)
    assert len(linux_fast_cores(set(range(20)), tmp_path)) == 14
    write_files(tmp_path, {"cpu_core/cpus": "0-11"})
    assert len(linux_fast_cores(set(range(20)), tmp_path)) == 6
    assert len(linux_fast_cores({12, 13, 14}, tmp_path)) == 3


def test_linux_leaves_out_the_little_cores_of_arm(tmp_path):
    capacities = (400, 400, 400, 400, 870, 1024)
    write_files(tmp_path, {f"system/cpu/cpu{n}/cpu_capacity": str(one) for n, one in enumerate(capacities)})
    assert len(linux_fast_cores(set(range(6)), tmp_path)) == 2


@pytest.mark.parametrize(("classes", "fast"), [([1] * 6 + [0] * 8, 6), ([0] * 8, 8)])
def test_windows_leaves_out_efficiency_cores(classes, fast):
    records = b"".join(struct.pack("<IIBB38x", 0, 48, 1, efficiency_class) for efficiency_class in classes)
    assert len(windows_fast_cores(records)) == fast


def test_an_amd_gpus_own_memory_is_read_from_its_driver(tmp_path):
    write_files(tmp_path, {"card1/device/mem_info_vram_total": str(96 * GIB), "card0/device/vendor": "0x8086"})
    assert linux_adapters(tmp_path) == [Adapter("An AMD Radeon", 96 * GIB, "device")]


@pytest.mark.parametrize("files", [V2, V1])
def test_a_containers_limits_bind(tmp_path, files):
    write_files(tmp_path, files)
    assert read_ram(tmp_path, tmp_path / "self") == Memory(GIB, 524 * MIB)
    assert usable_cores(tmp_path, tmp_path / "self") == 1


def test_a_card_that_the_engine_cannot_use_is_named_with_the_way_to_enable_it(app, monkeypatch):
    driver = SimpleNamespace(
        NVMLError=OSError,
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: 1,
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetName=lambda _: "NVIDIA Test Card",
        nvmlDeviceGetPciInfo=lambda _: SimpleNamespace(busId="00000000:FE:1F.7"),
        nvmlDeviceGetUtilizationRates=lambda _: SimpleNamespace(gpu=5),
        nvmlDeviceGetMemoryInfo=lambda _: SimpleNamespace(total=24 * GIB, free=20 * GIB),
    )
    monkeypatch.setitem(sys.modules, "pynvml", driver)
    (message,) = app.computer.unused_cards()
    assert "NVIDIA Test Card (24.0 GiB) is not used" in message
    assert "--build-engine" in message or "driver" in message


def test_there_are_no_more_threads_than_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr(cores, "_system_fast_cores", lambda: [{cpu} for cpu in range(8)])
    monkeypatch.setattr(cores, "allowed_cpus", lambda: [2, 3])
    assert cores.fast_cores() == 2
