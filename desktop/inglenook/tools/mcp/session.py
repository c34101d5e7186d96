"""A session with a server."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.uri_template import UriTemplate
from pydantic import ValidationError

from inglenook import __version__
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.config.network import Network
from inglenook.tools.definitions import ToolDefinition, ToolOutput
from inglenook.tools.forms import Form, Values, fields_of
from inglenook.tools.launch import launch_spec
from inglenook.tools.mcp import contents, oauth
from inglenook.tools.offers import Offer, Taken
from inglenook.tools.server_log import ServerLog
from inglenook.tools.servers import ServerSpec
from inglenook.tools.sign_in import SignIn

MAX_TOOLS = 1000
_MAX_EVENT_BYTES = 64 * MIB
_CONNECT_S = 20
_POLL_S = 0.05
_QUESTION_CHARACTERS = 2000
_KEY_REFUSED = (401, 403)

# The SDK logs what a server sent, which may quote a chat, and the addresses that it posts to, which may hold a key.
for _name in ("mcp", "client"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Disconnected(Exception):
    """The session is over, so the server has to be started again."""


async def _with_usable_tools(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
    result = await send(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        return result | {"tools": list(filter(None, map(contents.usable_tool, result["tools"])))}
    return result


async def _all_pages[P: types.PaginatedResult](fetch: Callable[..., Awaitable[P]]) -> AsyncIterator[P]:
    """An empty cursor is a cursor too. One that comes round again ends the list."""
    seen: set[str | None] = set()
    cursor = None
    while cursor not in seen and len(seen) < MAX_TOOLS:
        seen.add(cursor)
        yield (page := await fetch(cursor=cursor))
        cursor = page.next_cursor


def _first_cause(error: BaseException) -> BaseException:
    while True:
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif isinstance(error, ConnectionClosedError) and error.__cause__:
            error = error.__cause__
        else:
            return error


class Session:
    """`run` holds it open on the calling thread. Other threads use its other methods meanwhile.

    The server gets no roots or sampling from us, so it can ask nothing of the model.
    """

    def __init__(
        self,
        name: str,
        spec: ServerSpec,
        network: Network,
        log: ServerLog,
        sign_in: SignIn | None,
        ask: Callable[[Form], None],
    ) -> None:
        """`ask` passes on a question for the user, and must see that it gets an answer."""
        self._sign_in = sign_in
        self._ask = ask
        self._is_open = False
        self.wants_sign_in = False
        self.has_offers = False
        self._name = name
        self._spec = spec
        self._network = network
        self._log = log
        self._http_status = 0  # of the latest answer

    def run(self, timeout_s: float, opened: Callable[[list[ToolDefinition]], None], closing: Future[None]) -> str:
        """Return why the session ended, unless `closing` ended it."""
        if self._sign_in and self._sign_in.open_browser:
            timeout_s += oauth.SIGN_IN_S
        # Some programs end at a first message that they do not know. They get the older handshake.
        for mode in ("auto", "legacy"):
            try:
                return asyncio.run(self._hold_open(mode, timeout_s, opened, closing))
            except Exception as error:
                cause = _first_cause(error)
            if self._is_open or self._spec.url or not isinstance(cause, ConnectionClosedError):
                break
        return self._problem(cause)

    async def _hold_open(
        self, mode: str, timeout_s: float, opened: Callable[[list[ToolDefinition]], None], closing: Future[None]
    ) -> str:
        self._loop = asyncio.get_running_loop()
        self._ended = anyio.Event()
        with anyio.CancelScope(deadline=anyio.current_time() + timeout_s) as scope:
            asyncio.wrap_future(closing).add_done_callback(lambda _: scope.cancel())
            async with Client(
                self._transport(),
                mode=mode,
                client_info=types.Implementation(name="Inglenook", version=__version__),
                message_handler=self._hear,
                elicitation_callback=self._elicit,
                elicitation_capabilities=types.ElicitationCapability(),  # forms, and no addresses to visit
                middleware=[_with_usable_tools],
                validate_tool_results=False,
                cache=None,
            ) as self._client:
                tools = await self._list_tools()
                scope.deadline = math.inf
                capabilities = self._client.server_capabilities
                self.has_offers = capabilities.prompts is not None or capabilities.resources is not None
                self._is_open = True
                opened(tools)
                await self._ended.wait()
            return self._problem(Disconnected())
        if closing.done():
            return ""
        raise TimeoutError

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        if not isinstance(params, types.ElicitRequestFormParams):
            return types.ElicitResult(action="decline")
        form = Form(self._name, params.message[:_QUESTION_CHARACTERS], fields_of(params.requested_schema))
        self._ask(form)
        try:
            while form.is_open:
                await anyio.sleep(_POLL_S)
        finally:
            form.answer(None)  # the server has withdrawn its question, unless it was answered
        values = form.wait(Task())
        return types.ElicitResult(action="decline" if values is None else "accept", content=values)

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.LoggingMessageNotification):
            self._log.add(f"{message.params.level}: {message.params.data}")
        elif isinstance(message, ValidationError):
            self._log.add(f"Not an MCP message: {message.errors()[0]['input']}")

    async def _permit(self, request: httpx2.Request) -> None:
        self._network.permit(request.url.host)

    def _sign_in_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(event_hooks={"request": [self._permit]}, trust_env=self._spec.is_remote)

    def _http_client(self, **_: object) -> httpx2.AsyncClient:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or self._spec.uses_sse:
                self._http_status = response.status_code
            if response.is_error:
                self._log.add(f"{response.request.method} was answered with HTTP {response.status_code}")

        return httpx2.AsyncClient(
            headers=self._spec.headers,
            auth=oauth.auth_for(self._spec.url, self._sign_in, self._sign_in_client) if self._sign_in else None,
            timeout=httpx2.Timeout(_CONNECT_S, read=None),
            event_hooks={"request": [self._permit], "response": [note]},
            trust_env=self._spec.is_remote,  # a proxy cannot reach this computer
        )

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        spec = self._spec
        async with AsyncExitStack() as stack:
            if spec.uses_sse:
                factory: Any = self._http_client
                opening = sse_client(spec.url, httpx_client_factory=factory, max_sse_event_size=_MAX_EVENT_BYTES)
            elif spec.url:
                http = await stack.enter_async_context(self._http_client())
                opening = streamable_http_client(spec.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES)
            else:
                spec = launch_spec(spec)
                program = StdioServerParameters(
                    command=spec.command, args=list(spec.args), env=spec.env, cwd=spec.cwd or None
                )
                opening = stdio_client(program, stack.enter_context(self._log.pipe()))
            incoming, outgoing = await stack.enter_async_context(opening)
            # The SDK tells only a waiting request that the server has gone. This relay sees it go at any time.
            relayed, received = anyio.create_memory_object_stream[Any]()

            async def relay() -> None:
                with relayed, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await relayed.send(message)
                self._ended.set()

            group = await stack.enter_async_context(anyio.create_task_group())
            group.start_soon(relay)
            stack.callback(group.cancel_scope.cancel)
            with received:
                yield received, outgoing

    def _problem(self, error: BaseException) -> str:
        host = self._spec.host
        if isinstance(error, UserError):
            return str(error)
        if isinstance(error, TimeoutError):
            return tr("It did not start in time. Look at its log, and start it again.")
        if self._sign_in and (self._http_status == 401 or isinstance(error, OAuthError)):
            self.wants_sign_in = True
            if isinstance(error, OAuthError) and not isinstance(error, AuthorizationRequiredError):
                return tr(
                    "Signing in to {host} failed ({reason}). Try again, or edit the server and give it a key.",
                    host=host,
                    reason=str(error)[:300].rstrip("."),
                )
            return tr("{host} wants to know who you are. Sign in on the Tools page, or give it a key there.", host=host)
        if self._http_status in _KEY_REFUSED:
            return tr(
                "{host} refused the key (HTTP {status}). Edit the server, and give it a valid one.",
                host=host,
                status=str(self._http_status),
            )
        if self._http_status >= 300:
            return tr(
                "{host} answered with HTTP {status}. Check the address, which often ends in /mcp.",
                host=host,
                status=str(self._http_status),
            )
        if isinstance(error, httpx2.HTTPError):
            return tr(
                "{host} cannot be reached ({reason}). Check the address, and that it runs.",
                host=host,
                reason=str(error) or tr("no answer"),
            )
        if isinstance(error, ConnectionClosedError | Disconnected):
            return tr("It closed the connection.") if self._spec.url else tr("It ended unexpectedly.")
        if isinstance(error, OSError):
            return tr("It cannot be started: {reason}.", reason=error.strerror or error)
        if isinstance(error, ValidationError):
            return tr("Its answer does not follow MCP. Check the command or the address.")
        return tr("It failed: {reason}.", reason=str(error)[:300].rstrip(".") or type(error).__name__)

    async def _list_tools(self) -> list[ToolDefinition]:
        tools: dict[str, ToolDefinition] = {}
        if self._client.server_capabilities.tools is None:
            return []
        async for page in _all_pages(self._client.list_tools):
            for tool in page.tools:
                tools[tool.name] = ToolDefinition(self._name, tool.name, tool.description or "", tool.input_schema)
            if len(tools) > MAX_TOOLS:
                raise UserError(
                    tr_plural(
                        "It has over {count} tool, which is the limit. Set it up to offer fewer.",
                        "It has over {count} tools, which is the limit. Set it up to offer fewer.",
                        MAX_TOOLS,
                    )
                )
        return list(tools.values())

    async def _call(self, name: str, arguments: dict[str, Any], moved: Callable[[], None]) -> ToolOutput:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            moved()

        try:
            return contents.output_of(await self._client.call_tool(name, arguments, progress_callback=on_progress))
        except (ConnectionClosedError, SessionNotFoundError, OAuthError):
            self._ended.set()
            raise Disconnected from None
        except (MCPError, ValidationError, RuntimeError) as error:
            return ToolOutput(self._problem(error) if self._http_status in _KEY_REFUSED else str(error), is_error=True)

    async def _list_offers(self) -> list[Offer]:
        client = self._client
        listed: list[types.Prompt | types.Resource | types.ResourceTemplate] = []
        for fetch, name in (
            (client.list_prompts, "prompts"),
            (client.list_resources, "resources"),
            (client.list_resource_templates, "resource_templates"),
        ):
            with suppress(MCPError, ValidationError):  # most servers have only some of the three
                async for page in _all_pages(fetch):
                    listed += getattr(page, name)
                    if len(listed) > MAX_TOOLS:
                        break
        return list(map(contents.offer_of, listed[:MAX_TOOLS]))

    async def _take(self, offer: Offer, values: Values) -> Taken | UserError:
        """A refusal is returned, since an error that is raised would end the server."""
        try:
            if not offer.uri:
                return contents.taken_from((await self._client.get_prompt(offer.name, values)).messages)
            uri = UriTemplate.parse(offer.uri).expand(values) if offer.fields else offer.uri
            return Taken(files=tuple(map(contents.download_of, (await self._client.read_resource(uri)).contents)))
        except (MCPError, ValidationError) as error:
            return UserError(tr("“{server}” did not give it: {reason}", server=self._name, reason=str(error)[:300]))

    def list_offers(self) -> Future[list[Offer]]:
        return asyncio.run_coroutine_threadsafe(self._list_offers(), self._loop)

    def take(self, offer: Offer, values: Values) -> Future[Taken | UserError]:
        return asyncio.run_coroutine_threadsafe(self._take(offer, values), self._loop)

    def list_tools(self) -> Future[list[ToolDefinition]]:
        return asyncio.run_coroutine_threadsafe(self._list_tools(), self._loop)

    def call(self, name: str, arguments: dict[str, Any], moved: Callable[[], None]) -> Future[ToolOutput]:
        """Cancelling the future tells the server. `moved` hears of the progress that it reports."""
        return asyncio.run_coroutine_threadsafe(self._call(name, arguments, moved), self._loop)
