"""A request as OpenAI's chat route takes it, and its streamed reply as our events."""

import json
import time
from dataclasses import asdict
from typing import Any

import msgspec

from inglenook.base.errors import UnloggedError, UserError
from inglenook.base.text import well_formed
from inglenook.conversation.message import Message
from inglenook.inference.events import FinishReason, Listener, Measured, ReasoningDelta, Stats, TextDelta
from inglenook.inference.part_stream import PartWriter
from inglenook.inference.request import Request
from inglenook.inference.text_stream import ReasoningSplitter


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not message.images:
        return message.prompt_text
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in message.images]
    return [*images, {"type": "text", "text": message.prompt_text}] if message.prompt_text else images


def body_of(request: Request, model: str) -> dict[str, Any]:
    """Send only what the user set: the server knows its own model's defaults, and may refuse a field it lacks."""
    body: dict[str, Any] = {
        "model": model,
        "messages": [{"role": message.role, "content": _content(message)} for message in request.messages],
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": request.max_tokens,
        "stop": list(request.stop) or None,
        "reasoning_effort": request.effort or None,
        "reasoning_budget_tokens": request.thinking_budget,
        **asdict(request.sampling),
    }
    if request.thinking is not None:
        body["chat_template_kwargs"] = {"enable_thinking": request.thinking}
    if request.resume:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}
    return {name: value for name, value in body.items() if value is not None}


def complaint(body: bytes) -> str:
    """Find the sentence in an error's body."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = None
    match found:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)} | {"detail": str(text)}:
            return well_formed(text)[:400].rstrip(".") + "."
    return "it gave no reason."


class _Delta(msgspec.Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None  # Ollama's and vLLM's name for it


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class ReplyStream:
    def __init__(self, request: Request, listener: Listener, host: str) -> None:
        self._listener = listener
        self._host = host
        self._splitter = ReasoningSplitter(trim_start=not request.resume)  # some servers leave <think> in the text
        # llama-server says the start of a resumed reply again.
        self._echo = request.messages[-1].text if request.resume else ""
        self._parts = PartWriter()
        self._usage = _Usage()
        self._pieces = 0
        self._began = time.perf_counter()
        self._first_at = self._last_at = self._reasoned_at = self._measured_at = 0.0
        self.reason: FinishReason | None = None

    def read(self, line: bytes) -> None:
        field, _, data = line.strip().partition(b":")
        if field not in (b"data", b"error") or not data:
            return
        if data.strip() == b"[DONE]":
            self.reason = self.reason or "stop"
            return
        try:
            chunk = msgspec.json.decode(data, type=_Chunk)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise UserError(f"{self._host} broke off, or sent something garbled. What had arrived is kept.") from None
        if chunk.error or field == b"error":
            raise UnloggedError(f"{self._host} failed while it answered: {complaint(data)} What had arrived is kept.")
        self._usage = chunk.usage or self._usage
        for choice in (chunk.choices or [])[:1]:
            self._take(choice.delta or _Delta())
            if choice.finish_reason:
                self.reason = "length" if choice.finish_reason == "length" else "stop"

    def _take(self, delta: _Delta) -> None:
        thought = delta.reasoning_content or delta.reasoning
        text = delta.content or ""
        if not (thought or text):
            return
        self._last_at = now = time.perf_counter()
        self._first_at = self._first_at or now
        self._pieces = self._pieces + 1
        if text:
            text = text.removeprefix(self._echo)
            self._echo = ""
        self._tell([*([ReasoningDelta(thought)] if thought else ()), *self._splitter.feed(text)])
        if now - self._measured_at > 0.25:
            self._measured_at = now
            self._listener(Measured(self.stats()))

    def _tell(self, deltas: list[TextDelta | ReasoningDelta]) -> None:
        for event in self._parts.write(deltas):
            if isinstance(event, ReasoningDelta):
                self._reasoned_at = self._last_at
            self._listener(event)

    def flush(self) -> None:
        self._tell(self._splitter.flush())
        for event in self._parts.close():
            self._listener(event)

    def stats(self) -> Stats:
        """Until the server gives its count, each piece stands for a token."""
        usage = self._usage
        decode_s = self._last_at - self._first_at
        tokens = usage.completion_tokens or self._pieces
        waited_s = max(0, self._first_at - self._began)
        return Stats(
            prompt_tokens=usage.prompt_tokens,
            cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens or 0,
            completion_tokens=tokens,
            ttft_s=waited_s,
            decode_tps=(tokens - 1) / decode_s if decode_s else 0,
            prefill_s=waited_s,
            decode_s=decode_s,
            reasoning_s=max(0, self._reasoned_at - self._first_at),
        )
