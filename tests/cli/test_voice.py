import soundfile

from inglenook.speech.encoding import encoded
from support.real import real_model
from support.sound import RECOGNISER, VOICE, add_speech_models, spoken


def test_transcribe_gives_json_and_subtitles(inglenook, tmp_path):
    (path := tmp_path / "note.mp3").write_bytes(encoded([spoken("The garden is full of flowers.")], "mp3"))
    heard = inglenook.json("transcribe", path, "--model", real_model(RECOGNISER))
    assert (heard["text"].lower().strip("."), heard["language"]) == ("the garden is full of flowers", "en")
    assert [sorted(segment) for segment in heard["segments"]] == [["end", "start", "text"]]
    subtitles = inglenook("transcribe", path, "--model", real_model(RECOGNISER), "--format", "vtt", "--language", "en")
    assert subtitles.startswith("WEBVTT\n\n00:00:00.")
    assert "is not a file" in inglenook("transcribe", tmp_path / "gone.wav", fails=True)


def test_speak_writes_a_file_and_the_library_lists_the_voice(inglenook, app, tmp_path):
    add_speech_models(app, [VOICE])
    inglenook("speak", "It costs **$5**. Thank you.", "--output", path := tmp_path / "said.wav")
    assert 1.5 < soundfile.info(path).duration < 6
    assert [model["kind"] for model in inglenook.json("list")] == ["voice"]
    assert "one of these endings" in inglenook("speak", "Hi", "--output", tmp_path / "said.txt", fails=True)


def test_a_voice_is_pulled_by_its_name_and_only_an_english_one(inglenook, hub):
    files = {"en/en_GB-ann-low.onnx": b"network", "en/en_GB-ann-low.onnx.json": b'{"phoneme_id_map": {}}'}
    hub.add("rhasspy/piper-voices", files | {"de_DE-eva-low.onnx": b"x", "de_DE-eva-low.onnx.json": b"{}"})
    assert inglenook.json("pull", "rhasspy/piper-voices:en_GB-ann-low")["kind"] == "voice"
    assert "en_GB-ann-low." in inglenook("pull", "rhasspy/piper-voices:de_DE-eva-low", fails=True)
    assert "cannot be loaded as a voice" in inglenook("speak", "Hi", "--output", "x.wav", fails=True)
