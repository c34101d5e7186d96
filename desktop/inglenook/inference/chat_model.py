"""What a prompt must know of a chat model, local or remote."""

from typing import Protocol

from inglenook.conversation.parts import ImagePart
from inglenook.inference.request import Request


class ChatModel(Protocol):
    """A local model's counts are exact. A remote model's are estimates that err on the high side."""

    @property
    def context(self) -> int:
        """How many tokens the prompt and the reply may take together, as things stand."""

    @property
    def longest_context(self) -> int:
        """How far `context` can grow."""

    @property
    def longest_file(self) -> int:
        """The most tokens of one file that are worth waiting for. A longer file is searched."""

    @property
    def longest_table(self) -> int:
        """The same for a table, or for a query's rows. It is less, since a query answers better and sooner."""

    @property
    def sees(self) -> bool | None:
        """None for a remote model whose server does not say."""

    @property
    def is_local(self) -> bool:
        """Inglenook's own engine runs it."""

    @property
    def is_small(self) -> bool:
        """It is known to be too small to choose well among many tools."""

    @property
    def destination(self) -> str:
        """The host that gets the prompt. Empty if the prompt stays on this computer."""

    @property
    def tokens_per_turn(self) -> int:
        """What the chat template adds to each message."""

    def count(self, text: str) -> int: ...

    def count_image(self, image: ImagePart, request: Request) -> int:
        """`request` says which chat's cache may hold the image."""

    def count_request(self, request: Request) -> int:
        """Count the whole prompt, with its template and its tools."""
