"""Taking the speakers' sound out of the microphone's, with WebRTC's echo canceller. It runs in a child."""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from pywebrtc_audio import AudioProcessor

from inglenook.speech.sound import RATE, SAMPLE_BYTES

_BLOCK_SAMPLES = RATE // 100  # the canceller takes 10 ms at a time
_LONGEST_ECHO_BLOCKS = 60
_GAIN_BLOCKS = 300
_LEAST_GAIN_BLOCKS = 100
_AUDIBLE = 0.01
_ABOVE_ECHO = 4


def _loudness(samples: NDArray[np.float32]) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


class EchoCanceller:
    """WebRTC also mutes the first words of whoever speaks over the speakers, even with headphones, which have no echo.

    So a block that is far louder than the echo has lately been is passed as it came.
    """

    def __init__(self) -> None:
        self._processor = AudioProcessor(RATE, echo_cancellation=True)
        self._played: deque[float] = deque(maxlen=_LONGEST_ECHO_BLOCKS)  # the loudness of each block
        self._gains: deque[float] = deque(maxlen=_GAIN_BLOCKS)  # the microphone's loudness over the speakers'
        self._heard_left = self._played_left = b""

    def _block(self, heard: NDArray[np.float32], played: NDArray[np.float32]) -> bytes:
        cancelled = self._processor.process(heard, played)
        self._played.append(_loudness(played))
        if not (loudest := max(self._played)):
            return heard.tobytes()
        gain = _loudness(heard) / loudest
        is_known = len(self._gains) >= _LEAST_GAIN_BLOCKS
        is_user = is_known and loudest > _AUDIBLE and gain > _ABOVE_ECHO * np.quantile(self._gains, 0.8)
        if loudest > _AUDIBLE:
            self._gains.append(gain)
        return bytes((heard if is_user else cancelled).tobytes())

    def cleaned(self, heard: bytes, played: bytes) -> bytes:
        """The two are of one length. What does not fill a block is kept for the next call."""
        heard, played = self._heard_left + heard, self._played_left + played
        end = len(heard) - len(heard) % (_BLOCK_SAMPLES * SAMPLE_BYTES)
        self._heard_left, self._played_left = heard[end:], played[end:]
        blocks = (np.frombuffer(one[:end], np.float32).reshape(-1, _BLOCK_SAMPLES) for one in (heard, played))
        return b"".join(map(self._block, *blocks))
