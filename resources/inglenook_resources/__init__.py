"""Data files that ship with Inglenook."""

import csv
from pathlib import Path

FOLDER = Path(__file__).parent


def rows_of(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))


def table(name: str) -> list[dict[str, str]]:
    return rows_of((FOLDER / name).read_text("utf-8"))
