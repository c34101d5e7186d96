"""A remote server's streamed reply as our events."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.text import well_formed
from inglenook.conversation.parts import Echo, ToolCallPart
from inglenook.inference.events import FinishReason, Listener, Measured, ReasoningDelta, Stats, TextDelta
from inglenook.inference.loose_calls import LooseCalls
from inglenook.inference.part_stream import CallStart, PartWriter, Piece
from inglenook.inference.request import Request
from inglenook.inference.text_stream import ReasoningSplitter
from inglenook.remote.wire import complaint

MAX_REPLY_CHARACTERS = 2_000_000  # several times what any model writes in one reply
_CALL_CHARACTERS = 1000  # what each call counts for, so that empty ones cannot go on without end either
T = TypeVar("T")
_REASONS: dict[FinishReason, tuple[str, ...]] = {
    "stop": ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn", "tool_use"),
    "length": ("length", "max_tokens", "model_length", "model_context_window_exceeded"),
    "content_filter": ("content_filter", "safety", "recitation", "prohibited_content", "refusal", "sensitive"),
}


def reason_of(said: str) -> FinishReason:
    """A reason that is not known to mean a whole reply, such as `abort` or `error`, counts as the server giving up."""
    word = said.lower().partition(":")[0]
    return next((reason for reason, words in _REASONS.items() if word in words), "abort")


class Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class CallDelta(Struct):
    function: Function | None = None
    index: int | None = None
    id: str | None = None
    extra_content: dict[str, Any] | None = None  # Gemini's


class _Block(Struct):
    """Mistral sends its content as a list of these."""

    text: str | None = None
    thinking: "str | list[_Block] | None" = None


class Delta(Struct):
    content: str | list[str | _Block] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None  # Ollama's and vLLM's name for it
    tool_calls: list[CallDelta] | None = None


class _Choice(Struct):
    delta: Delta | None = None
    finish_reason: str | None = None


class Details(Struct):
    cached_tokens: int | None = None


class Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: Details | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: Usage | None = None


def _texts(delta: Delta) -> tuple[str, str]:
    """Return the reasoning and the answer that a delta adds."""
    thought = delta.reasoning_content or delta.reasoning or ""
    text = ""
    for block in delta.content if isinstance(delta.content, list) else [delta.content or ""]:
        if isinstance(block, str):
            text += block
        elif isinstance(block.thinking, list):
            thought += "".join(inner.text or "" for inner in block.thinking)
        else:
            thought += block.thinking or ""
            text += block.text or ""
    return thought, text


class _SurrogateJoiner:
    """A server that counts in UTF-16 may send an emoji's two halves in two chunks."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, piece: str) -> str:
        text = self._half + piece
        self._half = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        return well_formed(text.removesuffix(self._half))


@dataclass
class _Call:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    def pieces(self, host: str, reasoning_field: str) -> Iterator[Piece]:
        """A call that was cut off or is malformed comes as text, as a local model's does."""
        name = well_formed(self.name)
        written = well_formed("".join(self.arguments))
        try:
            arguments = msgspec.json.decode(written.strip() or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            yield TextDelta(f"{name}({written}")
            return
        call_id = well_formed(self.id) or f"call_{secrets.token_hex(12)}"
        yield CallStart(name, call_id)
        echo = Echo(host, reasoning_field, self.fields) if reasoning_field or self.fields else UNSET
        yield ToolCallPart(name, arguments, call_id, echo=echo)


class ReplyStream:
    """It reads OpenAI's server-sent events. The calls go out at the end, since their pieces may be interleaved."""

    def __init__(self, request: Request, listener: Listener, host: str) -> None:
        self._listener = listener
        self._host = host
        self._splitter = ReasoningSplitter(trim_start=not request.resume)  # some servers leave <think> in the text
        # llama-server says the start of a resumed reply again.
        self._echo = request.messages[-1].text if request.resume else ""
        self._thoughts = _SurrogateJoiner()
        self._answer = _SurrogateJoiner()
        self._parts = PartWriter()
        self._calls: list[_Call] = []
        self._loose_calls = LooseCalls(request.tools) if request.tools and not request.is_constrained else None
        self._reasoning_field = ""
        self._usage = Usage()
        self._pieces = self._characters = 0
        self._began = time.perf_counter()
        self._first_at = self._last_at = self._reasoned_at = self._measured_at = 0.0
        self.reason: FinishReason | None = None
        self.is_over = False  # nothing more is to be read, even if the connection stays open

    def read(self, line: bytes) -> None:
        name, _, data = line.strip().partition(b":")
        if name == b"error" and data:
            raise self._failure(data)
        if name != b"data" or not data:
            return
        if data.strip() == b"[DONE]":
            self._end(self.reason or "stop")
            return
        chunk = self._decoded(data, _Chunk)
        self._usage = chunk.usage or self._usage
        for choice in (chunk.choices or [])[:1]:
            if choice.finish_reason:
                self.reason = reason_of(choice.finish_reason)
            self._take(choice.delta or Delta())

    def _end(self, reason: FinishReason) -> None:
        self.reason = reason
        self.is_over = True

    def _failure(self, data: bytes) -> UserError:
        return UserError(
            tr(
                "{host} failed while it answered: {reason} What had arrived is kept.",
                host=self._host,
                reason=complaint(data),
            )
        )

    def _decoded(self, data: bytes, kind: type[T]) -> T:
        try:
            value = json.loads(data)  # msgspec would refuse half of a surrogate pair
            if isinstance(value, dict) and value.get("error"):
                raise self._failure(data)
            return msgspec.convert(value, kind)
        except (ValueError, msgspec.ValidationError, RecursionError):
            raise UserError(
                tr("{host} broke off, or sent something garbled. What had arrived is kept.", host=self._host)
            ) from None

    def _take(self, delta: Delta) -> None:
        thought, text = _texts(delta)
        if not (thought or text or delta.tool_calls):
            return
        self._last_at = now = time.perf_counter()
        self._first_at = self._first_at or now
        self._pieces += 1
        self._characters += len(thought) + len(text)
        if delta.reasoning_content or delta.reasoning:
            self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
        if text:
            text = text.removeprefix(self._echo)
            self._echo = ""
        if thought := self._thoughts.feed(thought):
            self._tell([ReasoningDelta(thought)])
        self._tell_text(self._splitter.feed(self._answer.feed(text)))
        for call in delta.tool_calls or ():
            self._extend_call(call)
        if self._characters > MAX_REPLY_CHARACTERS:
            self._calls.clear()
            self._end("length")
        if now - self._measured_at > 0.25:
            self._measured_at = now
            self._listener(Measured(self.stats()))

    def _extend_call(self, delta: CallDelta) -> None:
        """Some servers number every call 0, or none; there a new id, or a second name, starts the next."""
        function = delta.function or Function()
        call = next((one for one in reversed(self._calls) if one.index == delta.index), None)
        is_next = call and (delta.id != call.id if delta.id else bool(function.name and call.name))
        if not call or is_next:
            self._calls.append(call := _Call(delta.id or "", delta.index))
            self._characters += _CALL_CHARACTERS
        call.name = function.name or call.name
        if delta.extra_content:
            call.fields["extra_content"] = json.loads(well_formed(json.dumps(delta.extra_content, ensure_ascii=False)))
        given = function.arguments
        call.arguments.append(json.dumps(given) if isinstance(given, dict) else given or "")
        self._characters += len(call.arguments[-1]) + 1

    def _tell_text(self, pieces: Iterable[Piece]) -> None:
        self._tell(self._loose_calls.take(pieces) if self._loose_calls else pieces)

    def _tell(self, pieces: Iterable[Piece]) -> None:
        for event in self._parts.write(pieces):
            if isinstance(event, ReasoningDelta):
                self._reasoned_at = self._last_at
            self._listener(event)

    def flush(self) -> None:
        """The calls of a reply that did not reach its end are dropped, since nobody should run them."""
        self._tell_text(self._splitter.flush())
        has_ended = self.reason in ("stop", "length")
        if self._loose_calls:
            self._tell(self._loose_calls.flush(as_text=bool(self._calls) or not has_ended))
        for call in self._calls if has_ended else ():
            self._tell(call.pieces(self._host, self._reasoning_field))
        for event in self._parts.close():
            self._listener(event)

    def stats(self) -> Stats:
        """Until the server gives its count, each piece stands for a token."""
        usage = self._usage
        decode_s = self._last_at - self._first_at
        tokens = usage.completion_tokens or self._pieces
        waited_s = max(0, self._first_at - self._began)
        return Stats(
            prompt_tokens=usage.prompt_tokens or 0,
            cached_tokens=(usage.prompt_tokens_details or Details()).cached_tokens or 0,
            completion_tokens=tokens,
            ttft_s=waited_s,
            decode_tps=(tokens - 1) / decode_s if decode_s else 0,
            prefill_s=waited_s,
            decode_s=decode_s,
            reasoning_s=max(0, self._reasoned_at - self._first_at),
        )
