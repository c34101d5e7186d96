"""SVG that names no file, address or script, and its pixels."""

import re
import sys
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

_SVG = "http://www.w3.org/2000/svg"
_XLINK = "http://www.w3.org/1999/xlink"
# These run, or could set an address later.
_ACTIVE = ("script", "foreignobject", "set", "animate", "handler", "listener")
_OWN_TARGET = re.compile(r"#|data:image/(?:png|jpeg|gif);base64,")
_FETCH = re.compile(r"url\((?!\s*['\"]?#)|@import|image(?:-set)?\(|src\(|\\", re.IGNORECASE)
_PIXELS = re.compile(r"\s*(\d+(?:\.\d*)?)(?:px)?\s*")
_USUAL_SIZE = 300.0, 150.0  # as in a browser
# resvg leaves out text whose family it cannot find. Our Linux packages depend on DejaVu.
_FAMILIES = (
    ("DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono")
    if sys.platform == "linux"
    else ("Arial", "Times New Roman", "Courier New")
)


def _local(name: str) -> str:
    return name.rpartition("}")[2].lower()


def _is_inert(name: str, value: str) -> bool:
    if name == "href":
        return bool(_OWN_TARGET.match(value))
    return not (name.startswith("on") or name == "base" or _FETCH.search(value))


def _make_inert(root: Element) -> None:
    for element in root.iter():
        element[:] = [one for one in element if one.tag.startswith(f"{{{_SVG}}}") and _local(one.tag) not in _ACTIVE]
        element.attrib = {name: value for name, value in element.attrib.items() if _is_inert(_local(name), value)}
        if _local(element.tag) == "style":
            element.text = _FETCH.sub(" none(", "".join(element.itertext()))
            element[:] = []


def _size(root: Element) -> tuple[float, float]:
    width, height = (_PIXELS.fullmatch(root.get(side, "")) for side in ("width", "height"))
    if not (width and height):
        box = re.split(r"[\s,]+", root.get("viewBox", "").strip())
        width, height = (_PIXELS.fullmatch(side) for side in (box[2:] if len(box) == 4 else ("", "")))
    return (max(1, float(width[1])), max(1, float(height[1]))) if width and height else _USUAL_SIZE


def inert_svg(source: str) -> tuple[str, float, float]:
    """Return it with its width and height. Renderers and browsers would load whatever it names."""
    opening = re.search(r"<svg\b[^>]*", source)
    if not opening:
        raise UserError(tr("It has no svg element."))
    # Models leave the namespaces out, as one may within HTML. What comes before the element could declare entities.
    spaces = {"xmlns=": _SVG, "xmlns:xlink=": _XLINK}
    missing = "".join(f' {name}"{address}"' for name, address in spaces.items() if name not in opening[0])
    try:
        root = ElementTree.fromstring(f"<svg{missing}{source[opening.start() + len('<svg') :]}")
    except ElementTree.ParseError as error:
        raise UserError(str(error)) from None
    _make_inert(root)
    width, height = _size(root)
    root.attrib |= {"width": f"{width:g}", "height": f"{height:g}"}
    ElementTree.register_namespace("", _SVG)
    ElementTree.register_namespace("xlink", _XLINK)
    return ElementTree.tostring(root, encoding="unicode"), width, height


def as_png(svg: str, zoom: float, background: str, *, has_text: bool = True) -> bytes:
    import resvg_py

    sans, serif, mono = _FAMILIES
    try:
        return resvg_py.svg_to_bytes(
            svg,
            zoom=zoom,
            dpi=96,
            background=background,
            skip_system_fonts=not has_text,
            font_family=sans,
            sans_serif_family=sans,
            serif_family=serif,
            monospace_family=mono,
        )
    except ValueError as error:
        raise UserError(str(error)) from None
