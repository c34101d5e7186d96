import random
import zipfile
from contextlib import closing
from email.message import EmailMessage

import docx
import pypdfium2
import pytest
from docx.oxml import OxmlElement

from inglenook.app.documents.reading import CitedFile, attach
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.base.text import UnsureEncoding, decode_text
from inglenook.conversation.parts import FilePart, ImagePart, Passage
from inglenook.documents import extract
from inglenook.documents.cited_page import PagePicture, PageText
from inglenook.documents.document import document_of
from inglenook.documents.extract import read_attachment, read_document
from inglenook.documents.images import pixels
from support.documents import SAMPLES, filler, write_docx, write_locked_pdf, write_pdf, write_scan, write_zip

FRENCH = "Article;Prix\nCrème brûlée;7 €\nThé à la menthe, très sucré;3 €"
RUSSIAN = "Сегодня хорошая погода,\nи мы пойдём гулять в парк."
NINE = "The shop opens at nine."


def text_of(path, encoding=""):
    return read_attachment(path, encoding)[-1].text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [*((FRENCH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")), (RUSSIAN, "cp1251")],
)
def test_text_is_read_as_windows_saves_it(tmp_path, text, encoding):
    (path := tmp_path / "menu.csv").write_text(f"{text}\n", encoding, newline="\r\n")
    (part,) = read_attachment(path)
    assert part.text == text
    assert bool(part.encoding) == encoding.startswith("cp")


@pytest.mark.parametrize(("name", "expected"), [("koi8.txt", "Ключ от сарая"), ("eucjp.txt", "ボート小屋の合鍵")])
def test_text_in_an_encoding_of_unix_is_read(name, expected):
    assert text_of(SAMPLES / name).startswith(expected)


def test_ascii_is_not_taken_for_an_encoding_that_uses_its_signs(tmp_path):
    (path := tmp_path / "a.txt").write_text(text := "a+AGE-b ~{ab~}")
    assert text_of(path) == text


@pytest.mark.parametrize(
    ("name", "right", "expected"),
    [
        ("cp1252-pound.csv", "cp1252", "£25"),
        ("prices-cp1252.csv", "cp1252", "Tea,£3"),
        ("one-bad-byte.txt", "utf-8", "Zoë paid €40"),
        ("cp1251-one-word.csv", "cp1251", "Москва"),
        ("utf8-one-bad-byte.log", "utf-8", "Größe geprüft: 東京"),
    ],
)
def test_a_weak_guess_is_not_acted_on_and_the_right_reading_is_among_the_first(name, right, expected):
    with pytest.raises(UnsureEncoding) as raised:
        attach(SAMPLES / name, Task())
    assert expected.split()[0] in dict(raised.value.readings[:3])[right]
    text = text_of(SAMPLES / name, right)
    assert expected in text
    assert text.count("\ufffd") == (right == "utf-8")


def test_any_bytes_are_read_or_refused_and_their_previews_are_one_printable_line():
    rng = random.Random(1)
    asked = 0
    for _ in range(40):
        data = bytes(rng.choices([*b"item,price 12\r\n\t" * 20, 0x1B, *range(0x80, 0x100, 5)], k=rng.randrange(200)))
        try:
            decode_text(data, "a.txt")
        except UnsureEncoding as unsure:
            asked += 1
            assert all(preview.isprintable() and len(preview) < 140 for _, preview in unsure.readings)
        except UserError as error:
            assert "is not text" in str(error)
    assert asked


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("docx-equation.docx", "The speed is $v=\\frac{s}{t}$.\n\nThe dose is 10^6 units."),
        ("docx-numbered.docx", "1. Rent is due monthly.\n2. No pets.\n3. Clause 2 does not cover fish."),
        ("docx-header-comment.docx", "kim@example.org\nFooter: Ref 2041\nComment by Lee: Make this eleven."),
        ("docx-strike-link.docx", "Price: ~~40~~ 25. See [the list](https://example.org/prices)"),
        ("docx-merged-cells.docx", "| Name |  | Age |\n| Kim | Hill | 30 |"),
        ("pdf-filled-form.pdf", "Amount due: [amount: 480 euros]"),
        ("pdf-japanese-cid.pdf", "あいうえお"),
        ("sheet.xlsx", "| kettle | 4 |"),
        ("note.rtf", "The café opens at nine.\n\nПривет"),
        ("note.eml", "Subject: Réunion\n\nLa réunion est à neuf heures."),
        *((name, NINE) for name in ("docx-strict.docx", "pdf-aes-no-password.pdf", "slides.pptx")),
        *((name, NINE) for name in ("note.odt", "book.epub")),
    ],
)
def test_each_format_gives_its_text(name, expected):
    assert text_of(SAMPLES / name).endswith(expected)


@pytest.mark.parametrize("ending", ["docx", "odt", "rtf", "html", "pdf"])
def test_a_letter_reads_the_same_however_it_was_saved(ending):
    text = " ".join(text_of(SAMPLES / f"letter.{ending}").split())
    for expected in ("Acme header", "Dose 10^6 of H_2O on", "1. Second page", "Secret footer"):
        assert expected in text
    assert ("Make this eleven." in text) == (ending not in ("html", "pdf"))  # those two were saved without comments


@pytest.mark.parametrize("ending", ["pptx", "odp"])
def test_slides_keep_their_numbers_past_an_empty_one(ending):
    document = read_document(SAMPLES / f"talk.{ending}")
    assert (document.unit, len(document.pages), document.pages[2]) == ("slide", 4, "")
    assert "body 1" in document.pages[1]
    assert "note 1" in document.pages[1]
    part = document.as_part("talk")
    assert "[Slide 4]\nlast box" in part.text
    assert document_of(part).pages == document.pages
    assert "sales" in part.text or "Its charts are left out." in part.left_out


def test_word_s_own_page_breaks_and_an_exponent_in_two_runs(tmp_path):
    written = docx.Document()
    line = written.add_paragraph("On the 1")
    for text, is_raised in (("st", True), (" it was 10", False), ("-", True), ("12", True)):
        line.add_run(text).font.superscript = is_raised
    written.add_paragraph().add_run("Later.").element.insert(0, OxmlElement("w:lastRenderedPageBreak"))
    written.save(path := tmp_path / "a.docx")
    assert read_document(path).pages == ("On the 1st it was 10^-12", "Later.")


def test_a_web_page_a_mail_and_a_notebook_lose_their_markup_and_name_their_pictures(tmp_path):
    page = "<title>Tea</title><style>p{}</style><script>go()</script><p>Caf&eacute; m<sup>2</sup><img src='data:,AAA'>"
    (tmp_path / "a.html").write_text(page)
    mail = EmailMessage()
    mail["Subject"] = "Menu"
    mail.set_content(page, subtype="html")
    mail.add_attachment(b"1", "application", "pdf", filename="prices.pdf")
    (tmp_path / "a.eml").write_bytes(mail.as_bytes())
    (tmp_path / "a.ipynb").write_text(
        '{"cells": [{"cell_type": "markdown", "source": ["# Tea\\n", "Hot."]}, {"cell_type": "code", "source": "1+1",'
        ' "outputs": [{"data": {"text/plain": ["2"], "image/png": "AAAA"}}]}]}',
        "utf-8-sig",
    )
    found = [read_attachment(tmp_path / name)[0] for name in ("a.html", "a.eml", "a.ipynb")]
    assert [(part.text, *part.left_out) for part in found] == [
        ("Tea\n\nCafé m^2", "1 picture is left out."),
        ("Subject: Menu\n\nTea\n\nCafé m^2", "1 picture is left out.", "Its attachments are left out: prices.pdf."),
        ("# Tea\nHot.\n\n```\n1+1\n```\n\nOutput:\n2", "1 picture is left out."),
    ]


def test_a_scanned_page_is_named_until_it_is_read_and_a_model_that_sees_gets_its_picture_too(tmp_path):
    mixed = pypdfium2.PdfDocument(write_pdf(tmp_path / "typed.pdf", NINE, "").read_bytes())
    mixed.import_pages(pypdfium2.PdfDocument(write_scan(tmp_path / "scan.pdf", "Paid").read_bytes()))
    mixed.save(path := tmp_path / "mixed.pdf")
    (text,) = attach(path, Task())
    assert (text.scans, text.left_out) == ((3,), ("These scans have not been read yet: page 3.",))
    picture, same_text = read_attachment(path, sees=True)
    assert (picture.name, same_text) == ("mixed.pdf, page 3", text)
    assert min(pixels(picture)[2]) < 60
    for name in ("long.pdf", "long.tif"):
        many = read_attachment(write_scan(tmp_path / name, *"abcdefghijkl"), sees=True)
        assert [type(part) for part in many] == [ImagePart] * 10 + [FilePart]
        assert "pages 1–12" in many[-1].left_out[0]


def test_what_cannot_be_read_whole_is_refused_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "MAX_CHARACTERS", 100)
    word = write_docx(tmp_path / "a.docx", "Menu", "Tea").read_bytes()
    cases = {
        write_pdf(tmp_path / "a.pdf", NINE).read_bytes()[:80]: "damaged",
        write_pdf(tmp_path / "a.pdf", filler(1)).read_bytes(): "the limit",
        write_locked_pdf(tmp_path / "a.pdf").read_bytes(): "password",
        b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"): "password",
        word[:2000]: "damaged",
        write_zip(tmp_path / "a.zip", {"a.txt": "a"}).read_bytes(): "archive",
        b"\x89PNG\r\n": "damaged",
        b" \n": "no text",
        b"a" * 101: "the limit",
        b"\x7fELF\2\1\1\0\0\0\0\0\0\0\0\0\3\0>\0\1": "not text",
    }
    for data, said in cases.items():
        (path := tmp_path / "file").write_bytes(data)
        with pytest.raises(UserError, match=said):
            read_attachment(path)
    with pytest.raises(UserError, match="is not an encoding"):
        read_attachment(SAMPLES / "cp1252-pound.csv", "klingon")


def test_an_archive_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("inglenook.documents.readers.package.MAX_UNPACKED_BYTES", 2_000_000)
    with zipfile.ZipFile(path := write_docx(tmp_path / "a.docx", "Menu", "Tea"), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/extra.xml", bytes(3_000_000))
    with pytest.raises(UserError, match="unpacks to over"):
        read_document(path)


def test_a_part_with_too_many_tags_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("inglenook.documents.readers.package.MAX_PART_TAGS", 50)
    with pytest.raises(UserError, match="over 50 tags"):
        read_document(write_docx(tmp_path / "a.docx", "Menu", "Tea"))


def cited_page(passage):
    with closing(CitedFile(passage, [], None)) as file:
        return file.cited_page(Task())


def test_a_citation_finds_its_place_or_says_why_not(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", filler(1), f"{filler(2, 30)} {NINE}")
    page = cited_page(Passage("a.pdf", str(path), NINE, 2, "page"))
    assert isinstance(page, PagePicture)
    width, height, rgb = pixels(page.picture)
    yellow = [at // 3 // width for at in range(0, len(rgb), 3 * 7) if rgb[at] > 240 and rgb[at + 2] < 190]
    assert 0.4 < page.top < 0.6
    assert page.top * height - 12 < min(yellow) <= max(yellow) < page.top * height + 70

    (note := tmp_path / "note.txt").write_text(f"Before. {NINE} After.")
    passage = Passage("note.txt", str(note), NINE)
    assert cited_page(passage) == PageText("Before. ", NINE, " After.")
    note.write_text("Closed.")
    with pytest.raises(UserError, match="has changed"):
        cited_page(passage)
    note.unlink()
    with pytest.raises(UserError, match="moved or deleted"):
        cited_page(passage)
    with pytest.raises(UserError, match="another computer"):
        cited_page(Passage("a", "//localhost/share/a.txt", NINE))
