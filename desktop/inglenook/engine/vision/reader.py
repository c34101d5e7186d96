"""A model's images, from their place in a prompt to the KV cache. Nothing is encoded that the cache has."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import msgspec

from inglenook.base.errors import Cancelled
from inglenook.base.json_files import fingerprint
from inglenook.base.tasks import Task
from inglenook.conversation.parts import ImagePart
from inglenook.engine.kv.context import Context
from inglenook.engine.kv.slots import Slot
from inglenook.engine.llama.cells import tile_cells
from inglenook.engine.vision.cache import ImageCache
from inglenook.engine.vision.projector import Chunk, Projector
from inglenook.inference.request import Request


@dataclass(frozen=True)
class Tile:
    image: ImagePart
    number: int  # among the image's chunks
    name: str  # in the cache
    cells: int


@dataclass(frozen=True)
class ImageTokens:
    """An image as it stands in a prompt."""

    tokens: list[int]
    tiles: dict[int, Tile]  # by where each starts among the tokens


class ImageReader:
    def __init__(self, projector: Projector, cache: ImageCache, key: str) -> None:
        """`key` stands for all that an image's tokens and embeddings depend on, besides the image."""
        self.projector = projector
        self.cache = cache
        self._key = key
        self._newest: tuple[frozenset[str], Task] = frozenset(), Task()  # the last request's images, and its task
        self._following = ExitStack()
        self._changing_newest = threading.Lock()
        self._abort_if_unwanted: Callable[[], None] = lambda: None

    def tokens_of(self, image: ImagePart, request: Request) -> ImageTokens:
        """Any thread may call this. An image that a chat has used before needs no projector for it."""
        key = fingerprint(self._key, image.digest, image.width, image.height)
        name = f"{key}.layout"
        layout = self.cache.get(name, request) or self.cache.put(
            name, msgspec.json.encode(self.projector.lay_out(image))
        )
        self.cache.keep_with(request.chat, name)
        placed = ImageTokens([], {})
        for number, chunk in enumerate(msgspec.json.decode(layout, type=list[Chunk])):
            placed.tokens.extend(chunk.tokens)
            if chunk.cells:
                tile = Tile(image, number, f"{key}.{number}", chunk.cells)
                placed.tiles[len(placed.tokens)] = tile
                placed.tokens.extend(tile_cells(tile.name, chunk.cells, chunk.positions))
                self.cache.keep_with(request.chat, tile.name)
        return placed

    def expect(self, request: Request, task: Task) -> None:
        """Send cancels reading ahead. If it wants the image that is being read, that goes on for its sake."""
        digests = frozenset(image.digest for message in request.messages for image in message.images)
        with self._changing_newest:
            self._newest = digests, task
            self._following.close()
            self._following.enter_context(task.interrupting(lambda: self._abort_if_unwanted()))

    def read(self, tile: Tile, request: Request, task: Task, context: Context, slot: Slot) -> None:
        """Compute a tile at the end of a slot. If this raises, the slot may hold a part of it."""

        def is_unwanted() -> bool:
            digests, successor = self._newest
            return task.cancelled and (successor.cancelled or tile.image.digest not in digests)

        def abort_if_unwanted() -> None:
            if is_unwanted():
                context.batch.abort()

        embeddings = self.cache.get(tile.name, request)
        if not embeddings:
            embeddings = self.cache.put(tile.name, self.projector.encode(tile.image, tile.number, is_unwanted))
        if is_unwanted():
            raise Cancelled
        context.batch.clear()
        self._abort_if_unwanted = abort_if_unwanted
        try:
            with task.interrupting(abort_if_unwanted):
                self.projector.decode(tile.image, tile.number, embeddings, context, slot.number, slot.position)
        finally:
            self._abort_if_unwanted = lambda: None
