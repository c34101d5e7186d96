"""Blocks that CommonMark reads otherwise than a model meant them: a fence within a fence, and `<details>`."""

import re

from markdown_it import rules_block
from markdown_it.rules_block import StateBlock

_MARKDOWN_FENCE = re.compile(r"(`{3,})[ \t]*(markdown|md|mdx)", re.IGNORECASE)
_FENCE = re.compile(r"(`{3,})([^`]*)")
_DETAILS = re.compile(r"(?:<details(?: open)?>)?\s*+(?:<summary>(.{0,500}?)</summary>(.*?))?(?:</details>)?")
_EMPHASIS_TAG = re.compile(r"</?(?:b|strong|i|em)>")


def line_text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()


def _end_of_markdown(state: StateBlock, start: int, end: int, marks: int) -> tuple[int, bool]:
    """Return the line at which a fence of Markdown ends, and whether that line closes it."""
    is_in_inner = False
    for line in range(start + 1, end):
        text = line_text(state, line)
        if text and state.sCount[line] < state.blkIndent:
            return line, False
        if (found := _FENCE.fullmatch(text)) and len(found[1]) >= marks and not state.is_code_block(line):
            if not (found[2] or is_in_inner):
                return line, True
            is_in_inner = bool(found[2])
    return end, False


def fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """In a block of Markdown, a fence that names a language opens an inner block, and the next bare one closes that."""
    if not rules_block.fence(state, start, end, silent):
        return False
    if silent:
        return True
    token = state.tokens[-1]
    if opening := _MARKDOWN_FENCE.fullmatch(line_text(state, start)):
        last, is_closed = _end_of_markdown(state, start, end, len(opening[1]))
        token.content = state.getLines(start + 1, last, state.sCount[start], True)
        state.line = last + is_closed
        token.map = [start, state.line]
    lines = token.content.removesuffix("\n").count("\n") + 1
    token.meta["is_closed"] = state.line - start - 1 > lines
    return True


def _push_paragraph(state: StateBlock, line: int, text: str) -> None:
    state.push("paragraph_open", "p", 1).map = [line, line + 1]
    inline = state.push("inline", "", 0)
    inline.content = text
    inline.map = [line, line + 1]
    inline.children = []
    state.push("paragraph_close", "p", -1)


def details(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line of these tags becomes its summary in bold. What they would fold away stays in view."""
    text = line_text(state, start)
    if not text.startswith("<") or state.is_code_block(start) or not (found := _DETAILS.fullmatch(text)):
        return False
    if not silent:
        summary = _EMPHASIS_TAG.sub("", found[1] or "").strip(" *")
        if shown := "\n".join(filter(None, (summary and f"**▾ {summary}**", (found[2] or "").strip()))):
            _push_paragraph(state, start, shown)
        state.line = start + 1
    return True
