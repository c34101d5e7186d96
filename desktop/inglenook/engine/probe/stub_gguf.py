"""A model with true shapes and no weights: a header, then a hole. The engine loads it like the real file."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from inglenook.gguf_format.header import Header
from inglenook.gguf_format.quants import TENSOR_TYPES

_DROPPED = ("tokenizer.", "split.", "general.alignment", "general.architecture")


def allow_holes(file: BinaryIO) -> None:
    if sys.platform == "win32":  # NTFS would otherwise write out all the zeros
        import ctypes
        import msvcrt

        set_sparse = 0x900C4
        returned = ctypes.c_ulong()
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        if not ctypes.windll.kernel32.DeviceIoControl(
            handle, set_sparse, None, 0, None, 0, ctypes.byref(returned), None
        ):
            raise ctypes.WinError()


def write_stub_gguf(header: Header, path: Path) -> None:
    """The tokenizer is left out, since reading it is most of a dry load's time."""
    import gguf  # slow to import, and needed only in children
    import numpy as np

    writer: Any = gguf.GGUFWriter(path, header.architecture)
    metadata = {key: value for key, value in header.metadata.items() if not key.startswith(_DROPPED)}
    metadata |= {"tokenizer.ggml.model": "none", f"{header.architecture}.vocab_size": header.vocabulary_size}
    if "tokenizer.ggml.token_type_count" in header.metadata:  # it sizes a tensor of BERT's
        metadata["tokenizer.ggml.token_type_count"] = header.metadata["tokenizer.ggml.token_type_count"]
    usual = {bool: 7, int: 4, float: 6, str: 8}
    for key, value in metadata.items():
        if value in ([], ""):
            continue
        code = gguf.GGUFValueType(
            header.value_types.get(key, usual[type(value[0] if isinstance(value, list) else value)])
        )
        writer.add_key_value(key, value, *((gguf.GGUFValueType.ARRAY, code) if isinstance(value, list) else (code,)))
    for tensor in header.tensors:
        writer.add_tensor_info(
            tensor.name, tensor.shape[::-1], np.float32, tensor.size_bytes, TENSOR_TYPES[tensor.type].code
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with path.open("r+b") as file:
        allow_holes(file)
        file.seek(path.stat().st_size + sum(tensor.size_bytes + 32 for tensor in header.tensors) + 32)
        file.write(b"\0")


@contextmanager
def stub_gguf(header: Header, folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folder) as own:
        path = Path(own) / "stub.gguf"
        write_stub_gguf(header, path)
        yield path
