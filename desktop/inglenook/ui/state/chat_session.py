"""What the user does in the open chat: sending, stopping, editing, comparing, deleting and forking."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace

from PySide6.QtCore import Signal

from inglenook.app.chat.comparison import Comparer
from inglenook.app.chat.reply import Reply, ReplyOptions
from inglenook.app.chat.responder import Responder
from inglenook.app.chat.service import UNDO_S, ChatService
from inglenook.app.runtime.resolver import Resolver
from inglenook.base.errors import UserError, explain
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.language import window_language
from inglenook.base.tasks import Task
from inglenook.chats.removals import Cut
from inglenook.chats.store import NoSuchChat
from inglenook.chats.tree import HEARD, Chat, Draft, StoredMessage, Summary, Turn, WholeChat
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.readings import Method
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.open_chat import ChatKeeper, OpenChat, merged_drafts
from inglenook.ui.state.settings import SettingsState


class ChatSession(ChatKeeper):
    draft_returned = Signal()
    ended_out_of_sight = Signal(object)  # a reply in another chat than the open one

    def __init__(
        self,
        chats: ChatService,
        responder: Responder,
        comparer: Comparer,
        resolver: Resolver,
        settings: SettingsState,
        jobs: Jobs,
        notifier: Notifier,
    ) -> None:
        super().__init__(chats, settings, jobs, notifier)
        self._responder = responder
        self._comparer = comparer
        self._resolver = resolver
        self._stopped: set[object] = set()  # the replies and queued tasks that Stop has been pressed for
        self.thinks_aloud: bool | None = None  # during a spoken conversation, it stands in for the thinking switch
        self.errors: dict[int, Exception] = {}  # by reply
        self._just_ended: deque[Reply] = deque(maxlen=2)
        responder.reply_ended.subscribe(self._just_ended.append)
        responder.reply_ended.subscribe(lambda reply: jobs.post(lambda: self._reply_ended(reply)))

    @property
    def reply(self) -> Reply | None:
        return self._chats.reply_in(self._open.id)

    @property
    def replies(self) -> list[Reply]:
        """Those that are being written in this chat: two, in a comparison."""
        return self._chats.running_in(self._open.id)

    def reply_of(self, message_id: int) -> Reply | None:
        """Return a reply of this chat that is being written, or whose end `turns` does not show yet."""
        return next((one for one in (*self.replies, *self._just_ended) if one.id == message_id), None)

    @property
    def live_message_ids(self) -> set[int]:
        return {reply.id for reply in self._chats.replies() if not reply.ended.is_set()}

    def _is_busy(self, one: OpenChat) -> bool:
        return bool(one.queued or self._chats.reply_in(one.id))

    @property
    def is_busy(self) -> bool:
        return self._is_busy(self._open)

    @property
    def is_stopping(self) -> bool:
        return self.is_busy and self._stopped.issuperset((*self._open.queued, *self.replies))

    @property
    def waiting(self) -> Draft | None:
        """The message that will be sent when the reply ends."""
        return self._open.waiting

    @property
    def model(self) -> str:
        return self._resolver.model_for_chat(self._open.chat.model)

    @property
    def rival(self) -> str:
        """The model that answers beside the chat's own, if two are being compared."""
        return "" if self._open.rival == self.model else self._open.rival

    def use_collection(self, name: str) -> None:
        options = self.chat.options
        self.set_options(replace(options, documents=tuple(dict.fromkeys((*options.documents, name)))))

    def set_rival(self, name: str) -> None:
        self._open.rival = name
        self.changed.emit()

    @property
    def instructed_chat(self) -> Chat:
        """The chat with the system prompt that its next reply will get."""
        return replace(self.chat, options=self.options_for(self.model))

    def options_for(self, model: str) -> ChatOptions:
        return self._chats.options_for(self.chat, model, self._spoken_options)

    @property
    def _spoken_options(self) -> ChatOptions | None:
        return None if self.thinks_aloud is None else replace(self.chat.options, thinking=self.thinks_aloud)

    def set_spoken(self, is_spoken: bool, *, thinks: bool = False) -> None:
        """Thinking would be a long silence, so a spoken conversation has none unless the user asks for it."""
        self.thinks_aloud = thinks if is_spoken else None
        self.typed.emit()

    def heard_keeper(self, message_id: int) -> Callable[[int], None]:
        """Return a function that stores how much of a reply was heard. It waits for the disk."""
        store = self._chats.store_of(self._open.id)
        return lambda characters: store.add_stats(message_id, {HEARD: characters})

    def _act(
        self,
        work: Callable[[int, ReplyOptions], object],
        undo: Callable[[Exception], object] = lambda _: None,
        *,
        one: OpenChat | None = None,
        anyway: bool = False,
    ) -> None:
        """Save the chat, and then do `work` with its id."""
        one = one or self._open
        chat = one.to_store
        spoken = self._spoken_options if one is self._open else None
        options = ReplyOptions(chat.model, anyway, spoken, asks_before_sending=True, offers_choices=True)

        def job(_: Task) -> WholeChat:
            self._write(one, chat)
            work(one.id, options)
            return self._chats.whole(one.id)

        def end() -> None:
            one.queued.remove(options.task)
            if options.task in self._stopped:
                self._stopped.remove(options.task)
                self._stopped.update(self._chats.running_in(one.id))

        def done(whole: WholeChat) -> None:
            end()
            self._take(one, whole)
            self.list_changed.emit()
            self._send_waiting()

        def failed(error: Exception) -> None:
            end()
            self._notifier.tell(explain(error))
            self.take_back_waiting(one)
            undo(error)
            self.changed.emit()
            self.refresh()

        one.queued.append(options.task)
        self._jobs.run(self, job, done, failed=failed, lane="store")

    def add_to_draft(self, addition: Draft) -> None:
        self.set_draft(merged_drafts(self.chat.draft, addition))
        self.draft_returned.emit()

    def _return_to_draft(self, one: OpenChat, draft: Draft) -> None:
        one.chat = replace(one.chat, draft=merged_drafts(draft, one.chat.draft))
        self.save(one)
        self.draft_returned.emit()

    def send(self) -> bool:
        """While a reply is being written, the message waits for its end."""
        one = self._open
        draft = one.chat.draft
        if not draft.can_be_sent:
            return False
        one.chat = replace(one.chat, model=self.model, draft=Draft())
        one.waiting = merged_drafts(one.waiting, draft) if one.waiting else draft
        one.has_messages = True
        self._with_waiting.add(one)
        self._send_waiting()
        if one.waiting:
            self.save(one)
        return True

    def _send_waiting(self) -> None:
        for one in [one for one in self._with_waiting if not self._is_busy(one)]:
            self._with_waiting.remove(one)
            self._send(one)

    def _send(self, one: OpenChat) -> None:
        draft = one.waiting
        rival = "" if one.rival == one.chat.model else one.rival
        assert draft

        def send(chat_id: int, options: ReplyOptions) -> None:
            if rival:
                question = self._responder.add_question(chat_id, draft, from_composer=True)
                self._comparer.compare(chat_id, question.id, options, rival)
            else:
                self._responder.send(chat_id, draft, options, from_composer=True)
            assert one.stored
            one.stored = replace(one.stored, draft=Draft())

        self._act(send, lambda _: self._return_to_draft(one, draft), one=one)
        one.waiting = None
        if one.chat.draft != Draft():
            self.save(one)  # sending clears the stored draft, and more has been typed since
        self.typed.emit()

    def take_back_waiting(self, one: OpenChat | None = None) -> None:
        one = one or self._open
        if draft := one.waiting:
            one.waiting = None
            self._with_waiting.discard(one)
            self._return_to_draft(one, draft)

    def take_back_from(self, chat_ids: Collection[int]) -> None:
        """A chat that is put away sends nothing more."""
        for one in [one for one in self._with_waiting if one.id in chat_ids]:
            self.take_back_waiting(one)

    def edit(self, message: StoredMessage, draft: Draft, failed: Callable[[], object]) -> None:
        """Of a reply, only the text can be changed."""
        one = self._open
        chat_id = one.id
        is_question = message.role == "user"
        rival = self.rival if is_question else ""
        edited = replace(message, parts=draft.parts) if is_question else message

        def work(_: int, options: ReplyOptions) -> None:
            if rival:
                self._comparer.compare(chat_id, self._responder.add_version(chat_id, edited).id, options, rival)
            else:
                self._responder.edit(chat_id, edited, draft.text, options)

        def undo(error: Exception) -> None:
            if isinstance(error, NoSuchChat):
                self._return_to_draft(one, draft)
            else:
                failed()

        self._set(model=self.model)
        self._act(work, undo)

    def regenerate(self, message: StoredMessage, model: str = "", *, anyway: bool = False) -> None:
        """Answer a question, or put another answer beside a reply. A `model` that is named answers alone."""
        chat_id = self._open.id
        rival = "" if model else self.rival
        parent_id = message.id if message.role == "user" else message.parent_id

        def work(_: int, options: ReplyOptions) -> None:
            if rival:
                self._comparer.compare(chat_id, parent_id, options, rival)
            else:
                self._responder.answer(chat_id, parent_id, options)

        self._set(model=model or self.model)
        self._act(work, anyway=anyway)

    def read_again(self, reply: StoredMessage, method: Method) -> None:
        """Put another answer beside a reply, for which the chat's files are read in this way."""
        self._set(model=self.model)
        self._act(
            lambda chat_id, options: self._responder.answer(chat_id, reply.parent_id, replace(options, method=method))
        )

    def continue_reply(self, start: StoredMessage) -> None:
        chat_id = self._open.id
        self._set(model=self.model)
        self._act(lambda _, options: self._responder.answer(chat_id, start.parent_id, options, start))

    def step(self, turn: Turn, by: int) -> None:
        if 0 <= (at := turn.versions.index(turn.message.id) + by) < len(turn.versions):
            self._act(lambda chat_id, _: self._chats.select(chat_id, turn.versions[at]))

    def go_on_from(self, answer: StoredMessage) -> None:
        """End a comparison: the chat continues from this answer, with its model."""
        self._open.rival = ""
        self._set(model=answer.model)
        self._act(lambda chat_id, _: self._chats.select(chat_id, answer.id))

    def delete_message(self, message: StoredMessage) -> None:
        def changed() -> None:
            self.refresh()
            self.list_changed.emit()

        def restore(cut: Cut) -> None:
            self._jobs.run(self, lambda _: self._chats.restore_message(cut), lambda _: changed(), lane="store")

        def deleted(cut: Cut) -> None:
            changed()
            more = len(cut.messages) - 1
            text = tr_plural(
                "The message was deleted, with {count} message below it.",
                "The message was deleted, with {count} messages below it.",
                more,
            )
            if cut.messages:
                self._notifier.offer_undo(
                    text if more else tr("The message was deleted."), lambda: restore(cut), UNDO_S
                )

        chat_id = self._open.id
        self._jobs.run(self, lambda _: self._chats.delete_message(chat_id, message.id), deleted, lane="store")

    def pin(self, message: StoredMessage) -> None:
        """Pin a message, or unpin it."""
        self._act(lambda chat_id, _: self._chats.store_of(chat_id).pin_message(message.id, pinned=not message.pinned))

    def edit_summary(self, message: StoredMessage, summary: Summary) -> None:
        def edit(chat_id: int, _: ReplyOptions) -> None:
            if not self._chats.store_of(chat_id).edit_summary(chat_id, message.id, summary):
                raise UserError(tr("That summary has gone with a deleted message. Your text is in the message box."))

        one = self._open
        typed = Draft("\n".join((summary.text, *summary.instructions)))
        self._act(edit, lambda _: self._return_to_draft(one, typed))

    def answer_now(self) -> None:
        for reply in self.replies:
            reply.answer_now()

    def take_change_of(self, chat_id: int) -> None:
        if chat_id == self._open.id:
            self.refresh()
        self.list_changed.emit()

    def fork(self, message: StoredMessage) -> None:
        def forked(chat: Chat) -> None:
            self.open(chat.id)
            self.list_changed.emit()

        chat_id = self._open.id
        self.save()
        self._jobs.run(self, lambda _: self._chats.fork(chat_id, message.id, window_language()), forked, lane="store")

    def stop(self) -> None:
        self._stopped.update(self._open.queued, self.replies)
        for task in self._open.queued:
            task.cancel()
        self._chats.stop(self._open.id)
        self.changed.emit()

    def _reply_ended(self, reply: Reply) -> None:
        self._stopped.discard(reply)
        if reply.error:
            self.errors[reply.id] = reply.error
        if reply.save_error:
            self._notifier.fail(reply.save_error)
        if reply.chat_id != self._open.id:
            self.ended_out_of_sight.emit(reply)
        self.take_change_of(reply.chat_id)
        self._send_waiting()
