"""Diagrams as images, drawn in a child, and put in the place of their source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from inglenook.base.child import Child
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.markup.blocks import Block, CodeLine, Paragraph, Span
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets import theme

if TYPE_CHECKING:
    from inglenook.markup.diagrams import Drawing

_KEPT_BYTES = 128 * MIB
_REASON_CHARACTERS = 300
_SAVED_ZOOM = 2


@dataclass(frozen=True, slots=True)
class Picture(CodeLine):
    """A diagram, in place of all the lines of its source."""

    image: QImage = field(default_factory=QImage, compare=False)
    width: float = 0


@dataclass(frozen=True)
class _Wanted:
    source: str
    language: str
    zoom: float
    ground: str
    is_dark: bool


def _draw(wanted: _Wanted, task: Task) -> "Drawing":
    from inglenook.markup.diagrams import TIME_LIMIT_S, draw

    with Child(TIME_LIMIT_S, GIB, takes_spare=False) as child:
        return child.call(task, draw, **vars(wanted))


def diagram_file(source: str, language: str, *, as_svg: bool) -> bytes:
    """It has the light colours, since most documents are white. This waits for a child."""
    from inglenook.markup.diagrams import PAPER

    drawing = _draw(_Wanted(source, language, _SAVED_ZOOM, PAPER, is_dark=False), Task())
    return drawing.svg.encode() if as_svg else drawing.png


class Diagrams(QObject):
    arrived = Signal(str)  # the source

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._results: dict[_Wanted, tuple[QImage, float] | str] = {}  # an image and its width, or why there is none
        self._awaited: set[_Wanted] = set()

    def _result(self, wanted: _Wanted) -> tuple[QImage, float] | str | None:
        def work(task: Task) -> tuple[QImage, float]:
            drawing = _draw(wanted, task)
            return QImage.fromData(drawing.png), drawing.width

        if wanted not in self._results and wanted not in self._awaited:
            self._awaited.add(wanted)
            self._jobs.run(
                self,
                work,
                lambda drawn: self._keep(wanted, drawn),
                failed=lambda error: self._keep(wanted, explain(error)),
                lane="diagrams",
            )
        return self._results.get(wanted)

    def _keep(self, wanted: _Wanted, result: tuple[QImage, float] | str) -> None:
        self._awaited.remove(wanted)
        self._results[wanted] = result
        self.arrived.emit(wanted.source)
        while sum(one[0].sizeInBytes() for one in self._results.values() if isinstance(one, tuple)) > _KEPT_BYTES:
            del self._results[next(iter(self._results))]

    def drawn(self, first: CodeLine, ratio: float) -> Picture | Paragraph | None:
        """Return the picture of the diagram that starts here, or why it has none. None while it is awaited."""
        colours = theme.colours()
        zoom = ratio * theme.text_scale()
        result = self._result(_Wanted(first.diagram, first.language or "", zoom, colours.code, colours is theme.DARK))
        if isinstance(result, tuple):
            image, width = result
            return Picture((), first.place, first.language, None, first.diagram, image, width * theme.text_scale())
        if result is None:
            return None
        reason = result if len(result) <= _REASON_CHARACTERS else f"{result[:_REASON_CHARACTERS]}…"
        return Paragraph((Span(tr("This could not be drawn: {reason}", reason=reason), syntax="warning"),), first.place)


class DiagramsOfText:
    """Which of one text's diagrams show as pictures. It holds their images, so none is drawn twice for it."""

    def __init__(self, diagrams: Diagrams, ratio: float) -> None:
        self._diagrams = diagrams
        self._ratio = ratio
        self._drawn: dict[str, Picture | Paragraph | None] = {}  # by source
        self._shown_as_source: set[str] = set()

    def awaits(self, source: str) -> bool:
        return source in self._drawn and not self._drawn[source]

    def has_picture(self, source: str) -> bool:
        return isinstance(self._drawn.get(source), Picture)

    def toggle(self, source: str) -> None:
        self._shown_as_source ^= {source}

    def put_in(self, blocks: Sequence[Block]) -> list[Block]:
        shown: list[Block] = []
        drawn: Picture | Paragraph | None = None  # of the diagram whose lines these are
        for block in blocks:
            if isinstance(block, CodeLine) and block.language is None:
                shown += [] if isinstance(drawn, Picture) else [block]
                continue
            shown += [drawn] if drawn else []
            drawn = None
            if isinstance(block, CodeLine) and (source := block.diagram):
                self._drawn[source] = self._drawn.get(source) or self._diagrams.drawn(block, self._ratio)
                drawn = None if source in self._shown_as_source else self._drawn[source]
            shown += [] if isinstance(drawn, Picture) else [block]
        return [*shown, drawn] if drawn else shown
