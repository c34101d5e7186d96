"""Where we depart from CommonMark within a line, because it would hide what a model meant as text."""

import re
import unicodedata

from markdown_it import rules_inline
from markdown_it.rules_inline import StateInline

_LONGEST_PATH = 260
_PATH = re.compile(r"[A-Za-z]:\\|%\\|\\[^\W_]")
_WORD = re.compile(r"\S*")
_MARKUP = "*_`#|$~<>!+-"
_FOOTNOTE = re.compile(r"(?m)^\[\^([1-9][0-9]{0,2})\]:|\[\^([1-9][0-9]{0,2})\](?![*+])")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_DUNDER = re.compile(r"__[a-z][a-z0-9_]{0,40}__")
# markdown-it reads a label again for each bracket in it, so a label is first checked here, in one pass.
_LINK_START = re.compile(r"\[(?:[^\[\]]|\[[^\[\]]{0,500}+\]){0,1000}+\]\(\s*+<?https?://", re.IGNORECASE)


def _write(state: StateInline, text: str, silent: bool) -> bool:
    if not silent:
        state.pending += text
    state.pos += len(text)
    return True


def escape(state: StateInline, silent: bool) -> bool:
    """A backslash stays, unless it guards a mark that would be markup. In a Windows path it always stays."""
    source = state.src
    at = state.pos
    if source[at] != "\\":
        return False
    following = source[at + 1 : min(at + 2, state.posMax)]
    start = _WORD.findall(source[max(0, at - _LONGEST_PATH) : at][::-1])[0][::-1]
    is_path = _PATH.search(start + _WORD.findall(source[at : at + _LONGEST_PATH])[0])
    guards_markup = following in _MARKUP or following == "\n" or (following in ".)" and start.isdigit())
    if following and guards_markup and not is_path:
        return rules_inline.escape(state, silent)
    return _write(state, "\\\\" if following == "\\" else "\\", silent)


def _is_wide(character: str) -> bool:
    """Chinese, Japanese and Korean put no space between a word and the marks around it."""
    return unicodedata.east_asian_width(character) in "WF"


def _is_operator(before: str, after: str) -> bool:
    """As in 2*3, x**2, (a+b)*c, COUNT(*) and src/**/*.py."""
    if before + after in ("()", '""', "''", "//", "/."):
        return True
    return (before + after).isascii() and (before.isalnum() or before in ")]")


def emphasis(state: StateInline, silent: bool) -> bool:
    source = state.src
    start = state.pos
    if source[start] not in "*_":
        return False
    if name := _DUNDER.match(source, start, state.posMax):
        return _write(state, name[0], silent)
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    if source[start] == "_":
        return True
    length = state.pos - start
    before = source[start - 1] if start else " "
    after = source[state.pos] if state.pos < state.posMax else " "
    for mark in state.delimiters[-length:]:
        if _is_wide(before) or _is_wide(after):
            mark.open = not after.isspace()
            mark.close = not before.isspace()
        elif length > 1 and before in ":.?!)":  # **Note:**text
            mark.close = True
        if _is_operator(before, after):
            mark.open = False
            mark.close = mark.close and not (before.isdigit() and after.isdigit())
    return True


def footnote(state: StateInline, silent: bool) -> bool:
    """Only a number marks a footnote, since [^abc] is more often a regular expression."""
    if not (found := _FOOTNOTE.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        follows_another = state.src[state.pos - 1 : state.pos] == "]" and state.pending[-1:] in set("⁰¹²³⁴⁵⁶⁷⁸⁹")
        state.pending += "\u2009" * follows_another + (found[1] or found[2]).translate(_RAISED)
    state.pos = found.end()
    return True


def link(state: StateInline, silent: bool) -> bool:
    return bool(_LINK_START.match(state.src, state.pos, state.posMax)) and rules_inline.link(state, silent)


def image(state: StateInline, silent: bool) -> bool:
    is_image = state.src[state.pos] == "!" and _LINK_START.match(state.src, state.pos + 1, state.posMax)
    return bool(is_image) and rules_inline.image(state, silent)
