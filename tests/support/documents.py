"""Small documents to attach and to index."""

import random
import textwrap
import zipfile
from pathlib import Path

import docx
from PIL import Image, ImageDraw

SAMPLES = Path(__file__).parent.parent / "fixtures" / "documents"
FACT = "The spare key to the boathouse is kept under the green anchor."


def _pdf(streams, trailer=b""):
    kids = b" ".join(b"%d 0 R" % (4 + 2 * at) for at in range(len(streams)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(streams)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for stream in streams:
        page = b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >> "
        objects.append(page + b"/Contents %d 0 R >>" % (len(objects) + 2))
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream))
    size = len(objects) + 1
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % size
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return (
        data + table + b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n" % (size, trailer, len(data))
    )


def write_pdf(path, *pages):
    """A page is its text, or its drawing commands as bytes."""

    def stream(text):
        lines = b" ".join(b"(%s) Tj T*" % line.encode() for line in textwrap.wrap(text, 80))
        return b"BT /F1 12 Tf 16 TL 72 720 Td %s ET" % lines if text else b""

    path.write_bytes(_pdf([page if isinstance(page, bytes) else stream(page) for page in pages]))
    return path


def write_locked_pdf(path):
    encryption = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >> /ID [<01> <01>]"
    path.write_bytes(_pdf([b"secret"], encryption % (b"ab" * 32, b"cd" * 32)))
    return path


def write_scan(path, *texts):
    pages = [Image.new("RGB", (400, 300), "white") for _ in texts]
    for page, text in zip(pages, texts, strict=True):
        ImageDraw.Draw(page).text((30, 100), text, "black", font_size=48)
    pages[0].save(path, save_all=len(pages) > 1, append_images=pages[1:], resolution=400)
    return path


def filler(seed, sentences=12):
    """Dull prose in which no two pages are alike."""
    chosen = random.Random(seed).choice
    who = ("The crew", "The harbour office", "Each member", "The night watch", "The committee", "The treasurer")
    does = ("checks", "records", "repairs", "cleans", "inspects", "reports on")
    what = ("the moorings", "the slipway", "the fuel store", "the tide tables", "the radio", "the life jackets")
    when = ("every morning", "in spring", "after a storm", "once a month", "before the regatta", "on Fridays")
    return " ".join(f"{chosen(who)} {chosen(does)} {chosen(what)} {chosen(when)}." for _ in range(sentences))


def write_manual(path):
    """300 pages, with `FACT` on page 250."""
    pages = [filler(number) for number in range(1, 301)]
    pages[249] = f"{filler(0, 4)} {FACT} {filler(250, 4)}"
    return write_pdf(path, *pages)


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_texts(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def write_docx(path, text, *cells):
    document = docx.Document()
    document.add_paragraph(text)
    for cell, content in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
        cell.text = content
    document.save(path)
    return path
