"""BERT tells a query from a document by a token type. llama.cpp gives all the first, which spoils a reranker."""

from collections.abc import Sequence
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from inglenook.gguf_format.header import read_header

_TYPES = "token_types.weight"


class TokenTypes:
    """It makes the input embeddings itself, so that the engine's first type sums to the second for the document."""

    def __init__(self, path: Path, separator: int) -> None:
        tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
        table, types = tensors["token_embd.weight"], tensors[_TYPES]
        self._table = np.array(table.data)  # a copy, since the file may go
        self._table_type = table.tensor_type
        first, second = gguf.dequantize(types.data, types.tensor_type)
        self._difference = second - first
        self._separator = separator

    @staticmethod
    def are_in(path: Path) -> bool:
        return any(tensor.name == _TYPES and tensor.shape[1:] == (2,) for tensor in read_header(path).tensors)

    def embeddings(self, pair: Sequence[int]) -> NDArray[np.float32]:
        rows = np.array(gguf.dequantize(self._table[list(pair)], self._table_type), np.float32)
        rows[pair.index(self._separator) + 1 :] += self._difference
        return rows
