"""A request to the tokens that the model reads."""

import functools
import itertools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inglenook.engine.child import Child
from inglenook.engine.jinja import TemplateRefused
from inglenook.engine.markers import MarkerGuard
from inglenook.engine.prefix import shared_length
from inglenook.engine.template import CHATML, PLAIN, PLAIN_STOPS, ChatTemplate
from inglenook.engine.vocabulary import Vocabulary
from inglenook.errors import UserError
from inglenook.inference.requests import MAX_PROMPT_CHARACTERS, Message, PromptTooLong, Request
from inglenook.inference.text_stream import THINK, ReasoningSplitter, ReasoningStyle


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    omitted_messages: int = 0
    open_reasoning: ReasoningStyle | None = None
    # Where a later prompt is likely to part from this one: at its last message, and at its reply.
    forks: tuple[int, ...] = ()


class Prompter:
    """Any thread may use it until it is closed."""

    def __init__(self, vocabulary: Vocabulary, source: str, child: Child, context: int, *, find_forks: bool) -> None:
        self._vocabulary, self._context, self._find_forks = vocabulary, context, find_forks
        self._lock = threading.RLock()  # guards the template's child, and the vocabulary against being freed
        self._closed = False
        self.notice = ""
        self.stops: tuple[str, ...] = ()
        tokens = vocabulary.text(vocabulary.bos), vocabulary.text(vocabulary.eos)
        try:
            self.template = ChatTemplate(source, *tokens, child)
        except TemplateRefused as refusal:
            chatml = "<|im_start|>" in vocabulary.control.values()
            self.template = ChatTemplate(CHATML if chatml else PLAIN, *tokens, child)
            self.stops = () if chatml else PLAIN_STOPS
            problem = f"The chat template is broken ({refusal})" if source else "This model has no chat template"
            self.notice = (
                f"{problem}, so {'ChatML' if chatml else 'a plain transcript'} is used and answers may suffer. "
                "You can give another template in the load options."
            )
        self._guard = MarkerGuard(vocabulary, self.template.source)
        self.count = functools.lru_cache(maxsize=4096)(lambda text: len(self.tokenize(text)))
        styles = self.template.reasoning_styles
        syntax = " ".join([*self.template.preambles, *(style.opener + style.closer for style in styles)])
        # Control tokens are no part of an answer, but some mark where reasoning starts and ends.
        self.silent = frozenset(token for token, text in vocabulary.control.items() if text not in syntax)

    def close(self) -> None:
        with self._lock:
            self._closed = True

    def _check_open(self, characters: int) -> None:
        if self._closed:
            raise UserError("The model has been unloaded. Load it again.")
        if characters > MAX_PROMPT_CHARACTERS:
            raise UserError(
                f"The prompt has {characters:,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}. Shorten it."
            )

    def tokenize(self, text: str) -> list[int]:
        """Tokenize what someone typed."""
        with self._lock:
            self._check_open(len(text))
            return self._guard.tokenize(self._guard.protect(text))

    def splitter(self, request: Request, prompt: Prompt) -> ReasoningSplitter:
        template = self.template
        return ReasoningSplitter(
            template.reasoning_styles,
            template.preambles,
            prompt.open_reasoning,
            trim_start=not request.resume,
        )

    def _tokens(self, text: str) -> list[int]:
        tokens, bos = self._guard.tokenize(text), self._vocabulary.bos
        body = list(itertools.dropwhile(lambda token: token == bos, tokens))
        # Half of all templates write a BOS themselves.
        return [bos, *body] if self._vocabulary.adds_bos or len(body) < len(tokens) else body

    def _render(self, messages: Sequence[Message], thinking: bool | None = None, *, reply: bool = True) -> str:
        protect = self._guard.protect
        safe = [replace(old, content=protect(old.content), reasoning=protect(old.reasoning)) for old in messages]
        try:
            return self.template.render(safe, thinking=thinking, reply=reply)
        except TemplateRefused as refusal:
            raise UserError(
                f"The model's chat template refused this conversation: {refusal}. "
                "Start a new chat, or give another template in the load options."
            ) from None

    def _whole(self, request: Request, messages: Sequence[Message]) -> Prompt:
        self._check_open(sum(len(message.content) for message in messages))
        asked = messages[:-1] if request.resume else messages
        text = self._render(asked, request.thinking)
        opened = self.template.open_reasoning(text)
        if request.resume:
            so_far, opened = self._unfinished(messages[-1], opened)
            text += so_far
        tokens = self._tokens(text)
        forks: tuple[int, ...] = ()
        if self._find_forks and asked:
            edited = [*asked[:-1], replace(asked[-1], content="\N{OWL}")]
            others = (
                self._render(edited, request.thinking),
                self._render(asked, request.thinking, reply=False),
            )
            forks = tuple(min(shared_length(tokens, self._tokens(other)), len(tokens) - 1) for other in others)
        return Prompt(tokens, len(request.messages) - len(messages), opened, forks)

    def _unfinished(self, reply: Message, opened: ReasoningStyle | None) -> tuple[str, ReasoningStyle | None]:
        """Write a stopped reply as the model wrote it, and say whether its reasoning is still open."""
        protect, preambles = self._guard.protect, self.template.preambles
        if not (reply.reasoning or opened):
            return "".join(preambles[-1:]) + protect(reply.content), None
        style = opened or self.template.reasoning_styles[-1]
        gap = "\n" if style == THINK else ""
        text = ("" if opened else style.opener + gap) + protect(reply.reasoning)
        if not reply.content:
            return text, style
        return f"{text}{gap}{style.closer}{gap * 2}{''.join(preambles[:1])}{protect(reply.content)}", None

    def build(self, request: Request, *, check: bool = True) -> Prompt:
        with self._lock:
            prompt = self._trimmed(request) if request.trim else self._whole(request, request.messages)
        if check and len(prompt.tokens) >= self._context:
            raise PromptTooLong(len(prompt.tokens), self._context)
        if not prompt.tokens:
            raise UserError("The prompt is empty. Type something first.")
        return prompt

    @functools.cached_property
    def _tokens_per_message(self) -> int:
        turn = [Message("user", "a"), Message("assistant", "a")]
        short, long = (len(self._tokens(self._render([*turn * n, turn[0]]))) for n in (1, 2))
        return max(0, (long - short) // 2 - 1)

    def _trimmed(self, request: Request) -> Prompt:
        """Leave out the oldest whole turns, half a context at a time.

        The cut depends on the chat alone, so it stays put for many turns, and the cache with it.
        """
        system = list(itertools.takewhile(lambda message: message.role == "system", request.messages))
        turns = request.messages[len(system) :]
        sizes = [self.count(message.content) + self._tokens_per_message for message in turns]
        before = [0, *itertools.accumulate(sizes)]
        starts = [at for at, message in enumerate(turns) if at == 0 or message.role == "user"] or [0]
        limit = self._context - min(request.max_tokens or self._context, self._context // 4)
        room = max(1, limit - sum(self.count(message.content) for message in system))
        step = max(1, room // 2)
        for steps in itertools.count(max(0, math.ceil((before[-1] - room) / step))):
            cut = next((at for at in starts if before[at] >= steps * step), starts[-1])
            prompt = self._whole(request, [*system, *turns[cut:]])
            if len(prompt.tokens) <= limit or cut == starts[-1]:
                break
        return prompt
