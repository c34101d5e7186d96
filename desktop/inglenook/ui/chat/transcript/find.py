"""Finding text in the open chat."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFrame

from inglenook.base.folding import fold
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.ui.chat.transcript.view import Transcript
from inglenook.ui.jobs import Jobs
from inglenook.ui.navigation import Navigator, Page
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.widgets.controls import grow, icon_button, label, line_edit, row, styled

_MAX_IN_A_MESSAGE = 500


class FindBar(QFrame):
    def __init__(self, session: ChatSession, transcript: Transcript, jobs: Jobs, navigator: Navigator) -> None:
        super().__init__()
        self._session = session
        self._transcript = transcript
        self._jobs = jobs
        self._navigator = navigator
        self._places: list[tuple[int, int]] = []  # a message, and which occurrence in it
        self._at = 0
        self.field = line_edit(tr("Find in this chat"))
        self.count = label(role="small")
        steps = (
            icon_button("caret-up", tr("Previous match"), lambda: self.step(-1)),
            icon_button("caret-down", tr("Next match"), lambda: self.step(1)),
        )
        styled(self, "bar").setLayout(
            row(grow(self.field), self.count, *steps, icon_button("x", tr("Close Find"), self.end), pad=(12, 6, 12, 6))
        )
        self.field.textChanged.connect(lambda _: self._search())
        self.field.returnPressed.connect(self._step_by_key)
        session.opened.connect(self._close)
        session.changed.connect(self._search_again)
        self.hide()

    def begin(self) -> None:
        self.show()
        self.field.setFocus()
        self.field.selectAll()
        self._search()

    def end(self) -> None:
        self._navigator.page_wanted.emit(Page.CHAT)
        self._close()

    def _close(self) -> None:
        self._jobs.cancel(self, "find")
        self._transcript.unmark()
        self.hide()

    def _search_again(self) -> None:
        if self.isVisible():
            self._search(moves=False)

    def _search(self, *, moves: bool = True) -> None:
        """When the chat has changed and not the words, the count follows and the view stays where it is."""
        needle = fold(self.field.text())
        messages = [turn.message for turn in self._session.turns]

        def work(_: Task) -> list[tuple[int, int]]:
            counts = ((one.id, fold(one.text).count(needle)) for one in messages if needle)
            return [(one, number) for one, count in counts for number in range(min(count, _MAX_IN_A_MESSAGE))]

        def show(places: list[tuple[int, int]]) -> None:
            old = self._places[self._at] if self._places else None
            self._places = places
            self._at = places.index(old) if not moves and old and old in places else 0
            if moves:
                self.step(0)
            elif old not in places:
                self._transcript.unmark()
            self._show_count()

        self._jobs.run(self, work, show, replaces="find")

    def _show_count(self) -> None:
        nothing = tr("No match") if self.field.text() else ""
        self.count.setText(
            tr("{number} of {total}", number=self._at + 1, total=len(self._places)) if self._places else nothing
        )

    def _step_by_key(self) -> None:
        self.step(-1 if QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def step(self, by: int) -> None:
        if not self._places:
            self._transcript.unmark()
            return
        self._at = (self._at + by) % len(self._places)
        self._show_count()
        message_id, occurrence = self._places[self._at]
        self._transcript.reveal(message_id, self.field.text(), occurrence)
