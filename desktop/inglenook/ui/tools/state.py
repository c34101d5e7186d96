"""The tool servers, for the window's thread."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from inglenook.app.tools.built_in.folder import FolderTools
from inglenook.app.tools.built_in.web import Web
from inglenook.app.tools.service import ServerStatus, ToolService
from inglenook.app.tools.sizes import ToolSizes
from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.chats.tree import Draft
from inglenook.conversation.parts import Attachment
from inglenook.tools.approval import Question, visible
from inglenook.tools.definitions import SWITCHES, ToolDefinition
from inglenook.tools.forms import Form
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier

STATE_TEXTS = {
    "off": tr("Off"),
    "waiting": tr("On"),
    "starting": tr("Starting…"),
    "running": tr("Running"),
    "failed": tr("Not working"),
    "offline": tr("Offline"),
    "signed_out": tr("Not signed in"),
    "signing_in": tr("Waiting for the browser…"),
}


@dataclass(frozen=True)
class Selection:
    """The tools of a chat or of a project."""

    get: Callable[[], tuple[str, ...]]
    set: Callable[[tuple[str, ...]], None]
    is_of_open_chat: bool


class ToolsState(QObject):
    """It reads nothing and starts nothing until `wake`, so it costs the window's start no time."""

    changed = Signal()

    def __init__(
        self,
        service: ToolService,
        sizes: ToolSizes,
        web: Web,
        folder_tools: FolderTools,
        session: ChatSession,
        jobs: Jobs,
    ) -> None:
        super().__init__(jobs)
        self.service = service
        self.web = web
        self.folder_tools = folder_tools
        self._sizes = sizes
        self._session = session
        self.jobs = jobs
        self._is_awake = False
        self.statuses: list[ServerStatus] | None = None  # None until they have been read
        self._tokens: dict[str, int] = {}  # by each tool's path
        service.changed.subscribe(lambda _: jobs.post(self._refresh) if self._is_awake else None)

    def wake(self) -> None:
        """Read the servers, and start those that are on, so that their tools can be listed."""

        def wake(_: Task) -> None:
            self.service.read()
            self._is_awake = True
            self.service.start(status.name for status in self.service.statuses())

        self.jobs.run(self, wake)

    def run(self, work: Callable[[], object]) -> None:
        self.jobs.run(self, lambda _: work())

    def _refresh(self) -> None:
        statuses = self.service.statuses()
        tools = [tool for status in statuses for tool in status.tools]
        tools += (tool for name in SWITCHES for tool in self.service.built_in_tools(name))
        model = self._session.model

        def take(counts: list[int]) -> None:
            tokens = {tool.path: count for tool, count in zip(tools, counts, strict=True)}
            if tokens != self._tokens:
                self._tokens = tokens
                self.changed.emit()

        self.jobs.run(self, lambda _: self._sizes.tokens_of(tools, model), take, replaces="tokens")
        if statuses != self.statuses:
            self.statuses = statuses
            self.changed.emit()

    def tokens_of(self, tools: Iterable[ToolDefinition]) -> int:
        """What their definitions take of the context. It is 0 until they have been counted."""
        return sum(self._tokens.get(tool.path, 0) for tool in tools)

    def cost_text(self, tools: Iterable[ToolDefinition]) -> str:
        tokens = self.tokens_of(tools)
        return tr_plural("about {count} token", "about {count} tokens", tokens) if tokens else ""

    def summary(self, tools: tuple[ToolDefinition, ...]) -> str:
        return dotted(tr_plural("{count} tool", "{count} tools", len(tools)), self.cost_text(tools))

    @property
    def choice(self) -> tuple[str, ...]:
        """The open chat's."""
        return self._session.chat.options.tools

    def choose(self, choice: tuple[str, ...]) -> None:
        self._session.set_options(replace(self._session.chat.options, tools=choice))

    @property
    def folder(self) -> str:
        return self._session.chat.options.folder

    def use_folder(self, folder: str) -> None:
        self._session.set_options(replace(self._session.chat.options, folder=folder))

    def add_to_draft(self, text: str, attached: list[Attachment]) -> None:
        self._session.add_to_draft(Draft(text).with_attached(attached))


def announce_questions(
    service: ToolService,
    session: ChatSession,
    is_in_view: Callable[[], bool],
    show_chat: Callable[[], object],
    jobs: Jobs,
    notifier: Notifier,
) -> None:
    """A reply waits for its answer however long it takes, so the user is told if they are looking elsewhere."""

    def announce(chat_id: int, question: Question | Form) -> None:
        def show() -> None:
            if session.chat.id != chat_id:
                session.open(chat_id)
            show_chat()

        if question.is_open and not (session.chat.id == chat_id and is_in_view()):
            if isinstance(question, Form):
                text = tr("A reply is waiting: {server} has a question.", server=question.server)
            else:
                text = tr("A reply is waiting: may it run {name}?", name=visible(question.tool.name[:60]))
            notifier.tell(text, tr("Show"), show, seconds=20)

    service.asked.subscribe(lambda asked: jobs.post(lambda: announce(*asked)))
