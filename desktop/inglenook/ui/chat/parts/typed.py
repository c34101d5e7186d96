"""What the user typed, as blocks. Only fenced code is set apart: an asterisk or a hash stays what it is."""

import re

from inglenook.markup.blocks import Block, Paragraph, Span

_OPENING = re.compile(r" {0,3}(`{3,})[^`]*")
_FOLDS_OVER = (16, 1500)  # lines, characters
_FOLDS_TO = (6, 320)


def folded(text: str) -> str:
    """Return the start of a long text, or all of a short one."""
    if text.count("\n") < _FOLDS_OVER[0] and len(text) <= _FOLDS_OVER[1]:
        return text
    start = "\n".join(text[: _FOLDS_TO[1]].split("\n")[: _FOLDS_TO[0]]).rstrip()
    if not text[len(start) :].partition("\n")[0].strip():
        return start
    return re.sub(r" \S{0,20}$", "", start) + "…"


def blocks_with_code(text: str) -> list[Block]:
    """Return nothing if the text has no fence. A fence that is never closed runs to the end."""
    from inglenook.markup.stream import Markdown

    blocks: list[Block] = []
    lines: list[str] = []
    fence = ""
    has_code = False

    def flush() -> None:
        joined = "\n".join(lines).strip("\n")
        if fence:
            blocks.extend(Markdown().blocks(joined))
        elif joined:
            blocks.append(Paragraph((Span(joined),)))
        lines.clear()

    for line in re.split("\r\n?|\n", text):
        if not fence and (opening := _OPENING.fullmatch(line)):
            flush()
            fence = opening[1]
            has_code = True
            lines.append(line)
            continue
        lines.append(line)
        if fence and re.fullmatch(rf" {{0,3}}{fence}`*[ \t]*", line):
            flush()
            fence = ""
    flush()
    return blocks if has_code else []
