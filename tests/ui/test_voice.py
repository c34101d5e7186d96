import os
from pathlib import Path

import pytest
from PySide6.QtWidgets import QPlainTextEdit

from inglenook.app.voice.words import Words
from inglenook.speech.encoding import encoded
from inglenook.ui.navigation import Page
from inglenook.ui.voice.bar import DictatedText
from support.serving import chunk
from support.sound import Room, add_speech_models, silence, spoken

GARDEN = "The garden is full of flowers."


@pytest.fixture
def room(user, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    add_speech_models(user.app)
    return Room(user.app, tmp_path / "room")


def test_the_first_use_offers_a_model_with_its_size_and_goes_on_once_it_is_there(user, tmp_path):
    Room(user.app, tmp_path / "room").unplug()
    user.click("Dictate")
    user.until_seen("Suits this computer")
    assert user.dialog.downloads and all("iB" in one.button.text() for one in user.dialog.downloads.values())
    add_speech_models(user.app)
    user.until(lambda: not user.dialog)


def test_dictated_words_stay_when_the_microphone_is_unplugged(user, room):
    user.type("Note:")
    user.press("Ctrl+Shift+D")
    user.until_seen("The microphone is on")
    room.say(spoken(GARDEN))
    user.until(lambda: "flowers" in user.session.chat.draft.text)
    room.unplug()
    user.until_seen("have stopped")
    assert user.chat.composer.box.typed.lower().strip(".") == "note: the garden is full of flowers"
    assert not (room.is_microphone_open or user.sees("The microphone is on"))
    user.click("Dictate")
    user.until_seen("No microphone could be opened")


@pytest.mark.parametrize("leave", [lambda user: user.window.go(Page.MODELS), lambda user: user.session.new()])
def test_the_microphone_closes_when_its_strip_is_out_of_sight(user, room, leave):
    user.click("Dictate")
    user.until_seen("The microphone is on")
    assert room.is_microphone_open
    leave(user)
    user.until(lambda: not room.is_microphone_open)


def test_unsettled_words_are_replaced_where_they_stand(qtbot):
    qtbot.addWidget(box := QPlainTextEdit())
    dictated = DictatedText(box)
    dictated.put(Words("Deer 😀", is_settled=False))
    box.insertPlainText("!")
    dictated.put(Words("Dear Ana", is_settled=True))
    dictated.put(Words("Hello", is_settled=False))
    assert box.toPlainText() == "Dear Ana! Hello"


def test_a_reply_is_read_and_marked_while_the_rest_is_still_being_written(user, room, scripted):
    first = "This **first** sentence is long enough to be seen while it is read."
    scripted.script = [chunk(content=f"{first} And"), scripted.closing.wait]
    user.send("Hi")
    user.click("Read aloud")
    marks = lambda: [one.cursor.selectedText() for text in user.views[-1].parts.texts for one in text.extraSelections()]  # noqa: E731
    user.until(lambda: marks() == [first.replace("*", "")])
    assert room.played_samples
    user.click("Stop reading")
    user.until(lambda: not marks())
    assert (user.session.is_busy, room.is_microphone_open) == (True, False)


def test_speaking_over_an_answer_stops_it_and_the_model_learns_how_much_was_heard(user, room, scripted):
    scripted.say("Roses are red. " + "They grow in many places around the world. " * 30 + "Goodbye.")
    user.click("Converse by voice")
    user.until_seen("The microphone is on")
    assert user.session.instructed_chat.options.thinking is False
    room.say(spoken(GARDEN))
    user.until(lambda: room.played_samples > 3 * 16_000)
    scripted.say("Fine.")
    room.say(spoken("My brother lives in the city."))
    user.until(lambda: user.texts[3:] == ["Fine."])
    asked, answered, asked_again = (one["content"].lower() for one in scripted.seen[-1][0]["messages"][-3:])
    assert "flowers" in asked
    assert "brother" in asked_again
    assert (answered.startswith("roses are red."), answered.endswith("…"), "goodbye" in answered) == (True, True, False)
    assert user.texts[1].endswith("Goodbye.")
    assert user.sees("You interrupted this reply after")
    user.click("End the conversation")
    user.until(lambda: not (room.is_microphone_open or user.chat.composer.voice.mode))
    assert user.session.instructed_chat.options.thinking is None


def test_a_recording_is_transcribed_asked_and_played_from_its_citation(user, room, scripted, tmp_path):
    (path := tmp_path / "talk.flac").write_bytes(encoded([silence(65), spoken(GARDEN)], "flac"))
    user.chat.composer.attachments.take_file(path)
    user.chat.composer.send()
    assert user.sees("Sent once the file has been read")
    user.chat.composer.box.insertPlainText(" ")  # which takes the message back
    user.until(lambda: not user.session.chat.draft.attachments[0].is_untranscribed)
    scripted.say("It is in bloom (1:04).")
    user.ask("What of the garden?")
    assert "(1:04) The garden" in scripted.seen[-1][0]["messages"][-1]["content"]
    user.click("Source 1: talk.flac, at 1:04")
    user.click("Play from 1:04", user.dialog)  # which it offers once it has played to the end
    assert room.played_samples > 24_000
    assert len(room.tracks()[1]) < 24_000 * 60
    user.click("Close", user.dialog)
