"""Whether the window is listening or reading aloud, and starting and stopping that."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.app.voice.service import Voice
from inglenook.app.voice.words import Words
from inglenook.base.errors import Cancelled, explain
from inglenook.base.tasks import Task
from inglenook.chats.tree import StoredMessage
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier

if TYPE_CHECKING:
    from inglenook.app.voice.listener import Listener
    from inglenook.app.voice.narration import Narration

Mode = Literal["", "dictating", "conversing"]
Need = Literal["speech", "voice"]
_TICK_MS = 100


class VoiceState(QObject):
    changed = Signal()
    ticked = Signal()  # while anything is going on, for what is polled
    heard = Signal(object)  # Words
    models_wanted = Signal(str, object)  # a Need, and what to do once it is met

    def __init__(self, voice: Voice, session: ChatSession, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._voice = voice
        self._session = session
        self._jobs = jobs
        self._notifier = notifier
        self.mode: Mode = ""
        self.listener: Listener | None = None
        self.is_finishing = False  # the microphone is closed, and the last words are on their way
        self._afterwards: Callable[[], object] | None = None
        self._narration: Narration | None = None
        self.reading_id = 0  # of the message that is being read aloud
        self._newest_id = 0  # in a conversation, every reply after this one is read
        self._ticking = QTimer(self, interval=_TICK_MS)
        self._ticking.timeout.connect(self.ticked)
        self.changed.connect(self._tick_while_busy)
        session.opened.connect(self.stop)
        session.changed.connect(self._follow_chat)

    def _tick_while_busy(self) -> None:
        self._ticking.start() if self.mode or self.reading_id else self._ticking.stop()
        self.ticked.emit()

    @property
    def spoken_text(self) -> str:
        """The sentence that is being read, as the window shows it."""
        sentence = self._narration and self._narration.sentence
        return sentence.shown if sentence else ""

    def _lacks(self, needs: tuple[Need, ...], again: Callable[[], object]) -> bool:
        models = self._voice.models
        lacking = [need for need in needs if (models.lacks_voice if need == "voice" else not models.recogniser)]
        if lacking:
            self.models_wanted.emit(lacking[0], again)
        return bool(lacking)

    def toggle(self, mode: Mode) -> None:
        if self.mode:
            self.finish(None if mode == self.mode else partial(self.toggle, mode))
        elif not self._lacks(("speech", "voice") if mode == "conversing" else ("speech",), partial(self.toggle, mode)):
            self._listen(mode)

    def _listen(self, mode: Mode) -> None:
        def show(words: Words) -> None:
            if listener is self.listener:
                self.heard.emit(words)

        def tell(words: Words) -> None:
            self._jobs.post(partial(show, words))

        self.stop_reading()
        listener, run = self._voice.listener(tell, converses=mode == "conversing")
        self.mode, self.listener = mode, listener
        self._newest_id = max((turn.message.id for turn in self._session.turns), default=0)
        self._session.set_spoken(mode == "conversing", thinks=bool(self._session.chat.options.thinking))
        self._jobs.run(self, run, self._listened, failed=self._listened, replaces="listening")
        self.changed.emit()

    def finish(self, afterwards: Callable[[], object] | None = None) -> None:
        """Close the microphone. What it has heard still becomes words."""
        if self.listener:
            self._afterwards = afterwards
            self.is_finishing = True
            if self.mode == "conversing":
                self.stop_reading()
            self.listener.finish()
            self.changed.emit()

    def _listened(self, error: Exception | None) -> None:
        if self.mode == "conversing":
            self.stop_reading()
        afterwards = None if error else self._afterwards
        self.mode, self.listener, self.is_finishing, self._afterwards = "", None, False, None
        self._session.set_spoken(False)
        self.changed.emit()
        self._tell(error)
        if afterwards:
            afterwards()

    def _tell(self, error: Exception | None) -> None:
        if error and not isinstance(error, Cancelled):
            self._notifier.tell(explain(error))

    def fall_silent(self) -> None:
        """Stop reading and close the microphone, but keep the words that it has heard."""
        self.stop_reading()
        self.finish()

    def stop(self) -> None:
        self.stop_reading()
        if self.mode:
            self._jobs.cancel(self, "listening")
            self._listened(Cancelled())

    def _follow_chat(self) -> None:
        turns = self._session.turns
        if self.reading_id and all(turn.message.id != self.reading_id for turn in turns):
            self.stop_reading()
        if self.mode == "conversing" and not self.is_finishing and turns:
            last = turns[-1].message
            if last.role == "assistant" and last.id > self._newest_id:
                self._newest_id = last.id
                self._read(last, is_answer=True)

    def toggle_reading(self, message: StoredMessage) -> None:
        if message.id == self.reading_id:
            self.stop_reading()
        elif self.mode == "dictating":  # or the microphone would take the reply down
            self.finish(partial(self.toggle_reading, message))
        elif not self._lacks(("voice",), partial(self.toggle_reading, message)):
            self._read(message)

    def _read(self, message: StoredMessage, *, is_answer: bool = False) -> None:
        """A conversation's answer ends when it is spoken over, and the chat keeps how much was heard."""

        def source() -> tuple[str, bool]:
            is_whole = not reply or reply.ended.is_set()
            return (reply.message if reply else message).text, is_whole

        def read(task: Task) -> None:
            if listener:
                narration.run(task)
            else:
                with card:
                    narration.run(task)
            if keep_heard and narration.is_interrupted:
                if reply:
                    reply.stop()
                keep_heard(narration.heard_characters())

        def ended(error: Exception | None) -> None:
            if self._narration is narration:
                self._forget_reading()
            self._session.refresh()
            self._tell(error)

        self.stop_reading()
        reply = self._session.reply_of(message.id)
        listener = self.listener
        card = listener.card if listener else self._voice.speakers()
        narration = self._voice.narration(source, card, hurries=is_answer)
        keep_heard = self._session.heard_keeper(message.id) if is_answer else None
        if listener:
            listener.narration = narration
        self._narration, self.reading_id = narration, message.id
        self._jobs.run(self, read, ended, failed=ended)
        self.changed.emit()

    def stop_reading(self) -> None:
        if self._narration:
            self._narration.stop()
            self._forget_reading()

    def _forget_reading(self) -> None:
        self._narration, self.reading_id = None, 0
        self.changed.emit()
