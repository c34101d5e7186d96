"""A body as requests to the engine, one for each choice."""

from dataclasses import replace

from inglenook.app.runtime.resolver import public_name
from inglenook.conversation.message import Message
from inglenook.conversation.parts import ImagePart, TextPart, ToolCallPart, parts_of
from inglenook.inference.request import NamedMessage, Request, Schema
from inglenook.server.dialects import translating
from inglenook.server.dialects.generation import Generation
from inglenook.server.dialects.openai.bodies import (
    MAX_CHOICES,
    ChatBody,
    Choice,
    CompletionBody,
    GenerationBody,
    ImageUrl,
    Part,
    Reasoning,
    Turn,
)
from inglenook.server.dialects.openai.shapes import ChatShape, Shape
from inglenook.server.failures import Refusal
from inglenook.server.images import Images
from inglenook.server.served import Incoming

_OWN_VARIABLES = {"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"}
_COMPLETION_TOKENS = 16  # OpenAI's default


def _base(body: GenerationBody) -> Request:
    return Request(
        (),
        translating.sampling_of(body),
        translating.token_limit(body.max_tokens, "max_tokens"),
        (body.stop,) if isinstance(body.stop, str) else body.stop,
        logit_bias={int(token): bias for token, bias in body.logit_bias.items()},
        ignore_eos=body.ignore_eos,
    )


def _choices(request: Request, count: int) -> list[Request]:
    seed = request.sampling.seed
    seeds = (None if seed is None else seed + number for number in range(count))
    return [replace(request, sampling=replace(request.sampling, seed=seed)) for seed in seeds]


def _content(content: str | list[Part], place: str, images: Images) -> list[TextPart | ImagePart]:
    if isinstance(content, str):
        return [TextPart(content)] if content else []
    parts: list[TextPart | ImagePart] = []
    for number, part in enumerate(content):
        if part.image_url is not None:
            given = ImageUrl(part.image_url) if isinstance(part.image_url, str) else part.image_url
            parts += images.from_url(given.url, f"{place}.content[{number}]", low_detail=given.detail == "low")
        elif part.text is not None or part.refusal is not None:
            parts.append(TextPart(part.text or part.refusal or ""))
        else:
            message = f"{place} has a part of type `{part.type[:40]}`; only `text` and `image_url` are read."
            raise Refusal(message, f"{place}.content")
    return parts


def _message(turn: Turn, place: str, images: Images) -> Message:
    given = turn.refusal if turn.content is None else turn.content
    if given is None and turn.role != "assistant":
        raise Refusal(f"{place} has no `content`. Give its text.", f"{place}.content")
    content = _content(given or "", place, images)
    if turn.role == "tool":
        return translating.tool_result(content, turn.tool_call_id or "", turn.name or "")
    calls = (
        ToolCallPart(call.function.name, translating.arguments_of(call.function.arguments), call.id)
        for call in turn.tool_calls or ()
    )
    reasoning = turn.reasoning_content or (turn.reasoning if isinstance(turn.reasoning, str) else "")
    parts = (*parts_of("", reasoning), *translating.joined(content), *calls)
    return NamedMessage("system" if turn.role == "developer" else turn.role, parts, turn.name or "")


def _with_tools(request: Request, body: ChatBody) -> Request:
    tools = [
        translating.tool_of(one.name, one.description, one.parameters, one.strict, f"tools[{at}].function.parameters")
        for at, one in enumerate(offered.function for offered in body.tools)
    ]
    request = replace(request, max_tool_calls=None if body.parallel_tool_calls else 1)
    match body.tool_choice:
        case Choice(allowed_tools=allowed) if allowed:
            return translating.with_tools(request, tools, allowed.mode, [one.function.name for one in allowed.tools])
        case Choice(function=function):
            return translating.with_tools(request, tools, "required", [function.name] if function else [])
        case mode:
            return translating.with_tools(request, tools, mode)


def _answer_schema(body: ChatBody) -> Schema | None:
    form = body.response_format
    if not form or form.type == "text":
        return None if body.json_schema is None else translating.schema_of(body.json_schema, "json_schema")
    schema = form.json_schema.schema if form.json_schema else form.schema
    if schema is None and form.type == "json_schema":
        raise Refusal("response_format of type json_schema needs `json_schema.schema`.", "response_format")
    return translating.schema_of({"type": "object"} if schema is None else schema, "response_format")


def _reasoning(body: ChatBody) -> Reasoning:
    match body.reasoning:
        case Reasoning() as given:
            return given
        case bool(enabled):
            return Reasoning(enabled=enabled)
        case effort:
            return Reasoning(effort)


def _with_thinking(request: Request, body: ChatBody) -> Request:
    arguments = dict(body.chat_template_kwargs)
    if taken := _OWN_VARIABLES.intersection(arguments):
        raise Refusal(f"chat_template_kwargs cannot set `{min(taken)}`. Leave it out.", "chat_template_kwargs")
    reasoning = _reasoning(body)
    thinking = arguments.pop("enable_thinking", reasoning.type != "disabled" if reasoning.type else reasoning.enabled)
    if not isinstance(thinking, bool | None):
        raise Refusal("enable_thinking must be true or false.", "chat_template_kwargs.enable_thinking")
    budgets = body.reasoning_budget_tokens, body.thinking_budget_tokens, reasoning.max_tokens, reasoning.budget_tokens
    return replace(
        translating.with_effort(request, body.reasoning_effort or reasoning.effort, thinking),
        thinking_budget=next((budget for budget in budgets if budget is not None and budget >= 0), None),
        template_arguments=arguments,
    )


def chat_requests(body: ChatBody) -> list[Request]:
    resumes = body.continue_final_message
    if body.top_logprobs and not body.logprobs:
        raise Refusal("top_logprobs needs `logprobs` to be true.", "top_logprobs")
    if body.add_generation_prompt == resumes:
        raise Refusal("add_generation_prompt must be the opposite of continue_final_message.", "add_generation_prompt")
    images = Images()
    base = _with_thinking(_with_tools(_base(body), body), body)
    request = replace(
        base,
        messages=tuple(_message(turn, f"messages[{number}]", images) for number, turn in enumerate(body.messages)),
        max_tokens=translating.token_limit(body.max_completion_tokens, "max_completion_tokens") or base.max_tokens,
        resume=resumes,
        alternatives=body.top_logprobs or 0 if body.logprobs else None,
        schema=_answer_schema(body),
    )
    if resumes and (len(body.messages) < 2 or body.messages[-1].role != "assistant" or request.is_constrained):
        message = "continue_final_message needs the assistant's message last, and no schema or required call."
        raise Refusal(message, "continue_final_message")
    if request.ignore_eos and request.is_constrained:
        raise Refusal("ignore_eos cannot go with a schema or a required call.", "ignore_eos")
    return _choices(request, body.n)


def completion_requests(body: CompletionBody) -> list[Request]:
    given = [body.prompt] if isinstance(body.prompt, str) else body.prompt
    tokens = tuple(item for item in given if isinstance(item, int))
    prompts = [item if isinstance(item, str) else tuple(item) for item in given if not isinstance(item, int)]
    if tokens and prompts:
        raise Refusal("prompt mixes token ids with whole prompts. Give one kind.", "prompt")
    if len(prompts) * body.n > MAX_CHOICES:
        raise Refusal(f"prompt and n ask for more than {MAX_CHOICES} choices, which is the limit.", "prompt")
    base = replace(_base(body), alternatives=body.logprobs)
    if body.max_tokens is None:
        base = replace(base, max_tokens=_COMPLETION_TOKENS)
    return [choice for prompt in prompts or [tokens] for choice in _choices(replace(base, raw=prompt), body.n)]


def _streams_usage(body: GenerationBody) -> bool:
    return bool(body.stream_options and body.stream_options.include_usage)


def chat(body: ChatBody, incoming: Incoming) -> Generation:
    model = incoming.model(body.model, "chat")
    requests = chat_requests(body)
    shape = ChatShape(public_name(model), requests, streams_usage=_streams_usage(body))
    return Generation(model, requests, shape, body.stream)


def completion(body: CompletionBody, incoming: Incoming) -> Generation:
    model = incoming.model(body.model, "chat")
    requests = completion_requests(body)
    shape = Shape(public_name(model), requests, streams_usage=_streams_usage(body))
    return Generation(model, requests, shape, body.stream)
