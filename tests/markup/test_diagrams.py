import io
import urllib.error
import urllib.request
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inglenook.base.errors import UserError
from inglenook.markup.diagrams import MAX_SOURCE_CHARACTERS, draw
from inglenook.markup.preview import serve_preview
from inglenook.markup.svg import inert_svg

RED = (255, 0, 0)
KINDS = [
    "flowchart TD\nA[Mix] --> B[Bake]",
    "sequenceDiagram\nCook->>Oven: Bake",
    "classDiagram\nFood <|-- Bake",
    "stateDiagram-v2\n[*] --> Bake",
    'pie\n"Bake": 3\n"Rest": 1',
    "gantt\ndateFormat YYYY-MM-DD\nBake :2030-01-01, 3d",
    "mindmap\n  root((Food))\n    Bake",
]


def pixels(drawing):
    return Image.open(io.BytesIO(drawing.png)).convert("RGB")


def colours(drawing):
    return {colour for _, colour in pixels(drawing).getcolors(1 << 24)}


def words(drawing):
    texts = ElementTree.fromstring(drawing.svg).findall(".//{*}text")
    return " ".join(word for text in texts for word in "".join(text.itertext()).split())


@pytest.mark.parametrize("source", KINDS)
def test_each_kind_of_diagram_is_drawn_with_its_words_on_the_themes_ground(source):
    light = draw(source, "mermaid", zoom=1)
    dark = draw(source, "mermaid", zoom=1, ground="#101010", is_dark=True)
    assert "Bake" in words(light)
    assert (pixels(light).getpixel((0, 0)), pixels(dark).getpixel((0, 0))) == ((255, 255, 255), (16, 16, 16))
    assert len(colours(light)) > 10


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ("graph TD\nA[Call f(x)] -->|ok (200)|> B{Done (yet)?}", ("Call f(x)", "ok (200)", "Done (yet)?")),
        ("mindmap\n  root((Tea))\n    (1) Green\n    Black (strong) tea", ("Tea", "(1) Green", "Black (strong) tea")),
        ("classDiagram\n  class Dog extends Pet {\n    +bark()\n  }", ("Dog", "Pet", "+bark()")),
        ("sequenceDiagram\n  Cook->>>Oven: Bake", ("Oven", "Bake")),
        ('pie title Sales: 2030\n  Far East : $30,000\n  "West" : 10,000', ("Far East", "75%", "25%")),
        ("xychart-beta\n  x-axis [Far East, West]\n  bar [90,000, 10,000]", ("Far East", "90000")),
        ("xychart-beta\n  x-axis [1st, 2nd]\n  y-axis 0 --> 1,000\n  bar [100,900]", ("2nd", "1000")),
    ],
    ids=["flowchart", "mindmap", "class", "sequence", "pie", "thousands", "two bars"],
)
def test_a_small_models_slips_are_drawn_as_they_were_meant(source, labels):
    drawn = words(draw(source, "mermaid", zoom=1))
    assert [label for label in labels if label not in drawn] == []


@pytest.mark.parametrize("axis", ["", 'y-axis "Sales"\n'])
def test_bars_start_at_zero(axis):
    drawn = draw(f"xychart-beta\nx-axis [North, South]\n{axis}bar [990, 1000]", "mermaid", zoom=1)
    assert ">0<" in drawn.svg and ">1000<" in drawn.svg


@pytest.mark.parametrize(
    ("source", "language", "reason"),
    [
        ("no diagram", "mermaid", "diagram type"),
        ("<svg><g></svg>", "svg", "mismatched tag"),
        ("a circle", "svg", "no svg element"),
        ('<!DOCTYPE svg [<!ENTITY a "b">]><svg><text>&a;</text></svg>', "svg", "undefined entity"),
        (" " * (MAX_SOURCE_CHARACTERS + 1), "svg", "over 60,000 characters"),
    ],
    ids=["mermaid", "unclosed", "prose", "entity", "long"],
)
def test_a_broken_one_says_why(source, language, reason):
    with pytest.raises(UserError, match=reason):
        draw(source, language, zoom=1)


def test_a_vast_canvas_is_scaled_down():
    assert pixels(draw('<svg width="900000" height="9000"/>', "svg", zoom=2)).size == (4000, 40)


@pytest.mark.parametrize(
    "element",
    [
        '<image href="{}" width="9" height="9"/>',
        '<image xlink:href="{}" width="9" height="9"/>',
        '<filter id="f"><feImage href="{}"/></filter><rect width="9" height="9" filter="url(#f)"/>',
    ],
)
def test_a_picture_on_the_disk_is_not_loaded(tmp_path, element):
    Image.new("RGB", (9, 9), RED).save(private := tmp_path / "private.png")
    drawing = draw(f'<svg viewBox="0 0 9 9">{element.format(private)}</svg>', "svg", zoom=1)
    assert RED not in colours(drawing)


def test_an_svgs_own_parts_are_used():
    source = '<svg viewBox="0 0 9 9"><defs><rect id="r" width="9" height="9" fill="red"/></defs><use href="#r"/></svg>'
    assert colours(draw(source, "svg", zoom=1)) == {RED}


PIECES = [
    '<a href="http://far.invalid"><text>a</text></a>',
    '<script>fetch("http://far.invalid")</script>',
    "<g onload=\"fetch('http://far.invalid')\"/>",
    '<rect style="fill:URL( http://far.invalid)"/>',
    '<set attributeName="href" to="http://far.invalid"/>',
    '<foreignObject><img xmlns="http://www.w3.org/1999/xhtml" src="http://far.invalid"/></foreignObject>',
    '<iframe xmlns="http://www.w3.org/1999/xhtml" src="http://far.invalid"/>',
    "<g>",
    "</g>",
]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_a_saved_svg_names_no_address(inside):
    with suppress(UserError):
        assert "far.invalid" not in inert_svg(f"<svg>{inside}</svg>")[0]


@pytest.mark.parametrize("rule", ['@import "a.css";', "a { fill: url(a.svg) }", r"a { fill: u\72l(a.svg) }"])
def test_a_style_sheet_fetches_nothing(rule):
    saved = inert_svg(f"<svg><style>{rule} b {{ fill: url(#own) }}</style></svg>")[0]
    assert (saved.count("url("), "@import" in saved, "\\" in saved) == (1, False, False)


def test_a_page_is_served_only_at_its_own_address_in_a_frame_with_no_network():
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    address = serve_preview('"></iframe><h1>Zoë</h1>')
    with fetch(address) as response:
        policy = response.headers["Content-Security-Policy"]
        body = response.read().decode()
    assert address.startswith("http://127.0.0.1:")
    assert "default-src 'none'" in policy and "sandbox allow-scripts" in policy and "same-origin" not in policy
    assert body.count("</iframe>") == 1 and "&lt;h1&gt;Zoë" in body
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(address.rpartition("/")[0])
