"""What is asked of a model."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.units import number_text
from inglenook.conversation.message import Message
from inglenook.conversation.options import Sampling

MAX_PROMPT_CHARACTERS = 8_000_000
Schema = dict[str, Any]
Priority = Literal["person", "program"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Schema
    strict: bool = False  # a call that does not fit the parameters counts as text
    is_listed: bool = True  # otherwise it may be called, but the chat's own text describes it


@dataclass(frozen=True)
class NamedMessage(Message):
    """A message whose speaker or tool has a name, which the API allows and some templates print."""

    name: str = ""


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    sampling: Sampling = Sampling()
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    thinking: bool | None = None  # None leaves it to the model's template
    effort: str = ""  # of reasoning, for the templates that have levels of it
    thinking_budget: int | None = None  # tokens of reasoning, after which the model is made to answer
    template_arguments: dict[str, Any] = field(default_factory=dict)  # more variables for the chat template
    day: date | None = None  # for a template that writes the date, in place of the clock's
    resume: bool = False  # the last message is an unfinished reply, to be continued
    trim: bool = False  # a program asks for its oldest turns to be left out, rather than for a refusal
    may_grow: bool = False  # the caller resizes the context when the prompt or the reply outgrows it
    may_reload: bool = False  # and moves the model when its GPU fails, for which the request waits
    samples_on_back_end: bool = False  # if its sampling allows
    # "prefill" only fills the KV cache with the prompt, whose last message is still being typed. "score" computes
    # the logprobs of the last message, which is a finished reply.
    purpose: Literal["answer", "prefill", "score"] = "answer"
    priority: Priority = "program"  # a person's request is served before a program's
    reads_chat_cache: bool = False  # it may start from the KV states on disk, which reveal the user's chats
    chat: str = ""  # its own KV state may be saved to disk under this name
    speculate: bool = True
    ignore_eos: bool = False
    raw: str | tuple[int, ...] | None = None  # a prompt that no template touches, in place of the messages
    alternatives: int | None = None  # report each token's logprob, and those of this many others
    logit_bias: dict[int, float] = field(default_factory=dict)
    schema: Schema | None = None  # the answer must be JSON that fits it
    grammar: str = ""  # in llguidance's Lark, which a local model's answer must fit; a remote model does not get it
    is_aside: bool = False  # it is work beside a chat's reply, and keeps out of the slots that hold chats
    tools: tuple[Tool, ...] = ()
    must_call: tuple[Tool, ...] = ()  # the answer must be a call of one of these
    max_tool_calls: int | None = None

    @property
    def listed_tools(self) -> tuple[Tool, ...]:
        return tuple(tool for tool in self.tools if tool.is_listed)

    @property
    def is_constrained(self) -> bool:
        return self.schema is not None or bool(self.grammar or self.must_call)


class ContextTooSmall(Exception):
    """The prompt of a request that `may_grow` does not fit. Resize the context, and send the request again."""

    def __init__(self, needed: int) -> None:
        super().__init__(needed)
        self.needed = needed


class RefusedAsTooLong(UserError):
    """A remote server says that the prompt exceeds its context."""


class PromptTooLong(UserError):
    def __init__(self, prompt_tokens: int, context: int, *, at_least: bool = False) -> None:
        # Without separators, since the API's clients read these numbers.
        tokens, held = number_text(prompt_tokens, grouped=False), number_text(context, grouped=False)
        exactly = tr_plural(
            "The prompt is {tokens} token, and the context holds {context}, the answer included.",
            "The prompt is {tokens} tokens, and the context holds {context}, the answer included.",
            prompt_tokens,
            tokens=tokens,
            context=held,
        )
        at_the_least = tr_plural(
            "The prompt is at least {tokens} token, and the context holds {context}, the answer included.",
            "The prompt is at least {tokens} tokens, and the context holds {context}, the answer included.",
            prompt_tokens,
            tokens=tokens,
            context=held,
        )
        advice = tr("Shorten the prompt, or load the model with a larger context.")
        super().__init__(joined(" ", (at_the_least if at_least else exactly, advice)))
        self.prompt_tokens = prompt_tokens
        self.context = context
