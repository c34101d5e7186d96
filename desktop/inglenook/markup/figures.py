"""The pictures of a document for print: images, diagrams and formulas."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from inglenook.base.errors import UserError
from inglenook.markup.blocks import Block, CodeLine, Formula, Place
from inglenook.markup.diagrams import PAPER, draw
from inglenook.markup.formulas import typeset
from inglenook.markup.svg import as_png

_ZOOM = 3  # about 300 dots to the inch
_TEXT_PIXELS = 16
_MAX_SIZE = 600, 780  # within the margins of A4 and of Letter


@dataclass(frozen=True, slots=True)
class Figure:
    """A PNG or a JPEG. Its sizes are in pixels of 1/96 inch."""

    data: bytes
    width: float
    height: float
    description: str
    depth: float = 0  # how far a formula hangs below its line
    place: Place = Place()

    @property
    def size_on_page(self) -> tuple[float, float]:
        scale = min(1, _MAX_SIZE[0] / self.width, _MAX_SIZE[1] / self.height)
        return self.width * scale, self.height * scale


Printed = Block | Figure


def formula_figure(tex: str, *, display: bool = False) -> Figure | None:
    if not (found := typeset(tex, display=display, size=_TEXT_PIXELS, colour="black")):
        return None
    png = as_png(found.svg.decode(), _ZOOM, PAPER, has_text=False)
    return Figure(png, found.width, found.height, tex, found.depth)


def _figure(block: Printed) -> Figure | None:
    if isinstance(block, Formula):
        return formula_figure(block.tex, display=True)
    if isinstance(block, CodeLine) and block.diagram:
        try:
            drawing = draw(block.diagram, block.language or "", zoom=_ZOOM)
        except UserError:
            return None
        return Figure(drawing.png, drawing.width, drawing.height, block.diagram)
    return None


def with_figures(blocks: Iterable[Printed], stepped: Callable[[int], object]) -> Iterator[Printed]:
    """What cannot be drawn stays as its source. `stepped` is told how many blocks are done."""
    for done, block in enumerate(blocks):
        stepped(done)
        yield _figure(block) or block
