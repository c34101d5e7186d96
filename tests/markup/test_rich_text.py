import io
import re
from html.parser import HTMLParser

import docx
from hypothesis import given, settings

from inglenook.markup.rich_text import rich_text
from inglenook.markup.whole import parsed, tables_of
from inglenook.markup.word import as_word
from support.replies import replies

A4 = 210, 297
WORD = re.compile(r"w\d+w")


def body(markdown):
    return re.search("(?s)<body>(.*)</body>", rich_text(parsed(markdown)))[1]


def word(markdown):
    return docx.Document(io.BytesIO(as_word("Title", parsed(markdown), A4)))


class Nesting(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = []

    def handle_starttag(self, tag, _):
        self.open += [] if tag in ("br", "hr", "meta") else [tag]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag


@given(replies())
def test_html_keeps_every_word_in_order_and_closes_what_it_opens(reply):
    html = rich_text(parsed(reply))
    assert WORD.findall(re.sub("<[^>]*>", "", html)) == WORD.findall(reply)
    (nesting := Nesting()).feed(html)
    assert nesting.open == []


@settings(max_examples=15)
@given(replies())
def test_word_keeps_every_word_in_order(reply):
    written = word(reply).element.xpath("//w:t/text() | //wp:docPr/@descr")
    assert WORD.findall("".join(written)) == WORD.findall(reply)


def test_lists_nest_and_keep_their_numbers():
    assert body("3. a\n   - b\n4. c") == '<ol start="3"><li>a<ul><li>b</li></ul></li><li>c</li></ol>'
    assert body("2. a\n1. b") == '<ol start="2"><li>a</li></ol><ol start="1"><li>b</li></ol>'


def test_quotations_and_lists_lie_within_each_other():
    assert body("> - a\n\n- b") == "<blockquote><ul><li>a</li></ul></blockquote><ul><li>b</li></ul>"
    assert body("- a\n  > b\n- c") == "<ul><li>a<blockquote><p>b</p></blockquote></li><li>c</li></ul>"


def test_a_models_html_stays_text():
    assert body('<img src="x"> **b** ![c](https://a.invalid/c.png)') == (
        '<p>&lt;img src=&quot;x&quot;&gt; <b>b</b> <a href="https://a.invalid/c.png">[c]</a></p>'
    )


def test_a_long_table_is_one_table():
    rows = [[str(number), "x"] for number in range(13)]
    markdown = "| n | v |\n|-|-|\n" + "".join(f"| {number} | **x** |\n" for number, _ in rows)
    assert tables_of(parsed(markdown)) == [[["n", "v"], *rows]]
    assert [len(table.rows) for table in word(markdown).tables] == [14]


def test_word_gets_its_own_headings_links_and_lists():
    heading, text, *items = word(
        "## Plan\n\n**Go** [on](https://a.invalid/)\x01\n\n1. a\n2. b\n\n---\n\n1. c"
    ).paragraphs
    assert (heading.style.name, text.runs[0].bold) == ("Heading 2", True)
    assert [(link.text, link.url) for link in text.hyperlinks] == [("on", "https://a.invalid/")]
    first, second, other = (item._p.pPr.numPr.numId.val for item in items if item.text)
    assert first == second != other
