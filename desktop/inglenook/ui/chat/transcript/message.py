"""One message, with its parts, its state and what can be done with it."""

from functools import partial

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QWidget

from inglenook.app.runtime.loader import LoadRefused
from inglenook.base.tasks import Progress
from inglenook.base.units import duration_text
from inglenook.chats.search import fold
from inglenook.chats.tree import StoredMessage, Turn
from inglenook.ui.chat.editor import MessageEditor
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.chat.parts.stack import PartStack
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    Entries,
    button,
    column,
    copy_button,
    empty,
    grow,
    icon_button,
    label,
    menu_button,
    progress_text,
    row,
    show_text,
)
from inglenook.ui.widgets.dialogs import show_long_text

_ENDINGS = {"stopped": "Stopped.", "interrupted": "This reply was interrupted.", "failed": "This reply failed."}


def _length(message: StoredMessage) -> int:
    return len(message.text) + len(message.reasoning)


def _figures(message: StoredMessage) -> str:
    stats = message.stats
    is_remote = " @ " in message.model
    figures = [message.model if is_remote else message.model.rpartition("/")[2]]
    if stats.get("decode_tps"):
        figures += f"{stats['decode_tps']:.1f} tokens/s", f"first token {duration_text(stats.get('ttft_s', 0))}"
    return " · ".join(filter(None, figures))


class MessageView(QWidget):
    def __init__(
        self,
        message: StoredMessage,
        edits: dict[int, str],
        session: ChatSession,
        text_views: TextViews,
        thumbnails: Thumbnails,
        library: LibraryState,
        navigator: Navigator,
    ) -> None:
        """`edits` keeps what is typed into an editor, for when the view is built again."""
        super().__init__()
        self._edits = edits
        self._session = session
        self._library = library
        self._navigator = navigator
        self.message = message
        self._is_typed = message.role == "user"
        self._shown: tuple[Turn, bool, bool] | None = None
        self._is_live = False
        self.parts = PartStack(text_views, thumbnails, session)
        self.editor: MessageEditor | None = None
        self.status = label(role="muted", wrap=True)
        self._left_out = label(role="small")
        self._footer = row(gap=0)
        self._layout = column(self._left_out, self.parts, self.status, self._footer, gap=4)
        self.setLayout(self._layout)
        for hidden in (self.status, self._left_out, self.parts):
            hidden.hide()
        if message.id in edits:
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
        self.parts.setVisible(bool(message.parts))
        if not self._is_live:
            show_text(self.status, self._ending(), "bad" if message.status == "failed" else "muted")
        else:
            is_quiet = message.parts and not progress
            show_text(self.status, "" if is_quiet else progress_text(progress or Progress("Starting")))

    def mark(self, wanted: str, occurrence: int = 0) -> int:
        """Highlight `wanted` in the text, and return how far down the given occurrence is."""
        top = None
        for text in self.parts.texts:
            count = fold(text.toPlainText()).count(fold(wanted)) if wanted else 0
            within = text.mark(wanted, max(0, occurrence))
            if count and occurrence >= 0:
                top = text.mapTo(self, QPoint(0, within)).y()
            occurrence -= count
        return top or 0

    def _ending(self) -> str:
        message = self.message
        if error := self._session.errors.get(message.id):
            return self._session.explain(error)
        if message.status == "length":
            if message.stats.get("context_full"):
                return "Cut off: the context is full. Continue leaves older turns out."
            return "Cut off at the length limit."
        return _ENDINGS.get(message.status, "")

    def mark_left_out(self, left_out: bool) -> None:
        show_text(self._left_out, "Left out: the model no longer sees this message" if left_out else "")

    def _next_steps(self, is_last: bool) -> list[QWidget]:
        session = self._session
        message = self.message
        if self._is_typed:
            return [button("Answer", partial(session.regenerate, message), "quiet", "play")] if is_last else []
        if isinstance(session.errors.get(message.id), LoadRefused):
            return [button("Load anyway", partial(session.regenerate, message, anyway=True), "quiet", "warning")]
        if message.status == "done":
            return []
        if message.parts:
            return [button("Continue", partial(session.continue_reply, message), "quiet", "play")]
        return [button("Try again", partial(session.regenerate, message), "quiet", "play")]

    def _show_footer(self, turn: Turn, is_last: bool) -> None:
        empty(self._footer)
        session = self._session
        message = turn.message
        controls: list[QWidget] = []
        if len(turn.versions) > 1:
            at = turn.versions.index(message.id)
            before = icon_button("caret-left", "Earlier version", partial(session.step, turn, -1), 14)
            after = icon_button("caret-right", "Later version", partial(session.step, turn, 1), 14)
            before.setEnabled(at > 0)
            after.setEnabled(at < len(turn.versions) - 1)
            controls += before, label(f"{at + 1}/{len(turn.versions)}", "small"), after
        if self._is_live:
            self._footer.addLayout(row(*controls, STRETCH, gap=2))
            return
        controls += (
            copy_button("Copy message", lambda: self.message.text),
            icon_button("pencil-simple", "Edit", self.edit),
        )
        if not self._is_typed:
            controls.append(icon_button("arrows-clockwise", "Regenerate", partial(session.regenerate, message)))
        controls += menu_button("More", self._menu), *self._next_steps(is_last)
        if self._is_typed:
            self._footer.addLayout(row(STRETCH, *controls, gap=2))
        else:
            self._footer.addLayout(row(*controls, 8, grow(Elided(_figures(message), "small")), gap=2))

    def _menu(self) -> Entries:
        others = [
            (title, partial(self._session.regenerate, self.message, name))
            for name, title in self._library.chat_titles.items()
        ]
        return [("Raw text", self.show_raw), ("Tokens", self.show_tokens), ("Answer again with", others)]

    def show_raw(self) -> None:
        message = self.message
        show_long_text(self, "Raw text", "\n\n".join(filter(None, (message.reasoning, message.text))))

    def show_tokens(self) -> None:
        self._navigator.tokens_wanted.emit(self.message)

    def edit(self) -> None:
        if not self.editor:
            self.editor = MessageEditor(self._session, self.message, self._edits)
            self.editor.ended.connect(self._end_edit)
            self._layout.insertWidget(self._layout.indexOf(self.status), self.editor)
            self.parts.hide_text(True)
        self.editor.box.setFocus()

    def _end_edit(self) -> None:
        if editor := self.editor:
            self.editor = None
            self.parts.hide_text(False)
            self._navigator.page_wanted.emit("Chat")  # which gives the composer the focus
            editor.hide()
            editor.deleteLater()
