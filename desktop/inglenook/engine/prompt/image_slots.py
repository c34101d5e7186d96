"""Images on their way through a chat template, which takes only text.

Each is swapped for a placeholder that nobody can type, and after rendering for its tokens.
"""

import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, ImagePart, Part, TextPart
from inglenook.engine.vision.reader import ImageTokens, Tile

_SECRET = f"image{secrets.token_hex(12)}"
_PLACEHOLDER = re.compile(rf"{_SECRET}x(\d+)x")


def after_images(text: str) -> int:
    """Return where the text after the last placeholder starts."""
    return max((found.end() for found in _PLACEHOLDER.finditer(text)), default=0)


class ImageSlots:
    """The images of one prompt."""

    def __init__(self, tokens_of: Callable[[ImagePart], ImageTokens]) -> None:
        self._tokens_of = tokens_of
        self._images: list[ImageTokens] = []

    def _as_text(self, part: Part) -> Part:
        if isinstance(part, ImagePart):
            self._images.append(self._tokens_of(part))
            return TextPart(f"{_SECRET}x{len(self._images) - 1}x")
        return TextPart(part.prompt_text) if isinstance(part, FilePart) else part  # so that it keeps its place

    def swapped(self, messages: Sequence[Message]) -> list[Message]:
        return [replace(one, parts=tuple(map(self._as_text, one.parts))) if one.images else one for one in messages]

    def tokenize(self, text: str, tokenize_text: Callable[[str], list[int]]) -> list[int]:
        first, *rest = _PLACEHOLDER.split(text)
        tokens = tokenize_text(first)
        for number, following in zip(rest[::2], rest[1::2], strict=True):
            tokens += self._images[int(number)].tokens + tokenize_text(following)
        return tokens

    def tiles_in(self, text: str, tokens: list[int]) -> dict[int, Tile]:
        """Say where each tile starts. `tokens` are those of the whole prompt, whose text is `text`."""
        if not self._images:
            return {}
        numbers = [int(number) for number in _PLACEHOLDER.findall(text)]
        if len(set(numbers)) < len(self._images) or tokens[-1] < 0:
            raise UserError(tr("The model's chat template has no place for this image. Send it in a user's message."))
        tiles = {}
        at = 0
        for image in (self._images[number] for number in numbers):
            for start, tile in image.tiles.items():
                at = tokens.index(image.tokens[start], at)
                tiles[at] = tile
                at += tile.cells
        return tiles
