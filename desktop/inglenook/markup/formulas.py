"""TeX as SVG."""

import re
from dataclasses import dataclass

from inglenook.markup.mathml import to_mathml, usual_tex

_MAX_SIDE = 4000


@dataclass(frozen=True)
class Typeset:
    """A formula as a picture."""

    svg: bytes
    width: float
    height: float
    depth: float  # how far it hangs below the line of text


def typeset(tex: str, *, display: bool, size: float, colour: str) -> Typeset | None:
    """Return None for TeX that cannot be typeset. This takes a while: keep it off the window's thread."""
    import ziamath

    # Qt cannot draw its <symbol> elements, as other renderers cannot: https://github.com/cdelker/ziamath/issues/85
    ziamath.config.svg2 = False
    if (mathml := to_mathml(tex, display=display)) is None:
        return None
    try:
        formula = ziamath.Latex(usual_tex(tex), size=size, inline=not display, color=colour)
        # The font has no Chinese, Korean or Arabic, and would draw a box for each letter.
        if not all(formula.font.glyphindex(one) for one in "".join(mathml.itertext()) if one.isalpha()):
            return None
        svg = formula.svg()
    except Exception:
        return None
    box = re.search(r'viewBox="(\S+) (\S+) (\S+) (\S+)"', svg)
    if not box:
        return None
    _, top, width, height = map(float, box.groups())
    if not (0 < width < _MAX_SIDE and 0 < height < _MAX_SIDE):
        return None
    return Typeset(svg.encode(), width, height, depth=top + height)
