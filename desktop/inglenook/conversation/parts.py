"""The typed parts that a message is made of.

Each is stored and exported as a JSON object whose `type` is its tag, so tags and field names never change. A new
class in `Part`, a new field with a default, or a new value of a `Literal` needs no migration.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from inglenook.base.i18n import tr
from inglenook.conversation.readings import Method, Note, Reading
from inglenook.conversation.recordings import is_recording, time_of, time_text


class BasePart(Struct, frozen=True, dict=True):
    """A part's `__dict__` holds its cached properties, and the fields that a newer Inglenook gave it."""


class Blob:
    """Bytes that stay in the store until they are wanted. It equals those bytes."""

    def __init__(self, digest: str, load: Callable[[], bytes]) -> None:
        self.digest = digest
        self.load = load

    def __eq__(self, other: object) -> bool:
        return isinstance(other, bytes | Blob) and self.digest == _digest_of(other)


def _digest_of(content: bytes | Blob) -> str:
    return content.digest if isinstance(content, Blob) else hashlib.sha256(content).hexdigest()


if TYPE_CHECKING:
    Content = bytes | Blob
else:
    Content = bytes  # what msgspec decodes; it takes no class of ours in a union


class BinaryPart(BasePart, frozen=True):
    """A part with bytes, which the store keeps as a blob. It declares `content: Content = field(name="data")`."""

    if TYPE_CHECKING:

        @property
        def content(self) -> Content: ...

    @property
    def has_content(self) -> bool:
        return True

    @property
    def data(self) -> bytes:
        """For a stored part this reads the disk each time, so the window's thread must not use it."""
        return self.content.load() if isinstance(self.content, Blob) else self.content

    @cached_property
    def digest(self) -> str:
        return _digest_of(self.content)

    def __hash__(self) -> int:
        return hash(self.digest)


PageUnit = Literal["page", "slide", "sheet"]


class Passage(Struct, frozen=True):
    """A piece of a document. Its text is kept in the chat, so that it outlives the file."""

    name: str
    path: str  # empty for pasted text
    text: str
    page: int | None = None
    unit: PageUnit | None = None
    line: int | None = None  # where it starts, in code
    header: str = ""  # what a model must read before it: its table's header, or the mark of a scan
    number: int = 0  # by which the whole chat cites it; 0 in chats whose replies each counted theirs from 1

    @property
    def is_from_web(self) -> bool:
        return self.path.startswith(("https://", "http://"))

    @property
    def second(self) -> int | None:
        """Where it starts, if it is from a recording."""
        return time_of(self.text) if is_recording(self.name) else None

    @property
    def title(self) -> str:
        if self.line:
            return tr("{file}, line {number}", file=self.name, number=str(self.line))
        if (second := self.second) is not None:
            return tr("{file}, at {time}", file=self.name, time=time_text(second))
        if not self.page:
            return self.name
        number = str(self.page)  # prompts hold the title too, and a model may copy the number
        if self.unit == "slide":
            return tr("{file}, slide {number}", file=self.name, number=number)
        if self.unit == "sheet":
            return tr("{file}, sheet {number}", file=self.name, number=number)
        return tr("{file}, page {number}", file=self.name, number=number)


class Mend(Struct, frozen=True):
    """A citation, or the name or page beside it, as the model wrote it and as it stands now."""

    written: str
    mended: str


class Quotation(Struct, frozen=True, omit_defaults=True):
    text: str
    number: int | None = None  # of the source that has it; None if no source has
    wording: str = ""  # that source's own text of it, to highlight


class Check(Struct, frozen=True, omit_defaults=True):
    """What came of looking for a reply's quotations and figures in its sources."""

    written: str = ""  # the model's own text, if the check has changed it
    cited: tuple[int, ...] = ()  # the numbers of the sources that the text cites or draws on
    sources: tuple[Passage, ...] = ()  # those of them that came with earlier turns, or are pages of attachments
    mends: tuple[Mend, ...] = ()
    quotations: tuple[Quotation, ...] = ()


class TextPart(BasePart, frozen=True, omit_defaults=True, tag="text"):
    text: str
    check: Check | None = None


class ReasoningPart(BasePart, frozen=True, tag="reasoning"):
    text: str


def fenced(text: str) -> str:
    """Put text in a fence that it cannot close."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{text}\n{fence}"


OCR_MARK = "[Read from a scan by OCR, which can misread a letter or digit]"  # on the line before such text


class FilePart(BasePart, frozen=True, omit_defaults=True, weakref=True, tag="file"):
    """An attachment, as the text that was extracted from it."""

    name: str
    text: str
    path: str = ""  # where it was read from
    unit: PageUnit | None = None
    page_starts: tuple[int, ...] = ()  # where in `text` each page begins
    encoding: str = ""  # of a text file that is not Unicode
    left_out: tuple[str, ...] = ()  # a sentence for each thing in the file that `text` lacks
    scans: tuple[int, ...] = ()  # the numbers of the pages that OCR has yet to read
    digest: str = ""  # of a file that has scans, to tell whether `path` is still that file
    is_untranscribed: bool = False  # it is a recording, whose transcript is yet to take its place

    @property
    def has_ocr_text(self) -> bool:
        return OCR_MARK in self.text

    @property
    def prompt_text(self) -> str:
        """The file as a model reads it."""
        unread = f"[Scanned pages of this file that have not been read yet: {len(self.scans)}]\n" if self.scans else ""
        unread += "[This recording has not been transcribed]\n" if self.is_untranscribed else ""
        return f"File {' '.join(self.name.split())}:\n{fenced(self.text)}\n{unread}\n"


class ImagePart(BinaryPart, frozen=True, omit_defaults=True, tag="image"):
    """A picture that is upright and opaque, in a format that any program reads. In JSON, `data` is base64."""

    name: str
    media_type: Literal["image/png", "image/jpeg"]
    width: Annotated[int, Meta(ge=1)]
    height: Annotated[int, Meta(ge=1)]
    content: Content = field(name="data")
    text: str | None = None  # what OCR read in it, for a model that cannot see; None if it has not been read

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"

    def __repr__(self) -> str:
        return f"ImagePart({self.name!r}, {self.width}x{self.height})"


class Echo(Struct, frozen=True, omit_defaults=True):
    """What a remote server sent with a call, and wants back with it. No other server gets it."""

    host: str
    reasoning_field: str = ""  # the name under which the reasoning came
    fields: dict[str, Any] = {}  # such as Gemini's signature of its thoughts


class ToolCallPart(BasePart, frozen=True, tag="tool_call"):
    name: str  # as the model knows the tool
    arguments: dict[str, Any]
    id: str = ""
    server: str = ""  # whose tool it is, where Inglenook runs the call itself
    tool: str = ""  # that server's own name for it
    started: bool = False  # saved before the tool runs, so that it is known after a crash
    echo: Echo | UnsetType = UNSET


ResultStatus = Literal["done", "failed", "refused", "stopped"]


class ToolResultPart(BasePart, frozen=True, tag="tool_result"):
    """In a reply, the images and files that the tool returned follow this part."""

    text: str
    tool_call_id: str = ""
    status: ResultStatus = "done"
    uncut_characters: int = 0  # how long the text was, if it had to be cut
    passages: tuple[Passage, ...] = ()  # those in `text`, which the reply may cite


class OutputFilePart(BinaryPart, frozen=True, tag="output_file"):
    """A file that a tool wrote, for the user to save. No model reads it."""

    name: str
    size_bytes: int
    content: Content = field(name="data")


class ChangePart(BinaryPart, frozen=True, tag="change"):
    """A change to a file in the user's folder. Its bytes are the file as it was, so that it can be undone."""

    name: str  # within the folder
    folder: str
    diff: str
    digest_after: str
    is_new: bool
    content: Content = field(name="data")


class NoticePart(BasePart, frozen=True, tag="notice"):
    """What Inglenook tells the user within a reply, such as that a server did not start. No model reads it."""

    text: str


class SourcesPart(BasePart, frozen=True, tag="sources"):
    """What a reply was given from documents."""

    passages: tuple[Passage, ...] = ()
    whole_files: tuple[str, ...] = ()  # the names of the question's attachments that the model read whole
    searched_files: tuple[str, ...] = ()
    collections: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # such as a collection that is still being indexed
    reading: Reading | None = None  # how the files were read, and what that gave beside passages


class NotesPart(BasePart, frozen=True, tag="notes"):
    """The notes that were taken while files were read for this reply. They are kept for later readings alone."""

    method: Method
    notes: tuple[Note, ...]


class Excerpt(Struct, frozen=True):
    """A stretch of an earlier message's text. It holds no copy, so that deleting the message leaves none."""

    uid: str
    start: int
    end: int


class RecallPart(BasePart, frozen=True, tag="recall"):
    """What a reply was given from turns that had left the context, the oldest first."""

    excerpts: tuple[Excerpt, ...]


class CallNotesPart(BasePart, frozen=True, tag="call_notes"):
    """The model's notes on the first `rounds` of this reply's tool calls. It reads them in place of those rounds."""

    text: str
    rounds: int


class UnknownPart(BinaryPart, frozen=True, tag="unknown"):
    """A part that a newer Inglenook wrote. It is stored and exported as it came, and no model reads it."""

    fields: dict[str, Any]  # its JSON object, with its own `type`
    content: Content = field(default=b"", name="data")

    @property
    def has_content(self) -> bool:
        return bool(self.content)

    @property
    def notice(self) -> NoticePart:
        """What a person sees in its place."""
        return NoticePart(tr("Part of this message needs a newer Inglenook to be shown. It has been kept."))


Attachment = FilePart | ImagePart
ToolFile = OutputFilePart | ChangePart
Part = (
    TextPart
    | ReasoningPart
    | FilePart
    | ImagePart
    | ToolCallPart
    | ToolResultPart
    | OutputFilePart
    | ChangePart
    | NoticePart
    | SourcesPart
    | NotesPart
    | RecallPart
    | CallNotesPart
    | UnknownPart
)


def parts_of(text: str, reasoning: str = "", attachments: Iterable[Attachment] = ()) -> tuple[Part, ...]:
    """Return the parts of a plain message, in the order that a model reads or writes them."""
    parts: list[Part] = list(attachments)
    if reasoning:
        parts.append(ReasoningPart(reasoning))
    if text:
        parts.append(TextPart(text))
    return tuple(parts)
