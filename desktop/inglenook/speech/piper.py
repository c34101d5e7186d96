"""Text to speech with a Piper voice. It runs in a child."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.onnx import open_session
from inglenook.gguf_format.voices import read_voice
from inglenook.speech.phonemes import dictionary, phonemes_of
from inglenook.speech.sound import Sound

_MOST_PHONEMES = 500  # at once; the network's memory grows with their square


@cache
def _opened(path: Path, threads: int) -> tuple[Any, dict[str, Any]]:
    try:
        network, description = read_voice(path)
        return open_session(network, threads), msgspec.json.decode(description)
    except Exception as error:  # onnxruntime's errors have no common base
        message = tr("{file} cannot be loaded as a voice ({error}). Download it again.", file=path.name, error=error)
        raise UserError(message) from None


def load(path: Path, threads: int) -> None:
    dictionary()
    synthesise(path, threads, "Yes.", 1)


def _samples(session: Any, description: dict[str, Any], phonemes: str, speed: float) -> bytes:
    import numpy as np

    id_of = description["phoneme_id_map"]
    ids = [number for one in f"^{phonemes}" if one in id_of for number in id_of[one] + id_of["_"]] + id_of["$"]
    settings = description["inference"]
    inputs = {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(
            [settings["noise_scale"], settings["length_scale"] / speed, settings["noise_w"]], np.float32
        ),
    }
    if description["num_speakers"] > 1:
        inputs["sid"] = np.zeros(1, np.int64)
    return bytes(session.run(None, inputs)[0].clip(-1, 1).tobytes())


def synthesise(path: Path, threads: int, text: str, speed: float) -> Sound:
    import textwrap

    session, description = _opened(path, threads)
    pieces = textwrap.wrap(phonemes_of(text), _MOST_PHONEMES)
    samples = b"".join(_samples(session, description, piece, speed) for piece in pieces)
    return Sound(samples, description["audio"]["sample_rate"])
