"""One SELECT on known tables, as a grammar in llguidance's Lark. A model that is held to it invents no column."""

import json
from collections.abc import Iterable, Sequence

from inglenook.conversation.readings import TableOutline

# A name of the model's own may stand after AS, ORDER BY and HAVING. Anywhere else, it must be one of these.
_OWN_NAMES = ("n", "cnt", "count", "total", "value", "amount", "diff")
_FUNCTIONS = (
    "count sum avg min max median abs round floor ceil sqrt length lower upper trim substr instr replace coalesce "
    "ifnull nullif group_concat date strftime julianday year month day row_number rank lag lead"
)
_RULES = r"""
select: core (compound core)* order? limit?
compound: "UNION" "ALL"? | "INTERSECT" | "EXCEPT"
core: "SELECT" "DISTINCT"? result ("," result)* ("FROM" source join* where? group?)?
result: "*" | ALIAS "." "*" | expr ("AS" NAME)?
source: (TABLE | "(" select ")") ("AS"? ALIAS)?
join: "," source | "LEFT"? "JOIN" source "ON" expr
where: "WHERE" expr
group: "GROUP BY" key ("," key)* ("HAVING" key)?
order: "ORDER BY" key direction? ("," key direction?)*
key: expr | NAME (OPERATOR expr)?
direction: "ASC" | "DESC"
limit: "LIMIT" NUMBER ("OFFSET" NUMBER)?
expr: "NOT"? term test? ((OPERATOR | "AND" | "OR" | "NOT"? "LIKE" | "NOT"? "BETWEEN") expr)?
test: "IS" "NOT"? "NULL" | "NOT"? "IN" "(" (select | expr ("," expr)*) ")"
term: (ALIAS ".")? COLUMN | "-"? NUMBER | STRING | "NULL" | "(" expr ")" | "EXISTS"? "(" select ")" | call | case
call: FUNCTION "(" ("*" | "DISTINCT"? expr ("," expr)*)? ")" over? | "CAST" "(" expr "AS" TYPE ")"
over: "OVER" "(" ("PARTITION BY" expr)? order? ")"
case: "CASE" ("WHEN" expr "THEN" expr)+ ("ELSE" expr)? "END"
OPERATOR: "=" | "!=" | "<>" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "%" | "||"
TYPE: "INTEGER" | "REAL" | "TEXT"
ALIAS: /[a-z]|[a-zA-Z][0-9]/
NAME: /[a-z][a-z0-9_]{0,30}/
NUMBER: /[0-9]{1,18}(\.[0-9]{1,9})?/
STRING: /'([^'\n]|''){0,200}'/
%ignore /[ \n]{1,12}/
"""


def _one_of(words: Iterable[str]) -> str:
    return " | ".join(json.dumps(word, ensure_ascii=False) for word in dict.fromkeys(words))


def select_grammar(tables: Sequence[TableOutline]) -> str:
    columns = [column.name for table in tables for column in table.columns]
    lines = (
        'start: select ";"?',
        f"TABLE: {_one_of(table.name for table in tables)}",
        f"COLUMN: {_one_of([*columns, *_OWN_NAMES])}",
        f"FUNCTION: {_one_of(f'{_FUNCTIONS} {_FUNCTIONS.upper()}'.split())}",
        _RULES,
    )
    return "\n".join(lines)
