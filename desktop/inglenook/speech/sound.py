"""Sound as it passes between processes: one channel of 32-bit floats."""

from dataclasses import dataclass

RATE = 16_000  # what recognisers and the voice activity detector take
SAMPLE_BYTES = 4
FRAME_SAMPLES = 512  # the detector judges this many at a time
FRAME_S = FRAME_SAMPLES / RATE


@dataclass(frozen=True)
class Sound:
    samples: bytes
    rate: int = RATE

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_BYTES / self.rate

    def at_rate(self, rate: int) -> "Sound":
        if rate == self.rate or not self.samples:
            return self
        import miniaudio

        floats = miniaudio.SampleFormat.FLOAT32
        return Sound(bytes(miniaudio.convert_frames(floats, 1, self.rate, self.samples, floats, 1, rate)), rate)


@dataclass(frozen=True)
class Frame:
    samples: bytes
    speech: float  # the probability that someone speaks in it
