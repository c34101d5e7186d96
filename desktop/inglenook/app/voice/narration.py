"""Reading a text aloud, sentence by sentence, while it is still being written."""

import threading
from collections.abc import Callable

from inglenook.app.voice.card import SoundCard
from inglenook.app.voice.script import Script, Sentence, characters_through, language_sample
from inglenook.base.tasks import Task
from inglenook.speech.sound import Sound

Source = Callable[[], tuple[str, bool]]  # the Markdown so far, and whether that is all
Say = Callable[[str, str], Sound]  # given a sentence, and the text around it, which tells its language
_POLL_S = 0.015
_CLIPS_AHEAD = 2


class Narration:
    def __init__(self, source: Source, card: SoundCard, say: Say, *, hurries: bool) -> None:
        """One that `hurries` begins before its first sentence is whole."""
        self._source = source
        self._card = card
        self._say = say
        self._script = Script(hurries=hurries)
        self._clips: tuple[tuple[int, Sentence], ...] = ()  # by their numbers at the card
        self._lock = threading.Lock()  # so that no clip is queued after the hush
        self._stopped_at: float | None = None
        self.is_over = False
        self.is_interrupted = False  # the user has spoken over it

    @property
    def has_begun(self) -> bool:
        return bool(self._clips)

    @property
    def is_stopped(self) -> bool:
        return self._stopped_at is not None

    @property
    def sentence(self) -> Sentence | None:
        """The one that is being spoken."""
        number = int(self._card.position)
        return None if self.is_over or self.is_stopped else dict(self._clips).get(number)

    def stop(self) -> None:
        with self._lock:
            if not (self.is_over or self.is_stopped):
                self._stopped_at = self._card.position
                self._card.hush()

    def interrupt(self) -> None:
        self.is_interrupted |= not (self.is_over or self.is_stopped)
        self.stop()

    def heard_characters(self) -> int:
        """Say how much of the Markdown had been spoken when it was stopped."""
        heard = []
        for number, sentence in self._clips:
            share = max(0, min(1, (self._stopped_at or 0) - number))
            start = sentence.shown[: round(share * len(sentence.shown))]
            heard.append(start.rpartition(" ")[0] if share < 1 and " " in sentence.shown else start)
        return characters_through(self._source()[0], heard)

    def _step(self) -> bool:
        """Speak on if there is room. False once all has been heard."""
        text, is_whole = self._source()
        waiting = sum(number + 1 > self._card.position for number, _ in self._clips[-_CLIPS_AHEAD:])
        if waiting == _CLIPS_AHEAD:
            return True
        sentences = self._script.sentences(text, is_whole=is_whole)
        if len(sentences) <= len(self._clips):
            return bool(waiting) or not is_whole
        sentence = sentences[len(self._clips)]
        sound = self._say(sentence.spoken, language_sample(sentences, len(self._clips)))
        with self._lock:
            if not self.is_stopped:
                self._clips += ((self._card.play(sound), sentence),)
        return True

    def run(self, task: Task) -> None:
        with task.interrupting(self.stop):
            try:
                while not self.is_stopped and self._step():
                    self._card.check()
                    task.sleep(_POLL_S)
            finally:
                self.is_over = True
