"""A chat's scans and pictures: what OCR must read before a reply, and the rest of a long scan after it."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec

from inglenook.app.documents.scans import Scans
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import list_text
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.message import Message
from inglenook.conversation.parts import OCR_MARK, FilePart, ImagePart, Part
from inglenook.documents.document import ranges_text
from inglenook.documents.ocr.results import lacks_text

_WAITED_FOR_WHOLE = 5  # pages: a question waits for the rest of a scan if there are no more
_FIRST_PAGES = 3  # of a longer scan, which are read before its first question is answered
_NAMED_PAGES = 2


def _pages_to_wait_for(file: FilePart, question: str) -> list[int]:
    """A number in the question may be a page's, in any language."""
    if len(file.scans) <= _WAITED_FOR_WHOLE:
        return list(file.scans)
    named = [int(number) for number in re.findall(r"\b\d{1,4}\b", question) if int(number) in file.scans]
    first = file.scans[: max(0, _FIRST_PAGES - file.text.count(OCR_MARK))]
    return list(dict.fromkeys((*first, *named[:_NAMED_PAGES])))


def _is_page_of_file(image: ImagePart, message: Message) -> bool:
    """A model that sees gets a scan's first pages as images too. Their text is the file's."""
    return any(file.digest and image.name.startswith(f"{file.name}, ") for file in message.attachments)


def has_unseen_images(message: Message) -> bool:
    """Whether a model that cannot see would get nothing of a question's images."""
    return bool(message.images) and not any(one.text or _is_page_of_file(one, message) for one in message.images)


def notices_of_ocr(history: Sequence[Message], sees: bool | None) -> list[str]:
    """Tell the user what of the last question the model has only as OCR read it, and what it still lacks."""
    names = [file.name for file in history[-1].attachments if file.has_ocr_text]
    notices: list[str] = []
    if names:
        notices.append(tr("The text of {files} was read by OCR, which can misread a figure.", files=list_text(names)))
    images = history[-1].images if sees is False else ()
    if names := [image.name for image in images if image.text]:
        notices.append(
            tr("This model cannot see, so it got only the text that OCR read in {files}.", files=list_text(names))
        )
    recognised: tuple[FilePart | ImagePart, ...] = (
        *(one for one in history[-1].attachments if one.has_ocr_text),
        *images,
    )
    if names := [one.name for one in recognised if lacks_text(one.text or "")]:
        notices.append(
            tr(
                "Some text of {files} is illegible, or in a script that OCR cannot read, and is left out.",
                files=list_text(names),
            )
        )
    notices += [
        tr(
            "These scans of {file} had not been read yet: {pages}. Reading goes on, so ask again later.",
            file=file.name,
            pages=ranges_text(file.scans),
        )
        for message in history
        for file in message.attachments
        if file.scans
    ]
    return notices


class ChatScans:
    """What is read is written into the user's stored message, and so is erased with it."""

    def __init__(self, scans: Scans) -> None:
        self._scans = scans
        self._lock = threading.Lock()  # guards `_readers`
        self._readers: dict[int, threading.Thread] = {}  # by the chat's id
        self._closing = Task()

    def _completed(
        self, store: ChatStore, message: StoredMessage, question: str, sees: bool | None, task: Task
    ) -> StoredMessage:
        parts = list(message.parts)

        def change(at: int, new: Part) -> None:
            store.replace_part(message.id, parts[at], new)
            parts[at] = new

        for at, part in enumerate(message.parts):
            if isinstance(part, FilePart) and part.scans:
                if (known := self._scans.with_known_pages(part)) is not part:
                    change(at, part := known)
                numbers = _pages_to_wait_for(part, question)
                for done, number in enumerate(numbers):
                    if number in part.scans:
                        task.report(Stage.READING_SCANS, done, len(numbers))
                        part = self._scans.with_page_read(part, number, task, is_awaited=True)
                        change(at, part)
            elif isinstance(part, ImagePart) and sees is False and part.text is None:
                task.report(Stage.READING_PICTURE_TEXT)
                is_read = _is_page_of_file(part, message)
                change(at, msgspec.structs.replace(part, text="") if is_read else self._scans.with_text(part, task))
        return replace(message, parts=tuple(parts))

    def prepared(
        self, store: ChatStore, history: Sequence[StoredMessage], sees: bool | None, task: Task
    ) -> list[StoredMessage]:
        """Return the history with what its last question needs read. The caller holds no lease."""
        question = history[-1].text if history else ""
        return [self._completed(store, one, question, sees, task) if one.role == "user" else one for one in history]

    def keep_reading(self, store: ChatStore, chat_id: int, history: Sequence[Message]) -> None:
        """Read the rest of a chat's scans in the background, for as long as the chat has them."""
        if not any(file.scans for message in history for file in message.attachments):
            return
        with self._lock:
            self._readers = {one: thread for one, thread in self._readers.items() if thread.is_alive()}
            if chat_id not in self._readers and not self._closing.cancelled:
                thread = threading.Thread(target=self._read_rest, args=(store, chat_id), name="scans", daemon=True)
                self._readers[chat_id] = thread
                thread.start()

    def _read_rest(self, store: ChatStore, chat_id: int) -> None:
        # After an error, such as too little memory, the chat's next question tries again and names it.
        with suppress(Cancelled, UserError):
            while True:
                messages = reversed(store.whole(chat_id).messages)
                unread = ((message, file) for message in messages for file in message.attachments if file.scans)
                if not (found := next(unread, None)):
                    return
                message, file = found
                read = self._scans.with_page_read(file, file.scans[0], self._closing, is_awaited=False)
                store.replace_part(message.id, file, read)

    def close(self) -> None:
        with self._lock:
            self._closing.cancel()
        for thread in self._readers.values():
            thread.join()
