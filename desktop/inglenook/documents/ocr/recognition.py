"""Reading one line of text that has been found in a picture.

The network passes over the letters that it does not know, with full confidence. Only their ink shows that they were
there, so each reading is checked against the ink.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from statistics import median
from typing import NamedTuple

import numpy as np
from PIL import Image

from inglenook.documents.layout.runs import UNSPACED
from inglenook.documents.ocr import model
from inglenook.documents.ocr.detection import Box, Numbers, network_input, stretches
from inglenook.documents.ocr.results import UNREAD, UNREAD_LETTER

_HEIGHT = 48  # pixels of the network's input
_WIDEST = 4800
_SQUEEZE = 0.76  # nearly every line reads as well when it is narrowed this much, and that much sooner
_SHORT_LINE = 12  # times its height. Such a line is not narrowed: it costs little, and is often a figure.
_REPEATED_DIGIT = re.compile(r"(\d)\1")  # narrowed, 1000 could lose a nought
_SURE = 0.93
_UNSURE = 0.85
_LEGIBLE = 0.7
_LOOKALIKES = frozenset("ABCEHKMOPTXYabcekmnopruvxy")  # what the network makes of Cyrillic and Greek letters
_MISSED_SHARE = 0.03  # of a line's ink: a line that was read whole has under a third of this
# In inked columns, as shares of the line's height.
_MISSED_LETTER = 0.1
_MISSED_WORD = 0.35


class Letter(NamedTuple):
    text: str  # or a mark for writing that gave no letters
    place: float  # of its centre, as a share of the line's width
    confidence: float


@dataclass(frozen=True)
class Reading:
    letters: list[Letter]
    confidence: float
    missed_share: float  # of the line's ink, which is far from every letter

    @property
    def quality(self) -> float:
        return self.confidence * (1 - self.missed_share)

    @property
    def is_legible(self) -> bool:
        """In Hebrew or Thai the network may see a whole line of its own letters, but is sure of few."""
        read = [letter.confidence for letter in self.letters if letter.text.isalnum()]
        is_guessed = len(read) > 3 and median(read) < _UNSURE
        return self.confidence >= _LEGIBLE and not is_guessed

    @property
    def is_whole(self) -> bool:
        return self.is_legible and not any(letter.text in (UNREAD, UNREAD_LETTER) for letter in self.letters)


@cache
def _alphabet(threads: int) -> list[str]:
    """The network's first output means "no new letter here", and its last is the space."""
    listed = model.session(model.RECOGNISER, threads).get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.split("\n"), " "]


def cut_out(picture: Image.Image, box: Box) -> Image.Image:
    """Return the line, turned so that it runs to the right."""
    (x, y), cos, sin = box.corners[0], math.cos(box.angle), math.sin(box.angle)
    size = max(1, round(box.width)), max(1, round(box.height))
    matrix = cos, -sin, x, sin, cos, y
    return picture.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor="white")


def _letters(line: Image.Image, threads: int) -> list[Letter]:
    padded = -(-(line.width + 8) // 16) * 16
    planes = np.pad(network_input(line), ((0, 0), (0, 0), (0, 0), (0, padded - line.width)))
    scores = model.session(model.RECOGNISER, threads).run(None, {"x": planes})[0][0]
    best = scores.argmax(axis=1)
    steps = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0)).tolist()
    alphabet, step_share = _alphabet(threads), padded / len(best) / line.width
    return [Letter(alphabet[best[at]], (at + 0.5) * step_share, float(scores[at, best[at]])) for at in steps]


def _inked_columns(line: Image.Image) -> Numbers:
    """Mark the columns of pixels that cross a letter. Dots and underlining have too little ink to count."""
    grey = np.asarray(line.convert("L"), np.float32)[_HEIGHT // 5 : -_HEIGHT // 5]
    contrast = np.abs(grey - np.median(grey))
    is_inked: Numbers = (contrast > max(20, 0.5 * np.percentile(contrast, 98))).sum(axis=0) > _HEIGHT // 8
    return is_inked


def _far_columns(letters: list[Letter], width: int, height: float) -> Numbers:
    is_far = np.ones(width, np.bool_)
    for text, place, _ in letters:
        if text != " ":
            reach = height * (0.6 if UNSPACED.match(text) or text in "MWmw—%@" else 0.38)
            is_far[max(0, round(place * width - reach)) : round(place * width + reach)] = False
    return is_far


def _without_guesses(letters: list[Letter]) -> list[Letter]:
    """Among letters of another script, the network picks out a few that look like its own. Those are no words."""
    kept: list[Letter] = []
    for _, group in groupby(letters, lambda letter: letter.text == " "):
        word = list(group)
        read = [letter for letter in word if letter.text.isalpha() and not UNSPACED.match(letter.text)]
        is_sure = len(read) > 2 and all(letter.confidence > _SURE for letter in word)
        kept += word if is_sure or not read else [Letter(UNREAD, word[0].place, 0)]
    return kept


def _with_marks_joined(letters: list[Letter]) -> list[Letter]:
    joined: list[Letter] = []
    for letter in letters:
        inked = [one.text for one in joined[-2:] if one.text != " "]
        if letter.text == UNREAD and inked[-1:] == [UNREAD]:
            joined = joined[:-1] if joined[-1].text == " " else joined
        else:
            joined.append(letter)
    return joined


def in_unknown_script(reading: Reading) -> Reading:
    """Mend a line of a page that is largely in such a script. There "Касса" reads as "Kacca", with full confidence."""
    words = [list(group) for _, group in groupby(reading.letters, lambda letter: letter.text == " ")]

    def is_sure(word: list[Letter]) -> bool:
        return all(one.confidence >= _UNSURE for one in word if one.text.isalnum() or one.text == UNREAD_LETTER)

    def alphabetic(word: list[Letter]) -> set[str]:
        return {letter.text for letter in word if letter.text.isalpha()}

    has_known_script = any(is_sure(word) and alphabetic(word) - _LOOKALIKES for word in words)
    kept: list[Letter] = []
    for word in words:
        is_kept = is_sure(word) and (has_known_script or not alphabetic(word))
        kept += word if is_kept else [Letter(UNREAD, word[0].place, 0)]
    return replace(reading, letters=_with_marks_joined(kept))


def _read_at(line: Image.Image, squeeze: float, threads: int) -> Reading:
    width = min(_WIDEST, max(16, round(squeeze * line.width * _HEIGHT / line.height)))
    height = width * line.height / line.width  # how many columns are as wide as the line is high
    line = line.resize((width, _HEIGHT), Image.Resampling.BICUBIC)
    letters = _letters(line, threads)
    confidences = [letter.confidence for letter in letters if letter.text != " "]
    is_inked, is_far = _inked_columns(line), _far_columns(letters, width, height)
    missed_share = float((is_inked & is_far).sum() / max(1, is_inked.sum()))
    marks = []
    for start, end in zip(*stretches(is_far[None])[1:], strict=True):
        missed = is_inked[start:end].sum() / height
        if missed > _MISSED_WORD or (missed > _MISSED_LETTER and missed_share > _MISSED_SHARE):
            marks.append(Letter(UNREAD if missed > _MISSED_WORD else UNREAD_LETTER, (start + end) / 2 / width, 0))
    letters = sorted((*letters, *marks), key=lambda letter: letter.place)
    if missed_share > 0.25 and any(mark.text == UNREAD for mark in marks):
        letters = _with_marks_joined(_without_guesses(letters))
    return Reading(letters, sum(confidences) / max(1, len(confidences)), missed_share)


def read_quickly(line: Image.Image, threads: int) -> Reading:
    return _read_at(line, _SQUEEZE, threads)


def read_line(line: Image.Image, threads: int) -> Reading:
    """A line that was nearly read is tried again at its full width."""
    if line.width < _SHORT_LINE * line.height:
        return _read_at(line, 1, threads)
    reading = read_quickly(line, threads)
    if _REPEATED_DIGIT.search("".join(letter.text for letter in reading.letters)):
        return _read_at(line, 1, threads)
    if reading.quality > 0.5 and (reading.confidence < _SURE or reading.missed_share > _MISSED_SHARE):
        return max(reading, _read_at(line, 1, threads), key=lambda one: one.quality)
    return reading
