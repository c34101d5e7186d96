"""One run of a server, from its start to its end, as other threads use it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.stored_text import tr_stored
from inglenook.base.tasks import Task
from inglenook.base.units import number_text
from inglenook.config.network import Network
from inglenook.tools.definitions import ToolDefinition, ToolOutput
from inglenook.tools.server_log import ServerLog
from inglenook.tools.servers import ServerSpec

if TYPE_CHECKING:
    from inglenook.tools.mcp_client import Session

T = TypeVar("T")
State = Literal["starting", "running", "ended"]
_POLL_S = 0.05
_NOTICED_S = 1
_LISTING_S = 15
_ENDING_S = 10  # the SDK closes a server's input, and kills it within six seconds


_STOPPED = tr("It was stopped.")


class ServerFailed(UserError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(joined(" ", (tr("The tool server “{name}” is not working.", name=name), problem)))


class ServerConnection:
    """It starts at once, on a thread of its own. Its attributes may be read from any thread."""

    def __init__(
        self,
        name: str,
        prepare: Callable[[ServerLog], ServerSpec],
        network: Network,
        timeout_s: float,
        changed: Callable[[], None],
    ) -> None:
        """`prepare` fills in the placeholders. It runs on that thread too, since the keyring may ask the user."""
        self.name = name
        self.state: State = "starting"
        self.problem = ""  # why it ended
        self.tools: tuple[ToolDefinition, ...] = ()
        self.log = ServerLog()
        self.spec: ServerSpec | None = None  # with its placeholders filled in
        self.never_answered = False  # it took all the time that a start may take
        self._changed = changed
        self._session: Session | None = None
        self._calls: set[Future[Any]] = set()
        self._closing = Future[None]()
        self._started_or_ended = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(prepare, network, timeout_s), name="tools", daemon=True)
        self._thread.start()

    def _run(self, prepare: Callable[[ServerLog], ServerSpec], network: Network, timeout_s: float) -> None:
        problem: str = tr("Inglenook hit a fault of its own. The log has the details.")
        try:
            self.spec = prepare(self.log)
            if self.spec.url:
                network.permit(self.spec.host)
            from inglenook.tools.mcp_client import Session

            began = time.monotonic()
            self._session = Session(self.name, self.spec, network, self.log)
            problem = "" if self._closing.done() else self._session.run(timeout_s, self._opened, self._closing)
            self.never_answered = self.state == "starting" and time.monotonic() - began >= timeout_s
            if problem and self.spec.command and (words := self.log.last_words):
                problem = joined(" ", (problem, tr("It last said: {words}", words=words)))
        except UserError as error:
            problem = str(error)
        finally:
            self._end(tr_stored(self.log.redacted(problem)))  # redacting leaves plain English

    def _opened(self, tools: list[ToolDefinition]) -> None:
        self.tools = tuple(tools)
        if self.state == "starting":
            self.state = "running"
        self._started_or_ended.set()
        self._changed()

    def _end(self, problem: str) -> None:
        self.problem = self.problem or problem
        self.state = "ended"
        self._started_or_ended.set()
        self._changed()

    def close(self, problem: str = _STOPPED) -> None:
        """End the server, without waiting for it."""
        self._end(problem)
        with suppress(InvalidStateError):
            self._closing.set_result(None)

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def join(self) -> None:
        self._thread.join(_ENDING_S)

    def wait_until_running(self, task: Task) -> None:
        while not self._started_or_ended.wait(_POLL_S):
            task.report(tr("Starting the tool server “{server}”", server=self.name))
            task.check()
        if self.state != "running":
            raise ServerFailed(self.name, self.problem)

    def _ask(self, start: Callable[["Session"], Future[T]], is_late: Callable[[], str], task: Task) -> T:
        """A server that does not answer is ended, since it may be stuck for good."""
        self.wait_until_running(task)
        assert self._session
        future = Future[T]()
        try:
            future = start(self._session)
            self._calls.add(future)
            while self.state == "running" and not wait([future], _POLL_S).done:
                task.check()
                if problem := is_late():
                    self.close(problem)
            return future.result(0)
        except Cancelled:
            raise
        except Exception:
            # The session's own thread knows the cause, once it has wound up.
            if self.state == "running":
                self._thread.join(_ENDING_S / 3)
            self.close(tr("It gave an answer that cannot be used."))
            raise ServerFailed(self.name, self.problem) from None
        finally:
            self._calls.discard(future)
            with suppress(RuntimeError):  # the session's event loop has closed
                future.cancel()

    def refresh(self, task: Task) -> None:
        """List the tools again. A server that is busy with a call is left alone, since many do one thing at a time."""
        if self._calls:
            return
        began = time.monotonic()

        def is_late() -> str:
            waited_s = time.monotonic() - began
            if waited_s > _NOTICED_S:
                task.report(tr("Waiting for the tool server “{server}”", server=self.name))
            return tr("It no longer answers.") if waited_s > _LISTING_S else ""

        tools = tuple(self._ask(lambda session: session.list_tools(), is_late, task))
        if tools != self.tools:
            self.tools = tools
            self._changed()

    def call(self, name: str, arguments: dict[str, Any], timeout_s: float, task: Task) -> ToolOutput:
        """The time limit starts again whenever the server reports progress."""
        heard_at = time.monotonic()

        def moved() -> None:
            nonlocal heard_at
            heard_at = time.monotonic()

        def is_late() -> str:
            if time.monotonic() - heard_at < timeout_s:
                return ""
            return tr(
                "It gave no answer within {seconds} s, so it was stopped. The Tools page has the time limit.",
                seconds=number_text(timeout_s, None, grouped=False),
            )

        output = self._ask(lambda session: session.call(name, arguments, moved), is_late, task)
        return replace(output, text=self.log.redacted(output.text)) if output.is_error else output
