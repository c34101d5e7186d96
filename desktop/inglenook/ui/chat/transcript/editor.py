"""Editing a message in place: its text and, of a question, its attachments."""

from dataclasses import replace

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QFrame

from inglenook.base.i18n import tr
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.ui.chat.transcript.context import MessageContext
from inglenook.ui.chat.typing_box import TypingBox
from inglenook.ui.widgets.controls import Elided, button, column, grow, icon_button, label, row, show_text, styled


class MessageEditor(QFrame):
    """It is the DraftHolder of its own attachments."""

    ended = Signal()

    def __init__(self, message: StoredMessage, context: MessageContext) -> None:
        super().__init__()
        self._session = context.session
        self._message = message
        self._edits = context.edits
        self._is_question = message.role == "user"
        attached = (message.attachments, message.images) if self._is_question else ((), ())
        self._draft = self._edits.setdefault(message.id, Draft(message.text, *attached))
        self.attachments = context.make_attachments(self)
        self.box = TypingBox(tr("Edited message"), self.attachments.take if self._is_question else None)
        self.box.put(self._draft.text)
        self.box.textChanged.connect(lambda: self.set_draft(replace(self._draft, text=self.box.typed)))
        self.box.submitted.connect(self._submit)
        self._problem = label(role="bad", wrap=True)
        self._hint = Elided(role="small")
        clip = [icon_button("paperclip", tr("Attach files to this message"), self.attachments.choose_files, 18)]
        self._save = button(tr("Send") if self._is_question else tr("Save"), self._submit, "primary")
        buttons = row(
            *(clip if self._is_question else ()), grow(self._hint), button(tr("Cancel"), self._end), self._save
        )
        styled(self, "composer").setLayout(column(self.attachments, self.box, self._problem, buttons, pad=12))
        self._problem.hide()
        self.attachments.complained.connect(lambda text: show_text(self._problem, text))
        self.attachments.reading_changed.connect(self._refresh)
        self.attachments.removed.connect(self.box.setFocus)
        self._refresh()

    @property
    def chat(self) -> Chat:
        return replace(self._session.chat, draft=self._draft)

    @property
    def model(self) -> str:
        return self._session.model

    def set_draft(self, draft: Draft) -> None:
        self._draft = draft
        if self._message.id in self._edits:  # or else a file has been read only after Cancel
            self._edits[self._message.id] = draft
        self._refresh()

    def _refresh(self) -> None:
        self.attachments.show_draft(None)
        self._hint.setText(tr("Reading the file…") if self.attachments.reading else tr("The earlier version is kept."))
        self._save.setEnabled(self._draft.can_be_sent and not self.attachments.reading)

    def _end(self) -> None:
        self._edits.pop(self._message.id, None)
        self.ended.emit()

    def _submit(self) -> None:
        draft = self._draft
        message = self._message
        edits = self._edits
        if self._save.isEnabled():
            self._session.edit(message, draft, failed=lambda: edits.update({message.id: draft}))
            self._end()

    def event(self, event: QEvent) -> bool:
        """As shortcuts, Escape would stop the reply, and Ctrl+O would attach to the next message."""
        if not isinstance(event, QKeyEvent):
            return super().event(event)
        is_open = self._is_question and event.matches(QKeySequence.StandardKey.Open)
        if not (is_open or event.key() == Qt.Key.Key_Escape):
            return super().event(event)
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            (self.attachments.choose_files if is_open else self._end)()
        return True
