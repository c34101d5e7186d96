"""A message as the model sees it."""

from collections.abc import Sequence
from dataclasses import replace

from inglenook.app.chat.fitting import fitted_prompt
from inglenook.app.chat.service import ChatService, cache_name
from inglenook.app.prompt.compose import Conversation, followed_by
from inglenook.app.prompt.documents import sources_of
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.resolver import Resolver
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.citations import as_written
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Part, ReasoningPart, TextPart, ToolResultPart, parts_of
from inglenook.inference.events import Event, Token
from inglenook.models.library import LocalModel

ALTERNATIVES = 8


def _split_at_last_round(parts: tuple[Part, ...]) -> tuple[tuple[Part, ...], Message]:
    """Return a reply's rounds before the last one that has words, and those words."""
    written = [at for at, part in enumerate(parts) if isinstance(part, TextPart | ReasoningPart)]
    results = [at for at, part in enumerate(parts[: max(written, default=0)]) if isinstance(part, ToolResultPart)]
    start = next((at for at in written if at > max(results, default=-1)), 0)
    last = Message("assistant", parts[start:])
    return parts[:start], Message("assistant", parts_of(last.text, last.reasoning))


class TokenInspector:
    def __init__(
        self, chats: ChatService, resolver: Resolver, scheduler: Scheduler, router: Router, tools: ToolService
    ) -> None:
        self._tools = tools
        self._chats = chats
        self._resolver = resolver
        self._scheduler = scheduler
        self._router = router

    def _local(self, name: str) -> LocalModel:
        model = self._resolver.resolve(name)
        if isinstance(model, RemoteModel):
            raise UserError(
                tr("A remote model's tokens are not known here. Choose a model on this computer at the top.")
            )
        return model

    def tokens(self, model: str, message: StoredMessage, task: Task) -> list[Token]:
        with self._scheduler.acquire(self._local(model), task) as instance:
            return instance.info.prompter.spell(
                replace(message, parts=tuple(map(as_written, message.parts))).prompt_text
            )

    def logprobs(self, model: str, chat_id: int, reply: StoredMessage, task: Task) -> list[Token]:
        """Score a reply's last round: return each of its tokens with its logprob and the likeliest alternatives."""
        whole = self._chats.whole(chat_id)
        options = self._chats.options_for(whole.chat, model)
        tools = Toolbox(self._tools, options.tools, task, afresh=False).offered
        earlier_rounds, scored = _split_at_last_round(tuple(map(as_written, reply.parts)))
        history = whole.branch_to(reply.parent_id)
        memories = tuple(one for one in self._chats.memories_for(whole.chat, "") if one.created <= reply.created)
        conversation = Conversation(
            history, options, cache_name(whole.chat), tools, sources_of(reply), earlier_rounds, reply.created, memories
        )
        with self._router.open(self._local(model), task) as opened:
            request = followed_by(fitted_prompt(conversation, opened, task).request, [scored])
        request = replace(request, purpose="score", alternatives=ALTERNATIVES)
        events: list[Event] = []
        if self._router.ask(self._local(model), request, events.append, task).reason == "cancelled":
            raise Cancelled
        return [event for event in events if isinstance(event, Token)]


def text_with(tokens: Sequence[Token], at: int, choice: Token) -> str:
    """Return the reply as far as one token, with another in its place."""
    pieces = [token.piece for token in (*tokens[:at], choice) if not token.ends_reply]
    return b"".join(pieces).decode(errors="ignore")  # the model writes the rest of a cut character again
