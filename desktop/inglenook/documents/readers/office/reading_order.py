"""The order in which people read the shapes of a slide. A file has them in the order in which they are stacked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element

_MARGIN = 0.1  # text boxes are larger than their text, and often overlap by this share
_LIKE_WIDTHS = 1.3

Span = tuple[float, float]


@dataclass(frozen=True)
class Box:
    shape: Element
    place: int  # in the file
    left: float
    top: float
    width: float
    height: float


def _across(box: Box) -> Span:
    return box.left + _MARGIN * box.width, box.left + (1 - _MARGIN) * box.width


def _down(box: Box) -> Span:
    return box.top + _MARGIN * box.height, box.top + (1 - _MARGIN) * box.height


def _split(boxes: Iterable[Box], span_of: Callable[[Box], Span]) -> list[list[Box]]:
    """Cut wherever a straight line passes between the boxes."""
    groups: list[list[Box]] = []
    reach = float("-inf")
    for box in sorted(boxes, key=span_of):
        start, end = span_of(box)
        if start > reach:
            groups.append([])
        groups[-1].append(box)
        reach = max(reach, end)
    return groups


def _is_table(bands: list[list[Box]]) -> bool:
    """Labels beside their values are read row by row. Columns of like widths, each under its heading, are not."""
    rows = [_split(band, _across) for band in bands]
    if len(rows) < 2 or len({len(row) for row in rows}) > 1:
        return False
    widths = [max(box.width for box in cell) for cell in rows[0]]
    places = [box.place for row in rows for cell in row for box in cell]
    was_made_by_rows = len(rows) > 2 and places == sorted(places)
    return max(widths) > _LIKE_WIDTHS * min(widths) or was_made_by_rows


def _end_of_columns(bands: list[list[Box]], start: int, least_columns: int) -> int:
    """Return where the bands stop sharing the columns of that at `start`. Each must fill `least_columns` of them."""
    columns = _split(bands[start], _across)
    gaps = [(max(_across(box)[1] for box in left) + _across(right[0])[0]) / 2 for left, right in pairwise(columns)]
    for end in range(start + 1, len(bands)):
        spans = map(_across, bands[end])
        crosses_gap = any(left < gap < right for left, right in spans for gap in gaps)
        if crosses_gap or len(_split(bands[end], _across)) < least_columns:
            return end
    return len(bands)


def in_reading_order(boxes: list[Box]) -> list[Box]:
    """From top to bottom; and where there are columns, each whole, from left to right."""
    bands = _split(boxes, _down)
    ordered: list[Box] = []
    start = 0
    while start < len(bands):
        if len(_split(bands[start], _across)) == 1:
            ordered += sorted(bands[start], key=lambda box: (box.top, box.left))
            start += 1
            continue
        end = _end_of_columns(bands, start, 2)
        if _is_table(bands[start:end]):
            sections = bands[start:end]
        else:
            end = _end_of_columns(bands, start, 1)
            sections = [[box for band in bands[start:end] for box in band]]
        ordered += (
            box for section in sections for column in _split(section, _across) for box in in_reading_order(column)
        )
        start = end
    return ordered


def sort_shapes(parent: Element, boxes: list[Box], titles: list[Element]) -> None:
    """Titles come first. Shapes that have no place or no text keep their order, at the end."""
    first = [*titles, *(box.shape for box in in_reading_order(boxes))]
    placed = set(first)
    parent[:] = [*first, *(shape for shape in parent if shape not in placed)]
