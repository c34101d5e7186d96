import random
from html import escape

import pytest

from inglenook.base.errors import UserError
from inglenook.documents.extract import read_document
from inglenook.documents.readers.web_page import convert
from inglenook.documents.readers.web_page.convert import read_html
from inglenook.documents.sheet_text import parse_row
from support.documents import SAMPLES
from support.office import missing_in_order, random_word


def text_of(markup):
    return read_html(markup, "a.html").pages[0]


def test_a_cell_that_spans_rows_leaves_the_others_in_their_columns():
    assert read_document(SAMPLES / "html-rowspan.html").pages[0].split("\n")[2:] == [
        "| Leith | Rope | 40 | 5 |",
        "| Leith | Chain | 18 | 90 |",
    ]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<p>a" * 600, "\n\n".join("a" * 600)),
        ("<ul>" + "<li>a" * 600, "\n".join(["- a"] * 600)),
        ("<div><font size=2><b>a" * 2000, "\n\n".join("a" * 1999)),
        ("<ol start=9><li>a<ul><li>b<li>c</ul><li value=20>d<li>e", "9. a\n   - b\n   - c\n20. d\n21. e"),
        ("<ol type=I reversed start=14><li>a<li type=a>b", "XIV. a\nm. b"),
        ("<pre>\n a  b\n\n\n```</pre> c \n  d<br>e", "````\n a  b\n\n\n```\n````\n\nc d\ne"),
        ("<table><tfoot><tr><td>e<td>f<tbody><tr><td rowspan=9>5<td>b<tr><td>d", "| [merged down] 5 | d |\n| e | f |"),
        ("<table><tr><td colspan=100>a<tr><td>b<td>c<br>d|e", "| a |  |\n| --- | --- |\n| b | c<br>d\\|e |"),
        ("<table><tr><th>a<th>b<tr style='display: none'><td>c<td hidden>d", "| [hidden row] c | d |"),
        ("<table><tr><td><p>Menu<td><table><tr><td>a<td>b</table></table>", "Menu\n\n| a | b |\n| --- | --- |"),
        ("<?xml version='1.0'?><html><head><title/><script src='a'/></head><body>a</body></html>", "a"),
        ("x<sup><a href='#n'>1</a></sup> y<sup><a href='#n'>[2]</a></sup>", "x^1 y[2]"),
        ("<a href='https://example.org/a'>b</a>", "[b](https://example.org/a)"),
    ],
    ids=lambda value: value[:20],
)
def test_a_page_reads_as_a_browser_shows_it(markup, expected):
    assert text_of(markup).replace("**", "").endswith(expected)


def test_a_table_that_was_exported_under_excel_s_ending_is_read_as_one(tmp_path):
    (path := tmp_path / "report.xls").write_text("<table><tr><td>Rope<td>40</table>")
    assert read_document(path).pages == ("| Rope | 40 |\n| --- | --- |",)


def test_a_page_that_is_too_large_is_refused_before_it_is_converted(monkeypatch):
    with pytest.raises(UserError, match="over 2,000,000 tags"):
        text_of("<table>" + "<tr><td>1</td></tr>" * 500_000)
    monkeypatch.setattr(convert, "MAX_CHARACTERS", 10_000)
    for markup in ("<p>abcde" * 2001, "<table><tr>" + "<td>" * 200 + "<tr><td>a" * 200):
        with pytest.raises(UserError, match="characters, which is the limit"):
            text_of(markup)


@pytest.mark.parametrize("seed", range(20))
def test_each_cell_of_a_table_with_random_spans_is_in_its_column(seed):
    rng = random.Random(seed)
    height, width = rng.randrange(2, 9), rng.randrange(2, 7)
    taken, expected = set(), {}
    markup = "<table><tr>" + "<th>head" * (width + 1)
    for row in range(height):
        markup += "<tr><td>key"
        for column in (column for column in range(width) if (row, column) not in taken):
            rows = rng.choice((1, 1, 2, 3))
            columns = rng.choice((1, 2)) if column + 1 < width and (row, column + 1) not in taken else 1
            taken |= {(row + down, column + across) for down in range(rows) for across in range(columns)}
            word = random_word(rng)
            expected |= {(row + down, column): word for down in range(rows)}
            markup += f"<td rowspan={rows} colspan={columns}>{escape(word)}"
    found = [[cell.text for cell in parse_row(line)[1:]] for line in text_of(markup).split("\n")[2:]]
    assert found == [[expected.get((row, column), "") for column in range(width)] for row in range(height)]


def inline_constructs(first, second):
    """Each is its markup, the text to find, and what is named as left out."""
    a, b = escape(first), escape(second)
    plain = ("span", "b", "em", "u", "code", "mark", "abbr", "label", "font", "x-custom", "o:p", "noscript", "button")
    return [
        *((f"<{tag}>{a}</{tag}>", [first], "") for tag in plain),
        (
            f"{a}<wbr><!-- gone -->{b}<script>gone</script><style>gone</style><template>gone</template>",
            [first + second],
            "",
        ),
        (f"{a}<br>{b}", [first, second], ""),
        (f"{a}&minus;&#181;&nbsp;{b}", [f"{first}−µ\xa0{second}"], ""),
        (f"{a}<sup>-2</sup> {b}<sub>2</sub>", [f"{first}^-2 {second}_2"], ""),
        (f"{a}<span style='vertical-align:super'>3</span>", [f"{first}^3"], ""),
        (f"<del>{a}</del> <span style='text-decoration: line-through'>{b}</span>", [f"~~{first}~~ ~~{second}~~"], ""),
        (f"<q>{a}</q>", [f"“{first}”"], ""),
        (f"<a href='https://example.org/a'>{a}</a>", [first], ""),
        (f"<ruby>{a}<rp>gone</rp><rt>{b}</rt></ruby>", [f"{first}({second})"], ""),
        (f"{a}<span style='font-family:Symbol'>m&#179;</span>", [f"{first}µ≥"], ""),
        (
            f"<span hidden>{a}</span><i style='display:none'>{b}</i>",
            [f"[hidden text: {first}]", "[hidden text: ", second],
            "",
        ),
        (f'<input value="{a}"><input type=hidden value=gone><input type=password value=gone>', [first], ""),
        (f'<input placeholder="{a}">', [f"[not filled in: {first}]"], ""),
        (f"<input type=checkbox>{a} <input type=radio checked>{b}", [f"☐ {first}", f"☑ {second}"], ""),
        (f"<select><option>gone<option selected>{a}</select><textarea>{b}</textarea>", [first, second], ""),
        ("<progress value=3 max=7></progress>", ["3/7"], ""),
        (
            "<math><mfrac><msup><mi>x</mi><mn>2</mn></msup><msqrt><mn>3</mn></msqrt></mfrac></math>",
            ["frac{x^{2}}{sqrt{3}}"],
            "",
        ),
        (f"<span><template shadowrootmode=open>{a}</template></span>", [first], ""),
        (f'<img src="data:,gone" alt="{a}">', [first], "picture"),
        (f"<svg><text>{a}</text><path d='gone'/></svg><canvas>{b}</canvas>", [first, second], "picture"),
        (f"<iframe src=a></iframe><embed src=a><object>{a}</object>", [first], "embedded object"),
        ("<video src=a>gone</video><audio src=a></audio>", [], "video"),
    ]


BLOCKS = [
    *(f"<{tag}>{{}}</{tag}>" for tag in ("div", "h2", "blockquote", "pre", "section", "address", "center")),
    "<p>{}",
    "<ol><li>{}<li>other</ol>",
    "<ul><li>other<ul><li>{}</ul></ul>",
    "<dl><dt>other<dd>{}</dl>",
    "<details><summary>other</summary>{}</details>",
    "<figure><figcaption>{}</figcaption></figure>",
    "<table><caption>{}</caption><tr><td>other<td>other</table>",
    "<table><tr><th>other<th>other<tr><td>{}<td>other</table>",
    "<table role=presentation><tr><td>{}<td>other</table>",
    "<table>{}<tr><td>other</table>",
]


@pytest.mark.parametrize("seed", range(30))
def test_every_construct_of_a_random_page_is_kept_in_order_or_named(seed):
    rng = random.Random(seed)
    count = len(inline_constructs("", ""))
    made = [inline_constructs(random_word(rng), random_word(rng))[at] for at in rng.sample(range(count), count)]
    markup = "".join(rng.choice(BLOCKS).format(rng.choice(BLOCKS).format(f"<span>{one}</span>")) for one, _, _ in made)
    document = read_html(markup, "a.html")
    assert missing_in_order([word for _, words, _ in made for word in words], document.pages[0]) is None
    assert [named for _, _, named in made if named not in " ".join(document.left_out)] == []
    assert "gone" not in document.pages[0]
