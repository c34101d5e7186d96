"""Formulas as images, typeset away from the window's thread."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from inglenook.markup.formulas import Typeset, typeset
from inglenook.ui.jobs import Jobs

_KEPT = 2000


@dataclass(frozen=True)
class Wanted:
    tex: str
    display: bool
    size: float
    colour: str
    x_height: float
    ratio: float

    @property
    def source(self) -> str:
        return f"$${self.tex}$$" if self.display else f"${self.tex}$"


def _picture(wanted: Wanted, found: Typeset) -> QImage:
    """Qt centres an image a quarter of the x-height above the line, so it is padded to put its baseline there."""
    above = found.height - found.depth - wanted.x_height / 4
    half = found.height / 2 if wanted.display else max(above, found.height - above)
    size = round((found.width + 2) * wanted.ratio), round((2 * half + 1) * wanted.ratio)
    image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(wanted.ratio)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(found.svg).render(
            painter, QRectF(1, 0 if wanted.display else half - above, found.width, found.height)
        )
    return image


class Formulas(QObject):
    arrived = Signal()

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._images: dict[Wanted, QImage | None] = {}
        self.awaited: set[Wanted] = set()

    def image(self, wanted: Wanted) -> QImage | None:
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
