"""Images as thumbnails that open large. They are decoded away from the window's thread."""

from collections.abc import Mapping

from PySide6.QtCore import QObject, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.conversation.parts import ImagePart
from inglenook.documents.images import pixels
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, Elided, button, grow, named, row
from inglenook.ui.widgets.dialogs import Sheet

_RADIUS = 8
_LEAST_SIDE = 36
_SHEET_MARGIN = QSize(120, 170)


def _fitted(image: ImagePart, room: QSize) -> QSize:
    """A small picture is not enlarged, and a strip keeps a size that can be clicked."""
    size = QSize(image.width, image.height)
    return size.scaled(room.boundedTo(size), Qt.AspectRatioMode.KeepAspectRatio).expandedTo(
        QSize(_LEAST_SIDE, _LEAST_SIDE)
    )


class Picture(QAbstractButton):
    """It has its size before it has its pixels, so nothing moves when they come. The image fills it."""

    def __init__(self, image: ImagePart, size: QSize, jobs: Jobs) -> None:
        super().__init__()
        self.image = image
        self.drawn: QImage | None = None
        self.setFixedSize(size)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        covering = QSize(image.width, image.height).scaled(size, Qt.AspectRatioMode.KeepAspectRatioByExpanding)
        wanted = covering * self.devicePixelRatioF()

        def decode(_: Task) -> QImage:
            width, height, rows = pixels(image, (wanted.width(), wanted.height()))
            return QImage(rows, width, height, 3 * width, QImage.Format.Format_RGB888).copy()

        jobs.run(self, decode, self._take, failed=lambda error: named(self, image.name, str(error)), lane="thumbnails")

    def _take(self, drawn: QImage) -> None:
        self.drawn = drawn
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        box = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        outline = QPainterPath()
        outline.addRoundedRect(box, _RADIUS, _RADIUS)
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillPath(outline, theme.colour("hover"))
            if self.drawn:
                target = QRectF(box)
                target.setSize(
                    self.drawn.deviceIndependentSize().scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatioByExpanding)
                )
                target.moveCenter(box.center())
                painter.setClipPath(outline)
                painter.drawImage(target, self.drawn)
                painter.setClipping(False)
            painter.strokePath(outline, QPen(theme.colour("accent" if self.hasFocus() else "edge")))


class Thumbnails(QObject):
    """Makes a chat's thumbnails, and knows how many tokens its model spends on each image."""

    counted = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self._tokens: Mapping[str, int] = {}

    def take_counts(self, tokens: Mapping[str, int]) -> None:
        if tokens != self._tokens:
            self._tokens = tokens
            self.counted.emit()

    def size_text(self, image: ImagePart) -> str:
        """The tokens are known only while a model that sees is loaded."""
        tokens = self._tokens.get(image.digest)
        return tr_plural("{count} token", "{count} tokens", tokens) if tokens else f"{image.width} × {image.height}"

    def make(self, image: ImagePart, room: QSize, *, crops: bool = False) -> Picture:
        picture = Picture(image, room if crops else _fitted(image, room), self._jobs)
        picture.setCursor(Qt.CursorShape.PointingHandCursor)
        picture.clicked.connect(lambda: self._open_large(image, picture))
        return named(picture, tr("Open {name}", name=image.name), image.name)

    def _open_large(self, image: ImagePart, parent: QWidget) -> None:
        def copy() -> None:
            decode = lambda _: QImage.fromData(image.data)  # noqa: E731
            self._jobs.run(self, decode, lambda whole: QApplication.clipboard().setImage(whole))

        sheet = Sheet(parent, image.name)
        large = named(Picture(image, _fitted(image, parent.window().size() - _SHEET_MARGIN), self._jobs), image.name)
        large.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        facts = Elided(dotted(*dict.fromkeys((f"{image.width} × {image.height}", self.size_text(image)))), "small")
        buttons = row(grow(facts), button(tr("Copy"), copy), button(tr("Close"), sheet.accept, "primary"))
        sheet.present([row(STRETCH, large, STRETCH, gap=0)], buttons, max(380, large.width()))
