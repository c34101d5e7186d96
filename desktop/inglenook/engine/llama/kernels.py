"""The switch of our own CPU kernels, which lie in bridge/kernels."""

import ctypes

from inglenook.engine.llama import native
from inglenook.engine.llama.native import POINTER, TEXT, ggml


class _Info(ctypes.Structure):
    _fields_ = (("instructions", TEXT), ("multiplies", ctypes.c_bool), ("replaces_repacking", ctypes.c_bool))


def enable(enabled: bool) -> None:
    """Choose between our kernels and ggml's, at any time and from any thread. `INGLENOOK_KERNELS=0` overrules it.

    A model that is loaded keeps the layout of its weights, so it has its best speed only after its next load.
    """
    ggml("inglenook_kernels_enable", None, ctypes.c_bool)(enabled)


def _info() -> _Info:
    native.cpu_handle()  # the back end describes its kernels when it is loaded
    info = _Info()
    ggml("inglenook_kernels_describe", None, POINTER)(ctypes.byref(info))
    return info


def instructions() -> str:
    """Name what our kernels run on, such as AVX2. It is empty if they are off, or do not suit this processor."""
    name: str = _info().instructions.decode()
    return name


def replace_repacking() -> bool:
    """Say whether weights are better left as their file has them, for our kernels, than repacked for ggml's."""
    return bool(_info().replaces_repacking)
