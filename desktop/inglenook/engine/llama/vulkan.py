"""What `bridge/vulkan` adds to the Vulkan back end, and hiding a device from that back end."""

import ctypes
import functools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

BACKEND = "Vulkan"
_VISIBLE_DEVICES = "GGML_VK_VISIBLE_DEVICES"
_DEVICE = re.compile(r"Vulkan\d+")
_shown: dict[str, int] = {}
_usual_names: dict[str, str] = {}  # by the engine's, which numbers only the devices that it sees
_has_started = False


def show_only(physical_indexes: Mapping[str, int]) -> None:
    """Keep the other devices from this process, unless the back end has started. Nothing given shows them all.

    The back end makes a logical device on its first GPU even if that is not used, and takes its pinned memory there.
    """
    global _shown
    _shown = dict(physical_indexes)


def hides_devices() -> bool:
    return bool(_usual_names)


@contextmanager
def starting() -> Iterator[None]:
    """The variable is set for the block alone, since a child that inherited it would name the devices otherwise."""
    global _has_started
    before = os.environ.get(_VISIBLE_DEVICES)
    if _shown and not _has_started:
        os.environ[_VISIBLE_DEVICES] = ",".join(map(str, _shown.values()))
        _usual_names.update({f"{BACKEND}{number}": name for number, name in enumerate(_shown)})
    _has_started = True
    try:
        yield
    finally:
        os.environ.pop(_VISIBLE_DEVICES, None)
        if before is not None:
            os.environ[_VISIBLE_DEVICES] = before


def with_usual_names(text: str) -> str:
    """Name each device as it is named when none is hidden, which is how the settings and the probe know it."""
    return _DEVICE.sub(lambda name: _usual_names.get(name[0], name[0]), text) if _usual_names else text


@functools.cache
def _library(folder: Path) -> ctypes.CDLL:
    """The back end must have been loaded from this engine's folder."""
    library = ctypes.CDLL(str(next(folder.rglob("*ggml-vulkan.*"))))
    library.inglenook_vulkan_renew.restype = ctypes.c_bool
    library.inglenook_vulkan_contain()
    return library


def make_ready(folder: Path) -> bool:
    """Contain the back end's exceptions, and replace each device that was lost. False if its driver is not back."""
    return bool(_library(folder).inglenook_vulkan_renew())


def physical_index(folder: Path, engine_name: str) -> int:
    return int(_library(folder).inglenook_vulkan_physical_index(int(engine_name.removeprefix(BACKEND))))
