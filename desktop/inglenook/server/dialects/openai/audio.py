"""/v1/audio/transcriptions and /v1/audio/speech."""

from typing import Annotated, Any, ClassVar, Literal

import python_multipart
from msgspec import Meta
from python_multipart.exceptions import FormParserError
from starlette.responses import PlainTextResponse, Response

from inglenook.config.settings import SYSTEM_VOICE
from inglenook.models.library import LocalModel
from inglenook.models.speech_catalogue import WHISPER_BASE, voice_name
from inglenook.server.bodies import Body, Json
from inglenook.server.connections import MAX_BODY_BYTES
from inglenook.server.failures import Refusal
from inglenook.server.served import Incoming
from inglenook.speech.encoding import FORMATS, encoded
from inglenook.speech.language import language_code
from inglenook.speech.transcript import Transcript

_MAX_FIELDS = 100
_MAX_FIELD_BYTES = 100_000
# Programs that are written for OpenAI send its names, which stand for the user's own choices here.
_OPENAI_RECOGNISERS = ("whisper-1", "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
_OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"


class TranscriptionBody(Body):
    file: bytes
    language: str = ""
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"

    refused: ClassVar[dict[str, str]] = {
        "stream": "Leave it out.",
        "timestamp_granularities[]": "Times are given for segments.",
        "include[]": "Leave it out.",
    }
    neutral: ClassVar[Json] = {"stream": "false", "timestamp_granularities[]": "segment"}


class SpeechBody(Body):
    input: str
    voice: str = ""
    response_format: Literal["mp3", "opus", "flac", "wav", "pcm"] = "mp3"
    speed: Annotated[float, Meta(ge=0.25, le=4)] = 1

    refused: ClassVar[dict[str, str]] = {"stream_format": "Leave it out."}
    neutral: ClassVar[Json] = {"stream_format": "audio"}


def form_fields(data: bytes, content_type: str) -> Json:
    """A file stays in memory. Of a field that is repeated, the values are joined by commas."""
    fields: Json = {}
    count = 0

    def take(part: Any) -> None:
        nonlocal count
        name = (part.field_name or b"").decode(errors="replace")
        is_file = hasattr(part, "file_object")
        if (count := count + 1) > _MAX_FIELDS or (not is_file and len(part.value or b"") > _MAX_FIELD_BYTES):
            raise Refusal("The form has too many fields, or one that is too long. Send `file` as a file.", status=413)
        if is_file:
            fields[name] = part.file_object.getvalue()
        else:
            text = (part.value or b"").decode(errors="replace")
            fields[name] = f"{fields[name]},{text}" if isinstance(fields.get(name), str) else text

    try:
        headers = {"Content-Type": content_type.encode("latin-1")}
        parser = python_multipart.create_form_parser(
            headers, take, take, config={"MAX_MEMORY_FILE_SIZE": MAX_BODY_BYTES}
        )
        parser.write(data)
        parser.finalize()
    except (FormParserError, ValueError):
        raise Refusal("The body is not multipart/form-data. Send the recording as the form's `file`.") from None
    if not isinstance(fields.get("file"), bytes):
        raise Refusal("The form has no `file`. Send the recording as a file under that name.", "file")
    return fields


def _verbose(transcript: Transcript) -> Json:
    segments = [{"id": at, **vars(segment)} for at, segment in enumerate(transcript.segments)]
    facts = {"task": "transcribe", "language": transcript.language, "duration": transcript.duration_s}
    return facts | {"text": transcript.text, "segments": segments}


def _recogniser(name: str, incoming: Incoming) -> LocalModel:
    served = incoming.models
    if name in ("", *_OPENAI_RECOGNISERS):
        served.library.scan()
        if not (usual := served.voice.models.recogniser):
            message = f"The library has no speech model. Get one, as with `inglenook pull {WHISPER_BASE.name}`."
            raise Refusal(message, "model", 404, "model_not_found")
        name = usual.name
    return incoming.model(name, "speech")


def transcribe(body: TranscriptionBody, incoming: Incoming) -> Json | Response:
    model = _recogniser(body.model, incoming)
    transcripts = incoming.models.voice.transcripts
    transcript = transcripts.of_upload(body.file, "The file", model, language_code(body.language), incoming.task)
    if transcript.left_out:  # the answer has no place to say so
        raise Refusal(" ".join(transcript.left_out), "file")
    if body.response_format in ("json", "verbose_json"):
        return {"text": transcript.text} if body.response_format == "json" else _verbose(transcript)
    texts = {"text": f"{transcript.text}\n", "srt": transcript.as_srt(), "vtt": transcript.as_vtt()}
    return PlainTextResponse(texts[body.response_format])


def _voice(name: str, incoming: Incoming) -> LocalModel | None:
    served = incoming.models
    served.library.scan()
    if name in ("", *_OPENAI_VOICES.split()):
        return served.voice.models.voice
    voices = {voice.name: voice for voice in served.voice.models.of_role("voice")}
    if name != SYSTEM_VOICE and voice_name(name) not in voices:
        known = ", ".join([*voices, SYSTEM_VOICE])
        raise Refusal(f"The voice `{name[:200]}` is not in the library. These are: {known}.", "voice")
    return voices.get(voice_name(name))


def speak(body: SpeechBody, incoming: Incoming) -> Response:
    voice = _voice(body.voice, incoming)
    incoming.record.model = voice.name if voice else SYSTEM_VOICE
    sounds = incoming.models.voice.sounds_of(body.input, voice, body.speed, incoming.task, "program")
    return Response(encoded(sounds, body.response_format), media_type=FORMATS[body.response_format][2])
