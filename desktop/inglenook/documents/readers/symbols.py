"""Symbol fonts, in which a letter's code draws something else: Symbol's "m" is µ, and Wingdings' "ü" is a tick."""

import re

from inglenook.documents.readers.omissions import Omissions

UNKNOWN = "\ufffd"


def _codes(runs: dict[int, str]) -> dict[int, str]:
    return {first + at: sign for first, signs in runs.items() for at, sign in enumerate(signs)}


# The Symbol font follows Adobe's Symbol encoding. Of the picture fonts, only the signs that forms and lists use.
_FONTS = {
    "symbol": _codes(
        {
            0x21: "!∀#∃%&∋()∗+,−./0123456789:;<=>?",
            0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
            0x60: "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼",
            0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
            0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
            0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
            0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        }
    ),
    "wingdings": _codes(
        {
            0x22: "✂",
            0x28: "☎✆✉",
            0x43: "👍👎☜☞☝☟✋☺😐☹",
            0x6C: "●❍■□☐❑❒⬧⧫◆❖⬥☒",
            0x81: "①②③④⑤⑥⑦⑧⑨⑩",
            0x8C: "❶❷❸❹❺❻❼❽❾❿",
            0x9E: "·•▪○",
            0xA4: "◉◎",
            0xA7: "▪☐",
            0xAB: "★",
            0xD8: "➢",
            0xDF: "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳",
            0xFB: "✗✓☒☑",
        }
    ),
    "wingdings 2": _codes({0x4F: "✗✓☒☑☒☒", 0x97: "•●○", 0xA2: "■☐"}),
    "wingdings 3": _codes({0x70: "▲▼△▽◀▶◁▷"}),
    "webdings": _codes({0x33: "◀▶▲▼", 0x61: "✓", 0x63: "☐", 0x72: "✗"}),
    "marlett": _codes({0x61: "✓✓", 0x72: "✗"}),
}
# Office stores a symbol font's code as it is, or moved up into these private-use characters.
_PRIVATE = re.compile("[\uf020-\uf0ff]")
_ANY_CODE = re.compile("[!-~\xa1-\xff\uf020-\uf0ff]")


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def _drawn(letter: str, font: str, omissions: Omissions) -> str:
    code = ord(letter) & 0xFF
    sign = " " if code == ord(" ") else _FONTS.get(font.lower(), {}).get(code, UNKNOWN)
    omissions.symbols += sign == UNKNOWN
    return sign


def from_private_use(text: str, font: str, omissions: Omissions) -> str:
    """Replace only the private-use characters, with the signs that `font` draws for them."""
    return _PRIVATE.sub(lambda found: _drawn(found[0], font, omissions), text)


def from_symbol_font(text: str, font: str, omissions: Omissions) -> str:
    """Return the signs that `font` draws for `text`, whatever kind of font it is."""
    codes = _ANY_CODE if is_symbol_font(font) else _PRIVATE
    return codes.sub(lambda found: _drawn(found[0], font, omissions), text)
