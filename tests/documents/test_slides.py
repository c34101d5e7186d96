import random

import pytest

from inglenook.documents.extract import read_document
from support.documents import SAMPLES
from support.office import text_box, write_pptx

# Each box is its left, top, width and height. They are listed as people read them.
LAYOUTS = {
    "one column": [(2, 1, 20, 2), (2, 4, 20, 2), (3, 7, 10, 2)],
    "boxes that overlap a little": [(2, 1, 11, 3), (2, 3.8, 11, 9), (12.5, 1.1, 11, 3), (12.5, 3.9, 11, 9)],
    "columns under a heading": [
        (1, 0, 24, 2),
        (1, 3, 11, 2),
        (1, 6, 11, 5),
        (14, 3, 11, 2),
        (14, 6, 11, 5),
        (1, 16, 24, 1),
    ],
    "uneven columns": [(1, 3, 11, 2), (1, 6, 11, 2), (1, 9, 11, 2), (14, 3, 11, 2), (14, 6, 11, 2)],
    "labels and values": [
        (1, 3, 5, 1),
        (8, 3, 15, 1),
        (1, 5, 5, 1),
        (8, 5, 15, 1),
        (1, 7, 5, 1),
        (8, 7, 15, 1),
        (1, 15, 4, 1),
    ],
    "a side bar": [(1, 1, 5, 15), (8, 1, 15, 3), (8, 6, 7, 3), (16, 6, 7, 3)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_slide_is_read_as_it_is_laid_out_however_its_shapes_are_stacked(tmp_path, layout):
    shapes = [text_box(f"box{at}", *frame) for at, frame in enumerate(LAYOUTS[layout])]
    rng = random.Random(1)
    slides = ("".join(rng.sample(shapes, len(shapes))) for _ in range(8))
    pages = read_document(write_pptx(tmp_path / "a.pptx", *slides)).pages
    assert set(pages) == {"\n\n".join(f"box{at}" for at in range(len(shapes)))}


def test_shapes_in_any_places_are_each_read_once(tmp_path):
    rng = random.Random(2)
    slides = ("".join(text_box(f"box{at}", *rng.choices(range(9), k=4)) for at in range(12)) for _ in range(60))
    for page in read_document(write_pptx(tmp_path / "a.pptx", *slides)).pages:
        assert sorted(page.split()) == sorted(f"box{at}" for at in range(12))


def test_the_approved_item_follows_its_own_heading():
    text = read_document(SAMPLES / "pptx-z-order.pptx").pages[0]
    assert text.split("\n\n") == ["Approved", "Buy a second crane", "Rejected", "Move the depot to Leith"]


@pytest.mark.parametrize("ending", ["pptx", "odp"])
def test_placeholders_take_their_places_from_the_layout_and_a_hidden_slide_is_marked(ending):
    assert read_document(SAMPLES / f"decisions.{ending}").pages == (
        "## Decisions\n\n**Approved**\n\n- Buy a crane\n\n**Rejected**\n\n- Move the depot",
        "[hidden slide]\nTop\n\nBottom",
    )


def test_a_hidden_shape_is_marked_and_symbols_and_equations_are_read(tmp_path):
    hidden = text_box("Old price", 1, 1, 9, 1, attributes='hidden="1"')
    symbols = text_box("5 \uf06dg", 1, 3, 9, 1, properties='<a:rPr><a:sym typeface="Symbol"/></a:rPr>')
    power = "<m:sSup><m:e><m:r><m:t>x</m:t></m:r></m:e><m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:sSup>"
    formula = text_box("Area ", 1, 5, 9, 1).replace("</a:p>", f"<a14:m><m:oMath>{power}</m:oMath></a14:m></a:p>")
    equation = (
        '<mc:AlternateContent><mc:Choice xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main" '
        f'Requires="a14">{formula}</mc:Choice>'
        f"<mc:Fallback>{text_box(' ', 1, 5, 9, 1)}</mc:Fallback></mc:AlternateContent>"
    )
    assert read_document(write_pptx(tmp_path / "a.pptx", equation + symbols + hidden)).pages == (
        "[hidden text: Old price]\n\n5 µg\n\nArea $x^{2}$",
    )
