"""A message that was sent during a reply, and waits for its end."""

from PySide6.QtWidgets import QFrame

from inglenook.base.i18n import tr
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.widgets.controls import Elided, button, grow, label, row, styled


class WaitingNote(QFrame):
    def __init__(self, session: ChatSession) -> None:
        super().__init__()
        self._session = session
        self._text = Elided()
        back = button(tr("Take back"), session.take_back_waiting, "quiet")
        lead = label(tr("Sent when this reply ends:"), "muted")
        styled(self, "chip").setLayout(row(lead, grow(self._text), back, pad=(12, 4, 4, 4)))
        self.hide()

    def refresh(self) -> None:
        waiting = self._session.waiting
        self.setVisible(bool(waiting))
        if waiting:
            names = ", ".join(one.name for one in waiting.attached)
            self._text.setText(" ".join(waiting.text[:300].split()) or names)
