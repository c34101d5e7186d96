"""A model's chat template, as the main process uses it: every run of it goes through the child first."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import msgspec

from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.engine.llama.bridge import BridgeError, NativeSession, NativeTemplate, SessionFacts, SessionInputs
from inglenook.engine.llama.stack import on_stack
from inglenook.engine.prompt import sandbox, traits, turns
from inglenook.engine.prompt.markers import SEPARATOR
from inglenook.engine.prompt.sandbox import TemplateSource
from inglenook.inference.capabilities import Capabilities
from inglenook.inference.request import Request, Tool

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SAMPLE_CHATS = ([traits.SAMPLE_QUESTION], [traits.SAMPLE_QUESTION, traits.SAMPLE_CALL, traits.SAMPLE_RESULT])
_FLAG = r"(?:think|no_think|system_override)"
_FLAG_WITHIN_A_WORD = re.compile(rf"(?<=[\w/])/(?={_FLAG})|/(?={_FLAG}\.?[\w/-])", re.ASCII)


class TemplateRefused(UserError):
    """The message is the template's own reason, which may quote the chat."""


class TemplateStopped(TemplateRefused):
    """The template looped, grew too large or crashed."""


@dataclass(frozen=True)
class Rendered:
    inputs: SessionInputs
    facts: SessionFacts


def _in_child[**P, R](child: Child, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    try:
        return child.call(Task(), function, *args, **kwargs)
    except BridgeError as refusal:
        raise TemplateRefused(str(refusal)) from None
    except ChildFailed as failure:
        raise TemplateStopped(str(failure)) from None


def start_child(stack: ExitStack) -> Callable[[], Child]:
    """Have a child start and load its libraries meanwhile. The function that is returned waits for it."""
    child = stack.enter_context(sandbox.new_child())
    starting = stack.enter_context(ThreadPoolExecutor(1)).submit(capabilities_of, CHATML, child)

    def ready() -> Child:
        starting.result()
        return child

    return ready


def capabilities_of(text: str, child: Child) -> Capabilities:
    """Ask a template what it can do, with no model loaded. One that is missing or broken can do nothing."""
    try:
        return _in_child(child, traits.examine, TemplateSource(text)).capabilities if text else Capabilities()
    except TemplateRefused:
        return Capabilities()


def _with_only_whole_flags(turn: turns.Json) -> turns.Json:
    """SmolLM3's template obeys and deletes `/think` anywhere in a system prompt, even in `example.com/thinking`."""
    if turn["role"] != "system":
        return turn
    return turn | {"content": _FLAG_WITHIN_A_WORD.sub(f"/{SEPARATOR}", turn["content"])}


def _first_accepted[R](attempts: Iterator[SessionInputs], attempt: Callable[[SessionInputs], R]) -> R:
    refusals = []
    for inputs in attempts:
        try:
            return attempt(inputs)
        except TemplateStopped:
            raise
        except TemplateRefused as refusal:
            refusals.append(refusal)
    raise refusals[0]


class ChatTemplate:
    """One thread at a time may use it."""

    def __init__(self, source: TemplateSource, child: Child, model: Any = None) -> None:
        """Raise `TemplateRefused` unless the template can render a conversation."""
        self.source = source
        self._child = child
        self._model = model
        self.traits = _in_child(child, traits.examine, source)
        self._native: NativeTemplate | None = None
        # Most turns of a chat need the same parser.
        self._session_for = functools.lru_cache(maxsize=8)(self._open_session)

    def close(self) -> None:
        self._session_for.cache_clear()
        if self._native:
            on_stack(self._native.close)

    def _options(self, request: Request) -> SessionInputs:
        capabilities = self.traits.capabilities
        variables: dict[str, Any] = {"preserve_reasoning": True}  # as in llama-server
        # A reply that was stopped with reasoning in it goes on as it began, whatever the switch says now.
        thinking = True if request.resume and request.messages[-1].reasoning else request.thinking
        if thinking is not None:
            variables |= traits.thinking_variables(thinking)
        levels = capabilities.effort_levels
        if thinking is False and levels and (levels[0] == "none" or not capabilities.switches_thinking):
            variables["reasoning_effort"] = levels[0]  # gpt-oss cannot stop thinking, but it can think little
        elif request.effort:
            variables["reasoning_effort"] = capabilities.nearest_effort(request.effort)
        return SessionInputs(
            [],
            parallel_tool_calls=self.traits.parallel_calls and request.max_tool_calls != 1,
            enable_thinking=self.traits.has_thinking_tags if thinking is None else thinking,
            variables=variables | request.template_arguments,
        )

    def _shapes(self, messages: Sequence[Message], tools: Sequence[Tool]) -> Iterator[Sequence[Message]]:
        has_calls, listing = self.traits.has_calls, self.traits.listing
        if not has_calls:
            messages = turns.as_plain_turns(messages, as_list=listing.calls_as_list)
        elif not self.traits.parallel_calls:
            messages = turns.one_call_a_turn(messages)
        if tools:
            lacking = () if listing.variable or (has_calls and self.traits.lists_tools) else tools
            says_how = not (has_calls or listing.says_how)
            messages = turns.with_tool_guide(messages, lacking, says_how=says_how, as_list=listing.calls_as_list)
        if self.traits.takes_system:
            yield messages
            yield turns.alternating(messages)
        yield turns.without_system(messages)

    def _attempts(self, messages: Sequence[Message], request: Request, reply: bool) -> Iterator[SessionInputs]:
        """Yield the chat as it is, and then ever more changed."""
        options = msgspec.structs.replace(self._options(request), add_generation_prompt=reply)
        listed = request.listed_tools
        if listed and (variable := self.traits.listing.variable):
            variables = {variable: list(map(turns.function_json, listed))} | options.variables
            options = msgspec.structs.replace(options, variables=variables)
        tools = listed if self.traits.has_calls else ()
        loose = tuple(map(turns.with_loose_parameters, tools))
        has_ids = any(message.tool_calls or message.tool_results for message in messages)
        for offered in (tools, loose) if tools else ((),):
            for shape in self._shapes(messages, listed):
                for short_ids in (False, True) if has_ids else (False,):
                    chat = [turns.message_json(message, short_ids=short_ids) for message in shape]
                    if '.replace("/no_think"' in self.source.text:
                        chat = list(map(_with_only_whole_flags, chat))
                    yield msgspec.structs.replace(options, messages=chat, tools=list(map(turns.tool_json, offered)))

    def render(self, messages: Sequence[Message], request: Request, *, reply: bool = True) -> Rendered:
        """Render `messages` with the request's tools and options."""

        def attempt(inputs: SessionInputs) -> Rendered:
            return Rendered(inputs, _in_child(self._child, sandbox.render, self.source.on(request.day), inputs))

        return _first_accepted(self._attempts(messages, request, reply), attempt)

    def _open_session(self, encoded_inputs: bytes, generation_prompt: str | None) -> NativeSession:
        inputs = msgspec.json.decode(encoded_inputs, type=SessionInputs)
        source = self.source.for_parsers()
        rehearsed = _in_child(self._child, sandbox.rehearse, source, inputs)
        if generation_prompt not in (None, rehearsed.generation_prompt):
            raise TemplateRefused(tr("it opens its reply in another way each time"))

        def open_session() -> NativeSession:
            self._native = self._native or NativeTemplate(source.text, source.bos, source.eos, self._model)
            return NativeSession(self._native, inputs)

        try:
            return on_stack(open_session)
        except BridgeError as refusal:
            raise TemplateRefused(str(refusal)) from None

    def session(self, rendered: Rendered, request: Request) -> NativeSession:
        """Return the parser and the grammar for the reply to a prompt.

        They depend on how the prompt ends, and not on the chat. So a short sample that ends alike stands in for it.
        """
        tools = request.tools if self.traits.has_calls else ()
        choice = "required" if request.must_call else "auto"
        real = msgspec.structs.replace(rendered.inputs, tool_choice=choice if tools else "none")
        chats = [*(list(map(turns.message_json, sample)) for sample in _SAMPLE_CHATS), real.messages]
        attempts = (
            msgspec.structs.replace(real, messages=chat, tools=list(map(turns.tool_json, offered)))
            for offered in (tools, tuple(map(turns.with_loose_parameters, tools)))
            for chat in chats
        )

        def attempt(inputs: SessionInputs) -> NativeSession:
            must_match = None if inputs.messages is real.messages else rendered.facts.generation_prompt
            return self._session_for(msgspec.json.encode(inputs), must_match)

        return _first_accepted(attempts, attempt)
