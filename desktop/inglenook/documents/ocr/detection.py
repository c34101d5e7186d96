"""Finding the lines of text in a picture. The network marks the core of each line, and the rest is geometry."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inglenook.documents.layout.highlight import Corners, Point
from inglenook.documents.ocr import model

Numbers = NDArray[Any]
PIXELS = 1_500_000  # that the network is given: about 125 dpi of an A4 page
_LONGEST_SIDE = 4000
# These three are the values that the model's makers give.
_IS_TEXT = 0.3
_LEAST_SCORE = 0.5
_UNCLIP = 1.6
_MOST_LINES = 3000
_CLEARLY_LONG = 3  # times its height: such a line shows its own direction


@dataclass(frozen=True)
class Box:
    """A line of text in the picture, in pixels."""

    x: float  # of its centre
    y: float
    width: float  # along the line
    height: float
    angle: float  # in radians, clockwise from the x axis

    @property
    def is_long(self) -> bool:
        return self.width > _CLEARLY_LONG * self.height

    def point(self, along: float, down: float) -> Point:
        """Return a point of the picture, given from the line's centre."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + along * cos - down * sin, self.y + along * sin + down * cos

    @property
    def corners(self) -> Corners:
        along, down = self.width / 2, self.height / 2
        return self.point(-along, -down), self.point(along, -down), self.point(along, down), self.point(-along, down)


def network_input(picture: Image.Image) -> Numbers:
    """Both networks take blue, green and red planes, from -1 to 1."""
    planes = np.asarray(picture, np.float32).transpose(2, 0, 1)[None, ::-1]
    return np.ascontiguousarray(planes / np.float32(127.5) - np.float32(1))


def stretches(mask: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Return the row, the start and the end of each horizontal stretch of true values."""
    padded = np.pad(mask, ((0, 0), (1, 1)))
    rows, columns = np.nonzero(padded[:, 1:] != padded[:, :-1])
    return rows[::2], columns[::2], columns[1::2]


def _regions(mask: Numbers) -> Iterator[Numbers]:
    """Yield each connected region as its stretches, which are rows of (row, start, end)."""
    rows, starts, ends = stretches(mask)
    stride = mask.shape[1] + 2
    # The stretches of the next row that touch each one are consecutive.
    firsts = np.searchsorted(rows * stride + ends, (rows + 1) * stride + starts, "right")
    lasts = np.searchsorted(rows * stride + starts, (rows + 1) * stride + ends, "left")
    parents = list(range(len(rows)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = at = parents[parents[at]]
        return at

    for at, (first, last) in enumerate(zip(firsts.tolist(), lasts.tolist(), strict=True)):
        for below in range(first, last):
            parents[root(below)] = root(at)
    members = defaultdict[int, list[int]](list)
    for at in range(len(rows)):
        members[root(at)].append(at)
    table = np.stack((rows, starts, ends), axis=1)
    return (table[places] for places in members.values())


def _pixels_of(region: Numbers) -> tuple[Numbers, Numbers]:
    rows, starts, ends = region.T
    lengths = ends - starts
    offsets = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.repeat(starts, lengths) + offsets, np.repeat(rows, lengths)


def _own_angle(x: Numbers, y: Numbers) -> float:
    """The axis along which the points spread most."""
    x, y = x - x.mean(), y - y.mean()
    return 0.5 * math.atan2(2 * float(x @ y), float(x @ x - y @ y))


def _box_around(x: Numbers, y: Numbers, angle: float, pixel: float) -> Box:
    cos, sin = math.cos(angle), math.sin(angle)
    along, down = x * cos + y * sin, y * cos - x * sin
    width, height = float(np.ptp(along)) + pixel, float(np.ptp(down)) + pixel
    middle_along, middle_down = float(along.min() + along.max()) / 2, float(down.min() + down.max()) / 2
    margin = _UNCLIP * width * height / (width + height)  # the network marks each line shrunk by this much
    centre = middle_along * cos - middle_down * sin, middle_along * sin + middle_down * cos
    return Box(*centre, width + margin, height + margin, angle)


def page_angle(boxes: list[Box]) -> float:
    """Return the direction that most of the text has, from -45 to 135 degrees."""
    long = [box for box in boxes if box.is_long] or [box for box in boxes if box.width > 1.6 * box.height]
    if not long:
        return 0.0
    angles = np.array([(box.angle + math.pi / 4) % math.pi - math.pi / 4 for box in long])
    order = np.argsort(angles)
    weights = np.cumsum([long[at].width for at in order])
    return float(angles[order[np.searchsorted(weights, weights[-1] / 2)]])


def find_lines(picture: Image.Image, threads: int, pixels: int = PIXELS) -> list[Box]:
    """A short line takes the direction of the page."""
    scale = min(2.0, math.sqrt(pixels / (picture.width * picture.height)), _LONGEST_SIDE / max(picture.size))
    width, height = (max(32, round(side * scale / 32) * 32) for side in picture.size)
    small = picture.resize((width, height), Image.Resampling.BICUBIC)
    scores = model.session(model.DETECTOR, threads).run(None, {"x": network_input(small)})[0][0, 0]
    found: list[tuple[Numbers, Numbers]] = []
    for region in _regions(scores > _IS_TEXT):
        x, y = _pixels_of(region)
        if len(x) > 8 and scores[y, x].mean() > _LEAST_SCORE and len(found) < _MOST_LINES:
            found.append(((x + 0.5) * (picture.width / width), (y + 0.5) * (picture.height / height)))
    pixel = picture.height / height
    boxes = [_box_around(x, y, _own_angle(x, y), pixel) for x, y in found]
    angle = page_angle(boxes)
    return [box if box.is_long else _box_around(x, y, angle, pixel) for box, (x, y) in zip(boxes, found, strict=True)]
