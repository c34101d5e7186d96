"""A block of Mermaid or SVG as a picture. The renderers are native code, so callers run this in a child."""

import json
import re
from dataclasses import dataclass

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.markup.svg import as_png, inert_svg

MAX_SOURCE_CHARACTERS = 60_000
TIME_LIMIT_S = 15
PAPER = "#ffffff"
_MAX_SIDE_PIXELS = 4000
# Mermaid measures labels as in Arial, whose widths Liberation Sans has too.
_FONTS = 'Arial,"Liberation Sans",sans-serif'
_CJK_FONTS = '"Microsoft YaHei","PingFang SC","Noto Sans CJK SC",'  # resvg's own choice is any font that has the letter
_CJK = re.compile("[\u3040-\u9fff]")
_STYLE = ".edgeLabel rect { opacity: 1 !important; }"  # or the arrow strikes its label through
# Mermaid refuses a label with brackets unless it is quoted, and models seldom quote one.
_BARE_LABEL = re.compile(
    r"(?<=\w)(\[)([^\[\]\"(/\\\n][^\[\]\"\n]*)(\])|(?<=\w)(\{)([^{}\"\n]+)(\})|(?<=[->=]\|)()([^|\"\n]+)(\|)>?"
)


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


def _quoted(label: re.Match[str]) -> str:
    opening, text, closing = (group for group in label.groups() if group is not None)
    return f'{opening}"{text}"{closing}'


def _mermaid_as_svg(source: str, dark_ground: str) -> str:
    import merman

    fonts = _CJK_FONTS + _FONTS if _CJK.search(source) else _FONTS
    look = {
        "theme": "dark" if dark_ground else "default",
        "themeVariables": {"fontFamily": fonts, "edgeLabelBackground": dark_ground or PAPER},
        "themeCSS": _STYLE,
        "htmlLabels": False,
        "fontFamily": fonts,
    }
    options = json.dumps({"svg": {"pipeline": "resvg-safe"}, "site_config": look})
    is_flowchart = re.search(r"(?m)^\s*(?:flowchart|graph)\b", source)
    reasons = []
    for attempt in (source, _BARE_LABEL.sub(_quoted, source)) if is_flowchart else (source,):
        try:
            return str(merman.Merman().render_svg(attempt, options))
        except merman.MermanError as error:
            reasons.append(str(error.message))
    raise UserError(reasons[-1])


def draw(source: str, language: str, *, zoom: float, dark_ground: str = "") -> Drawing:
    """Mermaid takes its dark colours on a `dark_ground`. An SVG chooses its own, so it always lies on white."""
    if len(source) > MAX_SOURCE_CHARACTERS:
        raise UserError(tr("It has over {limit} characters.", limit=MAX_SOURCE_CHARACTERS))
    is_mermaid = language == "mermaid"
    svg, width, height = inert_svg(_mermaid_as_svg(source, dark_ground) if is_mermaid else source)
    zoom = min(zoom, _MAX_SIDE_PIXELS / max(width, height))
    return Drawing(svg, as_png(svg, zoom, dark_ground if is_mermaid and dark_ground else PAPER), width, height)
