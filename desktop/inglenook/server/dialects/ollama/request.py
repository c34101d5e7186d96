"""A body of `/api/chat` or `/api/generate` as a request to the engine."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from inglenook.conversation.message import Message
from inglenook.conversation.parts import ImagePart, ToolCallPart, parts_of
from inglenook.inference.request import Request, Schema
from inglenook.models.library import LocalModel
from inglenook.server.bodies import MAX_MESSAGES, Alternatives, Body, Json, Stop, Stops
from inglenook.server.dialects import translating
from inglenook.server.dialects.generation import Generation
from inglenook.server.dialects.ollama.reply import ChatWriter, GenerateWriter
from inglenook.server.dialects.openai.bodies import Called, Effort, Function
from inglenook.server.failures import Refusal
from inglenook.server.images import Images
from inglenook.server.served import Incoming

_AT_ONCE = (0, "0", "0s", "0m")


class Options(Struct):
    """`num_ctx` and the other options of a load are ignored: the context grows by itself."""

    num_predict: int | None = None
    stop: Stop | Stops | None = None
    seed: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    repeat_last_n: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None


class Call(Struct):
    function: Called
    id: str | None = None


class Turn(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Call] | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None


class Offered(Struct):
    function: Function


class _GenerationBody(Body, kw_only=True):
    stream: bool = True
    options: Options | None = None
    format: Literal["", "json"] | Json | None = ""
    think: bool | Effort | None = None
    logprobs: bool = False
    top_logprobs: Alternatives = 0
    keep_alive: float | str | None = None


class ChatBody(_GenerationBody, kw_only=True):
    messages: Annotated[tuple[Turn, ...], Meta(max_length=MAX_MESSAGES)] = ()
    tools: tuple[Offered, ...] = ()
    truncate: bool = True  # the oldest turns of a chat that is too long are left out


class GenerateBody(_GenerationBody, kw_only=True):
    prompt: str = ""
    system: str = ""
    images: tuple[str, ...] = ()
    raw: bool = False

    refused: ClassVar[dict[str, str]] = {
        "suffix": "Write the model's fill-in-the-middle markers into `prompt`, and set `raw`.",
        "template": "Write the whole prompt yourself, and set `raw`.",
        "context": "Send the earlier messages to /api/chat.",
    }


def _images(encoded: Sequence[str], place: str, images: Images) -> list[ImagePart]:
    """Ollama takes bare base64, and some of its clients send a data URL even so."""
    files = (images.from_base64(one.rpartition(",")[2], f"{place}[{at}]") for at, one in enumerate(encoded))
    return [page for pages in files for page in pages]


def _messages(turns: Sequence[Turn]) -> Iterator[Message]:
    """Calls and results may have no ids. A result then answers the oldest open call of its tool."""
    images = Images()
    unanswered: deque[ToolCallPart] = deque()
    for at, turn in enumerate(turns):
        pictures = _images(turn.images or (), f"messages[{at}].images", images)
        parts = parts_of(turn.content or "", turn.thinking or "", pictures)
        if turn.role == "tool":
            fitting = (call for call in unanswered if turn.tool_call_id in (None, call.id))
            call = next((call for call in fitting if turn.tool_name in (None, "", call.name)), None)
            if call:
                unanswered.remove(call)
            name = call.name if call else turn.tool_name or ""
            yield translating.tool_result(parts, call.id if call else turn.tool_call_id or "", name)
            continue
        calls = [
            ToolCallPart(one.function.name, translating.arguments_of(one.function.arguments), one.id or f"c{at}_{n}")
            for n, one in enumerate(turn.tool_calls or ())
        ]
        unanswered = deque(calls)
        yield Message("system" if turn.role == "developer" else turn.role, (*parts, *calls))


def _answer_schema(body: _GenerationBody) -> Schema | None:
    if body.format in ("", None):
        return None
    return translating.schema_of({"type": "object"} if body.format == "json" else body.format, "format")


def _base(body: _GenerationBody, incoming: Incoming) -> Request:
    if body.keep_alive is not None:
        incoming.ignore("keep_alive")
    options = body.options or Options()
    request = Request(
        (),
        translating.sampling_of(options),
        translating.token_limit(options.num_predict or None, "options.num_predict"),
        (options.stop,) if isinstance(options.stop, str) else options.stop or (),
        alternatives=body.top_logprobs if body.logprobs else None,
        schema=_answer_schema(body),
    )
    if isinstance(body.think, str):
        return translating.with_effort(request, body.think)
    return replace(request, thinking=body.think)


def _load_or_unload(model: LocalModel, body: _GenerationBody, writer: GenerateWriter, incoming: Incoming) -> Json:
    """To Ollama, that is what a request with nothing to answer means."""
    if body.keep_alive in _AT_ONCE:
        incoming.models.unload_if_idle(model)
        return writer.empty("unload")
    incoming.models.load(model, incoming.task)
    return writer.empty("load")


def chat(body: ChatBody, incoming: Incoming) -> Generation | Json:
    model = incoming.model(body.model, "chat")
    writer = ChatWriter(body.model or incoming.record.model)
    if not body.messages:
        return _load_or_unload(model, body, writer, incoming)
    tools = [
        translating.tool_of(one.name, one.description, one.parameters, False, f"tools[{at}].function.parameters")
        for at, one in enumerate(offered.function for offered in body.tools)
    ]
    request = translating.with_tools(_base(body, incoming), tools, "auto")
    messages = tuple(_messages(body.messages))
    is_unfinished = len(messages) > 1 and messages[-1].role == "assistant" and not messages[-1].tool_calls
    request = replace(
        request, messages=messages, trim=body.truncate, resume=is_unfinished and not request.is_constrained
    )
    return Generation(model, [request], writer, body.stream)


def generate(body: GenerateBody, incoming: Incoming) -> Generation | Json:
    model = incoming.model(body.model, "chat")
    writer = GenerateWriter(body.model or incoming.record.model)
    if not (body.prompt or body.images):
        return _load_or_unload(model, body, writer, incoming)
    request = _base(body, incoming)
    if not body.raw:
        system = [Message("system", parts_of(body.system))] if body.system else []
        question = Message("user", parts_of(body.prompt, attachments=_images(body.images, "images", Images())))
        request = replace(request, messages=(*system, question))
    elif body.system or body.images or request.schema is not None:
        raise Refusal("A raw prompt cannot go with `system`, `images` or `format`. Leave them out, or `raw`.", "raw")
    else:
        request = replace(request, raw=body.prompt)
    return Generation(model, [request], writer, body.stream)
