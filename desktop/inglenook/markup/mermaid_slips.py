"""The slips that small models make in Mermaid, mended."""

import re

# Mermaid refuses a label with brackets unless it is quoted.
_BARE_LABEL = re.compile(
    r"(?<=\w)(\[)([^\[\]\"(/\\\n][^\[\]\"\n]*)(\])|(?<=\w)(\{)([^{}\"\n]+)(\})|(?<=[->=]\|)()([^|\"\n]+)(\|)>?"
)
_BARE_BRANCH = re.compile(r"(?m)^([ \t]++)(?!\w*\(\(.*\)\)$|\w*\[.*\]$)([^\"\n()]*\([^\"\n]*)$")
_EXTENDS = re.compile(r"(?m)^([ \t]*class (\w+)) extends (\w+)")
_LONG_ARROW = re.compile(r"->>>+")
_SLICE = re.compile(r'(?m)^[ \t]*+(?!pie\b|title\b)"?([^":\n]++)"?[ \t]*+:[ \t]*+[$€£¥]?([\d,.]++)[ \t]*+[%€]?[ \t]*+$')
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
# Where a space follows the commas between values, a comma without one lies within a value.
_SPACED_SERIES = re.compile(r"(?m)^[ \t]*+(?:(?:bar|line)\b(?=[^\n]*, )|y-axis\b)[^\n]*")
_SERIES = re.compile(r"(?m)^[ \t]*+(bar|line)\b[^\[\n]*+\[([^\]\n]*+)")
_Y_AXIS = re.compile(r"(?m)^[ \t]*+y-axis\b[^\n]*")
_NUMBER = re.compile(r"-?(?:\d++\.?\d*+|\.\d++)")
_WORDS_ON_AXIS = re.compile(r'(?m)^([ \t]*+x-axis[ \t]*+)\[([^"\[\]\n]++)\]')


def _quoted(label: re.Match[str]) -> str:
    opening, text, closing = (group for group in label.groups() if group is not None)
    return f'{opening}"{text}"{closing}'


def _with_arrows_for_extends(source: str) -> str:
    arrows = (f"{parent} <|-- {child}" for _, child, parent in _EXTENDS.findall(source))
    return "\n".join((_EXTENDS.sub(r"\1", source), *(arrow for arrow in arrows if arrow not in source)))


def _quoted_axis(axis: re.Match[str]) -> str:
    labels = ", ".join(f'"{label.strip()}"' for label in axis[2].split(","))
    return f"{axis[1]}[{labels}]"


def _with_bars_from_zero(source: str) -> str:
    """Mermaid starts the axis at the least value, so that its bar has no height."""
    series = _SERIES.findall(source)
    axis = _Y_AXIS.search(source)
    if "bar" not in dict(series) or (axis and "-->" in axis[0]):
        return source
    values = [0, *(float(number) for _, numbers in series for number in _NUMBER.findall(numbers))]
    span = f"{min(values):f} --> {max(values) or 1:f}"
    return f"{source[: axis.end()]} {span}{source[axis.end() :]}" if axis else f"{source}\n  y-axis {span}"


def as_meant(source: str) -> str:
    """Mend what Mermaid accepts and misreads: in a chart, 81,302 would be two bars, and North East one word."""
    if not source.lstrip().startswith("xychart"):
        return source
    source = _SPACED_SERIES.sub(lambda line: _THOUSANDS.sub("", line[0]), source)
    return _with_bars_from_zero(_WORDS_ON_AXIS.sub(_quoted_axis, source))


def mended(source: str) -> str:
    """This is tried only on a diagram that was refused."""
    match next(iter(source.split()), ""):
        case "flowchart" | "graph":
            return _BARE_LABEL.sub(_quoted, source)
        case "mindmap":
            return _BARE_BRANCH.sub(lambda line: f'{line[1]}branch{line.start()}["{line[2]}"]', source)
        case "pie":
            return _SLICE.sub(lambda line: f'  "{line[1].strip()}" : {_THOUSANDS.sub("", line[2])}', source)
        case "classDiagram":
            return _with_arrows_for_extends(source)
        case "sequenceDiagram":
            return _LONG_ARROW.sub("->>", source)
    return source
