"""Which rows of a grid are a title, a header, data, totals or footnotes."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inglenook.conversation.readings import ColumnKind
from inglenook.documents.tables.columns import is_blank, kind_of, kind_of_cell

Row = Sequence[str]
Numbers = Sequence[float | None]
_HEADER_WITHIN = 40  # rows from the top
_LONGEST_UNIT = 12
YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
# A total whose figures add up is found without these. They find one that is stale, rounded, filtered or an average.
_SUMMARY_WORDS = (
    r"(?:grand |sub-? ?|sous-)?tota(?:l|ls|le|les|al|ux)(?: g[eé]n[eé]rale?| geral)?|sum|overall|average|mean"
    r"|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis|durchschnitt|somme|moyenne|summa|suma|razem"
    r"|celkem|toplam|yhteensä|итого|всего|[合总總小][计計]|합계|총계"
)
_SUMMARY_LABEL = re.compile(rf"(?:{_SUMMARY_WORDS}) ?:?", re.IGNORECASE)
_IN_SUMMARY_LABEL = re.compile(rf"\b(?:{_SUMMARY_WORDS})\b", re.IGNORECASE)
# With fewer of these, a row may equal the sum of the others by chance.
_TERMS_FOR_PROOF = 5
_DIGITS_FOR_PROOF = 5


def filled(row: Row) -> int:
    return len(row) - row.count("")


@dataclass(frozen=True)
class Block:
    """One table of a grid. `body` holds indices of the grid's rows."""

    titles: list[str] | None  # None if it has no header
    body: list[int]
    is_all_data: bool = False


class _Shape:
    """What the rows of a table are like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        sample = rows[:: len(rows) // 200 + 1]
        self.usual = statistics.median_high(map(filled, sample))
        wide = [row for row in sample if 2 * filled(row) > self.usual]
        kinds = (kind_of(cells) for cells in zip(*(wide[1:] or wide), strict=True))
        self.typed: dict[int, ColumnKind] = {at: kind for at, kind in enumerate(kinds) if kind != "text"}

    def is_wide(self, row: Row) -> bool:
        return 2 * filled(row) > self.usual

    def _fitting(self, row: Row) -> list[str]:
        return [row[at] for at, kind in self.typed.items() if kind_of_cell(row[at]) == kind]

    def labels(self, row: Row) -> int:
        """Count the cells that stand over numbers or dates, and are neither."""
        return sum(not is_blank(row[at]) for at in self.typed) - len(self._fitting(row))

    def is_data(self, row: Row) -> bool:
        return self.is_wide(row) and len(self._fitting(row)) > self.labels(row)

    def is_header(self, row: Row) -> bool:
        return self.is_wide(row) and self.labels(row) > 0 and not self._fitting(row)

    def has_years_as_titles(self, row: Row, below: Row) -> bool:
        cells = self._fitting(row)
        are_years = len(set(cells)) == len(cells) and all(map(YEAR.fullmatch, cells))
        return are_years and not any(YEAR.fullmatch(below[at]) for at in self.typed if row[at] in cells)


def _header_place(rows: Sequence[Row], shape: _Shape) -> int | None:
    top = rows[:_HEADER_WITHIN]
    wide = [at for at, row in enumerate(top) if shape.is_wide(row)]
    if not wide:
        return None
    if not shape.typed:
        return next((at for at in wide if filled(top[at]) >= shape.usual), wide[0])
    first = next((at for at in wide if shape.is_data(top[at])), len(top))
    candidates = [at for at in wide if at < first]
    if first + 1 < len(rows) and shape.has_years_as_titles(rows[first], rows[first + 1]):
        candidates.append(first)
    # Details such as "Rows, 120" above a narrow table look like data, but the header after them gives them away.
    candidates += [at for at in wide if first < at < first + 8 and shape.is_header(top[at]) and filled(top[first]) < 3]

    def merit(at: int) -> tuple[int, bool, int]:
        leads_data = at + 1 < len(rows) and shape.is_data(rows[at + 1])
        return len(set(top[at]) - {""}), leads_data and filled(top[at]) < 3, -at

    return max(candidates, key=merit, default=None)


def _with_groups(titles: Row, groups: Row) -> list[str]:
    """A title that is missing or stands twice takes that of its group, from the row above."""
    named = []
    group = ""
    for title, above in zip(titles, groups, strict=True):
        group = above or group
        if title and titles.count(title) > 1 and group != title:
            title = f"{group} {title}".strip()
        named.append(title or above)
    return named


def _block(rows: Sequence[Row], places: list[int]) -> Block:
    own = [rows[at] for at in places]
    shape = _Shape(own)
    if (header := _header_place(own, shape)) is None:
        first = next((at for at, row in enumerate(own) if shape.is_wide(row)), 0)
        return Block(None, places[first:])
    titles = list(own[header])
    if header and places[header - 1] == places[header] - 1 and filled(own[header - 1]) > 1:
        titles = _with_groups(titles, own[header - 1])
    start = header + 1
    below = own[start] if start + 1 < len(own) else ()
    is_short_text = all(len(cell) <= _LONGEST_UNIT and kind_of_cell(cell) == "text" for cell in below)
    if below and is_short_text and shape.labels(below):  # units, or the lower half of the header
        titles = [
            f"{title} {cell}".strip() if cell != title and not is_blank(cell) else title
            for title, cell in zip(_spread(titles, below), below, strict=True)
        ]
        start += 1
    return Block(titles, [at for at in places[start:] if rows[at] != own[header]])


def _spread(titles: list[str], below: Row) -> list[str]:
    """A merged title stands over each of the titles below it."""
    spread = list(titles)
    for at in range(1, len(spread)):
        if below[at] and below[at - 1] and not spread[at]:
            spread[at] = spread[at - 1]
    return spread


def _runs(rows: Sequence[Row]) -> Iterator[list[int]]:
    places = [at for at, row in enumerate(rows) if any(row)]
    starts = [at for at in range(len(places)) if not at or places[at] > places[at - 1] + 1]
    return (places[start:end] for start, end in pairwise((*starts, len(places))))


def blocks_of(rows: Sequence[Row]) -> list[Block]:
    """The rows are equally long. After an empty row, a header that is unlike the last one starts another table."""
    tables: list[list[int]] = []
    header: Row | None = None
    has_data = False
    for run in _runs(rows):
        top = [rows[at] for at in run[:_HEADER_WITHIN]]
        shape = _Shape(top) if len(run) > 2 else None
        own = next((row for row in top[:2] if shape and shape.is_header(row) and filled(row) > 1), None)
        if not tables or (own and has_data and own != header):
            tables.append([])
        tables[-1] += run
        header = own or header
        has_data = has_data or bool(shape and shape.typed)
    return [_block(rows, places) for places in tables]


def footnotes(rows: Sequence[Row], body: Sequence[int]) -> list[int]:
    """Return the lines of text under a table."""
    usual = statistics.median_high(filled(rows[at]) for at in body[:200]) if body else 0
    start = len(body)
    while start > 1 and filled(row := rows[body[start - 1]]) == 1 and kind_of_cell(max(row)) == "text":
        start -= 1
    stands_apart = start < len(body) and body[start] > body[start - 1] + 1
    return list(body[start:]) if usual > 2 or (usual == 2 and stands_apart) else []


class _Sums:
    """The sums of the columns of numbers, over some rows."""

    def __init__(self, columns: int) -> None:
        self._sums = [0.0] * columns
        self._terms = [0] * columns

    def add(self, numbers: Numbers) -> None:
        for at, number in enumerate(numbers):
            if number:
                self._sums[at] += number
                self._terms[at] += 1

    def matches(self, numbers: Numbers, least_terms: int = 1) -> list[float]:
        """Return those of a row's numbers that are their columns' sums."""
        return [
            number
            for number, total, terms in zip(numbers, self._sums, self._terms, strict=True)
            if number and terms >= least_terms and math.isclose(total, number, rel_tol=1e-11, abs_tol=0.005)
        ]

    def proves(self, numbers: Numbers, *, is_at_edge: bool) -> bool:
        """Whether a row equals these sums too well for chance."""
        if is_at_edge and self.matches(numbers, _TERMS_FOR_PROOF):
            return True
        matches = self.matches(numbers, 2)
        digits = sum(len(f"{abs(number):g}".replace(".", "").strip("0")) for number in matches)
        return digits >= _DIGITS_FOR_PROOF


def summary_rows(texts: Sequence[Row], numbers: Sequence[Numbers]) -> tuple[list[int], list[int]]:
    """Return the rows that are totals of the others, and those that may be. A row comes as its numbers and the rest."""
    if not numbers:
        return [], []
    usual = statistics.median_high(map(filled, texts[:: len(texts) // 200 + 1]))
    whole, section = _Sums(len(numbers[0])), _Sums(len(numbers[0]))
    certain, doubtful = [], []
    for at, (words, figures) in enumerate(zip(texts, numbers, strict=True)):
        is_sparse = filled(words) < usual or usual < 2
        is_last = at + 1 == len(texts)
        label = " ".join(words).strip()
        is_hinted = bool(_IN_SUMMARY_LABEL.search(label if is_sparse or is_last else words[0]))
        if is_sparse or is_last or is_hinted:
            is_named = is_sparse and any(map(_SUMMARY_LABEL.fullmatch, words))
            adds_up = is_hinted and (whole.matches(figures) or section.matches(figures))
            if is_named or adds_up or any(sums.proves(figures, is_at_edge=is_last) for sums in (whole, section)):
                certain.append(at)
                section = _Sums(len(figures))
                continue
            if (is_hinted and (is_sparse or is_last)) or (is_last and whole.matches(figures, 2)):
                doubtful.append(at)
        whole.add(figures)
        section.add(figures)
    if not certain and whole.matches([2 * (one or 0) for one in numbers[0]], _TERMS_FOR_PROOF + 1):
        return [0], [at for at in doubtful if at]  # the total stands on top
    return certain, doubtful
