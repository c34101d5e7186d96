"""The slips that small models make in Mermaid, mended. It is tried only on a diagram that was refused as written."""

import re

# Mermaid refuses a label with brackets unless it is quoted.
_BARE_LABEL = re.compile(
    r"(?<=\w)(\[)([^\[\]\"(/\\\n][^\[\]\"\n]*)(\])|(?<=\w)(\{)([^{}\"\n]+)(\})|(?<=[->=]\|)()([^|\"\n]+)(\|)>?"
)
_BARE_BRANCH = re.compile(r"(?m)^([ \t]++)(?!\w*\(\(.*\)\)$|\w*\[.*\]$)([^\"\n()]*\([^\"\n]*)$")
_EXTENDS = re.compile(r"(?m)^([ \t]*class (\w+)) extends (\w+)")
_LONG_ARROW = re.compile(r"->>>+")


def _quoted(label: re.Match[str]) -> str:
    opening, text, closing = (group for group in label.groups() if group is not None)
    return f'{opening}"{text}"{closing}'


def _with_arrows_for_extends(source: str) -> str:
    arrows = (f"{parent} <|-- {child}" for _, child, parent in _EXTENDS.findall(source))
    return "\n".join((_EXTENDS.sub(r"\1", source), *(arrow for arrow in arrows if arrow not in source)))


def mended(source: str) -> str:
    match next(iter(source.split()), ""):
        case "flowchart" | "graph":
            return _BARE_LABEL.sub(_quoted, source)
        case "mindmap":
            return _BARE_BRANCH.sub(lambda line: f'{line[1]}branch{line.start()}["{line[2]}"]', source)
        case "classDiagram":
            return _with_arrows_for_extends(source)
        case "sequenceDiagram":
            return _LONG_ARROW.sub("->>", source)
    return source
