"""Scripted models of each family, through the real engine."""

import json
from dataclasses import replace

import pytest

from inglenook.conversation.message import Message
from inglenook.conversation.parts import ToolCallPart, ToolResultPart, parts_of
from inglenook.inference.capabilities import Capabilities
from inglenook.inference.events import ArgumentsDelta, CallAbandoned, Failed, Finished, PartEnd, PartStart
from inglenook.inference.request import Request, Tool
from support.asking import ask, assistant, engine_with, user
from support.families import FAMILIES, OSLO, OSLO_JSON, POSTCODE, WEATHER, Family, json_call
from support.scripted import write_scripted

THINKERS = [name for name, family in FAMILIES.items() if family.thinks]
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture
def say(tmp_path):
    def say(family, text, *messages, **options):
        family = FAMILIES.get(family, family)
        with engine_with(family.write(tmp_path / "m.gguf", text), threads=1) as engine:
            return ask(engine, *messages or ["Is it cold?"], **{"max_tokens": 80, **options})

    return say


def reading(answer):
    return answer.reasoning.strip(), answer.text, answer.calls


def prompt_of(path, family, *messages, **options):
    with engine_with(FAMILIES[family].write(path, "Yes."), threads=1) as engine:
        return engine.info.prompter.build(Request(messages, **options)).rendered.facts.prompt


@pytest.mark.parametrize("name", FAMILIES)
def test_an_answer_comes_without_its_markers(say, name):
    family = FAMILIES[name]
    assert reading(say(name, family.answer)) == ("Hm." if family.thinks else "", "Yes.", [])


@pytest.mark.parametrize("name", FAMILIES)
def test_calls_in_the_familys_own_form_are_calls(say, name):
    family = FAMILIES[name]
    expected = ("Hm." if family.thinks else "", "", [OSLO, POSTCODE][: family.call_count])
    assert reading(say(name, family.calls, tools=(WEATHER,))) == expected


def test_the_arguments_of_a_call_stream_between_its_start_and_its_end(say):
    pieces = [
        "<tool_call>",
        '\n{"name": "weather", "arguments": {"city": ',
        '"Os',
        'lo", "days": 14}}\n',
        "</tool_call>",
    ]
    events = say("Qwen2.5, Granite 4", pieces, tools=(WEATHER,), alternatives=0).events
    start, *deltas, end = (event for event in events if isinstance(event, PartStart | ArgumentsDelta | PartEnd))
    assert (start, end) == (PartStart(ToolCallPart("weather", {})), PartEnd(OSLO))
    assert len(deltas) == 3
    assert "".join(delta.text for delta in deltas) == OSLO_JSON


def test_gemma_ends_with_a_stray_marker(say):
    assert reading(say("Gemma 4", "<|channel>thought\nHm.<channel|>Yes.<channel|>")) == ("Hm.", "Yes.", [])


def test_text_after_a_stray_marker_is_kept(say):
    assert "Bring a coat." in say("Gemma 4", "Yes.<channel|> Bring a coat.").text


def test_gpt_oss_answers_on_its_commentary_channel(say):
    assert reading(say("gpt-oss", "<|channel|>commentary<|message|>Yes.")) == ("", "Yes.", [])


def test_granite_3_wraps_its_answer(say):
    template = (
        "{% if thinking %}Write your thoughts between <think></think> and write your response between "
        "<response></response>.{% endif %}{% for m in messages %}<|start_of_role|>{{ m.role }}<|end_of_role|>"
        "{{ m.content }}<|end_of_text|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|start_of_role|>assistant<|end_of_role|>{% endif %}"
    )
    granite = Family(template, "", "", prompt_end="<|end_of_role|>")
    answer = say(granite, "<think>Hm.</think><response>Yes.</response>", thinking=True)
    assert reading(answer) == ("Hm.", "Yes.", [])


def test_mistral_small_puts_an_id_between_a_calls_name_and_its_arguments(say):
    template = (
        "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
        "{% if m.role == 'assistant' %}{{ m.content }}{% for call in m.tool_calls or [] %}[TOOL_CALLS]"
        "{{ call.function.name }}[CALL_ID]{{ call.id }}[ARGS]{{ call.function.arguments | tojson }}{% endfor %}"
        "{{ eos_token }}{% else %}[INST]{{ m.content }}[/INST]{% endif %}{% endfor %}"
    )
    script = f"[TOOL_CALLS]weather[CALL_ID]abc123XYZ[ARGS]{OSLO_JSON}"
    assert reading(say(Family(template, "", "", prompt_end="[/INST]"), script, tools=(WEATHER,))) == ("", "", [OSLO])


@pytest.mark.parametrize(("name", "closer"), [("Qwen3.5", "</think>\n\n"), ("Ministral, Devstral", "[/THINK]")])
def test_a_call_may_come_before_the_reasoning_is_closed(say, name, closer):
    answer = say(name, FAMILIES[name].calls.replace(closer, ""), tools=(WEATHER,))
    assert reading(answer) == ("Hm.", "", [OSLO, POSTCODE])


@pytest.mark.parametrize("name", ["Qwen2.5, Granite 4", "SmolLM2, Olmo 3"])
def test_an_optional_call_is_held_to_its_grammar(say, name):
    pieces = ["<tool_call>", '\n{"name": "', "nonsense", '", "arguments": {}}\n', "</tool_call>"]
    assert "nonsense" in say(name, pieces).text
    assert "nonsense" not in repr(say(name, pieces, tools=(WEATHER,)).events)


def test_a_reply_that_only_mentions_a_call_goes_on_past_the_grammar(tmp_path):
    pieces = ["Write `<tool", "_call>` first", " and then JSON."]
    with engine_with(write_scripted(tmp_path / "m.gguf", pieces)) as engine:
        assert ask(engine, "How?", tools=(WEATHER,)).text == "".join(pieces)


@pytest.mark.parametrize("name", ["Qwen3", "Qwen3.5", "Gemma 4", "GLM"])
def test_a_call_that_is_cut_off_is_shown_as_text(say, name):
    text = FAMILIES[name].calls
    pieces = FAMILIES[name].pieces(text[: text.index("Oslo") + 3])
    answer = say(name, pieces, tools=(WEATHER,), max_tokens=len(pieces))
    assert (answer.reason, answer.calls) == ("length", [])
    assert "weather" in answer.text
    assert answer.text.endswith("Osl")
    assert CallAbandoned() in answer.events


def test_only_one_call_is_made_where_only_one_is_allowed(say):
    assert say("Qwen3", FAMILIES["Qwen3"].calls, tools=(WEATHER,), max_tool_calls=1).calls == [OSLO]


@pytest.mark.parametrize("name", ["Qwen2.5, Granite 4", "SmolLM2, Olmo 3"])
def test_a_number_too_large_for_a_strict_tool_ends_the_request_once(say, name):
    price = {"type": "object", "properties": {"price": {"type": "number", "multipleOf": 0.01}}}
    answer = say(name, json_call('{"price": 1e999}', "pay"), tools=(Tool("pay", "", price, strict=True),))
    assert [type(event) for event in answer.events if isinstance(event, Finished | Failed)] == [Finished]
    assert (answer.calls, "1e999" in answer.text) == ([], True)


@pytest.mark.parametrize("name", THINKERS)
def test_a_model_thinks_before_it_answers_to_a_schema(say, name):
    script = FAMILIES[name].answer.replace("Yes.", '{"n": 3}')
    assert reading(say(name, script, schema=NUMBER, thinking=True)) == ("Hm.", '{"n": 3}', [])


def test_the_code_block_around_gemmas_json_is_not_part_of_the_answer(say):
    script = FAMILIES["Gemma 4"].answer.replace("Yes.", '```json\n{"n": 3}\n```')
    assert reading(say("Gemma 4", script, schema=NUMBER)) == ("Hm.", '{"n": 3}', [])


def test_beside_a_schema_a_call_is_still_possible(say):
    call = f'{{"name": "weather", "arguments": {OSLO_JSON}}}'
    answer = say("Qwen3", f"<think>\nHm.\n</think>\n\n{call}", schema=NUMBER, tools=(WEATHER,))
    assert reading(answer) == ("Hm.", "", [OSLO])


@pytest.mark.parametrize("schema", [None, NUMBER])
def test_thinking_ends_at_its_budget_and_the_answer_follows(say, schema):
    words = [f" w{number}" for number in range(20)]
    answer = say("GLM", [*words, "</think>", '{"n": 3}'], thinking_budget=5, schema=schema)
    assert (answer.reasoning.split(), answer.text) == (["w0", "w1", "w2", "w3", "w4"], '{"n": 3}')


@pytest.mark.parametrize("name", THINKERS)
def test_a_reply_stopped_in_its_reasoning_goes_on_there(tmp_path, name):
    rest = FAMILIES[name].answer.partition("Hm.")[2]
    with engine_with(FAMILIES[name].write(tmp_path / "m.gguf", f" Then.{rest}", after="."), threads=1) as engine:
        answer = ask(engine, "Is it cold?", assistant("", "Hm."), resume=True)
    assert (answer.reasoning.rstrip(), answer.text) == (" Then.", "Yes.")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_reply_stopped_in_its_answer_goes_on_there(tmp_path, name):
    with engine_with(FAMILIES[name].write(tmp_path / "m.gguf", " Very.", after="."), threads=1) as engine:
        for reasoning in ("", "Hm." if FAMILIES[name].thinks else ""):
            answer = ask(engine, "Is it cold?", assistant("Yes.", reasoning), resume=True)
            assert (answer.reasoning, answer.text) == ("", " Very.")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("SmolLM2, Olmo 3", Capabilities()),
        ("LFM2.5", Capabilities(tools=True)),
        ("Qwen3", Capabilities(thinks=True, takes_budget=True, switches_thinking=True, tools=True)),
        ("gpt-oss", Capabilities(thinks=True, takes_budget=True, effort_levels=("low", "medium", "high"), tools=True)),
    ],
)
def test_the_template_says_what_the_model_can_do(tmp_path, name, expected):
    with engine_with(FAMILIES[name].write(tmp_path / "m.gguf", "Yes."), threads=1) as engine:
        assert engine.info.capabilities == expected


@pytest.mark.parametrize(("options", "level"), [({"effort": "max"}, "high"), ({"thinking": False}, "low")])
def test_gpt_oss_gets_the_nearest_effort_that_it_has(tmp_path, options, level):
    assert f"Reasoning: {level}\n" in prompt_of(tmp_path / "m.gguf", "gpt-oss", user("Hi"), **options)


def test_gpt_oss_is_shown_every_part_of_a_turn_with_two_calls(tmp_path):
    calls = ToolCallPart("weather", OSLO.arguments, "a"), ToolCallPart("weather", POSTCODE.arguments, "b")
    results = (Message("tool", (ToolResultPart(text, call),)) for text, call in (("Snow", "b"), ("Sleet", "a")))
    turn = Message("assistant", (*parts_of("I will look.", "Two places."), *calls))
    prompt = prompt_of(tmp_path / "m.gguf", "gpt-oss", user("Hi"), turn, *results, tools=(WEATHER,))
    said = ("Two places.", "Oslo", "Sleet", "I will look.", "0150", "Snow")
    assert sorted(said, key=prompt.index) == list(said)


def test_gpt_oss_takes_an_integer_enum_with_a_default(tmp_path):
    days = {"type": "object", "properties": {"days": {"type": "integer", "enum": [1, 7], "default": 7}}}
    prompt = prompt_of(tmp_path / "m.gguf", "gpt-oss", user("Hi"), tools=(replace(WEATHER, parameters=days),))
    assert "days // default: 7" in prompt


@pytest.mark.parametrize(("name", "is_taught"), [("SmolLM2, Olmo 3", True), ("DeepSeek", False)])
def test_a_template_with_no_tools_gets_them_in_the_system_prompt(tmp_path, name, is_taught):
    prompt = prompt_of(tmp_path / "m.gguf", name, user("Hi"), tools=(WEATHER,))
    assert json.dumps(WEATHER.parameters) in prompt
    assert ("<tool_call>" in prompt) == is_taught


def test_a_schema_that_llama_cpp_cannot_compile_still_allows_calls(say):
    letters = {"type": "object", "properties": {"city": {"type": "string", "pattern": "^(?=O)(a|b"}, "days": {}}}
    tool = replace(WEATHER, parameters=letters)
    assert say("Qwen2.5, Granite 4", json_call(OSLO_JSON), tools=(tool,)).calls == [OSLO]


def with_own_listing(listing, calls):
    template = FAMILIES["SmolLM2, Olmo 3"].template
    return Family(listing + template, "Yes.", calls, thinks=False)


XML_TOOLS = with_own_listing(
    "{% for tool in xml_tools or [] %}<tools>{{ tool | tojson }}</tools> Write <tool_call>.{% endfor %}",
    json_call(OSLO_JSON),
)
AVAILABLE_TOOLS = with_own_listing(
    "{# It answers <|tool_call|> #}{% if available_tools %}Available: {{ available_tools | tojson }}{% endif %}",
    f'<|tool_call|>[{{"name": "weather", "arguments": {OSLO_JSON}}}]',
)


@pytest.mark.parametrize(("family", "call"), [(XML_TOOLS, "<tool_call>\n{"), (AVAILABLE_TOOLS, "<|tool_call|>[{")])
def test_a_template_that_takes_tools_under_another_name_gets_them_that_way(tmp_path, family, call):
    earlier = user("Hi"), Message("assistant", (POSTCODE,)), Message("tool", (ToolResultPart("Snow"),))
    with engine_with(family.write(tmp_path / "m.gguf", family.calls), threads=1) as engine:
        prompt = engine.info.prompter.build(Request(earlier, tools=(WEATHER,))).rendered.facts.prompt
        assert engine.info.capabilities.tools
        assert reading(ask(engine, "Is it cold?", tools=(WEATHER,), max_tokens=80)) == ("", "", [OSLO])
    assert (prompt.count("The forecast"), "You can call" in prompt) == (1, False)
    assert f'{call}"name": "weather", "arguments": {{"city": "0150"}}' in prompt


@pytest.mark.parametrize("name", ["SmolLM2, Olmo 3", "Qwen2.5, Granite 4"])
def test_a_call_in_a_fence_is_a_call(say, name):
    fenced = f'```json\n{{"name": "weather", "arguments": {OSLO_JSON}}}\n```'
    assert reading(say(name, fenced, tools=(WEATHER,))) == ("", "", [OSLO])
    assert say(name, fenced).text == fenced


def test_a_tool_that_is_not_listed_can_still_be_called(tmp_path, say):
    tools = replace(WEATHER, is_listed=False), Tool("clock", "The time", NUMBER)
    assert "The forecast" not in prompt_of(tmp_path / "p.gguf", "Qwen2.5, Granite 4", user("Hi"), tools=tools)
    assert say("Qwen2.5, Granite 4", json_call(OSLO_JSON), tools=tools).calls == [OSLO]
