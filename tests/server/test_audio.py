import io

import openai
import pytest
import soundfile

from inglenook.speech.encoding import encoded
from support.serving import serving
from support.sound import add_speech_models, spoken


@pytest.fixture
def audio(app):
    with serving(app) as address, openai.OpenAI(base_url=address, api_key="any", max_retries=0) as client:
        yield client.audio


def test_the_official_client_transcribes(app, audio):
    file = "note.wav", encoded([spoken("The garden is full of flowers.")], "wav")
    with pytest.raises(openai.NotFoundError, match="inglenook pull"):
        audio.transcriptions.create(model="whisper-1", file=file)
    recogniser, voice = add_speech_models(app)
    assert "full of flowers" in audio.transcriptions.create(model="whisper-1", file=file).text
    verbose = audio.transcriptions.create(
        model=recogniser.name, file=file, response_format="verbose_json", timestamp_granularities=["segment"]
    )
    assert (verbose.language, verbose.segments[0].text, 1 < verbose.duration < 4) == ("en", verbose.text, True)
    assert " --> " in audio.transcriptions.create(model="whisper-1", file=file, response_format="srt", language="en")
    for wrong, message in [
        ({"file": ("bad.wav", b"RIFF")}, "damaged"),
        ({"timestamp_granularities": ["word"]}, "segments"),
        ({"model": voice.name}, "not a speech model"),
        ({"language": "xx"}, "does not know the language"),
    ]:
        with pytest.raises(openai.BadRequestError, match=message):
            audio.transcriptions.create(**{"model": "whisper-1", "file": file} | wrong)


def test_the_official_client_gets_speech(app, audio):
    add_speech_models(app)

    def speech(**options):
        return audio.speech.create(**{"model": "tts-1", "voice": "alloy", "input": "It is a fine day today."} | options)

    usual = speech()
    assert usual.response.headers["content-type"] == "audio/mpeg"
    seconds = soundfile.info(io.BytesIO(usual.content)).duration
    assert 1 < seconds < 4
    assert len(speech(response_format="pcm", speed=0.4).content) / 2 / 24_000 > 1.4 * seconds
    for kind, container in {"wav": "WAV", "flac": "FLAC", "opus": "OGG"}.items():
        assert soundfile.info(io.BytesIO(speech(response_format=kind).content)).format == container
    for wrong, message in [
        ({"input": " "}, "no words"),
        ({"voice": "../x"}, "not in the library"),
        ({"speed": 9}, "speed"),
    ]:
        with pytest.raises(openai.BadRequestError, match=message):
            speech(**wrong)
