"""Sound as a file."""

import io
from collections.abc import Iterable

from inglenook.speech.sound import Sound

_RATE = 24_000  # OpenAI's clients assume it for raw samples, and Opus takes it
# libsndfile's container and codec for each format, and its media type.
FORMATS = {
    "wav": ("WAV", "PCM_16", "audio/wav"),
    "mp3": ("MP3", "MPEG_LAYER_III", "audio/mpeg"),
    "flac": ("FLAC", "PCM_16", "audio/flac"),
    "opus": ("OGG", "OPUS", "audio/ogg"),
    "ogg": ("OGG", "VORBIS", "audio/ogg"),
    "pcm": ("RAW", "PCM_16", "audio/pcm"),
}


def encoded(sounds: Iterable[Sound], kind: str) -> bytes:
    import soundfile

    container, codec, _ = FORMATS[kind]
    with soundfile.SoundFile(data := io.BytesIO(), "w", _RATE, 1, codec, format=container) as file:
        for sound in sounds:
            file.buffer_write(sound.at_rate(_RATE).samples, "float32")
    return data.getvalue()
