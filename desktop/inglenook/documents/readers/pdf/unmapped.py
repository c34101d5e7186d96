"""Glyphs whose font does not say what they mean. PDFium gives their codes, which may or may not be letters."""

import numpy as np

from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.pdf.glyphs import Glyphs, Numbers
from inglenook.documents.readers.symbols import UNKNOWN, from_symbol_font

# TeX's bitmap fonts never have a map. Their codes are ASCII and Latin-1, but for these.
_TEX_LIGATURES = dict(zip((*range(0x0B, 0x10), *range(0x1B, 0x20)), "ﬀﬁﬂﬃﬄ" * 2, strict=True))
_TEX_SIGNS = {0x10: "“", 0x11: "”", 0x12: "„", 0x13: "«", 0x14: "»", 0x15: "–", 0x16: "—", 0x88: "•", 0xFF: "ß"}
# TeX's fonts of mathematics, by their names, which give PDFium no letter for many signs.
_TEX_MATHEMATICS = {
    "CMSY": "−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻←→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽/↦∀∃¬∅ℜℑ⊤⊥"
    "ℵABCDEFGHIJKLMNOPQRSTUVWXYZ∪∩⊎∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|‖↕⇕∖≀√⨿∇∫⊔⊓⊑⊒§†‡¶♣♢♡♠",
    "CMEX": "()[]⌊⌋⌈⌉{}⟨⟩|‖/∖()()[]⌊⌋⌈⌉{}⟨⟩/∖()[]⌊⌋⌈⌉{}⟨⟩/∖/∖⎛⎞⎡⎤⎣⎦⎢⎥⎧⎫⎩⎭⎨⎬⎪⏐"
    "⎝⎠⎜⎟⟨⟩⊔⊔∮∮⊙⊙⊕⊕⊗⊗∑∏∫⋃⋂⊎⋀⋁∑∏∫⋃⋂⊎⋀⋁∐∐ˆˆˆ˜˜˜[]⌊⌋⌈⌉{}√√√√√",
    "CMMI": "ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχψωεϑϖϱςφ↼↽⇀⇁↪↩▷◁0123456789.,</>⋆"
    "∂ABCDEFGHIJKLMNOPQRSTUVWXYZ♭♮♯⌣⌢ℓabcdefghijklmnopqrstuvwxyzıȷ℘",
}
_BULLETS = {0xF0B7: "•", 0xF0A7: "▪"}  # Word's usual two, whatever font stands in for Symbol and Wingdings
_ENOUGH_LETTERS = 40
_IS_VOWEL = np.isin(np.arange(128), list(b"aeiouy"))
_IS_RARE = np.isin(np.arange(128), list(b"jqxz"))
_IS_LOWER = (np.arange(128) >= ord("a")) & (np.arange(128) <= ord("z"))


def _reads_as_words(codes: Numbers) -> bool:
    """Codes that are not ASCII give other shares of lower case, vowels and rare letters than any language has."""
    counts = np.bincount(np.minimum(codes, 127), minlength=128)
    lower = counts[_IS_LOWER].sum()
    if lower < max(_ENOUGH_LETTERS, 0.5 * len(codes)):
        return False
    return bool(0.28 < counts[_IS_VOWEL].sum() / lower < 0.55 and counts[_IS_RARE].sum() / lower < 0.08)


def _is_minus(glyphs: Glyphs, at: int) -> bool:
    """A thin bar, halfway up a digit."""
    width, height, raised = glyphs.shape(at)
    return height < 0.13 and 0.2 < width < 0.8 and 0.15 < raised < 0.45


def _meaning(glyphs: Glyphs, at: int, *, is_tex: bool) -> str:
    code, font = int(glyphs.codes[at]), glyphs.font_name(at).rpartition("+")[2]
    if code < len(signs := _TEX_MATHEMATICS.get(font.rstrip("0123456789"), "")):
        return signs[code]
    if is_tex:
        around = glyphs.codes[max(0, at - 1) : at + 2]
        if code in _TEX_LIGATURES and any(chr(one).islower() for one in around):
            return _TEX_LIGATURES[code]
        if code >= 0xC0 or (code in _TEX_SIGNS and not font):
            return _TEX_SIGNS.get(code, chr(code))
    return "−" if _is_minus(glyphs, at) else UNKNOWN


def _is_in_bitmap_font(glyphs: Glyphs, places: Numbers) -> Numbers:
    """Such a font has no name. It is asked for once for each word."""
    starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
    nameless = [not glyphs.font_name(at) for at in places[starts].tolist()]
    return np.repeat(nameless, np.diff(starts, append=len(places)))


def _mend_unmapped(glyphs: Glyphs) -> None:
    places = glyphs.unmapped
    codes = glyphs.codes[places]
    is_printable = (codes >= ord(" ")) & (codes < 127)
    if _reads_as_words(codes):
        is_tex = np.ones(len(places), np.bool_)
    elif (codes >= ord(" ")).mean() > 0.8:
        is_tex = _is_in_bitmap_font(glyphs, places)
    else:
        is_tex = np.zeros(len(places), np.bool_)
    doubtful = np.flatnonzero(~(is_tex & is_printable))
    meanings = [ord(_meaning(glyphs, int(places[at]), is_tex=bool(is_tex[at]))) for at in doubtful]
    glyphs.codes[places[doubtful]] = meanings


def _mend_private(glyphs: Glyphs, places: Numbers) -> None:
    """A map may give a private character, which means nothing outside its font."""
    for at in places.tolist():
        font = glyphs.font_name(at).rpartition("+")[2].removesuffix("MT").removesuffix("-Regular")
        letter = from_symbol_font(chr(glyphs.codes[at]), font, Omissions())
        letter = _BULLETS.get(int(glyphs.codes[at]), letter) if letter == UNKNOWN else letter
        glyphs.codes[at] = ord(UNKNOWN if 0xE000 <= ord(letter) < 0xF900 else letter)


def mend_codes(glyphs: Glyphs) -> None:
    """Give each glyph its letter where that can be told, and `UNKNOWN` where it cannot."""
    if len(glyphs.unmapped):
        _mend_unmapped(glyphs)
    codes = glyphs.codes
    for at in np.flatnonzero((codes < ord(" ")) & (codes != 13) & (codes != 10) & (codes != 9)).tolist():
        is_blank = min(glyphs.shape(at)[:2]) < 0.01
        codes[at] = ord(" " if is_blank else _meaning(glyphs, at, is_tex=False))
    if codes.max(initial=0) >= 0xE000:
        _mend_private(glyphs, np.flatnonzero((codes >= 0xE000) & (codes < 0xF900)))
