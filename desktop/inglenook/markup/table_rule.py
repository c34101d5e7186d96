"""Tables. Unlike GitHub's, a pipe in code or in a formula stays in its cell, and no cell is ever dropped."""

import re

from markdown_it.rules_block import StateBlock

from inglenook.markup.tex_rules import formula_at

# What is wider or longer than this could not be read as a grid, and is shown as its lines.
MAX_COLUMNS = 32
MAX_ROW_CHARACTERS = 3000
MAX_CELLS = 15_000  # of all tables in one text
_DIVIDER = re.compile(r":?-+:?")
_SPECIAL = re.compile(r"`+|\\\||\\\(|[|$]")
_ALIGNS = {(True, True): "center", (False, True): "right", (True, False): "left"}


def _split(line: str, *, keep_whole: bool) -> list[str]:
    """With `keep_whole`, code and formulas are not cut."""
    cells = [""]
    at = 0
    while mark := _SPECIAL.search(line, at):
        cells[-1] += line[at : mark.start()]
        at = mark.end()
        text = mark[0]
        if text == "|":
            cells.append("")
        elif text == r"\|":
            cells[-1] += "|"
        elif keep_whole and text[0] == "`" and (end := line.find(text, at)) > 0:
            at = end + len(text)
            cells[-1] += line[mark.start() : at].replace(r"\|", "|")
        elif keep_whole and (end := formula_at(line, mark.start(), len(line))[1]) > at:
            at = end
            tex = line[mark.start() : at]
            cells[-1] += tex.replace(r"\|", "|") if tex.count(r"\|") % 2 else tex  # a pair is a norm
        else:
            cells[-1] += text
    cells[-1] += line[at:]
    first = 0 if cells[0] else 1
    last = len(cells) if cells[-1] else -1
    return [cell.strip() for cell in cells[first:last]]


def _cells(line: str, columns: int) -> list[str]:
    cells = _split(line, keep_whole=True)
    if len(cells) < columns and len(cut := _split(line, keep_whole=False)) == columns:
        return cut  # as in |5$|6$|, where nothing was a formula after all
    return cells


def _row_text(state: StateBlock, line: int) -> str:
    """Empty if the line cannot be a row."""
    text = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()
    is_placed = state.sCount[line] >= state.blkIndent and not state.is_code_block(line)
    has_room = state.env.get("cells", 0) < MAX_CELLS
    return text if is_placed and has_room and "|" in text and len(text) <= MAX_ROW_CHARACTERS else ""


def _push_row(state: StateBlock, tag: str, cells: list[str], aligns: list[str]) -> None:
    last = len(aligns) - 1
    cells = [*cells[:last], " | ".join(filter(None, cells[last:]))] if len(cells) > last else cells
    state.env["cells"] = state.env.get("cells", 0) + len(aligns)
    state.push("tr_open", "tr", 1)
    for at, align in enumerate(aligns):
        opening = state.push(f"{tag}_open", tag, 1)
        if align:
            opening.attrs = {"style": f"text-align:{align}"}
        content = state.push("inline", "", 0)
        content.content = cells[at] if at < len(cells) else ""
        content.children = []
        state.push(f"{tag}_close", tag, -1)
    state.push("tr_close", "tr", -1)


def table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if start + 2 > end or not (divider := _row_text(state, start + 1)) or not (header := _row_text(state, start)):
        return False
    if divider[0] not in "|:-" or divider.startswith("- "):
        return False
    dashes = _split(divider, keep_whole=False)
    if not 0 < len(dashes) <= MAX_COLUMNS or not all(map(_DIVIDER.fullmatch, dashes)):
        return False
    titles = _cells(header, len(dashes))
    if len(titles) != len(dashes):
        return False
    if silent:
        return True
    aligns = [_ALIGNS.get((one[0] == ":", one[-1] == ":"), "") for one in dashes]
    opening = state.push("table_open", "table", 1)
    _push_row(state, "th", titles, aligns)
    interrupters = state.md.block.ruler.getRules("blockquote")
    outer = state.parentType
    state.parentType = "table"
    line = start + 2
    while line < end and (text := _row_text(state, line)):
        if any(rule(state, line, end, True) for rule in interrupters):
            break
        _push_row(state, "td", _cells(text, len(aligns)), aligns)
        line += 1
    state.push("table_close", "table", -1)
    opening.map = [start, line]
    state.parentType = outer
    state.line = line
    return True
