"""A sound device that a folder of files stands in for, and speech to feed it. The card's child imports this too."""

import functools
import os
import threading
import time

import miniaudio  # noqa: F401  # as a real device has, before its first sound
import numpy as np
import psutil

from inglenook.base.errors import UserError
from inglenook.speech.sound import RATE, Sound

RECOGNISER = "openai/whisper-tiny:Q8_0"
VOICE = "rhasspy/piper-voices:en_US-ljspeech-medium"
_PERIOD_S = 0.02
_REFLECTIONS = {0.060: 0.5, 0.067: -0.2, 0.083: 0.12, 0.121: 0.05}  # the gain at each delay


def _run_device(folder, exchange, rate):
    count = round(rate * _PERIOD_S)
    to_say, past = np.zeros(0, np.float32), np.zeros(rate, np.float32)
    noise = np.random.default_rng(0)
    has_echo = (folder / "echo").exists()
    due = time.monotonic()
    with (folder / "both.f32").open("wb", buffering=0) as log:
        while not (folder / "unplugged").exists():
            for file in sorted(folder.glob("*.say")):
                to_say = np.concatenate([to_say, np.fromfile(file, np.float32)])
                file.unlink()
            said, to_say = np.pad(to_say[:count], (0, max(0, count - len(to_say)))), to_say[count:]
            heard = said.copy()
            if has_echo:  # from a small speaker that distorts, in a room that is not quite silent
                for delay_s, gain in _REFLECTIONS.items():
                    heard += gain * np.tanh(1.5 * past[-round(delay_s * rate) :][:count])
                heard += noise.normal(0, 0.002, count).astype(np.float32)
            played = np.frombuffer(exchange(heard.tobytes()), np.float32)
            past = np.concatenate([past[count:], played])
            log.write(np.stack([said, played], 1).tobytes())
            due += _PERIOD_S
            time.sleep(max(0, due - time.monotonic()))


def _open(folder, exchange, rate, listens, _plays):
    if (folder / "unplugged").exists():
        raise UserError("No microphone could be opened.")
    (folder / ("listener" if listens else "player")).write_text(str(os.getpid()))
    threading.Thread(target=_run_device, args=(folder, exchange, rate), daemon=True).start()


class Room:
    """The child finds this module only if PYTHONPATH has the folder of the tests."""

    def __init__(self, app, folder, *, echo=False):
        self._folder = folder
        folder.mkdir(exist_ok=True)
        if echo:
            (folder / "echo").touch()
        app.voice.open_device = functools.partial(_open, folder)

    def say(self, sound):
        (part := self._folder / "part").write_bytes(sound.at_rate(RATE).samples)
        part.replace(self._folder / f"{time.time_ns()}.say")

    def unplug(self):
        (self._folder / "unplugged").touch()

    @property
    def is_microphone_open(self):
        pid = self._folder / "listener"
        return pid.exists() and psutil.pid_exists(int(pid.read_text() or os.getpid()))

    def tracks(self):
        """Return what the user has said and what has been played since the device was opened, sample by sample."""
        log = self._folder / "both.f32"
        values = np.fromfile(log, np.float32) if log.exists() else np.zeros(0)
        return values[: len(values) // 2 * 2].reshape(-1, 2).T

    @property
    def played_samples(self):
        return np.count_nonzero(self.tracks()[1])


@functools.cache
def spoken(text, voice=VOICE):
    """The same sound each time, since the voice's random variation is switched off."""
    from inglenook.speech import piper
    from support.real import real_model

    path = real_model(voice)
    piper._opened(path, 1)[1]["inference"] |= {"noise_scale": 0, "noise_w": 0}
    return piper.synthesise(path, 1, text, 1).at_rate(RATE)


def silence(seconds):
    return Sound(bytes(4 * round(seconds * RATE)))


def add_speech_models(app, names=(RECOGNISER, VOICE)):
    from support.real import real_model

    return [app.library.add_file(real_model(name)) for name in names]
