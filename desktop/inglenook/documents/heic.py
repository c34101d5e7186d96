"""HEIC pictures, through the decoder that the system has. HEVC is patented, so Inglenook carries none."""

import ctypes
import io
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

from PIL import Image

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr

SizeCheck = Callable[[int, int], None]  # called before any pixel is decoded
_LIBHEIF = "libheif.so.1"
_RGB, _INTERLEAVED_RGBA, _INTERLEAVED = 1, 11, 10  # libheif's colour space, chroma and channel
_LIBHEIF_UNSUPPORTED = (4, 11)  # its errors for a codec that it lacks, and for a plug-in that does not load
_WIC_MISSING = (0x88982F50, 0x88982F8B, 0xC00D5212)  # no HEIF extension, or no HEVC codec
_WIC_FACTORY = "cacaf262-9370-4615-a13b-9f5539da4c0a", "ec5ec8a9-c395-4314-9c77-54d7a935ff70"  # class, interface
_WIC_BGRA = "6fddc324-4e03-4bfe-b185-3d77768dc90f"


class _NoDecoder(Exception):
    pass


class _LibheifError(ctypes.Structure):
    _fields_ = (("code", c_int), ("subcode", c_int), ("message", ctypes.c_char_p))


def _with_libheif(data: bytes, check_size: SizeCheck) -> Image.Image:
    try:
        library = ctypes.CDLL(_LIBHEIF)
    except OSError:
        raise _NoDecoder from None

    def call(name: str, returns: Any, *arguments: object) -> Any:
        function = getattr(library, f"heif_{name}")
        function.restype = returns
        result = function(*arguments)
        if returns is _LibheifError and result.code:
            raise _NoDecoder if result.code in _LIBHEIF_UNSUPPORTED else ValueError(result.message.decode())
        return result

    with ExitStack() as stack:
        if hasattr(library, "heif_init"):  # it loads the decoders' plug-ins
            call("init", _LibheifError, None)
        context, handle, image = c_void_p(call("context_alloc", c_void_p)), c_void_p(), c_void_p()
        stack.callback(call, "context_free", None, context)
        call("context_read_from_memory_without_copy", _LibheifError, context, data, c_size_t(len(data)), None)
        call("context_get_primary_image_handle", _LibheifError, context, byref(handle))
        stack.callback(call, "image_handle_release", None, handle)
        check_size(call("image_handle_get_width", c_int, handle), call("image_handle_get_height", c_int, handle))
        call("decode_image", _LibheifError, handle, byref(image), _RGB, _INTERLEAVED_RGBA, None)
        stack.callback(call, "image_release", None, image)
        width, height = (call(f"image_get_{side}", c_int, image, _INTERLEAVED) for side in ("width", "height"))
        stride = c_int()
        plane = call("image_get_plane_readonly", c_void_p, image, _INTERLEAVED, byref(stride))
        rows = memoryview((ctypes.c_char * (stride.value * height)).from_address(plane))
        return Image.frombytes("RGBA", (width, height), rows, "raw", "RGBA", stride.value)


def _with_sips(data: bytes, check_size: SizeCheck) -> Image.Image:
    """macOS's own converter. The JPEG that it writes has the picture's orientation as a tag."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.heic"), Path(folder, "out.jpg")
        source.write_bytes(data)
        command = "/usr/bin/sips", "-s", "format", "jpeg", "-s", "formatOptions", "best", source, "--out", target
        subprocess.run(command, capture_output=True, timeout=60)
        if not target.exists():
            raise ValueError("sips wrote nothing")
        image = Image.open(io.BytesIO(target.read_bytes()), formats=("JPEG",))
    check_size(*image.size)
    return image


def _with_wic(data: bytes, check_size: SizeCheck) -> Image.Image:
    """Windows Imaging Component. A method of a COM object is called by its place in the interface."""
    if sys.platform != "win32":
        raise _NoDecoder

    def guid(text: str) -> bytes:
        return uuid.UUID(text).bytes_le

    def method(owner: c_void_p, place: int, *arguments: object) -> None:
        table = ctypes.cast(owner, ctypes.POINTER(ctypes.POINTER(c_void_p))).contents
        status = ctypes.CFUNCTYPE(c_uint)(table[place])(owner, *arguments)
        if status >= 0x80000000:
            raise _NoDecoder if status in _WIC_MISSING else ValueError(f"Windows' error {status:#x}")

    with ExitStack() as stack:

        def made(owner: c_void_p, place: int, *arguments: object) -> c_void_p:
            result = c_void_p()
            method(owner, place, *arguments, byref(result))
            stack.callback(method, result, 2)  # Release
            return result

        ole, factory = ctypes.WinDLL("ole32"), c_void_p()
        ole.CoInitializeEx(None, 0)
        if ole.CoCreateInstance(guid(_WIC_FACTORY[0]), None, 1, guid(_WIC_FACTORY[1]), byref(factory)):
            raise _NoDecoder
        stack.callback(method, factory, 2)
        stream = made(factory, 14)  # CreateStream
        method(stream, 16, data, len(data))  # InitializeFromMemory
        frame = made(made(factory, 4, stream, None, 0), 13, 0)  # CreateDecoderFromStream, GetFrame
        width, height = c_uint(), c_uint()
        method(frame, 3, byref(width), byref(height))  # GetSize
        check_size(width.value, height.value)
        converter = made(factory, 10)  # CreateFormatConverter
        method(converter, 8, frame, guid(_WIC_BGRA), 0, None, ctypes.c_double(0), 0)  # Initialize
        rows = ctypes.create_string_buffer(4 * width.value * height.value)
        method(converter, 7, None, 4 * width.value, len(rows), rows)  # CopyPixels
        return Image.frombytes("RGBA", (width.value, height.value), memoryview(rows), "raw", "BGRA")


def decode_heic(data: bytes, name: str, check_size: SizeCheck) -> Image.Image:
    decode = {"darwin": _with_sips, "win32": _with_wic}.get(sys.platform, _with_libheif)
    try:
        return decode(data, check_size)
    except _NoDecoder:
        cause = tr("{name} is a HEIC picture, and this computer has no decoder for those.", name=name)
        if decode is _with_wic:
            advice = tr("Install the HEIF and HEVC extensions from the Microsoft Store, or export it as JPEG.")
        else:
            advice = tr("Install libheif with its HEVC decoder, or export it as JPEG.")
        raise UserError(joined(" ", (cause, advice))) from None
