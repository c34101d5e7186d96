"""How much of the context a chat and its draft take, and reading them before Send."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inglenook.app.chat.fitting import fitted_prompt
from inglenook.app.chat.idle_work import IdleWork
from inglenook.app.chat.long_chats import LongChats
from inglenook.app.chat.service import ChatService, cache_name
from inglenook.app.prompt.compose import Conversation
from inglenook.app.runtime.chat_models import LocalChatModel
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.config.settings import SettingsFile
from inglenook.conversation.parts import FilePart
from inglenook.hardware.load import on_battery
from inglenook.inference.request import Request
from inglenook.planner.plans import LoadConstraints


@dataclass(frozen=True)
class ContextUsage:
    tokens: int
    context: int
    is_exact: bool  # a remote model's tokens are estimated
    overflows: bool  # the draft does not fit even with every earlier turn left out
    left_out: frozenset[int]  # the ids of the messages that the next reply would not get as turns
    unseen: frozenset[int]  # those of them that it would not get in a summary or as pinned either
    summary_id: int | None  # of the message whose summary it would get
    attachment_tokens: tuple[int, ...]
    searched: tuple[FilePart, ...]  # the files that do not go in whole
    image_tokens: dict[str, int]  # of the chat's and the draft's images, by digest; 0 if the model cannot see
    larger_context: int  # to offer when this one cannot grow by itself; 0 if none fits
    request: Request  # what sending the draft would ask


def _larger_context(instance: ChatInstance, needed: int) -> int:
    params = instance.plan.params
    trained = instance.estimate.profile.trained_context
    best = 0
    context = params.context
    while context < trained and best < needed * 3 // 2:
        context = min(context * 2, trained)
        if not instance.estimate.plan(LoadConstraints(context, params.kv_type)).fits:
            break
        best = context
    return best


class DraftReader:
    """Counts a draft's tokens while it is typed, and has an idle engine prefill it so that Send leaves little to do."""

    def __init__(
        self,
        chats: ChatService,
        long_chats: LongChats,
        idle_work: IdleWork,
        scheduler: Scheduler,
        router: Router,
        settings: SettingsFile,
        tools: ToolService,
    ) -> None:
        self._chats = chats
        self._long_chats = long_chats
        self._idle_work = idle_work
        self._scheduler = scheduler
        self._router = router
        self._settings = settings
        self._tools = tools

    def read(
        self, model_name: str, chat: Chat, history: Sequence[StoredMessage], task: Task, *, temporary: bool = False
    ) -> ContextUsage | None:
        """None if a local model is not loaded. Typing may grow a context, but loads nothing and contacts no server."""
        if not (model := self._router.at_hand(model_name)):
            return None
        tools = Toolbox(self._tools, chat.options.tools, task, afresh=False).offered
        whole = [*history, StoredMessage("user", chat.draft.parts)]
        memories = () if temporary else self._chats.memories_for(chat, model.destination)
        conversation = Conversation(whole, chat.options, cache_name(chat), tools, None, (), time.time(), memories)
        _, prompt = self._long_chats.recalled(conversation, fitted_prompt(conversation, model, task), model)
        request, account = prompt.request, prompt.account
        instance = model.instance if isinstance(model, LocalChatModel) else None
        is_outgrown = account.left_out or account.overflows
        images = (image for message in whole for image in message.images)
        usage = ContextUsage(
            tokens=account.tokens,
            context=account.context,
            is_exact=bool(instance),
            overflows=account.overflows,
            left_out=frozenset(whole[at].id for at in account.left_out),
            unseen=frozenset(whole[at].id for at in account.unseen),
            summary_id=whole[account.summarised - 1].id if account.summarised else None,
            attachment_tokens=tuple(
                0 if file in account.partial_files else model.count(file.prompt_text) for file in chat.draft.attachments
            ),
            searched=account.partial_files,
            image_tokens={one.digest: 0 if model.sees is False else model.count_image(one, request) for one in images},
            larger_context=_larger_context(instance, account.needed_tokens) if instance and is_outgrown else 0,
            request=request,
        )
        is_blank = not (history or chat.draft != Draft() or chat.options.system or tools)
        # The prompt will change once OCR has read the draft, and reading ahead would hold that up.
        awaits_ocr = any(file.scans for file in chat.draft.attachments) or (chat.draft.images and model.sees is False)
        if (
            instance
            and self._settings.current.read_ahead
            and not (is_blank or awaits_ocr or usage.overflows or self._scheduler.busy)
        ):
            self._prefill(instance, replace(request, purpose="prefill"))
        if instance and chat.id and account.summary_due and not on_battery():  # as after a deletion, or a restart
            self._idle_work.note(chat.id, model_name)
        return usage

    def _prefill(self, instance: ChatInstance, request: Request) -> None:
        if not on_battery():
            self._scheduler.touch(instance)
            instance.runner.generate(request, lambda _: None, Task())
