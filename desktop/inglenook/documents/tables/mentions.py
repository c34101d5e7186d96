"""The values of a table that a question may mean. A model that has not seen a value spells it its own way."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from inglenook.conversation.readings import Column, TableOutline, Value
from inglenook.documents.tables.database import Database, opened
from inglenook.documents.tables.layout import YEAR
from inglenook.documents.tables.table import POSITION

_WORD = re.compile(r"[^\W_]+")
_UNSPACED = re.compile("[\u0e01-\u0eff\u3041-\u30ff\u3400-\u9fff]")
_MOST_MENTIONS = 6
_MOST_FOR_A_WORD = 3
_MOST_QUESTION_WORDS = 80
_MOST_CATEGORIES = 8
_MOST_SPREAD = 4  # a word that more values have, such as "street", does not point to any one of them
_LONGEST_VALUE = 300


@dataclass(frozen=True)
class Mention:
    table: str
    column: str
    value: str
    rows: int  # that have it
    words: frozenset[str]  # of the question, which it has
    share: float  # of the value, that those words are
    is_phrase: bool  # the question has it whole, or several of its words in a row: not "Calgary" for "South Calgary"


@dataclass(frozen=True)
class Examples:
    values: tuple[Value, ...]  # of numbers or dates, the least and the most
    is_all: bool = False  # the column has no others


@dataclass(frozen=True)
class Survey:
    examples: dict[tuple[str, str], Examples]  # by table and column
    mentions: tuple[Mention, ...]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(one for one in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(one))


def words_of(text: str) -> list[str]:
    """Without case or accents. In scripts that have no spaces, each character is a word."""
    folded = _folded(text)
    return _WORD.findall(folded if folded.isascii() else _UNSPACED.sub(r" \g<0> ", folded))


def _spellings(asked: list[str], vocabulary: set[str], titles: set[str]) -> dict[str, str]:
    """Map the table's words to those of the question: the same, or else one with another ending or a slip in it."""
    found = {word: word for word in asked if word in vocabulary}
    for word in (one for one in asked if one not in found and one not in titles and one.isalpha() and len(one) > 2):
        alike = [one for one in vocabulary if one[0] == word[0] and abs(len(one) - len(word)) < 3]
        stems = [one for one in alike if word.startswith(one) and (len(one) > 3 or word == f"{one}s")]
        close = difflib.get_close_matches(word, alike, 2, 0.84) if len(word) > 4 else []
        found |= {one: word for one in stems or close if one not in found}
    return found


def _stand_together(words: set[str], question: list[str]) -> bool:
    return any(words == set(question[at : at + len(words)]) for at in range(len(question)))


def _candidates(
    table: TableOutline, values: dict[Column, dict[str, int]], question: str, asked: list[str]
) -> Iterator[Mention]:
    split = {value: words_of(value) for counts in values.values() for value in counts if len(value) <= _LONGEST_VALUE}
    titles = {word for column in table.columns for word in words_of(column.title)}
    spread = Counter(word for words in split.values() for word in set(words))
    spellings = _spellings(asked, set(spread), titles)
    has_dates = any(column.kind == "date" for column in table.columns)
    as_typed = set(_WORD.findall(question))
    in_order = words_of(question)
    for column, counts in values.items():
        for value, rows in counts.items():
            words = split.get(value, [])
            shared = [word for word in words if word in spellings]
            if not shared or (not column.title and value[0].isdigit()):  # the column beside it has that number
                continue
            if len(words) > 1 and all(map(YEAR.fullmatch, shared)) and has_dates:  # "May 2024" is not order A-2024
                continue
            share = sum(map(len, shared)) / sum(map(len, words))
            telling = [word for word in shared if len(word) > 3 and word not in titles and spread[word] <= _MOST_SPREAD]
            is_whole = share == 1 and (len(value) > 1 or value in as_typed)
            if is_whole or (telling and share > 0.25) or (len(shared) > 1 and share > 0.6) or len(set(telling)) > 1:
                meant = frozenset(spellings[word] for word in (telling if telling and share < 0.6 else shared))
                named = {spellings[word] for word in shared}
                is_phrase = (is_whole or len(named) > 1) and _stand_together(named, in_order)
                yield Mention(table.name, column.name, value, rows, meant, share, is_phrase)


def _best(candidates: list[Mention]) -> Iterator[Mention]:
    """A value is dropped if better ones explain all of its words."""
    explained: dict[str, list[float]] = defaultdict(list)
    merits = ((sum(map(len, one.words)) * (one.share + 0.5), one) for one in candidates)
    for merit, one in sorted(merits, key=lambda pair: (-pair[0], -pair[1].rows)):
        rivals = [explained[word] for word in one.words]
        if any(not others or (len(others) < _MOST_FOR_A_WORD and merit >= 0.7 * others[0]) for others in rivals):
            for others in rivals:
                others.append(merit)
            yield one


def _examples(counts: dict[str, int]) -> Examples:
    values = list(counts)
    is_all = len(values) <= _MOST_CATEGORIES and 2 * len(values) <= sum(counts.values())
    return Examples(tuple(values if is_all else values[:2]), is_all)


def survey(database: Database, question: str) -> Survey:
    asked = list(dict.fromkeys(words_of(question)))[-_MOST_QUESTION_WORDS:]
    examples = {}
    candidates: list[Mention] = []
    with opened(database) as db:
        for table in database.tables:
            texts = {}
            for column in table.columns:
                if column.kind == "text":
                    query = f"SELECT {column.name}, count(*) FROM {table.name} WHERE {column.name} IS NOT NULL"
                    texts[column] = dict(db.execute(f"{query} GROUP BY 1 ORDER BY min({POSITION})"))
                    examples[table.name, column.name] = _examples(texts[column])
                else:
                    ends = db.execute(f"SELECT min({column.name}), max({column.name}) FROM {table.name}").fetchone()
                    examples[table.name, column.name] = Examples(tuple(sorted(set(ends) - {None})))
            candidates += _candidates(table, texts, question, asked)
    return Survey(examples, tuple(islice(_best(candidates), _MOST_MENTIONS)))
