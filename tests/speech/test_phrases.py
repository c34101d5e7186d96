import struct
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.conversation.parts import Passage
from inglenook.conversation.recordings import time_of
from inglenook.documents.document import document_of
from inglenook.speech.activity import ActivityDetector
from inglenook.speech.echo import EchoCanceller
from inglenook.speech.phrases import PhraseCutter
from inglenook.speech.sound import FRAME_S, FRAME_SAMPLES, RATE, Frame
from inglenook.speech.transcript import Segment, Transcript
from support.sound import spoken


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(6, 1200), st.integers(1, 120)), max_size=4))
def test_every_spoken_frame_is_in_one_phrase_at_its_time(stretches):
    speech = [one for spoken, pause in stretches for one in [1] * spoken + [0] * pause]
    cutter = PhraseCutter(1.5, 12)
    frames = (Frame(struct.pack("f", at) * FRAME_SAMPLES, one) for at, one in enumerate(speech))
    phrases = list(filter(None, [*map(cutter.take, frames), cutter.end()]))
    numbers = [np.frombuffer(phrase.sound.samples, np.float32)[::FRAME_SAMPLES] for phrase in phrases]
    heard = [int(at) for some in numbers for at in some]
    assert {at for at, one in enumerate(speech) if one} <= set(heard)
    assert all(a < b for a, b in pairwise(heard))
    assert [phrase.start_s for phrase in phrases] == pytest.approx([some[0] * FRAME_S for some in numbers])
    assert all(phrase.sound.seconds < 30 for phrase in phrases)


def test_silence_hiss_hum_and_clicks_are_no_phrase():
    seconds = np.arange(3 * RATE) / RATE
    hiss = np.random.default_rng(1).normal(0, 0.1, len(seconds))
    sounds = np.concatenate([0 * seconds, hiss, 0.3 * np.sin(2 * np.pi * 100 * seconds), 0.9 * (seconds % 0.5 < 0.002)])
    cutter = PhraseCutter(1.5, 12)
    frames = ActivityDetector().frames(sounds.astype(np.float32).tobytes())
    assert len(frames) == len(sounds) // FRAME_SAMPLES
    assert not any([*map(cutter.take, frames), cutter.end()])


@pytest.mark.parametrize("gain", [0, 0.5])
def test_the_speakers_are_not_heard_and_with_headphones_the_user_is_heard_whole(gain):
    played = np.frombuffer(
        spoken("They grow in many places around the world, and people like them.").samples, np.float32
    )
    heard = gain * np.pad(played, (1000, 0))[: len(played)]
    cutter = PhraseCutter(1.5, 12)
    frames = ActivityDetector().frames(EchoCanceller().cleaned(heard.tobytes(), played.tobytes()))
    assert not any([*map(cutter.take, frames), cutter.end()])
    if not gain:
        heard[2 * RATE : 2 * RATE + 3200] = word = played[4000:7200]
        cleaned = np.frombuffer(EchoCanceller().cleaned(heard.tobytes(), played.tobytes()), np.float32)
        assert np.array_equal(cleaned[2 * RATE : 2 * RATE + 3200], word)


TALK = Transcript((Segment(0.24, 2, "Hello."), Segment(59, 61.5, "A <b> & c."), Segment(3725, 3726, "Bye.")))


def test_subtitles_have_their_formats_times_and_keep_text_as_text():
    assert TALK.as_srt().startswith("1\n00:00:00,240 --> 00:00:02,000\nHello.\n\n2\n00:00:59,000 --> 00:01:01,500\n")
    assert TALK.as_vtt().endswith("A &lt;b&gt; &amp; c.\n\n01:02:05.000 --> 01:02:06.000\nBye.\n\n")


def test_a_passage_of_a_transcript_knows_its_time():
    first, last = document_of(TALK.as_part("talk.mp3", "")).pages
    assert (time_of(first), time_of(first, "& c")) == (0, 59)
    assert Passage("talk.mp3", "", last).title == "talk.mp3, at 1:02:05"
    assert Passage("notes.txt", "", last).title == "notes.txt"
