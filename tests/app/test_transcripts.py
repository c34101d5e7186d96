import io
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile

from inglenook.app.voice.transcripts import pieces_of, waiting_recording
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Stage, Task
from inglenook.chats.tree import Chat
from inglenook.hardware.devices import CPU
from inglenook.models.convert.whisper import mel_filters
from inglenook.models.speech_catalogue import PARAKEET, WHISPER_BASE, WHISPER_SMALL, speech_models_for
from inglenook.speech.encoding import encoded
from support.sound import RECOGNISER, add_speech_models, silence, spoken

GIB = 2**30


@pytest.fixture
def talk(tmp_path):
    sounds = silence(1), spoken("The garden is full of flowers."), silence(62), spoken("My brother lives in the city.")
    (path := tmp_path / "a tälk.flac").write_bytes(encoded(sounds, "flac"))
    return path


def test_a_stopped_transcript_goes_on_from_its_journal_and_leaves_nothing(app, talk, home):
    (model,) = add_speech_models(app, [RECOGNISER])
    task = Task(lambda progress: progress.stage is Stage.TRANSCRIBING and progress.done > 50 and task.cancel())
    with pytest.raises(Cancelled):
        app.voice.transcripts.of_file(talk, model, "", task)
    (journal,) = (home / "cache/transcripts").glob("*/*")
    journal.write_bytes(journal.read_bytes().replace(b"garden", b"journal") + b'\n{"segments": [{"sta')
    file = app.voice.transcripts.attachment(waiting_recording(talk), Task())
    first, second = file.text.lower().splitlines()
    assert first.startswith("(0:00) the journal is full of flowers")
    assert second.startswith("(1:04) my brother lives in the city")
    assert not list((home / "cache/transcripts").glob("*/*"))
    (instance,) = app.scheduler.instances
    assert (instance.model.role, instance.held_bytes[CPU] > model.size_bytes) == ("speech", True)


def test_deleting_a_chat_erases_unfinished_transcripts(app, home):
    (journal := home / "cache/transcripts/a/b").parent.mkdir(parents=True)
    journal.touch()
    app.chats.delete(app.chats.create(Chat()).id)
    assert not journal.exists()


def decoded(data):
    pieces = pieces_of(data, "tone", 0, Task(), only_speech=False)
    return np.frombuffer(b"".join(piece.phrase.sound.samples for piece in pieces), np.float32)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "channels"),
    [("WAV", "PCM_U8", 8000, 1), ("WAV", "PCM_24", 96000, 6), ("MP3", None, 44100, 2), ("OGG", "OPUS", 48000, 2)],
)
def test_any_way_of_saving_gives_the_same_sound(container, codec, rate, channels):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(5 * rate) / rate)
    soundfile.write(data := io.BytesIO(), np.tile(tone[:, None], channels), rate, codec, format=container)
    samples = decoded(data.getvalue())
    assert len(samples) == pytest.approx(5 * 16000, abs=400)
    assert np.abs(np.fft.rfft(samples[:16000])).argmax() == 440
    assert samples.std() == pytest.approx(0.35, abs=0.04)


@pytest.mark.parametrize("data", [b"", b"RIFF" + bytes(200), b"<html>Not found</html>"])
def test_a_damaged_file_gets_a_message(data):
    with pytest.raises(UserError, match="tone is damaged, or has no sound"):
        decoded(data)


def test_a_file_that_is_cut_off_says_how_much_was_heard(app, tmp_path):
    (model,) = add_speech_models(app, [RECOGNISER])
    noise = np.random.default_rng(0).normal(0, 0.01, 20 * 16000)
    soundfile.write(path := tmp_path / "cut.flac", noise, 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 11 // 20])
    (note,) = app.voice.transcripts.of_file(path, model, "", Task()).left_out
    assert re.search(r"only 0:(0[6-9]|1[01]) of its 0:20", note)


def test_a_playlist_that_poses_as_a_recording_opens_nothing(tmp_path):
    asked = []
    (tmp_path / "private.wav").write_bytes(encoded([silence(1)], "wav"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://127.0.0.1:{server.server_port}/a.ts\n#EXT-X-ENDLIST\n"
        for playlist in (hls, f"ffconcat version 1.0\nfile {(tmp_path / 'private.wav').as_posix()}\n"):
            with pytest.raises(UserError, match="damaged"):
                decoded(playlist.encode())
        server.shutdown()
    assert not asked


@pytest.mark.parametrize(
    ("language", "ram", "threads", "offer"),
    [("de", 16, 8, PARAKEET), ("zh", 16, 8, WHISPER_SMALL), ("zh", 16, 2, WHISPER_BASE), ("en", 4, 4, WHISPER_BASE)],
)
def test_the_first_offer_suits_the_computer_and_the_language(language, ram, threads, offer):
    assert speech_models_for(language, ram * GIB, threads)[0] is offer


def test_the_mel_filters_are_those_that_whisper_was_trained_with():
    assert mel_filters(80, 400, 16000)[0, :3] == pytest.approx([0, 0.0248626, 0], abs=1e-6)
