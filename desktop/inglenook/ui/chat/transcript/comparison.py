"""Two answers to one question, side by side. Once the chat goes on, they are ordinary versions."""

from functools import partial

from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress
from inglenook.chats.tree import StoredMessage, Turn
from inglenook.ui.chat.transcript.context import MessageContext
from inglenook.ui.chat.transcript.figures import compared_figures
from inglenook.ui.chat.transcript.message import MessageView
from inglenook.ui.chat.transcript.versions import version_controls
from inglenook.ui.widgets.controls import STRETCH, Elided, button, column, empty, grow, label, named, row, styled


class AnswerCard(QFrame):
    def __init__(self, message: StoredMessage, context: MessageContext) -> None:
        super().__init__()
        title = context.library.title_of(message.model)
        self.view = MessageView(message, context, is_compared=True)
        self.figures = label(role="small", wrap=True)
        self._go_on = button(tr("Continue with this answer"), partial(context.session.go_on_from, message))
        self._go_on.setAccessibleDescription(title)
        self._chosen = label(tr("The chat continues from here"), "flag")
        heading = column(named(Elided(title, "strong"), title, title), self.figures, gap=2)
        foot = row(self._go_on, self._chosen, STRETCH)
        self.setLayout(column(heading, self.view, STRETCH, foot, pad=(14, 12, 14, 12)))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # so that both are as wide

    def show_choice(self, *, is_selected: bool, is_comparing: bool) -> None:
        is_settled = is_selected and not is_comparing
        if is_settled and self._go_on.hasFocus():
            self.view.give_focus_back()
        styled(self, "pick" if is_selected else "card")
        self._go_on.setVisible(not is_settled)
        self._chosen.setVisible(is_settled)

    def show_message(self, message: StoredMessage, progress: Progress | None) -> None:
        self.view.show_message(message, progress)
        self.figures.setText(compared_figures(message))


class ComparisonView(QWidget):
    def __init__(self, turn: Turn, context: MessageContext) -> None:
        super().__init__()
        self._session = context.session
        self.cards = {message.id: AnswerCard(message, context) for message in turn.compared}
        self._versions = row(gap=2)
        self.setLayout(column(row(*map(grow, self.cards.values()), gap=12), self._versions, gap=4))

    def show_turn(self, turn: Turn) -> None:
        live = self._session.live_message_ids
        empty(self._versions)
        if len(turn.versions) > len(turn.compared):
            self._versions.addLayout(row(*version_controls(turn, self._session), STRETCH, gap=2))
        for message in turn.compared:
            card = self.cards[message.id]
            card.view.show_turn(Turn(message, (message.id,)), is_live=message.id in live, is_last=True)
            card.figures.setText(compared_figures(message))
            card.show_choice(is_selected=message.id == turn.message.id, is_comparing=bool(self._session.rival))
