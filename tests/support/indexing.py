"""A made-up embedding model, and an index that waits for its vectors."""

from inglenook.documents.document import Document
from inglenook.documents.index.store import Index
from inglenook.documents.index.walk import FoundFile
from support.shapes import Shape, header_of, write_model


def write_embedder(path):
    """It takes 26 MiB, but computes with few of them. Every vector is zero."""
    shape = Shape("qwen3moe", 2, 64, 128, 2, 1, 32, 320, trained=256, experts=(64, 1, 256), more={"pooling_type": 1})
    return write_model(path, header_of(shape, "f32"), template=None)


def index_of(passages):
    index = Index.in_memory()
    for number in range(passages):
        index.put(FoundFile(str(number), ""), f"{number}.txt", Document((f"Kettle {number} boils. " * 5,)))
    index.commit()
    return index
