"""The templates of a loaded model: its own or a fallback, its variant for tools, and the one for taught calls."""

from contextlib import suppress
from dataclasses import replace

from inglenook.base.child import Child
from inglenook.base.i18n import joined, tr
from inglenook.conversation.message import Message
from inglenook.conversation.parts import parts_of
from inglenook.engine.llama.bridge import NativeSession
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.prompt.reply_format import ReplyFormat, Thinking
from inglenook.engine.prompt.sandbox import TemplateSource
from inglenook.engine.prompt.template import CHATML, ChatTemplate, Rendered, TemplateRefused
from inglenook.engine.prompt.traits import SAMPLE_QUESTION
from inglenook.gguf_format.header import Header
from inglenook.inference.request import Request

TEMPLATE_KEY = "tokenizer.chat_template"
TOOL_TEMPLATE_KEY = "tokenizer.chat_template.tool_use"
_PLAIN = (
    "{% for message in messages %}{{ message.role | capitalize }}: {{ message.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
_PLAIN_STOPS = ("\nUser:", "\nSystem:")
# The form of call that a model with none of its own is taught. llama.cpp reads a parser and a grammar off this.
_TAUGHT_CALLS = (
    "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% for message in messages %}({{ message.role }}){{ message.content }}{% for call in message.tool_calls or [] %}"
    '<tool_call>\n{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n'
    "</tool_call>{% endfor %}(end){% endfor %}{% if add_generation_prompt %}(assistant){% endif %}"
)
# SmolLM3's template swaps its own instructions to think for a system prompt. The model then mostly closes its reasoning
# at once, unless the prompt has opened it.
_SMOLLM3_MARK = "set custom_instructions ="
_SMOLLM3_OPENING = (
    "{%- if add_generation_prompt and custom_instructions and reasoning_mode == '/think' %}"
    "{{- '<think>\\n' }}{% endif %}"
)


class TemplateSet:
    """One thread at a time may use it."""

    def __init__(self, vocabulary: Vocabulary, header: Header, override: str | None, child: Child) -> None:
        self._vocabulary = vocabulary
        self._child = child
        self._opened: list[ChatTemplate] = []
        self._stops: tuple[str, ...] = ()
        self._taught: ChatTemplate | None = None
        self.notice = ""
        text = override or header.text(TEMPLATE_KEY)
        try:
            self._default = self._open(text)
        except TemplateRefused as refusal:
            self._default = self._fall_back(
                tr("The chat template is broken ({refusal}).", refusal=refusal)
                if text
                else tr("This model has no chat template.")
            )
        self._for_tools = self._default
        if not override and (variant := header.text(TOOL_TEMPLATE_KEY)):
            with suppress(TemplateRefused):
                self._for_tools = self._open(variant)
        self.text = "".join(template.source.text for template in self._opened)
        self.capabilities = replace(self._default.traits.capabilities, tools=self._for_tools.traits.capabilities.tools)

    def _open(self, text: str) -> ChatTemplate:
        vocabulary = self._vocabulary
        if _SMOLLM3_MARK in text:
            text += _SMOLLM3_OPENING
        source = TemplateSource(text, vocabulary.text(vocabulary.bos), vocabulary.text(vocabulary.eos))
        self._opened.append(ChatTemplate(source, self._child, vocabulary.model))
        return self._opened[-1]

    def _fall_back(self, problem: str) -> ChatTemplate:
        is_chatml = "<|im_start|>" in self._vocabulary.control.values()
        self._stops = () if is_chatml else _PLAIN_STOPS
        remedy = (
            tr("ChatML is used instead, so answers may suffer.")
            if is_chatml
            else tr("A plain transcript is used instead, so answers may suffer.")
        )
        self.notice = joined(" ", (problem, remedy, tr("You can give another template in the load options.")))
        return self._open(CHATML if is_chatml else _PLAIN)

    def close(self) -> None:
        for template in self._opened:
            template.close()

    def for_request(self, request: Request) -> ChatTemplate:
        return self._for_tools if request.tools else self._default

    def _taught_calls(self, request: Request) -> NativeSession:
        self._taught = self._taught or self._open(_TAUGHT_CALLS)
        plain = Request((), tools=request.tools, max_tool_calls=request.max_tool_calls)
        return self._taught.session(self._taught.render([SAMPLE_QUESTION], plain), plain)

    def reply_format(self, request: Request, rendered: Rendered) -> ReplyFormat:
        template = self.for_request(request)
        thinking = Thinking.of(rendered.facts, template.traits, request.thinking)
        teaches = bool(request.tools) and not template.traits.has_calls
        if request.schema is not None or request.grammar or (request.must_call and teaches):
            return ReplyFormat(True, thinking, is_json=True, generation_prompt=rendered.facts.generation_prompt)
        session = template.session(rendered, request)
        return ReplyFormat(
            is_chat=True,
            thinking=thinking,
            session=session,
            taught_calls=self._taught_calls(request) if teaches else None,
            template_text=template.source.text,
            stops=(*self._stops, *rendered.facts.stops),
            generation_prompt=session.facts.generation_prompt,
            resumed=thinking.written(_outline_of(request.messages[-1])) if request.resume else "",
        )


def _outline_of(reply: Message) -> Message:
    """The parser and the grammar need to know only which part of the reply goes on."""
    return Message(reply.role, parts_of(reply.text and "Text", reply.reasoning and "Reasoning"))
