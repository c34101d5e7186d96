"""Ask each file: a table with a row for each file, and for each cell the line that it came from."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import msgspec

from inglenook.app.prompt.documents import sources_of
from inglenook.app.reading.files import ChatFile
from inglenook.app.reading.inquiry import Inquiry, Step
from inglenook.app.reading.parts import part_tokens, parts_of_pages
from inglenook.app.reading.querying import query_tables, table_child
from inglenook.app.runtime.side_requests import side_request
from inglenook.base.i18n import tr, tr_plural
from inglenook.conversation.parts import Passage
from inglenook.conversation.readings import CellSource, FileRow, FileTable, Note, Query, Reading, TableOutline
from inglenook.documents.index.chunk import passages_of
from inglenook.documents.tables.database import Database, database_of, run_query
from inglenook.documents.tables.dates import date_of
from inglenook.documents.tables.mentions import words_of
from inglenook.documents.tables.numbers import is_currency
from inglenook.documents.tables.table import table_of_rows
from inglenook.inference.chat_model import ChatModel
from inglenook.inference.request import Schema

MAX_FILES = 1000
_MOST_COLUMNS = 8
_CELL_TOKENS = 60
_SAMPLE_CHARACTERS = 400
_LONGEST_LINE = 300
_PLAN = "You plan a table with one row for each file."
_PLAN_TASK = (
    "Request: {question}\n\n"
    "Which details must be read from each single file? Give their short names as a JSON list, and no others."
)
_PLAN_SCHEMA: Schema = {
    "type": "array",
    "items": {"type": "string", "minLength": 1, "maxLength": 60},
    "minItems": 1,
    "maxItems": _MOST_COLUMNS,
}
_FILL = (
    "Read the file, and give these details as a JSON object: {columns}. "
    'Copy each value exactly as the file has it, or give "" if it has none.'
)


def _json_in(text: str) -> object:
    """A server that ignores the schema may put words or a fence around it."""
    for start in re.finditer(r"[\[{]", text[:2000]):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(text, start.start())[0]
    return None


def _earlier_columns(inquiry: Inquiry) -> tuple[str, ...]:
    readings = (sources.reading for sources in map(sources_of, reversed(inquiry.history)) if sources)
    return next((one.file_table.columns for one in readings if one and one.file_table), ())


def _columns(inquiry: Inquiry, sample: Passage) -> tuple[str, ...]:
    """A question that needs no new column gets the last table's, whose cells are kept."""
    inquiry.model.task.report(tr("Choosing the columns"))
    earlier = _earlier_columns(inquiry)
    text = f"One of the files begins:\n{sample.text[:_SAMPLE_CHARACTERS]}\n\n"
    text += f"Details that are known already: {json.dumps(earlier, ensure_ascii=False)}\n\n" if earlier else ""
    request = side_request(_PLAN, [text + _PLAN_TASK.format(question=inquiry.question)], 120, schema=_PLAN_SCHEMA)
    answer = _json_in(inquiry.model.ask(request).text)
    names = [" ".join(one.split())[:60] for one in answer if isinstance(one, str)] if isinstance(answer, list) else []
    by_words = {tuple(words_of(name)): name for name in names[:_MOST_COLUMNS] if words_of(name)}
    if earlier and by_words.keys() <= {tuple(words_of(name)) for name in earlier}:
        return earlier
    return tuple(by_words.values()) or (inquiry.question[:60] or "summary",)


def _best_passages(pages: Sequence[Passage], wanted: str, model: ChatModel) -> list[Passage]:
    """Of a long file, take its start and the passages that have the most of the wanted words, in their order."""
    asked = set(words_of(wanted))
    passages = [msgspec.structs.replace(page, text=text) for page in pages for text in passages_of(page.text)]
    merits = [sum(map(len, asked.intersection(words_of(one.text)))) for one in passages]
    room = part_tokens(model)
    chosen: list[int] = []
    for at in sorted(range(len(passages)), key=lambda at: (at > 0, -merits[at])):
        if (room := room - model.count(passages[at].text) - 10) < 0 and chosen:
            break
        chosen.append(at)
    return [passages[at] for at in sorted(chosen)]


def _source(cell: str, pages: Sequence[Passage]) -> CellSource | None:
    """Find a cell's value in its file, whatever its case and punctuation. A date may be spelt in another way."""
    if not (words := words_of(cell)):
        return None
    spelt = re.compile(rf"(?<!\w){' ?'.join(map(re.escape, words))}(?!\w)")
    day = date_of(cell)
    for page in pages:
        lines = page.text.split("\n")
        for text in (*lines, *map("\n".join, pairwise(lines))):
            if spelt.search(" ".join(words_of(text))) or (day and _has_day(text, set(day) - {None})):
                at = max(0, text.find(cell) - _LONGEST_LINE // 2) if len(text) > _LONGEST_LINE else 0
                return CellSource(text[at : at + _LONGEST_LINE].strip(), page.page)
    return None


def _has_day(text: str, days: set[str | None]) -> bool:
    words = text.split()
    spans = (" ".join(words[at : at + length]).strip(".,;()") for at in range(len(words)) for length in (1, 3))
    return any(days.intersection(date_of(span) or ()) for span in spans)


def _row(file: ChatFile, pages: Sequence[Passage], note: Note, columns: Sequence[str], is_searched: bool) -> FileRow:
    answer = _json_in(note.text)
    values = (answer.get(name) if isinstance(answer, dict) else None for name in columns)
    cells = tuple("" if value is None else " ".join(str(value).split()) for value in values)
    sources = tuple(_source(cell, pages) for cell in cells)
    return FileRow(file.name, file.path, cells, sources, pages[0].unit, is_searched)


def _sums(database: Database, table: TableOutline) -> Query | None:
    """Amounts are added up unasked. Other numbers may be years or codes."""
    amounts = [column.name for column in table.columns if column.kind == "number" and is_currency(column.unit)]
    sums = ", ".join(f"sum({name})" for name in amounts)
    return run_query(database, f"SELECT {sums} FROM {table.name}") if amounts else None


def _gaps(rows: Sequence[FileRow], notes: Sequence[Note]) -> list[str]:
    gaps: list[str] = []
    if searched := sum(row.is_searched for row in rows):
        gaps.append(
            tr_plural(
                "{count} file is long, so only its start and its likeliest passages were read.",
                "{count} files are long, so only their starts and their likeliest passages were read.",
                searched,
            )
        )
    if failed := sum(not isinstance(_json_in(note.text), dict) for note in notes):
        gaps.append(
            tr_plural("The model gave no row for {count} file.", "The model gave no row for {count} files.", failed)
        )
    if unfound := sum(
        bool(cell and not source) for row in rows for cell, source in zip(row.cells, row.sources, strict=True)
    ):
        gaps.append(
            tr_plural(
                "{count} cell's value is not in its file as it stands, so check it.",
                "{count} cells' values are not in their files as they stand, so check them.",
                unfound,
            )
        )
    return gaps


def ask_each(inquiry: Inquiry, files: Sequence[ChatFile]) -> Reading:
    names = tuple(file.name for file in files)
    columns = _columns(inquiry, files[0].pages()[0])
    instructions = _FILL.format(columns=json.dumps(columns, ensure_ascii=False))
    properties = {name: {"type": "string", "maxLength": 200} for name in columns}
    schema = {"type": "object", "properties": properties, "required": list(columns), "additionalProperties": False}
    steps, read = [], []
    with inquiry.model.open() as model:
        for file in files:
            inquiry.model.task.check()
            parts = parts_of_pages(pages := file.pages(), model)
            if is_long := len(parts) > 1:
                pages = _best_passages(pages, f"{inquiry.question} {' '.join(columns)}", model)
                parts = parts_of_pages(pages, model)
            request = side_request(instructions, [parts[0].text], _CELL_TOKENS * len(columns), schema=schema)
            steps.append(Step(file.name, request, 12 * len(columns)))
            read.append((pages, is_long))
    inquiry.ask_for_patience(names, steps, 12 * len(columns) * len(files))
    notes = inquiry.take_notes(
        "each", steps, lambda number, count: tr("Reading file {number} of {count}", number=number, count=count)
    )
    rows = [
        _row(file, pages, note, columns, is_long)
        for file, (pages, is_long), note in zip(files, read, notes, strict=True)
    ]
    database = database_of([table_of_rows("files", ("file", *columns), [(row.name, *row.cells) for row in rows])])
    with table_child() as child:
        queries = query_tables(inquiry, database, child).queries
    return Reading(
        "each",
        files=names,
        tables=database.tables,
        queries=queries,
        file_table=FileTable(columns, tuple(rows), _sums(database, database.tables[0])),
        gaps=tuple(_gaps(rows, notes)),
    )
