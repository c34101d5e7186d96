"""The OCR model's files, which the install puts beside the program, and how they are opened."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.onnx import open_session

TITLE = "PP-OCRv6"
DETECTOR = "detector.onnx"
RECOGNISER = "recogniser.onnx"
_PACKAGE = "inglenook_ocr"


def folder() -> Path:
    spec = find_spec(_PACKAGE)
    if not (spec and spec.submodule_search_locations):
        raise UserError(tr("The model that reads scans is missing from this copy of Inglenook. Install it again."))
    return Path(next(iter(spec.submodule_search_locations)))


@cache
def session(file: str, threads: int) -> Any:
    return open_session(folder() / file, threads)
