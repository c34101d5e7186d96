import random
from xml.sax.saxutils import escape, quoteattr

import pytest

from inglenook.documents.extract import read_document
from inglenook.documents.readers.check_boxes import with_states
from support.documents import SAMPLES
from support.office import element, missing_in_order, random_word, write_word


def run(content, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr>{content}</w:r>"


def t(text):
    return f'<w:t xml:space="preserve">{escape(text)}</w:t>'


def said(text, properties=""):
    return run(t(text), properties)


def field(instruction, result=None, state=""):
    begin = run(f'<w:fldChar w:fldCharType="begin"><w:ffData>{state}</w:ffData></w:fldChar>')
    middle = "" if result is None else run('<w:fldChar w:fldCharType="separate"/>') + result
    end = run('<w:fldChar w:fldCharType="end"/>')
    return begin + run(f"<w:instrText>{escape(instruction)}</w:instrText>") + middle + end


def control(content, properties=""):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def inline_constructs(a, b):
    """All that a paragraph, a run and a field can hold: its XML, the text to find, and what is named as left out."""
    entries = f"<w:listEntry w:val={quoteattr(b)}/><w:listEntry w:val={quoteattr(a)}/>"
    box = f"<w:txbxContent><w:p>{run(t(a) + '<w:noBreakHyphen/>' + t(b))}</w:p></w:txbxContent>"
    shape = f"<w:drawing><wp:anchor><wps:wsp><wps:txbx>{box}</wps:txbx></wps:wsp></wp:anchor></w:drawing>"
    old_shape = f"<w:pict><v:shape><v:textbox>{box}</v:textbox></v:shape></w:pict>"
    both = f'<mc:Choice Requires="wps">{shape}</mc:Choice><mc:Fallback>{old_shape}</mc:Fallback>'
    fraction = "<m:f><m:num><m:r><m:t>7</m:t></m:r></m:num><m:den><m:r><m:t>9</m:t></m:r></m:den></m:f>"
    wrappers = ("ins", "moveTo", "smartTag", "customXml", "bdo", "dir", "hyperlink", "fldSimple")
    return [
        (said(a), [a], ""),
        *((f"<w:{name}>{said(a)}</w:{name}>", [a], "") for name in wrappers),
        *((run(f"{t(a)}<w:{name}/>{t(b)}"), [f"{a} {b}"], "") for name in ("tab", "ptab")),
        *((run(f"{t(a)}<w:{name}/>{t(b)}"), [a, b], "") for name in ("br", "cr", "lastRenderedPageBreak")),
        (run(f"{t(a)}<w:noBreakHyphen/>{t(b)}"), [f"{a}-{b}"], ""),
        (run(f"{t(a)}<w:softHyphen/>{t(b)}"), [a + b], ""),
        (run(f'{t(a)}<w:sym w:font="Symbol" w:char="F0A3"/><w:sym w:font="Wingdings" w:char="00FC"/>'), [f"{a}≤✓"], ""),
        (run(f'{t(a)}<w:sym w:font="Webdings" w:char="F021"/>'), [f"{a}\ufffd"], "picture font"),
        (said(a) + said("m\uf057", '<w:rFonts w:ascii="Symbol"/>'), [f"{a}µΩ"], ""),
        (said(a) + said("-2", '<w:vertAlign w:val="superscript"/>'), [f"{a}^-2"], ""),
        (said(a) + said("2", '<w:vertAlign w:val="subscript"/>'), [f"{a}_2"], ""),
        *((said(a, f"<w:{name}/>"), [f"~~{a}~~"], "") for name in ("strike", "dstrike")),
        (said(a, "<w:vanish/>") + said(b, '<w:rStyle w:val="Index"/>'), [f"[hidden text: {a}{b}]"], ""),
        (said(b) + said(a, '<w:rStyle w:val="Secret"/><w:vanish w:val="0"/>'), [b + a], ""),
        (run(f"<w:ruby><w:rt>{said(b)}</w:rt><w:rubyBase>{said(a)}</w:rubyBase></w:ruby>"), [f"{a}({b})"], ""),
        (said(a) + f"<w:del>{run('<w:delText>gone</w:delText>')}</w:del>" + said(b), [a + b], "deleted text"),
        (said(a) + f"<w:moveFrom>{said('gone')}</w:moveFrom>" + said(b), [a + b], ""),
        (run("<w:dayLong/>"), [], "without"),
        (run("<w:contentPart/>"), [], "picture"),
        (run(f"<mc:AlternateContent>{both}</mc:AlternateContent>"), [f"{a}-{b}"], ""),
        (run(old_shape), [f"{a}-{b}"], ""),
        (run(f"<w:pict><v:shape><v:textpath string={quoteattr(a)}/></v:shape></w:pict>"), [a], ""),
        (f"<m:oMath>{fraction}</m:oMath>", ["frac{7}{9}"], ""),
        (field("REF x", said(a)), [a], ""),
        (field("FORMTEXT", said(a)), [a], ""),
        (said(a) + field('XE "gone"') + said(b), [a + b], ""),
        (field("AUTONUM"), [], "without"),
        (field("FORMCHECKBOX", None, '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), ["☑"], ""),
        (field("FORMCHECKBOX", "", '<w:checkBox><w:default w:val="1"/></w:checkBox>'), ["☑"], ""),
        (field("FORMCHECKBOX", "", '<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), ["☐"], ""),
        (field("FORMDROPDOWN", "", f'<w:ddList><w:result w:val="1"/>{entries}</w:ddList>'), [a], ""),
        (field("FORMDROPDOWN", None, f"<w:ddList>{entries}</w:ddList>"), [b], ""),
        (field('SYMBOL 179 \\f "Symbol" \\s 12'), ["≥"], ""),
        ('<w:fldSimple w:instr="SYMBOL 0x2260 \\u"/>', ["≠"], ""),
        (field(f"MACROBUTTON NoMacro {a}"), [a], ""),
        (field("EQ \\f(1,2)"), ["(1,2)"], ""),
        (control(said(a), "<w:dropDownList/>"), [a], ""),
        (control(said(a), "<w:showingPlcHdr/>"), [f"[not filled in: {a}]"], ""),
        (control(said("☒"), '<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>'), ["☑"], ""),
    ]


def blocks_around(paragraph):
    cell = f"<w:tc>{paragraph}</w:tc>"
    other = f"<w:tc><w:p>{said('other')}</w:p></w:tc>"
    deleted = f"<w:tr><w:trPr><w:del/></w:trPr><w:tc><w:p>{said('gone')}</w:p></w:tc></w:tr>"
    return [
        paragraph,
        control(paragraph),
        f"<w:customXml>{paragraph}</w:customXml>",
        f"<w:tbl><w:tr>{cell}{other}</w:tr>{deleted}</w:tbl>",
        f"<w:tbl>{control(f'<w:tr>{other}{control(cell)}</w:tr>')}</w:tbl>",
        f"<w:tbl><w:tr><w:tc><w:tbl><w:tr>{cell}{other}</w:tr></w:tbl></w:tc>{other}</w:tr></w:tbl>",
    ]


@pytest.mark.parametrize("seed", range(12))
def test_every_construct_of_a_random_document_is_kept_in_order_or_named(tmp_path, seed):
    rng = random.Random(seed)
    count = len(inline_constructs("", ""))
    made = [inline_constructs(random_word(rng), random_word(rng))[at] for at in rng.sample(range(count), count)]
    paragraphs = ("".join(xml + said(" ") for xml, _, _ in made[at : at + 3]) for at in range(0, count, 3))
    body = "".join(rng.choice(blocks_around(f"<w:p>{runs}</w:p>")) for runs in paragraphs)
    document = read_document(write_word(tmp_path / "a.docx", body))
    text = "\n".join(document.pages)
    assert missing_in_order([word for _, words, _ in made for word in words], text) is None
    assert [named for _, _, named in made if named not in " ".join(document.left_out)] == []
    assert "gone" not in text


def test_each_construct_alone_gives_its_text_once_and_names_only_its_own_loss(tmp_path):
    for xml, words, named in inline_constructs("alpha", "beta"):
        document = read_document(write_word(tmp_path / "a.docx", f"<w:p>{said('. ')}{xml}</w:p>"))
        text = "".join(document.pages)
        assert [text.count(word) for word in words] == [1] * len(words), xml
        assert len(document.left_out) == bool(named), xml
        assert ("hidden" in text) == ("hidden" in "".join(words)), xml


def test_notes_margins_and_comments_get_the_same_care(tmp_path):
    def paragraph(word):
        return f"""<w:p>{run(t(word) + '<w:sym w:font="Symbol" w:char="F06D"/>')}{said("x", "<w:vanish/>")}</w:p>"""

    parts = [
        ("footnotes", element("w:footnotes", f'<w:footnote w:id="2">{paragraph("note")}</w:footnote>')),
        ("header", element("w:hdr", paragraph("head"))),
        ("comments", element("w:comments", f'<w:comment w:author="Kim">{paragraph("remark")}</w:comment>')),
        ("aFChunk", "<html>Pasted</html>"),
    ]
    body = f"""<w:p>{run(t("Body") + '<w:footnoteReference w:id="2"/>')}</w:p><w:altChunk r:id="r4"/>"""
    document = read_document(write_word(tmp_path / "a.docx", body, parts=parts))
    expected = [f"{start}µ[hidden text: x]" for start in ("note", "Header: head", "Comment by Kim: remark")]
    assert missing_in_order(expected, document.pages[0]) is None
    assert document.left_out == ("1 embedded object is left out.",)


@pytest.mark.parametrize("ending", ["docx", "odt", "rtf"])
def test_a_form_reads_the_same_however_it_was_saved(ending):
    document = read_document(SAMPLES / f"form.{ending}")
    ticks, *lines = document.pages[0].replace("\u2011", "-").split("\n\n")
    assert lines == [
        "Billing: Quarterly",
        "Dose: 50 µg, if age ≥ 12",
        "Part 10-15",
        "The fee is [hidden text: (our floor: 300)] 500 euros.",
        "Load 5 kΩ~~old~~",
    ]
    if ending == "rtf":  # LibreOffice saved its boxes without their states
        assert document.left_out == ("2 fields were saved without their values, and are left out.",)
    else:
        assert (ticks, document.left_out) == ("Smoker: ☐ Yes (not ticked)  ☑ No (ticked)", ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. ☑ I agree\nCar? ☐ Yes ☑ No", "1. ☑ I agree (ticked)\nCar? ☐ Yes (not ticked) ☑ No (ticked)"),
        ("Car: Yes ☑ No ☐", "Car: Yes ☑ (ticked) No ☐ (not ticked)"),
        ("| Nuts | ☐ | ☑ Eggs |", "| Nuts | ☐ (not ticked) | ☑ Eggs (ticked) |"),
        ("Yes ☑ No ☐ If yes, say why", "Yes ☑ No ☐ If yes, say why"),
    ],
)
def test_a_box_s_state_is_put_in_words_only_where_its_label_is_clear(text, expected):
    assert with_states(text) == expected


def test_rtf_as_word_writes_it_keeps_ticks_and_symbols_and_marks_hidden_text(tmp_path):
    def box(state):
        return rf"{{\field{{\*\fldinst{{ FORMCHECKBOX }}{{\*\formfield{{\fftype1{state}}}}}}}{{\fldrslt }}}}"

    ticked, unticked = box(r"\ffres1\ffdefres0"), box(r"\ffres25\ffdefres0")
    (path := tmp_path / "a.rtf").write_text(
        r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f3\fcharset2{\*\panose 0505}Symbol;}}"
        rf"{unticked} Yes {ticked} No\par 5 {{\f3 m\'b3}} "
        r'{\field{\*\fldinst SYMBOL 177 \\f "Symbol"}{\fldrslt\f3}} \v caf\u233\'e9 {\lang1036 noir}\v0  seen}'
    )
    assert read_document(path).pages == ("☐ Yes (not ticked) ☑ No (ticked)\n\n5 µ≥ ± [hidden text: café noir] seen",)
