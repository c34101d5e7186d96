"""Which chat is open, and keeping it saved. Every change goes through the store's lane, in order."""

from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.app.chat.service import ChatService, is_temporary
from inglenook.base.tasks import Task
from inglenook.chats.projects import moved
from inglenook.chats.store import NoSuchChat
from inglenook.chats.tree import Chat, Draft, Project, Turn, WholeChat
from inglenook.conversation.options import ChatOptions
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.settings import SettingsState

_SAVE_AFTER_MS = 400


def merged_drafts(first: Draft, second: Draft) -> Draft:
    return Draft("\n\n".join(filter(None, (first.text, second.text)))).with_attached(first.attached + second.attached)


@dataclass(eq=False)
class OpenChat:
    chat: Chat  # as on screen; only the window's thread changes it
    temporary: bool
    stored: Chat | None = None  # as on disk; only the store's lane changes it
    has_messages: bool = False
    queued: list[Task] = field(default_factory=list)  # of the actions that wait in the lane, so that Stop reaches them
    waiting: Draft | None = None  # sent while a reply was being written
    rival: str = ""  # a second model, which answers beside the chat's own

    @property
    def id(self) -> int:
        return self.stored.id if self.stored else 0

    @property
    def is_blank(self) -> bool:
        return not (self.has_messages or self.chat.title or self.chat.draft != Draft() or self.chat.options.system)

    @property
    def to_store(self) -> Chat:
        """A message that waits is stored as part of the draft, so that quitting or a crash gives it back."""
        return replace(self.chat, draft=merged_drafts(self.waiting, self.chat.draft)) if self.waiting else self.chat


class ChatKeeper(QObject):
    """What fails to be saved stays here, and is saved again."""

    opened = Signal()  # another chat
    changed = Signal()  # its messages, its model or its project
    typed = Signal()  # its draft or its options
    found = Signal(int)  # the message that was asked for
    list_changed = Signal()  # which chats there are, or their summaries

    def __init__(self, chats: ChatService, settings: SettingsState, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._chats = chats
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier
        self._open = OpenChat(Chat(model=settings.current.last_model), False)
        self._unsaved: set[OpenChat] = set()
        self._with_waiting: set[OpenChat] = set()  # they send their message even if they have been left
        self.turns: list[Turn] = []
        self._saving = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._saving.timeout.connect(self.save)

    @property
    def chat(self) -> Chat:
        return replace(self._open.chat, id=self._open.id)

    @property
    def is_temporary(self) -> bool:
        return self._open.temporary

    @property
    def is_blank(self) -> bool:
        return self._open.is_blank

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved) or any(reply.save_error for reply in self._chats.replies())

    def new(self, *, temporary: bool = False, project: Project | None = None) -> None:
        self._switch(OpenChat(moved(Chat(model=self._settings.current.last_model), project), temporary), [])

    def open(self, chat_id: int, message_id: int | None = None, *, only_if_blank: bool = False) -> None:
        def read(_: Task) -> WholeChat:
            whole = self._chats.whole(chat_id)
            if message_id is None or any(one.id == message_id for one in whole.selected):
                return whole
            self._chats.select(chat_id, message_id)
            return self._chats.whole(chat_id)

        def show(whole: WholeChat) -> None:
            if only_if_blank and not self.is_blank:
                return
            if chat_id == self._open.id:
                self._take(self._open, whole)
            else:
                fresh = OpenChat(whole.chat, is_temporary(chat_id), whole.chat, bool(whole.messages))
                kept = (one for one in self._unsaved | self._with_waiting if one.id == chat_id)
                self._switch(next(kept, fresh), whole.turns)
            if message_id:
                self.found.emit(message_id)

        self.save()
        self._jobs.run(self, read, show, lane="store", replaces="open")

    def _switch(self, new: OpenChat, turns: list[Turn]) -> None:
        def delete_old(_: Task) -> None:
            if old.id:
                self._chats.delete(old.id)

        self._jobs.cancel(self, "open")
        self.save()
        old = self._open
        self._open = new
        self.turns = turns
        if old.temporary or old.is_blank:
            self._unsaved.discard(old)
            self._with_waiting.discard(old)
            self._jobs.run(self, delete_old, lambda _: self.list_changed.emit(), lane="store")
        self.opened.emit()
        self.changed.emit()

    def _take(self, one: OpenChat, whole: WholeChat) -> None:
        stored = whole.chat
        if stored.project != one.chat.project:
            one.chat = moved(one.chat, stored.project)
            self.save(one)  # so that `one.stored` is as on disk, and a change back is seen as one
        one.chat = replace(one.chat, title=stored.title, uid=stored.uid, archived=stored.archived)
        one.has_messages = bool(whole.messages or one.queued)
        if one is self._open:
            self.turns = whole.turns
            self.changed.emit()

    def follow_projects(self, projects: list[Project]) -> None:
        """A chat that is not stored yet cannot learn from the store that its project has changed."""
        chat = self._open.chat
        if chat.project and not self._open.id:
            self._open.chat = moved(chat, next((one for one in projects if one.uid == chat.project.uid), None))
            if self._open.chat != chat:
                self.changed.emit()

    def refresh(self) -> None:
        one = self._open

        def failed(error: Exception) -> None:
            if not isinstance(error, NoSuchChat):
                self._notifier.fail(error)
            elif one is self._open:
                self._leave_deleted_chat()

        if one.id:
            read = lambda _: self._chats.whole(one.id)  # noqa: E731
            self._jobs.run(self, read, lambda whole: self._take(one, whole), failed=failed, lane="store")

    def _leave_deleted_chat(self) -> None:
        """Another process has deleted the open chat. Saving a draft makes a new chat of it."""
        if self._open.to_store.draft == Draft():
            self.new()
        else:
            self.save()

    def _set(self, **fields: Any) -> bool:
        old = self._open.chat
        self._open.chat = replace(self._open.chat, **fields)
        is_different = old != self._open.chat
        if is_different and not self._saving.isActive():
            self._saving.start()
        return is_different

    def set_draft(self, draft: Draft) -> None:
        if self._set(draft=draft):
            self.typed.emit()

    def set_options(self, options: ChatOptions) -> None:
        if self._set(options=options):
            self.typed.emit()

    def set_model(self, name: str) -> None:
        self._set(model=name)
        self.changed.emit()

    def _write(self, one: OpenChat, chat: Chat) -> bool:
        """This runs in the store's lane. True if the chat is new there."""
        old_id = one.id
        if one.stored:
            one.stored = self._chats.update(one.stored, chat)
        else:
            one.stored = self._chats.create(chat, temporary=one.temporary)
        return one.id != old_id

    def save(self, one: OpenChat | None = None) -> None:
        one = one or self._open
        if one is self._open:
            self._saving.stop()
        chat = one.to_store

        def saved(is_new: bool) -> None:
            self._unsaved.discard(one)
            if is_new:
                self.list_changed.emit()
                self.refresh()

        def failed(error: Exception) -> None:
            if isinstance(error, NoSuchChat):  # it had no draft to keep
                self._unsaved.discard(one)
            elif one not in self._unsaved:
                self._unsaved.add(one)
                self._notifier.fail(error)

        if one.stored or not one.is_blank:
            self._jobs.run(self, lambda _: self._write(one, chat), saved, failed=failed, lane="store")

    def save_again(self) -> None:
        for one in list(self._unsaved):
            self.save(one)
