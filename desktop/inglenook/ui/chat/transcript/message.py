"""One message, with its parts, its state and what can be done with it."""

import re
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QToolButton, QWidget

from inglenook.app.reading.inquiry import ReadingOffer
from inglenook.app.runtime.loader import LoadRefused
from inglenook.base.errors import explain
from inglenook.base.folding import fold
from inglenook.base.i18n import dotted, tr, tr_context
from inglenook.base.tasks import Progress, Stage
from inglenook.chats.tree import StoredMessage, Turn
from inglenook.markup.whole import tables_of
from inglenook.tools.forms import Form
from inglenook.ui.chat.parts.stack import PartStack
from inglenook.ui.chat.parts.text import TextPartView
from inglenook.ui.chat.transcript.context import MessageContext
from inglenook.ui.chat.transcript.editor import MessageEditor
from inglenook.ui.chat.transcript.figures import speed_figures
from inglenook.ui.chat.transcript.reading_card import ReadingCard
from inglenook.ui.chat.transcript.sending_card import SendingCard
from inglenook.ui.chat.transcript.summary import SummaryDivider, SummarySheet
from inglenook.ui.chat.transcript.versions import version_controls
from inglenook.ui.navigation import Page
from inglenook.ui.text.copying import copy_markdown
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    SEPARATOR,
    STRETCH,
    Bar,
    Elided,
    Entries,
    button,
    column,
    copy,
    copy_button,
    empty,
    frame,
    grow,
    icon_button,
    label,
    menu_button,
    named,
    progress_text,
    row,
    show_text,
)
from inglenook.ui.widgets.dialogs import show_long_text
from inglenook.ui.widgets.forms import FormCard

_ENDINGS = {
    "stopped": tr("Stopped."),
    "interrupted": tr("This reply was interrupted."),
    "failed": tr("This reply failed."),
}
_HEADING_CHARACTERS = 40


def _length(message: StoredMessage) -> int:
    return len(message.text) + len(message.reasoning)


class MessageView(QWidget):
    def __init__(self, message: StoredMessage, context: MessageContext, *, is_compared: bool = False) -> None:
        """An answer that `is_compared` stands in a card, which shows its model and its figures."""
        super().__init__()
        self._context = context
        self._session = context.session
        self._is_compared = is_compared
        self.message = message
        self._is_typed = message.role == "user"
        self._shown: tuple[Turn, bool, bool] | None = None
        self._is_live = False
        self.parts = PartStack(context.text_views, context.thumbnails, context.session, context.navigator)
        self.editor: MessageEditor | None = None
        self._card: SendingCard | ReadingCard | FormCard | None = None
        self._bar = Bar()
        self.status = label(role="muted", wrap=True)
        self._mark = label(role="small")
        self._mark.setAlignment(Qt.AlignmentFlag.AlignRight if self._is_typed else Qt.AlignmentFlag.AlignLeft)
        self.divider: SummaryDivider | None = None
        self._read_button: QToolButton | None = None
        self._is_read_aloud = False
        self._answer_now: QWidget | None = None
        self._footer = row(gap=0)
        self._controls = frame(self._footer)
        self._layout = column(self._mark, self.parts, self.status, self._bar, self._controls, gap=4)
        self.setLayout(self._layout)
        for hidden in (self.status, self._bar, self._mark, self.parts):
            hidden.hide()
        if message.id in context.edits:
            self.edit()

    def show_turn(self, turn: Turn, *, is_live: bool, is_last: bool) -> None:
        if (turn, is_live, is_last) == self._shown:
            return
        self._shown = turn, is_live, is_last
        self._is_live = is_live
        # Polling may already have shown more of a live reply than the turn holds.
        if not (is_live and _length(self.message) > _length(turn.message)):
            self.show_message(turn.message)
        self._show_footer(turn, is_last)

    def show_message(self, message: StoredMessage, progress: Progress | None = None) -> None:
        self.message = message
        self.parts.show_message(message, is_live=self._is_live)
        self._show_parts()
        self._show_question()
        self._offer_answer_now()
        self._bar.setVisible(bool(self._is_live and progress and progress.seconds_left))
        self._bar.show_fraction(progress.fraction if progress else None)
        if not self._is_live:
            show_text(self.status, self._ending(), "bad" if message.status == "failed" else "muted")
        elif self._session.is_stopping:
            show_text(self.status, tr("Stopping…"))
        else:
            is_quiet = self._card or (message.parts and not progress)
            show_text(self.status, "" if is_quiet else progress_text(progress or Progress(Stage.STARTING)))

    def _offer_answer_now(self) -> None:
        reply = next((one for one in self._session.replies if one.id == self.message.id), None)
        if reply and reply.can_answer_now and not self._answer_now:
            hurry = button(tr("Answer now"), reply.answer_now, "quiet", "fast-forward")
            self._answer_now = frame(row(hurry, STRETCH))
            self._layout.insertWidget(self._layout.indexOf(self.status), self._answer_now)
        if self._answer_now:
            self._answer_now.setVisible(bool(reply and reply.can_answer_now))

    def _show_question(self) -> None:
        replies = (one for one in self._session.replies if one.id == self.message.id)
        question = next((one.sending_question or one.reading_offer or one.form for one in replies), None)
        if self._card and self._card.question is not question:
            if self._card.isAncestorOf(self.focusWidget() or self):
                self.give_focus_back()
            self._card.hide()
            self._card.deleteLater()
            self._card = None
        if question and not self._card:
            if isinstance(question, Form):
                self._card = FormCard(question)
            else:
                self._card = ReadingCard(question) if isinstance(question, ReadingOffer) else SendingCard(question)
            self._layout.insertWidget(self._layout.indexOf(self.status), self._card)

    def mark(self, wanted: str, occurrence: int = 0) -> int:
        """Highlight `wanted` in the text, and return how far down the given occurrence is."""
        top = None
        for view in self.parts.views if wanted else ():
            if isinstance(view, TextPartView):
                view.unfold()
        for text in self.parts.texts:
            count = fold(text.toPlainText()).count(fold(wanted)) if wanted else 0
            within = text.mark(wanted, max(0, occurrence))
            if count and occurrence >= 0:
                top = text.mapTo(self, QPoint(0, within)).y()
            occurrence -= count
        return top or 0

    def show_voice(self) -> None:
        """Mark the sentence that is being read aloud."""
        voice = self._context.voice
        is_read = voice.reading_id == self.message.id
        if is_read or self._is_read_aloud:
            for text in self.parts.texts:
                text.mark(voice.spoken_text if is_read else "", -1)
        if is_read != self._is_read_aloud and self._read_button:
            icon, name = ("speaker-slash", tr("Stop reading")) if is_read else ("speaker-high", tr("Read aloud"))
            theme.set_icon(named(self._read_button, name, name), icon, "link" if is_read else "muted")
        self._is_read_aloud = is_read

    def _ending(self) -> str:
        message = self.message
        if unheard := message.unheard_characters:
            words = re.findall(r"[\w'’]+", message.text.rstrip()[:-unheard][-60:])[-4:]
            if not words:
                return tr("You interrupted this reply before it was read aloud.")
            return tr("You interrupted this reply after “{words}”. The model knows that.", words=" ".join(words))
        if error := self._session.errors.get(message.id):
            return explain(error)
        if message.status == "length":
            if message.stats.get("context_full"):
                return tr(
                    "Cut off: the model cannot keep more in mind. Continue makes room by leaving out early messages."
                )
            return tr("Cut off at the length limit, which is in Chat settings.")
        return _ENDINGS.get(message.status, "")

    def show_reading(self, *, is_unseen: bool, ends_summary: bool) -> None:
        """Show how the next reply's model will get this message."""
        pinned = tr("Pinned: the model keeps this word for word") if self.message.pinned else ""
        show_text(self._mark, tr("Left out: the model no longer sees this message") if is_unseen else pinned)
        if ends_summary and not self.divider:
            self.divider = SummaryDivider(self._open_summary)
            self._layout.addWidget(self.divider)
        if self.divider:
            self.divider.setVisible(ends_summary and bool(self.message.summary))
        self.parts.refresh_recall()

    def _open_summary(self) -> None:
        if summary := self.message.summary:
            SummarySheet(self, summary, partial(self._session.edit_summary, self.message))

    def _next_steps(self, is_last: bool) -> list[QWidget]:
        session = self._session
        message = self.message
        if self._is_typed:
            return [button(tr("Answer"), partial(session.regenerate, message), "quiet", "play")] if is_last else []
        again = partial(session.regenerate, message, message.model if self._is_compared else "")
        if isinstance(session.errors.get(message.id), LoadRefused):
            return [button(tr("Load anyway"), partial(again, anyway=True), "quiet", "warning")]
        if message.status == "done":
            return []
        if self._is_compared:
            return []
        if message.parts:
            return [button(tr("Continue"), partial(session.continue_reply, message), "quiet", "play")]
        return [button(tr("Try again"), again, "quiet", "play")]

    def _show_footer(self, turn: Turn, is_last: bool) -> None:
        empty(self._footer)
        session = self._session
        message = turn.message
        controls = version_controls(turn, session)
        self._read_button = None
        if not self._is_typed and (message.text or self._is_live):
            read = lambda: self._context.voice.toggle_reading(self.message)  # noqa: E731
            self._read_button = icon_button("speaker-high", tr("Read aloud"), read)
            controls.append(self._read_button)
            self._is_read_aloud = False
            self.show_voice()
        if self._is_live:
            self._footer.addLayout(row(*controls, STRETCH, gap=2))
            return
        controls += (
            copy_button(tr("Copy message"), lambda: self.message.text, copy if self._is_typed else copy_markdown),
            icon_button("pencil-simple", tr("Edit"), self.edit),
        )
        if not (self._is_typed or self._is_compared):
            controls.append(icon_button("arrows-clockwise", tr("Regenerate"), partial(session.regenerate, message)))
        controls += menu_button(tr("More"), self._menu), *self._next_steps(is_last)
        if self._is_typed:
            self._footer.addLayout(row(STRETCH, *controls, gap=2))
            return
        figures = [] if self._is_compared else [self._context.library.title_of(message.model), *speed_figures(message)]
        self._footer.addLayout(row(*controls, 8, grow(Elided(dotted(*figures), "small")), gap=2))

    def _menu(self) -> Entries:
        session = self._session
        titles = self._context.library.chat_titles
        others = [(title, partial(session.regenerate, self.message, name)) for name, title in titles.items()]
        remember = partial(self._context.navigator.memory_wanted.emit, self.message.text)
        return [
            *([] if session.is_temporary else [(tr("Remember this"), remember)]),
            (
                tr_context("a message", "Unpin") if self.message.pinned else tr("Pin, to keep it in mind"),
                partial(session.pin, self.message),
            ),
            SEPARATOR,
            (tr("Fork to a new chat from here"), partial(session.fork, self.message)),
            (tr("Answer again with"), others),
            SEPARATOR,
            (tr("Save as"), [] if self._is_typed else self._save_entries()),
            (tr("Show the plain text"), self.show_raw),
            (tr("Show the tokens"), self.show_tokens),
            SEPARATOR,
            (tr("Delete the message"), partial(session.delete_message, self.message)),
        ]

    def _save_entries(self) -> Entries:
        export = partial(self._context.export, self, self.message)
        tables = [
            (
                tr("CSV: the table with “{heading}”", heading=" · ".join(filter(None, rows[0]))[:_HEADING_CHARACTERS]),
                partial(self._context.text_views.save_table, self, rows),
            )
            for text in self.parts.texts
            for rows in tables_of(text.blocks)
        ]
        return [("Word…", partial(export, "docx")), ("PDF…", partial(export, "pdf")), *tables]

    def show_raw(self) -> None:
        message = self.message
        show_long_text(self, tr("Plain text"), "\n\n".join(filter(None, (message.reasoning, message.text))))

    def show_tokens(self) -> None:
        self._context.navigator.tokens_wanted.emit(self.message)

    def give_focus_back(self) -> None:
        self._context.navigator.page_wanted.emit(Page.CHAT)  # which gives the composer the focus

    def edit(self) -> None:
        if not self.editor:
            self.editor = MessageEditor(self.message, self._context)
            self.editor.ended.connect(self._end_edit)
            self._layout.insertWidget(self._layout.indexOf(self.status), self.editor)
            self.parts.hide_text(True)
            self._controls.hide()
            self._show_parts()
        self.editor.box.setFocus()

    def _show_parts(self) -> None:
        """The editor of a question shows its attachments itself. That of a reply leaves all but the text in view."""
        self.parts.setVisible(bool(self.message.parts) and not (self.editor and self._is_typed))

    def _end_edit(self) -> None:
        if editor := self.editor:
            self.editor = None
            self.parts.hide_text(False)
            self._controls.show()
            self._show_parts()
            self.give_focus_back()
            editor.hide()
            editor.deleteLater()
