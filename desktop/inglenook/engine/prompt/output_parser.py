"""A reply's tokens as pieces: reasoning, text up to a stop string, and tool calls."""

import codecs
import time
from collections.abc import Iterable, Iterator

from inglenook.conversation.message import Message
from inglenook.conversation.parts import ToolCallPart
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.prompt.readers import JsonReader, SessionReader
from inglenook.engine.prompt.reply_format import ReplyFormat
from inglenook.engine.prompt.turns import CALL_END, CALL_LIST_START, CALL_START
from inglenook.inference.events import ReasoningDelta, TextDelta
from inglenook.inference.loose_calls import LooseCalls
from inglenook.inference.part_stream import Piece
from inglenook.inference.request import Request
from inglenook.inference.text_stream import LeadingBlankLines, ReasoningSplitter, StopStrings, Unwrapper

FENCE_START = "```json"
FENCE_END = "\n```"
# Granite 3's template asks for these around an answer, and llama.cpp's parser leaves them in.
_RESPONSE_TAGS = ("<response>", "</response>")
# A parse takes longer as the reply grows. The pause after it is this many times as long, so that it costs little.
_PAUSE_PER_PARSE = 200
_PAUSE_S_PER_CHARACTER = 3e-5  # at most, since a parse that another program held up says nothing of the next


def _splitter(form: ReplyFormat) -> ReasoningSplitter | None:
    """Where llama.cpp's parser does not tell the reasoning from the answer, this does."""
    thinking = form.thinking
    if not form.is_chat or (form.session and thinking.is_known):
        return None
    leads = (thinking.after_closer, thinking.before_answer, FENCE_START, CALL_START.strip()) if form.is_json else ()
    already_open = thinking.style if form.starts_in_reasoning else None
    return ReasoningSplitter((thinking.style,), list(filter(None, leads)), already_open, trim_start=not form.resumed)


class OutputParser:
    """Text passes these steps, where they apply: stops that hold control tokens, the family's parser, the splitter,
    the removal of leading blank lines, the other stops, the reader of the form of call that the prompt has described,
    and that of calls in no proper form.
    """

    def __init__(self, request: Request, form: ReplyFormat, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._thinking = form.thinking
        self._scores = request.purpose == "score"
        self._ignore_eos = request.ignore_eos
        self._calls_left = request.max_tool_calls
        self._reads_every_token = request.alternatives is not None
        # What is left of a character when a reply ends is never flushed, so no replacement mark appears.
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")

        with_control = [stop for stop in request.stop if any(text in stop for text in vocabulary.control.values())]
        self._answer_stop_texts = [stop for stop in request.stop if stop and stop not in with_control]
        self._raw_stops = StopStrings((*with_control, *form.stops))
        self._stops = StopStrings((*self._answer_stop_texts, *((FENCE_END, CALL_END) if form.is_json else ())))
        self._held: list[tuple[int, str]] = []  # tokens that may be the start of a raw stop
        self._released = 0  # characters of those that have turned out not to be

        self._family = form.session and SessionReader(form.session, request.tools, form.template_text)
        self._splitter = _splitter(form)
        self._unwrapper = Unwrapper(*_RESPONSE_TAGS) if "".join(_RESPONSE_TAGS) in form.template_text else None
        # SmolLM3 and others set their answer off with a line more than their template has, which llama.cpp leaves in.
        so_far = request.messages[-1] if request.resume else Message("assistant")
        self._answer_start = LeadingBlankLines(has_started=bool(so_far.text) or not form.is_chat)
        self._reasoning_start = LeadingBlankLines(has_started=bool(so_far.reasoning))
        self._calls: SessionReader | JsonReader | None = None
        if form.is_json:
            self._calls = JsonReader(request.tools)
        elif form.taught_calls:
            self._calls = SessionReader(form.taught_calls, request.tools, "")
        reads_loose_calls = request.tools and form.is_chat and not form.is_json
        self._loose = LooseCalls(request.tools, has_started=bool(so_far.text)) if reads_loose_calls else None
        self._markers = self._markers_of(form)
        if self._family and form.resumed:
            for token in vocabulary.tokenize_continuation(form.resumed):
                self._family.add(vocabulary.piece(token).decode(errors="replace"), token)
            self._family.skip()

        self.is_reasoning = form.starts_in_reasoning
        self._is_chat = form.is_chat
        self._recent = ""
        self._recent_size = max(map(len, (*self._answer_stop_texts, self._thinking.opener, *self._thinking.closers)))
        self._characters = 0
        self._next_read_at = 0.0

    def _markers_of(self, form: ReplyFormat) -> frozenset[int]:
        """Control tokens are no part of an answer, but the readers have to see those that give it its structure."""
        thinking = form.thinking
        sessions = (session for session in (form.session, form.taught_calls) if session)
        markers = {token for session in sessions for token in session.facts.preserved_tokens}
        if self._splitter:
            syntax = thinking.opener + thinking.after_reasoning + thinking.before_answer
            syntax += CALL_START + CALL_END if form.is_json else ""
            markers |= {token for token, text in self._vocabulary.control.items() if text in syntax}
        if form.taught_calls:
            markers |= {token for token, text in self._vocabulary.control.items() if text == CALL_LIST_START}
        return frozenset(markers)

    @property
    def stopped(self) -> bool:
        return self._raw_stops.stopped or self._stops.stopped or self._calls_left == 0

    @property
    def found_stop(self) -> str:
        """The stop string that has ended the reply, if one has."""
        return self._raw_stops.found or self._stops.found

    def ends_reply(self, token: int) -> bool:
        return not (self._scores or self._ignore_eos) and self._vocabulary.ends_reply(token)

    def feed(self, token: int) -> list[Piece]:
        if self._scores:
            return []
        text = self._utf8.decode(self._vocabulary.piece(token))
        self._characters += len(text)
        may_stop = self._watch(text)
        self._held.append((token, text))
        self._released += len(self._raw_stops.feed(text))
        pieces = self._pass_on(self._release(whole_tokens=True))
        now = time.perf_counter()
        is_due = now >= self._next_read_at
        if is_due or may_stop or self._reads_every_token or token in self._markers:
            pieces += self._answer(self._family.read()) if self._family else []
            pieces += self._calls.read() if self._calls else []
            parse_s = time.perf_counter() - now
            self._next_read_at = now + min(_PAUSE_PER_PARSE * parse_s, self._characters * _PAUSE_S_PER_CHARACTER)
        return list(self._counted(self._loose.take(pieces) if self._loose else pieces))

    def flush(self) -> list[Piece]:
        self._released += len(self._raw_stops.flush())
        pieces = self._pass_on(self._release(whole_tokens=False))
        pieces += self._answer(self._family.finish()) if self._family else []
        pieces += self._stop([TextDelta(self._unwrapper.flush())]) if self._unwrapper else []
        pieces += self._stop(self._splitter.flush()) if self._splitter else []
        pieces += self._to_calls(self._stops.flush())
        pieces += self._calls.finish() if self._calls else []
        if self._loose:
            pieces = [*self._loose.take(pieces), *self._loose.flush()]
        return list(self._counted(pieces))

    def _watch(self, text: str) -> bool:
        """Follow whether the model is reasoning, and say whether it has just written a stop string."""
        recent = self._recent + text
        self._recent = recent[-self._recent_size :]

        def just_wrote(marker: str) -> bool:
            return bool(marker) and marker in recent[-(len(text) + len(marker) - 1) :]

        if not text:
            return False
        if self.is_reasoning:
            self.is_reasoning = not any(map(just_wrote, self._thinking.closers))
        else:
            self.is_reasoning = self._is_chat and just_wrote(self._thinking.opener)
        return any(map(just_wrote, self._answer_stop_texts))

    def _release(self, *, whole_tokens: bool) -> Iterator[tuple[int, str]]:
        while self._held and (len(self._held[0][1]) <= self._released or not whole_tokens):
            token, text = self._held.pop(0)
            text = text[: self._released]
            self._released -= len(text)
            if token in self._markers or token not in self._vocabulary.control:
                yield token, text

    def _pass_on(self, tokens: Iterable[tuple[int, str]]) -> list[Piece]:
        if not self._family:
            return self._answer([TextDelta("".join(text for _, text in tokens))])
        for token, text in tokens:
            self._family.add(text, token)
        return []

    def _answer(self, pieces: Iterable[Piece]) -> list[Piece]:
        passed: list[Piece] = []
        for piece in pieces:
            if self._unwrapper and isinstance(piece, TextDelta):
                piece = TextDelta(self._unwrapper.feed(piece.text))
            if self._splitter and isinstance(piece, TextDelta):
                passed += self._stop(self._splitter.feed(piece.text))
            else:
                passed += self._stop([piece])
        return passed

    def _stop(self, pieces: Iterable[Piece]) -> list[Piece]:
        passed: list[Piece] = []
        for piece in pieces:
            if isinstance(piece, TextDelta):
                passed += self._to_calls(self._stops.feed(self._answer_start.feed(piece.text)))
                continue
            if isinstance(piece, ReasoningDelta):
                piece = ReasoningDelta(self._reasoning_start.feed(piece.text))
            if not self._stops.stopped and piece != ReasoningDelta(""):
                passed += [*self._to_calls(self._stops.flush()), piece]
        return passed

    def _to_calls(self, text: str) -> list[Piece]:
        if self._calls:
            self._calls.add(text)
            return []
        return [TextDelta(text)] if text else []

    def _counted(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            if self._calls_left == 0:
                return
            if self._calls_left and isinstance(piece, ToolCallPart):
                self._calls_left -= 1
            yield piece
