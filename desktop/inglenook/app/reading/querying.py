"""Answering from tables: the model writes a query, and the program runs it."""

import re
import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from inglenook.app.prompt.diagram_hints import diagram_hint
from inglenook.app.prompt.documents import sources_of
from inglenook.app.reading.inquiry import Inquiry
from inglenook.app.reading.query_prompt import INSTRUCTIONS, literal, question_text, schema_text
from inglenook.app.reading.query_review import objection, ordered_by_aggregate, with_every_group, with_whole_row
from inglenook.app.runtime.side_requests import shortened, side_request
from inglenook.base.child import Child, ChildFailed
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart
from inglenook.conversation.readings import Query, Reading, TableOutline
from inglenook.documents.tables.database import Database, database_of_files, run_query
from inglenook.documents.tables.mentions import Survey, survey, words_of
from inglenook.documents.tables.sql_grammar import select_grammar
from inglenook.documents.tables.table import POSITION

MOST_ATTEMPTS = 3
_QUERY_TOKENS = 250
_SCHEMA_TOKENS = 1500
_CHILD_TIMEOUT_S = 120
_MOST_NAMED_ROWS = 4
_SQL = re.compile(r"(?:```\w*\s*|^\s*|\n)((?:SELECT|WITH)\b(?:'[^']*'|[^;`]|`(?!``))*)", re.IGNORECASE)


def table_child() -> Child:
    """Typing a large table would starve the window, and a query may ask for any amount of memory."""
    return Child(_CHILD_TIMEOUT_S, max_bytes=2 * GIB)


class Databases:
    """The tables of the chats that are open, so that a second question need not type them again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards `_by_last_file`
        self._by_last_file: WeakKeyDictionary[FilePart, tuple[int, Database]] = WeakKeyDictionary()

    def of(self, files: Sequence[FilePart], child: Child, task: Task) -> Database:
        with self._lock:
            known, database = self._by_last_file.get(files[-1], (None, None))
        if not database or known != hash(tuple(files)):
            task.report(tr("Reading the table"))
            database = child.call(task, database_of_files, files)
            with self._lock:
                self._by_last_file[files[-1]] = hash(tuple(files)), database
        return database


def _earlier_queries(history: Sequence[Message]) -> list[tuple[str, str]]:
    if len(history) < 3 or not (sources := sources_of(history[-2])) or not sources.reading:
        return []
    return [(shortened(history[-3].text, 300), query.sql) for query in sources.reading.queries[-1:] if not query.error]


def _likeliest(tables: Sequence[TableOutline], question: str, found: Survey) -> list[TableOutline]:
    """Order tables by how much of them the question names, and then by their size."""
    asked = set(words_of(question))

    def merit(table: TableOutline) -> tuple[int, int]:
        titles = " ".join((table.name, *(column.title for column in table.columns)))
        return len(asked & set(words_of(titles))) + sum(one.table == table.name for one in found.mentions), table.rows

    return sorted(tables, key=merit, reverse=True)


def _described(inquiry: Inquiry, tables: Sequence[TableOutline], found: Survey) -> tuple[list[TableOutline], str]:
    """Return the tables that the model is shown, and their schema. First the examples go, and then tables."""
    with inquiry.model.open() as model:
        room = min(max(_SCHEMA_TOKENS, model.longest_table), model.longest_context // 2)
        if model.count(schema := schema_text(tables, found)) <= room:
            return list(tables), schema
        shown = _likeliest(tables, inquiry.question, found)
        while len(shown) > 1 and model.count(schema_text(shown, None)) > room:
            del shown[max(1, len(shown) * 3 // 4) :]
        return shown, schema_text(shown, None)


def _run(database: Database, sql: str, child: Child, task: Task) -> Query:
    try:
        return child.call(task, run_query, database, sql)
    except ChildFailed as cause:
        return Query(sql, error=str(cause))


def _named_rows(database: Database, found: Survey, last: Query, child: Child, task: Task) -> Query | None:
    """With these at hand, a model can compare two rows or name the next, even if its query missed."""
    named = [one for one in found.mentions if one.is_phrase or last.is_empty or literal(one.value) in last.sql]
    rare = [one for one in named if one.rows <= 2 and one.table == named[0].table]
    if not rare:
        return None
    table = next(one for one in database.tables if one.name == rare[0].table)
    tests = " OR ".join(f"{one.column} = {literal(one.value, len(one.value))}" for one in rare[:_MOST_NAMED_ROWS])
    return _run(database, f"SELECT * FROM {table.name} WHERE {tests} ORDER BY {POSITION}", child, task)


def query_tables(inquiry: Inquiry, database: Database, child: Child) -> Reading:
    """Every attempt is kept, and the one that the reply rests on comes last."""
    task = inquiry.model.task
    task.report(tr("Writing a query"))
    found = child.call(task, survey, database, inquiry.question)
    tables, schema = _described(inquiry, database.tables, found)
    turns = [f"{schema}\n\n{question_text(inquiry.question, found, _earlier_queries(inquiry.history))}"]
    queries: list[Query] = []
    while len(queries) < MOST_ATTEMPTS:
        text = inquiry.model.ask(side_request(INSTRUCTIONS, turns, _QUERY_TOKENS, grammar=select_grammar(tables))).text
        sql = ordered_by_aggregate(with_whole_row(written[1].strip() if (written := _SQL.search(text)) else text))
        if diagram_hint(inquiry.question):
            sql = with_every_group(sql)
        if any(sql.split() == earlier.sql.split() for earlier in queries):
            break
        queries.append(query := _run(database, sql, child, task))
        is_second_result = sum(not one.error for one in queries) > 1
        if not (doubt := objection(query, found)) or (is_second_result and not query.error):
            break
        turns += text, doubt
        task.report(tr("Writing another query"))
    queries.sort(key=lambda query: not query.error)
    used = [table for table in tables if queries[-1].uses(table.name)] or tables[:1]
    named_rows = _named_rows(database, found, queries[-1], child, task)
    return Reading("query", tables=tuple(used), queries=tuple(queries), named_rows=named_rows)
