"""A request to the tokens that the model reads."""

import functools
import itertools
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.conversation.message import Message
from inglenook.conversation.parts import ImagePart, ToolResultPart, parts_of
from inglenook.engine.kv.agent_cache import MIN_TOKENS
from inglenook.engine.llama.prefix import shared_length
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.prompt.image_slots import ImageSlots, after_images
from inglenook.engine.prompt.markers import MarkerGuard
from inglenook.engine.prompt.reply_format import ReplyFormat, Thinking
from inglenook.engine.prompt.template import Rendered, TemplateRefused
from inglenook.engine.prompt.template_set import TemplateSet
from inglenook.engine.vision.reader import ImageReader, ImageTokens, Tile
from inglenook.inference.events import Token
from inglenook.inference.no_vision import CannotSee, without_images
from inglenook.inference.request import MAX_PROMPT_CHARACTERS, PromptTooLong, Request
from inglenook.inference.trimming import cuts, longest_prompt


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    omitted_messages: int = 0
    rendered: Rendered | None = None  # None for a raw prompt
    # Where a later prompt is likely to part from this one: at its last message, after its images, and at its reply.
    forks: tuple[int, ...] = ()
    scored: tuple[int, ...] = ()  # the reply, if it is given and only its logprobs are wanted
    tiles: dict[int, Tile] = field(default_factory=dict)  # of its images, by where each starts among the tokens
    prefix: int = 0  # how many tokens of a program's long prompt come before its conversation


_MANY_MESSAGES = 1000
_UNLIKE_ANY_TEXT = "\N{OWL}"
_LAST_WORD = re.compile(r"\S{0,24}\Z")


@contextmanager
def _explained_refusal() -> Iterator[None]:
    try:
        yield
    except TemplateRefused as refusal:
        raise UserError(
            tr(
                "The model's chat template refused this conversation: {refusal}. "
                "Start a new chat, or give another template in the load options.",
                refusal=refusal,
            )
        ) from None


class Prompter:
    """Any thread may use it until it is closed."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        templates: TemplateSet,
        context: int,
        images: ImageReader | None = None,
        *,
        find_forks: bool,
    ) -> None:
        self._images = images
        self._vocabulary = vocabulary
        self._templates = templates
        self.context = context
        self._find_forks = find_forks
        self._lock = threading.RLock()  # guards the templates, and the vocabulary against being freed
        self._closed = False
        self.notice = templates.notice
        self._guard = MarkerGuard(vocabulary, templates.text)
        self.count = functools.lru_cache(maxsize=4096)(lambda text: len(self.tokenize(text)))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._templates.close()

    def _check_open(self, characters: int) -> None:
        if self._closed:
            raise UserError(tr("The model has been unloaded. Load it again."))
        if characters > MAX_PROMPT_CHARACTERS:
            raise UserError(
                tr_plural(
                    "The prompt has {count} character; the limit is {limit}. Shorten it.",
                    "The prompt has {count} characters; the limit is {limit}. Shorten it.",
                    characters,
                    limit=MAX_PROMPT_CHARACTERS,
                )
            )

    def tokenize(self, text: str) -> list[int]:
        """Tokenize what someone typed."""
        with self._lock:
            self._check_open(len(text))
            return self._guard.tokenize(self._guard.protect(text))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the model's vocabulary from being freed during the block."""
        with self._lock:
            self._check_open(0)
            yield

    def spell(self, text: str) -> list[Token]:
        with self._lock:
            return [Token(token, self._vocabulary.piece(token)) for token in self.tokenize(text)]

    def _image_tokens(self, image: ImagePart, request: Request) -> ImageTokens:
        if not self._images:
            raise CannotSee
        return self._images.tokens_of(image, request)

    def count_image(self, image: ImagePart, request: Request) -> int:
        """0 if the model cannot see."""
        with self.held():
            return len(self._image_tokens(image, request).tokens) if self._images else 0

    def count_request(self, request: Request) -> int:
        with self._lock:
            if request.raw is not None:
                return len(self._raw(request.raw).tokens)
            self._check_open(sum(len(message.prompt_text) for message in request.messages))
            images = ImageSlots(lambda image: self._image_tokens(image, request))
            return len(self._tokens(self._text(request, images.swapped(request.messages))[0], images))

    def _count_message(self, message: Message, request: Request) -> int:
        return self.count(message.prompt_text) + sum(self.count_image(image, request) for image in message.images)

    def _tokens(self, text: str, images: ImageSlots | None = None) -> list[int]:
        tokens = images.tokenize(text, self._guard.tokenize) if images else self._guard.tokenize(text)
        bos = self._vocabulary.bos
        body = list(itertools.dropwhile(lambda token: token == bos, tokens))
        # Half of all templates write a BOS themselves.
        return [bos, *body] if self._vocabulary.adds_bos or len(body) < len(tokens) else body

    def _protected(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._guard.protect(value)
        if isinstance(value, dict):
            return {self._protected(key): self._protected(item) for key, item in value.items()}
        if isinstance(value, msgspec.Struct):
            return type(value)(*map(self._protected, msgspec.structs.astuple(value)))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{one.name: self._protected(getattr(value, one.name)) for one in fields(value)})
        return type(value)(map(self._protected, value)) if isinstance(value, list | tuple) else value

    def _render(self, messages: Sequence[Message], request: Request, *, reply: bool = True) -> Rendered:
        safe = replace(
            request,
            tools=self._protected(request.tools),
            template_arguments=self._protected(request.template_arguments),
        )
        with _explained_refusal():
            return self._templates.for_request(request).render(self._protected(list(messages)), safe, reply=reply)

    def _text(self, request: Request, messages: Sequence[Message]) -> tuple[str, Rendered]:
        rendered = self._render(messages[:-1] if request.resume else messages, request)
        if not request.resume:
            return rendered.facts.prompt, rendered
        thinking = Thinking.of(rendered.facts, self._templates.for_request(request).traits, request.thinking)
        return rendered.facts.prompt + thinking.written(self._protected(messages[-1])), rendered

    def reply_format(self, request: Request, prompt: Prompt) -> ReplyFormat:
        if not prompt.rendered or request.purpose == "prefill":
            return ReplyFormat()
        with self.held(), _explained_refusal():
            return self._templates.reply_format(request, prompt.rendered)

    def _whole(self, request: Request, messages: Sequence[Message]) -> Prompt:
        self._check_open(sum(len(message.prompt_text) for message in messages))
        images = ImageSlots(lambda image: self._image_tokens(image, request))
        messages = images.swapped(messages)
        text, rendered = self._text(request, messages)
        tokens = self._tokens(text, images)

        def parting(other: str) -> int:
            return min(shared_length(tokens, self._tokens(other, images)), len(tokens) - 1)

        def ending_otherwise(turns: Sequence[Message], kept: str = "") -> list[Message]:
            last = turns[-1]
            text = kept + _UNLIKE_ANY_TEXT
            results = tuple(ToolResultPart(text, result.tool_call_id) for result in last.tool_results)
            return [*turns[:-1], replace(last, parts=results or parts_of(text, last.reasoning))]

        prompt = Prompt(tokens, len(request.messages) - len(messages), rendered, tiles=images.tiles_in(text, tokens))
        if self._find_forks and (asked := messages[:-1] if request.resume else messages):
            others = self._render(ending_otherwise(asked), request), self._render(asked, request, reply=False)
            forks = [parting(other.facts.prompt) for other in others]
            if prompt.tiles and (last := max(prompt.tiles)) >= forks[0]:  # an edit of the text keeps the images
                forks.append(last + prompt.tiles[last].cells)
            prompt = replace(prompt, forks=tuple(forks))
        system = list(itertools.takewhile(lambda message: message.role == "system", messages))
        if request.priority == "program" and len(tokens) > MIN_TOKENS and (system or request.tools):
            opening = self._render([*system, Message("user", parts_of(_UNLIKE_ANY_TEXT))], request)
            prompt = replace(prompt, prefix=parting(opening.facts.prompt))
        if request.purpose == "score":
            start = parting(self._text(request, ending_otherwise(messages))[0])
            return replace(prompt, tokens=tokens[:start], scored=tuple(tokens[start:]))
        if request.purpose == "prefill":
            typed = messages[-1].prompt_text
            settled = typed[:-24] + _LAST_WORD.sub("", typed[-24:]).rstrip()
            settled = typed[: max(len(settled), after_images(typed))]
            end = parting(self._text(request, ending_otherwise(messages, settled))[0])
            return replace(prompt, tokens=tokens[:end])
        return prompt

    def _raw(self, raw: str | tuple[int, ...]) -> Prompt:
        """The caller writes the whole prompt, so its control tokens count as such."""
        self._check_open(len(raw))
        if isinstance(raw, str):
            return Prompt(self._tokens(raw))
        if unknown := [token for token in raw if not 0 <= token < self._vocabulary.size]:
            raise UserError(
                tr(
                    "The prompt has the token {token}. Use ids from 0 to {last}.",
                    token=str(unknown[0]),
                    last=str(self._vocabulary.size - 1),
                )
            )
        return Prompt(list(raw))

    def longest_prompt(self, request: Request) -> int:
        """A request that may be trimmed leaves room for its reply. Any other may take all but one token."""
        return longest_prompt(self.context, request.max_tokens) if request.trim else self.context - 1

    def build(self, request: Request, *, check: bool = True) -> Prompt:
        if not self._images:
            request = without_images(request, CannotSee())
        with self._lock:
            if request.raw is not None:
                prompt = self._raw(request.raw)
            else:
                prompt = self._trimmed(request) if request.trim else self._whole(request, request.messages)
        if check and len(prompt.tokens) >= self.context:
            raise PromptTooLong(len(prompt.tokens), self.context)
        if not prompt.tokens:
            raise UserError(tr("The prompt is empty. Type something first."))
        return prompt

    def refuse_too_many_turns(self, request: Request, context: int) -> None:
        """Thousands of turns keep the template busy for seconds, and other requests with it. Count them first."""
        if request.trim or len(request.messages) < _MANY_MESSAGES:
            return
        # Some templates join neighbours of one role.
        turns = sum(role == "assistant" for role, _ in itertools.groupby(one.role for one in request.messages))
        least = 2 * turns * self.tokens_per_message + sum(bool(one.prompt_text) for one in request.messages)
        if least >= context:
            raise PromptTooLong(least, context, at_least=True)

    @functools.cached_property
    def tokens_per_message(self) -> int:
        """What the template adds to each message."""
        turn = [Message("user", parts_of("a")), Message("assistant", parts_of("a"))]
        short, long = (self.count_request(Request((*turn * n, turn[0]))) for n in (1, 2))
        return max(0, (long - short) // 2 - 1)

    def _trimmed(self, request: Request) -> Prompt:
        system = list(itertools.takewhile(lambda message: message.role == "system", request.messages))
        turns = request.messages[len(system) :]
        sizes = [self._count_message(message, request) + self.tokens_per_message for message in turns]
        starts = [at for at, message in enumerate(turns) if at == 0 or message.role == "user"]
        limit = self.longest_prompt(request)
        for cut in cuts(sizes, starts, limit - sum(self.count(message.prompt_text) for message in system)):
            prompt = self._whole(request, [*system, *turns[cut:]])
            if len(prompt.tokens) <= limit:
                break
        return prompt
