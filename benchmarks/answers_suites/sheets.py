"""Totals, counts, groups and look-ups, on sheets of 500 to 100,000 rows that are saved in five ordinary ways."""

import csv
import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from answers_suites.case import Case, one_answer
from support.office import write_xlsx


class Row(NamedTuple):
    key: str
    day: date
    group: str
    units: int
    amount: Decimal


@dataclass(frozen=True)
class Subject:
    """What a sheet is about. Its questions are a total, a count, a group and a look-up, in this order."""

    name: str
    header: tuple[str, str, str, str, str]
    prefix: str
    groups: tuple[str, ...]
    questions: tuple[str, str, str, str]


# A question that names {group} or {month} is about those rows alone.
_TUNING = (
    Subject("orders", ("order", "date", "region", "units", "net_eur"), "SO-", ("North", "South", "East", "West"), (
        "What is the total in euros?", "How many orders are from the {group}?",
        "Which region has the highest sales?", "How many units were in order {key}?")),
    Subject("Spenden", ("Beleg", "Datum", "Ort", "Anzahl", "Betrag"), "B", ("Köln", "Ulm", "Trier", "Gera"), (
        "Wie viel wurde im {month} 2024 gespendet?", "Wie viele Belege gibt es aus {group}?",
        "Aus welchem Ort kam das meiste Geld?", "Welche Anzahl steht bei Beleg {key}?")),
    Subject("repairs", ("Job", "Finished", "Workshop", "Hours", "Cost"), "J-", ("Leith", "Oban", "Wick", "Ayr"), (
        "Add up the costs for me", "how many jobs did {group} do",
        "Where did we spend the most?", "How long did {key} take?")),
    Subject("bookings", ("Booking", "Arrival", "Room type", "Nights", "Paid"), "BK", ("Twin", "Suite", "Loft"), (
        "How much did guests pay for {group} rooms?", "Count the bookings that arrive in {month} 2024.",
        "Which type of room brought in the most?", "For how many nights is {key}?")),
    Subject("trips", ("trip", "day", "depot", "km", "fare"), "T", ("Alba", "Bray", "Cork", "Deal"), (
        "Sum of all fares?", "How many trips are there?", "Top depot by fares?", "How far was trip {key}?")),
)  # fmt: skip
_REPORTED = (
    Subject("expenses", ("claim", "date", "department", "receipts", "amount"), "EX-", ("Legal", "Sales", "Design"), (
        "How much was claimed altogether?", "How many claims did {group} make?",
        "Which department claimed the most money?", "How many receipts came with claim {key}?")),
    Subject("Umsatz", ("Rechnung", "Datum", "Filiale", "Stück", "Umsatz"), "R", ("München", "Kiel", "Bonn", "Jena"), (
        "Wie hoch war der Umsatz im {month} 2024?", "Wie viele Rechnungen hat die Filiale {group} geschrieben?",
        "Welche Filiale hat den höchsten Umsatz?", "Wie viel Stück stehen auf Rechnung {key}?")),
    Subject("shipments", ("Shipment", "Sent", "Carrier", "Parcels", "Freight"), "SH-", ("Arrow", "Bolt", "Comet"), (
        "What did freight cost us in total?", "How many shipments went out in {month} 2024?",
        "Which carrier did we pay the most?", "How many parcels were in {key}?")),
    Subject("sales", ("Sale ID", "Sale Date", "Product", "Qty", "Revenue"), "S", ("Desk", "Lamp", "Chair", "Shelf"), (
        "What's the total revenue for the {group}?", "How many sales were made in {month} 2024?",
        "Which product earned the most revenue?", "What quantity was sold in sale {key}?")),
    Subject("tickets", ("ticket", "sold", "venue", "seats", "price"), "K", ("Dome", "Hall", "Park", "Pier"), (
        "Total price of all the tickets at the {group}, please", "How many tickets are for the {group}?",
        "Which venue took the most money overall?", "How many seats does ticket {key} have?")),
)  # fmt: skip
_SECOND_WORDINGS = (
    ("What do all the claims come to?", "Number of claims from {group}?",
     "Whose department spent the most in total?", "Look up {key}: how many receipts does it have?"),
    ("Wie viel Umsatz machte {group} insgesamt?", "Wie viele Rechnungen gab es im {month} 2024?",
     "Wo wurde am meisten umgesetzt?", "Welche Stückzahl hat die Rechnung {key}?"),
    ("How much freight did {group} charge us?", "How many shipments did {group} carry?",
     "Which carrier cost us the most?", "Tell me the number of parcels for shipment {key}"),
    ("How much revenue did we make in {month} 2024?", "How many sales are listed?",
     "What is our best product by revenue?", "What was the Qty of {key}?"),
    ("What did ticket sales bring in altogether?", "Count the tickets sold in {month} 2024",
     "Which venue has the highest takings?", "Seats on ticket {key}?"),
)  # fmt: skip
_MONTHS = {3: ("March", "März"), 5: ("May", "Mai"), 10: ("October", "Oktober")}


def _write_csv(path: Path, rows: list[tuple[object, ...]], encoding: str = "utf-8", delimiter: str = ",") -> Path:
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def _plain(subject: Subject, rows: list[Row], folder: Path) -> Path:
    return _write_csv(folder / f"{subject.name}.csv", [subject.header, *rows])


def _german(subject: Subject, rows: list[Row], folder: Path) -> Path:
    swapped = str.maketrans(",.", ".,")
    lines = [(*row._replace(day=f"{row.day:%d.%m.%Y}")[:4], f"{row.amount:,} €".translate(swapped)) for row in rows]
    return _write_csv(folder / f"{subject.name}.csv", [subject.header, *lines], "utf-8-sig", ";")


def _american(subject: Subject, rows: list[Row], folder: Path) -> Path:
    lines = [(key, f"{day.month}/{day.day}/{day.year}", *rest, f"${amount:,}") for key, day, *rest, amount in rows]
    total = "Grand Total", "", "", sum(row.units for row in rows), f"${sum(row.amount for row in rows):,}"
    return _write_csv(folder / f"{subject.name}.csv", [("Exported report",), (), subject.header, *lines, total])


def _workbook(subject: Subject, rows: list[Row], folder: Path) -> Path:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        if isinstance(value, date):
            return f'<c s="2"><v>{(value - date(1899, 12, 30)).days}</v></c>'
        return f'<c s="{3 if isinstance(value, Decimal) else 0}"><v>{value}</v></c>'

    total = "Total", "", "", sum(row.units for row in rows), sum(row.amount for row in rows)
    lines = [
        (f"{subject.name.title()} in 2024",),
        ("Prepared by the accounts office",),
        (),
        subject.header,
        *rows,
        total,
    ]
    xml = "".join(f'<row r="{at}">{"".join(map(cell, line))}</row>' for at, line in enumerate(lines, 1))
    path: Path = write_xlsx(folder / f"{subject.name}.xlsx", xml, formats=("dd/mm/yyyy", '"£"#,##0.00'))
    return path


Writer = Callable[[Subject, list[Row], Path], Path]
_SHEETS: tuple[tuple[int, Writer], ...] = (
    (500, _plain),
    (2000, _german),
    (10_000, _workbook),
    (30_000, _american),
    (100_000, _plain),
)


def _rows(subject: Subject, count: int, rng: random.Random) -> list[Row]:
    return [
        Row(
            f"{subject.prefix}{1000 + at}",
            date(2024, 1, 1) + timedelta(rng.randrange(366)),
            rng.choice(subject.groups),
            rng.randrange(12, 99),
            Decimal(rng.randrange(100, 250_000)).scaleb(-2),
        )
        for at in range(count)
    ]


def _questions(subject: Subject, rows: list[Row], rng: random.Random, *, german: bool) -> Iterator[tuple[str, object]]:
    group, month, row = rng.choice(subject.groups), rng.choice(list(_MONTHS)), rng.choice(rows)
    by_group: Counter[str] = Counter()
    for one in rows:
        by_group[one.group] += int(one.amount * 100)
    for kind, wording in enumerate(subject.questions):
        meant = [one for one in rows if "{group}" not in wording or one.group == group]
        meant = [one for one in meant if "{month}" not in wording or one.day.month == month]
        answers = sum(one.amount for one in meant), len(meant), by_group.most_common(1)[0][0], row.units
        yield wording.format(group=group, month=_MONTHS[month][german], key=row.key), answers[kind]


def cases(number: int) -> list[Case]:
    rng = random.Random(number)
    found = []
    reworded = [replace(one, questions=new) for one, new in zip(_REPORTED, _SECOND_WORDINGS, strict=True)]
    for subject, (count, write) in zip((_TUNING, _REPORTED, reworded)[number], _SHEETS, strict=True):
        rows = _rows(subject, count, rng)
        for at, (question, answer) in enumerate(_questions(subject, rows, rng, german=write is _german)):
            writer = partial(write, subject, rows)
            found.append(Case(f"{subject.name}-{at}", (question,), writer, one_answer(answer), str(answer)))
    return found
