"""Graphics adapters as the operating system lists them, whether or not the engine can use them."""

import itertools
import platform
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inglenook.base.i18n import tr
from inglenook.hardware.cores import read_text

_DRM = Path("/sys/class/drm")
_DISPLAY_CLASS = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


@dataclass(frozen=True)
class Adapter:
    name: str
    own_bytes: int  # a card's memory, or what the firmware has set aside for an integrated GPU
    bus_id: str = ""


def linux_adapters(drm: Path = _DRM) -> list[Adapter]:
    """Only AMD's driver tells its memory here. NVIDIA's cards are read from theirs."""
    return [
        Adapter(read_text(size.with_name("product_name")) or tr("An AMD Radeon"), int(text), size.parent.resolve().name)
        for size in sorted(drm.glob("card[0-9]/device/mem_info_vram_total"))
        if (text := read_text(size)).isdigit()
    ]


def _windows_adapters() -> list[Adapter]:
    found: list[Adapter] = []
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _DISPLAY_CLASS) as display_class:
            for number in itertools.count():
                name = winreg.EnumKey(display_class, number)  # it raises after the last
                with suppress(OSError), winreg.OpenKey(display_class, name) as key:
                    size = winreg.QueryValueEx(key, "HardwareInformation.qwMemorySize")[0]
                    own_bytes = int.from_bytes(size, "little") if isinstance(size, bytes) else int(size)
                    found.append(Adapter(str(winreg.QueryValueEx(key, "DriverDesc")[0]), own_bytes))
    return found


def adapters() -> list[Adapter]:
    return [*_windows_adapters(), *linux_adapters()]


def is_apple_silicon() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "arm64"
