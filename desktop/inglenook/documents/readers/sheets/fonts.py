"""The properties of a font that change what a cell says."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from inglenook.documents.document import off_the_line
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.symbols import from_symbol_font, is_symbol_font


@dataclass(frozen=True)
class Font:
    symbols: str = ""  # the name of a symbol font
    is_struck: bool = False
    is_raised: bool | None = None  # False for a subscript, and None on the line


PLAIN = Font()


def font_of(name: str, is_struck: bool, is_raised: bool | None) -> Font:
    return Font(name if is_symbol_font(name) else "", is_struck, is_raised)


def rich_text(runs: Iterable[tuple[str, Font]], omissions: Omissions) -> str:
    """Join the runs of a cell, each as its font shows it."""
    pieces = []
    for font, alike in groupby(runs, lambda run: run[1]):
        text = "".join(run[0] for run in alike)
        if font.symbols:
            text = from_symbol_font(text, font.symbols, omissions)
        if font.is_raised is not None:
            text = off_the_line(text, raised=font.is_raised)
        if font.is_struck and (core := text.strip()):
            text = text.replace(core, f"~~{core}~~", 1)
        pieces.append(text)
    return "".join(pieces)
