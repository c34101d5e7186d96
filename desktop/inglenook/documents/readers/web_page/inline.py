"""Elements whose text does not lie in their children: the controls of forms, and formulas."""

from turbohtml import Element

from inglenook.documents.document import NOT_FILLED_IN
from inglenook.documents.readers.check_boxes import TICKED, UNTICKED

_TEX = {
    "mfrac": r"\frac{{{}}}{{{}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    **dict.fromkeys(("msup", "mover"), "{}^{{{}}}"),
    **dict.fromkeys(("msub", "munder"), "{}_{{{}}}"),
    **dict.fromkeys(("msubsup", "munderover"), "{}_{{{}}}^{{{}}}"),
}


def attribute(element: Element, name: str) -> str:
    return element.attr(name) or ""


def control_text(control: Element) -> str:
    """Return what a form's control shows."""
    if control.tag == "select":
        options = control.find_all("option")
        chosen = [option for option in options if "selected" in option.attrs]
        shown = chosen or (options if "multiple" in control.attrs else options[:1])
        text = ", ".join(option.text.strip() or attribute(option, "label") for option in shown)
        return text if chosen or "multiple" not in control.attrs else f"{NOT_FILLED_IN}{text}]"
    kind = attribute(control, "type").lower()
    if kind in ("checkbox", "radio"):
        return TICKED if "checked" in control.attrs else UNTICKED
    if kind in ("hidden", "password"):
        return ""
    value = control.text if control.tag == "textarea" else attribute(control, "alt") or attribute(control, "value")
    hint = attribute(control, "placeholder")
    return value or (hint and f"{NOT_FILLED_IN}{hint}]")


def _tex(element: Element) -> str:
    parts = [_tex(inner) for inner in element.children if isinstance(inner, Element)]
    if element.tag in _TEX:
        return _TEX[element.tag].format(*parts, "", "", "")
    if element.tag == "semantics":
        return "".join(parts[:1])
    text = {"mtable": r" \\ ", "mtr": " & "}.get(element.tag, "").join(parts) if parts else element.text.strip()
    return rf"\sqrt{{{text}}}" if element.tag == "msqrt" else text


def formula_text(math: Element) -> str:
    """Write MathML as TeX, so that x² does not become x2."""
    source = math.find("annotation", encoding="application/x-tex")
    return f"${(source.text if source else attribute(math, 'alttext') or _tex(math)).strip()}$"
