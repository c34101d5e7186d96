import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.markup import stream
from inglenook.markup.blocks import CodeLine, Formula, Paragraph, TableRows, plain
from inglenook.markup.formulas import typeset
from inglenook.markup.html import to_html
from inglenook.markup.stream import Markdown

ROWS = "".join(f"| {n} | row |\n" for n in range(9))
PIECES = [
    *("\n", "\n", "\n\n", "word", " ", "  ", "    ", "\t", "\r\n", "- ", "* ", "1. ", "7. ", "1) ", "> ", "# "),
    *("---", "===", "```", "```python\n", "````", "~~~", '"""', "**", "`", "$", "$$", r"\[", r"\]", "x^2"),
    *("[a](http://b.invalid)", "[a]: b", "|", "| a | b |\n", "|---|--:|\n", "| a | b |\n|-|-|\n", ROWS),
    *("- a\n- b\n- c\n", "1. a\n1. b\n1. c\n", "line\nline\n", "2. a\n1. b\n", r"\begin{align}", r"\end{align}"),
    *("```md\n", "```mermaid\n", "\n```\n", "<details>", "<summary>a</summary>", "</details>\n", "> [!TIP]\n", "[^1]"),
]  # fmt: skip


def to_blocks(text):
    return Markdown().blocks(text)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), min_size=8, max_size=40).map("".join), st.integers(1, 12))
def test_streamed_blocks_equal_one_shot_blocks_for_any_chunking(text, step):
    markdown = Markdown()
    for end in range(0, len(text) + step, step):
        assert markdown.blocks(text[:end]) == to_blocks(text[:end])


@pytest.mark.parametrize(
    "text",
    ["A paragraph.\n\n" * 300, "1. An item\n" * 300, "| a | b |\n|-|-|\n" + ROWS * 40],
    ids=["prose", "list", "table"],
)
def test_only_the_end_of_a_long_answer_is_parsed_again(text, monkeypatch):
    markdown, parsed, parser = Markdown(), [], stream._parser()
    markdown.blocks(text)
    expected, parse = to_blocks(text + "more"), parser.parse
    monkeypatch.setattr(parser, "parse", lambda source: (parsed.append(source), parse(source))[1])
    assert markdown.blocks(text + "more") == expected
    assert len(parsed[0]) < 400


@pytest.mark.parametrize(
    "text", ["<nods> put List<int> in <your folder>", "a &lt; b <br> c", "[a]: b", ">" * 200 + " deep"]
)
def test_every_character_shows(text):
    assert [plain(block.spans) for block in to_blocks(text)] == [text]


def test_a_four_backtick_block_around_a_three_backtick_one_is_one_block():
    inner, markdown = "```python\nx = 1\n```", Markdown()
    text = f"````markdown\n{inner}\n````\n"
    blocks = [markdown.blocks(text[:end]) for end in range(len(text) + 1)][-1]
    assert [block.language for block in blocks] == ["markdown", None, None]
    assert "\n".join(plain(block.spans) for block in blocks) == inner


def test_a_string_keeps_its_colour_across_many_lines():
    blocks = to_blocks('```python\ndef f():\n    """\n' + "    for while\n" * 30 + '    """\n    return 1\n```')
    assert all(isinstance(block, CodeLine) for block in blocks)
    assert {span.syntax for block in blocks[2:32] for span in block.spans} == {"string"}
    assert "keyword" in {span.syntax for span in blocks[-1].spans}


def test_prices_are_not_formulas():
    (block,) = to_blocks("Tea is $3, cake is $12, and $x^2$ is a square.")
    assert [(span.text, span.formula) for span in block.spans] == [
        ("Tea is $3, cake is $12, and ", False),
        ("x^2", True),
        (" is a square.", False),
    ]


def test_bracket_formulas_are_typeset_and_an_unfinished_one_is_not():
    display, inline = to_blocks("\\[ \\frac{a_1}{b_2} \\]\n\nand \\( n^3 \\)")
    assert display == Formula(r"\frac{a_1}{b_2}")
    assert inline.spans[1].formula
    fraction, power = (
        typeset(tex, display=True, size=16, colour="#000") for tex in (display.tex, inline.spans[1].text)
    )
    assert fraction.height > power.height > 0
    assert typeset(r"\frac{a", display=True, size=16, colour="#000") is None


def test_lists_count_on_and_tables_keep_their_columns():
    assert [block.marker for block in to_blocks("3. a\n3. b\n   - c\n- [x] d")] == ["3.", "4.", "◦", "☑"]
    first, second = to_blocks("| name | n |\n|-|-:|\n" + ROWS)
    assert isinstance(first, TableRows)
    assert (first.has_header, second.has_header, second.aligns) == (True, False, ("left", "right"))
    assert first.widths == second.widths


def test_only_web_addresses_become_links_and_no_image_is_fetched():
    text = "[a](file:///etc/passwd) [b](javascript:x) ![c](https://c.invalid/c.png) https://d.invalid/d. <script>"
    (block,) = to_blocks(text)
    assert isinstance(block, Paragraph)
    assert [span.link for span in block.spans if span.link] == ["https://c.invalid/c.png", "https://d.invalid/d"]
    assert "file:///etc/passwd" in plain(block.spans)
    assert not any(part in to_html(text) for part in ("<img", "<script", 'href="file', 'href="java'))
