"""What is heard and what is read aloud, with no device and no model."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.app.prompt.turns import turns_of
from inglenook.app.voice.listener import Listener
from inglenook.app.voice.script import Script, characters_through
from inglenook.app.voice.words import Words
from inglenook.chats.tree import HEARD, StoredMessage
from inglenook.conversation.parts import parts_of
from inglenook.speech.sound import FRAME_S, FRAME_SAMPLES, Frame
from inglenook.speech.sound_card import Report

REPLY = """Certainly, my friend, here it is. Dr. Lee paid **3.5** dollars [1]. See https://example.com/a?b=1.

## Steps
1. Run `ls`
2. Work out $2 \\times 3$

```python
print(1)
print(2)
```

| Name | Age |
|---|---|
| Ana | 7 |

$$\\int_0^1 x$$

你好。再见！"""


def test_markdown_is_read_as_a_person_would():
    assert [one.spoken for one in Script().sentences(REPLY, is_whole=True)] == [
        "Certainly, my friend, here it is.",
        "Dr. Lee paid 3.5 dollars.",
        "See example.com.",
        "Steps.",
        "1: Run ls.",
        "2: Work out 2 × 3.",
        "There is some code here, which I will skip.",
        "Name, Age.",
        "Ana, 7.",
        "There is a formula here.",
        "你好。",
        "再见！",
    ]


@settings(max_examples=20)
@given(st.integers(1, 9))
def test_what_is_read_while_a_reply_grows_is_what_the_whole_would_give(step):
    script, spoken = Script(hurries=True), []
    for end in range(0, len(REPLY), step):
        spoken += [one.spoken for one in script.sentences(REPLY[:end], is_whole=False)[len(spoken) :]]
    assert len(spoken) >= 10
    assert spoken[0] == "Certainly, my friend,"
    assert spoken == [one.spoken for one in Script(hurries=True).sentences(REPLY, is_whole=True)][: len(spoken)]


def test_the_model_reads_only_what_was_heard_of_an_interrupted_reply():
    text = "**One** thing. Another thing follows."
    heard = characters_through(text, ["One thing.", "Another"])
    (turn,) = turns_of(StoredMessage("assistant", parts_of(text), stats={HEARD: heard}), sees=False)
    assert turn.text == "**One** thing. Another…"


class Speaker:
    def __init__(self, text, *, converses):
        self.told, self.recognised = [], []
        self.listener = Listener(
            None, lambda one: self.recognised.append(one) or text, self.told.append, converses=converses
        )

    def make(self, seconds, speech, *, peak=0.1):
        for _ in range(round(seconds / FRAME_S)):
            self.listener.hear(Report([Frame(bytes(4 * FRAME_SAMPLES), speech)], 0, peak))
            while self.listener.step():
                pass
        return self

    @property
    def turns(self):
        return sum(words.ends_turn for words in self.told)


def test_a_turn_is_recognised_once_in_the_pause_that_ends_it():
    speaker = Speaker("Is it late?", converses=True).make(2, 1).make(0.3, 0)
    assert speaker.told == [Words("Is it late?", is_settled=False)]
    assert (speaker.make(0.4, 0).turns, len(speaker.recognised)) == (1, 1)
    assert speaker.make(3, 0).told[1:] == [Words("Is it late?", True), Words("", True, ends_turn=True)]


def test_a_sentence_that_hangs_is_given_time():
    speaker = Speaker("I want tea and", converses=True).make(2, 1)
    assert (speaker.make(1.2, 0).turns, speaker.make(0.5, 0).turns) == (0, 1)


def test_dictation_shows_words_as_they_are_spoken_and_keeps_the_last():
    speaker = Speaker("Dear Ana", converses=False).make(2.5, 1)
    assert [words.is_settled for words in speaker.told] == [False, False]
    speaker.listener.finish()
    assert speaker.listener.step()
    assert (speaker.told[-1], speaker.turns) == (Words("Dear Ana", is_settled=True), 0)


@pytest.mark.parametrize(("seconds", "speech", "stops"), [(0.3, 0.9, True), (0.1, 0.9, False), (2, 0.3, False)])
def test_only_clear_speech_stops_a_reply(seconds, speech, stops):
    stopped = []
    speaker = Speaker("Stop", converses=True)
    speaker.listener.narration = SimpleNamespace(has_begun=True, interrupt=lambda: stopped.append(True))
    speaker.make(seconds, speech)
    assert bool(stopped) == stops


def test_a_microphone_that_has_never_given_a_sound_is_pointed_out():
    assert "not muted" in Speaker("", converses=False).make(7, 0, peak=0).listener.advice
    assert not Speaker("", converses=False).make(0.1, 0).make(7, 0, peak=0).listener.advice
