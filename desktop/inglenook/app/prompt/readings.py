"""What a reading gave, as a model reads it. What it does not get is named, so it takes no part for the whole."""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec

from inglenook.conversation.parts import FilePart
from inglenook.conversation.readings import FileTable, Note, Query, Reading, Value
from inglenook.inference.chat_model import ChatModel

_OWN_LANGUAGE = "Write in the language of the request below."  # or a small model takes that of these instructions
_LONGEST_CELL = 300
_MOST_FOLDERS = 20
_GROUPED_FROM = 10_000  # so that no year gets a separator


def _cell(value: Value, *, is_computed: bool = False) -> str:
    """A model that puts the separators into a long number by itself misplaces them."""
    if is_computed and isinstance(value, int | float):
        value = round(value, 4) if abs(value) > 1 else value
        if abs(value) < _GROUPED_FROM:
            return str(value)
        return f"{value:,.2f}" if isinstance(value, float) and value == round(value, 2) else f"{value:,}"
    text = "" if value is None else " ".join(str(value).split())
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def _rest(shown: int, count: int, things: str) -> list[str]:
    """`things` is a plural."""
    return [f"[You see only the first {shown:,} of {count:,} {things}. Say so.]"] if shown < count else []


def _all_or_none(rows: list[str], limit: int | None) -> list[str]:
    """Given the rows of some files, a small model lists them as those of all."""
    if limit is None or len(rows) <= limit:
        return rows
    return [f"[{len(rows):,} rows. The user sees them in a table above your reply, and you do not.]"]


def _stored_columns(reading: Reading) -> set[str]:
    return {column.name for table in reading.tables for column in table.columns}


def _result_lines(query: Query, reading: Reading) -> list[str]:
    stored = _stored_columns(reading)
    rows = query.rows if reading.file_table else query.rows[: reading.limit]
    lines = [
        " | ".join(
            _cell(value, is_computed=name not in stored) for name, value in zip(query.columns, row, strict=False)
        )
        for row in rows
    ]
    return [
        " | ".join(query.columns),
        *(_all_or_none(lines, reading.limit) or ["[no rows]"] * (not query.row_count)),
        *_rest(len(rows), query.row_count, "rows"),
    ]


def _query_text(query: Query, reading: Reading) -> str:
    sql = " ".join(query.sql.split())
    if query.error:
        return "[No query worked.]"  # shown one, a model explains it and forgets the question
    used = [column for table in reading.tables for column in table.columns if query.uses(column.name)]
    units = (f"[{column.name} is in {column.unit}]" for column in used if column.unit)
    remarks = (f"[{remark}]" for column in used for remark in column.remarks)
    return "\n".join((sql, "Result:", *_result_lines(query, reading), *units, *remarks))


def _file_table_text(table: FileTable, limit: int | None) -> str:
    lines = [" | ".join(map(_cell, (row.name, *row.cells))) for row in table.rows]
    return "\n".join((" | ".join(("file", *table.columns)), *_all_or_none(lines, limit)))


def _names_text(reading: Reading) -> str:
    shown = reading.files[: reading.limit]
    folders = Counter(name.partition("/")[0] for name in reading.files[len(shown) :] if "/" in name)
    more = (f"{folder}/: {count:,} more files" for folder, count in folders.most_common(_MOST_FOLDERS))
    return "\n".join((*sorted(shown), *more, *_rest(len(shown), len(reading.files) + reading.other_files, "names")))


def notes_text(notes: Sequence[Note]) -> str:
    lines = []
    for title, own in groupby(notes, lambda note: note.title):
        lines += [f"({title})" if title else "", *(note.text for note in own)]
    return "\n".join(filter(None, lines))


def reading_files(reading: Reading) -> Iterator[FilePart]:
    """As files, they are fenced so that their text cannot pose as the question."""
    if reading.method == "files":
        yield FilePart("names", _names_text(reading))
    if reading.parts:
        notes = reading.notes[: reading.limit]
        text = "\n\n".join((notes_text(notes), *_rest(len(notes), len(reading.notes), "notes")))
        yield FilePart("notes", text if reading.notes else "[No part has anything for this request.]")
    if reading.file_table:
        yield FilePart("table", _file_table_text(reading.file_table, reading.limit))
        if sums := reading.file_table.sums:
            yield FilePart("sums", "\n".join(_result_lines(sums, msgspec.structs.replace(reading, limit=None))))
    if reading.named_rows and reading.named_rows.rows:
        yield FilePart("rows that the question names", "\n".join(_result_lines(reading.named_rows, reading)))
    if earlier := reading.given_up_query:
        yield FilePart("earlier query", _query_text(earlier, reading))
    for query in reading.queries[-1:]:
        sizes = " and ".join(f"{table.rows:,}" for table in reading.tables)
        yield FilePart(f"query on all {sizes} rows", _query_text(query, reading))
    if reading.gaps:
        yield FilePart("gaps in what was read", "\n".join(reading.gaps))


def _scope(reading: Reading, passages: int) -> str:
    if passages < reading.passages:
        return "The passages above are only the start of what was asked for. Say so."
    others = f" {reading.other_files:,} other files were not read." if reading.other_files else ""
    if reading.method == "pages":
        given = "The passages above are the pages that were asked for." if passages else "Those pages have no text."
        return given if reading.are_files_whole else f"{given} You have not seen the other pages."
    return f"The {'notes' if reading.parts else 'passages'} above cover all of the text, in order.{others}"


def _query_instruction(reading: Reading, *, is_for_diagram: bool) -> str:
    """A small model works a query out again, and errs, unless it is told the figure. Text stays in its fence."""
    query = reading.queries[-1]
    if is_for_diagram:
        return f"The result is exact. Draw its {query.row_count:,} rows in a ```mermaid block like the example above."
    match query.rows:
        case [[int() | float() as value]] if not reading.given_up_query:
            figure = _cell(value, is_computed=query.columns[0] not in _stored_columns(reading))
            return f"The result, {figure}, is exact. Give it as the answer to the question below, in one sentence."
    count = f" It has {query.row_count:,} rows." if query.row_count > 2 else ""
    # Held to one sentence, a small model gives the first group's figure as the whole.
    is_breakdown = query.row_count > 1 and "GROUP BY" in query.sql.upper()
    form = "briefly, with every row that it asks for" if is_breakdown else "in one sentence"
    return f"The result is exact.{count} Answer the question below from it, {form}. Do not mention the query."


def instruction(reading: Reading, passages: int, *, is_for_diagram: bool) -> str:
    """Say how to answer, to a model that has got this many passages. A search needs nothing beyond theirs."""
    language = f"Write in {reading.language}." if reading.language else _OWN_LANGUAGE
    match reading.method:
        case "files":
            return "The list above has the user's files, by name only. Answer from that list, with no preamble."
        case "query" if reading.queries[-1].error or reading.queries[-1].is_empty:
            named = " from the rows that it names" if reading.named_rows else ""
            return (
                "The query may be wrong. You have not seen the other rows, so do not count or add up rows yourself. "
                f"Answer the question below{named}, in one sentence."
            )
        case "query":
            return _query_instruction(reading, is_for_diagram=is_for_diagram)
        case "each":
            return "The user sees this table, so do not repeat it. Answer briefly. The sums are exact: add up nothing."
        case "summary" if reading.parts:
            return (
                f"{_scope(reading, passages)} Go through all {len(reading.notes[: reading.limit])} notes in order, "
                f"and give each of their subjects one short line with its main point. {language}"
            )
        case "pages" | "summary" | "collect":
            return f"{_scope(reading, passages)} {language}"
    return ""


def reading_within(reading: Reading, tokens: int, model: ChatModel) -> Reading:
    """Shorten its lists until it fits, or until they are empty."""

    def is_too_long(limit: int | None) -> bool:
        files = reading_files(msgspec.structs.replace(reading, limit=limit))
        return sum(model.count(file.prompt_text) for file in files) > tokens

    longest = reading.longest_list if reading.limit is None else reading.limit
    if not is_too_long(reading.limit):
        return reading
    return msgspec.structs.replace(reading, limit=max(0, bisect.bisect_left(range(longest), True, key=is_too_long) - 1))
