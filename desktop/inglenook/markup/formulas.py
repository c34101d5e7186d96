"""TeX as SVG."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Typeset:
    svg: bytes
    width: float
    height: float
    depth: float  # how far it hangs below the line of text


def typeset(tex: str, *, display: bool, size: float, colour: str) -> Typeset | None:
    """None if it is not a formula that can be set. This takes a while: keep it off the window's thread."""
    import ziamath

    ziamath.config.svg2 = False  # Qt cannot draw its <symbol> elements
    if re.search(r"\\(newcommand|renewcommand|def|newenvironment)", tex):  # a macro can expand for ever
        return None
    try:
        svg = ziamath.Latex(tex, size=size, inline=not display, color=colour).svg()
    except Exception:
        return None
    box = re.search(r'viewBox="(\S+) (\S+) (\S+) (\S+)"', svg)
    if not box or not (0 < float(box[3]) < 4000 and 0 < float(box[4]) < 4000):
        return None
    return Typeset(svg.encode(), float(box[3]), float(box[4]), float(box[2]) + float(box[4]))
