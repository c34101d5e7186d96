"""From a page's glyphs to its runs of text, apart for each direction in which text is written on it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inglenook.documents.document import off_the_line
from inglenook.documents.layout.grids import merged
from inglenook.documents.layout.highlight import Point
from inglenook.documents.layout.runs import CELL_GAP, WORD_GAP, Rules, Run, closed_up, rows_of
from inglenook.documents.readers.pdf import bidi
from inglenook.documents.readers.pdf.glyphs import Glyphs, Numbers

_SKEW_DEGREES = 6  # text that is off by less, as on a recognised scan, counts as straight
_LIGATURES = {0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl", 0xFB05: "st", 0xFB06: "st"}
_INVISIBLE = dict.fromkeys((0x200B, 0xFEFF, 0xFFFE, 0xFFFF))
_UNUSUAL = re.compile("[\u200b\ud800-\udfff\ufb00-\ufb06\ufeff\ufffe\uffff]")
_SURE_SPACE = 0.45  # of a line's height: so wide a gap is a space even where PDFium has none


@dataclass
class Direction:
    """The text that runs one way, with the page turned so that it runs to the right."""

    degrees: int
    runs: list[Run]
    rules: Rules = Rules()
    is_right_to_left: bool = False

    def turned(self, x: float, y: float) -> Point:
        return _turned(x, y, self.degrees)

    def on_page(self, x: float, y: float) -> Point:
        return _turned(x, y, -self.degrees)


def _turned(x: float, y: float, degrees: float) -> Point:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cos + y * sin, y * cos - x * sin


def _turned_boxes(boxes: Numbers, degrees: int) -> Numbers:
    left, top, right, bottom = boxes.T
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = (left + right) / 2, (top + bottom) / 2
    x, y = x * cos + y * sin, y * cos - x * sin
    width, height = (right - left) / 2, (bottom - top) / 2
    if degrees % 90:  # a slanting glyph's box is larger than the glyph, and tells only its size
        width = height = np.full(len(boxes), np.median(np.maximum(width, height)))
    elif degrees % 180:
        width, height = height, width
    return np.stack((x - width, y - height, x + width, y + height), axis=1)


def _rules(lines: Sequence[tuple[Point, Point]], degrees: int) -> Rules:
    horizontal, vertical = set(), set()  # two cells draw the border between them twice
    for start, end in lines if degrees % 90 == 0 else ():
        (x0, y0), (x1, y1) = (_turned(*start, degrees), _turned(*end, degrees)) if degrees else (start, end)
        if abs(y1 - y0) < abs(x1 - x0):
            horizontal.add((y0, x0, x1) if x0 < x1 else (y0, x1, x0))
        elif abs(y1 - y0) > 1:
            vertical.add((x0, y0, y1) if y0 < y1 else (x0, y1, y0))
    return Rules(merged(horizontal), merged(vertical))


class _Glyphs:
    """The glyphs of one direction that are not spaces. An array about pairs of neighbours is one shorter."""

    def __init__(self, page: Glyphs, places: Numbers, degrees: int, rules: Rules, visual_text: str = "") -> None:
        boxes = page.boxes[places]
        boxes = _turned_boxes(boxes, degrees) if degrees else boxes
        self.is_reordered = bool(visual_text) and degrees % 90 == 0
        if self.is_reordered:
            order = bidi.in_visual_order(places, boxes, visual_text)
            places, boxes = places[order], boxes[order]
        self.page, self.places, self.degrees, self.rules = page, places, degrees, rules
        self.codes = page.codes[places]
        self.left, self.top, self.right, self.bottom = np.ascontiguousarray(boxes.T)
        self.height = np.maximum(self.bottom - self.top, 1)
        self.lower = np.minimum(self.height[1:], self.height[:-1])
        self.gap = (self.left[1:] - self.right[:-1]) / self.lower  # in heights

    @cached_property
    def is_break(self) -> Numbers:
        """Whether a run ends between each glyph and the next."""
        overlap = np.minimum(self.bottom[1:], self.bottom[:-1]) - np.maximum(self.top[1:], self.top[:-1])
        is_back = self.left[1:] < self.left[:-1] - 0.6 * self.lower
        breaks: Numbers = (self.gap > CELL_GAP) | is_back | (overlap < 0.3 * self.lower)
        is_blank = self.codes == ord("_")
        if is_blank.sum() > 3:  # a form's value is drawn over its blank, and must come between the words around it
            is_long = is_blank[:-2] & is_blank[1:-1] & is_blank[2:]
            breaks[2:] |= is_long[:-1] & ~is_blank[3:]
        if self.rules.vertical:
            wide = np.flatnonzero((self.gap > WORD_GAP) & ~breaks)
            x, top, bottom = np.array(self.rules.vertical).T[:, :, None]
            middle = (self.top[wide] + self.bottom[wide]) / 2
            is_ruled = (self.right[wide] <= x) & (x <= self.left[wide + 1]) & (top <= middle) & (middle <= bottom)
            breaks[wide[is_ruled.any(axis=0)]] = True
        return breaks

    @cached_property
    def is_space(self) -> Numbers:
        spaces: Numbers = self.gap > WORD_GAP
        if self.is_reordered:  # PDFium's own spaces are out of place then
            return spaces
        skipped = self.places[1:] - self.places[:-1]
        # PDFium takes the way down from an exponent for a new line.
        is_line_end = (skipped == 3) & (self.page.codes[self.places[1:] - 1] == ord("\n"))
        return np.where(is_line_end, spaces, (skipped > 1) | (self.gap > _SURE_SPACE))

    def _size(self, at: int) -> float:
        return self.page.size(int(self.places[at]))

    def _baseline(self, at: int) -> float:
        return _turned(*self.page.origin(int(self.places[at])), self.degrees)[1]

    def scripts(self) -> list[tuple[int, int, bool]]:
        """List where each superscript and subscript starts and ends, and whether it is raised."""
        is_joined = ~(self.is_break | self.is_space)
        step = np.maximum(abs(self.top[1:] - self.top[:-1]), abs(self.bottom[1:] - self.bottom[:-1]))
        is_step = step > 0.2 * self.lower
        found: list[tuple[int, int, bool]] = []
        for before in np.flatnonzero(is_joined & is_step).tolist():
            if (found and before < found[-1][1]) or bidi.has_right_to_left(chr(self.codes[before])):
                continue
            size, line, start = self._size(before), self._baseline(before), before + 1
            while start < len(self.places) and is_joined[start - 1] and self._size(start) < 0.87 * size:
                baseline, end = self._baseline(start), start + 1
                if abs(line - baseline) < 0.05 * size:
                    break
                while (
                    end < len(self.places) and is_joined[end - 1] and abs(self._baseline(end) - baseline) < 0.05 * size
                ):
                    end += 1
                found.append((start, end, baseline < line))
                start = end
        return found

    @cached_property
    def starts(self) -> Numbers:
        return np.concatenate(([0], np.flatnonzero(self.is_break) + 1))

    def _texts(self) -> list[str]:
        """Each glyph is followed by a line end, a space, or a null that is then dropped."""
        pairs = np.zeros((len(self.codes), 2), "<u4")
        pairs[:, 0] = self.codes
        pairs[:-1, 1] = np.where(self.is_break, ord("\n"), self.is_space * ord(" "))
        text = pairs.tobytes().decode("utf-32-le", "surrogatepass")
        if scripts := self.scripts():
            pieces, done = [], 0
            for start, end, is_raised in scripts:
                script = text[2 * start : 2 * end - 1].replace("\0", "")
                pieces += [text[done : 2 * start], off_the_line(script, raised=is_raised)]
                done = 2 * end - 1
            text = "".join((*pieces, text[done:]))
        text = text.replace("\0", "")
        if not text.isascii() and _UNUSUAL.search(text):
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").translate(_LIGATURES | _INVISIBLE)
        return text.split("\n")

    def runs(self) -> list[Run]:
        starts = self.starts
        counts = np.diff(starts, append=len(self.codes))
        # The mean is not thrown by a tall bracket or a large initial.
        top = np.add.reduceat(self.top, starts) / counts
        bottom = top + np.add.reduceat(self.height, starts) / counts
        left, right = np.minimum.reduceat(self.left, starts), np.maximum.reduceat(self.right, starts)
        edges = left.tolist(), top.tolist(), np.maximum(right, left + 0.1).tolist(), bottom.tolist()
        pieces = [
            Run(text.strip(), left, top, right, bottom, (at,))
            for at, (text, left, top, right, bottom) in enumerate(zip(self._texts(), *edges, strict=True))
            if text.strip()
        ]
        runs = [run for row in rows_of(pieces) for run in closed_up(_without_doubles(row), self.rules.vertical)]
        return sorted(runs, key=lambda run: min(run.ids))


def _without_doubles(row: list[Run]) -> list[Run]:
    """Some programs make text bold, or give it a shadow, by drawing it twice."""
    kept = row[:1]
    for run in row[1:]:
        if run.text != kept[-1].text or run.left - kept[-1].left > min(0.3 * run.width, 0.2 * run.height):
            kept.append(run)
    return kept


def _is_written_downwards(glyphs: _Glyphs) -> Numbers:
    """Chinese and Japanese may run down the page in upright glyphs. Turned, such a page reads like any other."""
    is_wide = (glyphs.codes >= 0x3000) & (glyphs.codes < 0xFFF0)
    drop = (glyphs.top[1:] - glyphs.top[:-1]) / glyphs.lower
    is_below = is_wide[1:] & is_wide[:-1] & (abs(glyphs.left[1:] - glyphs.left[:-1]) < 0.3 * glyphs.lower)
    is_below &= (drop > 0.5) & (drop < 1.3)
    is_linked: Numbers = np.pad(is_below, (1, 0)) | np.pad(is_below, (0, 1))
    if is_linked.sum() < max(4, 0.5 * is_wide.sum()):
        return np.zeros_like(is_linked)
    is_alone = np.pad(glyphs.is_break, (1, 0), constant_values=True) & np.pad(
        glyphs.is_break, (0, 1), constant_values=True
    )
    downwards: Numbers = is_linked | (is_alone & is_wide)
    return downwards


def _snapped(degrees: float) -> int:
    square = round(degrees / 90) * 90
    return (square if abs(degrees - square) < _SKEW_DEGREES else round(degrees)) % 360


def _degrees_of(glyphs: _Glyphs, downwards: Numbers) -> Numbers | None:
    """Return each glyph's direction, or None if all are upright. A run that starts upright is so throughout."""
    starts = glyphs.starts
    angles = list(map(glyphs.page.angle, glyphs.places[starts].tolist()))
    if not (downwards.any() or (any(angles) and any(map(_snapped, angles)))):
        return None
    degrees = np.zeros(len(glyphs.places), int)
    for start, end, angle in zip(starts, (*starts[1:], len(degrees)), angles, strict=True):
        if _snapped(angle):
            degrees[start:end] = [_snapped(glyphs.page.angle(at)) for at in glyphs.places[start:end].tolist()]
    degrees[downwards] = 90
    return degrees


def directions_of(page: Glyphs, lines: Sequence[tuple[Point, Point]]) -> list[Direction]:
    """`lines` are the page's ruled lines. The direction with the most text comes first."""
    codes = page.codes
    is_ink = (codes > ord(" ")) & (codes != 0xA0) & (codes != 0x3000) & np.isfinite(page.boxes.sum(axis=1))
    places = np.flatnonzero(is_ink)
    if not len(places):
        return []
    highest = codes.max()
    text = codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass") if highest >= 0x590 else ""
    visual_text = text if bidi.has_right_to_left(text) else ""
    upright = _Glyphs(page, places, 0, _rules(lines, 0), visual_text)
    downwards = _is_written_downwards(upright) if highest >= 0x3000 else np.zeros(len(places), np.bool_)
    groups = [upright]
    if (degrees := _degrees_of(upright, downwards)) is not None:
        found, counts = np.unique(degrees, return_counts=True)
        groups = [
            _Glyphs(page, np.sort(upright.places[degrees == turn]), turn, _rules(lines, turn), visual_text)
            for turn in found[np.argsort(-counts, kind="stable")].tolist()
        ]
    directions = [Direction(group.degrees, group.runs(), group.rules) for group in groups]
    for direction in directions if visual_text else ():
        direction.is_right_to_left = bidi.is_mostly_right_to_left("".join(run.text for run in direction.runs))
        for run in direction.runs:
            run.text = bidi.in_reading_order(run.text, is_page_right_to_left=direction.is_right_to_left)
    return directions
