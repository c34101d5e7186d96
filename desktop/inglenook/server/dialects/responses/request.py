"""A body of `/v1/responses` as a request to the engine."""

from dataclasses import replace

from inglenook.app.runtime.resolver import public_name
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Part, TextPart, ToolCallPart, parts_of
from inglenook.inference.events import Stats
from inglenook.inference.request import Request, Schema
from inglenook.server.bodies import Json
from inglenook.server.dialects import translating
from inglenook.server.dialects.generation import Generation
from inglenook.server.dialects.responses.bodies import NO_STATE, Content, Item, ResponsesBody, ToolChoice
from inglenook.server.dialects.responses.reply import ResponseWriter
from inglenook.server.dialects.responses.tools import OfferedTools, flat_name
from inglenook.server.failures import Refusal
from inglenook.server.images import Images
from inglenook.server.served import Incoming


def _parts(
    content: str | list[Content] | None, place: str, images: Images, *, is_result: bool = False
) -> tuple[Part, ...]:
    if not isinstance(content, list):
        return parts_of(content or "")
    parts: list[Part] = []
    for at, one in enumerate(content):
        if one.type == "input_image":
            parts += images.from_url(one.image_url or "", f"{place}[{at}]", low_detail=one.detail == "low")
        elif one.text is not None or one.refusal is not None:
            parts.append(TextPart(one.text or one.refusal or ""))
        elif is_result:  # an agent sends its whole history each time, so a refusal would end its work for good
            parts.append(TextPart(translating.UNREADABLE_FILE))
        else:
            raise Refusal(f"{place} has a part of type `{one.type[:40]}`; only text and images are read.", place)
    return translating.joined(parts)


def _message(item: Item, place: str, images: Images, incoming: Incoming) -> Message | None:
    name = flat_name(item.namespace, item.name)
    call_id = item.call_id or ""
    match item.type:
        case "message" | None if item.role:
            role = "system" if item.role == "developer" else item.role
            return Message(role, _parts(item.content, f"{place}.content", images))
        case "message":
            raise Refusal(f"{place} has no `role`. Give one.", f"{place}.role")
        case "item_reference" | "compaction" | None:
            raise Refusal(f"{place} refers to something stored. {NO_STATE}", place)
        case "reasoning":
            text = Message("", _parts(item.content or item.summary, f"{place}.content", images)).text
            return Message("assistant", parts_of("", text)) if text else None
        case "function_call":
            return Message("assistant", (ToolCallPart(name, translating.arguments_of(item.arguments), call_id),))
        case "custom_tool_call":
            return Message("assistant", (ToolCallPart(name, {"input": item.input}, call_id),))
        case "function_call_output" | "custom_tool_call_output":
            return translating.tool_result(_parts(item.output, f"{place}.output", images, is_result=True), call_id)
        case "additional_tools":
            return None
    incoming.ignore(f"input of type {item.type}")  # the trace of a tool that another server ran
    return None


def _messages(body: ResponsesBody, incoming: Incoming) -> tuple[Message, ...]:
    if not (body.input or body.instructions):
        raise Refusal("The field `input` is missing or empty. Give the text to answer.", "input")
    items = [Item(role="user", content=body.input)] if isinstance(body.input, str) else body.input
    images = Images()
    turns = (_message(item, f"input[{at}]", images, incoming) for at, item in enumerate(items))
    system = Message("system", parts_of(body.instructions)) if body.instructions else None
    return translating.conversation(filter(None, (system, *turns)))


def _answer_schema(body: ResponsesBody) -> Schema | None:
    form = body.text and body.text.format
    if not form or form.type == "text":
        return None
    return translating.schema_of({"type": "object"} if form.type == "json_object" else form.schema, "text.format")


def _with_tools(request: Request, body: ResponsesBody, offered_tools: OfferedTools) -> Request:
    def name(choice: ToolChoice) -> str:
        return flat_name(choice.namespace, choice.name) or choice.type

    request = replace(request, max_tool_calls=None if body.parallel_tool_calls else 1)
    choice = body.tool_choice
    if isinstance(choice, str):
        return translating.with_tools(request, offered_tools.tools, choice)
    if choice.type == "allowed_tools":
        return translating.with_tools(request, offered_tools.tools, choice.mode, list(map(name, choice.tools or ())))
    return translating.with_tools(request, offered_tools.tools, "required", [name(choice)])


def _request(body: ResponsesBody, offered_tools: OfferedTools, incoming: Incoming) -> Request:
    request = Request(
        _messages(body, incoming),
        translating.sampling_of(body),
        translating.token_limit(body.max_output_tokens, "max_output_tokens"),
        trim=body.truncation == "auto",
        schema=_answer_schema(body),
    )
    request = translating.with_effort(request, body.reasoning.effort if body.reasoning else None)
    return _with_tools(request, body, offered_tools)


def respond(body: ResponsesBody, incoming: Incoming) -> Generation:
    model = incoming.model(body.model, "chat")
    if body.store:  # many clients send it unasked, and the reply says that nothing was stored
        incoming.ignore("store")
    offered_tools = OfferedTools(body.all_tools, incoming)
    writer = ResponseWriter(public_name(model), body, offered_tools)
    return Generation(model, [_request(body, offered_tools, incoming)], writer, body.stream)


def count_tokens(body: ResponsesBody, incoming: Incoming) -> Json:
    model = incoming.model(body.model, "chat")
    count = incoming.models.count_tokens(
        model, _request(body, OfferedTools(body.all_tools, incoming), incoming), incoming.task
    )
    incoming.record.stats = Stats(prompt_tokens=count)
    return {"object": "response.input_tokens", "input_tokens": count}
