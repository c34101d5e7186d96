"""The line on a recording's chip that shows it being transcribed. The work lasts as long as the chip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from inglenook.app.voice.speech_models import NoSpeechModel
from inglenook.app.voice.transcripts import Transcripts
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.conversation.parts import FilePart
from inglenook.conversation.recordings import time_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.voice.state import VoiceState
from inglenook.ui.widgets.controls import STRETCH, Bar, button, column, label, row, show_text


@dataclass(frozen=True)
class Recordings:
    """What the chip of a recording needs."""

    transcripts: Transcripts
    voice: VoiceState
    session: ChatSession
    jobs: Jobs

    def forget(self, file: FilePart) -> None:
        self.jobs.run(self.jobs, lambda _: self.transcripts.forget(Path(file.path)))


class TranscribingProgress(QWidget):
    def __init__(self, file: FilePart, recordings: Recordings, on_read: Callable[[FilePart], object]) -> None:
        super().__init__()
        self._recordings = recordings
        self._work = partial(recordings.transcripts.attachment, file, resumes=not recordings.session.is_temporary)
        self._on_read = on_read
        self.task = Task()
        self.text = label(role="small", wrap=True)
        self._bar = Bar(tr("Transcribed of {name}", name=file.name))
        self._again = button(tr("Try again"), self._start, "quiet")
        self.setLayout(column(self._bar, self.text, row(self._again, STRETCH), gap=4, pad=(6, 2, 6, 2)))
        self._start()

    def _start(self) -> None:
        self._again.hide()
        self._bar.show()
        show_text(self.text, tr("Opening the recording…"), "small")
        self.task = self._recordings.jobs.run(self, self._work, self._on_read, failed=self._fail, progress=self._show)
        self.destroyed.connect(self.task.cancel)

    def _show(self, progress: Progress) -> None:
        if progress.stage is Stage.TRANSCRIBING:
            self._bar.show_fraction(progress.fraction)
            done, total = time_text(progress.done), time_text(max(progress.done, progress.total))
            self.text.setText(tr("Transcribing: {done} of {total}", done=done, total=total))

    def _fail(self, error: Exception) -> None:
        self._bar.hide()
        self._again.show()
        if isinstance(error, NoSpeechModel):
            self.text.setText(tr("It needs a speech model."))
            self._recordings.voice.models_wanted.emit("speech", lambda: self._start() if isValid(self) else None)
        else:
            show_text(self.text, explain(error), "caution")
