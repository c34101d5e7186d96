"""Tables in SQLite, where a query can read and nothing else. Where SQLite would be silently wrong, it is not.

A query's memory and the time of its single steps are bounded by the child process that these functions are called in.
"""

import math
import re
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import islice, pairwise
from typing import Any

from inglenook.base.folding import fold
from inglenook.conversation.parts import FilePart
from inglenook.conversation.readings import Query, TableOutline, Value
from inglenook.documents.tables.table import Table, tables_of

MAX_QUERY_S = 10
MAX_ROWS = 1000  # of a result that are kept
_MAX_RESULT_CHARACTERS = 200_000
_MAX_VALUE_BYTES = 1_000_000
_TYPES = {"number": "NUMERIC", "date": "TEXT"}
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_TOKEN = re.compile(r"""'(?:[^']|'')*'|--.*|/\*(?s:.*?)\*/|"((?:[^"`]|"")*)"|(/)""")


@dataclass(frozen=True)
class Database:
    tables: tuple[TableOutline, ...]
    image: bytes  # as SQLite serializes it


def _alphabetical() -> Callable[[str, str], int]:
    """A collation that sorts an accented letter with its plain one, and still tells them apart."""
    key = cache(lambda text: (fold(text), text.casefold()))
    return lambda one, other: 0 if one == other else (key(one) > key(other)) - (key(one) < key(other))


def _text_type(values: Iterable[Value]) -> str:
    """SQLite's NOCASE puts "Água" after "Vila". It is far quicker, so it stays wherever it gives the same order."""
    texts = {str(value) for value in values if value is not None}
    in_order = () if all(map(str.isascii, texts)) else sorted(texts, key=lambda text: text.encode().lower())
    is_alphabetical = all(one <= other for one, other in pairwise(map(fold, in_order)))
    return f"TEXT COLLATE {'NOCASE' if is_alphabetical else 'ALPHABETICAL'}"


def database_of(tables: Iterable[Table]) -> Database:
    outlines = []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA user_version = 1")  # SQLite cannot serialize a database that has no page
        db.create_collation("ALPHABETICAL", _alphabetical())
        for table in tables:
            outlines.append(outline := table.outline)
            columns = ", ".join(
                f"{column.name} {_TYPES.get(column.kind) or _text_type(values)}"
                for column, values in zip(outline.columns, table.values, strict=True)
            )
            db.execute(f"CREATE TABLE {outline.name} ({columns})")
            marks = ", ".join("?" * len(outline.columns))
            db.executemany(f"INSERT INTO {outline.name} VALUES ({marks})", zip(*table.values, strict=True))
        db.commit()
        return Database(tuple(outlines), db.serialize())


def database_of_files(files: Sequence[FilePart]) -> Database:
    return database_of(tables_of(files))


class _Sum:
    """SQLite's own sum counts text as 0, and its rounding errors reach the cents of a long column."""

    def __init__(self) -> None:
        self.total = Decimal(0)
        self.count = 0

    def _add(self, value: Any, sign: int) -> None:
        if value is not None:
            self.total += sign * Decimal(repr(value) if isinstance(value, float) else value)
            self.count += sign

    def step(self, value: Any) -> None:
        self._add(value, 1)

    def inverse(self, value: Any) -> None:
        self._add(value, -1)

    def value(self) -> float | None:
        return float(self.total) if self.count else None

    def finalize(self) -> float | None:
        return self.value()


class _Average(_Sum):
    def value(self) -> float | None:
        return float(self.total / self.count) if self.count else None


class _Median:
    def __init__(self) -> None:
        self._values: list[float] = []

    def step(self, value: Any) -> None:
        if value is not None:
            self._values.append(float(value))

    def finalize(self) -> float | None:
        return statistics.median(self._values) if self._values else None


def _of_value(function: Callable[[Any], Value]) -> Callable[[Any], Value]:
    return lambda value: None if value is None else function(value)


# SQLite's own `lower` and `upper` know only ASCII. Models also write the others, which it lacks or may lack.
_FUNCTIONS: dict[str, Callable[[Any], Value]] = {
    "lower": lambda value: str(value).lower(),
    "upper": lambda value: str(value).upper(),
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "year": lambda day: int(str(day)[:4]),
    "month": lambda day: int(day[5:7]),
    "day": lambda day: int(day[8:10]),
}


@contextmanager
def opened(database: Database) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(database.image)
        db.create_collation("ALPHABETICAL", _alphabetical())
        db.execute("PRAGMA temp_store = MEMORY")  # nothing of a table may reach the disk
        db.execute("PRAGMA query_only = ON")
        aggregates: dict[str, Any] = {"sum": _Sum, "total": _Sum, "avg": _Average, "median": _Median}
        for name, aggregate in aggregates.items():
            (db.create_aggregate if name == "median" else db.create_window_function)(name, 1, aggregate)
        for name, function in _FUNCTIONS.items():
            db.create_function(name, 1, _of_value(function), deterministic=True)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        yield db


def _strict(sql: str) -> str:
    """SQLite takes a misspelt "name" for a string, and 7/2 for 3."""

    def mended(token: re.Match[str]) -> str:
        if token[1] is not None:
            return "`{}`".format(token[1].replace('""', '"'))
        return "*1.0/" if token[2] else token[0]

    return _TOKEN.sub(mended, sql)


def _plain(value: object) -> Value:
    """Floats keep the 15 digits that they can vouch for, so that 0.1 + 0.2 is 0.3."""
    if isinstance(value, float) and math.isfinite(value):
        rounded = float(f"{value:.15g}")
        return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded
    return value if value is None or isinstance(value, int | str) else str(value)


def _reason(error: Exception) -> str:
    if str(error) == "interrupted":
        return f"it ran for over {MAX_QUERY_S} seconds"
    if str(error).startswith("user-defined"):
        return "a function for numbers or dates was given text"
    return "only SELECT is allowed" if "authoriz" in str(error) else str(error)


def _first_rows(cursor: sqlite3.Cursor) -> Iterator[tuple[Value, ...]]:
    characters = 0
    for row in islice(cursor, MAX_ROWS):
        yield tuple(map(_plain, row))
        if (characters := characters + len(str(row))) > _MAX_RESULT_CHARACTERS:
            return


def run_query(database: Database, sql: str) -> Query:
    """A query that fails gives its `error`, in English, for the model to mend."""
    deadline = time.monotonic() + MAX_QUERY_S
    with opened(database) as db:
        db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            cursor = db.execute(_strict(sql))
            rows = tuple(_first_rows(cursor))
            count = len(rows) + sum(1 for _ in cursor)
        except (sqlite3.Error, sqlite3.Warning, ValueError, MemoryError) as error:
            return Query(sql, error=_reason(error))
        if not cursor.description:
            return Query(sql, error="it has no SELECT")
        return Query(sql, tuple(column[0].replace("*1.0/", "/") for column in cursor.description), rows, count)
