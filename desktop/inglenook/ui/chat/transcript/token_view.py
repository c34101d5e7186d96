"""A message token by token, and for a reply, how sure the model was of each."""

import bisect
import codecs
import math

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit, QTreeWidgetItem, QWidget

from inglenook.app.chat.tokens import TokenInspector, text_with
from inglenook.base.errors import explain
from inglenook.base.i18n import joined, shown, tr, tr_plural
from inglenook.base.units import percent_text
from inglenook.chats.tree import Draft, StoredMessage
from inglenook.inference.events import Token
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, button, copy, grow, label, progress_text, row, table
from inglenook.ui.widgets.dialogs import Sheet, text_box

_MAX_SHOWN = 10_000
_COLOURS = ("blue", "teal", "violet", "amber")


def _shade(chance: float) -> str:
    if chance > 0.6:
        return "good"
    return "amber" if chance > 0.2 else "bad"


def _spelt(token: Token) -> str:
    text = token.piece.decode(errors="backslashreplace").replace(" ", "␣").replace("\n", "↵").replace("\t", "⇥")
    return shown(tr("(end of the reply)")) if token.ends_reply else text


class TokenView(Sheet):
    def __init__(
        self,
        message: StoredMessage,
        token_inspector: TokenInspector,
        session: ChatSession,
        library: LibraryState,
        jobs: Jobs,
        parent: QWidget,
    ) -> None:
        super().__init__(parent, tr("Tokens"))
        self._message = message
        self._token_inspector = token_inspector
        self._session = session
        self._jobs = jobs
        self._model = message.model if library.named(message.model) else session.model
        self.tokens: list[Token] = []
        self._ends: list[int] = []
        self._at = 0
        self._has_logprobs = False
        self.note = label(tr("Reading…"), "muted", wrap=True)
        self.box = text_box(tr("Tokens"))
        self.box.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.box.cursorPositionChanged.connect(self._moved)
        self.choices = table(tr("Alternatives"), (tr("Token"), tr("Id"), tr("Chance")))
        self.choices.setFixedWidth(280)
        self.choices.itemActivated.connect(self._branch)
        self.logprobs = button(tr("Show probabilities"), self._ask_logprobs)
        self.branch = button(tr("Continue from this token"), self._branch)
        ids = button(tr("Copy ids"), lambda: copy(str([token.id for token in self.tokens])))
        buttons = row(self.logprobs, ids, STRETCH, self.branch, button(tr("Close"), self.accept, "primary"))
        self.present([self.note, grow(row(grow(self.box), self.choices))], buttons, 860, 540)
        self.logprobs.setVisible(message.role != "user")
        self.branch.hide()
        self._ask(logprobs=False)

    def _ask_logprobs(self) -> None:
        self.logprobs.setEnabled(False)
        self._ask(logprobs=True)

    def _ask(self, *, logprobs: bool) -> None:
        chat_id = self._session.chat.id
        message = self._message
        task = self._jobs.run(
            self,
            lambda task: (
                self._token_inspector.logprobs(self._model, chat_id, message, task)
                if logprobs
                else self._token_inspector.tokens(self._model, message, task)
            ),
            lambda tokens: self._show(tokens, logprobs),
            failed=lambda error: self.note.setText(explain(error)),
            progress=lambda progress: self.note.setText(progress_text(progress)),
            replaces="tokens",
        )
        self.finished.connect(lambda _: task.cancel())

    def _show(self, tokens: list[Token], has_logprobs: bool) -> None:
        self.tokens = tokens
        self._ends = []
        self._has_logprobs = has_logprobs
        self.box.clear()
        cursor = QTextCursor(self.box.document())
        form = QTextCharFormat()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        cursor.beginEditBlock()
        for number, token in enumerate(tokens[:_MAX_SHOWN]):
            chance = math.exp(token.logprob)
            shade = _shade(chance) if has_logprobs else _COLOURS[number % len(_COLOURS)]
            form.setBackground(theme.colour(shade, 0.3 - 0.1 * (number % 2) * has_logprobs))
            # A token that holds only the start of a character is drawn as a dot.
            cursor.insertText(
                "∎" if token.ends_reply else decoder.decode(token.piece).replace("\n", "↵\n") or "·", form
            )
            self._ends.append(cursor.position())
        cursor.endEditBlock()
        counted = tr_plural("{count} token.", "{count} tokens.", len(tokens))
        if len(tokens) > _MAX_SHOWN:
            counted = tr_plural(
                "{count} token, of which the first {limit} are shown.",
                "{count} tokens, of which the first {limit} are shown.",
                len(tokens),
                limit=_MAX_SHOWN,
            )
        hint = (
            tr("Green tokens were likely (over 60%), and red ones not (under 20%). Choose one to see the alternatives.")
            if has_logprobs
            else tr("Choose one to see its id.")
        )
        self.note.setText(joined(" ", (counted, hint)))
        self.branch.setVisible(has_logprobs)
        self.choices.setColumnHidden(2, not has_logprobs)
        self.box.moveCursor(QTextCursor.MoveOperation.Start)
        self.box.setFocus()
        self._moved()

    def _options(self) -> list[Token]:
        token = self.tokens[self._at]
        if not self._has_logprobs:
            return self.tokens[max(0, self._at - 3) : self._at + 10]
        return [*token.alternatives, *([] if any(one.id == token.id for one in token.alternatives) else [token])]

    def _moved(self) -> None:
        if not self._ends:
            return
        self._at = at = min(bisect.bisect_right(self._ends, self.box.textCursor().position()), len(self._ends) - 1)
        mark = QTextEdit.ExtraSelection()
        cursor = QTextCursor(self.box.document())
        cursor.setPosition(self._ends[at - 1] if at else 0)
        cursor.setPosition(self._ends[at], QTextCursor.MoveMode.KeepAnchor)
        mark.cursor = cursor
        mark.format.setBackground(theme.colour("accent"))
        mark.format.setForeground(theme.colour("white"))
        self.box.setExtraSelections([mark])
        self.choices.clear()
        for one in self._options():
            self.choices.addTopLevelItem(
                item := QTreeWidgetItem([_spelt(one), str(one.id), shown(percent_text(math.exp(one.logprob), 1))])
            )
            if one is self.tokens[at] or (self._has_logprobs and one.id == self.tokens[at].id):
                self.choices.setCurrentItem(item)

    def _branch(self) -> None:
        if self._has_logprobs and self.tokens:
            choice = self._options()[self.choices.currentIndex().row()]
            text = text_with(self.tokens, self._at, choice)
            if choice.ends_reply:
                self._session.edit(self._message, Draft(text), failed=lambda: None)
            else:
                self._session.continue_reply(self._message.with_text(text))
            self.accept()
