"""A block of Mermaid or SVG as a picture. The renderers are native code, so callers run this in a child."""

import json
import re
from dataclasses import dataclass

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.markup.mermaid_slips import as_meant, mended
from inglenook.markup.svg import as_png, inert_svg

MAX_SOURCE_CHARACTERS = 60_000
TIME_LIMIT_S = 15
PAPER = "#ffffff"
_MAX_SIDE_PIXELS = 4000
# Mermaid measures labels as in Arial, whose widths Liberation Sans has too.
_FONTS = 'Arial,"Liberation Sans",sans-serif'
_CJK_FONTS = '"Microsoft YaHei","PingFang SC","Noto Sans CJK SC",'  # resvg's own choice is any font that has the letter
_CJK = re.compile("[\u3040-\u9fff]")
# Mermaid's own slices and branches are glaring in the light, and nearly black in the dark.
_LIGHT_SERIES = ("#a9c8f7", "#f7c59f", "#9edccf", "#d3bdf5", "#f2dc8e", "#f5b5d5", "#bfdc9f", "#cfcac2")
_DARK_SERIES = ("#2f5fa8", "#a1501f", "#1d7268", "#6b4aa3", "#7d6414", "#9a3c70", "#4a7030", "#55545b")
_STYLE = ".edgeLabel rect { opacity: 1 !important; }"  # or the arrow strikes its label through


@dataclass(frozen=True)
class Drawing:
    svg: str
    png: bytes
    width: float  # in the SVG's own pixels
    height: float


def is_diagram(language: str, code: str) -> bool:
    return language in ("mermaid", "svg") or (language in ("xml", "html") and _is_svg(code))


def _is_svg(code: str) -> bool:
    return code.lstrip().startswith(("<svg", "<?xml")) and code.rstrip().endswith("</svg>")


def _look(source: str, ground: str, *, is_dark: bool) -> dict[str, object]:
    fonts = _CJK_FONTS + _FONTS if _CJK.search(source) else _FONTS
    series = _DARK_SERIES if is_dark else _LIGHT_SERIES
    colours = {"fontFamily": fonts, "edgeLabelBackground": ground, "pieStrokeColor": ground, "pieOpacity": "1"}
    for at, shade in enumerate(series):
        colours |= {f"pie{at + 1}": shade, f"cScale{at + 1}": shade}
    return {
        "theme": "dark" if is_dark else "default",
        "look": "classic",
        "themeVariables": colours | {"xyChart": {"backgroundColor": ground, "plotColorPalette": ",".join(series)}},
        "themeCSS": _STYLE,
        "fontFamily": fonts,
        "htmlLabels": bool(re.search(r"(?m)^\s*(?:stateDiagram|mindmap)", source)),  # or these sit off centre
        "gantt": {"axisFormat": "%b %d", "fontSize": 13, "sectionFontSize": 13},
    }


def _mermaid_as_svg(source: str, ground: str, *, is_dark: bool) -> str:
    import merman

    options = json.dumps({"svg": {"pipeline": "resvg-safe"}, "site_config": _look(source, ground, is_dark=is_dark)})
    reasons = []
    source = as_meant(source)
    for attempt in dict.fromkeys((source, mended(source))):
        try:
            # It clips some labels to a width that it has only estimated, which cuts their first and last letters.
            return str(merman.Merman().render_svg(attempt, options)).replace('"overflow:hidden;', '"overflow:visible;')
        except merman.MermanError as error:
            reasons.append(str(error.message))
    raise UserError(reasons[-1])


def draw(source: str, language: str, *, zoom: float, ground: str = PAPER, is_dark: bool = False) -> Drawing:
    """An SVG chooses its own colours, most likely for white. So it lies on white in the dark too."""
    if len(source) > MAX_SOURCE_CHARACTERS:
        raise UserError(tr("It has over {limit} characters.", limit=MAX_SOURCE_CHARACTERS))
    is_mermaid = language == "mermaid"
    svg, width, height = inert_svg(_mermaid_as_svg(source, ground, is_dark=is_dark) if is_mermaid else source)
    zoom = min(zoom, _MAX_SIDE_PIXELS / max(width, height))
    return Drawing(svg, as_png(svg, zoom, PAPER if is_dark and not is_mermaid else ground), width, height)
