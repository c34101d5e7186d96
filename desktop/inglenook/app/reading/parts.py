"""Cutting files into parts that a model can read at one go."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import msgspec

from inglenook.base.i18n import tr
from inglenook.conversation.parts import FilePart, Passage
from inglenook.documents.index.chunk import pieces_of
from inglenook.inference.chat_model import ChatModel

# Small models lose the middle of a longer part, and a CPU reads each further token more slowly.
_PART_TOKENS = 2500
_TOKENS_PER_PIECE = 8  # for its file's name and its fence


@dataclass(frozen=True)
class FilesPart:
    title: str
    text: str
    tokens: int


def part_tokens(model: ChatModel) -> int:
    return min(_PART_TOKENS, model.longest_context * 3 // 5)


def title_of(first: Passage, last: Passage) -> str:
    if first.name != last.name:
        return tr("{first} to {last}", first=first.title, last=last.title)
    return tr("{first} to {last}", first=first.title, last=str(last.page)) if last.page != first.page else first.title


def _pieces(page: Passage, most: int, model: ChatModel) -> Iterator[tuple[Passage, int]]:
    """A page that is too long is cut finely, so that parts come out full."""
    if (tokens := model.count(page.text)) <= most or len(page.text) < 20:
        yield page, tokens + _TOKENS_PER_PIECE
        return
    size_bytes = len(page.text.encode()) * most // (4 * tokens)
    for text in pieces_of(page.text, max(8, size_bytes)):
        yield from _pieces(msgspec.structs.replace(page, text=text), most, model)


def _part(pieces: Sequence[Passage], tokens: int) -> FilesPart:
    by_file = groupby(pieces, lambda piece: (piece.name, piece.header))
    files = (
        FilePart(name, "\n".join(filter(None, (header, *(one.text for one in own))))) for (name, header), own in by_file
    )
    return FilesPart(title_of(pieces[0], pieces[-1]), "".join(file.prompt_text for file in files), tokens)


def parts_of_pages(pages: Iterable[Passage], model: ChatModel) -> list[FilesPart]:
    """A part ends with a page where it can, and may hold several small files."""
    most = part_tokens(model)
    parts = []
    pieces: list[Passage] = []
    size = 0
    for piece, tokens in (one for page in pages for one in _pieces(page, most, model)):
        if pieces and size + tokens > most:
            parts.append(_part(pieces, size))
            pieces, size = [], 0
        pieces.append(piece)
        size += tokens
    return [*parts, _part(pieces, size)] if pieces else parts
