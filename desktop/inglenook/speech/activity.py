"""Telling speech from silence and noise, with Silero's detector. It runs in a child."""

import numpy as np

from inglenook.base.bundled import bundled_folder
from inglenook.base.onnx import open_session
from inglenook.speech.sound import FRAME_SAMPLES, Frame

_CONTEXT_SAMPLES = 64  # of the frame before


class ActivityDetector:
    def __init__(self) -> None:
        self._session = open_session(bundled_folder() / "voice-activity.onnx", 1)
        self._state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._left = np.zeros(_CONTEXT_SAMPLES, np.float32)

    def frames(self, more: bytes) -> list[Frame]:
        """What does not fill a frame is kept for the next call."""
        samples = np.concatenate([self._left, np.nan_to_num(np.frombuffer(more, np.float32))])
        count = (len(samples) - _CONTEXT_SAMPLES) // FRAME_SAMPLES
        self._left = samples[count * FRAME_SAMPLES :]
        if not count:
            return []
        windows = np.lib.stride_tricks.sliding_window_view(samples, _CONTEXT_SAMPLES + FRAME_SAMPLES)[::FRAME_SAMPLES]
        speech, self._state["h"], self._state["c"] = self._session.run(None, {"input": windows, **self._state})
        judged = zip(windows, speech.flat, strict=True)
        return [Frame(window[_CONTEXT_SAMPLES:].tobytes(), float(probability)) for window, probability in judged]
