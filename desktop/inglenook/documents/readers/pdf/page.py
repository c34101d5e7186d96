"""One page of a PDF: its text in reading order, and whether the rest of it needs OCR."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from statistics import median
from typing import Any

from inglenook.documents.layout.highlight import PlacedLine
from inglenook.documents.layout.page import arrange
from inglenook.documents.layout.runs import Run, is_ruled_between
from inglenook.documents.readers.pdf.annotations import Annotation, annotations_of
from inglenook.documents.readers.pdf.drawings import Drawings, drawings_of
from inglenook.documents.readers.pdf.glyphs import glyphs_of
from inglenook.documents.readers.pdf.lines import Direction, directions_of
from inglenook.documents.readers.pdf.unmapped import mend_codes
from inglenook.documents.readers.symbols import UNKNOWN

_STAMP_CHARACTERS = 200  # within the margins. A stamp or a caption does not make a scan a page of text.
_MARGIN = 0.1  # of the page
_OUTLINED_TEXT_PATHS = 30


class Kind(Enum):
    TEXT = auto()
    PICTURED = auto()  # text, with pictures that are left out
    SCAN = auto()  # its pictures and drawings are to be read by OCR
    GARBLED = auto()  # its text is, but for the runs that were kept


@dataclass(frozen=True)
class Page:
    text: str  # with `hyphens.BREAK` for each hyphen that ends a line
    kind: Kind
    read: list[tuple[Direction, tuple[int, ...]]]  # each direction, with the order of its runs in `text`

    def placed_lines(self) -> Iterator[PlacedLine]:
        """Yield the runs in reading order, with their corners on the page as it is stored, and y downwards."""
        for direction, order in self.read:
            for run in map(direction.runs.__getitem__, order):
                start, end = (run.right, run.left) if direction.is_right_to_left else (run.left, run.right)
                place = direction.on_page
                corners = place(start, run.top), place(end, run.top), place(end, run.bottom), place(start, run.bottom)
                yield PlacedLine(run.text, corners)


def _drop_garbled(directions: list[Direction]) -> bool:
    """Take out the runs that OCR has to read. False if there are only single unknown signs, as in a formula."""
    runs = [run for direction in directions for run in direction.runs]
    unknown = [run.text.count(UNKNOWN) for run in runs]
    if not any(count >= max(6, 0.5 * len(run.text)) for run, count in zip(runs, unknown, strict=True)):
        return False
    is_all_garbled = sum(unknown) > 0.3 * sum(len(run.text) for run in runs)
    for direction in directions:
        kept = (run for run in direction.runs if run.text.count(UNKNOWN) < 0.3 * len(run.text))
        direction.runs = [] if is_all_garbled else list(kept)
    return True


def _characters_within_margins(directions: list[Direction], page: Any) -> int:
    """The count stops once it is more than a stamp has."""
    left, bottom, right, top = page.get_bbox()
    margin_x, margin_y = _MARGIN * (right - left), _MARGIN * (top - bottom)
    count = 0
    for direction in directions:
        for run in direction.runs:
            x, y = direction.on_page(run.centre, run.middle)
            if left + margin_x < x < right - margin_x and bottom + margin_y < -y < top - margin_y:
                count += len(run.text)
            if count >= _STAMP_CHARACTERS:
                return count
    return count


def _kind(directions: list[Direction], drawings: Drawings, page: Any) -> Kind:
    if not directions:
        return Kind.SCAN if drawings.picture_area or drawings.paths else Kind.TEXT
    if not drawings.picture_area and drawings.paths < _OUTLINED_TEXT_PATHS:
        return Kind.TEXT
    width, height = page.get_size()
    share = drawings.picture_area / max(1.0, width * height)
    within = _characters_within_margins(directions, page)
    if share > 0.3 and drawings.has_invisible_text and within:
        return Kind.TEXT
    if share > 0.3 and within < _STAMP_CHARACTERS:
        return Kind.SCAN
    if not within and (share > 0.1 or drawings.paths >= _OUTLINED_TEXT_PATHS):
        return Kind.SCAN
    return Kind.PICTURED if share > 0.02 else Kind.TEXT


def _add_fields(main: Direction, fields: list[Annotation]) -> None:
    """A field is read where it stands, as one line of the page's own height."""
    height = median(run.height for run in main.runs) if main.runs else 10.0
    for text, box in fields:
        assert box
        (x0, y0), (x1, y1) = main.turned(*box[:2]), main.turned(*box[2:])
        top = min(y0, y1) + (0 if abs(y1 - y0) > 2.5 * height else (abs(y1 - y0) - height) / 2)
        main.runs.append(Run(text, min(x0, x1), top, max(x0, x1) + 0.1, top + height))


def _move_into_cells(main: Direction, other: Direction) -> None:
    """A narrow column's header is often turned. Between two lines of a grid, it is read as a part of that table."""
    rest = []
    for run in other.runs:
        x, y = main.turned(*other.on_page(run.centre, run.middle))
        half, reach = run.height / 2, 3 * run.height
        if all(is_ruled_between(main.rules.vertical, *side, y) for side in ((x - reach, x), (x, x + reach))):
            main.runs.append(Run(run.text, x - half, y - half, x + half, y + half))
        else:
            rest.append(run)
    other.runs = rest


def read_page(pdf: Any, page: Any) -> Page:
    glyphs = glyphs_of(page)
    mend_codes(glyphs)
    drawings = drawings_of(page)
    directions = directions_of(glyphs, drawings.lines)
    is_garbled = (glyphs.codes == ord(UNKNOWN)).any() and _drop_garbled(directions)
    kind = Kind.GARBLED if is_garbled else _kind(directions, drawings, page)
    annotations = list(annotations_of(pdf, page))
    if fields := [one for one in annotations if one.box]:
        directions = directions or [Direction(-page.get_rotation() % 360, [])]
        _add_fields(directions[0], fields)
    for other in directions[1:]:
        _move_into_cells(directions[0], other)
    arranged = [arrange(one.runs, one.rules, right_to_left=one.is_right_to_left) for one in directions]
    comments = "\n".join(one.text for one in annotations if not one.box)
    text = "\n\n".join(filter(None, (*(one.text for one in arranged), comments)))
    return Page(text, kind, [(direction, one.order) for direction, one in zip(directions, arranged, strict=True)])
