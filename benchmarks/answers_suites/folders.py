"""Questions about a folder: which files it has, and the same facts from each of twenty invoices."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

from answers_suites.case import Answer, Case, Score, one_answer, states
from answers_suites.prose import BOATS, FIRST_NAMES, SURNAMES
from support.documents import filler, write_pdf, write_texts

_LISTS = (
    ("Which files are here?", "Welche Dateien gibt es?", "list the documents", "Quels fichiers y a-t-il ?"),
    (
        "What files do you have?",
        "List all the files in this folder.",
        "What's in this folder?",
        "Show me the names of my documents",
        "Welche Dokumente liegen in diesem Ordner?",
        "¿Qué archivos hay en la carpeta?",
        "Donne-moi la liste des fichiers.",
        "Quali file ci sono?",
        "Which documents can you see?",
        "Que arquivos estão nesta pasta?",
    ),
)
_INVOICES = (
    "Make a table of every invoice with its number, supplier, date and total. What do they add up to?",
    "For each invoice, give me the supplier, the invoice number, the date and the amount due. Then add up the amounts.",
    "List the invoice number, date, supplier and total of all the invoices, and tell me the overall total.",
)
_TRADES = ("Timber", "Printing", "Catering", "Electrics", "Plumbing", "Couriers", "Textiles", "Glassworks")
_GOODS = ("Oak boards", "Leaflets", "Lunch trays", "Cable drums", "Copper pipe", "Deliveries", "Canvas", "Labour")
_LAYOUTS = (
    "{supplier}\n12 Mill Road, Leith\n\nINVOICE {number}\nDate: {day:%d %B %Y}\nBill to: {customer}\n\n{items}\n\n"
    "Subtotal: £{net:,}\nVAT 20%: £{tax:,}\nTotal due: £{total:,}\n\nPlease pay by {due:%d %B %Y}.",
    "Invoice\n\nCustomer: {customer}\nOrder reference: PO-{order}\nInvoice no.: {number}\nIssued: {day}\nDue: {due}\n\n"
    "{items}\n\nNet {net} GBP\nTax {tax} GBP\nAmount payable {total} GBP\n\nThank you for choosing {supplier}.",
    "From: {supplier}\nTo: {customer}\n\n{day:%B %d, %Y}\n\nDear customer,\nthis is our invoice {number} for your "
    "order PO-{order}.\n\n{items}\n\nThe goods come to £{net:,}. With £{tax:,} of VAT, "
    "you owe £{total:,} within 30 days.",
)


def _write_folder(name: str, texts: dict[str, str], folder: Path) -> Path:
    write_texts(folder / name, {path: text for path, text in texts.items() if not path.endswith(".pdf")})
    for path, text in texts.items():
        if path.endswith(".pdf"):
            lines = (line.encode("cp1252").replace(b"\xa3", b"\\243") for line in text.splitlines())
            shown = b" ".join(b"(%s) Tj T*" % line for line in lines)
            write_pdf(folder / name / path, b"BT /F1 10 Tf 14 TL 50 720 Td %s ET" % shown)
    return folder / name


def lists(number: int) -> list[Case]:
    rng = random.Random(number)
    found = []
    for at, question in enumerate(_LISTS[bool(number)]):
        stems = [name.lower() for name in rng.sample(BOATS, rng.randrange(7, 13))]
        paths = [f"{rng.choice(('', '', 'old/'))}{stem}.{rng.choice(('txt', 'md'))}" for stem in stems]
        texts = {path: filler(rng.random(), 5) for path in paths}
        found.append(Case(str(at), (question,), partial(_write_folder, "Club", texts), one_answer(*stems), str(paths)))
    return found


@dataclass(frozen=True)
class Invoice:
    number: str
    supplier: str
    day: date
    total: Decimal
    text: str


def _invoice(supplier: str, layout: str, rng: random.Random) -> Invoice:
    day = date(2024, 1, 1) + timedelta(rng.randrange(330))
    number = f"{supplier[:2].upper()}-{rng.randrange(1000, 9999)}"
    lines = [
        (goods, rng.randrange(1, 9), Decimal(rng.randrange(500, 30_000)).scaleb(-2)) for goods in rng.sample(_GOODS, 2)
    ]
    net = sum(count * price for _, count, price in lines)
    tax = round(Decimal(net) / 5, 2)
    text = layout.format(
        supplier=supplier,
        number=number,
        day=day,
        due=day + timedelta(30),
        customer=f"{rng.choice(FIRST_NAMES)} {rng.choice(SURNAMES)}",
        order=rng.randrange(100, 999),
        items="\n".join(f"{goods}: {count} x {price} = {count * price}" for goods, count, price in lines),
        net=net,
        tax=tax,
        total=net + tax,
    )
    return Invoice(number, supplier, day, net + tax, text)


def _right_cells(invoice: Invoice, text: str) -> int:
    day = invoice.day
    spellings = (
        str(day),
        f"{day:%d %B %Y}",
        f"{day.day} {day:%B %Y}",
        f"{day:%B %d %Y}",
        f"{day:%B} {day.day} {day.year}",
    )
    others = invoice.number, invoice.supplier, invoice.total
    return any(states(text, one) for one in spellings) + sum(states(text, one) for one in others)


def _cells_and_sum(invoices: list[Invoice], answers: Sequence[Answer]) -> Score:
    """In a table, a value counts only in its invoice's row. Without one, it counts anywhere in the reply."""
    text = answers[0]["text"]
    rows = [" | ".join(map(str, row)) for query in answers[0].get("queries", ()) for row in query["rows"]]
    cells = sum(max(_right_cells(invoice, row) for row in rows or [text]) for invoice in invoices)
    return {"cells": (cells, 4 * len(invoices)), "sums": (int(states(text, sum(one.total for one in invoices))), 1)}


def invoices(number: int) -> list[Case]:
    rng = random.Random(number)
    suppliers = [f"{name} {rng.choice(_TRADES)}" for name in rng.sample(BOATS, 20)]
    made = [_invoice(supplier, _LAYOUTS[at % len(_LAYOUTS)], rng) for at, supplier in enumerate(suppliers)]
    texts = {f"scan-{at:02}.{'pdf' if at % 2 else 'txt'}": one.text for at, one in enumerate(made, 1)}
    write = partial(_write_folder, "Invoices", texts)
    total = str(sum(one.total for one in made))
    return [Case("0", (_INVOICES[number],), write, partial(_cells_and_sum, made), total, 600)]
