"""Saying how a reply's files were read, alike in the window, the commands and exports."""

from collections.abc import Iterator, Sequence

from inglenook.base.i18n import tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.units import list_text
from inglenook.conversation.readings import Query, Reading, TableOutline, Value

_MOST_NAMES = 3
_MOST_PRINTED_ROWS = 50
_LONGEST_QUERY = 300


def files_text(names: Sequence[str]) -> str:
    return list_text(names) if len(names) <= _MOST_NAMES else tr_plural("{count} file", "{count} files", len(names))


def value_text(value: Value) -> str:
    return "" if value is None else " ".join(str(value).split())


def _query_sentences(reading: Reading) -> Iterator[str]:
    query = reading.queries[-1]
    titles = files_text([table.title for table in reading.tables])
    if query.error:
        yield tr("The model wrote no query of {files} that works, so it has not seen all of the rows.", files=titles)
        return
    yield tr_plural(
        "Queried the {count} row of {files}.",
        "Queried all {count} rows of {files}.",
        sum(table.rows for table in reading.tables),
        files=titles,
    )
    if earlier := reading.given_up_query:
        yield tr("An earlier query found nothing: {query}.", query=value_text(earlier.sql)[:_LONGEST_QUERY])
    if query.is_empty:
        yield tr("The query found nothing.")
    elif (given := len(query.rows[: reading.limit])) < query.row_count:
        yield tr_plural(
            "The model got {given} of the result's {count} row.",
            "The model got {given} of the result's {count} rows.",
            query.row_count,
            given=given,
        )


def _whole_sentences(reading: Reading, passages: int) -> Iterator[str]:
    files = files_text(reading.files)
    if passages < reading.passages:
        yield tr("Only the start of {files} fitted, so the model has not read the rest.", files=files)
    elif not reading.parts:
        yield (
            tr("The model read {files}.", files=files)
            if reading.gaps
            else tr("The model read all of {files}.", files=files)
        )
    elif reading.gaps:
        yield tr_plural("Read {files}, in {count} part.", "Read {files}, in {count} parts.", reading.parts, files=files)
    else:
        yield tr_plural(
            "Read all of {files}, in {count} part.",
            "Read all of {files}, in {count} parts.",
            reading.parts,
            files=files,
        )
    if (given := len(reading.notes[: reading.limit])) < len(reading.notes):
        yield tr_plural(
            "The reply rests on only {given} of the {count} note.",
            "The reply rests on only {given} of the {count} notes.",
            len(reading.notes),
            given=given,
        )


def _pages_sentences(reading: Reading, passages: int) -> Iterator[str]:
    numbers = list(map(str, reading.pages))
    is_range = len(numbers) > 2 and reading.pages[-1] - reading.pages[0] + 1 == len(numbers)
    pages = f"{numbers[0]}–{numbers[-1]}" if is_range else list_text(numbers)
    files = files_text(reading.files)
    if passages < reading.passages:
        yield tr_plural(
            "Only a part of page {pages} of {files} fitted.",
            "Only a part of pages {pages} of {files} fitted.",
            len(numbers),
            pages=pages,
            files=files,
        )
    elif passages:
        yield tr_plural(
            "Read page {pages} of {files}.", "Read pages {pages} of {files}.", len(numbers), pages=pages, files=files
        )
    else:
        yield tr_plural(
            "Page {pages} of {files} has no text.",
            "Pages {pages} of {files} have no text.",
            len(numbers),
            pages=pages,
            files=files,
        )


def _names_sentences(reading: Reading) -> Iterator[str]:
    count = len(reading.files) + reading.other_files
    if (given := len(reading.files[: reading.limit])) < count:
        yield tr_plural(
            "The model got {given} of {count} file's names.",
            "The model got {given} of {count} files' names.",
            count,
            given=given,
        )
    else:
        yield tr_plural("Listed {count} file by name.", "Listed {count} files by name.", count)


def remarks_on(tables: Sequence[TableOutline], queries: Sequence[Query]) -> list[str]:
    """Return what bears on the queries: the remarks on rows, and those on the columns that they use."""
    used = (column for table in tables for column in table.columns if any(one.uses(column.name) for one in queries))
    remarks = (
        *(remark for table in tables for remark in table.remarks),
        *(one for column in used for one in column.remarks),
    )
    return list(map(tr_stored, dict.fromkeys(remarks)))


def reading_sentences(reading: Reading, passages: int) -> Iterator[str]:
    """`passages` is how many the model got. A search has sentences of its own."""
    match reading.method:
        case "query":
            yield from _query_sentences(reading)
        case "summary" | "collect":
            yield from _whole_sentences(reading, passages)
        case "pages":
            yield from _pages_sentences(reading, passages)
        case "files":
            yield from _names_sentences(reading)
        case "each":
            yield tr_plural("Asked {count} file.", "Asked each of {count} files.", len(reading.files))
    if reading.other_files and reading.method != "files":
        yield tr_plural("{count} other file was not read.", "{count} other files were not read.", reading.other_files)
    yield from map(tr_stored, reading.gaps)
    yield from remarks_on(reading.tables, reading.shown_queries)


def _table_lines(columns: Sequence[str], rows: Sequence[Sequence[Value]], count: int) -> Iterator[str]:
    yield from (f"  {' | '.join(map(value_text, row))}" for row in (columns, *rows))
    if count > len(rows):
        yield f"  … and {count - len(rows):,} more"


def table_lines(reading: Reading) -> Iterator[str]:
    """Write a reading's table and its query as plain English text."""
    table = reading.file_table
    if table:
        yield from _table_lines(("file", *table.columns), [(row.name, *row.cells) for row in table.rows], 0)
    for query in reading.shown_queries:
        yield value_text(query.sql)
        if query.error:
            yield f"  It failed: {query.error}."
        else:
            yield from _table_lines(query.columns, query.rows[:_MOST_PRINTED_ROWS], query.row_count)
