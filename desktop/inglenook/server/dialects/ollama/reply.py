"""Replies in Ollama's shapes. A whole reply is made the same way as one line of a stream."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from inglenook.conversation.parts import ToolCallPart
from inglenook.inference.events import Event, Finished, PartEnd, ReasoningDelta, TextDelta, Token
from inglenook.server.bodies import Json
from inglenook.server.dialects.generation import call_id, one_line_json
from inglenook.server.dialects.openai.shapes import logprobs_of
from inglenook.server.failures import Failure


def error_body(failure: Failure) -> Json:
    return {"error": failure.message}


def nanoseconds(seconds: float) -> int:
    """Never 0, since clients divide by it for a speed."""
    return max(1, round(seconds * 1e9))


def _line(value: Json) -> bytes:
    return one_line_json(value) + b"\n"


def _text(events: Sequence[Event], kind: type[TextDelta | ReasoningDelta]) -> str:
    return "".join(event.text for event in events if isinstance(event, kind))


class GenerateWriter:
    """`/api/generate`, and what the chat route shares with it."""

    media_type = "application/x-ndjson"

    def __init__(self, model: str) -> None:
        self._model = model
        self._began = time.perf_counter()
        self._calls = 0

    def _content(self, events: Sequence[Event]) -> Json:
        thinking = _text(events, ReasoningDelta)
        return {"response": _text(events, TextDelta)} | ({"thinking": thinking} if thinking else {})

    def _written(self, events: Sequence[Event]) -> Json:
        written = {"model": self._model, "created_at": datetime.now(UTC), **self._content(events), "done": False}
        if tokens := [event for event in events if isinstance(event, Token) and not event.ends_reply]:
            written["logprobs"] = logprobs_of(tokens)
        if events and isinstance(end := events[-1], Finished):
            stats = end.stats
            total_s = time.perf_counter() - self._began
            written |= {
                "done": True,
                "done_reason": end.reason,
                "total_duration": nanoseconds(total_s),
                "load_duration": nanoseconds(total_s - stats.ttft_s - stats.decode_s),
                "prompt_eval_count": stats.prompt_tokens,
                "prompt_eval_duration": nanoseconds(stats.prefill_s),
                "eval_count": stats.completion_tokens,
                "eval_duration": nanoseconds(stats.decode_s),
            }
        return written

    def empty(self, reason: str) -> Json:
        return self._written(()) | {"done": True, "done_reason": reason}

    def whole(self, choices: dict[int, list[Event]]) -> Json:
        return self._written(choices[0])

    def chunks(self, choice: int, events: Sequence[Event]) -> bytes:
        """The last line has no text of its own, since some clients drop it."""
        calls = [event for event in events if isinstance(event, PartEnd) and isinstance(event.part, ToolCallPart)]
        news = [*(event for event in events if isinstance(event, TextDelta | ReasoningDelta | Token)), *calls]
        endings = [event for event in events if isinstance(event, Finished)]
        return b"".join(_line(self._written(group)) for group in (news, endings) if group)

    def keep_alive(self) -> bytes:
        return _line(self._written(()))

    def closing(self) -> bytes:
        return b""

    def failure(self, failure: Failure) -> bytes:
        return _line(error_body(failure))


class ChatWriter(GenerateWriter):
    def _content(self, events: Sequence[Event]) -> Json:
        calls = []
        ended = (event.part for event in events if isinstance(event, PartEnd))
        for call in (part for part in ended if isinstance(part, ToolCallPart)):
            function = {"index": self._calls, "name": call.name, "arguments": call.arguments}
            calls.append({"id": call_id(call), "function": function})
            self._calls += 1
        optional = {"thinking": _text(events, ReasoningDelta), "tool_calls": calls}
        message = {"role": "assistant", "content": _text(events, TextDelta)}
        return {"message": message | {name: value for name, value in optional.items() if value}}
