"""Arabic and Hebrew, from the order on the page to the order of reading.

PDFium does this too, but leaves the words of some lines backwards, and swaps the letters of a ligature such as
lam-alef. Other readers have that fault as well: https://github.com/py-pdf/pypdf/issues/1589
"""

import re
import unicodedata

import numpy as np

from inglenook.documents.readers.pdf.glyphs import Numbers

_LETTERS = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # without Arabic's digits
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]")
_LATIN = re.compile(f"[^\\W\\d{_LETTERS}]")
# From a letter or digit that runs to the right, to the last one before the next letter that does not.
_EMBEDDED = re.compile(f"{_LATIN.pattern}(?:[^{_LETTERS}]*[^\\W{_LETTERS}])?|\\d(?:[\\d.,:/-]*\\d)?")
_PHRASE = re.compile(f"[{_LETTERS}](?:(?:(?!{_LATIN.pattern}).)*[{_LETTERS}])?")
_BRACKETS = dict(zip("()[]{}«»", ")(][}{»«", strict=True))


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(_RIGHT_TO_LEFT.search(text))


def is_mostly_right_to_left(text: str) -> bool:
    return len(_RIGHT_TO_LEFT.findall(text)) > len(_LATIN.findall(text))


def in_visual_order(places: Numbers, boxes: Numbers, text: str) -> Numbers:
    """Sort the glyphs of each line from left to right. The letters of a ligature share a box, and keep their order."""
    left, top, right, bottom = boxes.T
    is_new_line = np.minimum(bottom[1:], bottom[:-1]) <= np.maximum(top[1:], top[:-1]) + 0.3 * (bottom - top)[1:]
    order = []
    for line in np.split(np.arange(len(places)), np.flatnonzero(is_new_line) + 1):
        is_mixed = has_right_to_left(text[places[line[0]] : places[line[-1]] + 1])
        order.append(line[np.argsort((left + right)[line], kind="stable")] if is_mixed else line)
    return np.concatenate(order)


def _reversed(visual: str) -> str:
    logical = _EMBEDDED.sub(lambda found: found[0][::-1], visual)[::-1]
    # Whether a bracket's code is that of its meaning or of its shape differs between programs, so they are paired up.
    brackets = [letter for letter in logical if letter in _BRACKETS]
    if brackets and brackets[0] in ")]}" and brackets[-1] in "([{":
        return "".join(_BRACKETS.get(letter, letter) for letter in logical)
    return logical


def in_reading_order(visual: str, *, is_page_right_to_left: bool) -> str:
    if not has_right_to_left(visual):
        return visual
    if is_page_right_to_left or is_mostly_right_to_left(visual):
        logical = _reversed(visual)
    else:
        logical = _PHRASE.sub(lambda found: _reversed(found[0]), visual)
    return re.sub("[\ufb1d-\ufdff\ufe70-\ufefc]+", lambda shaped: unicodedata.normalize("NFKC", shaped[0]), logical)
