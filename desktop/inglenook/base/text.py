"""Decoding the text files that people save, and Unicode's rough edges."""

import codecs
import io
import re
import unicodedata
from collections import Counter

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr

# What the user can choose among when the guess is wrong, by Python's own names.
ENCODINGS = {
    "utf-8": tr("Unicode (UTF-8)"),
    "cp1252": tr("Western European (Windows-1252)"),
    "cp1250": tr("Central European (Windows-1250)"),
    "cp1251": tr("Cyrillic (Windows-1251)"),
    "koi8-r": tr("Cyrillic (KOI8-R)"),
    "cp1253": tr("Greek (Windows-1253)"),
    "cp1254": tr("Turkish (Windows-1254)"),
    "cp1255": tr("Hebrew (Windows-1255)"),
    "cp1256": tr("Arabic (Windows-1256)"),
    "cp1257": tr("Baltic (Windows-1257)"),
    "cp1258": tr("Vietnamese (Windows-1258)"),
    "cp874": tr("Thai (Windows-874)"),
    "cp932": tr("Japanese (Shift JIS)"),
    "euc_jp": tr("Japanese (EUC-JP)"),
    "cp949": tr("Korean (Windows-949)"),
    "gb18030": tr("Simplified Chinese (GB 18030)"),
    "big5": tr("Traditional Chinese (Big5)"),
    "mac-roman": tr("Western European (Mac)"),
    "cp850": tr("Western European (DOS)"),
}
# chardet finds these in plain ASCII that happens to hold "~{" or "+A", and nobody saves files in them.
_NEVER_GUESSED = ("hz", "utf-7")
# Programs that name one of these write the larger set, as browsers know.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
# Below this confidence chardet is too often wrong. Short files, and tables with few accents, fall there.
_WEAK_GUESS = 0.05
_PREVIEWED_LINES = 3

Readings = tuple[tuple[str, str], ...]  # each is an encoding, and some of the file's text in it
_SENTENCE_START = re.compile(r"(?<=[.!?] )(?=\S)|(?<=[\n。！？])(?!\n)")


class UnsureEncoding(UserError):
    """The guess of a file's encoding is too weak to act on. Whoever can ask the user offers its `readings`."""

    def __init__(self, name: str, readings: Readings) -> None:
        examples = (tr("“{text}” in {encoding}", text=text, encoding=encoding) for encoding, text in readings[:3])
        super().__init__(
            tr(
                "{name} is not Unicode, and its encoding cannot be told: it reads {examples}. Save it as UTF-8.",
                name=name,
                examples=joined("; ", examples),
            )
        )
        self.name = name
        self.readings = readings

    def __reduce__(self) -> tuple[type["UnsureEncoding"], tuple[str, Readings]]:
        return UnsureEncoding, (self.name, self.readings)


def widest_codec(encoding: str) -> str:
    """Return Python's name for an encoding, or for the superset that is meant by it. LookupError if there is none."""
    name = codecs.lookup(encoding).name
    return _SUPERSETS.get(name, name)


def _guesses(data: bytes, *, is_modern: bool = False) -> list[tuple[str, float]]:
    """Return encodings with chardet's confidence in each, the likeliest first."""
    import chardet  # slow to import

    era = chardet.EncodingEra.MODERN_WEB if is_modern else chardet.EncodingEra.ALL
    found = chardet.detect_all(data, True, encoding_era=era, max_bytes=len(data) or 1, exclude_encodings=_NEVER_GUESSED)
    names = ((one["encoding"] or "ascii", one["confidence"]) for one in found)
    return [("utf-8" if name == "ascii" else widest_codec(name), confidence) for name, confidence in names]


def encoding_of(data: bytes) -> str:
    """Guess the encoding of a file that a program of today wrote, so not one of DOS or of an old Mac."""
    return _guesses(data, is_modern=True)[0][0]


def _telling_lines(data: bytes) -> list[bytes]:
    """Return a few pieces of lines. Each has a byte beyond ASCII that those before it lack."""
    unseen = set(range(0x80, 0x100))
    lines: list[bytes] = []
    while unseen and len(lines) < _PREVIEWED_LINES and (found := re.search(b"[%s]" % bytes(unseen), data)):
        before = re.split(rb"[\r\n]", data[max(0, found.start() - 16) : found.start()])[-1]
        # A piece that began among the bytes of a character would be garbled even in the right encoding.
        lines.append(re.sub(rb"^[\x80-\xff]+", b"", before) if len(before) == 16 else before)
        lines[-1] += data[found.start() : found.start() + 24].splitlines(keepends=True)[0]
        unseen -= set(lines[-1])
    return lines


def _readings(data: bytes, guesses: list[str]) -> Readings:
    """Return those that differ, the likeliest first. Most such files are Western, or are UTF-8 with a bad byte."""
    lines = _telling_lines(data)
    as_utf8 = data[:1_000_000].decode("utf-8", "replace")
    bad_bytes = as_utf8.count("\ufffd")
    is_mostly_utf8 = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - bad_bytes > bad_bytes
    first = ["utf-8"] if is_mostly_utf8 else []
    by_preview: dict[str, str] = {}
    for encoding in (*first, "cp1252", guesses[0], "cp1251", "cp1250", *filter(ENCODINGS.get, guesses), *ENCODINGS):
        pieces = (codecs.getincrementaldecoder(encoding)("replace").decode(line) for line in lines)
        preview = " … ".join(" ".join(piece.split()) for piece in pieces)
        by_preview.setdefault("".join(sign if sign.isprintable() else "\ufffd" for sign in preview), encoding)
    return tuple((encoding, preview) for preview, encoding in by_preview.items())


def _sure_guess(data: bytes, name: str) -> str:
    guesses = _guesses(data)
    encoding, confidence = guesses[0]
    if confidence < _WEAK_GUESS and b"\0" not in data and not data.isascii():
        raise UnsureEncoding(name, _readings(data, [encoding for encoding, _ in guesses]))
    return encoding


def not_text(name: str) -> UserError:
    return UserError(tr("{name} is not text that Inglenook can read. Save it as UTF-8 text and try again.", name=name))


def decode_with_encoding(data: bytes, name: str, chosen: str = "") -> tuple[str, str]:
    """Return a file's text, with `\\n` for line ends, and its encoding. What a `chosen` one lacks becomes U+FFFD."""
    encoding = chosen or _sure_guess(data, name)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, "replace" if chosen else "strict").read()
    except LookupError:
        raise UserError(
            tr("“{chosen}” is not an encoding. Name one such as utf-8, windows-1252 or shift-jis.", chosen=chosen)
        ) from None
    except UnicodeError:
        raise not_text(name) from None
    if "\0" in text:
        raise not_text(name)
    return text, codecs.lookup(encoding).name


def decode_text(data: bytes, name: str, if_not_unicode: str = "") -> str:
    is_overruled = if_not_unicode and not _guesses(data)[0][0].startswith("utf")
    return decode_with_encoding(data, name, if_not_unicode if is_overruled else "")[0]


def well_formed(text: str) -> str:
    """Replace half of a surrogate pair, which JSON and clipboards can hold but no file or database can."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def utf16_length(text: str) -> int:
    """Return the length in UTF-16 code units, which is how Qt counts positions."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def main_script(text: str) -> str:
    """Name the script of most of a text, as Unicode does: LATIN, CYRILLIC, CJK. Empty if it has no letters."""
    weights = Counter[str]()
    for letter in filter(str.isalpha, text):
        weights[unicodedata.name(letter, "").partition(" ")[0]] += len(letter.encode())  # 字 says more than a does
    return max(weights, key=weights.__getitem__, default="")


def sentences_of(text: str) -> list[str]:
    """Cut after each sentence and line. The pieces keep their white space, so they add up to the text."""
    return [sentence for sentence in _SENTENCE_START.split(text) if sentence]
