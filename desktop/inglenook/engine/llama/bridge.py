"""llama.cpp's chat layer, its sizing of projectors and its drafters, through the C functions of the bridge."""

import ctypes
import functools
import json
import os
import struct
import weakref
from array import array
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.engine.llama.native import POINTER, SIZE, TEXT, library_folder, outdated_engine

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_INT = ctypes.c_int32
_PARSE = (_INT, POINTER, TEXT, POINTER, SIZE, ctypes.c_bool)
# Each function's result, and then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "silence": (None,),
    "output": (POINTER, POINTER),
    "template_open": (POINTER, POINTER, TEXT),
    "template_free": (None, POINTER),
    "template_caps": (_INT, POINTER),
    "session_open": (POINTER, POINTER, POINTER, TEXT),
    "session_free": (None, POINTER),
    "session_describe": (_INT, POINTER),
    "session_check_grammar": (_INT, POINTER),
    "session_parse": _PARSE,
    "session_outline": _PARSE,
    "token_attributes": (None, POINTER, POINTER),
    "compute": (_INT, POINTER, POINTER),
    "compute_tile": (_INT, POINTER, POINTER, POINTER, TEXT, _INT, _INT),
    "sampler_open": (POINTER, POINTER, POINTER, TEXT),
    "sampler_free": (None, POINTER),
    "sampler_offload": (_INT, POINTER, POINTER, _INT),
    "sampler_next": (_INT, POINTER, POINTER, _INT),
    "sampler_draw": (_INT, POINTER, POINTER, _INT, ctypes.c_bool),
    "sampler_candidates": (POINTER, POINTER, POINTER),
    "sampler_accept": (_INT, POINTER, _INT),
    "projector_memory": (_INT, TEXT, POINTER, _INT),
    "drafter_open": (POINTER, POINTER, POINTER, TEXT, _INT),
    "drafter_free": (None, POINTER),
    "drafter_max_tokens": (_INT, POINTER),
    "drafter_check_target": (_INT, POINTER),
    "drafter_run_target": (_INT, POINTER, _INT),
    "drafter_follow": (_INT, POINTER, _INT, _INT, POINTER, _INT, _INT),
    "drafter_draft": (_INT, POINTER, _INT, _INT, _INT, ctypes.c_float, ctypes.c_uint32, POINTER, _INT),
    "drafter_candidates": (POINTER, POINTER, SIZE, POINTER),
}
NO_TOKEN = -1
_CANDIDATE = struct.Struct("iff")  # llama_token_data: the token, its logit and its probability


class BridgeError(UserError):
    """The message is llama.cpp's own reason, or a template's."""


@functools.cache
def _library() -> ctypes.CDLL:
    file = next(library_folder().glob("*inglenook-bridge.*"), None)
    if not file:
        raise outdated_engine()
    library = ctypes.CDLL(str(file))
    for name, (returns, *takes) in _SIGNATURES.items():
        function = getattr(library, f"inglenook_{name}", None)
        if not function:
            raise outdated_engine()
        function.restype = returns
        function.argtypes = takes
    library.inglenook_silence()
    return library


def _output() -> bytes:
    size = SIZE()
    return ctypes.string_at(_library().inglenook_output(ctypes.byref(size)), size.value)


def _checked(result: int | None) -> int:
    if result is None or result < 0:
        # An error in a template quotes its source over several lines, and gives the reason last.
        lines = _output().decode(errors="replace").strip().splitlines()
        if not lines:
            raise BridgeError(tr("it gave no reason"))
        reasons = [line.rpartition("Error: ")[2] for line in lines if "Error: " in line] or lines
        raise BridgeError(reasons[-1].removeprefix("Jinja Exception: ").strip().rstrip(".")[:200])
    return result


def _candidates(function: Any, *arguments: int) -> bytes:
    count = SIZE()
    address = function(*arguments, ctypes.byref(count))
    return ctypes.string_at(address, count.value * _CANDIDATE.size) if address else b""


def _encoded(options: dict[str, Any]) -> bytes:
    return json.dumps(options, ensure_ascii=False).encode(errors="replace")


def token_attributes(vocabulary: Any, size: int) -> "array[int]":
    attributes = array("i", [0]) * size
    _library().inglenook_token_attributes(vocabulary, attributes.buffer_info()[0])
    return attributes


def compute(context: Any, batch: Any) -> int:
    """Return llama.cpp's status, or -1 for an exception."""
    return int(_library().inglenook_compute(context, batch))


def compute_tile(projector: Any, context: Any, tile: Any, embeddings: bytes, position: int, sequence: int) -> int:
    return int(_library().inglenook_compute_tile(projector, context, tile, embeddings, position, sequence))


class ProjectorMemory(msgspec.Struct, frozen=True):
    gpu_bytes: int
    ram_bytes: int
    max_tokens: int  # of one image; -1 if the projector does not say
    non_causal: bool  # the model must read a whole tile in one batch


def projector_memory(path: Path, gpu: int | None, max_tokens: int) -> ProjectorMemory:
    _checked(_library().inglenook_projector_memory(os.fsencode(path), gpu, max_tokens))
    return msgspec.json.decode(_output(), type=ProjectorMemory)


class SessionInputs(msgspec.Struct, frozen=True):
    """Messages and tools are in OpenAI's shapes."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    tool_choice: Literal["none", "auto", "required"] = "none"
    parallel_tool_calls: bool = False
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    enable_thinking: bool = True
    variables: dict[str, Any] = {}


class SessionFacts(msgspec.Struct, frozen=True):
    prompt: str
    generation_prompt: str  # the end of the prompt, which opens the reply
    grammar: str
    thinking_start: str
    thinking_ends: tuple[str, ...]
    stops: tuple[str, ...]
    preserved_tokens: frozenset[int]  # the control tokens that the parser has to see


class TemplateCaps(msgspec.Struct, frozen=True):
    supports_parallel_tool_calls: bool
    reasoning_effort_levels: tuple[str, ...]


class RawCall(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: str  # JSON, as far as it has been written


class Parsed(msgspec.Struct, frozen=True):
    reasoning: str = ""
    content: str = ""
    calls: tuple[RawCall, ...] = ()


class Span(msgspec.Struct, frozen=True):
    tag: str
    start: int
    end: int


class Outline(msgspec.Struct, frozen=True):
    """How far a parse got, in bytes of the reply."""

    failed: bool
    end: int
    spans: tuple[Span, ...]


class NativeTemplate:
    """Opening a template or a session runs the template, which may loop or crash: see `engine.prompt.sandbox`."""

    def __init__(self, source: str, bos: str, eos: str, model: Any = None) -> None:
        self.model = model
        options = _encoded({"source": source, "bos": bos, "eos": eos})
        self.handle = _checked(_library().inglenook_template_open(model, options))
        self.close = weakref.finalize(self, _library().inglenook_template_free, self.handle)
        self.close.atexit = False  # another thread may still be using it

    def caps(self) -> TemplateCaps:
        _checked(_library().inglenook_template_caps(self.handle))
        return msgspec.json.decode(_output(), type=TemplateCaps)


class NativeSession:
    """The prompt, the grammar and the parser for one conversation. It never changes, so replies may share it."""

    def __init__(self, template: NativeTemplate, inputs: SessionInputs) -> None:
        options = _encoded(msgspec.structs.asdict(inputs))
        self.handle = _checked(_library().inglenook_session_open(template.handle, template.model, options))
        weakref.finalize(self, _library().inglenook_session_free, self.handle).atexit = False
        _checked(_library().inglenook_session_describe(self.handle))
        self.facts = msgspec.json.decode(_output(), type=SessionFacts)

    def check_grammar(self) -> None:
        _checked(_library().inglenook_session_check_grammar(self.handle))

    def _run(self, function: Any, text: bytes, tokens: "array[int]", is_whole: bool) -> bytes:
        assert len(tokens) >= len(text)
        _checked(function(self.handle, text, tokens.buffer_info()[0], len(text), is_whole))
        return _output()

    def parse(self, text: bytes, tokens: "array[int]", *, is_whole: bool) -> Parsed:
        """`tokens` has an entry for each byte: the token that starts there, or `NO_TOKEN`."""
        output = self._run(_library().inglenook_session_parse, text, tokens, is_whole)
        reasoning, content, *rest = (field.decode(errors="replace") for field in output.split(b"\xff"))
        return Parsed(reasoning, content, tuple(map(RawCall, rest[::3], rest[1::3], rest[2::3])))

    def outline(self, text: bytes, tokens: "array[int]", *, is_whole: bool) -> Outline:
        output = self._run(_library().inglenook_session_outline, text, tokens, is_whole)
        return msgspec.json.decode(output, type=Outline)


class NativeSampler:
    """llama.cpp's sampler, with the session's grammar and the thinking budget."""

    def __init__(self, model: Any, session: NativeSession | None, options: dict[str, Any]) -> None:
        self._handle = _checked(_library().inglenook_sampler_open(model, session and session.handle, _encoded(options)))
        self._free = weakref.finalize(self, _library().inglenook_sampler_free, self._handle)
        self._free.atexit = False
        self._offloaded_to: tuple[Any, int] | None = None

    def offload(self, context: Any, sequence: int) -> None:
        """It can be done once, and the sampler must then be closed before the context."""
        self._offloaded_to = context, sequence
        _checked(_library().inglenook_sampler_offload(self._handle, context, sequence))

    def close(self) -> None:
        if self._offloaded_to:
            _library().inglenook_sampler_offload(None, *self._offloaded_to)
            self._offloaded_to = None
        self._free()

    def next(self, context: Any, index: int) -> int:
        return _checked(_library().inglenook_sampler_next(self._handle, context, index))

    def draw(self, context: Any, index: int, *, grammar_first: bool = False) -> int:
        """Sample like `next`, but go on from no token until `accept` names one."""
        return _checked(_library().inglenook_sampler_draw(self._handle, context, index, grammar_first))

    def odds(self) -> tuple["NDArray[np.int32]", "NDArray[np.float32]"]:
        """Return the tokens that the last one was drawn from, and their probabilities."""
        import numpy as np  # slow to import, and a plain chat needs none of it

        raw = _candidates(_library().inglenook_sampler_candidates, self._handle)
        return np.frombuffer(raw, np.int32)[::3], np.frombuffer(raw, np.float32)[2::3]

    def accept(self, token: int) -> None:
        _checked(_library().inglenook_sampler_accept(self._handle, token))


class NativeDrafter:
    """llama.cpp's driver for one drafter. It has to be closed before either context."""

    def __init__(self, target: Any, own: Any, driver: str, max_tokens: int) -> None:
        self._handle = _checked(_library().inglenook_drafter_open(target, own, driver.encode(), max_tokens))
        self.max_tokens: int = _library().inglenook_drafter_max_tokens(self._handle)

    def close(self) -> None:
        _library().inglenook_drafter_free(self._handle)

    def check_target(self) -> None:
        """This aborts the process if the model lacks a hidden state that the drafter reads, so it is for the probe."""
        _checked(_library().inglenook_drafter_check_target(self._handle))

    def run_target(self, token: int) -> None:
        """Have the model compute the first token of its sequence 0."""
        _checked(_library().inglenook_drafter_run_target(self._handle, token))

    def follow(self, sequence: int, position: int, tokens: list[int], outputs: int) -> None:
        """Read the first tokens of the model's last batch. The model gave logits for the last `outputs` of them."""
        given = (_INT * len(tokens))(*tokens)
        _checked(_library().inglenook_drafter_follow(self._handle, sequence, position, given, len(tokens), outputs))

    def draft(
        self, sequence: int, position: int, last: int, count: int, temperature: float = 0, seed: int = 0
    ) -> list[tuple[int, dict[int, float]]]:
        """Return each token with the odds that it was sampled from. Those are empty if it is simply the likeliest."""
        library = _library()
        tokens = (_INT * count)()
        drafted = _checked(
            library.inglenook_drafter_draft(self._handle, sequence, position, last, temperature, seed, tokens, count)
        )

        def odds(at: int) -> dict[int, float]:
            raw = _candidates(library.inglenook_drafter_candidates, self._handle, at)
            return {token: probability for token, _, probability in _CANDIDATE.iter_unpack(raw)}

        return [(tokens[at], odds(at)) for at in range(drafted)]
