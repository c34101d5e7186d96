"""What a template does, found by rendering sample chats with it. This runs in the template's child."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from inglenook.base.i18n import tr
from inglenook.conversation.message import Message
from inglenook.conversation.parts import ToolCallPart, ToolResultPart, parts_of
from inglenook.engine.llama.bridge import BridgeError, SessionFacts, SessionInputs
from inglenook.engine.prompt import sandbox
from inglenook.engine.prompt.sandbox import TemplateSource
from inglenook.engine.prompt.turns import (
    CALL_LIST_START,
    CALL_START,
    function_json,
    message_json,
    tool_json,
    without_system,
)
from inglenook.inference.capabilities import EFFORT_LEVELS, Capabilities
from inglenook.inference.request import Tool

_SYSTEM = "Qzsys"
_QUESTION = "Qzask"
_THOUGHT = "Qzwhy"
_ANSWER = "Qzsay"
_FOLLOW_UP = "Qzmore"
_TOOL_VARIABLES = ("xml_tools", "available_tools")  # SmolLM3's and Granite 3's names for `tools`
SAMPLE_TOOL = Tool("qztool", "A tool", {"type": "object", "properties": {"key": {"type": "string"}}})
SAMPLE_QUESTION = Message("user", parts_of(_QUESTION))
SAMPLE_CALL = Message("assistant", (ToolCallPart(SAMPLE_TOOL.name, {"key": "value"}, "call00001"),))
SAMPLE_RESULT = Message("tool", (ToolResultPart("result", "call00001"),))


@dataclass(frozen=True)
class ToolListing:
    """How a template takes tools although llama.cpp knows no form of call for it."""

    variable: str = ""  # empty if it takes none
    says_how: bool = False  # it tells the model to write `<tool_call>`
    calls_as_list: bool = False  # its model writes `<|tool_call|>`


@dataclass(frozen=True)
class Traits:
    capabilities: Capabilities
    has_thinking_tags: bool  # llama.cpp can tell its reasoning from its answer
    takes_system: bool
    lists_tools: bool
    listing: ToolListing
    parallel_calls: bool
    # What a model writes between the tag that opens its reasoning and the reasoning; between its reasoning and its
    # answer, with the closing tag; and before an answer that has no reasoning.
    before_reasoning: str
    after_reasoning: str
    before_answer: str
    before_opener: str = ""  # where the prompt leaves it to the model to open its own message, as Inkling 2's does

    @property
    def has_calls(self) -> bool:
        """llama.cpp knows its form of call."""
        return self.capabilities.tools and not self.listing.variable


def thinking_variables(thinking: bool) -> dict[str, Any]:
    """Granite 3 and DeepSeek V3.1 have their own name for the switch."""
    return {"enable_thinking": thinking, "thinking": thinking}


def _render(source: TemplateSource, *messages: Message, **inputs: Any) -> SessionFacts:
    return sandbox.render(source, SessionInputs(list(map(message_json, messages)), **inputs))


def _takes_system(source: TemplateSource) -> bool:
    texts = (_SYSTEM, _QUESTION, _ANSWER, _FOLLOW_UP)
    roles = ("system", "user", "assistant", "user")
    chat = [Message(role, parts_of(text)) for role, text in zip(roles, texts, strict=True)]
    with suppress(BridgeError):
        prompt = _render(source, *chat).prompt
        if all(text in prompt for text in texts):
            return True
    prompt = _render(source, *without_system(chat)).prompt
    if not all(text in prompt for text in texts):
        raise BridgeError(tr("it leaves messages out"))
    return False


def _tool_support(source: TemplateSource) -> tuple[bool, bool]:
    """Say whether llama.cpp knows the template's form of a call, and whether the template lists the tools."""
    try:
        facts = _render(source, SAMPLE_QUESTION, tools=[tool_json(SAMPLE_TOOL)], tool_choice="required")
    except BridgeError:
        return False, False
    return SAMPLE_TOOL.name in facts.grammar, SAMPLE_TOOL.name in facts.prompt


def _tool_listing(source: TemplateSource) -> ToolListing:
    system = Message("system", parts_of(_SYSTEM))
    for variable in _TOOL_VARIABLES:
        with suppress(BridgeError):
            prompt = _render(source, system, SAMPLE_QUESTION, variables={variable: [function_json(SAMPLE_TOOL)]}).prompt
            if SAMPLE_TOOL.name in prompt:
                return ToolListing(variable, CALL_START.strip() in prompt, CALL_LIST_START in source.text)
    return ToolListing()


def _around_reasoning(
    source: TemplateSource, plain: SessionFacts, thinking_off: SessionFacts
) -> tuple[str, str, str, str]:
    """llama.cpp knows how each family's unfinished reply is written."""
    reply = Message("assistant", parts_of(_ANSWER, _THOUGHT))
    written = _render(source, SAMPLE_QUESTION, reply, continue_final_message=True).generation_prompt
    before, thought, rest = written.partition(_THOUGHT)
    if not (thought and plain.thinking_ends):
        return "", "".join(plain.thinking_ends[:1]), "", ""
    after = rest.partition(_ANSWER)[0]
    # SmolLM3's template writes no reasoning, so only its empty block shows that the tags have lines of their own.
    if after == plain.thinking_ends[0].strip() and thinking_off.generation_prompt.endswith(f"\n{after}\n"):
        return "\n", f"\n{after}\n", "", ""
    lead = after.partition(plain.thinking_ends[0].strip())[2]
    # Where the answer is a message of its own, as in gpt-oss, it opens the same way with no reasoning before it.
    _, opens_message, before_answer = lead.partition(plain.generation_prompt or "\0")
    gap = before[len(before.rstrip()) :] if plain.thinking_start.strip() == plain.thinking_start else ""
    header = "" if plain.generation_prompt else before.partition(plain.thinking_start.strip() or before)[0].strip()
    if header:
        return gap, after, lead, header
    return gap, after, before_answer if opens_message else "", ""


def _effort_levels(rendered: tuple[str, ...]) -> tuple[str, ...]:
    """gpt-oss's template prints any word that it is given, but its models know three."""
    return ("low", "medium", "high") if set(rendered) >= set(EFFORT_LEVELS) else rendered


def examine(source: TemplateSource) -> Traits:
    """Raise `BridgeError` unless the template can render a conversation."""
    takes_system = _takes_system(source)
    caps = sandbox.opened(source).caps()
    on, off = (
        _render(source, SAMPLE_QUESTION, enable_thinking=thinking, variables=thinking_variables(thinking))
        for thinking in (True, False)
    )
    switches = on.prompt != off.prompt
    # llama.cpp gives a family's tags for its models that never think, too.
    opener = on.thinking_start.strip()
    has_markers = switches or bool(on.thinking_ends and (opener in source.text or opener in on.generation_prompt))
    has_calls, lists_tools = _tool_support(source)
    levels = _effort_levels(caps.reasoning_effort_levels)
    listing = ToolListing() if has_calls else _tool_listing(source)
    takes_tools = has_calls or bool(listing.variable)
    capabilities = Capabilities(has_markers or bool(levels), switches, has_markers, levels, takes_tools)
    around = _around_reasoning(source, on, off)
    parallel = caps.supports_parallel_tool_calls
    return Traits(capabilities, bool(on.thinking_ends), takes_system, lists_tools, listing, parallel, *around)
