"""Markdown that grows. Whatever later text cannot change is frozen, and only the rest is parsed again."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from inglenook.markup.blocks import Block, as_typed
from inglenook.markup.flatten import TABLE_ROWS, Numbering, flatten
from inglenook.markup.syntax import MAX_NESTING, parser


@functools.cache
def _parser() -> MarkdownIt:
    return parser()


def _units(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Cut before each outermost block, and before each later item of an outermost list."""
    starts = [
        at
        for at, token in enumerate(tokens)
        if token.nesting >= 0
        and (token.level == 0 or (token.level == 1 and token.type == "list_item_open" and tokens[at - 1].nesting < 0))
    ]
    return (tokens[start:end] for start, end in itertools.pairwise([*starts, len(tokens)]))


class Markdown:
    """An incremental parser for one text, such as a reply as it streams."""

    def __init__(self, *, coloured: bool = True) -> None:
        self._coloured = coloured
        self._reset()

    def _reset(self) -> None:
        self._frozen: list[Block] = []
        self._source = ""  # the text of the frozen blocks
        self._number: Numbering | None = None  # of the list that goes on after them
        self._table_start = ""  # if they end inside a table, its first rows, which give it its columns

    def unparsed(self, text: str) -> str:
        """Return what the next call of `blocks` has to read."""
        return self._table_start + text[len(self._source) :] if text.startswith(self._source) else text

    def blocks(self, text: str) -> list[Block]:
        if "\r" in text:
            text = re.sub("\r\n?", "\n", text)
        if not text.startswith(self._source):
            self._reset()
        source = self._source
        head = self._table_start
        head_lines = head.count("\n")
        unfrozen = head + text[len(source) :]
        lines = unfrozen.split("\n")
        tokens = _parser().parse(unfrozen)
        if self._number is not None and tokens and tokens[0].tag == "ol":
            tokens[0].meta["numbering"] = self._number
        numbers: list[Numbering | None] = []
        is_settled = True
        blocks = list(self._frozen)

        def freeze(count: int, line: int, number: Numbering | None, table_start: str) -> None:
            # The line after a block's first can still turn it into part of a table, so both must be whole.
            if is_settled and head_lines < line < len(lines) - 2:
                self._frozen = blocks[:count]
                self._number = number
                self._table_start = table_start
                self._source = source + "\n".join(lines[head_lines:line]) + "\n"

        units = list(_units(tokens))
        starts = [unit[0].map[0] if unit[0].map else 0 for unit in units] + [len(lines)]
        for index, (unit, start) in enumerate(zip(units, starts, strict=False)):
            end = starts[index + 1]
            if index >= len(units) - 4:
                freeze(len(blocks), start, numbers[0] if numbers else None, "")
            is_settled = is_settled and not any(token.meta.get("is_unsettled") for token in unit)
            made = flatten(unit, numbers, coloured=self._coloured)
            if any(token.level >= MAX_NESTING - 1 for token in unit):  # the parser has dropped what lies deeper
                made = as_typed("\n".join(lines[start:end]).rstrip("\n"))
            repeats_table_start = head and index == 0
            blocks += made[1:] if repeats_table_start else made
            if unit[0].type == "table_open":
                for part in range(max(1, len(made) - 2), len(made)):
                    first_rows = "\n".join(lines[start : start + TABLE_ROWS + 1]) + "\n"
                    freeze(len(blocks) - len(made) + part, start + 1 + part * TABLE_ROWS, None, first_rows)
        return blocks
