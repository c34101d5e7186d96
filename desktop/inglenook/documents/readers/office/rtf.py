"""RTF, with fix-ups for what anydoc would drop: margins, raised text, symbols, forms and hidden text."""

import re
from dataclasses import dataclass, field, replace

import anydoc

from inglenook.documents.document import Document
from inglenook.documents.readers.check_boxes import TICKED, UNTICKED
from inglenook.documents.readers.office.findings import BEGIN_HIDDEN, END_MARK, Findings
from inglenook.documents.readers.office.word_fields import symbol_field
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.symbols import from_symbol_font, is_symbol_font

_TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]+|\\u-?\d+ ?|\\'..|\\[\\{}~_-])++)|\\(?P<word>[a-zA-Z]+|\*)(?P<number>-?\d{1,10})? ?|\\?.",
    re.DOTALL,
)
# A letter that is given by its Unicode number is followed by another, for programs that cannot show it.
_LETTER = re.compile(r"\\u(-?\d+) ?(?:\\'..|\?)?|\\'([\da-fA-F]{2})|\\?(.)")
_NOT_TEXT = ("*", "colortbl", "stylesheet", "info", "pict", "listtext", "pntext", "xe", "tc")
_GATHERED = ("fonttbl", "fldinst", "ffl")
_UNSET = 25  # the state of a form's field that has its default value


@dataclass
class _Field:
    instruction: str = ""
    entries: list[str] = field(default_factory=list)
    states: dict[str, int] = field(default_factory=dict)
    has_result: bool = False

    def drawn_value(self, omissions: Omissions) -> str:
        name, _, arguments = self.instruction.strip().partition(" ")
        state = self.states.get("ffres", _UNSET)
        state = self.states.get("ffdefres", 0) if state == _UNSET else state
        if name == "FORMCHECKBOX" and self.states:
            return TICKED if state else UNTICKED
        if name == "FORMDROPDOWN":
            return "".join(self.entries[state : state + 1])
        omissions.fields += name == "FORMCHECKBOX"
        return symbol_field(arguments.strip().replace("\\\\", "\\"), omissions) if name == "SYMBOL" else ""


@dataclass
class _Group:
    destination: str = ""  # empty in the document's own text
    font: int = 0
    is_hidden: bool = False
    field: _Field | None = None


def _as_unicode(text: str) -> str:
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("h")
    return "{\\uc0 " + "".join(f"\\u{unit} " for unit in units) + "}"


def _letters(text: str) -> str:
    found = _LETTER.findall(text.replace("\r", ""))
    return "".join(letter or chr(int(number) % 0x10000 if number else int(code, 16)) for number, code, letter in found)


class _Rewriter:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._groups = [_Group()]
        self._fonts: dict[int, str] = {}

    def _control_word(self, word: str, number: int | None) -> None:
        group = self._groups[-1]
        if word in _GATHERED or word in _NOT_TEXT:
            group.destination = word
            if word == "ffl" and group.field:
                group.field.entries.append("")
        elif word == "f":
            group.font = number or 0
        elif word == "v":
            group.is_hidden = number != 0
        elif word == "plain":
            group.font, group.is_hidden = -1, False
        elif word == "field":
            group.field = _Field()
        elif word in ("ffres", "ffdefres") and group.field:
            group.field.states[word] = number or 0

    def _text(self, text: str) -> str:
        group = self._groups[-1]
        if group.destination == "fonttbl":
            self._fonts[group.font] = self._fonts.get(group.font, "") + text.strip().rstrip(";")
        elif group.destination == "fldinst" and group.field:
            group.field.instruction += text
        elif group.destination == "ffl" and group.field:
            group.field.entries[-1] += text
        if group.destination or not text.strip():
            return text
        if group.field:
            group.field.has_result = True
        if is_symbol_font(font := self._fonts.get(group.font, "")):
            text = _as_unicode(from_symbol_font(_letters(text), font, self._omissions))
        return f"{_as_unicode(BEGIN_HIDDEN)}{text}{_as_unicode(END_MARK)}" if group.is_hidden else text

    def _end_group(self) -> str:
        ended = self._groups.pop().field
        outer = self._groups[-1]
        if not ended or ended is outer.field or ended.has_result or outer.destination:
            return "}"
        value = ended.drawn_value(self._omissions)
        return "}" + (f"{{{value}}}" if ended.entries else _as_unicode(value))  # an entry is RTF already

    def rewritten(self, source: str) -> str:
        pieces = []
        at = 0
        while token := _TOKEN.match(source, at):
            piece, at = token[0], token.end()
            if token["text"]:
                piece = self._text(piece)
            elif token["word"] == "bin":  # raw bytes follow
                at += max(0, int(token["number"] or 0))
                piece = source[token.start() : at]
            elif token["word"]:
                self._control_word(token["word"], int(token["number"]) if token["number"] else None)
            elif piece == "{":
                self._groups.append(replace(self._groups[-1]))
            elif piece == "}" and len(self._groups) > 1:
                piece = self._end_group()
            pieces.append(piece)
        return "".join(pieces)


def _with_margins_and_exponents(source: str) -> str:
    """A header, footer or comment becomes an ordinary group, where it stands."""
    source = re.sub(r"\{\\(header|footer)[lrf]?\b ?", lambda group: f"{{{group[1].capitalize()}: ", source)
    source = re.sub(r"\{\\\*\\annotation\b ?", r"{\\par Comment: ", source)
    control_words = r"((?:\s*\\[a-z]+-?\d*(?![a-z\d]))*\s*)"
    source = re.sub(rf"(\\super\b){control_words}(?=[-\d])", r"\1\2^", source)
    return re.sub(rf"(\\sub\b){control_words}(?=\w)", r"\1\2_", source)


def read_rtf(data: bytes) -> Document:
    found = Findings()
    found.omissions.pictures = data.count(b"{\\pict") - data.count(b"{\\nonshppict")  # a copy for old programs
    source = _Rewriter(found.omissions).rewritten(_with_margins_and_exponents(data.decode("latin-1")))
    markdown = anydoc.to_markdown_bytes(source.encode("latin-1"), "rtf")
    return found.document(re.sub(f"{END_MARK}( *){BEGIN_HIDDEN}", r"\1", markdown))
