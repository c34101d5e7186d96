"""A column's cells as values of one kind, with a remark on whatever had to be guessed or was not understood."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from inglenook.base.i18n import tr, tr_plural
from inglenook.base.units import list_text
from inglenook.conversation.readings import ColumnKind, Value
from inglenook.documents.tables.dates import SERIAL_DAYS, Date, date_of, date_of_serial
from inglenook.documents.tables.numbers import Number, is_code, is_currency, number_of

_SAMPLE = 300
_SHARE_OF_KIND = 0.6
_MOST_UNITS = 5
_FEW_YEARS = 2000  # days
_DASHES = frozenset(("", "-", "–", "—", "--"))
_NO_VALUE = re.compile(r"n/?a|n\.a\.|nan|null|none|\?|#[\w/]+[!?]?", re.IGNORECASE)
_DATE_TITLE = re.compile("date|datum|fecha|дата|日期|日付", re.IGNORECASE)


def is_blank(cell: str) -> bool:
    return cell in _DASHES or bool(_NO_VALUE.fullmatch(cell))


def kind_of_cell(cell: str) -> ColumnKind:
    return "date" if date_of(cell) else "number" if number_of(cell) else "text"


def kind_of(cells: Sequence[str]) -> ColumnKind:
    filled = [cell for cell in cells if cell]
    sample = [cell for cell in filled[:: len(filled) // _SAMPLE + 1] if not is_blank(cell)]
    kind, count = Counter(map(kind_of_cell, sample)).most_common(1)[0] if sample else ("text", 0)
    if kind == "number":
        units = {number.unit for number in map(number_of, sample) if number and not is_currency(number.unit)}
        if len(units) > _MOST_UNITS or any(map(is_code, sample)):  # such as "12 High Street"
            return "text"
    return kind if count >= _SHARE_OF_KIND * len(sample) else "text"


@dataclass(frozen=True)
class Ways:
    """How many of some cells make sense only in the first of two ways, and how many only in the second."""

    first: int = 0
    second: int = 0

    @classmethod
    def of(cls, readings: Iterable[Number | Date]) -> "Ways":
        missing = Counter((one[0] is None, one[1] is None) for one in readings)
        return cls(missing[False, True], missing[True, False])

    @property
    def is_clear(self) -> bool:
        return bool(self.first) != bool(self.second)


@dataclass
class Cells:
    """A column, with each of its distinct cells read in every way that makes sense."""

    title: str
    cells: Sequence[str]
    kind: ColumnKind
    numbers: dict[str, Number] = field(default_factory=dict)
    dates: dict[str, Date] = field(default_factory=dict)

    @classmethod
    def read(cls, title: str, cells: Sequence[str]) -> "Cells":
        column = cls(title, cells, kind_of(cells))
        if column.kind == "number":
            column.numbers = {cell: number for cell in dict.fromkeys(cells) if (number := number_of(cell))}
        elif column.kind == "date":
            column.dates = {cell: day for cell in dict.fromkeys(cells) if (day := date_of(cell))}
        return column


@dataclass(frozen=True)
class Conventions:
    """What a table's other columns say, for a column whose own cells do not."""

    numbers: Ways  # a decimal point, or a decimal comma
    dates: Ways  # the day first, or the month
    has_dollars: bool  # where nothing else says, the month then comes first
    delimiter: str  # empty for a sheet; where nothing else says, a semicolon goes with a decimal comma

    @classmethod
    def of(cls, columns: Sequence[Cells], delimiter: str) -> "Conventions":
        numbers = Ways.of(number for column in columns for number in column.numbers.values())
        dates = Ways.of(day for column in columns for day in column.dates.values())
        has_dollars = any(number.unit == "$" for column in columns for number in column.numbers.values())
        return cls(numbers, dates, has_dollars, delimiter)


@dataclass
class Typed:
    kind: ColumnKind
    values: Mapping[str, Value]  # by the cell; one that is not here has no value
    unit: str = ""
    guess: str = ""  # a remark, if the cells could be read in another way


def _takes_second_way(own: Ways, others: Ways, by_default: bool) -> bool:
    deciding = own if own.first != own.second else others
    return deciding.second > deciding.first if deciding.first != deciding.second else by_default


def _chosen[T](first: T | None, second: T | None, takes_second: bool) -> T:
    chosen = second if first is None or (takes_second and second is not None) else first
    assert chosen is not None
    return chosen


def _guess(column: Cells, readings: Mapping[str, Number | Date], others: Ways, values: Mapping[str, Value]) -> str:
    own = Ways.of(readings.values())
    if own.is_clear or (own == Ways() and others.is_clear):
        return ""
    doubtful = (cell for cell, one in readings.items() if None not in one[:2] and one[0] != one[1])
    if not (example := next(doubtful, "")):
        return ""
    return tr(
        "In “{column}”, {cell} could be read in two ways, and was taken as {value}.",
        column=column.title,
        cell=example,
        value=str(values[example]),
    )


def _typed_numbers(column: Cells, conventions: Conventions) -> Typed:
    numbers = column.numbers
    has_comma = _takes_second_way(Ways.of(numbers.values()), conventions.numbers, conventions.delimiter == ";")
    floats = {cell: _chosen(number.with_point, number.with_comma, has_comma) for cell, number in numbers.items()}
    values = {cell: int(one) if one.is_integer() and abs(one) < 2**53 else one for cell, one in floats.items()}
    units = {number.unit for number in numbers.values()} - {""}
    may_be_dates = not units and all(int(one) in SERIAL_DAYS for one in floats.values())
    if may_be_dates and _DATE_TITLE.search(column.title):
        guess = tr("The numbers in “{column}” were taken as a spreadsheet's dates.", column=column.title)
        return Typed("date", {cell: date_of_serial(one) for cell, one in floats.items()}, guess=guess)
    if may_be_dates and len(floats) > 2 and max(floats.values()) - min(floats.values()) < _FEW_YEARS:
        guess = tr(
            "The numbers in “{column}” may be a spreadsheet's dates, but are read as numbers.", column=column.title
        )
        return Typed("number", values, guess=guess)
    # A sheet's own numbers always have a point. Only those that were typed as text can have a comma.
    # Nor does a program that writes decimal commas put commas between its fields.
    is_english = not conventions.delimiter or (conventions.delimiter == "," and any("," in cell for cell in numbers))
    others = Ways(1, conventions.numbers.second) if is_english else conventions.numbers
    unit = units.pop() if len(units) == 1 else ""
    is_units_own = is_currency(unit) or all(number.unit or not number.with_point for number in numbers.values())
    return Typed("number", values, unit if is_units_own else "", _guess(column, numbers, others, values))


def _typed_dates(column: Cells, conventions: Conventions) -> Typed:
    dates = column.dates
    has_month_first = _takes_second_way(Ways.of(dates.values()), conventions.dates, conventions.has_dollars)
    values = {cell: _chosen(*day, has_month_first) for cell, day in dates.items()}
    return Typed("date", values, guess=_guess(column, dates, conventions.dates, values))


def _typed_texts(column: Cells) -> Typed:
    """In a column of categories, "north" and "North." are "North", as they are to whoever typed them."""
    counts = Counter(filter(None, column.cells))
    values = {cell: cell for cell in counts}
    if 2 * len(counts) > counts.total():
        return Typed("text", values)
    usual: dict[str, str] = {}
    for cell, _ in counts.most_common():
        values[cell] = usual.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
    if not (odd := next((cell for cell in values if values[cell] != cell), "")):
        return Typed("text", values)
    guess = tr(
        "In “{column}”, spellings such as “{one}” and “{other}” count as one.",
        column=column.title,
        one=odd[:40],
        other=values[odd][:40],
    )
    return Typed("text", values, guess=guess)


def typed(column: Cells, conventions: Conventions) -> Typed:
    if column.kind == "number":
        return _typed_numbers(column, conventions)
    return _typed_dates(column, conventions) if column.kind == "date" else _typed_texts(column)


def irregularities(column: Cells, cells: Sequence[str], reading: Typed) -> list[str]:
    """Remark on those of `cells` that the column's values do not do justice to."""
    remarks: list[str] = []
    if unread := [cell for cell in cells if cell not in reading.values and cell not in _DASHES]:
        remarks.append(
            tr_plural(
                "In “{column}”, {count} cell could not be read, and counts as empty: “{cell}”.",
                "In “{column}”, {count} cells could not be read, and count as empty, such as “{cell}”.",
                len(unread),
                column=column.title,
                cell=unread[0][:40],
            )
        )
    units = Counter(column.numbers[cell].unit for cell in cells if cell in column.numbers)
    named = [unit for unit in units if unit]
    if len(named) > 1 or (named and units[""] and not is_currency(named[0])):
        remarks.append(
            tr(
                "The numbers in “{column}” do not all have the same unit ({units}), and are not converted.",
                column=column.title,
                units=list_text(named[:_MOST_UNITS]),
            )
        )
    return remarks
