"""How `pybabel extract` finds the texts that the window shows from these data files."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from inglenook_resources import table


def descriptions(file: BinaryIO, *_: object, **__: object) -> Iterator[tuple[int, None, str, list[str]]]:
    """Give each text as Babel wants it: with its line, the function that holds it, and notes for the translator."""
    for row in table(Path(file.name).name):
        yield 0, None, row["description"], [f"It describes the model {row['title']}."]
