"""Check boxes, with their states in words. A small model takes "☐ Yes ☑ No" for a yes."""

import re

TICKED = "☑"
UNTICKED = "☐"
_STATES = {TICKED: "(ticked)", UNTICKED: "(not ticked)"}
_BOX = re.compile(f"([{TICKED}{UNTICKED}])")
_LINE_OR_CELL_END = re.compile(r"(\n| \||<br>)")


def _spelt_out(line: str) -> str:
    """Where it is not clear whether the labels stand before their boxes or after them, nothing is added."""
    opening, *rest = _BOX.split(line)
    boxes, labels = rest[::2], rest[1::2]
    if not boxes or "☒" in line:  # a cross may mean yes or no
        return line
    if not any(map(str.isalnum, labels[-1])):
        return _BOX.sub(lambda box: f"{box[0]} {_STATES[box[0]]}", line)
    if any(map(str.isalpha, opening)) and not opening.rstrip(" *").endswith((":", "?", "：", "？")):
        return line
    pieces = [opening]
    for box, label in zip(boxes, labels, strict=True):
        words = label.rstrip()
        pieces.append(f"{box}{words} {_STATES[box]}{label[len(words) :]}")
    return "".join(pieces)


def with_states(text: str) -> str:
    return "".join(map(_spelt_out, _LINE_OR_CELL_END.split(text))) if _BOX.search(text) else text
