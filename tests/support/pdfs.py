"""PDFs that are drawn text by text, as other programs draw them. Places are in points from the top left corner."""

import math
import zlib

WIDTH, HEIGHT = 612, 792
SIZE = 10
LEADING = 13
ADVANCE = 0.5  # of every glyph, as a share of the font's size
MINUS, BLOB = "\ue001", "\ue002"  # glyphs that no map explains: one is shaped as a minus, and the other as nothing
LAM_ALEF = "\ue003"  # one glyph for two letters


def width_of(text, size=SIZE):
    return len(text) * ADVANCE * size


class Page:
    def __init__(self, turn=0, rotate=0):
        """All that is drawn is turned by `turn` degrees on the page, and `rotate` is the page's own /Rotate."""
        self.turn, self.rotate = turn, rotate
        self.things = []
        self.annotations = []
        self.pictures = []

    def text(self, x, y, text, size=SIZE, *, angle=0, mapped=True, mode=0):
        self.things.append(("text", x, y, text, size, angle, mapped, mode))

    def spaced(self, y, *cells):
        """Draw (x, text) pairs as one object with wide kerns, as TeX does."""
        self.things.append(("spaced", y, cells))

    def line(self, x0, y0, x1, y1):
        self.things.append(("raw", b"0.5 w %.2f %.2f m %.2f %.2f l S" % (x0, HEIGHT - y0, x1, HEIGHT - y1)))

    def box(self, x, y, width, height):
        self.things.append(("raw", b"0.5 w %.2f %.2f %.2f %.2f re S" % (x, HEIGHT - y - height, width, height)))

    def picture(self, picture, x=0, y=0, width=WIDTH, height=HEIGHT):
        place = width, height, x, HEIGHT - y - height, len(self.pictures)
        self.things.append(("raw", b"q %.2f 0 0 %.2f %.2f %.2f cm /Im%d Do Q" % place))
        self.pictures.append(picture.convert("L"))

    def annotate(self, x, y, width, entries):
        corners = [self._turned(x, HEIGHT - y - 3), self._turned(x + width, HEIGHT - y + SIZE)]
        (left, right), (bottom, top) = map(sorted, zip(*corners, strict=True))
        self.annotations.append(b"/Type /Annot /Rect [%.1f %.1f %.1f %.1f] %s" % (left, bottom, right, top, entries))

    @property
    def matrix(self):
        return {
            0: (1, 0, 0, 1, 0, 0),
            90: (0, 1, -1, 0, HEIGHT, 0),
            180: (-1, 0, 0, -1, WIDTH, HEIGHT),
            270: (0, -1, 1, 0, 0, WIDTH),
        }[self.turn]

    def _turned(self, x, y):
        a, b, c, d, e, f = self.matrix
        return a * x + c * y + e, b * x + d * y + f


def _stream(entries, data):
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(data), data)


class _Writer:
    def __init__(self):
        self.objects = [b"", b"", b"", b""]  # the catalogue, the page tree, and the fonts with and without a map
        self.codes = {" ": 32, MINUS: ord("2"), BLOB: ord("K")}
        self._free = (code for code in range(33, 256) if code not in b"2K")

    def add(self, body):
        self.objects.append(body)
        return b"%d 0 R" % len(self.objects)

    def _hex(self, text):
        for letter in text:
            if letter not in self.codes:
                self.codes[letter] = next(self._free)
        return b"<%s>" % bytes(self.codes[letter] for letter in text).hex().encode()

    def _drawn(self, kind, *details):
        if kind == "raw":
            return details[0]
        if kind == "spaced":
            y, cells = details
            ends = [cells[0][0], *(x + width_of(text) for x, text in cells)]
            kerned = (
                b"%.1f %s" % ((end - x) * 1000 / SIZE, self._hex(text))
                for end, (x, text) in zip(ends, cells, strict=False)
            )
            return b"BT /F1 %d Tf %.2f %.2f Td [%s] TJ ET" % (SIZE, cells[0][0], HEIGHT - y, b" ".join(kerned))
        x, y, text, size, angle, mapped, mode = details
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        matrix = b"%.4f %.4f %.4f %.4f %.2f %.2f" % (cos, sin, -sin, cos, x, HEIGHT - y)
        return b"BT /F%d %.1f Tf %d Tr %s Tm %s Tj ET" % (1 if mapped else 2, size, mode, matrix, self._hex(text))

    def page(self, page, in_form):
        content = b"q %d %d %d %d %d %d cm\n" % page.matrix
        content += b"\n".join(self._drawn(*thing) for thing in page.things) + b"\nQ"
        entries = (
            b"/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceGray /BitsPerComponent 8 /Filter /FlateDecode"
        )
        pictures = (self.add(_stream(entries % one.size, zlib.compress(one.tobytes(), 1))) for one in page.pictures)
        named = b" ".join(b"/Im%d %s" % pair for pair in enumerate(pictures))
        resources = b"/Resources << /Font << /F1 3 0 R /F2 4 0 R >> /XObject << %s >> >>" % named
        if in_form:
            form = self.add(_stream(b"/Subtype /Form /BBox [0 0 800 800] %s" % resources, content))
            content, resources = b"/Fm Do", b"/Resources << /XObject << /Fm %s >> >>" % form
        size = (HEIGHT, WIDTH) if page.turn % 180 else (WIDTH, HEIGHT)
        annotations = [self.add(b"<< %s >>" % one) for one in page.annotations]
        fields = [one for one, body in zip(annotations, page.annotations, strict=True) if b"/Widget" in body]
        body = b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 %d %d] /Rotate %d " % (*size, page.rotate)
        body += b"%s /Annots [%s] /Contents %s >>" % (
            resources,
            b" ".join(annotations),
            self.add(_stream(b"", content)),
        )
        return self.add(body), fields

    def fonts(self):
        """Type 3 fonts, whose glyphs are blocks, so that any letter can be drawn and nothing is embedded."""
        shapes = {" ": b"500 0 0 0 0 0 d1", MINUS: b"500 0 40 230 460 280 d1 40 230 420 50 re f"}
        block = self.add(_stream(b"", b"500 0 20 -200 480 800 d1 20 0 460 600 re f"))
        drawn = {self.codes[letter]: self.add(_stream(b"", shape)) for letter, shape in shapes.items()}
        codes = sorted(self.codes.values())
        meant = {
            code: "لا" if letter == LAM_ALEF else letter
            for letter, code in self.codes.items()
            if letter not in (MINUS, BLOB)
        }
        pairs = (
            b"1 beginbfchar <%02x> <%s> endbfchar" % (code, text.encode("utf-16-be").hex().encode())
            for code, text in meant.items()
        )
        cmap = self.add(
            _stream(
                b"", b"begincmap 1 begincodespacerange <00> <ff> endcodespacerange\n%s\nendcmap" % b"\n".join(pairs)
            )
        )
        font = b"<< /Type /Font /Subtype /Type3 /BaseFont /Blocks /FontBBox [0 -200 500 800]"
        font += b" /FontMatrix [.001 0 0 .001 0 0]"
        font += b" /FirstChar 0 /LastChar 255 /Widths [%s]" % (b"500 " * 256)
        font += b" /Encoding << /Differences [%s] >>" % b" ".join(b"%d /shape_%d" % (code, code) for code in codes)
        font += b" /CharProcs << %s >>" % b" ".join(b"/shape_%d %s" % (code, drawn.get(code, block)) for code in codes)
        self.objects[2:4] = font + b" /ToUnicode %s >>" % cmap, font + b" >>"


def write_pages(path, *pages, in_form=False):
    """`in_form` wraps each page's drawing in a form object, as programs do that stamp or combine files."""
    writer = _Writer()
    kids, fields = zip(*(writer.page(page, in_form) for page in pages), strict=True)
    writer.fonts()
    form = b"/AcroForm << /Fields [%s] >>" % b" ".join(one for some in fields for one in some) if any(fields) else b""
    writer.objects[0] = b"<< /Type /Catalog /Pages 2 0 R %s >>" % form
    writer.objects[1] = b"<< /Type /Pages /Kids [%s] /Count %d >>" % (b" ".join(kids), len(kids))
    data, table = bytearray(b"%PDF-1.4\n"), [b"xref\n0 %d\n0000000000 65535 f \n" % (len(writer.objects) + 1)]
    for number, body in enumerate(writer.objects, 1):
        table.append(b"%010d 00000 n \n" % len(data))
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (len(writer.objects) + 1, len(data))
    path.write_bytes(data + b"".join(table) + trailer)
    return path
