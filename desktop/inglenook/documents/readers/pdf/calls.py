"""Opening a PDF, and calling PDFium many times quickly."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.documents.document import locked


@contextmanager
def opened(source: bytes | Path, name: str) -> Iterator[Any]:
    try:
        with closing(pypdfium2.PdfDocument(source)) as pdf:
            pdf.init_forms()
            yield pdf
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise locked(name) from None
        message = tr("{name} is damaged or cut off, and cannot be read. Save or download it again.", name=name)
        raise UserError(message) from None


@cache
def unchecked(name: str, returns: Any = ctypes.c_int) -> Callable[..., Any]:
    """Return a function of PDFium without ctypes' conversions, which take most of the time of a call for each glyph.

    It takes ints, and pointers from `reference` or `ctypes.byref`.
    """
    address = ctypes.cast(getattr(pdfium, name), ctypes.c_void_p).value
    assert address
    return ctypes.PYFUNCTYPE(returns)(address)


def reference(handle: Any) -> Any:
    """Return a handle of PDFium's as the kind of argument that ctypes passes on soonest."""
    return ctypes.byref(ctypes.c_char.from_address(ctypes.addressof(handle.contents)))
