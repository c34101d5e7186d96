"""Finding formulas in Markdown, between dollars or brackets or as a bare environment."""

import re

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from inglenook.markup.block_rules import line_text

MAX_FORMULA_CHARACTERS = 2000
_BRACKETS = {"$$": "$$", r"\[": r"\]", r"\(": r"\)"}
_BODY = rf"((?:[^$\\\n`]|\\.){{1,{MAX_FORMULA_CHARACTERS}}}+)"
# Pandoc's rule, which leaves prices alone: no space inside either dollar, and no digit after the second.
_DOLLARS = re.compile(rf"\$(?![\s$]){_BODY}(?<!\s)\$(?!\d)")
# The second dollar opens a shell's variable or a spreadsheet's reference, as in $HOME/bin:$PATH and $a/$b.
_VARIABLE = re.compile(r".\$[A-Z_{]|[/:;,.=\"(-]\$[a-z(]")
# Qwen and others put a space inside both, so the text between must itself look like mathematics.
_SPACED_DOLLARS = re.compile(rf"(?<!\d )(?<!\d)\$(?= ){_BODY}(?<= )\$(?!\d)")
_SIGN_OF_TEX = re.compile(r"[\\=^_<>+(]|^[A-Za-z]$")
_COMMAND = re.compile(r"\\[A-Za-z]+(?:\{[^{}]*\})?|[_^]\{[^{}]*\}")
_WORD = re.compile(r"[^\W\d_]{4}|\b(?:and|or|to)\b")
_PROSE = re.compile(r"[^\W\d_]{2,30} [^\W\d_]{2,30} [^\W\d_]{2}|[\u3400-\u9fff]|```|\$|^#")
_ENVIRONMENT = re.compile(
    r"\\begin\{((?:align|aligned|alignat|equation|eqnarray|gather|multline|cases|array|split|[pbBvV]?matrix)\*?)\}"
)


def formula_at(source: str, start: int, limit: int) -> tuple[str, int]:
    """Return the TeX of a formula that opens at `start`, and where it ends. The TeX is empty if there is none."""
    reach = min(limit, start + MAX_FORMULA_CHARACTERS)
    if closer := _BRACKETS.get(source[start : start + 2]):
        if (at := source.find(closer, start + 2, reach)) > 0:
            return source[start + 2 : at].strip(), at + 2
    elif environment := _ENVIRONMENT.match(source, start, limit):
        closer = rf"\end{{{environment[1]}}}"
        if (at := source.find(closer, start, reach)) > 0:
            return source[start : at + len(closer)], at + len(closer)
    elif match := _DOLLARS.match(source, start, limit):
        if not _VARIABLE.match(source, match.end() - 2, limit):
            return match[1], match.end()
    elif match := _SPACED_DOLLARS.match(source, start, limit):
        tex = match[1].strip()
        if _SIGN_OF_TEX.search(tex) and not _WORD.search(_COMMAND.sub(" ", tex)):
            return tex, match.end()
    return "", start


def inline_formula(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\":
        return False
    tex, end = formula_at(state.src, state.pos, state.posMax)
    if not tex:
        return False
    if not silent:
        state.push("formula", "", 0).content = tex
    state.pos = end
    return True


def _scan(state: StateBlock, start: int, end: int, lines: list[str], closer: str) -> int:
    """Add lines up to the closer. A blank line is crossed only towards more TeX, so a stray opener takes no prose."""
    size = len(lines[0])
    has_crossed = False
    line = start + 1
    while closer not in lines[-1] and line < end and size <= MAX_FORMULA_CHARACTERS:
        text = line_text(state, line)
        has_crossed = has_crossed or not text
        if text and state.sCount[line] < state.blkIndent:
            break
        if has_crossed and _PROSE.search(_COMMAND.sub(" ", text[:MAX_FORMULA_CHARACTERS].partition(closer)[0])):
            break
        lines.append(text)
        size += len(text) + 1
        line += 1
    return line


def block_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    at = state.bMarks[start] + state.tShift[start]
    environment = _ENVIRONMENT.match(state.src, at)
    opener = "" if environment else state.src[at : at + 2]
    if opener not in ("", "$$", r"\[") or not (opener or environment) or state.is_code_block(start):
        return False
    closer = rf"\end{{{environment[1]}}}" if environment else _BRACKETS[opener]
    lines = [line_text(state, start)[len(opener) :]]
    if closer in lines[0] and lines[0].index(closer) < len(lines[0]) - len(closer):
        return False  # it is part of a sentence
    if silent:
        # It may instead belong to a formula that opened in the middle of a line of this paragraph.
        above = state.src[max(state.bMarks[state.line], at - MAX_FORMULA_CHARACTERS) : at]
        is_inside = above.count("$$") % 2 or above.count(r"\[") > above.count(r"\]")
        return not (state.parentType == "paragraph" and is_inside)
    line = _scan(state, start, end, lines, closer)
    is_unsettled = line >= len(state.bMarks) - 3
    tex, closed, rest = "\n".join(lines).partition(closer)
    if closed and tex.strip() and len(tex) <= MAX_FORMULA_CHARACTERS:
        token = state.push("formula_block", "", 0)
        token.content = tex + closer if environment else tex.strip()
        token.info = rest.strip()
    else:
        if not closed and "" in lines[1:]:
            del lines[lines.index("", 1) :]
        line = start + len(lines)
        token = state.push("literal", "", 0)
        token.content = opener + "\n".join(lines)
        token.meta["is_unsettled"] = is_unsettled  # text that is still to come may close it
    token.map = [start, line]
    state.line = line
    return True
