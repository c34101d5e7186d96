import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.conversation.parts import ToolCallPart
from inglenook.inference.events import TextDelta
from inglenook.inference.loose_calls import LooseCalls
from support.families import OSLO, OSLO_JSON, WEATHER

CALL = f'{{"name": "weather", "arguments": {OSLO_JSON}}}'


def read(text, size):
    reader = LooseCalls([WEATHER])
    pieces = [*reader.take(TextDelta(text[at : at + size]) for at in range(0, len(text), size)), *reader.flush()]
    calls = [one for one in pieces if isinstance(one, ToolCallPart)]
    return "".join(one.text for one in pieces if isinstance(one, TextDelta)), calls


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    ("reply", "text", "count"),
    [
        (CALL, "", 1),
        (f"```json\n{CALL}\n```", "", 1),
        (f"I will look.\n```\n{CALL}\n```\n", "I will look.\n", 1),
        (f"<tool_call>\n{CALL}\n</tool_response>", "", 1),
        (f"<tool_call>{CALL}<tool_call>", "", 1),
        (f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>", "", 1),
        (f"So: <tool_call>{CALL}</call> Wait.", "So: Wait.", 1),
        (f"<|tool_call|>[{CALL}, {CALL}]", "", 2),
        (f"```json\n{CALL}\n```\n```json\n{CALL}\n```", "", 2),
        (CALL.replace("arguments", "parameters"), "", 1),
    ],
)
def test_what_is_plainly_a_call_is_one(reply, text, count, size):
    assert read(reply, size) == (text, [OSLO] * count)


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    "reply",
    [
        f"A call looks like this:\n```json\n{CALL}\n```\nIt has two keys.",
        f"Send {CALL}",
        CALL.replace("weather", "erase"),
        CALL[:-1],
        CALL.replace("14", "NaN"),
        '{"name": "weather", "description": "The forecast", "parameters": {}}',
        "```python\nprint(1 < 2)\n```",
    ],
)
def test_anything_else_stays_text(reply, size):
    assert read(reply, size) == (reply, [])


def test_ordinary_code_is_not_held_back():
    reader = LooseCalls([WEATHER])
    assert list(reader.take([TextDelta('```json\n{"name": "Ada",')])) == [TextDelta('```json\n{"name": "Ada",')]


@given(
    st.lists(st.sampled_from(["```", "json", "<tool_call>", "<", "{", '"name": "weather"', "\n", "a", "["])),
    st.integers(1, 9),
)
def test_no_text_is_lost(pieces, size):
    assert read("".join(pieces), size) == ("".join(pieces), [])
