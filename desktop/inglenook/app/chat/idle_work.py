"""What a chat's model does between replies: it writes the title, and summarises turns that are about to leave.

Nobody waits for this work, so it gives way to any other, and it never loads a model or goes to a remote one.
"""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from inglenook.app.chat.long_chats import LongChats, with_summary
from inglenook.app.chat.service import ChatService, cache_name
from inglenook.app.memory.titles import question_to_title, title_for
from inglenook.app.prompt.compose import Conversation, compose
from inglenook.app.runtime.chat_models import LocalChatModel
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.runtime.side_requests import SideModel
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.chats.tree import StoredMessage, WholeChat
from inglenook.config.settings import SettingsFile
from inglenook.inference.backend import wait_for

log = logging.getLogger(__name__)


class IdleWork:
    def __init__(
        self,
        chats: ChatService,
        long_chats: LongChats,
        scheduler: Scheduler,
        router: Router,
        tools: ToolService,
        settings: SettingsFile,
    ) -> None:
        self._chats = chats
        self._long_chats = long_chats
        self._scheduler = scheduler
        self._router = router
        self._tools = tools
        self._settings = settings
        self._condition = threading.Condition()  # guards `_due`
        self._due: dict[int, tuple[str, object]] = {}  # by chat, the newest last: its model, and a mark of the note
        self._untitled: set[str] = set()  # the uids of the questions that a model has had its try at
        self._closing = Task()
        self._thread = threading.Thread(target=self._run, name="idle work", daemon=True)
        self.changed = Topic[int]()  # the id of a chat that has a new title or summary

    @property
    def is_done(self) -> bool:
        return not self._due

    def start(self) -> None:
        self._long_chats.has_idle_time = True
        self._thread.start()

    def close(self) -> None:
        self._closing.cancel()
        with self._condition:
            self._condition.notify()
        if self._thread.is_alive():
            self._thread.join()

    def note(self, chat_id: int, model: str) -> None:
        """Look at a chat once its model is idle."""
        if self._thread.is_alive():
            with self._condition:
                self._due.pop(chat_id, None)
                self._due[chat_id] = model, object()
                self._condition.notify()

    def _run(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._due or self._closing.cancelled)
                if self._closing.cancelled:
                    return
                chat_id, noted = next(reversed(self._due.items()))
            try:
                self._look_at(chat_id, noted[0])
            except Cancelled:  # it has given way
                with suppress(Cancelled):
                    self._closing.sleep(0.1)
                continue
            except Exception as error:  # it may quote the chat, and the next reply tries again
                log.log(logging.INFO if isinstance(error, UserError) else logging.ERROR, "Idle work: %s", type(error))
            with self._condition:
                if self._due.get(chat_id) == noted:
                    del self._due[chat_id]

    def _instance(self, name: str) -> ChatInstance | None:
        usable = (one for one in self._scheduler.chat_instances if one.is_usable)
        return next((one for one in usable if name in (one.model.name, one.model.path)), None)

    def _look_at(self, chat_id: int, name: str) -> None:
        if not self._instance(name):
            return
        self._scheduler.give_way(self._closing)
        if not (instance := self._instance(name)) or self._chats.reply_in(chat_id):
            return
        whole = self._chats.whole(chat_id)
        model = self._router.at_hand(instance.model.name)
        if not isinstance(model, LocalChatModel):
            return
        conversation = self._next_conversation(whole, name)
        account = compose(conversation, model, model.context).account
        # The summary comes last, since its new prompt waits in the slot that work beside a reply takes.
        question = question_to_title(whole) if self._settings.current.writes_titles else None
        if question and question.uid not in self._untitled:
            self._scheduler.try_in_background(instance, partial(self._title, whole, question), self._closing)
        if account.summary_due and model.longest_context == model.context:
            self._scheduler.try_in_background(instance, partial(self._summarise, whole, name), self._closing)

    def _next_conversation(self, whole: WholeChat, model: str) -> Conversation:
        """Return what the next reply will answer, with a question that is still empty."""
        options = self._chats.options_for(whole.chat, model)
        return Conversation(
            [*whole.selected, StoredMessage("user")],
            options,
            cache_name(whole.chat),
            Toolbox(self._tools, options.tools, self._closing, afresh=False).offered,
            asked_at=time.time(),
            memories=self._chats.memories_for(whole.chat, ""),
        )

    def _side(self, instance: ChatInstance, task: Task) -> SideModel:
        return SideModel(self._router, instance.model, task, is_awaited=False)

    def _title(self, whole: WholeChat, question: StoredMessage, instance: ChatInstance, task: Task) -> None:
        title = title_for(question, self._side(instance, task))
        self._untitled.add(question.uid)
        if title and self._chats.store_of(whole.chat.id).give_title(whole.chat, title, question):
            self.changed.publish(whole.chat.id)

    def _summarise(self, whole: WholeChat, name: str, instance: ChatInstance, task: Task) -> None:
        """The summary is stored only once its prompt has been read. Until then a message gets the old, cached one."""
        side = self._side(instance, task)
        conversation = self._next_conversation(whole, name)
        with side.open() as model:
            account = compose(conversation, model, model.context).account
            branch = conversation.history[: account.summary_due]
            if not branch or branch[-1].summary or model.grow(account.needed_tokens, task):
                return
            summary = self._long_chats.compactor.summary_of(branch, model, side)
            request = compose(with_summary(conversation, len(branch), summary), model, model.context).request
        if self._settings.current.read_ahead:
            ahead = replace(request, purpose="prefill", is_aside=True, chat="")
            with task.interrupting((reading := Task()).cancel):
                wait_for(instance.runner, ahead, lambda _: None, reading)
        task.check()
        if self._chats.store_of(whole.chat.id).add_summary(whole.chat.id, branch, summary):
            self.changed.publish(whole.chat.id)
