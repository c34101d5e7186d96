"""Formulas as images, typeset away from the window's thread."""

from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QTextCharFormat
from PySide6.QtSvg import QSvgRenderer

from inglenook.markup.formulas import Typeset, typeset
from inglenook.ui.jobs import Jobs

_KEPT = 2000
_Alignment = QTextCharFormat.VerticalAlignment


@dataclass(frozen=True)
class Wanted:
    tex: str
    display: bool
    size: float
    colour: str
    x_height: float
    ascent: float
    descent: float
    ratio: float

    @property
    def source(self) -> str:
        return f"$${self.tex}$$" if self.display else f"${self.tex}$"


class FormulaImage(NamedTuple):
    image: QImage
    alignment: _Alignment


def _placing(wanted: Wanted, found: Typeset) -> tuple[float, float, _Alignment]:
    """Return the formula's top in its image, and the image's height, that put its baseline on the text's.

    Qt can end an image at the font's descent. One that hangs lower is centred a quarter of the x-height above the line,
    which holds only if it is the line's tallest item.
    """
    if wanted.display:
        return 0, found.height + 1, _Alignment.AlignMiddle
    if found.depth <= wanted.descent:
        return 0, found.height - found.depth + wanted.descent, _Alignment.AlignBaseline
    above = found.height - found.depth - wanted.x_height / 4
    half = max(above, found.height - above, wanted.ascent - wanted.x_height / 4)
    return half - above, 2 * half + 1, _Alignment.AlignMiddle


def _picture(wanted: Wanted, found: Typeset) -> FormulaImage:
    top, height, alignment = _placing(wanted, found)
    size = round((found.width + 2) * wanted.ratio), round(height * wanted.ratio)
    image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(wanted.ratio)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(found.svg).render(painter, QRectF(1, top, found.width, found.height))
    return FormulaImage(image, alignment)


class Formulas(QObject):
    arrived = Signal()

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._images: dict[Wanted, FormulaImage | None] = {}
        self.awaited: set[Wanted] = set()

    def image(self, wanted: Wanted) -> FormulaImage | None:
        """None while it is awaited, and for good if it cannot be set."""
        if wanted not in self._images and wanted not in self.awaited:
            self.awaited.add(wanted)
            self._jobs.run(
                self,
                lambda _: typeset(wanted.tex, display=wanted.display, size=wanted.size, colour=wanted.colour),
                lambda found: self._keep(wanted, found),
                lane="formulas",
            )
        return self._images.get(wanted)

    def _keep(self, wanted: Wanted, found: Typeset | None) -> None:
        self.awaited.remove(wanted)
        self._images[wanted] = _picture(wanted, found) if found else None
        if len(self._images) > _KEPT:
            del self._images[next(iter(self._images))]
        self.arrived.emit()
