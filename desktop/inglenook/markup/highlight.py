"""Syntax colours, worked out a few lines at a time so that a growing block is never read twice."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from pygments.token import Token

from inglenook.markup.blocks import CodeLine, Place, Span, Spans

_RUN_LINES = 12
_LONGEST_RUN_LINES = 96
_LONGEST_RUN_CHARACTERS = 10_000
_LONGEST_COLOURED_LINE = 500  # some lexers take the square of a line's length
_LANGUAGE = re.compile(r"(?:```|~~~)[ \t]*([^\s`~]\S{0,29})")
_KINDS = (
    (Token.Comment, "comment"),
    (Token.String, "string"),
    (Token.Number, "number"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Name.Tag, "keyword"),
    (Token.Generic.Inserted, "added"),
    (Token.Generic.Deleted, "removed"),
    *((getattr(Token.Name, name), "name") for name in ("Function", "Class", "Builtin", "Decorator", "Attribute")),
)


_lexers: dict[str, Any] = {}


@functools.cache
def _languages() -> frozenset[str]:
    from pygments.lexers import get_all_lexers

    return frozenset(name for _, names, _, _ in get_all_lexers(plugins=False) for name in names)


def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    # Asking for an unknown name would search the disk for plugins.
    if language in _languages() and language not in _lexers:
        _lexers[language] = get_lexer_by_name(language)
    return _lexers.get(language)


def needs_new_lexer(markdown: str) -> bool:
    """A language's lexer takes up to a few tenths of a second to compile."""
    named = {language.lower() for language in _LANGUAGE.findall(markdown)}
    return any(language in _languages() and language not in _lexers for language in named)


def file_ending(language: str) -> str:
    patterns = lexer.filenames if (lexer := _lexer(language)) else ()
    return next((str(pattern[1:]) for pattern in patterns if pattern.startswith("*.")), ".txt")


@functools.cache
def _kind(token: Any) -> str:
    return next((kind for parent, kind in _KINDS if token in parent), "")


@functools.lru_cache(maxsize=4096)
def _highlight(language: str, lines: tuple[str, ...], place: Place) -> tuple[tuple[CodeLine, ...], bool]:
    """Colour some lines, and say whether they end inside a string or a comment."""
    source = "\n".join(lines) + "\n"
    lexer = _lexer(language)
    is_coloured = lexer and len(source) <= _LONGEST_RUN_CHARACTERS and max(map(len, lines)) <= _LONGEST_COLOURED_LINE
    pieces = [(_kind(token), text) for _, token, text in lexer.get_tokens_unprocessed(source)] if is_coloured else []
    if "".join(text for _, text in pieces) != source:  # a few lexers drop text
        pieces = [("", source)]
    rows: list[list[Span]] = [[]]
    for kind, text in pieces:
        for number, part in enumerate(text.split("\n")):
            if number:
                rows.append([])
            if part and rows[-1] and (rows[-1][-1].syntax == kind or part.isspace()):
                rows[-1][-1] = Span(rows[-1][-1].text + part, syntax=rows[-1][-1].syntax)
            elif part:
                rows[-1].append(Span(part, syntax=kind))
    return tuple(CodeLine(tuple(row), place) for row in rows[:-1]), pieces[-1][0] in ("string", "comment")


def _with_gaps_joined(lines: list[CodeLine], place: Place) -> Iterator[CodeLine]:
    """A run of empty lines becomes one block, since Qt takes as long over an empty block as over a full one."""
    for is_empty, group in itertools.groupby(lines, lambda line: not line.spans):
        run = list(group)
        if is_empty and len(run) > 1:
            yield CodeLine((Span("\n" * (len(run) - 1)),), place)
        else:
            yield from run


def code_lines(code: str, language: str, place: Place, *, coloured: bool) -> list[CodeLine]:
    lines = tuple(code.removesuffix("\n").split("\n"))
    blocks: list[CodeLine] = []
    while len(blocks) < len(lines):
        for length in range(_RUN_LINES, _LONGEST_RUN_LINES + 1, _RUN_LINES):
            run, is_open = _highlight(language if coloured else "", lines[len(blocks) : len(blocks) + length], place)
            if not is_open or len(run) < length:
                break
        blocks += run
    first: Spans = blocks[0].spans
    return [CodeLine(first, place, language), *_with_gaps_joined(blocks[1:], place)]
