"""Chats and single replies as documents for people to read: Word and PDF."""

from collections.abc import Iterable, Iterator

from inglenook.base.child import Child, ChildFailed, Reporting
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.chats.export import PrintFormat
from inglenook.chats.readable_export import speaker
from inglenook.chats.tree import StoredMessage, WholeChat
from inglenook.conversation.citations import listed_sources
from inglenook.conversation.parts import FilePart, ImagePart, TextPart
from inglenook.conversation.sources import check_sentences, source_line
from inglenook.markup.blocks import CodeLine, Paragraph, Span
from inglenook.markup.figures import Figure, Printed
from inglenook.markup.printing import printed
from inglenook.markup.whole import parsed

MAX_BLOCKS = 50_000  # some 2,000 pages
_TIME_LIMIT_S = 120  # for one block, or for the pages of a PDF


def _aside(text: str) -> Paragraph:
    return Paragraph((Span(text, syntax="speaker"),))


def _typed(text: str) -> Printed:
    is_indented = any(line.startswith((" ", "\t")) for line in text.splitlines())
    return CodeLine((Span(text),), language="") if is_indented else Paragraph((Span(text),))


def message_blocks(message: StoredMessage) -> Iterator[Printed]:
    """Reasoning, calls and the text of attachments are left out, as the window folds them away."""
    for part in message.parts:
        match part:
            case TextPart():
                yield from [_typed(part.text)] if message.role == "user" else parsed(part.text, coloured=True)
            case ImagePart():
                yield Figure(part.data, part.width, part.height, part.name)
            case FilePart():
                yield _aside(f"File: {part.name}")
    if notes := [*check_sentences(message), *map(source_line, listed_sources(message))]:
        yield _aside("\n".join(notes))


def chat_blocks(chats: Iterable[WholeChat]) -> Iterator[Printed]:
    for whole in chats:
        yield Paragraph((Span(whole.chat.title),), heading=1)
        for message in whole.selected:
            yield Paragraph((Span(speaker(message), syntax="speaker"),), heading=4)
            yield from message_blocks(message)


def printout(title: str, blocks: Iterable[Printed], form: PrintFormat, task: Task) -> bytes:
    listed: list[Printed] = []
    for block in blocks:
        task.check()
        listed.append(block)
        if len(listed) > MAX_BLOCKS:
            raise UserError(
                tr("That is over {limit} paragraphs. Export fewer chats, or as a web page.", limit=MAX_BLOCKS)
            )
    with Child(_TIME_LIMIT_S, 4 * GIB, takes_spare=False) as child:
        try:
            return child.call(task, printed, title, listed, form, Reporting())
        except ChildFailed as cause:
            raise UserError(
                tr("The pages could not be laid out: {cause}. Export them as a web page.", cause=cause)
            ) from None
