"""Every chat and project, and what can be done to several at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.app.chat.reply import Reply
from inglenook.app.chat.service import UNDO_S, ChatService
from inglenook.base.i18n import MessageEnum, tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.chats.store import ChatMatch
from inglenook.chats.tree import ChatSummary, Project
from inglenook.config.settings import LeftWindow
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier

T = TypeVar("T")
_POLL_MS = 500


class Mark(MessageEnum):
    """What the list says beside a chat."""

    ANSWERING = tr("answering…")
    WAITING = tr("waits for you")
    ANSWERED = tr("new reply")
    FAILED = tr("failed")


def _chat_to_resume(summaries: list[ChatSummary], left: LeftWindow) -> int:
    """A chat that was written in after the window last closed, as before a crash, comes before the one left open."""
    later = [one for one in summaries if one.updated > left.closed_at and not one.archived]
    if later:
        return max(later, key=lambda one: one.updated).id
    return next((one.id for one in summaries if one.id == left.chat_id), 0)


class ChatIndex(QObject):
    changed = Signal()

    def __init__(
        self, chats: ChatService, session: ChatSession, left: LeftWindow, jobs: Jobs, notifier: Notifier
    ) -> None:
        super().__init__(jobs)
        self._left = left
        self._chats = chats
        self._session = session
        self._jobs = jobs
        self._notifier = notifier
        self.summaries: list[ChatSummary] | None = None  # None until they have been read
        self.projects: list[Project] = []
        self.marks: dict[int, Mark] = {}  # by chat
        self._unseen: dict[int, Mark] = {}  # of the chats that have not been opened since their reply ended
        self._polling = QTimer(self, singleShot=True, interval=_POLL_MS)
        self._polling.timeout.connect(self._announce_marks)
        session.list_changed.connect(self.refresh)
        session.ended_out_of_sight.connect(self._note_unseen)
        session.opened.connect(self._announce_marks)

    def _note_unseen(self, reply: Reply) -> None:
        if reply.message.status != "stopped":
            self._unseen[reply.chat_id] = Mark.FAILED if reply.message.status == "failed" else Mark.ANSWERED

    def note_seen(self, chat_id: int) -> None:
        """The chat is on show in another window."""
        self._unseen.pop(chat_id, None)

    def _read_marks(self) -> None:
        """A reply tells nobody when it begins or ceases to wait, so it is polled while it runs."""
        self._unseen.pop(self._session.chat.id, None)
        running = [reply for reply in self._chats.replies() if not reply.ended.is_set()]
        waiting = {reply.chat_id: Mark.WAITING for reply in running if reply.waits_for_user}
        self.marks = self._unseen | {reply.chat_id: Mark.ANSWERING for reply in running} | waiting
        if running:
            self._polling.start()

    def _announce_marks(self) -> None:
        before = self.marks
        self._read_marks()
        if self.marks != before:
            self.changed.emit()

    def summary(self, chat_id: int) -> ChatSummary | None:
        return next((one for one in self.summaries or () if one.id == chat_id), None)

    def project(self, uid: str) -> Project | None:
        return next((one for one in self.projects if one.uid == uid), None)

    def refresh(self) -> None:
        def read(_: Task) -> tuple[list[ChatSummary], list[Project]]:
            return self._chats.summaries(), self._chats.projects.listed()

        # Not in the store's lane, where a long list would hold up a message that is being sent.
        self._jobs.run(self, read, lambda found: self._take(*found), replaces="list")

    def _take(self, summaries: list[ChatSummary], projects: list[Project]) -> None:
        if self.summaries is None and (chat_id := _chat_to_resume(summaries, self._left)):
            self._session.open(chat_id, only_if_blank=True)
        self.summaries = summaries
        self.projects = projects
        self._session.follow_projects(projects)
        self._read_marks()
        self.changed.emit()

    def search(self, text: str, found: Callable[[list[ChatMatch]], object]) -> None:
        self._jobs.run(self, lambda _: self._chats.search(text), found, replaces="search")

    def _do(self, work: Callable[[], T], then: Callable[[T], object] = lambda _: None) -> None:
        def done(result: T) -> None:
            self.refresh()
            self._session.refresh()
            then(result)

        self._session.save()  # first, since the work may change the open chat's options
        self._jobs.run(self, lambda _: work(), done, lane="store")

    def rename(self, chat_id: int, title: str) -> None:
        self._do(lambda: self._chats.change(chat_id, title=title))

    def mark(self, chat_ids: Sequence[int], **fields: bool) -> None:
        self._do(lambda: self._chats.mark(chat_ids, **fields))

    def _title_of(self, chat_id: int) -> str:
        chat = self.summary(chat_id)
        return chat.title if chat else ""

    def _put_away(self, ids: Sequence[int], text: str, do: Callable[[], object], undo: Callable[[], object]) -> None:
        def bring_back() -> None:
            self._do(undo)
            self._session.open(open_id if open_id in ids else ids[0], only_if_blank=True)

        open_id = self._session.chat.id
        self._session.take_back_from(ids)
        if open_id in ids:
            self._session.new()
        self._do(do, lambda _: self._notifier.offer_undo(text, bring_back, UNDO_S))

    def delete(self, ids: Sequence[int]) -> None:
        if len(ids) > 1:
            text = tr_plural("{count} chat was deleted.", "{count} chats were deleted.", len(ids))
        elif title := self._title_of(ids[0]):
            text = tr("“{title}” was deleted.", title=title)
        else:
            text = tr("The chat was deleted.")
        self._put_away(ids, text, partial(self._chats.delete, *ids), partial(self._chats.restore, *ids))

    def archive(self, ids: Sequence[int]) -> None:
        if len(ids) > 1:
            text = tr_plural("{count} chat was archived.", "{count} chats were archived.", len(ids))
        elif title := self._title_of(ids[0]):
            text = tr("“{title}” was archived.", title=title)
        else:
            text = tr("The chat was archived.")
        mark = partial(self._chats.mark, ids)
        self._put_away(ids, text, partial(mark, archived=True), partial(mark, archived=False))

    def move(self, chat_ids: Sequence[int], project: Project | None) -> None:
        self._do(lambda: self._chats.projects.move(chat_ids, project))

    def save_project(self, project: Project, saved: Callable[[Project], object]) -> None:
        self._do(lambda: self._chats.projects.save(project), saved)

    def delete_project(self, project: Project) -> None:
        def deleted(chat_ids: list[int]) -> None:
            if chat_ids:
                text = tr("The project “{name}” was deleted. Its chats are kept.", name=project.name)
            else:
                text = tr("The project “{name}” was deleted.", name=project.name)
            undo = lambda: self._do(lambda: self._chats.projects.restore(project, chat_ids))  # noqa: E731
            self._notifier.offer_undo(text, undo, UNDO_S)

        self._do(lambda: self._chats.delete_project(project), deleted)
