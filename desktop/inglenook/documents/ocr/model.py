"""The OCR model's files, and how they are opened."""

from functools import cache
from typing import Any

from inglenook.base.bundled import bundled_folder
from inglenook.base.onnx import open_session

TITLE = "PP-OCRv6"
DETECTOR = "detector.onnx"
RECOGNISER = "recogniser.onnx"


@cache
def session(file: str, threads: int) -> Any:
    return open_session(bundled_folder() / file, threads)
