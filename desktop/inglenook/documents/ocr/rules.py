"""The ruled lines in a picture of a page, which tell a table's cells apart."""

import math

import numpy as np
from PIL import Image

from inglenook.documents.layout.grids import merged
from inglenook.documents.layout.runs import Rule, Rules
from inglenook.documents.ocr.detection import Numbers, stretches

_PIXELS_A_POINT = 2.0
_SHORTEST_POINTS = (40, 22)  # across and down: longer than a stroke of any ordinary letter
_CLEAR_PIXELS = 4  # on both sides of a line, so that a photograph or a dark band is none


def _lines_along(is_dark: Numbers, shortest: float) -> list[tuple[float, float, float]]:
    above, below = np.roll(is_dark, _CLEAR_PIXELS, axis=0), np.roll(is_dark, -_CLEAR_PIXELS, axis=0)
    # A scanned line wanders between two rows of pixels.
    rows, starts, ends = stretches(is_dark | np.roll(is_dark, 1, axis=0))
    long = np.flatnonzero(ends - starts > shortest * _PIXELS_A_POINT)
    lines = zip(rows[long].tolist(), starts[long].tolist(), ends[long].tolist(), strict=True)
    return [
        (row, start, end) for row, start, end in lines if (above[row, start:end] | below[row, start:end]).mean() < 0.4
    ]


def find_rules(picture: Image.Image, angle: float, points_a_pixel: float) -> Rules:
    """The rules are in points, on the page turned about its corner so that text at `angle` runs to the right."""
    scale = min(points_a_pixel * _PIXELS_A_POINT, 3000 / max(picture.size))
    grey = picture.convert("L").resize((max(1, round(picture.width * scale)), max(1, round(picture.height * scale))))
    cos, sin = math.cos(angle), math.sin(angle)
    corners = [(x, y) for x in (0, grey.width) for y in (0, grey.height)]
    xs, ys = zip(*((x * cos + y * sin, y * cos - x * sin) for x, y in corners), strict=True)
    left, top = min(xs), min(ys)
    size = math.ceil(max(xs) - left), math.ceil(max(ys) - top)
    matrix = cos, -sin, left * cos - top * sin, sin, cos, left * sin + top * cos
    straight = grey.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=255)
    is_dark = np.asarray(straight) < 0.75 * np.median(np.asarray(grey)[::8, ::8])
    unit = points_a_pixel / scale

    def rules(mask: Numbers, shortest: float, across: float, along: float) -> list[Rule]:
        lines = _lines_along(mask, shortest)
        return merged(
            Rule((at + across) * unit, (start + along) * unit, (end + along) * unit) for at, start, end in lines
        )

    return Rules(rules(is_dark, _SHORTEST_POINTS[0], top, left), rules(is_dark.T, _SHORTEST_POINTS[1], left, top))
