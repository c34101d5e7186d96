"""One run of a server, from its start to its end, as other threads use it."""

import queue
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
from inglenook.tools.definitions import CallContext, ToolDefinition, ToolOutput
from inglenook.tools.forms import Form, Values
from inglenook.tools.offers import Offer, Taken
from inglenook.tools.server_log import ServerLog
from inglenook.tools.servers import ServerSpec
from inglenook.tools.sign_in import SignIn

if TYPE_CHECKING:
    from inglenook.tools.mcp.session import Session

T = TypeVar("T")
State = Literal["starting", "running", "ended"]
_POLL_S = 0.05
_NOTICED_S = 1
_LISTING_S = 15
_LIMITS_WITH_PROGRESS = 10  # a call that reports progress may take this many times the time limit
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
        sign_in: SignIn | None = None,
    ) -> None:
        """`prepare` fills in the placeholders. It runs on that thread too, since the keyring may ask the user."""
        self.name = name
        self.state: State = "starting"
        self.problem = ""  # why it ended
        self.tools: tuple[ToolDefinition, ...] = ()
        self.log = ServerLog()
        self.spec: ServerSpec | None = None  # with its placeholders filled in
        self.never_answered = False  # it took all the time that a start may take
        self.is_signing_in = bool(sign_in and sign_in.open_browser)
        self._sign_in = sign_in
        self._forms = queue.SimpleQueue[Form]()
        self._changed = changed
        self._session: Session | None = None
        self._calls: set[object] = set()  # one for each request under way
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
            from inglenook.tools.mcp.session import Session

            began = time.monotonic()
            has_key = any(name.lower() == "authorization" for name in self.spec.headers)
            sign_in = self._sign_in if self.spec.url and not has_key else None
            self._session = Session(self.name, self.spec, network, self.log, sign_in, self._hear_form)
            problem = "" if self._closing.done() else self._session.run(timeout_s, self._opened, self._closing)
            self.never_answered = self.state == "starting" and time.monotonic() - began >= timeout_s
            if problem and self.spec.command and (words := self.log.last_words):
                problem = joined(" ", (problem, tr("It last said: {words}", words=words)))
        except UserError as error:
            problem = str(error)
        finally:
            self._end(tr_stored(self.log.redacted(problem)))  # redacting leaves plain English

    def _hear_form(self, form: Form) -> None:
        """MCP does not always say which call a question belongs to. With several under way, none is asked."""
        if len(self._calls) == 1:
            self._forms.put(form)
        else:
            form.answer(None)

    @property
    def wants_sign_in(self) -> bool:
        return bool(self._session and self._session.wants_sign_in)

    @property
    def has_offers(self) -> bool:
        return bool(self._session and self._session.has_offers)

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

    def _ask(
        self,
        start: Callable[["Session"], Future[T]],
        is_late: Callable[[], str],
        task: Task,
        fill_in: Callable[[Form], object] = lambda _: None,
    ) -> T:
        """A server that does not answer is ended, since it may be stuck for good."""
        self.wait_until_running(task)
        assert self._session
        future = Future[T]()
        self._calls.add(call := object())
        try:
            future = start(self._session)
            while self.state == "running" and not wait([future], _POLL_S).done:
                task.check()
                with suppress(queue.Empty):
                    form = self._forms.get_nowait()
                    try:
                        fill_in(form)
                    finally:
                        form.answer(None)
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
            self._calls.discard(call)
            with suppress(RuntimeError):  # the session's event loop has closed
                future.cancel()

    def _fetch(self, start: Callable[["Session"], Future[T]], limit_s: float, task: Task) -> T:
        self.wait_until_running(task)
        began = time.monotonic()

        def is_late() -> str:
            waited_s = time.monotonic() - began
            if waited_s > _NOTICED_S:
                task.report(tr("Waiting for the tool server “{server}”", server=self.name))
            return tr("It no longer answers.") if waited_s > limit_s else ""

        return self._ask(start, is_late, task)

    def refresh(self, task: Task) -> None:
        """List the tools again. A server that is busy with a call is left alone, since many do one thing at a time."""
        if self._calls:
            return
        tools = tuple(self._fetch(lambda session: session.list_tools(), _LISTING_S, task))
        if tools != self.tools:
            self.tools = tools
            self._changed()

    def offers(self, timeout_s: float, task: Task) -> list[Offer]:
        return self._fetch(lambda session: session.list_offers(), timeout_s, task)

    def take(self, offer: Offer, values: Values, timeout_s: float, task: Task) -> Taken:
        taken = self._fetch(lambda session: session.take(offer, values), timeout_s, task)
        if isinstance(taken, UserError):
            raise UserError(self.log.redacted(str(taken)))
        return taken

    def call(self, name: str, arguments: dict[str, Any], timeout_s: float, context: CallContext) -> ToolOutput:
        """The time limit starts again whenever the server reports progress, and when the user has answered it."""
        began = heard_at = time.monotonic()

        def moved() -> None:
            nonlocal heard_at
            heard_at = time.monotonic()

        def fill_in(form: Form) -> None:
            nonlocal began, heard_at
            form.answer(context.fill_in(form))
            began = heard_at = time.monotonic()

        def is_late() -> str:
            limits = (heard_at, timeout_s), (began, _LIMITS_WITH_PROGRESS * timeout_s)
            if not (passed := [limit_s for since, limit_s in limits if time.monotonic() - since >= limit_s]):
                return ""
            return tr(
                "It gave no answer within {seconds} s, so it was stopped. The Tools page has the time limit.",
                seconds=number_text(passed[0], None, grouped=False),
            )

        output = self._ask(lambda session: session.call(name, arguments, moved), is_late, context.task, fill_in)
        return replace(output, text=self.log.redacted(output.text)) if output.is_error else output
