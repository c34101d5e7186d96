"""Sending, editing, regenerating and continuing. Each adds to a chat's tree, and none erases anything."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from inglenook.app.chat.reply import Reply, ReplyOptions, ReplyServices
from inglenook.app.chat.reply_locks import ChatBusy, ReplyLocks
from inglenook.app.chat.requests import Conversation
from inglenook.app.chat.service import ChatService, cache_name, is_temporary
from inglenook.base.topics import Topic
from inglenook.chats.tree import Draft, StoredMessage, new_uid
from inglenook.conversation.message import Message


class Responder:
    """A chat has one reply at a time. A new message is refused while one runs; a new version of it stops it."""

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

    def edit(self, chat_id: int, message: StoredMessage, text: str, options: ReplyOptions) -> Reply | None:
        """Put a new version beside a message. A new question gets a new answer."""
        version = replace(message.with_text(text), status="done", stats={}, uid=new_uid(), created=time.time())
        with self._starting, self._locked(chat_id):
            self._chats.stop(chat_id)
            added = self._chats.store_of(chat_id).add(chat_id, version)
            return self.answer(chat_id, added.id, options) if added.role == "user" else None

    def answer(self, chat_id: int, parent_id: int | None, options: ReplyOptions, start: Message | None = None) -> Reply:
        """Make a reply below `parent_id`, beside any that are there. With `start`, it continues from those parts."""
        with self._starting, ExitStack() as held:
            held.enter_context(self._locked(chat_id))
            self._chats.stop(chat_id)
            whole = self._chats.whole(chat_id)
            asked_with = options.options or whole.chat.options
            conversation = Conversation(whole.branch_to(parent_id), asked_with, cache_name(whole.chat))
            message = StoredMessage("assistant", status="interrupted", model=options.model, parent_id=parent_id)
            if start and start.parts:
                message = replace(message, parts=start.parts)
            store = self._chats.store_of(chat_id)
            reply = Reply(store, chat_id, store.add(chat_id, message), options, conversation)
            self._chats.track(reply)
            threading.Thread(target=self._run, args=(reply, held.pop_all()), name="reply", daemon=True).start()
        return reply

    def _run(self, reply: Reply, lock: ExitStack) -> None:
        try:
            with lock:
                reply.run(self._services)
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
