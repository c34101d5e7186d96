"""A message as the model sees it."""

from collections.abc import Sequence
from dataclasses import replace

from inglenook.app.chat.grounding import grounded, sources_of
from inglenook.app.chat.requests import request_for, resuming
from inglenook.app.chat.service import ChatService, cache_name
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.resolver import Resolver
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.parts import SourcesPart
from inglenook.inference.events import Event, Token
from inglenook.models.library import LocalModel

ALTERNATIVES = 8


class TokenInspector:
    def __init__(self, chats: ChatService, resolver: Resolver, scheduler: Scheduler, router: Router) -> None:
        self._chats = chats
        self._resolver = resolver
        self._scheduler = scheduler
        self._router = router

    def _local(self, name: str) -> LocalModel:
        model = self._resolver.resolve(name)
        if isinstance(model, RemoteModel):
            raise UserError("A remote model's tokens are not known here. Choose a model on this computer at the top.")
        return model

    def tokens(self, model: str, message: StoredMessage, task: Task) -> list[Token]:
        with self._scheduler.acquire(self._local(model), task) as instance:
            return instance.info.prompter.spell(message.prompt_text)

    def logprobs(self, model: str, chat_id: int, reply: StoredMessage, task: Task) -> list[Token]:
        """Score a reply: return each of its tokens with its logprob and the likeliest alternatives."""
        whole = self._chats.whole(chat_id)
        options = self._chats.options_for(whole.chat, model)
        history = whole.branch_to(reply.parent_id)
        sources = sources_of(reply) or SourcesPart()
        searched = [file for one in history for file in one.attachments if file.name in sources.searched_files]
        request = resuming(request_for(grounded(history, searched, sources), options), reply)
        request = replace(request, purpose="score", alternatives=ALTERNATIVES, chat=cache_name(whole.chat))
        events: list[Event] = []
        if self._router.ask(self._local(model), request, events.append, task).reason == "cancelled":
            raise Cancelled
        return [event for event in events if isinstance(event, Token)]


def text_with(tokens: Sequence[Token], at: int, choice: Token) -> str:
    """Return the reply as far as one token, with another in its place."""
    pieces = [token.piece for token in (*tokens[:at], choice) if not token.ends_reply]
    return b"".join(pieces).decode(errors="ignore")  # the model writes the rest of a cut character again
