"""Stored and temporary chats: reading, changing, deleting and backing them up."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from inglenook.app.chat.cache_eraser import CacheEraser
from inglenook.app.chat.defaults import instructed
from inglenook.app.chat.reply import Reply
from inglenook.app.chat.undo_clock import UndoClock
from inglenook.base.i18n import in_language, tr
from inglenook.base.language import Language
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.chats.memory_store import MemoryStore
from inglenook.chats.project_store import ProjectStore
from inglenook.chats.removals import Cut, Removal
from inglenook.chats.store import ChatMatch, ChatStore, NoSuchChat
from inglenook.chats.tree import Chat, ChatSummary, Draft, Memory, Project, StoredMessage, WholeChat
from inglenook.config.settings import SettingsFile
from inglenook.conversation.options import ChatOptions
from inglenook.engine.kv.saved_states import StateFolder

UNDO_S = 10
_FIRST_TEMPORARY_ID = 1 << 48
# What a user changes in an open chat, as apart from its messages.
_OWN_FIELDS = ("draft", "options", "model")


def is_temporary(chat_id: int) -> bool:
    return chat_id >= _FIRST_TEMPORARY_ID


def cache_name(chat: Chat) -> str:
    """Name the chat's KV state on disk. A temporary chat, or one that is not stored yet, keeps none."""
    return chat.uid if chat.id and not is_temporary(chat.id) else ""


class ChatService:
    def __init__(self, saved: ChatStore, states: StateFolder, settings: SettingsFile) -> None:
        self._saved = saved
        self._settings = settings
        self.projects = ProjectStore(saved.database)
        self.memories = MemoryStore(saved.database)
        self.deleted = Topic[None]()  # published when a chat or a message is deleted
        self._temporary = ChatStore(None, lambda _: None, _FIRST_TEMPORARY_ID)
        self._states = states
        self._deleted_here: dict[int, str] = {}  # the uids of chats whose Undo ends with this process, by id
        self._removed_here: set[Removal] = set()  # the same for messages, projects and memories
        self._replies: dict[int, Reply] = {}  # by message: those that run, and those not yet saved
        self._undo_of_chats = UndoClock[str]()
        self._undo_of_temporary = UndoClock[str]()
        self._undo_of_removals = UndoClock[Removal]()
        self._cache_eraser = CacheEraser(states, settings, self._cache_names_of_replies)

    def open(self, task: Task) -> None:
        """Open the database now, so that an upgrade of its format shows its progress."""
        self._saved.open(task)

    def store_of(self, chat_id: int) -> ChatStore:
        return self._temporary if is_temporary(chat_id) else self._saved

    def summaries(self) -> list[ChatSummary]:
        return self._saved.summaries()

    def search(self, text: str) -> list[ChatMatch]:
        return self._saved.search(text)

    def matching(self, text: str) -> list[ChatSummary]:
        return self._saved.matching(text)

    def titled(self, title: str) -> Chat | None:
        return self._saved.titled(title)

    def chat(self, chat_id: int) -> Chat:
        return self.store_of(chat_id).chat(chat_id)

    def whole(self, chat_id: int) -> WholeChat:
        """Return a chat, with the text that has not reached the disk yet."""
        live = dict(self._replies)

        def newest(stored: StoredMessage) -> StoredMessage:
            if stored.id not in live:
                return stored
            message = live[stored.id].message
            return replace(stored, parts=message.parts, status=message.status, stats=stored.stats | message.stats)

        whole = self.store_of(chat_id).whole(chat_id)
        return replace(whole, messages=tuple(map(newest, whole.messages)))

    def options_for(self, chat: Chat, model: str, instead: ChatOptions | None = None) -> ChatOptions:
        """Return what a reply is asked with: the chat's options, or `instead`, with the system prompt that applies."""
        return instructed(instead or chat.options, chat.project, self._settings.current, model)

    def create(self, chat: Chat, *, temporary: bool = False) -> Chat:
        return (self._temporary if temporary else self._saved).create(chat)

    def fork(self, chat_id: int, message_id: int, language: Language | None = None) -> Chat:
        """Copy a chat, as far as one message, into a new chat. A title is the user's text, so it is in `language`."""
        whole = self.whole(chat_id)
        old = whole.chat
        title = in_language(tr("{title} (fork)", title=old.title), language)
        new = Chat(title.strip(), old.model, old.options, project=old.project, titled_after=old.titled_after)
        return self.store_of(chat_id).create(new, whole.branch_to(message_id))

    def change(self, chat_id: int, **fields: Any) -> None:
        self.store_of(chat_id).change(chat_id, **fields)

    def update(self, stored: Chat, edited: Chat) -> Chat:
        """Store the draft, options and model that differ. If the chat has been deleted, a draft makes a new one."""
        changes = {name: getattr(edited, name) for name in _OWN_FIELDS}
        changes = {name: value for name, value in changes.items() if value != getattr(stored, name)}
        try:
            self.chat(stored.id)
            if changes:
                self.change(stored.id, **changes)
        except NoSuchChat:
            if edited.draft == Draft():
                raise
            fresh = Chat(model=edited.model, options=edited.options, draft=edited.draft, project=edited.project)
            return self.create(fresh, temporary=is_temporary(stored.id))
        return replace(stored, **changes)

    def select(self, chat_id: int, message_id: int) -> None:
        self.store_of(chat_id).select(chat_id, message_id)

    def track(self, reply: Reply) -> None:
        self._replies[reply.id] = reply

    def untrack(self, reply: Reply) -> None:
        """Let go of a reply that has ended, unless its text is here alone."""
        self._cache_eraser.reply_ended(reply.id)
        if not reply.save_error:
            self._replies.pop(reply.id, None)

    def replies(self) -> list[Reply]:
        """List the replies that are running, or that a full disk has kept from being saved."""
        return list(self._replies.values())

    def running_in(self, chat_id: int) -> list[Reply]:
        return [one for one in self.replies() if one.chat_id == chat_id and not one.ended.is_set()]

    def reply_in(self, chat_id: int) -> Reply | None:
        """Return the newest reply that is running in a chat."""
        return next(reversed(self.running_in(chat_id)), None)

    def stop(self, chat_id: int) -> None:
        for reply in self.replies():
            if reply.chat_id == chat_id:
                reply.stop()

    def save_again(self) -> bool:
        """Try once more to save what a full disk refused. True if nothing is left unsaved."""
        for reply in self.replies():
            if reply.ended.is_set():
                reply.save()
                self.untrack(reply)
        return not any(reply.save_error for reply in self.replies())

    def mark(self, chat_ids: Sequence[int], **fields: bool) -> None:
        """Pin or archive stored chats, or undo that."""
        self._saved.mark(chat_ids, **fields)

    def delete(self, *chat_ids: int) -> None:
        """Hide chats of one store. `restore` undoes this for `UNDO_S` seconds, after which they are erased."""
        for chat_id in chat_ids:
            self.stop(chat_id)
        self._deleted_here |= self.store_of(chat_ids[0]).delete(*chat_ids)
        self.deleted.publish(None)

    def restore(self, *chat_ids: int) -> None:
        self.store_of(chat_ids[0]).restore(*chat_ids)
        for chat_id in chat_ids:
            self._deleted_here.pop(chat_id, None)

    def delete_message(self, chat_id: int, message_id: int) -> Cut:
        """Take a message out of a chat. After `UNDO_S` seconds it is erased from the backups too."""
        cut = self.store_of(chat_id).cut(chat_id, message_id)
        for message in cut.messages:
            self._removed_here.add(Removal(cut.before.chat.uid, message.uid))
            if reply := self._replies.get(message.id):
                reply.stop()
        self.deleted.publish(None)
        return cut

    def restore_message(self, cut: Cut) -> None:
        self.store_of(cut.before.chat.id).put_back(cut)

    def delete_project(self, project: Project) -> list[int]:
        """Its chats are kept. Return their ids, for `projects.restore`."""
        self._removed_here.add(Removal("", project.uid))
        return self.projects.delete(project)

    def forget(self, memory: Memory) -> None:
        """Delete a memory. `memories.restore` undoes this; after `UNDO_S` seconds it leaves the backups too."""
        self._removed_here.add(self.memories.remove(memory))

    def reword(self, memory: Memory, text: str) -> None:
        self._removed_here.add(self.memories.reword(memory, text))

    def memories_for(self, chat: Chat, destination: str) -> tuple[Memory, ...]:
        """A temporary chat gets none. Nor does another computer, unless the user has allowed that one."""
        if is_temporary(chat.id) or destination not in ("", *self._settings.current.memory_destinations):
            return ()
        projects = "", chat.project.uid if chat.project else ""
        return tuple(memory for memory in self.memories.listed() if memory.project in projects)

    def erase(self, uids: Sequence[str]) -> None:
        """Remove every trace of stored chats. KV states go last, since one is saved only while its chat exists."""
        self._saved.erase(list(uids))
        self._states.forget(uids)

    def _cache_names_of_replies(self) -> dict[int, str]:
        names = {}
        for reply in self.replies():
            with suppress(NoSuchChat):
                names[reply.id] = cache_name(self.chat(reply.chat_id))
        return names

    def erase_deleted(self, older_than_s: float = UNDO_S) -> None:
        """Erase the chats, messages and projects whose Undo has expired. KV states do not wait for that."""
        self._cache_eraser.outdate_default_prompts()
        self._saved.report_outdated_prompts(self._cache_eraser.outdate)
        if uids := self._undo_of_temporary.expired(self._temporary.deleted(), older_than_s):
            self._temporary.erase(uids)
        if uids := self._undo_of_chats.expired(self._saved.deleted(), older_than_s):
            self.erase(uids)
        if removed := self._undo_of_removals.expired(self._saved.removed(), older_than_s):
            self._saved.erase_removed(removed)

    def erase_deleted_here(self) -> None:
        """Erase at once what this process deleted. Another process's deletions may still be undone there."""
        self._cache_eraser.outdate_default_prompts()
        if not self._saved.database.was_written:
            return
        self._saved.report_outdated_prompts(self._cache_eraser.outdate)
        if uids := self._saved.deleted().keys() & self._deleted_here.values():
            self.erase(list(uids))
        if removed := self._saved.removed().keys() & self._removed_here:
            self._saved.erase_removed(removed)
            self._saved.report_outdated_prompts(self._cache_eraser.outdate)  # a project has taken its memories with it
        self._saved.erase_overwritten()

    def erase_overwritten(self) -> None:
        self._saved.erase_overwritten()

    def back_up_if_due(self) -> None:
        self._saved.back_up_if_due()

    def drop_stray_states(self) -> None:
        self._states.keep_only(self._saved.uids())
        with suppress(OSError):
            self._states.make_room(0)

    def close(self) -> None:
        self.save_again()
        self._saved.database.close()
        self._temporary.database.close()
