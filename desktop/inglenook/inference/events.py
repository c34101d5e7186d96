"""What a model reports while it answers.

A part of the reply comes as a `PartStart`, any deltas, and a `PartEnd`. Every request ends in exactly one `Finished`
or `Failed`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from inglenook.conversation.parts import Part

# The last two come only from remote servers: a filter stopped the reply, or the server gave it up.
FinishReason = Literal["stop", "length", "cancelled", "content_filter", "abort"]


@dataclass(frozen=True)
class Stats:
    prompt_tokens: int = 0  # with the cached ones
    cached_tokens: int = 0
    completion_tokens: int = 0
    omitted_messages: int = 0
    ttft_s: float = 0
    prefill_tps: float = 0
    decode_tps: float = 0
    plain_tps: float = 0  # of the steps that had one sequence and no draft tokens; 0 if there were too few
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    tokenize_s: float = 0
    restore_s: float = 0  # finding and restoring the cached tokens
    prefill_s: float = 0
    decode_s: float = 0
    reasoning_s: float = 0
    reasoning_tokens: int = 0  # among the completion's
    context_full: bool = False  # the context ended the reply, rather than `max_tokens`


@dataclass(frozen=True)
class PartStart:
    part: Part  # still without its text or its arguments


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True)
class ArgumentsDelta:
    """More of a tool call's arguments, as JSON. It is a preview: the call's `PartEnd` has them as they count."""

    text: str


@dataclass(frozen=True)
class PartEnd:
    part: Part  # whole


@dataclass(frozen=True)
class CallAbandoned:
    """Ends a tool call that was malformed or cut off, in place of its `PartEnd`. What was written follows as text."""


@dataclass(frozen=True)
class Token:
    """Its probability is the model's own, before temperature or any other setting."""

    id: int
    piece: bytes
    logprob: float = 0
    ends_reply: bool = False
    alternatives: tuple["Token", ...] = ()


@dataclass(frozen=True)
class Measured:
    """The figures so far, a few times a second."""

    stats: Stats


@dataclass(frozen=True)
class Finished:
    reason: FinishReason
    stats: Stats
    stop: str = ""  # the request's stop string that ended it


@dataclass(frozen=True)
class Failed:
    error: Exception


Delta = TextDelta | ReasoningDelta | ArgumentsDelta
Event = PartStart | Delta | PartEnd | CallAbandoned | Token | Measured | Finished | Failed
Listener = Callable[[Event], None]
