"""A reply in the shape of the Responses API. A whole one is what its stream's events add up to."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from inglenook.conversation.parts import ReasoningPart, TextPart, ToolCallPart
from inglenook.inference.events import Event, Finished, PartEnd, PartStart, ReasoningDelta, Stats, TextDelta
from inglenook.server.bodies import Json
from inglenook.server.dialects.generation import EVENT_STREAM, named_event, new_id
from inglenook.server.dialects.responses.bodies import ResponsesBody
from inglenook.server.dialects.responses.tools import OfferedTools
from inglenook.server.failures import Failure


@dataclass(frozen=True)
class _TextKind:
    """The names that one kind of text goes by: as a part, and in the events of its part, its text and its place."""

    part: str
    part_events: str
    text_events: str
    index: str

    def written(self, text: str) -> Json:
        return {"type": self.part, "text": text} | ({"annotations": [], "logprobs": []} if self is _ANSWER else {})


_ANSWER = _TextKind("output_text", "content_part", "output_text", "content_index")
_REASONING = _TextKind("reasoning_text", "content_part", "reasoning_text", "content_index")
_SUMMARY = _TextKind("summary_text", "reasoning_summary_part", "reasoning_summary_text", "summary_index")


def _usage(stats: Stats) -> Json:
    return {
        "input_tokens": stats.prompt_tokens,
        "input_tokens_details": {"cached_tokens": stats.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": stats.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": stats.reasoning_tokens},
        "total_tokens": stats.prompt_tokens + stats.completion_tokens,
    }


class ResponseWriter:
    media_type = EVENT_STREAM

    def __init__(self, model: str, body: ResponsesBody, offered_tools: OfferedTools) -> None:
        self._offered_tools = offered_tools
        # Clients that ask for a summary show nothing else, so they get the reasoning itself as one.
        wants_summary = body.reasoning and body.reasoning.summary not in (None, "none")
        self._reasoning_kind = _SUMMARY if wants_summary else _REASONING
        repeated = ("instructions", "max_output_tokens", "parallel_tool_calls", "reasoning", "temperature", "text")
        self._response: Json = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "store": False,
            "output": [],
            **dict.fromkeys(("error", "incomplete_details", "previous_response_id", "usage")),
            **{name: getattr(body, name) for name in (*repeated, "tool_choice", "tools", "top_p", "truncation")},
        }
        self._item_id = ""
        self._numbers = itertools.count()
        self._has_begun = False

    def whole(self, choices: dict[int, list[Event]]) -> Json:
        for event in choices[0]:
            list(self._events(event))
        return self._response

    def _encoded(self, events: Iterable[Json]) -> bytes:
        numbered = zip(events, self._numbers, strict=False)
        return b"".join(
            named_event(event | {"type": f"response.{event['type']}", "sequence_number": number})
            for event, number in numbered
        )

    def _state(self, name: str) -> bytes:
        return self._encoded([{"type": name, "response": self._response}])

    def chunks(self, choice: int, events: Sequence[Event]) -> bytes:
        opening = b"" if self._has_begun else self._state("created") + self._state("in_progress")
        self._has_begun = True
        return opening + self._encoded(written for event in events for written in self._events(event))

    def keep_alive(self) -> bytes:
        return self._state("in_progress")  # Codex does not count a comment as a sign of life

    def closing(self) -> bytes:
        return self._state(self._response["status"])

    def failure(self, failure: Failure) -> bytes:
        code = "server_error" if failure.status >= 500 else "invalid_prompt"
        self._response |= {"status": "failed", "error": {"code": failure.code or code, "message": failure.message}}
        return self._state("failed")

    def _events(self, event: Event) -> Iterator[Json]:
        match event:
            case PartStart(TextPart()):
                yield self._added({"type": "message", "id": new_id("msg"), "role": "assistant", "content": []})
                yield self._part_event(_ANSWER, "added", "")
            case PartStart(ReasoningPart()):
                yield self._added({"type": "reasoning", "id": new_id("rs"), "summary": [], "content": []})
                yield self._part_event(self._reasoning_kind, "added", "")
            case TextDelta(text):
                yield self._text_event(_ANSWER, "delta", delta=text, logprobs=[])
            case ReasoningDelta(text):
                yield self._text_event(self._reasoning_kind, "delta", delta=text)
            case PartEnd(TextPart(text)):
                yield self._text_event(_ANSWER, "done", text=text, logprobs=[])
                yield self._part_event(_ANSWER, "done", text)
                yield self._done({"type": "message", "role": "assistant", "content": [_ANSWER.written(text)]})
            case PartEnd(ReasoningPart(text)):
                yield from self._end_reasoning(text)
            case PartEnd(ToolCallPart() as call):
                yield from self._call(self._offered_tools.item_of(call))
            case Finished("length", stats):
                details = {"reason": "max_output_tokens"}
                self._response |= {"status": "incomplete", "incomplete_details": details, "usage": _usage(stats)}
            case Finished(_, stats):
                self._response |= {"status": "completed", "usage": _usage(stats)}

    def _place(self) -> Json:
        return {"item_id": self._item_id, "output_index": len(self._response["output"])}

    def _added(self, item: Json) -> Json:
        self._item_id = item["id"]
        item = item | {"status": "in_progress"}
        return {"type": "output_item.added", "output_index": len(self._response["output"]), "item": item}

    def _done(self, item: Json) -> Json:
        output = self._response["output"]
        output.append(item | {"id": self._item_id, "status": "completed"})
        return {"type": "output_item.done", "output_index": len(output) - 1, "item": output[-1]}

    def _part_event(self, kind: _TextKind, stage: str, text: str) -> Json:
        return {"type": f"{kind.part_events}.{stage}", **self._place(), kind.index: 0, "part": kind.written(text)}

    def _text_event(self, kind: _TextKind, stage: str, **fields: object) -> Json:
        return {"type": f"{kind.text_events}.{stage}", **self._place(), kind.index: 0, **fields}

    def _end_reasoning(self, text: str) -> Iterator[Json]:
        kind = self._reasoning_kind
        yield self._text_event(kind, "done", text=text)
        yield self._part_event(kind, "done", text)
        summary = [_SUMMARY.written(text)] if kind is _SUMMARY else []
        yield self._done({"type": "reasoning", "summary": summary, "content": [_REASONING.written(text)]})

    def _call(self, item: Json) -> Iterator[Json]:
        field = "arguments" if item["type"] == "function_call" else "input"
        events = f"{item['type']}_{field}"
        yield self._added(item | {field: ""})
        yield {"type": f"{events}.delta", **self._place(), "delta": item[field]}
        yield {"type": f"{events}.done", **self._place(), "name": item["name"], field: item[field]}
        yield self._done(item)
