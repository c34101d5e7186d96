"""Where a message is written: its text, its attachments, and how much of the context it takes."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from inglenook.app.chat.context_usage import ContextUsage, DraftReader
from inglenook.base.units import plural
from inglenook.ui.chat.attachments import Attachments
from inglenook.ui.chat.blind_note import BlindNote
from inglenook.ui.chat.editor import TypingBox
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    Elided,
    after_a_pause,
    button,
    column,
    frame,
    grow,
    icon_button,
    label,
    named,
    row,
    show_text,
    styled,
)

_SETTLED_MS = 400
_CANNOT_SEE = "Choose a model that sees, or remove the image. Your message is kept."
_STILL_ANSWERING = "The model is still answering. Wait for it, or stop it with Esc."


class _Box(TypingBox):
    paged = Signal(int)

    def __init__(self, attachments: Attachments) -> None:
        super().__init__("Message")
        self._attachments = attachments

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasText() or source.hasUrls() or source.hasImage()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self._attachments.take(source) and source.hasText():
            super().insertFromMimeData(source)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown) and not self.verticalScrollBar().isVisible():
            self.paged.emit(-1 if event.key() == Qt.Key.Key_PageUp else 1)
        else:
            super().keyPressEvent(event)


class Composer(QWidget):
    sent = Signal()
    left_out_changed = Signal(object)
    context_counted = Signal(int)

    def __init__(
        self,
        session: ChatSession,
        draft_reader: DraftReader,
        library: LibraryState,
        runtime: RuntimeState,
        settings: SettingsState,
        jobs: Jobs,
        attachments: Attachments,
        blind_note: BlindNote,
        thumbnails: Thumbnails,
        tool_picker: QWidget,
    ) -> None:
        super().__init__()
        self._session = session
        self._draft_reader = draft_reader
        self._runtime = runtime
        self._settings = settings
        self._jobs = jobs
        self._thumbnails = thumbnails
        self.attachments = attachments
        self.blind_note = blind_note
        self.usage: ContextUsage | None = None
        self._is_showing = False
        self.box = _Box(attachments)
        self.box.setPlaceholderText("Write a message")
        self.send_button = styled(icon_button("arrow-up-bold", "Send", self._send_or_stop), "send")
        theme.set_icon(self.send_button, "arrow-up-bold", "white")
        self.count = Elided(role="small")
        self.problem = label(role="bad", wrap=True)
        self.count.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.warning = label(wrap=True)
        self.larger = button("Use a larger context", self._enlarge)
        self._note = frame(row(grow(self.warning), self.larger, pad=(12, 6, 6, 6)), "note")
        clip = icon_button("paperclip", "Attach files", attachments.choose_files, 18)
        inside = column(
            attachments, self.box, row(clip, tool_picker, grow(self.count), self.send_button), gap=4, pad=(12, 10, 8, 8)
        )
        self.setLayout(column(blind_note, self._note, self.problem, frame(inside, "composer"), gap=6))
        self.setFocusProxy(self.box)
        self._counting = after_a_pause(self, _SETTLED_MS, self._measure)
        self.box.textChanged.connect(self._typed)
        attachments.complained.connect(self.complain)
        attachments.reading_changed.connect(self._refresh)
        attachments.removed.connect(self.box.setFocus)
        self.box.submitted.connect(self.send)
        for signal in (session.opened, session.draft_returned):
            signal.connect(self._show_draft)
        for signal in (session.changed, session.typed, runtime.changed, library.changed):
            signal.connect(self._refresh)
        settings.look_changed.connect(self._set_font)
        self._set_font()
        self._show_draft()

    def _set_font(self) -> None:
        self.box.setFont(theme.font(self._settings.current.text_scale * 1.05))

    def _show_draft(self) -> None:
        self._is_showing = True
        self.box.put(self._session.chat.draft.text)
        self._is_showing = False
        self.complain("")
        self._take_usage(None)
        self._refresh()

    def _typed(self) -> None:
        if not self._is_showing:
            self._session.set_draft(replace(self._session.chat.draft, text=self.box.typed))

    def complain(self, text: str) -> None:
        show_text(self.problem, text)

    def send(self) -> None:
        if self.attachments.reading:
            self.complain("An attachment is still being read. Send when it shows.")
        elif not self._session.model:
            self.complain("There is no model to answer yet. Get one under Models; your text is kept.")
        elif self.blind_note.blind_model:
            self.complain(_CANNOT_SEE)
        elif self._session.reply:
            self.complain(_STILL_ANSWERING)
        elif self._session.send():
            self._show_draft()
            self.sent.emit()

    def _send_or_stop(self) -> None:
        if self._session.is_busy:
            self._session.stop()
        else:
            self.send()
        self.box.setFocus()

    def _refresh(self) -> None:
        session = self._session
        draft = self._session.chat.draft
        name = "Stop" if session.is_busy else "Send"
        if name != self.send_button.accessibleName():
            theme.set_icon(
                named(self.send_button, name, name), "stop-fill" if session.is_busy else "arrow-up-bold", "white"
            )
        if not session.is_busy and self.problem.text() == _STILL_ANSWERING:
            self.complain("")
        if self.problem.text() == _CANNOT_SEE and not self.blind_note.blind_model:
            self.complain("")
        self.send_button.setEnabled(session.is_busy or draft.can_be_sent)
        self.attachments.show_draft(self.usage)
        self._show_count()
        self._counting.start()

    def _show_count(self) -> None:
        usage = self.usage
        counted = f"{usage.tokens:,} of {usage.context:,} tokens" if usage and not self._session.is_busy else ""
        self.count.setText("Reading the file…" if self.attachments.reading else counted)

    def _measure(self) -> None:
        session = self._session
        model = session.model
        chat = session.chat
        history = [turn.message for turn in session.turns]
        if not self._runtime.instance_named(model):
            self._thumbnails.take_counts({})
            self._take_usage(None)
        elif not session.is_busy:
            self._jobs.run(
                self,
                partial(self._draft_reader.read, model, chat, history),
                self._take_usage,
                failed=lambda _: self._take_usage(None),  # Send will name the cause
                lane="tokens",
                replaces="usage",
            )

    def _take_usage(self, usage: ContextUsage | None) -> None:
        self._jobs.cancel(self, "usage")
        self.usage = usage
        self._note.setVisible(bool(usage and (usage.overflows or usage.left_out)))
        if usage:
            self._thumbnails.take_counts(usage.image_tokens)
            self.warning.setText(
                f"This message does not fit: it makes {usage.tokens:,} tokens, and the context holds {usage.context:,}."
                if usage.overflows
                else f"The chat has outgrown the context, so "
                f"{plural(len(usage.left_out), 'early message')} will be left out."
            )
            self.larger.setText(f"Use a context of {usage.larger_context:,}")
            self.larger.setVisible(bool(usage.larger_context))
        self.attachments.show_draft(usage)
        self._show_count()
        self.left_out_changed.emit(usage.left_out if usage else frozenset())
        self.context_counted.emit(usage.tokens if usage else 0)

    def _enlarge(self) -> None:
        if self.usage and (instance := self._runtime.instance_named(self._session.model)):
            stored = self._settings.of_model(instance.model.name)
            self._runtime.load(instance.model, replace(stored, context=self.usage.larger_context))
        self.box.setFocus()
