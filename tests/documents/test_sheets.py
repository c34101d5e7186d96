import random
import re
from decimal import Decimal
from struct import pack
from xml.sax.saxutils import escape, quoteattr

import pytest
from markdown_it import MarkdownIt

from inglenook.base.errors import UserError
from inglenook.documents import sheet_text
from inglenook.documents.extract import read_document
from inglenook.documents.readers.sheets.number_formats import NumberFormat
from inglenook.documents.readers.sheets.workbook import cell_name
from inglenook.documents.sheet_text import Cell, escaped, parse_row, row_line
from support.documents import SAMPLES
from support.office import (
    binary_string,
    element,
    missing_in_order,
    random_word,
    write_ods,
    write_xls,
    write_xlsb,
    write_xlsx,
)

DEPOTS = """## Stock

| Depots | [merged across] | [merged across] | [hidden column] [merged across] |
| --- | --- | --- | --- |
| Depot | Item | Cost | Floor |
| Leith | Rope \\| 10 m | -1,234.5 | 2.6 |
| [merged down] Leith | 10^6 in 50 µg | € 5.50 | 7.5% |
| [hidden row] Oban | Anchor | 900 | TRUE |
| [struck out] Wick | two<br>lines | 12,500,000 [shown as 13 M] | 2023-03-15 |
| Ayr | 00501 | 36:00:00 | #DIV/0! |
"""


def table_of(path):
    lines = [line for line in read_document(path).pages[0].split("\n") if line.startswith("|")]
    return [parse_row(line) for line in (lines[0], *lines[2:])]


def text_cell(text, attributes=""):
    return f'<c t="inlineStr" {attributes}><is><t>{escape(text)}</t></is></c>'


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_a_workbook_reads_the_same_however_it_was_saved(ending):
    document = read_document(SAMPLES / f"depots.{ending}")
    stock, secret = document.pages
    assert stock.replace("12500000", "12,500,000").startswith(DEPOTS)
    assert "Comment on C5: Check this (the cell says “900”)" in stock
    assert "Link on A7: https://example.org/ayr" in stock
    assert secret == "## [hidden sheet] Secret\n\n| Margin | 0.3 |\n| --- | --- |"
    if ending == "xls":
        assert "headers" in document.left_out[0]
        assert "text boxes" in document.left_out[1]
    else:
        assert "Header: Draft\nText box: Prices exclude tax" in stock
        assert not document.left_out


@pytest.mark.parametrize("ending", ["xlsx", "xls"])
def test_a_filtered_row_is_kept_and_marked(ending):
    rows = table_of(SAMPLES / f"filtered.{ending}")
    assert sum(int(cost.text) for _, cost in rows[1:]) == 1050
    assert [item for item, _ in rows if item.marks] == [Cell("Anchor", (sheet_text.HIDDEN_ROW,))]


def test_a_red_negative_keeps_its_sign_and_a_text_box_its_words():
    assert "| #,##0;[Red]#,##0 | -1,234 |" in read_document(SAMPLES / "xlsx-formats.xlsx").pages[0]
    assert "Text box: All prices exclude tax" in read_document(SAMPLES / "xlsx-text-box.xlsx").pages[0]


def test_sheets_keep_their_numbers_and_a_formula_without_a_result_is_named():
    for ending in ("ods", "xlsx"):
        document = read_document(SAMPLES / f"accounts.{ending}")
        assert "| 25% | 2026-01-02 |" in document.pages[0]
        assert [page[:8] for page in document.pages] == ["## First", "", "## Third", "## [hidd"]
    assert document.left_out == ("Some formulas have no result yet. Open the file in Excel, and save it.",)


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("General", 0.1 + 0.2, "0.3"),
        ("General", -1.5e-7, "-0.00000015"),
        ("General", 6.02e23, "6.02e+23"),
        ("0", 1234567890123456, "1234567890123456"),
        ("0", -0.4, "-0.4"),
        ("0%", 0.07, "7%"),
        ('0" %"', 7, "7 %"),
        ("#,##0;(#,##0)", -1234, "-1,234"),
        ("0.00;0.00-", -3, "-3.00"),
        ('0.00" DR";0.00" CR"', -3, "-3.00 CR"),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', -5, "-$ 5.00"),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', 0, "$ 0"),
        ('_-* #,##0.00\\ "€"_-;\\-* #,##0.00\\ "€"_-', -1234.5, "-1,234.50 €"),
        ("#\\ ##0", 1234567, "1,234,567"),
        ('0.0 "m"', 2, "2.0 m"),
        ("0;-0;", 0, "0"),
        ("-0;0", 5, "5 [shown as -5]"),
        ("# ?/8", 1.5, "1.5"),
        ("0.00E+00", 123456, "123456"),
        ('[>=1000]0.0,"k";0', 1250, "1250 [shown as 1.3k]"),
        ('[>=1000]0.0,"k";0', 12, "12"),
        ("[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", 2125550100, "2125550100 [shown as (212) 555-0100]"),
        ('"Yes";;"No"', 0, "0 [shown as No]"),
        (";;;", 300, "[hidden cell] 300"),
        ("mmm-yy", 45000, "2023-03-15"),
        ("[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", 45000.5, "2023-03-15 12:00:00"),
        ("d/m/yy", 1, "1900-01-01"),
        ("d/m/yy", 1e9, "1000000000"),
        ("h:mm AM/PM", 0.75, "18:00:00"),
        ("[h]:mm", -1.5, "-36:00:00"),
        ("mm:ss.00", 61.25 / 86400, "00:01:01.250"),
    ],
)
def test_a_number_keeps_its_sign_and_all_its_digits(code, value, expected):
    assert NumberFormat(code).number(value) == expected


def test_any_format_code_gives_one_cell():
    rng = random.Random(1)
    tokens = [*'0#?,.%;;-()/@ dmyhs|"\\[]_*', "E+", "[Red]", "[<0]", "[h]", "[$€-407]", "General", '"a|b"']
    for _ in range(3000):
        written = NumberFormat("".join(rng.choices(tokens, k=rng.randrange(9))))
        for value in (0.0, -1.5, 45000.25, 1e300, 1e-300):
            (cell,) = parse_row(row_line([written.number(value)]))
            assert cell.text.startswith("-") or value >= 0
        assert len(parse_row(row_line([written.text("a | b")]))) == 1


def test_a_cell_s_own_text_never_reads_as_a_border_or_a_mark():
    rng = random.Random(2)
    pieces = ["|", " | ", "\\", "\n", "<br>", "a", " ", "[", "]", "-", sheet_text.SHOWN_AS, *sheet_text.CELL_MARKS]
    markdown = MarkdownIt().enable("table")
    for _ in range(500):
        texts = ["".join(rng.choices(pieces, k=rng.randrange(6))).strip() for _ in range(3)]
        line = row_line([escaped(text) for text in texts])
        assert parse_row(line) == [Cell(text) for text in texts]
        assert markdown.render(f"{line}\n| --- | --- | --- |").count("<th>") == 3


def test_dates_of_a_mac_workbook_count_from_1904(tmp_path):
    row = '<row><c s="2"><v>43538</v></c></row>'
    path = write_xlsx(tmp_path / "a.xlsx", row, formats=["d/m/yy"], settings='<workbookPr date1904="1"/>')
    assert table_of(path) == [[Cell("2023-03-15")]]


def test_a_gap_of_any_size_is_one_empty_row_or_column(tmp_path):
    rows = f"""<row r="5">{text_cell("a", 'r="C5"')}</row><row r="1048576">{text_cell("b", 'r="XFD1048576"')}</row>"""
    assert read_document(write_xlsx(tmp_path / "a.xlsx", rows)).pages == (
        "| a |  |  |\n| --- | --- | --- |\n|  |  |  |\n|  |  | b |",
    )


def test_a_workbook_may_be_longer_than_other_files_but_has_a_limit(tmp_path):
    def repeated(count):
        return write_xlsx(tmp_path / "a.xlsx", '<row><c t="s"><v>0</v></c></row>' * count, strings=[f"<t>{long}</t>"])

    long = "a" * 30_000
    assert len(table_of(repeated(200))) == 200
    diagonal = "".join(f'<row><c r="{cell_name(at, at)}"><v>1</v></c></row>' for at in range(5000))
    flood = (
        '<table:table-row table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="999">'
        f"<text:p>{long}</text:p></table:table-cell></table:table-row>"
    )
    for path in (repeated(700), write_xlsx(tmp_path / "b.xlsx", diagonal), write_ods(tmp_path / "c.ods", flood)):
        with pytest.raises(UserError, match="over 20,000,000 characters"):
            read_document(path)


@pytest.mark.parametrize(
    ("value", "shown", "expected"),
    [("-1234.5", "1.234,50 €", "-1,234.50 €"), ("1234.4", "1 234 kg", "1,234.4 kg"), ("1.2344", "1,234", "1.2344")],
)
def test_an_open_document_s_number_is_written_alike_in_every_language(tmp_path, value, shown, expected):
    cell = f'<table:table-cell office:value-type="float" office:value="{value}"><text:p>{shown}</text:p>'
    path = write_ods(tmp_path / "a.ods", f"<table:table-row>{cell}</table:table-cell></table:table-row>")
    assert table_of(path) == [[Cell(expected)]]


def test_an_old_workbook_with_a_password_says_so(tmp_path):
    assert table_of(write_xls(tmp_path / "a.xls", [[-1.5]])) == [[Cell("-1.5")]]
    with pytest.raises(UserError, match="locked with a password"):
        read_document(write_xls(tmp_path / "a.xls", [[-1.5]], settings=[(0x2F, bytes(6))]))


def test_a_binary_workbook_keeps_hidden_rows_and_signs(tmp_path):
    def row(number, flags=0):
        return 0, pack("<2IH3BI", number, 0, 300, 0, flags, 0, 0)

    rows = [
        *(row(0), (7, pack("<3I", 0, 0, 0)), (6, pack("<2I", 1, 0) + binary_string("Cost"))),
        *(row(1), (6, pack("<2I", 0, 0) + binary_string("Anchor")), (5, pack("<2Id", 1, 1, -1234.5))),
        *(row(2, 0x10), (2, pack("<3I", 1, 0, 900 << 2 | 2))),
    ]
    path = write_xlsb(
        tmp_path / "a.xlsb",
        rows,
        before=[(390, b""), (60, pack("<4IH", 1, 1, 2000, 0, 1)), (391, b"")],
        after=[(177, pack("<I", 1)), (176, pack("<4I", 1, 2, 0, 0)), (178, b"")],
        strings=["Item"],
        code="#,##0;[Red]#,##0",
    )
    assert read_document(path).pages == (
        "| Item | [hidden column] Cost |\n| --- | --- |\n| Anchor | -1,234.5 |\n"
        "| [hidden row] [merged down] Anchor | 900 |",
    )


FORMATS = ["0", "#,##0;[Red]#,##0", "#,##0.00;(#,##0.00)", '"$"0.0', '0.0,,"M"', "# ?/?", "0.0E+00", '0" kg";0" kg"']


def random_cell(rng, strings):
    """Return a cell's attributes, its content, and what is expected: a `Cell`, or the number that it holds."""
    word, other = random_word(rng), random_word(rng)
    text, more = escape(word), escape(other)
    number = Decimal(rng.randrange(-(10**9), 10**9)).scaleb(-rng.randrange(5))
    strings.append(f'<t>{text}</t><rPh sb="0" eb="1"><t>guide</t></rPh>')

    def runs(properties, content):
        return f"<is><r><t>{text}</t></r><r><rPr>{properties}</rPr><t>{content}</t></r></is>"

    return rng.choice(
        [
            ("", "", Cell("")),
            ('t="s"', f"<v>{len(strings) - 1}</v>", Cell(word)),
            ('t="s" s="1"', f"<v>{len(strings) - 1}</v>", Cell(word, (sheet_text.STRUCK_OUT,))),
            ('t="inlineStr"', f"<is><t>{text}_x000D_\n{more}</t></is>", Cell(f"{word}\n{other}")),
            ('t="inlineStr"', runs("<b/>", more), Cell(word + other)),
            ('t="inlineStr"', runs("<strike/>", more), Cell(f"{word}~~{other}~~")),
            ('t="inlineStr"', runs('<vertAlign val="superscript"/>', "-2"), Cell(f"{word}^-2")),
            ('t="inlineStr"', runs('<rFont val="Symbol"/>', "m³"), Cell(f"{word}µ≥")),
            ('t="str"', f"<f>A1</f><v>{text}</v>", Cell(word)),
            ('t="str"', '<f>""</f><v></v>', Cell("")),
            ('t="b"', "<v>0</v>", Cell("FALSE")),
            ('t="e"', "<f>NA()</f><v>#N/A</v>", Cell("#N/A")),
            ('t="d"', "<v>2026-01-02T00:00:00</v>", Cell("2026-01-02")),
            ("", f"<f>A1</f><v>{number}</v>", number),
            *((f's="{2 + at}"', f"<v>{number}</v>", number) for at in range(len(FORMATS))),
        ]
    )


@pytest.mark.parametrize("seed", range(25))
def test_every_cell_of_a_random_sheet_is_found_in_its_place(tmp_path, seed):
    rng = random.Random(seed)
    width, strings = rng.randrange(2, 30), []
    grid = [[random_cell(rng, strings) for _ in range(width - 1)] for _ in range(rng.randrange(1, 12))]
    header = [random_word(rng) for _ in range(width)]
    hidden_rows = [rng.random() < 0.3 for _ in grid]
    hidden_column = rng.randrange(width)
    rows = f"<row>{''.join(map(text_cell, header))}</row>"
    for row, (cells, is_hidden) in enumerate(zip(grid, hidden_rows, strict=True), 1):
        rows += f'<row r="{row + 1}" hidden="{int(is_hidden)}">{text_cell("key")}'
        for column, (attributes, content, _) in enumerate(cells, 1):
            rows += f'<c r="{cell_name(row, column)}" {attributes}>{content}</c>' if content else ""
        rows += "</row>"
    columns = f'<cols><col min="{hidden_column + 1}" max="{hidden_column + 1}" hidden="true"/></cols>'
    found = table_of(write_xlsx(tmp_path / "a.xlsx", rows, before=columns, strings=strings, formats=FORMATS))

    assert found[0] == [
        Cell(word, (sheet_text.HIDDEN_COLUMN,) * (at == hidden_column)) for at, word in enumerate(header)
    ]
    for cells, written, is_hidden in zip(found[1:], grid, hidden_rows, strict=True):
        assert cells[0] == Cell("key", (sheet_text.HIDDEN_ROW,) * is_hidden)
        for cell, (_, _, expected) in zip(cells[1:], written, strict=True):
            assert (cell if isinstance(expected, Cell) else Decimal(re.sub(r"[^-\d.]", "", cell.text))) == expected


@pytest.mark.parametrize("seed", range(5))
def test_all_that_a_sheet_holds_outside_its_cells_is_kept_or_named(tmp_path, seed):
    rng = random.Random(seed)
    words = [random_word(rng) for _ in range(8)]
    cell, _, header, box, hidden_box, caption, reply, comment = map(escape, words)

    def shape(text, attributes=""):
        body = f"<xdr:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></xdr:txBody>"
        return f"<xdr:sp><xdr:cNvPr {attributes}/>{body}</xdr:sp>"

    drawing = shape(box) + shape(hidden_box, 'hidden="1"') + "<xdr:pic/><xdr:graphicFrame><c:chart/></xdr:graphicFrame>"
    control = (
        f'<xml><v:shape id="a"><v:textbox><div>{caption}<br></div></v:textbox><x:ClientData ObjectType="Checkbox">'
        "<x:Anchor>0, 5, 0, 5, 1, 5, 1, 5</x:Anchor><x:Checked>1</x:Checked></x:ClientData></v:shape></xml>"
    )
    comments = (
        '<commentList><comment ref="A1"><text><t>[Threaded comment]</t></text></comment>'
        f'<comment ref="B1"><text><r><t>{comment}</t></r></text></comment></commentList>'
    )
    path = write_xlsx(
        tmp_path / "a.xlsx",
        f'<row><c t="inlineStr" ph="1"><is><t>{cell}</t></is></c>'
        '<c><f>1+1</f></c><c t="e" vm="1"><v>#VALUE!</v></c></row>',
        after=(
            f'<dataValidations><dataValidation sqref="A1:A9" prompt={quoteattr(words[1])}/></dataValidations>'
            '<hyperlinks><hyperlink ref="A1" r:id="r0"/></hyperlinks>'
            f'<headerFooter><oddHeader>&amp;C&amp;"Arial"&amp;12{header.replace("&amp;", 2 * "&amp;")}</oddHeader>'
            "<oddFooter>Page &amp;P</oddFooter></headerFooter>"
        ),
        parts=[
            ("hyperlink", "https://example.org/a"),
            ("drawing", element("xdr:wsDr", drawing)),
            ("vmlDrawing", control),
            ("comments", element("comments", comments)),
            ("threadedComment", element("all", f'<threadedComment ref="A1"><text>{reply}</text></threadedComment>')),
            ("oleObject", "anything"),
        ],
    )
    document = read_document(path)
    expected = [*words[:2], "https://example.org/a", *words[2:4], "Hidden text box", words[4], "☑", *words[5:]]
    assert missing_in_order(expected, document.pages[0]) is None
    assert not re.search("Threaded|Footer|Arial|VALUE", document.pages[0])
    named = ["1 picture", "charts", "2 embedded objects", "formulas", "phonetic guides"]
    assert missing_in_order(named, " ".join(document.left_out)) is None
