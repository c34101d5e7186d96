"""Office files written as raw XML, so that a test can use any construct of a format."""

from struct import pack
from xml.sax.saxutils import quoteattr

from support.compound_file import compound_file
from support.documents import write_zip

SCHEMAS = "http://schemas.openxmlformats.org"
_PREFIXES = {
    "r": f"{SCHEMAS}/officeDocument/2006/relationships",
    "m": f"{SCHEMAS}/officeDocument/2006/math",
    "mc": f"{SCHEMAS}/markup-compatibility/2006",
    "a": f"{SCHEMAS}/drawingml/2006/main",
    "c": f"{SCHEMAS}/drawingml/2006/chart",
    "xdr": f"{SCHEMAS}/drawingml/2006/spreadsheetDrawing",
    "wp": f"{SCHEMAS}/drawingml/2006/wordprocessingDrawing",
    "w": f"{SCHEMAS}/wordprocessingml/2006/main",
    "p": f"{SCHEMAS}/presentationml/2006/main",
    "w14": "http://schemas.microsoft.com/office/word/2010/wordml",
    "wps": "http://schemas.microsoft.com/office/word/2010/wordprocessingShape",
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
}
NAMESPACES = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in _PREFIXES.items())
_SIGNS = "µ≥−±%€£é東я&<>|*_[]\\#`~$\"'"


def random_word(rng):
    """A word that is unlike any other, with signs that XML or Markdown treat specially."""
    letters = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=7))
    return letters[:4] + "".join(rng.choices(_SIGNS, k=rng.randrange(3))) + letters[4:]


def missing_in_order(words, text):
    """Return the first of `words` that `text` lacks after those before it. Markdown's escapes do not count."""
    text = text.replace("\\", "")
    at = 0
    for word in (word.replace("\\", "") for word in words):
        if (at := text.find(word, at)) < 0:
            return word
        at += len(word)
    return None


def element(tag, content="", attributes=""):
    """The root of a part. Without a prefix it is a spreadsheet's."""
    default = "" if ":" in tag else f'xmlns="{SCHEMAS}/spreadsheetml/2006/main"'
    return f"<{tag} {default} {NAMESPACES} {attributes}>{content}</{tag}>"


def links(*targets):
    """Each is a kind and a target, and gets the id r0, r1 and so on."""
    listed = "".join(
        f'<Relationship Id="r{at}" Type="{_PREFIXES["r"]}/{kind}" Target={quoteattr(target)}'
        + (' TargetMode="External"/>' if "://" in target else "/>")
        for at, (kind, target) in enumerate(targets)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def write_package(path, main, content_type, files):
    types = (
        f'<Types xmlns="{SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/{main}" ContentType="application/vnd.{content_type}"/></Types>'
    )
    return write_zip(path, {"[Content_Types].xml": types, "_rels/.rels": links(("officeDocument", main)), **files})


def write_xlsx(path, rows, *, before="", after="", strings=(), formats=(), parts=(), settings=""):
    """One sheet. Style 1 is struck out, and the `formats` are the styles from 2. A part is a kind and its content."""
    codes = "".join(f'<numFmt numFmtId="{164 + at}" formatCode={quoteattr(code)}/>' for at, code in enumerate(formats))
    styles = "".join(f'<xf numFmtId="{164 + at}"/>' for at in range(len(formats)))
    targets = [(kind, content if "://" in content[:8] else f"../{kind}.xml") for kind, content in parts]
    files = {
        "xl/workbook.xml": element("workbook", f'{settings}<sheets><sheet name="A" sheetId="1" r:id="r0"/></sheets>'),
        "xl/_rels/workbook.xml.rels": links(
            ("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml"), ("sharedStrings", "sharedStrings.xml")
        ),
        "xl/worksheets/sheet1.xml": element("worksheet", f"{before}<sheetData>{rows}</sheetData>{after}"),
        "xl/worksheets/_rels/sheet1.xml.rels": links(*targets),
        "xl/sharedStrings.xml": element("sst", "".join(f"<si>{string}</si>" for string in strings)),
        "xl/styles.xml": element(
            "styleSheet",
            f"<numFmts>{codes}</numFmts><fonts><font/><font><strike/></font></fonts>"
            f'<cellXfs><xf/><xf fontId="1"/>{styles}</cellXfs>',
        ),
        **{f"xl/{kind}.xml": content for kind, content in parts},
    }
    return write_package(path, "xl/workbook.xml", "openxmlformats-officedocument.spreadsheetml.sheet.main+xml", files)


def write_open_document(path, kind, body):
    prefixes = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    content = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    content = f"<office:document-content {prefixes}>{content}</office:document-content>"
    return write_zip(path, {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})


def write_ods(path, rows):
    return write_open_document(path, "spreadsheet", f'<table:table table:name="A">{rows}</table:table>')


def write_xls(path, rows, *, settings=()):
    """One sheet of numbers. `settings` are the workbook's own records, each a type and its body."""

    def records(*listed):
        return b"".join(pack("<2H", kind, len(body)) + body for kind, body in listed)

    def book(sheet_at):
        style = 0xE0, pack("<3H14x", 0, 0, 0xFFF5)
        entry = 0x85, pack("<I2x2B", sheet_at, 1, 0) + b"A"
        return records((0x809, pack("<2H12x", 0x600, 5)), *settings, style, entry, (0x0A, b""))

    cells = (
        (0x203, pack("<3Hd", at, column, 0, value)) for at, row in enumerate(rows) for column, value in enumerate(row)
    )
    sheet = records((0x809, pack("<2H12x", 0x600, 0x10)), *cells, (0x0A, b""))
    path.write_bytes(compound_file({"Workbook": book(len(book(0))) + sheet}))
    return path


def binary_string(text):
    return (len(text.encode("utf-16-le")) // 2).to_bytes(4, "little") + text.encode("utf-16-le")


def binary_records(*records):
    """Each is a type and its body, as an .xlsb has them."""

    def number(value):
        return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)

    return b"".join(number(kind) + number(len(body)) + body for kind, body in records)


def write_xlsb(path, rows, *, before=(), after=(), strings=(), code="General"):
    """One sheet, from records. Style 1 has the number format `code`."""
    entry = bytes(4) + (1).to_bytes(4, "little") + binary_string("r0") + binary_string("A")
    number = (164).to_bytes(2, "little")
    styles = (617, bytes(4)), (47, bytes(16)), (47, bytes(2) + number + bytes(12)), (618, b"")
    items = ((19, b"\0" + binary_string(text)) for text in strings)
    files = {
        "xl/workbook.bin": binary_records((131, b""), (143, b""), (156, entry), (144, b""), (132, b"")),
        "xl/_rels/workbook.bin.rels": links(
            ("worksheet", "worksheets/sheet1.bin"), ("styles", "styles.bin"), ("sharedStrings", "sharedStrings.bin")
        ),
        "xl/worksheets/sheet1.bin": binary_records(
            (129, b""), *before, (145, b""), *rows, (146, b""), *after, (130, b"")
        ),
        "xl/sharedStrings.bin": binary_records((159, bytes(8)), *items, (160, b"")),
        "xl/styles.bin": binary_records(
            (278, b""), (615, bytes(4)), (44, number + binary_string(code)), (616, b""), *styles, (279, b"")
        ),
    }
    return write_package(path, "xl/workbook.bin", "ms-excel.sheet.binary.macroEnabled.main", files)


def write_word(path, body, *, parts=()):
    """The style Secret is hidden, and Index is based on it. A part is a kind and its content, and has the id r1 on."""
    styles = (
        '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="Index"><w:basedOn w:val="Secret"/></w:style>'
    )
    parts = [("styles", element("w:styles", styles)), *parts]
    files = {
        "word/document.xml": element("w:document", f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": links(*((kind, f"{kind}.xml") for kind, _ in parts)),
        **{f"word/{kind}.xml": content for kind, content in parts},
    }
    content_type = "openxmlformats-officedocument.wordprocessingml.document.main+xml"
    return write_package(path, "word/document.xml", content_type, files)


def text_box(text, left, top, width, height, *, attributes="", properties="<a:rPr/>"):
    """A slide's shape, placed in centimetres."""
    x, y, cx, cy = (round(360_000 * length) for length in (left, top, width, height))
    return (
        f'<p:sp><p:nvSpPr><p:cNvPr id="2" name="" {attributes}/></p:nvSpPr>'
        f'<p:spPr><a:xfrm><a:off x="{x}" y="{y}"/><a:ext cx="{cx}" cy="{cy}"/></a:xfrm></p:spPr>'
        f"<p:txBody><a:p><a:r>{properties}<a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
    )


def write_pptx(path, *slides):
    listed = "".join(f'<p:sldId id="{256 + at}" r:id="r{at}"/>' for at in range(len(slides)))
    files = {
        "ppt/presentation.xml": element("p:presentation", f"<p:sldIdLst>{listed}</p:sldIdLst>"),
        "ppt/_rels/presentation.xml.rels": links(*(("slide", f"slides/slide{at}.xml") for at in range(len(slides)))),
        **{
            f"ppt/slides/slide{at}.xml": element("p:sld", f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>")
            for at, shapes in enumerate(slides)
        },
    }
    content_type = "openxmlformats-officedocument.presentationml.presentation.main+xml"
    return write_package(path, "ppt/presentation.xml", content_type, files)
