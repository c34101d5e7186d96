"""Blocks that were cut small for drawing, joined again: each paragraph, piece of code and table is one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from inglenook.markup.blocks import Block, CodeLine, Paragraph, Span, TableRows, plain


def _goes_on(first: Block, block: Block) -> bool:
    match block:
        case Paragraph():
            return isinstance(first, Paragraph) and block.joint is not None
        case CodeLine():
            return isinstance(first, CodeLine) and block.language is None
        case TableRows():
            return isinstance(first, TableRows) and not block.has_header
    return False


def _joined(run: Sequence[Block]) -> Block:
    first = run[0]
    if isinstance(first, TableRows):
        return replace(first, rows=tuple(row for part in run if isinstance(part, TableRows) for row in part.rows))
    if not isinstance(first, Paragraph | CodeLine):
        return first
    spans = list(first.spans)
    for block in run[1:]:
        assert isinstance(block, Paragraph | CodeLine)
        spans += Span("\n" if block.joint is None else block.joint), *block.spans
    return replace(first, spans=tuple(spans))


def whole_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    run: list[Block] = []
    for block in blocks:
        if run and not _goes_on(run[0], block):
            yield _joined(run)
            run = []
        run.append(block)
    if run:
        yield _joined(run)


def parsed(markdown: str, *, coloured: bool = False) -> list[Block]:
    from inglenook.markup.stream import Markdown  # the window opens without it

    return list(whole_blocks(Markdown(coloured=coloured).blocks(markdown)))


def tables_of(blocks: Iterable[Block]) -> list[list[list[str]]]:
    """Return the text of each cell, by table and by row."""
    tables = (block for block in whole_blocks(blocks) if isinstance(block, TableRows))
    return [[[plain(cell) for cell in row] for row in table.rows] for table in tables]
