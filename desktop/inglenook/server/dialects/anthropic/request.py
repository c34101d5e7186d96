"""A body of `/v1/messages` as a request to the engine."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from inglenook.app.runtime.resolver import public_name
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, Part, ReasoningPart, TextPart, ToolCallPart
from inglenook.inference.events import Stats
from inglenook.inference.request import Request
from inglenook.server.bodies import MAX_MESSAGES, Body, Json, Stops, ToolName
from inglenook.server.dialects import translating
from inglenook.server.dialects.anthropic.reply import MessageWriter
from inglenook.server.dialects.generation import Generation
from inglenook.server.failures import Refusal
from inglenook.server.images import Images
from inglenook.server.served import Incoming

# Claude Code opens its system prompt with this line. It differs in every request, and would defeat the cache.
_BILLING_LINE = re.compile(r"\A\s*x-anthropic-billing-header:[^\n]*\n*")
_MODES = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}


class Source(Struct):
    type: str
    data: str = ""
    content: "str | list[Block]" = ""


class Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    source: Source | str | None = None
    title: str | None = None
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    tool_name: str = ""
    content: "str | list[Block] | Json | None" = None  # an object, in the result of a tool that Anthropic ran
    is_error: bool | None = None


class Turn(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Block]


class Offered(Struct):
    name: ToolName | None = None
    type: str | None = None
    description: str | None = None
    input_schema: Json | None = None
    strict: bool | None = None


class ToolChoice(Struct):
    type: Literal["auto", "none", "any", "tool"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class Thinking(Struct):
    type: str = "disabled"
    budget_tokens: Annotated[int, Meta(ge=0)] | None = None


class Format(Struct):
    type: Literal["json_schema"]
    schema: Json


class OutputConfig(Struct):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: Format | None = None


class MessagesBody(Body, kw_only=True):
    messages: Annotated[list[Turn], Meta(min_length=1, max_length=MAX_MESSAGES)]
    system: str | list[Block] = ""
    max_tokens: int | None = None
    stream: bool = False
    stop_sequences: Stops = ()
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    tools: tuple[Offered, ...] = ()
    tool_choice: ToolChoice | None = None
    thinking: Thinking | None = None
    output_config: OutputConfig | None = None
    output_format: Format | None = None  # its older place

    refused: ClassVar[dict[str, str]] = dict.fromkeys(
        ("mcp_servers", "container"), "It never runs a tool: offer it in `tools`, and run it yourself."
    )


class _Reader:
    """Turns blocks of content into parts."""

    def __init__(self, incoming: Incoming) -> None:
        self._incoming = incoming
        self._images = Images()

    def messages(self, turn: Turn, place: str) -> Iterator[Message]:
        """Each result is a message of its own to a template, ahead of whatever else the user says."""
        blocks = [] if isinstance(turn.content, str) else turn.content
        results = [(at, block) for at, block in enumerate(blocks) if block.type == "tool_result"]
        for at, block in results:
            parts = self.parts(block.content, f"{place}.content[{at}]", is_result=True)
            mark = [TextPart("Error:")] if block.is_error else []
            yield translating.tool_result([*mark, *parts], block.tool_use_id)
        if (parts := self.parts(turn.content, place)) or not results:
            yield Message(turn.role, translating.joined(parts))

    def parts(self, content: str | list[Block] | Json | None, place: str, *, is_result: bool = False) -> list[Part]:
        if not isinstance(content, list):
            return [TextPart(content)] if content and isinstance(content, str) else []
        placed = ((block, f"{place}.content[{at}]") for at, block in enumerate(content))
        return [part for block, inner in placed for part in self._block(block, inner, is_result)]

    def _block(self, block: Block, place: str, is_result: bool) -> list[Part]:
        match block.type, block.source:
            case "text", _:
                return [TextPart(block.text)] if block.text else []
            case "thinking", _:
                return [ReasoningPart(block.thinking)] if block.thinking else []
            case "tool_use", _:
                arguments = translating.arguments_of(block.input if isinstance(block.input, str | dict) else None)
                return [ToolCallPart(block.name, arguments, block.id)]
            case "tool_result", _:
                return []
            case "tool_reference", _:
                return [TextPart(f"The tool {block.tool_name} can be called.")]
            case "image", Source(type="base64", data=data):
                return [*self._images.from_base64(data, place)]
            case "image", _:
                raise Refusal(f"The image in {place} is not base64, and no address is fetched. Send its data.", place)
            case "document", Source(type="text", data=text):
                return [TextPart(FilePart(block.title or "document", text).prompt_text)]
            case "document", Source(type="content", content=inner):
                return self.parts(inner, place)
            case "document", _ if not is_result:
                raise Refusal(f"The document in {place} is not text. Send the text that it holds.", place)
            case "search_result", source:
                return [TextPart(f"{block.title} ({source})"), *self.parts(block.content, place)]
        # An agent sends its whole history each time, so a refusal here would end its session for good.
        self._incoming.ignore(f"content of type {block.type}")
        return [TextPart(translating.UNREADABLE_FILE)] if block.type == "document" else []


def _system(body: MessagesBody) -> list[Message]:
    texts = [body.system] if isinstance(body.system, str) else [block.text for block in body.system]
    kept = filter(None, (_BILLING_LINE.sub("", text) for text in texts))
    return [Message("system", (TextPart(text),)) for text in kept]


def _with_tools(request: Request, body: MessagesBody, incoming: Incoming) -> Request:
    tools = []
    for at, tool in enumerate(body.tools):
        if tool.name and tool.type in (None, "custom"):
            place = f"tools[{at}].input_schema"
            tools.append(translating.tool_of(tool.name, tool.description, tool.input_schema, tool.strict, place))
        else:  # Anthropic runs these, or its models have learnt their parameters
            incoming.ignore(f"the tool {tool.name or tool.type}")
    choice = body.tool_choice or ToolChoice()
    request = replace(request, max_tool_calls=1 if choice.disable_parallel_tool_use else None)
    return translating.with_tools(request, tools, _MODES[choice.type], [choice.name] if choice.type == "tool" else None)


def _request(body: MessagesBody, incoming: Incoming) -> Request:
    """As at Anthropic, thinking is off unless it is asked for, and a last message of the assistant's is continued."""
    reader = _Reader(incoming)
    turns = (one for at, turn in enumerate(body.messages) for one in reader.messages(turn, f"messages[{at}]"))
    messages = translating.conversation([*_system(body), *turns])
    thinking = body.thinking or Thinking()
    output = body.output_config or OutputConfig()
    form = output.format or body.output_format
    request = Request(
        messages,
        translating.sampling_of(body),
        0 if body.max_tokens == 0 else translating.token_limit(body.max_tokens, "max_tokens"),  # 0 warms the cache
        body.stop_sequences,
        thinking=thinking.type != "disabled",
        effort=output.effort or "",
        thinking_budget=thinking.budget_tokens,
        schema=translating.schema_of(form.schema, "output_config.format") if form else None,
        resume=len(messages) > 1 and messages[-1].role == "assistant" and not messages[-1].tool_calls,
    )
    request = _with_tools(request, body, incoming)
    if request.resume and request.is_constrained:
        raise Refusal("The assistant's last message cannot be continued with a schema or a required call.", "messages")
    return request


def messages(body: MessagesBody, incoming: Incoming) -> Generation:
    model = incoming.model(body.model, "chat")
    return Generation(model, [_request(body, incoming)], MessageWriter(public_name(model)), body.stream)


def count_tokens(body: MessagesBody, incoming: Incoming) -> Json:
    model = incoming.model(body.model, "chat")
    count = incoming.models.count_tokens(model, _request(body, incoming), incoming.task)
    incoming.record.stats = Stats(prompt_tokens=count)
    return {"input_tokens": count}
