"""Cutting sound into phrases at its pauses. Silence and noise belong to none, so no recogniser gets to invent words."""

from dataclasses import dataclass

from inglenook.speech.sound import FRAME_S, Frame, Sound

SHORT_PAUSE_S = 0.19  # as between two clauses
_STARTS_AT = 0.5
_GOES_ON_AT = 0.3
_LEAD_FRAMES = 12  # before the detector fires, since a word may begin softly
_TAIL_FRAMES = round(SHORT_PAUSE_S / FRAME_S)
_LEAST_SPOKEN_FRAMES = 6  # fewer are a click or a cough
_MOST_FRAMES = round(28 / FRAME_S)  # Whisper hears 30 s at a time
_CUT_WITHIN_FRAMES = round(6 / FRAME_S)


@dataclass(frozen=True)
class Phrase:
    start_s: float
    sound: Sound

    @property
    def end_s(self) -> float:
        return self.start_s + self.sound.seconds


class PhraseCutter:
    """A phrase ends at a pause of `long_pause_s`, or at any short one once it has lasted `long_phrase_s`."""

    def __init__(self, long_pause_s: float, long_phrase_s: float, start_s: float = 0) -> None:
        self._long_pause_s = long_pause_s
        self._long_phrase_s = long_phrase_s
        self._start_s = start_s  # of the first frame that is held
        self._frames: list[Frame] = []
        self._spoken_frames = 0
        self._pause_frames = 0

    @property
    def has_speech(self) -> bool:
        return self._spoken_frames >= _LEAST_SPOKEN_FRAMES

    @property
    def pause_s(self) -> float:
        """How long nobody has spoken."""
        return self._pause_frames * FRAME_S

    @property
    def _length(self) -> int:
        return len(self._frames) - max(0, self._pause_frames - _TAIL_FRAMES)

    def _phrase(self, length: int) -> Phrase | None:
        if not self.has_speech:
            return None
        return Phrase(self._start_s, Sound(b"".join(frame.samples for frame in self._frames[:length])))

    def _drop(self, count: int) -> None:
        del self._frames[:count]
        self._start_s += count * FRAME_S

    def so_far(self) -> Phrase | None:
        """After a short pause this is the very phrase that a long one will end, so it can be recognised early."""
        return self._phrase(self._length)

    def end(self) -> Phrase | None:
        phrase = self.so_far()
        if self._spoken_frames:
            self._drop(self._length)
        self._spoken_frames = 0
        return phrase

    def _cut_at_the_quietest(self) -> Phrase | None:
        length = min(range(_MOST_FRAMES - _CUT_WITHIN_FRAMES, _MOST_FRAMES), key=lambda at: self._frames[at].speech)
        phrase = self._phrase(length)
        self._drop(length)
        self._spoken_frames = sum(frame.speech >= _GOES_ON_AT for frame in self._frames)
        return phrase

    def take(self, frame: Frame) -> Phrase | None:
        """Return the phrase that ends with this frame, if one does."""
        self._frames.append(frame)
        if frame.speech >= (_GOES_ON_AT if self._spoken_frames and not self._pause_frames else _STARTS_AT):
            self._spoken_frames += 1
            self._pause_frames = 0
        else:
            self._pause_frames += 1
        if not self._spoken_frames:
            self._drop(max(0, len(self._frames) - _LEAD_FRAMES))
            return None
        ends_soon = not self.has_speech or len(self._frames) * FRAME_S >= self._long_phrase_s
        if self.pause_s >= (SHORT_PAUSE_S if ends_soon else self._long_pause_s):
            return self.end()
        return self._cut_at_the_quietest() if len(self._frames) >= _MOST_FRAMES else None
