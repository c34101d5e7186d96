"""A cited stretch of a recording, which plays from its place."""

from functools import partial

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from inglenook.app.voice.service import Voice
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.conversation.parts import Passage
from inglenook.conversation.recordings import time_of, time_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets.controls import STRETCH, Elided, button, column, copy, grow, label, named, row, show_text
from inglenook.ui.widgets.dialogs import Sheet


class RecordingSheet(Sheet):
    def __init__(self, parent: QWidget, passage: Passage, wording: str, voice: Voice, jobs: Jobs) -> None:
        super().__init__(parent, passage.title)
        self._jobs = jobs
        self._second = time_of(passage.text, wording) or passage.second or 0
        self._work = partial(voice.play_from, passage, self._second)
        self._is_playing = False
        self.text = named(QPlainTextEdit(passage.text, readOnly=True, tabChangesFocus=True), tr("The passage"))
        self.text.find(wording.partition("\n")[0])
        self._problem = label(role="bad", wrap=True)
        self._play = button("", self._toggle)
        head = column(Elided(passage.title, "heading"), Elided(passage.path, "small"), gap=2)
        close = button(tr("Close"), self.accept, "primary")
        buttons = row(self._play, button(tr("Copy the passage"), partial(copy, passage.text)), STRETCH, close)
        self.present([head, self._problem, grow(self.text)], buttons, 640, 420)
        self._toggle()

    def _toggle(self) -> None:
        if self._is_playing:
            self._jobs.cancel(self, "playing")
        else:
            self._jobs.run(self, self._work, self._ended, failed=self._ended, replaces="playing")
        self._show(None, is_playing=not self._is_playing)

    def _ended(self, error: Exception | None) -> None:
        self._show(error, is_playing=False)

    def _show(self, error: Exception | None, *, is_playing: bool) -> None:
        self._is_playing = is_playing
        show_text(self._problem, explain(error) if error else "")
        self._play.setText(tr("Stop") if is_playing else tr("Play from {time}", time=time_text(self._second)))

    def done(self, result: int) -> None:
        self._jobs.cancel(self, "playing")
        super().done(result)
