"""At the terminal, the question of a file's encoding is a message that shows the readings and names the option."""

from collections.abc import Iterator
from contextlib import contextmanager

from inglenook.base.errors import UserError
from inglenook.base.text import UnsureEncoding

_READINGS_SHOWN = 5


@contextmanager
def offering_encodings() -> Iterator[None]:
    try:
        yield
    except UnsureEncoding as unsure:
        lines = [f"  --encoding {encoding:<10} {preview}" for encoding, preview in unsure.readings[:_READINGS_SHOWN]]
        cause = f"{unsure.name} is not Unicode, and its encoding cannot be told. Add the option that reads right:"
        raise UserError("\n".join((cause, *lines))) from None
