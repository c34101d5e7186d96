"""SmolLM3's ways: a template that never writes reasoning and takes flags in the system prompt, and spare line ends."""

import pytest

from inglenook.inference.request import Request
from support.asking import ask, assistant, engine_with, system, user
from support.families import FAMILIES, Family

SMOLLM3 = Family(
    "{% set own = messages[0].content if messages[0].role == 'system' else '' %}"
    "{% set thinks = '/no_think' not in own and ('/think' in own or enable_thinking is not false) %}"
    "{% set reasoning_mode = '/think' if thinks else '/no_think' %}"
    '{% set custom_instructions = own.replace("/no_think", "").replace("/think", "") %}'
    "{% set opening = '<|im_start|>assistant\\n' + ('' if thinks else '<think>\\n\\n</think>\\n') %}"
    "<|im_start|>system\nMode: {{ reasoning_mode }}\n({{ custom_instructions }})<|im_end|>\n"
    "{% for m in messages if m.role != 'system' %}"
    "{{ opening if m.role == 'assistant' else '<|im_start|>user\\n' }}{{ m.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}{{ opening }}{% endif %}",
    "<think>\n\nHm.\n</think>\n\n\n    Yes.\n\nNo.",
    "",
)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with engine_with(SMOLLM3.write(tmp_path_factory.mktemp("smollm3") / "m.gguf", SMOLLM3.answer), threads=1) as engine:
        yield engine


def prompt_of(engine, *messages, **options):
    prompter = engine.info.prompter
    tokens = prompter.build(Request(messages, **options)).tokens
    return b"".join(map(prompter._vocabulary.piece, tokens)).decode()


def test_neither_the_reasoning_nor_the_answer_starts_with_a_blank_line(engine):
    answer = ask(engine, "Is it cold?", thinking=True)
    assert (answer.reasoning.rstrip(), answer.text) == ("Hm.", "    Yes.\n\nNo.")


def test_blank_lines_are_dropped_without_thinking_too_but_not_from_a_continued_or_raw_reply(tmp_path):
    with engine_with(SMOLLM3.write(tmp_path / "m.gguf", ["\n\n", "Yes."]), threads=1) as engine:
        assert ask(engine, "Is it cold?", thinking=False, stop=("\n",)).text == "Yes."
        assert ask(engine, "Is it cold?", assistant("Well:"), thinking=False, resume=True).text == "\n\nYes."
        assert ask(engine, raw="Is it cold?").text == "\n\nYes."


def test_with_a_system_prompt_the_reasoning_is_opened_for_the_model(tmp_path):
    with engine_with(SMOLLM3.write(tmp_path / "m.gguf", "Hm.\n</think>\n\nYes."), threads=1) as engine:
        answer = ask(engine, system("Be brief."), "Is it cold?")
        assert (answer.reasoning.rstrip(), answer.text) == ("Hm.", "Yes.")
        assert prompt_of(engine, user("Is it cold?")).endswith("assistant\n")
        assert prompt_of(engine, system("Be brief."), user("Is it cold?"), thinking=False).count("<think>") == 1


@pytest.mark.parametrize(("budget", "reasoning"), [(0, ""), (3, "Hm.Hm.\n")])
def test_the_budget_closes_the_reasoning_on_a_line_of_its_own(tmp_path, budget, reasoning):
    with engine_with(SMOLLM3.write(tmp_path / "m.gguf", ["Hm."], loop_to=0), threads=1) as engine:
        answer = ask(engine, system("Be brief."), "Is it cold?", thinking_budget=budget, max_tokens=10)
    assert answer.reasoning == reasoning
    assert answer.text.startswith("Hm.")


@pytest.mark.parametrize(
    "family", [SMOLLM3, FAMILIES["Qwen3"], FAMILIES["Qwen3.5"]], ids=["SmolLM3", "Qwen3", "Qwen3.5"]
)
def test_a_budget_of_nothing_closes_reasoning_that_is_open_or_being_continued(tmp_path, family):
    with engine_with(family.write(tmp_path / "m.gguf", ["Hm."], loop_to=0), threads=1) as engine:
        asked = system("Be brief."), "Is it cold?"
        for more in ((), (assistant("", "So far"),)):
            answer = ask(engine, *asked, *more, resume=bool(more), thinking_budget=0, max_tokens=12)
            assert (answer.reasoning.count("Hm.") <= 1, answer.text[:3]) == (True, "Hm.")


def test_a_stopped_reply_goes_on_with_its_tags_on_lines_of_their_own(engine):
    prompt = prompt_of(engine, user("Is it cold?"), assistant("Yes,", "Hm.\n"), resume=True)
    assert prompt.endswith("assistant\n<think>\nHm.\n</think>\nYes,")


@pytest.mark.parametrize(
    ("instructions", "kept", "thinks"),
    [
        ("Be brief. /no_think", "Be brief. ", False),
        ("简短/no_think。", "简短。", False),
        ("Read docs/no_think and /no_think.md", "Read docs/no_think and /no_think.md", True),
        ("See https://example.com/thinking", "See https://example.com/thinking", True),
    ],
)
def test_a_flag_in_the_system_prompt_counts_only_as_a_word_of_its_own(engine, instructions, kept, thinks):
    prompt = prompt_of(engine, system(instructions), user("Hi"), thinking=True)
    assert f"({kept})" in prompt
    assert prompt.endswith("assistant\n<think>\n" if thinks else "</think>\n")
