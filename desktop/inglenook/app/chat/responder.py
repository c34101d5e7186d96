"""Sending, editing, regenerating and continuing. Each adds to a chat's tree, and none erases anything."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from inglenook.app.chat.reply import Reply, ReplyOptions, ReplyPlace, ReplyServices
from inglenook.app.chat.reply_locks import ChatBusy, ReplyLocks
from inglenook.app.chat.sending_consent import AGREED_TO_SEND
from inglenook.app.chat.service import ChatService, cache_name, is_temporary
from inglenook.app.citations.numbering import SourceNumbers
from inglenook.app.prompt.compose import Conversation
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.topics import Topic
from inglenook.chats.tree import Chat, Draft, StoredMessage, WholeChat, new_uid
from inglenook.conversation.citations import as_written
from inglenook.conversation.message import Message


class Responder:
    """A chat has one reply or comparison at a time. A new message is refused meanwhile; a new version stops it."""

    def __init__(self, chats: ChatService, services: ReplyServices, locks: ReplyLocks) -> None:
        self._chats = chats
        self._services = services
        self._locks = locks
        self._starting = threading.RLock()  # held from the check for a running reply until the new one is tracked
        self.reply_ended = Topic[Reply]()

    @contextmanager
    def _locked(self, chat_id: int) -> Iterator[None]:
        self._locks.acquire(chat_id, across_processes=not is_temporary(chat_id))
        try:
            yield
        finally:
            self._locks.release(chat_id)

    def add_question(self, chat_id: int, draft: Draft, *, from_composer: bool = False) -> StoredMessage:
        """Store a user's message at the end of the selected branch."""
        with self._starting, self._locked(chat_id):
            if self._chats.reply_in(chat_id):
                raise ChatBusy
            message = StoredMessage("user", draft.parts, parent_id=self._chats.chat(chat_id).leaf_id)
            return self._chats.store_of(chat_id).add(chat_id, message, sent_draft=from_composer)

    def send(self, chat_id: int, draft: Draft, options: ReplyOptions, *, from_composer: bool = False) -> Reply:
        """The message is on disk before any model is touched."""
        with self._starting, self._locked(chat_id):
            return self.answer(chat_id, self.add_question(chat_id, draft, from_composer=from_composer).id, options)

    def add_version(self, chat_id: int, edited: StoredMessage) -> StoredMessage:
        """Put a new version beside the message that `edited` was made from."""
        version = replace(edited, status="done", stats={}, summary=None, uid=new_uid(), created=time.time())
        with self._starting, self._locked(chat_id):
            self._chats.stop(chat_id)
            return self._chats.store_of(chat_id).add(chat_id, version)

    def edit(self, chat_id: int, message: StoredMessage, text: str, options: ReplyOptions) -> Reply | None:
        """Put a new version beside a message. A new question gets a new answer."""
        with self._starting, self._locked(chat_id):
            added = self.add_version(chat_id, message.with_text(text))
            return self.answer(chat_id, added.id, options) if added.role == "user" else None

    def answer(self, chat_id: int, parent_id: int | None, options: ReplyOptions, start: Message | None = None) -> Reply:
        """Make a reply below `parent_id`, beside any that are there. With `start`, it continues from those parts."""
        with self._starting, self._locked(chat_id):
            self._chats.stop(chat_id)
            whole = self._chats.whole(chat_id)
            return self._begin(whole, parent_id, options, start, {}, SourceNumbers(whole.messages))

    def answer_with_each(
        self, chat_id: int, parent_id: int | None, each: Sequence[ReplyOptions], stats: dict[str, float | bool]
    ) -> list[Reply]:
        """Start several replies below one message, each marked with `stats`. The chat goes on from the first."""
        with self._starting, self._locked(chat_id):
            self._chats.stop(chat_id)
            whole = self._chats.whole(chat_id)
            numbers = SourceNumbers(whole.messages)
            replies = [self._begin(whole, parent_id, options, None, stats, numbers) for options in each]
            self._chats.select(chat_id, replies[0].id)
            self._chats.change(chat_id, model=each[0].model)
            return replies

    def _begin(
        self,
        whole: WholeChat,
        parent_id: int | None,
        options: ReplyOptions,
        start: Message | None,
        stats: dict[str, float | bool],
        numbers: SourceNumbers,
    ) -> Reply:
        chat_id = whole.chat.id
        with ExitStack() as held:
            held.enter_context(self._locked(chat_id))
            asked_with = self._chats.options_for(whole.chat, options.model, options.options)
            message = StoredMessage("assistant", status="interrupted", model=options.model, parent_id=parent_id)
            message = replace(message, stats=stats)
            history = whole.branch_to(parent_id)
            conversation = Conversation(history, asked_with, cache_name(whole.chat), asked_at=message.created)
            if start and start.parts:
                message = replace(message, parts=tuple(map(as_written, start.parts)))
            store = self._chats.store_of(chat_id)
            agreed_for = {one.model for one in whole.messages if one.stats.get(AGREED_TO_SEND)}
            agreed = frozenset(map(self._services.resolver.destination_of, agreed_for))
            memories = partial(self._chats.memories_for, whole.chat), partial(self._remember, whole.chat)
            place = ReplyPlace(store, whole, agreed, numbers, *memories)
            reply = Reply(place, store.add(chat_id, message), options, conversation, self._services)
            self._chats.track(reply)
            threading.Thread(target=self._run, args=(reply, held.pop_all()), name="reply", daemon=True).start()
        return reply

    def _remember(self, chat: Chat, fact: str) -> str:
        """Keep a fact that the user has asked for in words, and return what to tell them."""
        if is_temporary(chat.id):
            return tr("A temporary chat keeps no memories, so other chats will not know this.")
        if not fact:
            return tr("Nothing was remembered. Name the fact in the same message, or use a message's menu.")
        try:
            memory = self._chats.memories.add(fact, chat.project.uid if chat.project else "")
        except UserError as error:
            return str(error)
        return tr("Remembered: “{fact}”. Settings lists your memories.", fact=memory.text)

    def _run(self, reply: Reply, lock: ExitStack) -> None:
        try:
            with lock:
                reply.run()
        finally:
            self._chats.untrack(reply)
            reply.ended.set()
            self.reply_ended.publish(reply)

    def close(self) -> None:
        """Stop every reply, and wait until its text is saved."""
        replies = self._chats.replies()
        for reply in replies:
            reply.stop()
        for reply in replies:
            reply.ended.wait()
