"""A session with a server, through the official SDK. That takes seconds to import, so only a server's thread does."""

import asyncio
import base64
import json
import logging
import math
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from inglenook import __version__
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.units import MIB
from inglenook.config.network import Network
from inglenook.tools.definitions import ToolDefinition, ToolOutput
from inglenook.tools.launch import launch_spec
from inglenook.tools.server_log import ServerLog
from inglenook.tools.servers import ServerSpec

MAX_TOOLS = 1000
_MAX_EVENT_BYTES = 64 * MIB
_CONNECT_S = 20
_KEY_REFUSED = (401, 403)

# The SDK logs what a server sent, which may quote a chat, and the addresses that it posts to, which may hold a key.
for _name in ("mcp", "client"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Disconnected(Exception):
    """The session is over, so the server has to be started again."""


def _parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """Templates expect `properties`, which a tool without arguments often lacks. `$schema` only costs tokens."""
    kept = {key: value for key, value in schema.items() if key != "$schema"}
    if not isinstance(kept.get("properties"), dict):
        kept["properties"] = {}
    required = kept.get("required", [])
    if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
        del kept["required"]
    return kept


def _output(result: types.CallToolResult) -> ToolOutput:
    """A link is named, and never followed."""
    texts = []
    images = []

    def add_file(encoded: str, media_type: str | None) -> None:
        with suppress(ValueError):
            if (media_type or "").startswith("image/"):
                images.append(base64.b64decode(encoded))
                return
        texts.append(f"[A file of the type {media_type or 'unknown'}, which cannot be shown.]")

    for block in result.content:
        match block:
            case types.TextContent():
                texts.append(block.text)
            case types.ImageContent() | types.AudioContent():
                add_file(block.data, block.mime_type)
            case types.ResourceLink():
                texts.append(f"{block.name}: {block.uri}")
            case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
                texts.append(resource.text)
            case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
                add_file(resource.blob, resource.mime_type)
    if not (texts or images) and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return ToolOutput("\n".join(texts), tuple(images), result.is_error)


def _first_cause(error: BaseException) -> BaseException:
    while True:
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif isinstance(error, ConnectionClosedError) and error.__cause__:
            error = error.__cause__
        else:
            return error


class Session:
    """`run` holds it open on the calling thread. Other threads use `list_tools` and `call` meanwhile.

    The server gets no roots, sampling or elicitation from us, so it can ask nothing of the model or the user.
    """

    def __init__(self, name: str, spec: ServerSpec, network: Network, log: ServerLog) -> None:
        self._name = name
        self._spec = spec
        self._network = network
        self._log = log
        self._http_status = 0  # of the latest answer

    def run(self, timeout_s: float, opened: Callable[[list[ToolDefinition]], None], closing: Future[None]) -> str:
        """Return why the session ended, unless `closing` ended it."""
        try:
            return asyncio.run(self._hold_open(timeout_s, opened, closing))
        except Exception as error:
            return self._problem(_first_cause(error))

    async def _hold_open(
        self, timeout_s: float, opened: Callable[[list[ToolDefinition]], None], closing: Future[None]
    ) -> str:
        self._loop = asyncio.get_running_loop()
        self._ended = anyio.Event()
        with anyio.CancelScope(deadline=anyio.current_time() + timeout_s) as scope:
            asyncio.wrap_future(closing).add_done_callback(lambda _: scope.cancel())
            async with Client(
                self._transport(),
                client_info=types.Implementation(name="Inglenook", version=__version__),
                message_handler=self._hear,
                validate_tool_results=False,
                cache=None,
            ) as self._client:
                tools = await self._list_tools()
                scope.deadline = math.inf
                opened(tools)
                await self._ended.wait()
            return self._problem(Disconnected())
        if closing.done():
            return ""
        raise TimeoutError

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.LoggingMessageNotification):
            self._log.add(f"{message.params.level}: {message.params.data}")
        elif isinstance(message, ValidationError):
            self._log.add(f"Not an MCP message: {message.errors()[0]['input']}")

    def _http_client(self, **_: object) -> httpx2.AsyncClient:
        async def permit(request: httpx2.Request) -> None:
            self._network.permit(request.url.host)

        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or self._spec.uses_sse:
                self._http_status = response.status_code
            if response.is_error:
                self._log.add(f"{response.request.method} was answered with HTTP {response.status_code}")

        return httpx2.AsyncClient(
            headers=self._spec.headers,
            timeout=httpx2.Timeout(_CONNECT_S, read=None),
            event_hooks={"request": [permit], "response": [note]},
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
        cursor = None
        while self._client.server_capabilities.tools is not None:
            page = await self._client.list_tools(cursor=cursor)
            before = len(tools)
            for tool in page.tools:
                described = tool.description or tool.title or ""
                tools[tool.name] = ToolDefinition(self._name, tool.name, described, _parameters(tool.input_schema))
            if len(tools) > MAX_TOOLS:
                raise UserError(
                    tr_plural(
                        "It has over {count} tool, which is the limit. Set it up to offer fewer.",
                        "It has over {count} tools, which is the limit. Set it up to offer fewer.",
                        MAX_TOOLS,
                    )
                )
            if not (cursor := page.next_cursor) or len(tools) == before:
                break
        return list(tools.values())

    async def _call(self, name: str, arguments: dict[str, Any], moved: Callable[[], None]) -> ToolOutput:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            moved()

        try:
            return _output(await self._client.call_tool(name, arguments, progress_callback=on_progress))
        except (ConnectionClosedError, SessionNotFoundError):
            self._ended.set()
            raise Disconnected from None
        except (MCPError, ValidationError, RuntimeError) as error:
            return ToolOutput(self._problem(error) if self._http_status in _KEY_REFUSED else str(error), is_error=True)

    def list_tools(self) -> Future[list[ToolDefinition]]:
        return asyncio.run_coroutine_threadsafe(self._list_tools(), self._loop)

    def call(self, name: str, arguments: dict[str, Any], moved: Callable[[], None]) -> Future[ToolOutput]:
        """Cancelling the future tells the server. `moved` hears of the progress that it reports."""
        return asyncio.run_coroutine_threadsafe(self._call(name, arguments, moved), self._loop)
