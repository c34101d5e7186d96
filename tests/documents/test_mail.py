import random
import re
from email import policy
from email.message import EmailMessage

import compressed_rtf
import pytest

from inglenook.base.errors import UserError
from inglenook.documents.extract import read_document
from support.compound_file import compound_file, outlook_item
from support.documents import SAMPLES

RUSSIAN = "Сегодня хорошая погода, и мы пойдём гулять в парк."


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.eml"):
        (tmp_path / name).write_bytes(data)
        document = read_document(tmp_path / name)
        return document.pages[0], *document.left_out

    return read


def mail_of(text, **options):
    mail = EmailMessage(policy.SMTP)
    mail["Subject"] = "Réunion"
    mail.set_content(text, **options)
    return mail


def test_text_after_a_picture_is_read(read):
    assert read((SAMPLES / "two-text-parts.eml").read_bytes()) == (
        "Subject: Dates\n\nFirst part: we meet on Monday.\n\nSecond part: correction, it is Tuesday.",
        "Its attachments are left out: map.png.",
    )


@pytest.mark.parametrize("saved_as", ["utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize("cte", ["8bit", "quoted-printable", "base64"])
def test_a_mail_that_was_saved_again_as_unicode_reads_the_same(read, saved_as, cte):
    source = mail_of("À neuf heures.", charset="iso-8859-1", cte=cte).as_bytes().decode("iso-8859-1")
    assert read(source.encode(saved_as)) == ("Subject: Réunion\n\nÀ neuf heures.",)


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("iso-8859-1", "cp1252", "“5 €”"),
        ("gb2312", "gbk", "镕"),
        *((name, "koi8-r", RUSSIAN) for name in ("utf-8", "none")),
    ],
)
def test_a_part_that_names_a_wrong_encoding_is_read_in_its_real_one(read, declared, actual, text):
    assert read(f"Content-Type: text/plain; charset={declared}\n\n{text}".encode(actual)) == (text,)


def test_spaces_at_the_ends_of_lines_do_not_stop_a_body_from_being_decoded(read):
    source = mail_of("À neuf heures.", cte="base64").as_bytes()
    assert read(re.sub(rb"(?<=\S)\r\n", b"  \r\n", source)) == read(source)


def test_one_version_of_the_body_is_read_and_it_is_not_a_stub(read):
    full = "The meeting is at nine, in the west hall, and lunch will follow it."
    for plain, expected in ((full, full), ("See the web.", f"**{full}**")):
        mail = mail_of(plain)
        mail.add_alternative(f"<b>{full}</b><img src='cid:a'>", subtype="html")
        mail.get_payload(1).add_related(b"1", "image", "png", cid="<a>")
        assert read(mail.as_bytes()) == (f"Subject: Réunion\n\n{expected}", "1 picture is left out.")


def test_a_forwarded_mail_is_read_and_its_own_attachments_are_named(read):
    inner, outer = mail_of("Inner"), mail_of("Outer")
    inner.add_attachment("a,b", filename="prices.txt")
    outer.add_attachment(inner)
    assert read(outer.as_bytes()) == (
        "Subject: Réunion\n\nOuter\n\nAttached message:\nSubject: Réunion\n\nInner",
        "Its attachments are left out: prices.txt.",
    )


def outlook_message():
    def person(kind, name):
        return outlook_item(8, {0x0C15: kind, 0x3001: name, 0x3003: "/O=EXCHANGE", 0x39FE: f"{name}@example.org"})

    forwarded = outlook_item(24, {0x0037: "Earlier", 0x1000: "At eight."})
    storages = {
        "__recip_version1.0_#00000000": person(1, "lee"),
        "__recip_version1.0_#00000001": person(2, "sam"),
        "__attach_version1.0_#00000000": outlook_item(8, {0x3707: "prices.pdf", 0x3701: bytes(5000)}),
        "__attach_version1.0_#00000001": outlook_item(8, {}, **{"__substg1.0_3701000D": forwarded}),
    }
    own = {
        0x0037: "Réunion",
        0x0C1A: "Kim",
        0x0C1F: "kim@example.org",
        0x0039: 134118180000000000,
        0x1000: "At\r\nnine.",
    }
    return compound_file(outlook_item(32, own, **storages))


def test_outlook_s_message_reads_as_a_mail(read):
    assert read(outlook_message(), "a.msg") == (
        "From: Kim <kim@example.org>\nTo: lee <lee@example.org>\nCc: sam <sam@example.org>\n"
        "Date: Fri, 02 Jan 2026 09:00:00 +0000\nSubject: Réunion\n\nAt\nnine.\n\n"
        "Attached message:\nSubject: Earlier\n\nAt eight.",
        "Its attachments are left out: prices.pdf.",
    )


@pytest.mark.parametrize(
    "body",
    [
        {0x1000: ["Привет".encode("cp1251") + b"\0"], 0x3FFD: 1251},
        {0x1013: "<p>Привет".encode("koi8-r"), 0x3FDE: 20866},
        {0x1013: "<p>Привет".encode(), 0x3FDE: 65001},
        {
            0x1009: compressed_rtf.compress(
                rb"{\rtf1\ansi\ansicpg1251\fromhtml1{\*\htmltag <p>}\'cf\'f0\'e8\'e2\'e5\'f2}"
            )
        },
    ],
)
def test_outlook_s_body_is_read_in_whichever_form_it_has(read, body):
    assert read(compound_file(outlook_item(32, body)), "a.msg") == ("Привет",)


def test_a_damaged_message_is_read_or_refused_with_a_sentence(read):
    rng = random.Random(1)
    whole = outlook_message()
    refused = 0
    for _ in range(60):
        damaged = bytearray(whole[: rng.choice((len(whole), rng.randrange(8, len(whole))))])
        damaged[rng.randrange(4, len(damaged))] = rng.randrange(256)
        try:
            read(bytes(damaged), "a.msg")
        except UserError as error:
            refused += "a.msg" in str(error)
    assert 0 < refused < 60
