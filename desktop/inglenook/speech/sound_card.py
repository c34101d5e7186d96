"""The child that has the microphone and the speakers. Ending it closes both, and a busy window cannot stall it."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.speech.devices import Exchange
from inglenook.speech.sound import RATE, Frame, Sound

Opener = Callable[[Exchange, int, bool, bool], object]
_PLAYING_RATE = 24_000  # with the microphone open it is RATE, so that the echo can be matched sample by sample
_LOST_AFTER_S = 4

_cards: list["_Card"] = []  # the one of this child


@dataclass(frozen=True)
class Clip:
    number: int  # counted up from 1
    sound: Sound


@dataclass(frozen=True)
class Report:
    frames: list[Frame]  # what the microphone has heard since the last report, without the echo
    position: float  # 3.25 is a quarter into clip 3
    peak: float  # of the microphone


class _Card:
    def __init__(self, opener: Opener, listens: bool, plays: bool) -> None:
        self._rate = RATE if listens else _PLAYING_RATE
        self._lock = threading.Lock()  # guards `_clips` and `_played_bytes`
        self._clips: deque[Clip] = deque()
        self._played_bytes = 0  # of the first clip
        self._position = 0.0
        self._periods: queue.SimpleQueue[tuple[bytes, bytes]] = queue.SimpleQueue()
        self._microphone = _Microphone(cancels_echo=plays) if listens else None
        self._device = opener(self._exchange, self._rate, listens, plays)

    def _exchange(self, heard: bytes) -> bytes:
        played = b""
        with self._lock:
            while self._clips and len(played) < len(heard):
                clip = self._clips[0]
                more = clip.sound.samples[self._played_bytes : self._played_bytes + len(heard) - len(played)]
                played += more
                self._played_bytes += len(more)
                if self._played_bytes < len(clip.sound.samples):
                    self._position = clip.number + self._played_bytes / len(clip.sound.samples)
                else:
                    self._position = clip.number + 1
                    self._played_bytes = 0
                    self._clips.popleft()
        played = played.ljust(len(heard), b"\0")
        self._periods.put((heard, played))
        return played

    def report(self, clips: Sequence[Clip], hush: bool) -> Report:
        converted = [Clip(clip.number, clip.sound.at_rate(self._rate)) for clip in clips]
        with self._lock:
            if hush:
                self._clips.clear()
                self._played_bytes = 0
            self._clips += converted
        try:
            periods = [self._periods.get(timeout=_LOST_AFTER_S)]
        except queue.Empty:
            raise UserError(tr("The microphone or the speakers have stopped. Plug them in, and try again.")) from None
        periods += [self._periods.get() for _ in range(self._periods.qsize())]
        heard, played = map(b"".join, zip(*periods, strict=True))
        frames, peak = self._microphone.take(heard, played) if self._microphone else ([], 0)
        return Report(frames, self._position, peak)


class _Microphone:
    def __init__(self, *, cancels_echo: bool) -> None:
        from inglenook.speech.activity import ActivityDetector
        from inglenook.speech.echo import EchoCanceller

        self._canceller = EchoCanceller() if cancels_echo else None
        self._detector = ActivityDetector()

    def take(self, heard: bytes, played: bytes) -> tuple[list[Frame], float]:
        """Return its frames, and its peak."""
        cleaned = self._canceller.cleaned(heard, played) if self._canceller else heard
        return self._detector.frames(cleaned), max(map(abs, memoryview(heard).cast("f")), default=0)


def open_card(opener: Opener, listens: bool, plays: bool) -> None:
    _cards.append(_Card(opener, listens, plays))


def report(clips: Sequence[Clip], hush: bool) -> Report:
    """Drop what is queued if told to `hush`, queue these, and wait for the device's next period."""
    return _cards[0].report(clips, hush)
