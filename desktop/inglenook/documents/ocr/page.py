"""From the picture of a page to its text in reading order."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median

from PIL import Image

from inglenook.documents.layout.highlight import PlacedLine
from inglenook.documents.layout.hyphens import with_hyphens_settled
from inglenook.documents.layout.page import arrange
from inglenook.documents.layout.runs import UNSPACED, Rules, Run, closed_up, is_ruled_between, rows_of
from inglenook.documents.ocr.detection import Box, find_lines, page_angle
from inglenook.documents.ocr.recognition import Reading, cut_out, in_unknown_script, read_line, read_quickly
from inglenook.documents.ocr.results import UNREAD, VIETNAMESE
from inglenook.documents.ocr.rules import find_rules

_SURE = 0.95  # a quality that text upside down never has
_FAIR = 0.9  # a quality that an unknown script has neither way up
_UNKNOWN_SCRIPT_SHARE = 0.4  # of the length of a page's lines, in which letters were missed or guessed
_LINE_POINTS = 11.0  # the height that the page's usual line is given for the layout
_TYPE_SHARE = 0.72  # of a box's height, which has a margin around the letters
_FAINTEST_INK = 32  # levels of grey from its paper


def _has_ink(picture: Image.Image, box: Box) -> bool:
    """The detector also finds JPEG's ripples around letters, and what shows through from the back of the sheet."""
    levels = cut_out(picture, box).convert("L").histogram()
    used = [level for level, count in enumerate(levels) if count]
    return used[-1] - used[0] >= _FAINTEST_INK


def _quality(picture: Image.Image, boxes: list[Box], threads: int) -> float:
    middles = (replace(box, width=min(box.width, 10 * box.height)) for box in boxes)
    return sum(read_quickly(cut_out(picture, box), threads).quality for box in middles) / len(boxes)


def _along(box: Box, angle: float) -> Box:
    """A box's angle tells its axis only. Have it point the way that is nearest to `angle`."""
    return replace(box, angle=angle + (box.angle - angle + math.pi / 2) % math.pi - math.pi / 2)


def _reading_angle(picture: Image.Image, boxes: list[Box], threads: int) -> float:
    """The lines show the page's axis. Which end is its top shows only in how well a few of them read."""
    angle = page_angle(boxes)
    longest = sorted(boxes, key=lambda box: -box.width)[:4]
    quality = _quality(picture, [_along(box, angle) for box in longest], threads)
    if quality > _SURE:
        return angle
    turned = _quality(picture, [_along(box, angle + math.pi) for box in longest], threads)
    return angle + math.pi if turned > max(quality + 0.05, _FAIR) else angle


def _read(picture: Image.Image, box: Box, angle: float, threads: int) -> tuple[Box, Reading]:
    """A line across the page's direction, as in a margin, is tried both ways."""
    box = _along(box, angle)
    ways = [box] if abs(box.angle - angle) < math.pi / 4 else [box, replace(box, angle=box.angle + math.pi)]
    return max(((way, read_line(cut_out(picture, way), threads)) for way in ways), key=lambda one: one[1].quality)


def _without_lookalikes(lines: list[tuple[Box, Reading]]) -> list[tuple[Box, Reading]]:
    """One line alone cannot show that its letters only look Latin. The rest of its page can."""
    missed = sum(box.width for box, reading in lines if not reading.is_whole or reading.quality < _FAIR)
    if missed < _UNKNOWN_SCRIPT_SHARE * sum(box.width for box, _ in lines):
        return lines
    return [(box, in_unknown_script(reading) if reading.is_legible else reading) for box, reading in lines]


class _Frame:
    """The page in points, turned so that its text runs to the right."""

    def __init__(self, angle: float, boxes: list[Box]) -> None:
        self.angle = angle
        self.points_a_pixel = _LINE_POINTS / (_TYPE_SHARE * median(box.height for box in boxes))
        self._cos, self._sin = math.cos(angle) * self.points_a_pixel, math.sin(angle) * self.points_a_pixel

    def of(self, x: float, y: float) -> tuple[float, float]:
        return x * self._cos + y * self._sin, y * self._cos - x * self._sin

    def run(self, box: Box, text: str) -> Run:
        x, y = self.of(box.x, box.y)
        height = _TYPE_SHARE * box.height * self.points_a_pixel
        is_across = abs(math.sin(box.angle - self.angle)) > 0.7
        width = height if is_across else max(height / 3, (box.width - 0.4 * box.height) * self.points_a_pixel)
        return Run(text, x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _cells(box: Box, reading: Reading, frame: _Frame, rules: Rules) -> Iterator[tuple[Box, str]]:
    """The detector may take two columns or two cells for one line. Cut it at wide gaps and at ruled lines."""
    letters = [letter.text for letter in reading.letters]
    inked = [at for at, letter in enumerate(letters) if letter != " "]
    along = [(letter.place - 0.5) * box.width for letter in reading.letters]
    middle = frame.of(box.x, box.y)[1]

    def is_cut(before: int, after: int) -> bool:
        if UNREAD in (letters[before], letters[after]):
            return False
        is_wide = UNSPACED.match(letters[before]) or UNSPACED.match(letters[after])
        if along[after] - along[before] > (1.7 if is_wide else 1.25) * box.height:
            return True
        low, high = (frame.of(*box.point(along[at], 0))[0] for at in (before, after))
        return is_ruled_between(rules.vertical, low + 3, high - 3, middle)

    cuts = [(before, after) for before, after in pairwise(inked) if is_cut(before, after)]
    firsts, lasts = [inked[0], *(after for _, after in cuts)], [*(before for before, _ in cuts), inked[-1]]
    for first, last in zip(firsts, lasts, strict=True):
        start = -box.width / 2 if first == inked[0] else along[first] - 0.4 * box.height
        end = box.width / 2 if last == inked[-1] else along[last] + 0.4 * box.height
        x, y = box.point((start + end) / 2, 0)
        yield replace(box, x=x, y=y, width=end - start), "".join(letters[first : last + 1])


def _is_vietnamese(text: str) -> bool:
    """The network lacks most of its vowels, and passes over them. They are too narrow for the ink to show that."""
    own, shared = (len(re.findall(letters, text.lower())) for letters in ("[đơư]", "[àèìòùâêôă]"))
    return min(own, shared) >= max(2, len(text) / 400)


def recognise(picture: Image.Image, threads: int) -> tuple[str, tuple[PlacedLine, ...]]:
    """Return the text, and its lines with their corners as shares of the picture's width and height."""
    boxes = [box for box in find_lines(picture, threads) if _has_ink(picture, box)]
    if not boxes:
        return "", ()
    frame = _Frame(_reading_angle(picture, boxes, threads), boxes)
    rules = find_rules(picture, frame.angle, frame.points_a_pixel)
    found: list[tuple[Box, str]] = []
    for box, reading in _without_lookalikes([_read(picture, box, frame.angle, threads) for box in boxes]):
        if reading.is_legible:
            found += _cells(box, reading, frame, rules)
        elif box.width > 1.5 * box.height:  # a shorter one is a speck or a logo
            found.append((box, UNREAD))
    pieces = [frame.run(*one) for one in found]
    for at, piece in enumerate(pieces):
        piece.ids = (at,)
    runs = [run for row in rows_of(pieces) for run in closed_up(row, rules.vertical)]
    arranged = arrange(runs, rules)
    lines = []
    for box, text in (found[at] for place in arranged.order for at in runs[place].ids):
        a, b, c, d = ((round(x / picture.width, 4), round(y / picture.height, 4)) for x, y in box.corners)
        lines.append(PlacedLine(text, (a, b, c, d)))
    text = with_hyphens_settled([arranged.text])[0]
    return f"{VIETNAMESE}\n{text}" if _is_vietnamese(text) else text, tuple(lines)
