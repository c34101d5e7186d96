"""The open chat. Every change goes through the store's lane, in order, and what fails to be saved stays here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.app.chat.reply import Reply, ReplyOptions
from inglenook.app.chat.responder import Responder
from inglenook.app.chat.service import ChatService, is_temporary
from inglenook.app.runtime.resolver import Resolver
from inglenook.base.errors import UserError, explain
from inglenook.base.tasks import Task
from inglenook.chats.store import NoSuchChat
from inglenook.chats.tree import Chat, Draft, StoredMessage, Turn, WholeChat
from inglenook.conversation.options import ChatOptions
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.settings import SettingsState

_SAVE_AFTER_MS = 400


@dataclass(eq=False)
class _OpenChat:
    chat: Chat  # as on screen; only the window's thread changes it
    temporary: bool
    stored: Chat | None = None  # as on disk; only the store's lane changes it
    has_messages: bool = False
    queued: list[Task] = field(default_factory=list)  # of the actions that wait in the lane, so that Stop reaches them

    @property
    def id(self) -> int:
        return self.stored.id if self.stored else 0

    @property
    def is_blank(self) -> bool:
        return not (self.has_messages or self.chat.draft != Draft() or self.chat.options.system)


class ChatSession(QObject):
    opened = Signal()  # another chat
    changed = Signal()  # its messages or its model
    typed = Signal()  # its draft or its options
    draft_returned = Signal()
    found = Signal(int)  # the message that was asked for
    list_changed = Signal()  # which chats there are, or their summaries

    def __init__(
        self,
        chats: ChatService,
        responder: Responder,
        resolver: Resolver,
        settings: SettingsState,
        jobs: Jobs,
        notifier: Notifier,
    ) -> None:
        super().__init__(jobs)
        self._chats = chats
        self._responder = responder
        self._resolver = resolver
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier
        self._open = _OpenChat(Chat(model=settings.current.last_model), False)
        self._unsaved: set[_OpenChat] = set()
        self.turns: list[Turn] = []
        self.errors: dict[int, Exception] = {}  # by reply
        self._saving = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._saving.timeout.connect(self.save)
        responder.reply_ended.subscribe(lambda reply: jobs.post(lambda: self._reply_ended(reply)))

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
    def reply(self) -> Reply | None:
        return self._chats.reply_in(self._open.id)

    @property
    def replies(self) -> list[Reply]:
        return [self.reply] if self.reply else []

    @property
    def live_message_ids(self) -> set[int]:
        return {reply.id for reply in self._chats.replies() if not reply.ended.is_set()}

    @property
    def is_busy(self) -> bool:
        return bool(self._open.queued or self.reply)

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved) or any(reply.save_error for reply in self._chats.replies())

    @property
    def model(self) -> str:
        return self._resolver.model_for_chat(self._open.chat.model)

    def explain(self, error: Exception) -> str:
        """A temporary chat leaves nothing in the log."""
        return str(error) if self.is_temporary and isinstance(error, UserError) else explain(error)

    def new(self, *, temporary: bool = False) -> None:
        self._switch(_OpenChat(Chat(model=self._settings.current.last_model), temporary), [])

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
                fresh = _OpenChat(whole.chat, is_temporary(chat_id), whole.chat, bool(whole.messages))
                self._switch(next((one for one in self._unsaved if one.id == chat_id), fresh), whole.turns)
            if message_id:
                self.found.emit(message_id)

        self.save()
        self._jobs.run(self, read, show, lane="store", replaces="open")

    def _switch(self, new: _OpenChat, turns: list[Turn]) -> None:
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
            self._jobs.run(self, delete_old, lambda _: self.list_changed.emit(), lane="store")
        self.opened.emit()
        self.changed.emit()

    def _take(self, one: _OpenChat, whole: WholeChat) -> None:
        one.chat = replace(one.chat, title=whole.chat.title, uid=whole.chat.uid)
        one.has_messages = bool(whole.messages or one.queued)
        if one is self._open:
            self.turns = whole.turns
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
        if self._open.chat.draft == Draft():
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

    def _write(self, one: _OpenChat, chat: Chat) -> bool:
        """This runs in the store's lane. True if the chat is new there."""
        old_id = one.id
        if one.stored:
            one.stored = self._chats.update(one.stored, chat)
        else:
            one.stored = self._chats.create(chat, temporary=one.temporary)
        return one.id != old_id

    def save(self, one: _OpenChat | None = None) -> None:
        self._saving.stop()
        one = one or self._open
        chat = one.chat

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

    def _act(
        self,
        work: Callable[[int, ReplyOptions], object],
        undo: Callable[[Exception], object] = lambda _: None,
        *,
        anyway: bool = False,
    ) -> None:
        """Save the chat, and then do `work` with its id."""
        one = self._open
        chat = self._open.chat
        options = ReplyOptions(chat.model, anyway)

        def job(_: Task) -> WholeChat:
            self._write(one, chat)
            work(one.id, options)
            return self._chats.whole(one.id)

        def done(whole: WholeChat) -> None:
            one.queued.remove(options.task)
            self._take(one, whole)
            self.list_changed.emit()

        def failed(error: Exception) -> None:
            one.queued.remove(options.task)
            self._notifier.tell(self.explain(error))
            undo(error)
            self.changed.emit()
            self.refresh()

        one.queued.append(options.task)
        self._jobs.run(self, job, done, failed=failed, lane="store")

    def _return_to_draft(self, one: _OpenChat, draft: Draft) -> None:
        since = one.chat.draft
        text = "\n\n".join(filter(None, (draft.text, since.text)))
        one.chat = replace(one.chat, draft=Draft(text).with_attached(draft.attached + since.attached))
        self.save(one)
        self.draft_returned.emit()

    def send(self) -> bool:
        one = self._open
        draft = self._open.chat.draft
        if self.is_busy or not draft.can_be_sent:
            return False

        def send(chat_id: int, options: ReplyOptions) -> None:
            self._responder.send(chat_id, draft, options, from_composer=True)
            assert one.stored
            one.stored = replace(one.stored, draft=Draft())

        self._set(model=self.model)
        self._act(send, lambda _: self._return_to_draft(one, draft))
        one.chat = replace(one.chat, draft=Draft())
        one.has_messages = True
        return True

    def edit(self, message: StoredMessage, text: str, failed: Callable[[], object]) -> None:
        one = self._open
        chat_id = self._open.id

        def undo(error: Exception) -> None:
            if isinstance(error, NoSuchChat):
                self._return_to_draft(one, Draft(text, message.attachments, message.images))
            else:
                failed()

        self._set(model=self.model)
        self._act(lambda _, options: self._responder.edit(chat_id, message, text, options), undo)

    def regenerate(self, message: StoredMessage, model: str = "", *, anyway: bool = False) -> None:
        """Answer a question, or put another answer beside a reply."""
        chat_id = self._open.id
        parent_id = message.id if message.role == "user" else message.parent_id
        self._set(model=model or self.model)
        self._act(lambda _, options: self._responder.answer(chat_id, parent_id, options), anyway=anyway)

    def continue_reply(self, start: StoredMessage) -> None:
        chat_id = self._open.id
        self._set(model=self.model)
        self._act(lambda _, options: self._responder.answer(chat_id, start.parent_id, options, start))

    def step(self, turn: Turn, by: int) -> None:
        if 0 <= (at := turn.versions.index(turn.message.id) + by) < len(turn.versions):
            self._act(lambda chat_id, _: self._chats.select(chat_id, turn.versions[at]))

    def stop(self) -> None:
        for task in self._open.queued:
            task.cancel()
        self._chats.stop(self._open.id)

    def _reply_ended(self, reply: Reply) -> None:
        if reply.error:
            self.errors[reply.id] = reply.error
        if reply.save_error:
            self._notifier.fail(reply.save_error)
        if reply.chat_id == self._open.id:
            self.refresh()
        self.list_changed.emit()
