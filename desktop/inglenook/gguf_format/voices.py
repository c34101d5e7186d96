"""A Piper voice as a GGUF, so that the library can keep it like any model.

Its one tensor is the bytes of its ONNX network, and its JSON description is in the metadata.
"""

from pathlib import Path

ARCHITECTURE = "piper"
_DESCRIPTION = "piper.description"


def write_voice(path: Path, network: bytes, description: str, language: str) -> None:
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, ARCHITECTURE)
    writer.add_languages([language])
    writer.add_string(_DESCRIPTION, description)
    writer.add_tensor("network.onnx", np.frombuffer(network, np.int8))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def read_voice(path: Path) -> tuple[bytes, str]:
    """Return the network and the description."""
    import gguf

    reader = gguf.GGUFReader(path)
    return reader.tensors[0].data.tobytes(), reader.fields[_DESCRIPTION].contents()
