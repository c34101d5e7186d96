"""Replies in OpenAI's shapes. A whole reply is made the same way as one chunk of a stream."""

import itertools
import json
import secrets
import time
from collections import Counter
from collections.abc import Sequence

from inglenook.conversation.parts import ToolCallPart
from inglenook.inference.events import Event, Finished, PartEnd, ReasoningDelta, TextDelta, Token
from inglenook.inference.request import Request
from inglenook.server.bodies import Json
from inglenook.server.dialects.generation import EVENT_STREAM, call_id, one_line_json
from inglenook.server.failures import Failure

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_body(failure: Failure) -> Json:
    kind = _ERROR_TYPES.get(failure.status, "server_error" if failure.status >= 500 else "invalid_request_error")
    return {"error": {"message": failure.message, "type": kind, "param": failure.param, "code": failure.code}}


def _data(value: Json) -> bytes:
    return b"data: %s\n\n" % one_line_json(value)


def _is_sent(event: Event) -> bool:
    """Say whether an event shows in a chunk. A tool call shows whole, at its end."""
    if isinstance(event, PartEnd):
        return isinstance(event.part, ToolCallPart)
    return isinstance(event, TextDelta | ReasoningDelta | Token | Finished)


def _spelt(token: Token) -> str:
    return token.piece.decode(errors="backslashreplace")


def _logprob(token: Token) -> Json:
    return {"token": _spelt(token), "logprob": token.logprob, "bytes": list(token.piece)}


def logprobs_of(tokens: Sequence[Token]) -> list[Json]:
    return [{**_logprob(token), "top_logprobs": list(map(_logprob, token.alternatives))} for token in tokens]


class Shape:
    """`/v1/completions`, and what the chat route shares with it."""

    media_type = EVENT_STREAM
    prefix = "cmpl"
    whole_kind = "text_completion"
    chunk_kind = "text_completion"

    def __init__(self, model: str, requests: Sequence[Request], *, streams_usage: bool) -> None:
        self._streams_usage = streams_usage
        self._head = {"id": f"{self.prefix}-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._requests = requests
        self._characters = Counter[int]()
        self._calls = Counter[int]()
        self._begun: set[int] = set()
        self._prompts: dict[object, tuple[int, int]] = {}  # several choices count their one prompt once
        self._completion_tokens = 0

    def whole(self, choices: dict[int, list[Event]]) -> Json:
        written = [self._choice(index, events, streamed=False) for index, events in choices.items()]
        return self._envelope(written, streamed=False) | {"usage": self._usage()}

    def chunks(self, choice: int, events: Sequence[Event]) -> bytes:
        """The reason for finishing comes in a chunk of its own, since some clients drop text beside it."""
        no_usage = {"usage": None} if self._streams_usage else {}
        groups = itertools.groupby(filter(_is_sent, events), lambda event: isinstance(event, Finished))
        written = (self._choice(choice, list(group), streamed=True) for _, group in groups)
        return b"".join(_data(self._envelope([one], streamed=True) | no_usage) for one in written)

    def keep_alive(self) -> bytes:
        return b""  # many scripts take every line of this stream for data

    def closing(self) -> bytes:
        usage = _data(self._envelope([], streamed=True) | {"usage": self._usage()}) if self._streams_usage else b""
        return usage + b"data: [DONE]\n\n"

    def failure(self, failure: Failure) -> bytes:
        return _data(error_body(failure))

    def _envelope(self, choices: list[Json], *, streamed: bool) -> Json:
        return {**self._head, "object": self.chunk_kind if streamed else self.whole_kind, "choices": choices}

    def _usage(self) -> Json:
        prompt, cached = (sum(counts[at] for counts in self._prompts.values()) for at in (0, 1))
        return {
            "prompt_tokens": prompt,
            "completion_tokens": self._completion_tokens,
            "total_tokens": prompt + self._completion_tokens,
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    def _choice(self, index: int, events: Sequence[Event], *, streamed: bool) -> Json:
        tokens = [event for event in events if isinstance(event, Token) and not event.ends_reply]
        choice = {"index": index, **self._content(index, events, streamed), "logprobs": None, "finish_reason": None}
        if self._requests[index].alternatives is not None:
            choice["logprobs"] = self._logprobs(index, tokens)
        if events and isinstance(end := events[-1], Finished):
            self._prompts.setdefault(self._requests[index].raw, (end.stats.prompt_tokens, end.stats.cached_tokens))
            self._completion_tokens += end.stats.completion_tokens
            choice["finish_reason"] = "tool_calls" if self._calls[index] and end.reason == "stop" else end.reason
        return choice

    def _content(self, index: int, events: Sequence[Event], streamed: bool) -> Json:
        return {"text": "".join(event.text for event in events if isinstance(event, TextDelta))}

    def _logprobs(self, index: int, tokens: list[Token]) -> Json:
        raw = self._requests[index].raw
        offsets = []
        for token in tokens:
            offsets.append((len(raw) if isinstance(raw, str) else 0) + self._characters[index])
            self._characters[index] += sum(byte & 0xC0 != 0x80 for byte in token.piece)
        return {
            "tokens": list(map(_spelt, tokens)),
            "token_logprobs": [token.logprob for token in tokens],
            "top_logprobs": [{_spelt(one): one.logprob for one in (*token.alternatives, token)} for token in tokens],
            "text_offset": offsets,
        }


class ChatShape(Shape):
    prefix = "chatcmpl"
    whole_kind = "chat.completion"
    chunk_kind = "chat.completion.chunk"

    def _content(self, index: int, events: Sequence[Event], streamed: bool) -> Json:
        text, thought = ("".join(e.text for e in events if isinstance(e, kind)) for kind in (TextDelta, ReasoningDelta))
        calls = []
        ended = (event.part for event in events if isinstance(event, PartEnd))
        for call in (part for part in ended if isinstance(part, ToolCallPart)):
            function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            place = {"index": self._calls[index]} if streamed else {}
            calls.append({**place, "id": call_id(call), "type": "function", "function": function})
            self._calls[index] += 1
        given: Json = {"content": text, "reasoning_content": thought, "tool_calls": calls}
        message = {name: value for name, value in given.items() if value}
        if index not in self._begun:
            self._begun.add(index)
            message = {"role": "assistant", "content": None if calls else "", "refusal": None, **message}
        return {"delta" if streamed else "message": message}

    def _logprobs(self, index: int, tokens: list[Token]) -> Json:
        return {"content": logprobs_of(tokens), "refusal": None}
