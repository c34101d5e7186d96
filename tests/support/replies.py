"""Replies that mix markup with numbered words, so that a lost word shows."""

import itertools
import re

from hypothesis import strategies as st

from inglenook.markup.blocks import CodeLine, Formula, Paragraph, TableRows, plain

_PIECES = [
    *("W", "W", " W ", " ", "\n", "\n", "\n\n", "    ", "- ", "1. ", "> ", "# ", "---\n", "===\n", "<W>", "&W;", "，"),
    *("*", "**", "_", "__", "~~", "`", "```", "```W W\n", "~~~\n", "\\", "$", "$$", "$ ", r"\[", r"\]", r"\(", r"\)"),
    *("|", " | ", "| W | W |\n|-|-|\n", "| W |\n|:-:|\n", "| `W | W` | $W|W$ | W |\n", "<br>", "[W]: W\n", "[", "]"),
    *("[W](https://a.invalid) ", "![W](https://a.invalid) ", "[W](W) ", r"\begin{align}", r"\end{align}", "> " * 45),
]  # fmt: skip


def _numbered(pieces):
    numbers = itertools.count()
    return re.sub("W", lambda _: f"w{next(numbers)}w", "".join(pieces))


def replies():
    return st.lists(st.sampled_from(_PIECES), min_size=5, max_size=40).map(_numbered)


def drawn_text(blocks):
    lines = []
    for block in blocks:
        if isinstance(block, CodeLine) and block.language and block.language not in "".join(lines[-1:]):
            lines.append(block.language)
        if isinstance(block, Paragraph | CodeLine):
            lines.append(plain(block.spans))
        elif isinstance(block, TableRows):
            lines += [plain(cell) for row in block.rows for cell in row]
        elif isinstance(block, Formula):
            lines.append(block.tex)
    return "\n".join(lines)
