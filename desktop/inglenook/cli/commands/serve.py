"""`serve`."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from typer import Option

from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.tasks import Task
from inglenook.cli.console import Model, notice, opened, say
from inglenook.cli.interrupts import cancelled_by_signals
from inglenook.cli.loading import NoSpeculation, load
from inglenook.config.settings import MAX_PARALLEL, Settings
from inglenook.models.library import LocalModel
from inglenook.server.origins import tidy_origin
from inglenook.server.request_log import RequestLog

_MAX_REPORTS = 100
_REPORT_CHARACTERS = 300


def serve(
    options: LoadOptions,
    model: Model,
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes any free one.")] = Settings.server_port,
    host: Annotated[str, Option(help="The address to listen on. A shared one needs --api-key.")] = "127.0.0.1",
    parallel: Annotated[
        int, Option(min=1, max=MAX_PARALLEL, help="Requests answered together. They share the context.")
    ] = Settings.server_parallel,
    api_key: Annotated[str, Option(envvar="INGLENOOK_API_KEY", help="The key that clients must send.")] = "",
    embedding_model: Annotated[str, Option(metavar="MODEL", help="Fetch and load this embedding model.")] = "",
    allow_origin: Annotated[
        list[str] | None, Option(metavar="SITE", help="Let this web site use the API. It may be repeated.")
    ] = None,
    no_speculation: NoSpeculation = False,
) -> None:
    """Serve a model in the APIs of OpenAI, Anthropic and Ollama, until Ctrl+C. Its address goes to stdout."""
    from inglenook.server.http import HttpServer
    from inglenook.server.routes import Api
    from inglenook.server.served import ServedModels

    origins = [tidy_origin(site) for site in allow_origin or ()]

    def http_server() -> HttpServer:
        api = Api(ServedModels(app.resolver, app.router, app.scheduler, app.library, app.settings, app.voice))
        return HttpServer(api, app.network, host, port, api_key, origins)

    with (
        opened(replace(options, sequences=parallel, speculate=not no_speculation)) as (app, progress),
        closing(http_server()) as server,
        cancelled_by_signals(Task(progress)) as task,
    ):
        main_model = app.puller.resolve(model, task)
        embedders = [app.puller.resolve(embedding_model, task)] if embedding_model else []
        app.resolver.serve([main_model, *embedders])
        _load_all(app.scheduler, main_model, embedders, task)
        app.maintenance.start()
        server.start()
        notice("Serving until Ctrl+C, at:")
        say(server.address)
        _report_until_cancelled(server.log, task)


def _report_until_cancelled(log: RequestLog, task: Task) -> None:
    """Say what failed or was ignored, each thing once and only so many, since nobody may be reading."""
    said: set[str] = set()
    while not task.cancelled:
        time.sleep(0.2)  # on Windows, an endless wait would not hear Ctrl+C
        for record in log.entries:
            if record.ending in ("done", "failed") and record.note and len(said) < _MAX_REPORTS:
                line = f"{record.method} {record.path}: {record.note}"[:_REPORT_CHARACTERS]
                if line not in said:
                    said.add(line)
                    notice(line)


def _load_all(scheduler: Scheduler, main_model: LocalModel, embedders: list[LocalModel], task: Task) -> None:
    """Embedding models load first, so that the chat model's plan leaves room for them."""
    only_embeds = main_model.role == "embedding"
    for embedder in [main_model, *embedders] if only_embeds else embedders:
        with scheduler.acquire_embedder(embedder, task):
            pass
    if not only_embeds:
        load(scheduler, main_model, task)
