"""A reply in Anthropic's shape. A whole one is what its stream's events add up to."""

import json
from collections.abc import Iterator, Sequence

from inglenook.conversation.parts import Part, ReasoningPart, TextPart, ToolCallPart
from inglenook.inference.events import Event, Finished, Measured, PartEnd, PartStart, ReasoningDelta, Stats, TextDelta
from inglenook.server.bodies import Json
from inglenook.server.dialects.generation import EVENT_STREAM, call_id, named_event, new_id
from inglenook.server.failures import Failure

# Anthropic signs its models' thinking. Some clients drop a block that has no signature.
_SIGNATURE = "unsigned"
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error_body(failure: Failure) -> Json:
    message = failure.message
    if failure.overflow:  # Claude Code knows these words, and then shortens its history
        prompt_tokens, context = failure.overflow
        message = f"prompt is too long: {prompt_tokens} tokens > {context - 1} maximum. {message}"
    kind = _ERROR_TYPES.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def _usage(stats: Stats) -> Json:
    """Anthropic counts the cached tokens apart from the other input."""
    return {
        "input_tokens": stats.prompt_tokens - stats.cached_tokens,
        "cache_read_input_tokens": stats.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": stats.completion_tokens,
    }


class MessageWriter:
    media_type = EVENT_STREAM

    def __init__(self, model: str) -> None:
        self._head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
        self._blocks: list[Json] = []  # those that have ended
        self._ending: Json = {"stop_reason": None, "stop_sequence": None}
        self._stats = Stats()
        self._has_begun = False

    def _message(self) -> Json:
        return {**self._head, "content": list(self._blocks), **self._ending, "usage": _usage(self._stats)}

    def whole(self, choices: dict[int, list[Event]]) -> Json:
        for event in choices[0]:
            list(self._events(event))
        return self._message()

    def chunks(self, choice: int, events: Sequence[Event]) -> bytes:
        return b"".join(named_event(written) for event in events for written in self._events(event))

    def keep_alive(self) -> bytes:
        return named_event({"type": "ping"})

    def closing(self) -> bytes:
        ending = {"type": "message_delta", "delta": self._ending, "usage": _usage(self._stats)}
        return named_event(ending) + named_event({"type": "message_stop"})

    def failure(self, failure: Failure) -> bytes:
        return named_event(error_body(failure))

    def _events(self, event: Event) -> Iterator[Json]:
        if isinstance(event, Measured | Finished):
            self._stats = event.stats
        if not self._has_begun:
            self._has_begun = True
            yield {"type": "message_start", "message": self._message()}
        match event:
            case PartStart(TextPart()):
                yield self._start({"type": "text", "text": ""})
            case PartStart(ReasoningPart()):
                yield self._start({"type": "thinking", "thinking": "", "signature": ""})
            case TextDelta(text):
                yield self._delta({"type": "text_delta", "text": text})
            case ReasoningDelta(text):
                yield self._delta({"type": "thinking_delta", "thinking": text})
            case PartEnd(part):
                yield from self._end(part)
            case Finished():
                self._ending = {"stop_reason": self._stop_reason(event), "stop_sequence": event.stop or None}

    def _start(self, block: Json) -> Json:
        return {"type": "content_block_start", "index": len(self._blocks), "content_block": block}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": len(self._blocks), "delta": delta}

    def _end(self, part: Part) -> Iterator[Json]:
        block: Json
        match part:
            case TextPart(text):
                block = {"type": "text", "text": text}
            case ReasoningPart(text):
                block = {"type": "thinking", "thinking": text, "signature": _SIGNATURE}
                yield self._delta({"type": "signature_delta", "signature": _SIGNATURE})
            case ToolCallPart(name, arguments):
                block = {"type": "tool_use", "id": call_id(part, "toolu"), "name": name, "input": arguments}
                yield self._start(block | {"input": {}})
                yield self._delta({"type": "input_json_delta", "partial_json": json.dumps(arguments)})
            case _:
                return
        yield {"type": "content_block_stop", "index": len(self._blocks)}
        self._blocks.append(block)

    def _stop_reason(self, end: Finished) -> str:
        if end.reason == "length":
            return "model_context_window_exceeded" if end.stats.context_full else "max_tokens"
        if any(block["type"] == "tool_use" for block in self._blocks):
            return "tool_use"
        return "stop_sequence" if end.stop else "end_turn"
