"""Random text in every construct of a PDF that we know comes out whole and in order, or is named as left out."""

import os
import random
import re

import pytest
from PIL import Image

from inglenook.documents.extract import read_document
from inglenook.documents.sheet_text import parse_row
from support.pdfs import BLOB, HEIGHT, LAM_ALEF, LEADING, MINUS, Page, width_of, write_pages

LEFT, FULL_WIDTH = 50, 500
SIGNS = ("µg", "≥", "€5", "−0.94", "10–15", "café", "Straße", "50%", "a|b", "→", "Ωμ", "Жук", "(x)", "𝛑")


class Sheet:
    """A page that is filled from the top, and the words that it should give."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        turn = self.random.choice((0, 0, 90, 180, 270))
        self.page = Page(turn, self.random.choice((turn, 0, 90)))
        self.y = 60
        self.words, self.last_words = [], []
        self.tables, self.notes = [], set()

    def word(self):
        return "".join(self.random.choices("abcdefghijklmnopqrstuvwxyz", k=self.random.randint(3, 7)))

    def figure(self):
        return f"{self.random.choice(('', '-'))}{self.random.randint(1, 9999):,}.{self.random.randint(10, 99)}"

    def line(self, width):
        words = [self.word()]
        while True:
            following = self.random.choice(SIGNS) if self.random.random() < 0.1 else self.word()
            if width_of(" ".join((*words, following))) > width:
                return " ".join(words)
            words.append(following)

    def draw(self, texts):
        """Draw (x, y, text) triples as they are given, row by row, column by column or in no order at all."""
        order = self.random.choice(("given", "rows", "columns", "shuffled", "kerned"))
        if order == "kerned":
            for y in sorted({y for _, y, _ in texts}):
                self.page.spaced(y, *sorted((x, text) for x, at, text in texts if at == y))
            return
        keys = {"given": lambda _: 0, "rows": lambda one: one[1::-1], "columns": lambda one: one[:2]}
        for x, y, text in sorted(texts, key=keys.get(order, lambda _: self.random.random())):
            self.page.text(x, y, text)

    def add(self, texts, words=None):
        self.draw(texts)
        self.words += words or [word for _, _, text in texts for word in text.split()]
        self.y = max(y for _, y, _ in texts) + LEADING


def paragraph(sheet):
    sheet.add([(LEFT, sheet.y + LEADING * at, sheet.line(FULL_WIDTH)) for at in range(sheet.random.randint(1, 3))])


def words_one_by_one(sheet):
    line = sheet.line(FULL_WIDTH)
    sheet.add([(LEFT + width_of(line[: one.start()]), sheet.y, one[0]) for one in re.finditer(r"\S+", line)])


def columns(sheet):
    count, gutter = sheet.random.choice((2, 2, 3)), sheet.random.choice((12, 20, 40))
    width, lines = (FULL_WIDTH - gutter * (count - 1)) / count, sheet.random.randint(4, 8)
    texts = []
    for column in range(count):
        top = sheet.y + sheet.random.choice((0, 0, 6))
        texts += [(LEFT + column * (width + gutter), top + LEADING * at, sheet.line(width)) for at in range(lines)]
    sheet.add(texts)


def table(sheet):
    count, rules = sheet.random.randint(3, 5), sheet.random.choice(("none", "rows", "grid", "boxes", "columns"))
    rows = [[sheet.word().title() for _ in range(count)]]
    for _ in range(sheet.random.randint(2, 5)):
        row = [f"{sheet.word().title()} {sheet.word()}", *(sheet.figure() for _ in range(count - 1))]
        row[sheet.random.randrange(count)] = ""
        rows.append(row)
    pitch, top, step = FULL_WIDTH / count, sheet.y - 11, 16
    is_header_left = sheet.random.random() < 0.3 and all(any(row[at] for row in rows[1:]) for at in range(count))
    texts = []
    for number, row in enumerate(rows):
        for at, cell in enumerate(row):
            is_left = at == 0 or (number == 0 and is_header_left)
            x = LEFT + at * pitch + (3 if is_left else pitch - 14 - width_of(cell))
            texts += [(x, sheet.y + number * step, cell)] if cell else []
            if rules == "boxes":
                sheet.page.box(LEFT + at * pitch, top + number * step, pitch, step)
    across = {"rows": range(len(rows) + 1), "grid": range(len(rows) + 1), "columns": (0, 1, len(rows))}
    for number in across.get(rules, ()):
        sheet.page.line(LEFT, top + number * step, LEFT + FULL_WIDTH, top + number * step)
    for at in range(count + 1) if rules in ("grid", "columns") else ():
        sheet.page.line(LEFT + at * pitch, top, LEFT + at * pitch, top + len(rows) * step)
    sheet.add(texts)
    sheet.tables.append(rows)


def form(sheet):
    texts = []
    for at in range(sheet.random.randint(1, 4)):
        y = sheet.y + at * 18
        texts += [(LEFT, y, sheet.word().title() + sheet.random.choice((":", ""))), (200, y - 1, sheet.line(100))]
    sheet.add(texts)


def blank_filled_in(sheet):
    before, value, after = sheet.word(), sheet.word(), sheet.word()
    sheet.page.text(LEFT, sheet.y, f"{before} {'_' * 20} {after}")
    sheet.add([(LEFT + width_of(before) + 20, sheet.y - 1, value)], [before, "_" * 20, value, after])


def bullets(sheet):
    texts = []
    for at in range(3):
        y = sheet.y + at * LEADING
        texts += [(LEFT, y, sheet.random.choice(("•", f"{at + 1}."))), (LEFT + 24, y, sheet.line(300))]
    sheet.add(texts)


def scripts(sheet):
    base, raised, lowered = str(sheet.random.randint(2, 99)), f"−{sheet.random.randint(1, 9)}", "2"
    x = LEFT
    for text, size, rise in ((base, 10, 0), (raised, 7, 3.5), (" H", 10, 0), (lowered, 7, -2), ("O", 10, 0)):
        sheet.page.text(x, sheet.y - rise, text, size)
        x += width_of(text, size)
    sheet.words += [f"{base}^{raised}", "H_2O"]
    sheet.y += LEADING


def hyphens(sheet):
    word = sheet.word() + sheet.word()
    head, tail, whole = sheet.random.choice(
        [
            ("KX-", "4471", "KX-4471"),
            ("re-", "sign", "re-sign"),
            (f"{word[:3]}-", word[3:], word),
            ("10-", "15", "10-15"),
        ]
    )
    sheet.add([(LEFT, sheet.y, f"{word} {head}"), (LEFT, sheet.y + LEADING, tail)], [word, whole])


def ligatures(sheet):
    sheet.add([(LEFT, sheet.y, "oﬃce ﬁle")], ["office", "file"])


def drawn_twice(sheet):
    word = sheet.word()
    sheet.page.text(LEFT + 0.3, sheet.y, word)
    sheet.add([(LEFT, sheet.y, word)])


def unmapped_minus(sheet):
    word, figure = sheet.word(), sheet.figure().lstrip("-")
    sheet.add([(LEFT, sheet.y, f"{word} {MINUS}{figure}")], [word, f"−{figure}"])


def unmapped_sign(sheet):
    word = sheet.word()
    sheet.add([(LEFT, sheet.y, f"{word} {BLOB}5")], [word, "\ufffd5"])
    sheet.notes.add("what some signs on page 1 mean")


def arabic(sheet):
    words = ["".join(sheet.random.choices(f"بتسعمكن{LAM_ALEF}", k=4)) for _ in range(3)]
    visual = f"{words[2][::-1]} 2024 {words[1][::-1]} {words[0][::-1]}"
    logical = [word.replace(LAM_ALEF, "لا") for word in (*words[:2], "2024", words[2])]
    sheet.add([(LEFT, sheet.y, visual)], logical)


def field(sheet):
    label, name, value = sheet.word(), sheet.word(), sheet.word()
    entries = f"/Subtype /Widget /FT /Tx /T ({name}) /V ({value})"
    sheet.page.annotate(150, sheet.y, 100, entries.encode())
    sheet.add([(LEFT, sheet.y, f"{label}:")], [f"{label}:", f"[{name}:", f"{value}]"])


def typed_onto_it(sheet):
    label, value = sheet.word(), sheet.word()
    sheet.page.annotate(150, sheet.y, 100, f"/Subtype /FreeText /Contents ({value})".encode())
    sheet.add([(LEFT, sheet.y, label)], [label, "[Typed:", f"{value}]"])


def comment(sheet):
    word = sheet.word()
    sheet.page.annotate(20, sheet.y, 10, f"/Subtype /Text /Contents ({word})".encode())
    sheet.last_words.append(["Comment:", word])


def text_at_an_angle(sheet):
    words = [sheet.word(), sheet.word()]
    sheet.page.text(25, HEIGHT / 2, " ".join(words), angle=sheet.random.choice((90, 270, 45)))
    sheet.last_words.insert(0, words)


def picture(sheet):
    sheet.page.picture(Image.new("L", (4, 4), 128), LEFT, sheet.y, 300, 40)
    sheet.y += 50
    sheet.notes.add("The pictures on page 1 are left out")


CONSTRUCTS = (
    *(words_one_by_one, columns, columns, table, table, form, blank_filled_in, bullets, scripts, hyphens, ligatures),
    *(drawn_twice, unmapped_minus, unmapped_sign, arabic, field, typed_onto_it, comment, text_at_an_angle, picture),
)


def tables_in(text):
    blocks = (block.splitlines() for block in text.split("\n\n") if block.startswith("| "))
    return [[[cell.text for cell in parse_row(line)] for line in lines[:1] + lines[2:]] for lines in blocks]


def words_in(text):
    lines = (line for line in text.splitlines() if not line.startswith("| ---"))
    cells = ([cell.text for cell in parse_row(line)] if line.startswith("| ") else [line] for line in lines)
    return " ".join(cell for row in cells for cell in row).split()


@pytest.mark.parametrize("batch", range(int(os.environ.get("PDF_BATCHES", 4))))
def test_each_word_is_found_in_order_or_its_construct_is_named(tmp_path, batch):
    for seed in range(40 * batch, 40 * batch + 40):
        sheet = Sheet(seed)
        for construct in sheet.random.sample(CONSTRUCTS, len(CONSTRUCTS)):
            if sheet.y < HEIGHT - 200:
                paragraph(sheet)
                sheet.y += 12
                construct(sheet)
                sheet.y += 12
        document = read_document(write_pages(tmp_path / "a.pdf", sheet.page, in_form=seed % 5 == 0))
        (text,) = document.pages
        assert words_in(text) == sheet.words + [word for words in sheet.last_words for word in words], f"seed {seed}"
        assert all(rows in tables_in(text) for rows in sheet.tables), f"seed {seed}"
        assert len(document.left_out) == len(sheet.notes), f"seed {seed}"
        assert all(note in " ".join(document.left_out) for note in sheet.notes), f"seed {seed}"
