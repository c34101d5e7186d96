"""What kind of reading a question needs. The model says, so that it works in any language.

It is asked as a multiple choice, with the options after the question. SmolLM3 then chose rightly far more often than
with named classes, with examples, with function calls, with a yes or no for each kind, or with the options first.
"""

import re
from collections.abc import Sequence
from typing import Literal

from inglenook.app.runtime.side_requests import SideModel, multiple_choice, shortened, side_request

Kind = Literal["fact", "summary", "names", "every", "table", "chat"]
# Each question waits for these words to be read.
_INSTRUCTIONS = "You route requests about documents."
_ANSWERS: dict[Kind, str] = {
    "fact": "A fact, quote or explanation about one thing",
    "summary": "A summary: what the document is about",
    "names": "The names of the files, documents or folders",
    "every": "All items of some kind, or details from each file",
    "table": "Data from the table {tables}",
    "chat": "Nothing: it is thanks or a remark",
}
_THINGS = "Numbers", "Dates", "People", "Files", "Other details"
_LANGUAGE = "[A-Z][a-z]{2,11}"
_LONGEST_QUESTION = 400
_NUMBER = re.compile(r"(?<![\d,-])(?<!\d\.)\d{1,5}(?!\d|[.,]\d)|(?<=\d-)\d{1,5}(?!\d)")
_MOST_NUMBERS = 3  # each costs a request
_LONGEST_LINK = 7  # characters between two pages' numbers, as in " to " or " and p. "
_LONGEST_RUN_FOR_A_WORD = 10


def _choice(model: SideModel, question: str, about_it: str, options: Sequence[str]) -> int:
    """Return the place of the chosen option, or -1 if the answer is none of the letters."""
    text = f'Request: "{shortened(question, _LONGEST_QUESTION)}"\n\n{about_it}'
    return model.ask(multiple_choice(_INSTRUCTIONS, text, options)).choice(options)


def possible_pages(question: str, last_page: int) -> list[tuple[int, ...]]:
    """Return the pages that each run of numbers in a question would be. "3 and 5" also takes 4, as "3 to 5" must."""
    runs: list[list[int]] = []
    end = 0
    for found in _NUMBER.finditer(question):
        if not 0 < (number := int(found[0])) <= last_page:
            continue
        link, end = question[end : found.start()].strip(), found.end()
        if not runs or len(link) > _LONGEST_LINK or number <= runs[-1][-1]:
            runs.append([number])
        elif link in ("-", "–") or (link != "," and number - runs[-1][-1] <= _LONGEST_RUN_FOR_A_WORD):
            runs[-1] += range(runs[-1][-1] + 1, number + 1)
        else:
            runs[-1].append(number)
    return [tuple(run) for run in runs[:_MOST_NUMBERS]]


def pages_asked_for(model: SideModel, question: str, possible: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    def is_pages(run: tuple[int, ...]) -> bool:
        return _choice(model, question, f"Which word goes with the number {run[0]}?", ("Page", "Another word")) == 0

    return tuple(sorted({page for run in possible if is_pages(run) for page in run}))


def language_wanted(model: SideModel, question: str) -> str:
    """Return its English name, or nothing. After many notes in another language, a small model must be told it."""
    text = f'"{shortened(question, _LONGEST_QUESTION)}"\n\nIn which language should this be answered?'
    answer = model.ask(side_request(_INSTRUCTIONS, [text], 8, grammar=f'start: "Language: " /{_LANGUAGE}/')).text
    return named[1] if (named := re.fullmatch(rf"(?:Language: )?({_LANGUAGE})\.?", answer)) else ""


def is_about_tables(model: SideModel, question: str, tables: Sequence[str]) -> bool:
    """Among the other kinds, a table's figure is taken for a fact. So this is asked apart."""
    about_it = f"A table has these columns: {'; '.join(tables)}\nIs the request about this table?"
    return _choice(model, question, about_it, ("Yes", "No")) == 0


def kind_of(model: SideModel, question: str, kinds: Sequence[Kind], tables: Sequence[str]) -> Kind:
    """The first of `kinds` is the fallback. A list of all files is easily taken for one of what all files say."""
    options = [_ANSWERS[kind].format(tables="; ".join(tables)) for kind in kinds]
    kind = kinds[max(0, _choice(model, question, "What does it ask for?", options))]
    if kind != "every" or "names" not in kinds:
        return kind
    thing = _choice(model, question, "Which word is nearest to what it asks for?", _THINGS)
    return "names" if thing == _THINGS.index("Files") else kind
