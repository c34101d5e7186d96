"""The slips that small models make in a query: those that the program mends, and those that it asks about."""

import re

from inglenook.app.reading.query_prompt import literal, values_text
from inglenook.conversation.readings import Query
from inglenook.documents.tables.mentions import Mention, Survey, words_of
from inglenook.documents.tables.table import POSITION

_ONLY_POSITION = re.compile(rf"^SELECT\s+{POSITION}\s+FROM", re.IGNORECASE)
_ONLY_EXTREME = re.compile(r"^(SELECT\s+M(?:IN|AX)\(\w+\)(?:\s+AS\s+\w+)?)(?=\s+FROM)", re.IGNORECASE)
_COMPOUND = re.compile(r"\b(?:GROUP BY|UNION|INTERSECT|EXCEPT)\b", re.IGNORECASE)
_COUNT = re.compile(r"SELECT\s+COUNT\b", re.IGNORECASE)
_RANKED_BY_ONE_ROW = re.compile(r"SELECT\s+(\w+),\s*(MAX|MIN)\((\w+)\).*GROUP BY.*LIMIT", re.IGNORECASE | re.DOTALL)
_FIRST_GROUP = re.compile(r"(\bGROUP BY\b[^;]*?)\s+LIMIT 1$", re.IGNORECASE)
_ORDERED_BY_BARE_COLUMN = re.compile(
    r"^(SELECT\s+(\w+),\s*\w+\((?!\2\))(\w+)\)(?:\s+AS\s+\w+)?\s+FROM\b[^()]*\bGROUP BY\s+\2\s+ORDER BY\s+)\3\b",
    re.IGNORECASE,
)
_STRING = re.compile(r"'((?:[^']|'')*)'")


def with_whole_row(sql: str) -> str:
    """Asked which row is the first or the largest, a model selects only its position or its figure."""
    sql = _ONLY_POSITION.sub("SELECT * FROM", sql)
    return sql if _COMPOUND.search(sql) else _ONLY_EXTREME.sub(r"\1, *", sql)


def ordered_by_aggregate(sql: str) -> str:
    """Given SUM(fee) and ORDER BY fee, SQLite orders each group by the fee of any one of its rows."""
    return _ORDERED_BY_BARE_COLUMN.sub(r"\g<1>2", sql)


def with_every_group(sql: str) -> str:
    """This is for a chart. Given only the largest group, a model makes up the others."""
    return _FIRST_GROUP.sub(r"\1", sql)


def _misspelt_values(query: Query, survey: Survey) -> list[Mention]:
    """Return the values that the query has only a word of, such as 'Smith' for 'Ann Smith'."""
    exact = {one.value.casefold() for one in survey.mentions}
    written = (text.replace("''", "'") for text in _STRING.findall(query.sql) if query.is_empty or "%" not in text)
    words = {word for text in written if text.casefold() not in exact for word in words_of(text)}
    return [one for one in survey.mentions if words & one.words and literal(one.value) not in query.sql]


def _counts_a_named_row(query: Query, survey: Survey) -> bool:
    """Asked how many units an order has, a small model counts that order, which is always 1."""
    is_named = any(one.rows == 1 and literal(one.value) in query.sql for one in survey.mentions)
    return is_named and query.rows == ((1,),) and bool(_COUNT.match(query.sql))


def objection(query: Query, survey: Survey) -> str:
    """Return what to tell the model so that it tries again, or nothing if the query can stand."""
    if query.error:
        return f"That failed: {query.error}. Write a simpler query that works."
    if values := _misspelt_values(query, survey):
        return f"The table spells it so: {values_text(values)}. Use what the question means. Keep every condition."
    if query.is_empty:
        # Told to drop a condition, a model turns a true count of 0 into that of all the rows.
        return "That found nothing. Mend any column or value that is wrong, or use LIKE. Keep every condition."
    if _counts_a_named_row(query, survey):
        return "That only counts the one row that the question names. Select the column that holds the number."
    if ranking := _RANKED_BY_ONE_ROW.match(query.sql):
        group, function, column = ranking.groups()
        extreme, amount = ("largest", "most") if function.upper() == "MAX" else ("smallest", "least")
        return (
            f"That finds the one row with the {extreme} {column}. If the question is about a single row, repeat it. "
            f"If it is about the {amount} for a {group} in all, use SUM."
        )
    return ""
