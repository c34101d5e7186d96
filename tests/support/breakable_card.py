"""The test GPU: Mesa's software Vulkan device, behind the layer of `tests/gpu/card_layer.cpp`."""

import ctypes
import json
import mmap
import os
import shutil
import subprocess
from pathlib import Path

from inglenook.base.units import GIB

_SOURCE = Path(__file__).parents[1] / "gpu" / "card_layer.cpp"
_LAYER = "VK_LAYER_INGLENOOK_test_card"
_COUNTS = (
    "size_bytes",
    "others_bytes",
    "is_hollow",
    "victim",
    "allocations_to_failure",
    "submissions_to_loss",
    "refused_allocations",
    "losses",
    "integrated_devices",
)


class Card(ctypes.Structure):
    """The layer's own record, which says what each field does."""

    _fields_ = (*((name, ctypes.c_int64) for name in _COUNTS), ("holders", ctypes.c_int64 * 2 * 256))

    @property
    def own_bytes(self):
        """What this process has allocated on the card."""
        return sum(size for process, size in self.holders if process == os.getpid())

    def leave(self, free_bytes):
        """Have another program take all but so much of what this process has left."""
        self.others_bytes = max(0, self.size_bytes - self.own_bytes - int(free_bytes))

    def reset(self, size_bytes=8 * GIB):
        for name in _COUNTS:
            setattr(self, name, 0)
        self.size_bytes = size_bytes
        self.victim = os.getpid()


def _mesa_driver():
    """Debian 12's Mesa corrupts its own heap on the shaders that sample, so a newer one can be named."""
    found = sorted(Path(os.environ.get("INGLENOOK_MESA_PREFIX", "/usr")).glob("share/vulkan/icd.d/lvp_icd*.json"))
    assert found, "Mesa's software device is not installed. See “A card that can break” in docs/gpus.md."
    return found[0]


def with_integrated_gpu(folder):
    """Return the environment in which a second copy of the driver is listed, as an integrated GPU before the card."""
    manifest = json.loads(_mesa_driver().read_text())
    manifest["ICD"]["library_path"] = shutil.copy(
        manifest["ICD"]["library_path"], folder / "libvulkan_second.so"
    ).as_posix()
    (folder / "second.json").write_text(json.dumps(manifest))
    return {"VK_ICD_FILENAMES": f"{folder / 'second.json'}:{_mesa_driver()}"}


def plug_in(folder):
    """Build the layer, and make it the only GPU of this process and its children. Vulkan must not have started."""
    library = folder / "card_layer.so"
    subprocess.run(["c++", "-std=c++17", "-O1", "-shared", "-fPIC", _SOURCE, "-o", library], check=True)
    layer = {"name": _LAYER, "type": "GLOBAL", "library_path": str(library), "description": "A test card"}
    layer |= {"api_version": "1.3.0", "implementation_version": "1"}
    (folder / "card_layer.json").write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    record = folder / "card"
    record.write_bytes(bytes(ctypes.sizeof(Card)))
    os.environ.update(VK_ICD_FILENAMES=str(_mesa_driver()), VK_LAYER_PATH=str(folder), VK_INSTANCE_LAYERS=_LAYER)
    os.environ.update(
        INGLENOOK_TEST_CARD=str(record), MESA_SHADER_CACHE_DIR=os.environ.get("MESA_SHADER_CACHE_DIR", str(folder))
    )
    os.environ["GGML_VK_DISABLE_COOPMAT"] = "1"  # Mesa's emulation gives wrong results, so llama.cpp's CI sets it too
    return connect()


def connect():
    with Path(os.environ["INGLENOOK_TEST_CARD"]).open("r+b") as file:
        card = Card.from_buffer(mmap.mmap(file.fileno(), 0))
    card.reset()
    return card
