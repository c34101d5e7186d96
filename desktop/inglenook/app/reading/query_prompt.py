"""What a model is told in order to write a query. Every token is waited for, so it is short."""

from collections.abc import Sequence

from inglenook.conversation.readings import Column, TableOutline, Value
from inglenook.documents.tables.mentions import Examples, Mention, Survey
from inglenook.documents.tables.table import POSITION

# Left to itself, a small model ranks groups by their largest row, counts a column that holds a quantity, adds
# conditions of its own, and asks for one row that has two names. Examples cure more of that than rules do.
INSTRUCTIONS = f"""\
Write one short SQLite query that answers the question. Use no condition that it does not state. \
For the group with the highest amount, use SUM and not MAX. {POSITION} is a row's position. Examples:
How many red boats? SELECT COUNT(*) FROM t WHERE colour = 'red'
Which port has the most boats? SELECT port, COUNT(*) FROM t GROUP BY port ORDER BY 2 DESC LIMIT 1
Which port earned the most? SELECT port, SUM(fee) FROM t GROUP BY port ORDER BY 2 DESC LIMIT 1
Fees by port. SELECT port, SUM(fee) FROM t GROUP BY port
How many masts has Tern? SELECT masts FROM t WHERE name = 'Tern'
Which comes after Tern? SELECT * FROM t WHERE {POSITION} = (SELECT {POSITION} FROM t WHERE name = 'Tern') + 1
Compare Tern and Gull. SELECT * FROM t WHERE name IN ('Tern', 'Gull')"""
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
    values = [literal(value, _LONGEST_EXAMPLE) for value in examples.values]
    if column.kind == "text":
        return f"{column.name} {kind}, -- {'one of' if examples.is_all else 'e.g.'} {', '.join(values)}"
    return f"{column.name} {kind}, -- {' to '.join(values)} {column.unit}".rstrip()


def schema_text(tables: Sequence[TableOutline], survey: Survey | None) -> str:
    """Without a survey it has no examples, and is much shorter."""
    examples = survey.examples if survey else {}

    def lines(table: TableOutline) -> str:
        return "\n".join(_column_line(column, examples.get((table.name, column.name))) for column in table.columns)

    return "\n".join(f"CREATE TABLE {table.name} (\n{lines(table)}\n);" for table in tables)


def values_text(mentions: Sequence[Mention]) -> str:
    return "; ".join(f"{one.column} = {literal(one.value)}" for one in mentions)


def question_text(question: str, survey: Survey, earlier: Sequence[tuple[str, str]]) -> str:
    """`earlier` are the last questions, each with its query, for one such as "And in May?".

    A small model makes a condition of any value that it is shown. So one that shares only a word with the question is
    held back until a query has that word.
    """
    lines = [f"Earlier question: {text}\nIts query: {sql}" for text, sql in earlier]
    if mentions := [one for one in survey.mentions if one.is_phrase]:
        lines.append(f"Values that the question may mean: {values_text(mentions)}")
    return "\n".join((*lines, f"Question: {question}"))
