"""What a model is told in order to write a query. Every token is waited for, so it is short."""

from collections.abc import Sequence

from inglenook.conversation.readings import Column, Query, TableOutline, Value
from inglenook.documents.tables.mentions import Examples, Survey
from inglenook.documents.tables.table import POSITION

# Left to itself, a small model ranks groups by their largest row, and counts a column that holds a quantity.
INSTRUCTIONS = (
    "Write one SQLite query that answers the question. "
    "For how many records there are, use COUNT(*). "
    "For how much, or for the group with the highest amount, use SUM and not MAX. "
    "For a detail of one record, select its column. "
    f"{POSITION} is a row's position: use it for first, last, next and previous."
)
_LONGEST_EXAMPLE = 28
_LONGEST_MENTION = 120


def literal(value: Value, longest: int = _LONGEST_MENTION) -> str:
    if not isinstance(value, str):
        return str(value)
    return "'{}'".format(value[:longest].replace("'", "''") + "…" * (len(value) > longest))


def _column_line(column: Column, examples: Examples | None) -> str:
    kind = {"text": "TEXT", "number": "REAL", "date": "DATE"}[column.kind]
    if column.name == POSITION or not (examples and examples.values):
        return f"{column.name} {'INT' if column.name == POSITION else kind},"
    shown = examples.values if examples.is_all or column.kind == "text" else examples.values[:1]
    values = ", ".join(literal(value, _LONGEST_EXAMPLE) for value in shown)
    return f"{column.name} {kind}, -- {'one of' if examples.is_all else 'e.g.'} {values} {column.unit}".rstrip()


def schema_text(tables: Sequence[TableOutline], survey: Survey | None) -> str:
    """Without a survey it has no examples, and is much shorter."""
    examples = survey.examples if survey else {}

    def lines(table: TableOutline) -> str:
        return "\n".join(_column_line(column, examples.get((table.name, column.name))) for column in table.columns)

    return "\n".join(f"CREATE TABLE {table.name} (\n{lines(table)}\n);" for table in tables)


def question_text(question: str, survey: Survey, earlier: Sequence[tuple[str, str]]) -> str:
    """`earlier` are the last questions, each with its query, for one such as "And in May?"."""
    lines = [f"Earlier question: {text}\nIts query: {sql}" for text, sql in earlier]
    if mentions := [f"{one.column} = {literal(one.value)}" for one in survey.mentions]:
        lines.append(f"Values that the question may mean: {'; '.join(mentions)}")
    return "\n".join((*lines, f"Question: {question}"))


def retry_text(query: Query) -> str:
    if query.error:
        return f"That failed: {query.error}. Write a simpler query that works."
    if not query.is_empty:
        return "That only counts the one row that the question names. Select the column that holds the number."
    # Told to drop a condition, a model turns a true count of 0 into that of all the rows.
    return "That found nothing. Mend any column or value that is wrong, or use LIKE. Keep every condition."
