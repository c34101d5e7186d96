"""The loaded libraries: llama.cpp's bindings, the ggml functions that they lack, and the library's log."""

import ctypes
import functools
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import inglenook_engine.llama_cpp

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import fingerprint
from inglenook.engine.llama import gpu_faults, vulkan
from inglenook.engine.llama.location import PORTABLE
from inglenook.hardware.devices import CPU, Device
from inglenook.hardware.machine import Memory

log = logging.getLogger(__name__)
os.environ.setdefault("GGML_NO_BACKTRACE", "1")  # or ggml attaches a debugger when it aborts

# Models, contexts and samplers are opaque pointers, so the bindings' own hints would check nothing.
llama: Any = inglenook_engine.llama_cpp
POINTER = ctypes.c_void_p
SIZE = ctypes.c_size_t
TEXT = ctypes.c_char_p
_CPU_DEVICE = 0
_GPU = 1
_INTEGRATED_GPU = 2
_ERROR_LEVEL = 4
_LOGGED_AT_STOP = ("with error 1", "compute status: 1", "failed to decode image")


@dataclass(frozen=True)
class Backends:
    """What the engine may compute on besides the CPU."""

    rpc: tuple[str, ...] = ()  # HOST:PORT
    local_gpus: bool = True

    def needed_for(self, gpus: Collection[str]) -> "Backends":
        """Leave workers and drivers alone unless these devices are theirs."""
        remote = [gpu for gpu in gpus if gpu.startswith("RPC")]
        return Backends(self.rpc if remote else (), self.local_gpus and len(remote) < len(gpus))


@functools.cache
def ggml(name: str, returns: Any, *takes: Any) -> Any:
    """Find a function of ggml, which the bindings leave out."""
    libraries = [llama._lib]
    if sys.platform == "win32":  # there a handle does not reach the libraries that it depends on
        libraries += [ctypes.CDLL("ggml.dll"), ctypes.CDLL("ggml-base.dll")]
    library = next((library for library in libraries if hasattr(library, name)), None)
    if not library:
        raise outdated_engine()
    return ctypes.CFUNCTYPE(returns, *takes)((name, library))


def backend_function(backend: str, name: str, returns: Any, *takes: Any) -> Any:
    """Find a function of one back end; None if this build lacks it."""
    registry = ggml("ggml_backend_reg_by_name", POINTER, TEXT)(backend.encode())
    address = registry and ggml("ggml_backend_reg_get_proc_address", POINTER, POINTER, TEXT)(registry, name.encode())
    return ctypes.CFUNCTYPE(returns, *takes)(address) if address else None


class EngineLog:
    def __init__(self, on_line: Callable[[str], None] | None) -> None:
        self.on_line = on_line
        self.pieces: list[str] = []
        self.errors: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self.pieces)


_listening = threading.local()


def _on_log(level: int, raw: bytes, _: object) -> None:
    text = vulkan.with_usual_names(raw.decode(errors="replace"))
    if level == _ERROR_LEVEL:
        gpu_faults.note_error(text)
    if captured := getattr(_listening, "log", None):
        captured.pieces.append(text)
        if captured.on_line:
            captured.on_line(text)
        if level == _ERROR_LEVEL:
            captured.errors.append(text.strip())
    if level == _ERROR_LEVEL and not text.rstrip().endswith(_LOGGED_AT_STOP):
        start, about_grammar, _ = text.partition("unsupported grammar")  # the rest may quote a user's schema
        log.error("%s", (start + about_grammar).strip())


log_callback = llama.llama_log_callback(_on_log)
llama.llama_log_set(log_callback, None)


@contextmanager
def captured_log(on_line: Callable[[str], None] | None = None) -> Iterator[EngineLog]:
    """Collect what the engine logs on this thread. Buffer sizes reach a C caller in no other way."""
    _listening.log = captured = EngineLog(on_line)
    try:
        yield captured
    finally:
        _listening.log = None


def library_folder() -> Path:
    return Path(llama._lib._name).parent


def outdated_engine() -> UserError:
    folder = library_folder()
    return UserError(
        tr("The engine in {folder} is from an older Inglenook. Build it again, or delete that folder.", folder=folder)
    )


def own_kernels_enabled() -> bool:
    return bool(ggml("inglenook_kernels_enabled", ctypes.c_bool)())


def build_id() -> str:
    """Name this build of the engine and its choice of kernels, for caches of what it measured or computed."""
    return _build_id(own_kernels_enabled())


@functools.cache
def _build_id(own_kernels: bool) -> str:
    files = sorted(file for file in library_folder().rglob("*") if file.is_file())
    return fingerprint(inglenook_engine.__version__, own_kernels, [(file.name, file.stat().st_size) for file in files])


@functools.cache
def built_backends() -> tuple[str, ...]:
    """Name the back ends of this build, without touching a driver."""
    found = (re.search(r"ggml-([a-z]+)", file.name) for file in library_folder().rglob("*"))
    return tuple(sorted({match[1] for match in found if match} - {"base"}))


def has_gpu_backend() -> bool:
    return bool(set(built_backends()) - {"cpu", "rpc", "blas"})


def version() -> str:
    return f"llama.cpp {llama.llama_version().decode()} (llama-cpp-python {inglenook_engine.__version__})"


@functools.cache
def start() -> None:
    if PORTABLE:  # this picks the CPU back end that suits this processor
        ggml("ggml_backend_load_all_from_path", None, TEXT)(os.fsencode(PORTABLE))
    llama.llama_backend_init()


@functools.cache
def _start_gpus() -> None:
    """Apart from the rest, so that a process that keeps to the CPU never wakes a driver."""
    if PORTABLE:  # on Windows, `ggml_backend_load` would read a library's path in the system's code page
        with vulkan.starting():
            ggml("ggml_backend_load_all_from_path", None, TEXT)(os.fsencode(PORTABLE / "gpu"))


def load_problem(backend: str) -> str:
    """Say why the system cannot load a GPU back end's library, if it cannot. It may wake a driver, so use a child."""
    try:
        for library in library_folder().rglob(f"*ggml-{backend}.*"):
            ctypes.CDLL(str(library))
    except OSError as error:
        return str(error)
    return ""


class _Properties(ctypes.Structure):
    _fields_ = (
        ("name", TEXT),
        ("description", TEXT),
        ("free", SIZE),
        ("total", SIZE),
        ("kind", ctypes.c_int),
        ("bus_id", TEXT),
        ("capabilities", ctypes.c_bool * 32),
    )


def _rpc_handles(endpoint: str) -> list[int]:
    add_server = backend_function("RPC", "ggml_backend_rpc_add_server", POINTER, TEXT)
    if not add_server:
        raise UserError(tr("This engine was built without RPC. Install Inglenook again, without CMAKE_ARGS."))
    registry = add_server(endpoint.encode())
    if not registry:
        raise UserError(tr("No RPC worker answers at {endpoint}. Start it, or leave out --rpc.", endpoint=endpoint))
    count = ggml("ggml_backend_reg_dev_count", SIZE, POINTER)(registry)
    return [ggml("ggml_backend_reg_dev_get", POINTER, POINTER, SIZE)(registry, n) for n in range(count)]


def gpu_handles(backends: Backends) -> dict[str, int]:
    start()
    if backends.local_gpus:
        _start_gpus()
    count = ggml("ggml_backend_dev_count", SIZE)() if backends.local_gpus else 0
    local = [ggml("ggml_backend_dev_get", POINTER, SIZE)(n) for n in range(count)]
    kind_of = ggml("ggml_backend_dev_type", ctypes.c_int, POINTER)
    handles = [handle for handle in local if kind_of(handle) in (_GPU, _INTEGRATED_GPU)]
    handles += [handle for endpoint in backends.rpc for handle in _rpc_handles(endpoint)]
    return {_name(handle): handle for handle in handles}


def _name(handle: int) -> str:
    name: str = ggml("ggml_backend_dev_name", TEXT, POINTER)(handle).decode()
    if name.startswith("RPC"):  # its number differs between processes; its buffers' name, RPC0[host:port], does not
        buffers = ggml("ggml_backend_dev_buffer_type", POINTER, POINTER)(handle)
        name = ggml("ggml_backend_buft_name", TEXT, POINTER)(buffers).decode()
    return vulkan.with_usual_names(name)


def cpu_handle() -> int:
    start()
    handle: int = ggml("ggml_backend_dev_by_type", POINTER, ctypes.c_int)(_CPU_DEVICE)
    return handle


def describe_device(handle: int) -> Device:
    found = _Properties()
    ggml("ggml_backend_dev_get_props", None, POINTER, POINTER)(handle, ctypes.byref(found))
    registry = ggml("ggml_backend_dev_backend_reg", POINTER, POINTER)(handle)
    backend = ggml("ggml_backend_reg_name", TEXT, POINTER)(registry).decode()
    label = (found.description or b"").decode(errors="replace").strip()
    is_vulkan = backend == vulkan.BACKEND and bool(found.name)
    return Device(
        name=CPU if found.kind == _CPU_DEVICE else _name(handle),
        label=label,
        backend=backend,
        memory=Memory(found.total, found.free),
        shares_ram=found.kind == _INTEGRATED_GPU or (backend == "MTL" and label.startswith("Apple")),
        bus_id=(found.bus_id or b"").decode(),
        vulkan_index=vulkan.physical_index(library_folder(), found.name.decode()) if is_vulkan else None,
    )
