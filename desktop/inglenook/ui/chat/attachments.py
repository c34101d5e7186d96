"""What is attached to the draft: reading it, and a chip for each file or image."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData, QSize, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from inglenook.app.chat.context_usage import ContextUsage
from inglenook.app.documents.reading import attach
from inglenook.app.documents.scans import Scans
from inglenook.app.runtime.chat_models import sees
from inglenook.app.voice.transcripts import waiting_recording
from inglenook.base.errors import UserError, explain
from inglenook.base.i18n import joined, shown, tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.tasks import Task
from inglenook.base.text import ENCODINGS, UnsureEncoding
from inglenook.conversation.parts import Attachment, FilePart, ImagePart
from inglenook.conversation.recordings import is_recording
from inglenook.documents.extract import pasted
from inglenook.documents.images import check_size, read_image
from inglenook.gguf_format.pieces import whole_name
from inglenook.ui.chat.drafts import DraftHolder
from inglenook.ui.chat.encoding_question import ask_encoding
from inglenook.ui.chat.scan_progress import ScanProgress
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.voice.transcribing import Recordings, TranscribingProgress
from inglenook.ui.widgets.controls import STRETCH, Choice, Elided, column, empty, frame, grow, icon_button, label, row
from inglenook.ui.widgets.dialogs import pick_files, show_long_text

Read = Sequence[Attachment] | str  # what a file holds, or the name of a folder's collection
_PASTED_AS_TEXT = 20_000
_MAX_ATTACHMENTS = 12
_THUMBNAIL = QSize(56, 42)
_QUICK_PNG = 80  # Qt's "quality" for a PNG is how little it compresses


def has_files_or_image(source: QMimeData) -> bool:
    """A spreadsheet offers a picture of the cells that it copies, and a browser the address of its image."""
    text = source.text().strip()
    is_image = source.hasImage() and (not text or ("://" in text and len(text.split()) == 1))
    return is_image or any(url.isLocalFile() for url in source.urls())


def _read_pasted(image: QImage, name: str, _: Task) -> tuple[ImagePart]:
    if image.isNull():
        raise UserError(tr("The picture could not be read from the clipboard. Copy it again, or attach its file."))
    check_size(image.width(), image.height(), name)
    png = QBuffer()
    image.save(png, "PNG", _QUICK_PNG)  # type: ignore[call-overload]
    return (read_image(bytes(png.data().data()), name),)


@dataclass(frozen=True)
class FolderDrop:
    """What becomes of a dropped folder: a collection, which the open chat then uses."""

    add: Callable[[Path], str]  # it returns the collection's name, and is not for the window's thread
    choose: Callable[[str], None]


class Attachments(QWidget):
    complained = Signal(object)  # a message
    reading_changed = Signal()
    given_up = Signal()  # the user has cancelled the question about a file
    removed = Signal()
    address_pasted = Signal(str)

    def __init__(
        self,
        session: DraftHolder,
        library: LibraryState,
        thumbnails: Thumbnails,
        jobs: Jobs,
        notifier: Notifier,
        scans: Scans,
        read_page: Callable[[str, Task], FilePart],
        folders: FolderDrop,
        recordings: Recordings,
    ) -> None:
        super().__init__()
        self._session = session
        self._library = library
        self._thumbnails = thumbnails
        self._jobs = jobs
        self._notifier = notifier
        self._scans = scans
        self._read_page = read_page
        self._folders = folders
        self._recordings = recordings
        self.reading = 0  # how many are still being read
        self._shown: tuple[Attachment, ...] = ()
        self.sizes: list[QLabel] = []
        self._grid = QGridLayout(self)
        self._grid.setSpacing(6)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self.hide()

    def choose_files(self) -> None:
        pick_files(self, tr("Attach files or images"), "", self.take_file)

    def take(self, source: QMimeData) -> bool:
        """Attach what was pasted or dropped. False if it is text for the message itself."""
        if files := [url.toLocalFile() for url in source.urls() if url.isLocalFile()]:
            for file in files[: _MAX_ATTACHMENTS + 1]:
                self.take_file(Path(file))
        elif has_files_or_image(source):
            name = shown(tr("Pasted image"))  # it is stored as a file's name is
            self._read(name, partial(_read_pasted, QImage(source.imageData() or QImage()), name))
        elif len(text := source.text()) > _PASTED_AS_TEXT:
            try:
                self._add(pasted(text))
            except UserError as error:
                self.complained.emit(str(error))
        else:
            if re.fullmatch(r"https?://\S+", text.strip()):
                self.address_pasted.emit(text.strip())
            return False
        return True

    def take_page(self, address: str) -> None:
        self._read(address, lambda task, **_: [self._read_page(address, task)])

    def take_file(self, path: Path) -> None:
        if path.suffix.lower() == ".gguf" or whole_name(path.name):
            self._library.open_file(path)
        elif is_recording(path.name):
            self._add(waiting_recording(path))
        else:
            model = self._library.named(self._session.model) or self._library.remote_named(self._session.model)
            self._read(path.name, partial(self._read_path, path, bool(model and sees(model))))

    def _read_path(self, path: Path, can_see: bool, task: Task, encoding: str = "") -> Read:
        return self._folders.add(path) if path.is_dir() else attach(path, task, sees=can_see, encoding=encoding)

    def _read_again(self, file: FilePart, encoding: str) -> None:
        self._read(file.name, partial(attach, Path(file.path), encoding=encoding), replacing=file)

    def _read(self, name: str, read: Callable[..., Read], replacing: FilePart | None = None) -> None:
        """They are read one by one, so that "the first picture" is the one that was given first."""

        def ended(result: Read | Exception) -> None:
            if isinstance(result, UnsureEncoding) and uid == self._session.chat.uid:
                ask_encoding(self, result, answered)  # it counts as being read until then, so nothing is sent
                return
            self.reading -= 1
            if uid != self._session.chat.uid:
                self._notifier.tell(
                    tr("{name} was not attached, since you had left its chat. Attach it again.", name=name)
                )
            elif isinstance(result, Exception):
                self.complained.emit(explain(result))
            elif isinstance(result, str):
                self._folders.choose(result)
            elif replacing:
                self._replace(replacing, result[-1])
            else:
                for attachment in result:
                    self._add(attachment)
            self.reading_changed.emit()

        def answered(encoding: str) -> None:
            if encoding:
                self._jobs.run(self, partial(read, encoding=encoding), ended, failed=ended, lane="attachments")
            else:
                self.given_up.emit()
                ended(())

        uid = self._session.chat.uid
        self.reading += 1
        self.complained.emit("")
        self._jobs.run(self, read, ended, failed=ended, lane="attachments")
        self.reading_changed.emit()

    def _add(self, attachment: Attachment) -> None:
        attached = self._session.chat.draft.attached
        if len(attached) >= _MAX_ATTACHMENTS:
            self.complained.emit(
                tr(
                    "A message holds up to {limit} attachments. Send {name} with the next.",
                    limit=_MAX_ATTACHMENTS,
                    name=attachment.name,
                )
            )
        else:
            self._set((*attached, attachment))

    def _set(self, attached: Sequence[Attachment]) -> None:
        self._session.set_draft(self._session.chat.draft.with_attached(attached))

    def _replace(self, old: Attachment, new: Attachment) -> None:
        if old in (attached := self._session.chat.draft.attached):
            self._set([new if one == old else one for one in attached])

    def _remove(self, at: int) -> None:
        if isinstance(file := self._shown[at], FilePart) and file.is_untranscribed:
            self._recordings.forget(file)
        self._set(self._shown[:at] + self._shown[at + 1 :])
        self.removed.emit()

    def _chip(self, at: int, one: Attachment) -> QWidget:
        remove = icon_button("x", tr("Remove {name}", name=one.name), partial(self._remove, at), 12)
        if isinstance(one, ImagePart):
            self.sizes.append(Elided(role="small"))
            picture = self._thumbnails.make(one, _THUMBNAIL, crops=True)
            texts = column(STRETCH, Elided(one.name), self.sizes[-1], STRETCH, gap=0)
            return frame(row(picture, grow(texts), remove, gap=8, pad=4), "chip")
        self.sizes.append(label(role="small"))
        show_text = partial(show_long_text, self, one.name, one.prompt_text)
        show = icon_button("eye", tr("What the model will see of {name}", name=one.name), show_text)
        lines = column(row(show, grow(Elided(one.name)), self.sizes[-1], remove, gap=4), gap=2, pad=3)
        recognised = tr("Read by OCR, which can misread a figure.") if one.has_ocr_text else ""
        if one.is_untranscribed:
            lines.addWidget(TranscribingProgress(one, self._recordings, partial(self._replace, one)))
        elif one.scans:
            lines.addWidget(ScanProgress(one, self._scans, self._jobs, partial(self._replace, one)))
        elif notes := joined(" ", (recognised, *map(tr_stored, one.left_out))):
            lines.addLayout(row(grow(label(notes, "small", wrap=True)), pad=(6, 0, 6, 2)))
        if one.encoding:
            titles = {one.encoding: one.encoding} | ENCODINGS
            encoding = Choice(tr("Encoding of {name}", name=one.name), titles, partial(self._read_again, one))
            encoding.select(one.encoding)
            encoding.setMinimumWidth(80)
            lines.addLayout(row(label(tr("Read as"), "small"), grow(encoding), pad=(6, 0, 3, 3)))
        return frame(lines, "chip")

    def show_draft(self, usage: ContextUsage | None) -> None:
        draft = self._session.chat.draft
        if draft.attached != self._shown:
            self._shown = draft.attached
            self.sizes = []
            empty(self._grid)
            for at, one in enumerate(self._shown):
                chip = self._chip(at, one)
                chip.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # so that all are as wide
                self._grid.addWidget(chip, *divmod(at, 2))
            for side in (0, 1):
                self._grid.setColumnStretch(side, 1)
            self.setVisible(bool(self._shown))
        texts = [*map(self._thumbnails.size_text, draft.images), *_file_sizes(draft.attachments, usage)]
        for size, text in zip(self.sizes, texts, strict=True):
            size.setText(text)
        for size, one in zip(self.sizes, self._shown, strict=True):
            size.setHidden(isinstance(one, FilePart) and bool(one.scans or one.is_untranscribed))


def _file_sizes(files: Sequence[FilePart], usage: ContextUsage | None) -> list[str]:
    if usage and len(usage.attachment_tokens) == len(files):
        sizes = (tr_plural("{count} token", "{count} tokens", tokens) for tokens in usage.attachment_tokens)
        return [
            tr("Long: read as needed") if file in usage.searched else size
            for file, size in zip(files, sizes, strict=True)
        ]
    return [tr_plural("{count} character", "{count} characters", len(file.text)) for file in files]
