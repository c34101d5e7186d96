"""TeX as MathML that holds nothing but mathematics."""

import html
import re
from xml.etree.ElementTree import Element

_TAGS = re.compile(
    "m(?:ath|row|i|n|o|text|space|frac|sqrt|root|sub|sup|subsup|under|over|underover"
    "|table|tr|td|style|padded|phantom|enclose)"
)
_ATTRIBUTES = re.compile(
    "display(?:style)?|mathvariant|stretchy|fence|form|accent(?:under)?|movablelimits|largeop|scriptlevel|notation"
    "|(?:min|max)size|[lr]space|width|height|depth|linethickness|(?:column|row)(?:align|lines|spacing)"
)
_MACRO = re.compile(r"\\(newcommand|renewcommand|providecommand|def|let|newenvironment|DeclareMathOperator)\b")
_UNKNOWN_COMMAND = re.compile(r"\\[A-Za-z]")
# Other spellings of what latex2mathml knows.
_SYNONYMS = (
    (r"\\(begin|end)\{(?:aligned|align|eqnarray\*?|split)\}", r"\\\1{align*}"),
    (r"\\(?:begin|end)\{equation\*?\}|\\nonumber\b|\\label\{[^{}]*\}", ""),
    (r"\\operatorname\*", r"\\operatorname"),
    (r"\\bm\b", r"\\boldsymbol"),
    (r"\\tag\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
    (r"&(?=[<>])", "& "),
)


def usual_tex(tex: str) -> str:
    for pattern, replacement in _SYNONYMS:
        tex = re.sub(pattern, replacement, tex)
    return tex


def to_mathml(tex: str, *, display: bool) -> Element | None:
    """Return None for TeX that is unfinished or has a command that is not known, so that it is shown as written."""
    from latex2mathml.converter import convert_to_element

    if _MACRO.search(tex):  # a macro can expand for ever
        return None
    try:
        root = convert_to_element(usual_tex(tex), display="block" if display else "inline")
    except Exception:
        return None
    for element in root.iter():
        element.text = html.unescape(element.text or "")
        element.attrib = {name: value for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name)}
        if not _TAGS.fullmatch(element.tag) or _UNKNOWN_COMMAND.search(element.text):
            return None
        if element.tag == "mtext":
            element.text = re.sub(r"\\([&%$#_])", r"\1", element.text)
    return root
