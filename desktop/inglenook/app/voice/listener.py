"""Turning the microphone's sound into words as they are spoken, and hearing when a turn has ended."""

import re
import threading
from collections import deque
from collections.abc import Callable

from inglenook.app.voice.card import SoundCard
from inglenook.app.voice.narration import Narration
from inglenook.app.voice.words import Words
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.speech.phrases import SHORT_PAUSE_S, Phrase, PhraseCutter
from inglenook.speech.sound import FRAME_S
from inglenook.speech.sound_card import Opener, Report

_LONG_PAUSE_S = 1.5  # it ends a phrase, and in a conversation any turn
_END_OF_TURN_S = 0.6  # after words that sound finished
_LONG_PHRASE_S = 12
_DRAFT_EVERY_S = 1  # of speech, while dictating
_MUTE_AFTER_S = 6
_POLL_S = 0.05
_UNFINISHED = re.compile(
    r"(?i)(?:[,，、…-]|\.\.\.|\b(?:and|or|but|so|because|if|the|a|an|my|of|to|with|um|uh|is|und|oder|aber|y|pero)\.?)$"
)
_MUTE = tr("The microphone gives no sound. Check that it is not muted, and that Inglenook may use it.")


class Listener:
    """Its sound is held in memory until its words are known, and goes nowhere else."""

    def __init__(
        self, opener: Opener, recognise: Callable[[Phrase], str], tell: Callable[[Words], None], *, converses: bool
    ) -> None:
        self.card = SoundCard(opener, plays=converses, hear=self.hear)
        self._recognise = recognise
        self._tell = tell
        self._converses = converses
        self._changed = threading.Condition()  # guards the cutter, `_ended` and `_is_finishing`
        self._cutter = PhraseCutter(_LONG_PAUSE_S, _LONG_PHRASE_S)
        self._ended: deque[Phrase] = deque()
        self._is_finishing = False
        self._known: tuple[Phrase | None, str] = None, ""  # the phrase that was recognised last
        self._turn_text = ""  # the last settled words, until their turn ends
        self._mute_s: float | None = 0  # None once there has been any sound
        self.narration: Narration | None = None  # speaking over it stops it
        self.is_open = False
        self.level = 0.0

    @property
    def advice(self) -> str:
        """macOS gives silence, and no error, to a program that may not use the microphone."""
        return _MUTE if (self._mute_s or 0) > _MUTE_AFTER_S else ""

    def hear(self, report: Report) -> None:
        heard_s = len(report.frames) * FRAME_S
        self.is_open = True
        self.level = report.peak
        self._mute_s = None if report.peak or self._mute_s is None else self._mute_s + heard_s
        with self._changed:
            if not self._is_finishing:
                self._ended += filter(None, map(self._cutter.take, report.frames))
            is_spoken_over = self._cutter.has_speech and not self._cutter.pause_s
            self._changed.notify()
        if is_spoken_over and (narration := self.narration) and narration.has_begun:
            narration.interrupt()

    def finish(self) -> None:
        """Close the microphone. `run` ends once the last words are out."""
        self.card.close()
        with self._changed:
            self._is_finishing = True
            self._ended += filter(None, [self._cutter.end()])
            self._changed.notify()

    def _text_of(self, phrase: Phrase) -> str:
        if phrase != self._known[0]:
            self._known = phrase, self._recognise(phrase)
        return self._known[1]

    def _is_draft_due(self, phrase: Phrase) -> bool:
        """In a conversation, a draft in mid-speech would delay the recognition of the turn's end."""
        known = self._known[0]
        if self._cutter.pause_s >= SHORT_PAUSE_S:
            return phrase != known
        return not self._converses and phrase.end_s - max(phrase.start_s, known.end_s if known else 0) >= _DRAFT_EVERY_S

    def _is_turn_over(self, text: str) -> bool:
        needed_s = _LONG_PAUSE_S if _UNFINISHED.search(text) else _END_OF_TURN_S
        return self._converses and bool(text) and not self._is_finishing and self._cutter.pause_s >= needed_s

    def step(self) -> bool:
        """Do the next thing that is due. False if nothing is."""
        with self._changed:
            phrase = self._cutter.so_far()
            if phrase and phrase == self._known[0] and self._is_turn_over(self._known[1]):
                self._ended += filter(None, [self._cutter.end()])
            ended = self._ended.popleft() if self._ended else None
            is_draft_due = phrase and self._is_draft_due(phrase)
            is_turn_over = not phrase and self._is_turn_over(self._turn_text)
        if ended:
            text = self._text_of(ended)
            self._turn_text = text or self._turn_text
            self._tell(Words(text, is_settled=True))
        elif phrase and is_draft_due:
            self._tell(Words(self._text_of(phrase), is_settled=False))
        elif is_turn_over:
            self._turn_text = ""
            self._tell(Words("", is_settled=True, ends_turn=True))
        return bool(ended or is_draft_due or is_turn_over)

    def run(self, prepare: Callable[[], None], task: Task) -> None:
        """`prepare` loads the models, while the microphone is already open."""
        with self.card, task.interrupting(self.card.close):
            prepare()
            while not (self._is_finishing and not self._ended):
                task.check()
                if not self.step():
                    self._check_card()
                    with self._changed:
                        self._changed.wait(_POLL_S)

    def _check_card(self) -> None:
        """What was said before a device was lost still becomes words."""
        try:
            self.card.check()
        except Exception:
            self.finish()
            while self.step():
                pass
            raise
