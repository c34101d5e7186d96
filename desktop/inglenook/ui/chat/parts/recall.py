"""Above a reply: what was recalled for it from turns that had left the context."""

from collections.abc import Callable, Sequence

from inglenook.base.i18n import tr, tr_plural
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.parts import Part
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, button, column, empty, frame, label, no_mnemonic, row


class RecallView(PartView):
    def __init__(
        self,
        part: Part,
        context: PartContext,
        text_views: TextViews,
        recalled: Callable[[], Sequence[tuple[StoredMessage, str]]],
    ) -> None:
        super().__init__(part, context, text_views)
        self._recalled = recalled
        self._shown: Sequence[str] | None = None
        self.fold = button("", self._toggle, "quiet")
        self._lines = column(gap=4, pad=(12, 2, 0, 2))
        self._box = frame(self._lines, "thought")
        self.setLayout(column(row(self.fold, STRETCH), self._box, gap=4))
        self._show_open(False)

    def _toggle(self) -> None:
        self._show_open(self._box.isHidden())

    def _show_open(self, is_open: bool) -> None:
        self._box.setVisible(is_open)
        theme.set_icon(self.fold, "caret-down" if is_open else "caret-right", size=12)

    def refresh(self) -> None:
        """One of its messages may have been deleted."""
        recalled = self._recalled()
        lines = [
            tr("You: {text}", text=text) if message.role == "user" else tr("The model: {text}", text=text)
            for message, text in recalled
        ]
        if lines == self._shown:
            return
        self._shown = lines
        count = len({message.uid for message, _ in recalled})
        title = tr_plural("Recalled {count} earlier message", "Recalled {count} earlier messages", count)
        self.fold.setText(no_mnemonic(title))
        self.fold.setVisible(bool(lines))
        empty(self._lines)
        for line in lines:
            self._lines.addWidget(label(line, "muted", wrap=True))
