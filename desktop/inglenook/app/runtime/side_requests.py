"""Work beside a reply: a short request to the chat's own model, whose answer the program reads and nobody watches."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from string import ascii_uppercase

from inglenook.app.runtime.chat_models import LocalChatModel, OpenModel
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.router import Router
from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.conversation.options import Sampling
from inglenook.conversation.parts import parts_of
from inglenook.inference.events import Event, TextDelta
from inglenook.inference.request import PromptTooLong, Request, Schema
from inglenook.models.library import LocalModel

_CLOSING_TOKENS = 16  # a model that always reasons spends these on starting and ending it
_REMOTE_REASONING_TOKENS = 4000  # a server cannot always be told not to reason


def side_request(
    instructions: str, turns: Sequence[str], max_tokens: int, *, schema: Schema | None = None, grammar: str = ""
) -> Request:
    """`turns` are the user's and the model's, by turns. Put what is stable first, so that the next request reuses it.

    Only a local model is held to a `grammar`, and only some servers keep to a `schema`. So read the answer leniently.
    """
    messages = (Message("assistant" if at % 2 else "user", parts_of(text)) for at, text in enumerate(turns))
    return Request(
        (Message("system", parts_of(instructions)), *messages),
        Sampling(temperature=0),
        max_tokens,
        thinking=False,
        priority="person",
        schema=schema,
        grammar=grammar,
        is_aside=True,
    )


def multiple_choice(instructions: str, question: str, options: Sequence[str]) -> Request:
    """A small model sorts best in this form, with the options after the question."""
    letters = ascii_uppercase[: len(options)]
    lines = (f"{letter}. {option}" for letter, option in zip(letters, options, strict=True))
    return side_request(instructions, ["\n".join((question, *lines))], 1, grammar=f"start: /[{letters}]/")


def shortened(text: str, most: int) -> str:
    """Keep both ends, since a question comes before or after what was pasted with it."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


@dataclass(frozen=True)
class SideAnswer:
    text: str
    is_cut: bool  # it did not end by itself

    def choice(self, options: Sequence[str]) -> int:
        """Return the place of the option that a multiple choice got, or -1 if it got none of the letters."""
        letters = ascii_uppercase[: len(options)]
        chosen = re.search(rf"\b[{letters}](?=[.):*]|$)", self.text, re.MULTILINE)
        return letters.index(chosen[0]) if chosen else -1


@dataclass(frozen=True)
class SideModel:
    """A chat's model. Its requests take a slot of their own, so the chat's cache stays whole."""

    router: Router
    model: LocalModel | RemoteModel
    task: Task  # it cancels the work, and hears of a load but not of each request
    anyway: bool = False
    chat_tokens: int = 0  # the context grows to hold a request beside these, if it can
    before_sending: Callable[[OpenModel], None] = lambda _: None  # it may wait for the user's consent, or raise
    is_awaited: bool = True  # if not, its requests stay out of the activity log, whose last entry is the chat's speed

    def open(self) -> AbstractContextManager[OpenModel]:
        """Lease the model, to count tokens. Make no request within the block."""
        return self.router.open(self.model, self.task, anyway=self.anyway)

    def _fitted(self, request: Request, model: OpenModel) -> Request:
        self.before_sending(model)
        tokens, wanted = model.count_request(request), request.max_tokens or 0
        if (needed := self.chat_tokens + tokens + wanted) > model.context:
            model.grow(needed, self.task)
        if tokens >= model.context:
            raise PromptTooLong(tokens, model.context)
        if isinstance(model, LocalChatModel):
            return replace(request, thinking_budget=0, max_tokens=wanted + _CLOSING_TOKENS)
        return replace(request, max_tokens=min(wanted + _REMOTE_REASONING_TOKENS, model.context - tokens))

    def ask(self, request: Request, meanwhile: Callable[[], None] = lambda: None) -> SideAnswer:
        """`meanwhile` runs a few times a second."""
        pieces: list[str] = []

        def hear(event: Event) -> None:
            if isinstance(event, TextDelta):
                pieces.append(event.text)

        quiet = Task()
        with self.task.interrupting(quiet.cancel):
            ending = self.router.answer(
                self.model,
                lambda model: self._fitted(request, model),
                hear,
                quiet,
                anyway=self.anyway,
                meanwhile=meanwhile,
                is_logged=self.is_awaited,
            )
        if ending.reason == "cancelled":
            raise Cancelled
        return SideAnswer("".join(pieces).strip(), ending.reason != "stop")
