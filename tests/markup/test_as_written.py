"""What models really write is drawn as they meant it."""

import re

import pytest
from hypothesis import given, settings

from inglenook.markup.blocks import Formula, Paragraph, TableRows, is_right_to_left, plain
from inglenook.markup.formulas import typeset
from inglenook.markup.html import to_html
from inglenook.markup.stream import Markdown
from inglenook.markup.whole import parsed
from support.replies import drawn_text, replies


def to_blocks(text):
    return Markdown().blocks(text)


def spans_with(style, text):
    return [span.text for block in to_blocks(text) for span in block.spans if getattr(span, style)]


def cells(text):
    tables = [block for block in to_blocks(text) if isinstance(block, TableRows)]
    return [[plain(cell) for cell in row] for table in tables for row in table.rows]


@settings(max_examples=400, derandomize=True)
@given(replies())
def test_every_word_of_a_reply_is_in_its_blocks_in_order(reply):
    assert re.findall(r"w\d+w", drawn_text(to_blocks(reply))) == re.findall(r"w\d+w", reply)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("| `ls | wc -l` | counts |", ["ls | wc -l", "counts"]),
        ("| $|x-3|$ | distance |", ["|x-3|", "distance"]),
        ("| $P(A|B)$ | chance |", ["P(A|B)", "chance"]),
        (r"| $\|v\|$ | a \| b |", [r"\|v\|", "a | b"]),
        ("|5$|six$|", ["5$", "six$"]),
        ("| one | two | three |", ["one", "two | three"]),
        ("| one |", ["one", ""]),
    ],
)
def test_a_table_keeps_every_cell(row, expected):
    assert cells(f"| a | b |\n|---|---|\n{row}") == [["a", "b"], expected]


def test_a_sentence_right_under_a_table_is_not_a_row():
    assert [type(block) for block in to_blocks("| a |\n|-|\n| b |\nThat is all.")] == [TableRows, Paragraph]


def test_a_table_too_wide_to_read_is_shown_as_its_lines():
    text = "|a" * 100 + "|\n" + "|-" * 100 + "|\n|b"
    assert drawn_text(to_blocks(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        r"Open C:\Users\kim\.config\app on \\nas\share, then edit __init__.py. Also 2*3*4 = 24.",
        r"See C:\Program Files\.cache, %TEMP%\_x and D:\*.txt",
        "x**2 + y**2, (a+b)*(c+d)*e, COUNT(*) and MAX(*), src/**/*.py and lib/**/*.js",
        r"An open \( a \{ b \} \\ 5\% c",
        "It costs 5 $ + tax and 10 $ with it, or $ 5 and $ 6.",
    ],
)
def test_paths_products_and_prices_show_as_written(text):
    assert drawn_text(to_blocks(text)) == text


def test_a_backslash_still_guards_markup():
    assert drawn_text(to_blocks(r"\*not bold\* my\_name\_here \$5")) == "*not bold* my_name_here $5"


@pytest.mark.parametrize(
    ("text", "bold"),
    [
        ("请记住**“先备份”**这条规则。", "“先备份”"),
        ("- **注意：**烤箱要先预热。", "注意："),
        ("これは**「重要」**です。", "「重要」"),
        ("**서울(Seoul)**은 수도입니다.", "서울(Seoul)"),
        ("使用Python**很重要**。", "很重要"),
        ("**Note:**it closes", "Note:"),
        ("**S**ingle", "S"),
        (r"**C:\Users\**", "C:\\Users\\"),
    ],
)
def test_bold_needs_no_space_around_it(text, bold):
    assert spans_with("bold", text) == [bold]
    assert "*" not in drawn_text(to_blocks(text))


@pytest.mark.parametrize(
    ("around", "address"),
    [
        ("文档在 {}，请先阅读。", "https://example.org/guide"),
        ("访问{}了解更多", "https://example.org"),
        ("见 {}。", "https://example.org/wiki/水星"),
        ("See {} for more.", "https://example.org/wiki/Mercury_(planet)"),
        ("(see {}).", "https://example.org/a?b=1&c=2"),
    ],
)
def test_a_bare_address_is_linked_whole_and_alone(around, address):
    assert spans_with("link", around.format(address)) == [address]


def test_a_countdown_keeps_its_numbers():
    assert [block.marker for block in to_blocks("3. a\n2. b\n1. c")] == ["3.", "2.", "1."]


ALIGN = "\\begin{align}\nu_1 + u_2 &= 7 \\\\\nu_1 - u_2 &= 1\n\\end{align}"


@pytest.mark.parametrize(("text", "tex"), [(ALIGN, ALIGN), ("$$\n\nA = \\pi r^2\n\n$$", r"A = \pi r^2")])
def test_a_bare_environment_and_one_with_blank_lines_are_formulas_however_they_stream(text, tex):
    whole, markdown = f"Before\n\n{text}\n\nand after.", Markdown()
    blocks = [markdown.blocks(whole[:end]) for end in range(len(whole) + 1)][-1]
    assert blocks[1:-1] == [Formula(tex)]
    assert typeset(tex, display=True, size=16, colour="#000")


def test_a_stray_pair_of_dollars_takes_no_prose_for_a_formula():
    assert not any(isinstance(block, Formula) for block in to_blocks("$$\n\nThis is plain prose.\n\n$$"))


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"Let $ r = 3 $ and $ S = \{ a_1, a_2 \} $ be given.", ["r = 3", r"S = \{ a_1, a_2 \}"]),
        ("The area is $$\nr^2\n$$ here.", ["r^2"]),
    ],
)
def test_formulas_are_found_within_a_sentence(text, formulas):
    assert spans_with("formula", text) == formulas


@pytest.mark.parametrize("tex", [r"\text{速度}", r"\text{속도} + \text{سرعة}", r"\ce{2H2 + O2}", r"\def\a{\a}\a"])
def test_what_would_come_out_as_boxes_or_bare_commands_is_not_typeset(tex):
    assert typeset(tex, display=True, size=16, colour="#000") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Python هي لغة برمجة سهلة التعلم.", True),
        ("**Docker**: כלי להרצת יישומים", True),
        ("שלום is how the letter opens.", False),
    ],
)
def test_a_paragraph_runs_the_way_of_its_main_script(text, expected):
    assert is_right_to_left(to_blocks(text)[0].spans) == expected


def test_an_exported_formula_is_mathml_that_runs_nothing():
    page = to_html(r"$\frac{a}{b}$ $\text{<script>R\&D}$ $\href{javascript:x}{y}$ $\style{color:red}{z}$ $\ce{H2O}$")
    assert "<mfrac>" in page
    assert "&lt;script&gt;R&amp;D" in page
    assert r"<code>$\ce{H2O}$</code>" in page
    assert not any(part in page for part in ("<script", "href=", "style="))


@pytest.mark.parametrize(
    "text",
    ["Set PATH=$HOME/bin:$PATH first.", "Use =SUM($B$2:$B$7) there.", "Copy $from/$name to $a$B.", "Say $1:${two}."],
)
def test_a_shells_variables_and_a_sheets_references_are_no_formulas(text):
    assert spans_with("formula", text) == []
    assert drawn_text(to_blocks(text)).strip() == text


def test_a_formula_may_touch_the_word_after_it():
    assert spans_with("formula", "The $n$th of $x_1$个") == ["n", "x_1"]


def test_a_block_of_markdown_keeps_the_fences_within_it():
    inner = "# Tool\n\n```sh\nmake\n```\n\nDone."
    code, after = parsed(f"```markdown\n{inner}\n```\nIs **this** right?")
    assert (code.language, plain(code.spans), plain(after.spans)) == ("markdown", inner, "Is this right?")


@pytest.mark.parametrize("gap", ["\n> ", " "])
def test_an_alert_is_a_titled_quotation(gap):
    alert, more, after = to_blocks(f"> [!warning]{gap}Hot.\n>\n> Very.\n\nNext")
    assert plain(alert.spans) == "Warning\nHot."
    assert [block.place.alert for block in (alert, more, after)] == ["warning", "warning", ""]


@pytest.mark.parametrize(
    "text",
    [
        "<details>\n<summary>Why</summary>\n\nBecause.\n</details>",
        "<details open><summary><b>Why</b></summary>\nBecause.\n\n</details>",
        "<details><summary>Why</summary>Because.</details>",
    ],
)
def test_details_show_their_summary_and_their_text_without_tags(text):
    assert drawn_text(to_blocks(text)).split() == ["▾", "Why", "Because."]
    assert spans_with("bold", text) == ["▾ Why"]


def test_numbered_footnotes_are_raised_and_character_classes_are_not():
    blocks = to_blocks("So.[^1][^12] Match [^abc] or [^1]+.\n\n[^1]: A book.\n[^12]: Another.")
    assert [plain(block.spans) for block in blocks] == ["So.¹\u2009¹² Match [^abc] or [^1]+.", "¹ A book.\n¹² Another."]


def test_a_diffs_lines_are_added_or_removed():
    assert [block.spans[0].syntax for block in to_blocks("```diff\n-old\n+new\n same\n```")] == ["removed", "added", ""]


def test_only_a_finished_block_is_a_diagram():
    assert to_blocks("```mermaid\npie\n```")[0].diagram == "pie"
    assert to_blocks("```mermaid\npie\n``")[0].diagram == ""
    assert to_blocks("```xml\n<svg></svg>\n```")[0].diagram == "<svg></svg>"
    assert to_blocks("```html\n<p><svg></svg></p>\n```")[0].diagram == ""
