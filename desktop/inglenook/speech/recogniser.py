"""Speech to text, with transcribe.cpp. It runs in a child that has not loaded the engine."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.speech.phrases import Phrase
from inglenook.speech.transcript import Segment, Transcript

if TYPE_CHECKING:
    from transcribe_cpp import Model, Session

_SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")
_SUBTITLE_CHARACTERS = 84  # two lines


@cache
def _opened(path: Path, threads: int) -> tuple["Model", "Session"]:
    os.environ["TRANSCRIBE_BACKENDS"] = "cpu"  # the graphics card's memory is planned for the chat model
    import transcribe_cpp

    try:
        model = transcribe_cpp.Model(str(path), backend="cpu")
        return model, model.session(n_threads=threads)
    except transcribe_cpp.TranscribeError as error:
        message = tr("{file} cannot be loaded as a speech model ({error}). Get another.", file=path.name, error=error)
        raise UserError(message) from None


def load(path: Path, threads: int) -> None:
    _opened(path, threads)


def _sentences(words: Iterable[Segment]) -> Iterator[Segment]:
    held: Segment | None = None
    for word in words:
        held = Segment(held.start, word.end, f"{held.text} {word.text}") if held else word
        is_long = len(held.text) > (_SUBTITLE_CHARACTERS // 2 if held.text.endswith(",") else _SUBTITLE_CHARACTERS)
        if is_long or held.text.endswith(_SENTENCE_ENDS):
            yield held
            held = None
    if held:
        yield held


def recognise(path: Path, threads: int, phrase: Phrase, language: str) -> Transcript:
    """Without a `language`, the model finds it out."""
    model, session = _opened(path, threads)
    if language and model.capabilities.languages and language not in model.capabilities.languages:
        raise UserError(
            tr(
                "{file} does not know the language “{language}”. It knows: {known}.",
                file=path.name,
                language=language,
                known=", ".join(model.capabilities.languages),
            )
        )
    result = session.run(memoryview(phrase.sound.samples).cast("f"), language=language or None)

    def segment(text: str, start_ms: float, end_ms: float) -> Segment:
        start, end = (round(min(phrase.end_s, phrase.start_s + ms / 1000), 2) for ms in (start_ms, end_ms))
        return Segment(start, end, " ".join(text.split()))

    timed = [segment(one.text, one.t0_ms, one.t1_ms) for one in result.words or result.segments]
    if result.timestamp_kind == "none":
        timed = [segment(result.text, 0, 1000 * phrase.sound.seconds)]
    segments = _sentences(timed) if result.words else timed
    said = tuple(one for one in segments if any(map(str.isalnum, one.text)))
    return Transcript(said, language or result.language, phrase.end_s)
