"""`transcribe` and `speak`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inglenook.app.library.pull import Puller
from inglenook.app.voice.service import MAX_SPOKEN_CHARACTERS
from inglenook.app.voice.speech_models import SpeechModels
from inglenook.base.errors import UserError
from inglenook.base.json_files import replacing
from inglenook.base.tasks import Task
from inglenook.base.text import decode_text
from inglenook.base.units import size_text
from inglenook.cli.console import AsJson, notice, opened, say, say_json
from inglenook.cli.interrupts import cancelled_by_signals
from inglenook.config.network import OfflineError
from inglenook.config.settings import SYSTEM_VOICE
from inglenook.models.hub_errors import HubError
from inglenook.models.library import LocalModel
from inglenook.models.speech_catalogue import VOICES, voice_name
from inglenook.speech.encoding import FORMATS, encoded
from inglenook.speech.language import language_code, language_of


class Format(StrEnum):
    TEXT = "text"
    SRT = "srt"
    VTT = "vtt"


def _recogniser(models: SpeechModels, puller: Puller, language: str, task: Task) -> LocalModel:
    """Return the library's speech model, or else fetch the one that suits this computer."""
    if model := models.recogniser:
        return model
    offer = models.offers(language or "en")[0]
    notice(f"There is no speech model yet, so {offer.name} is fetched ({size_text(offer.download_bytes)}).")
    return puller.resolve(offer.name, task)


def transcribe(
    file: Annotated[Path, Argument(metavar="FILE", help="An audio or video file.")],
    model: Annotated[str, Option(metavar="MODEL", help="A speech model, fetched if need be.")] = "",
    language: Annotated[str, Option(help="A code such as de. Without it, the model finds it out.")] = "",
    form: Annotated[Format, Option("--format", help="Plain text, or subtitles.")] = Format.TEXT,
    as_json: AsJson = False,
) -> None:
    """Print what is said in a recording. If it is stopped, the same command goes on from there."""
    language = language_code(language)
    if not file.is_file():
        raise UserError(f"{file} is not a file. Check the path.")
    with opened() as (app, progress), cancelled_by_signals(Task(progress)) as task:
        app.library.scan()
        chosen = app.puller.resolve(model, task) if model else _recogniser(app.voice.models, app.puller, language, task)
        transcript = app.voice.transcripts.of_file(file, chosen, language, task)
    if as_json:
        say_json({"text": transcript.text, "language": transcript.language or None, "segments": transcript.segments})
    elif form is Format.TEXT:
        say(transcript.text)
    else:
        say(transcript.as_srt() if form is Format.SRT else transcript.as_vtt(), end="")
    for sentence in transcript.left_out if transcript.segments else ("Nobody speaks in this recording.",):
        notice(sentence)


def _voice(models: SpeechModels, puller: Puller, name: str, text: str, task: Task) -> LocalModel | None:
    if name:
        voice = None if name == SYSTEM_VOICE else puller.resolve(voice_name(name), task)
        if voice and voice.role != "voice":
            raise UserError(f"{name} is not a voice. Try --voice john, ljspeech or {SYSTEM_VOICE}.")
        return voice
    if models.lacks_voice and language_of(text) == "en":
        try:
            return puller.resolve(VOICES[0].name, task)
        except (HubError, OfflineError) as error:
            notice(f"{error} The system's voice is used instead.")
    return models.voice


def speak(
    text: Annotated[str, Argument(metavar="TEXT", help="Plain text or Markdown; - reads it from the input.")],
    output: Annotated[Path | None, Option(metavar="FILE", help="Write this file, and play nothing.")] = None,
    voice: Annotated[str, Option(help="ljspeech, john, another voice's full name, or system.")] = "",
) -> None:
    """Read a text aloud. An English voice is fetched if there is none."""
    kind = output.suffix.lower().removeprefix(".") if output else "wav"
    if kind not in FORMATS:
        raise UserError(f"{output} needs one of these endings: {', '.join(FORMATS)}.")
    if text == "-":
        text = decode_text(sys.stdin.buffer.read(4 * MAX_SPOKEN_CHARACTERS + 4), "The input")
    with opened() as (app, progress), cancelled_by_signals(Task(progress)) as task:
        app.library.scan()
        sounds = app.voice.sounds_of(text, _voice(app.voice.models, app.puller, voice, text, task), 1, task, "person")
        if output:
            data = encoded(sounds, kind)
            with replacing(output) as file:
                file.write(data)
        else:
            app.voice.play(sounds, task)
