"""The routes. docs/api.md describes them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.server.bodies import Body, Json, json_fields, read_body
from inglenook.server.connections import Uploads
from inglenook.server.dialects import rerank
from inglenook.server.dialects.anthropic import request as anthropic
from inglenook.server.dialects.generation import Generation
from inglenook.server.dialects.ollama import models as ollama_models
from inglenook.server.dialects.ollama import request as ollama
from inglenook.server.dialects.openai import audio, bodies, embeddings, translate
from inglenook.server.dialects.openai import models as openai_models
from inglenook.server.dialects.responses import request as responses
from inglenook.server.dialects.responses.bodies import NO_STATE, ResponsesBody
from inglenook.server.exchange import Exchange
from inglenook.server.failures import Refusal
from inglenook.server.recording import error_response, is_anthropic_client, json_response, record_of
from inglenook.server.served import Incoming, ServedModels

MAX_REQUESTS = 64  # running and waiting together
_HUNG_UP = tr("The client hung up.")
B = TypeVar("B", bound=Body)


@dataclass(frozen=True)
class _Endpoint:
    """A raw ASGI endpoint, which owns its connection until the reply ends. Starlette would wrap a function."""

    handle: Callable[[Request, Send], Awaitable[None]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.handle(Request(scope, receive), send)
        except ClientDisconnect:
            record_of(scope).end("stopped", _HUNG_UP)
        except Exception as error:
            await error_response(scope, error)(scope, receive, send)


async def _cancel_on_disconnect(receive: Receive, incoming: Incoming) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    incoming.record.end("stopped", _HUNG_UP)
    incoming.task.cancel()


def _no_stored_response(request: Request) -> Response:
    return error_response(request.scope, Refusal(NO_STATE, status=404))


class Api:
    def __init__(self, models: ServedModels) -> None:
        self._models = models
        self._uploads = Uploads()
        self.tasks: set[Task] = set()

    @property
    def listed_origins(self) -> tuple[str, ...]:
        return self._models.settings.current.server_origins

    def _routes(self) -> list[Route]:
        get = self._get
        post = self._post
        models = self._models

        def list_models(request: Request) -> Json:
            return openai_models.listing(models.describe_all(), for_anthropic=is_anthropic_client(request.scope))

        def describe_model(request: Request) -> Json:
            (found,) = models.describe([models.named(request.path_params["name"])])
            return openai_models.entry(found, for_anthropic=is_anthropic_client(request.scope))

        return [
            Route("/", lambda _: PlainTextResponse("Inglenook is running")),
            get("/health", lambda _: {"status": "ok"}),
            get("/v1/models", list_models),
            get("/v1/models/{name:path}", describe_model),
            post("/v1/chat/completions", bodies.ChatBody, translate.chat),
            post("/v1/completions", bodies.CompletionBody, translate.completion),
            post("/v1/embeddings", embeddings.EmbeddingBody, embeddings.embed),
            post("/v1/audio/transcriptions", audio.TranscriptionBody, audio.transcribe, audio.form_fields),
            post("/v1/audio/speech", audio.SpeechBody, audio.speak),
            post("/v1/rerank", rerank.RerankBody, rerank.rerank),
            post("/v1/responses", ResponsesBody, responses.respond),
            post("/v1/responses/input_tokens", ResponsesBody, responses.count_tokens),
            Route("/v1/responses/{rest:path}", _no_stored_response, methods=["GET", "POST", "DELETE"]),
            post("/v1/messages", anthropic.MessagesBody, anthropic.messages),
            post("/v1/messages/count_tokens", anthropic.MessagesBody, anthropic.count_tokens),
            get("/api/version", lambda _: ollama_models.version()),
            get("/api/tags", lambda _: ollama_models.tags(models)),
            get("/api/ps", lambda _: ollama_models.running(models)),
            post("/api/show", ollama_models.ShowBody, ollama_models.show),
            post("/api/chat", ollama.ChatBody, ollama.chat),
            post("/api/generate", ollama.GenerateBody, ollama.generate),
            post("/api/embed", ollama_models.EmbedBody, ollama_models.embed),
            post("/api/embeddings", ollama_models.OneEmbeddingBody, ollama_models.embed_one),
        ]

    def application(self) -> Starlette:
        routes = self._routes()

        def no_route(request: Request, error: Any) -> Response:
            known = ", ".join(route.path for route in routes[1:] if "{" not in route.path)
            message = f"{request.method} {request.scope['path'][:200]} is not served here. The routes are {known}."
            return error_response(request.scope, Refusal(message, status=error.status_code))

        return Starlette(routes=routes, exception_handlers={HTTPException: no_route})

    def _get(self, path: str, answer: Callable[[Request], Json]) -> Route:
        async def handle(request: Request, send: Send) -> None:
            await json_response(await asyncio.to_thread(answer, request))(request.scope, request.receive, send)

        return Route(path, _Endpoint(handle), methods=["GET"])

    def _post(
        self,
        path: str,
        kind: type[B],
        answer: Callable[[B, Incoming], Json | Response | Generation],
        fields_of: Callable[[bytes, str], Json] = json_fields,
    ) -> Route:
        """`answer` runs on a thread of its own. It gives the whole answer, or what the model is to be asked."""

        def read_and_answer(data: bytes, content_type: str, incoming: Incoming) -> Response | Generation:
            result = answer(read_body(fields_of(data, content_type), kind, incoming.ignore), incoming)
            return result if isinstance(result, Response | Generation) else json_response(result)

        async def handle(request: Request, send: Send) -> None:
            data = await self._uploads.read(request)
            async with self._admitted(request) as incoming:
                result = await asyncio.to_thread(
                    read_and_answer, data, request.headers.get("content-type", ""), incoming
                )
                del data
                respond = Exchange(result, incoming).run if isinstance(result, Generation) else result
                await respond(request.scope, request.receive, send)

        return Route(path, _Endpoint(handle), methods=["POST"])

    @asynccontextmanager
    async def _admitted(self, request: Request) -> AsyncIterator[Incoming]:
        if len(self.tasks) >= MAX_REQUESTS:
            message = f"The queue is full: {MAX_REQUESTS} requests are running or waiting. Try again shortly."
            raise Refusal(message, status=429, code="rate_limit_exceeded")
        incoming = Incoming(self._models, record_of(request.scope), Task())
        self.tasks.add(incoming.task)
        watcher = asyncio.create_task(_cancel_on_disconnect(request.receive, incoming))
        try:
            yield incoming
        finally:
            self.tasks.remove(incoming.task)
            incoming.task.cancel()
            watcher.cancel()
