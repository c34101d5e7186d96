"""How a reply's files were read, and what that gave. It is stored with the reply, so field names never change."""

import re
from typing import Literal

from msgspec import Struct

# "summary" and "collect" both read everything. The first takes general notes, and the second notes for one question.
Method = Literal["search", "pages", "files", "query", "summary", "collect", "each"]
Value = str | int | float | None
ColumnKind = Literal["text", "number", "date"]


class Column(Struct, frozen=True, omit_defaults=True):
    name: str  # in SQL
    title: str  # in the file; empty for a column that was added
    kind: ColumnKind
    unit: str = ""  # such as € or %
    remarks: tuple[str, ...] = ()  # a sentence for each thing that was guessed or not understood


class TableOutline(Struct, frozen=True, omit_defaults=True):
    """How a table was understood."""

    name: str  # in SQL
    title: str  # its file, and its sheet if there are several
    rows: int
    columns: tuple[Column, ...]
    remarks: tuple[str, ...] = ()  # a sentence for each kind of row that was left out, or is in doubt


class Query(Struct, frozen=True, omit_defaults=True):
    sql: str
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[Value, ...], ...] = ()
    row_count: int = 0  # of the whole result, of which `rows` may be only the start
    error: str = ""

    def uses(self, name: str) -> bool:
        """Whether it reads a table or a column."""
        return name in self.columns or bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.sql, re.IGNORECASE))

    @property
    def is_empty(self) -> bool:
        """A count of 0 or a sum of nothing is as likely to come from a misspelt value as no rows are."""
        return len(self.rows) < 2 and not any(value for row in self.rows for value in row)


class Note(Struct, frozen=True, omit_defaults=True):
    """What the model wrote of one part of a file."""

    title: str  # the file, and its pages
    text: str
    key: str = ""  # a digest of the model and of all that it was given
    is_cut: bool = False  # the model had more to write


class CellSource(Struct, frozen=True, omit_defaults=True):
    """The line of a file that holds a cell's value."""

    text: str
    page: int | None = None


class FileRow(Struct, frozen=True, omit_defaults=True):
    name: str
    path: str
    cells: tuple[str, ...]
    sources: tuple[CellSource | None, ...]  # None for a cell that is empty, or whose value the file does not have
    unit: Literal["page", "slide", "sheet"] | None = None
    is_searched: bool = False  # the file is too long, so only the passages that match the columns were read


class FileTable(Struct, frozen=True):
    """The same questions, put to each file."""

    columns: tuple[str, ...]
    rows: tuple[FileRow, ...]
    sums: Query | None = None  # of the columns of money


class Reading(Struct, frozen=True, omit_defaults=True):
    method: Method
    others: tuple[Method, ...] = ()  # the other ways in which these files could be read
    files: tuple[str, ...] = ()  # those that were read in this way, or listed
    other_files: int = 0  # how many more the chat has
    pages: tuple[int, ...] = ()
    are_files_whole: bool = False  # the prompt holds those files whole too
    passages: int = 0  # how many it takes to hold the pages or files, where they go to the model as they are
    notes: tuple[Note, ...] = ()
    parts: int = 0  # how many parts the notes stand for
    language: str = ""  # of the answer that is wanted, by its English name
    tables: tuple[TableOutline, ...] = ()
    queries: tuple[Query, ...] = ()
    named_rows: Query | None = None  # those that the question names
    file_table: FileTable | None = None
    gaps: tuple[str, ...] = ()  # a sentence for each thing that could not be read
    limit: int | None = None  # the model got at most this many of the files' names, of the notes, and of any rows

    @property
    def shown_queries(self) -> tuple[Query, ...]:
        """Those that the reply rests on. The other attempts failed, or found nothing."""
        sums = self.file_table.sums if self.file_table else None
        last = [query for query in self.queries[-1:] if not (sums and query.rows == sums.rows)]
        return (sums, *last) if sums else tuple(last)

    @property
    def given_up_query(self) -> Query | None:
        """An attempt that found nothing, where the last found something. Nothing may have been the true answer."""
        if not self.queries or self.queries[-1].is_empty:
            return None
        return next((query for query in self.queries[:-1] if query.is_empty and not query.error), None)

    @property
    def longest_list(self) -> int:
        """Of those that `limit` cuts."""
        lists = (
            self.files if self.method == "files" else (),
            self.notes,
            self.file_table.rows if self.file_table else (),
            *(query.rows for query in (*self.queries[-1:], self.named_rows) if query),
        )
        return max(map(len, lists))
