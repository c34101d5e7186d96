import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.inference.events import ReasoningDelta, TextDelta
from inglenook.inference.text_stream import (
    THINK,
    LeadingBlankLines,
    ReasoningSplitter,
    ReasoningStyle,
    StopStrings,
    Unwrapper,
)

HARMONY = ReasoningStyle("<|channel|>analysis<|message|>", "<|end|>")
FINAL = "<|start|>assistant<|channel|>final<|message|>"


def split(pieces, **options):
    splitter = ReasoningSplitter((THINK, HARMONY), (FINAL,), **options)
    parts = [part for piece in pieces for part in splitter.feed(piece)] + splitter.flush()
    return tuple("".join(part.text for part in parts if isinstance(part, kind)) for kind in (ReasoningDelta, TextDelta))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("<think>\nHm.\n</think>\n\nYes.", ("Hm.", "Yes.")),
        ("Models write <think>this</think> first.", ("", "Models write <think>this</think> first.")),
        ("<think>a</think><think>b</think>", ("a", "<think>b</think>")),
        ("<think>never closed </thi", ("never closed </thi", "")),
        ("<thin", ("", "<thin")),
        ("    indented = True\n", ("", "    indented = True\n")),
        (f"{HARMONY.opener}Hm.<|end|>{FINAL}Yes.", ("Hm.", "Yes.")),
    ],
)
def test_reasoning_is_told_from_the_answer_a_character_at_a_time(output, expected):
    assert split(output) == split([output]) == expected


def test_a_block_that_the_prompt_opened_has_only_its_end():
    assert split("Hm.</think>Yes.", already_open=THINK) == ("Hm.", "Yes.")


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "/", "think", ">", " ", "\n", "a", "猫"])))
def test_splitting_does_not_depend_on_the_chunks(pieces):
    whole = "".join(pieces)
    assert split(pieces) == split([whole]) == split(whole)
    assert "".join(split(pieces)).count("猫") == whole.count("猫")


@given(st.lists(st.text("ab", max_size=4)), st.lists(st.text("ab", min_size=1, max_size=4), max_size=3))
def test_text_ends_before_the_first_stop_string_for_any_chunks(pieces, stops):
    whole, filter_ = "".join(pieces), StopStrings(stops)
    ends = [(whole.find(stop) + len(stop), whole.find(stop)) for stop in stops if stop in whole]
    assert "".join(map(filter_.feed, pieces)) + filter_.flush() == (whole[: min(ends)[1]] if ends else whole)
    assert filter_.stopped == bool(ends)


@given(st.lists(st.sampled_from(["<r>", "</r>", "<", "/", "r>", "a", " "])))
def test_only_tags_around_the_whole_text_come_off(pieces):
    whole, unwrapper = "".join(pieces), Unwrapper("<r>", "</r>")
    expected = whole
    if whole.lstrip().startswith("<r>") and whole.lstrip() != "<r>":
        inner = whole.lstrip().removeprefix("<r>")
        expected = inner.rstrip().removesuffix("</r>") if inner.rstrip().endswith("</r>") else inner
    assert "".join(map(unwrapper.feed, pieces)) + unwrapper.flush() == expected


@given(st.lists(st.text(" \t\r\nx", max_size=4), max_size=8))
def test_only_leading_blank_lines_are_dropped_however_the_text_is_cut(pieces):
    start = LeadingBlankLines()
    text = "".join(pieces)
    assert "".join(map(start.feed, pieces)) == (re.sub(r"\A\s*\n", "", text) if text.strip() else "")
