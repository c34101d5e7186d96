"""`ask`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from inglenook.app.chat.reply import Reply, ReplyOptions
from inglenook.app.chat.service import ChatService
from inglenook.app.documents import reading
from inglenook.app.documents.scans import Scans
from inglenook.app.load_options import LoadOptions
from inglenook.app.prompt.documents import sources_of
from inglenook.app.runtime.chat_models import sees
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.voice.transcripts import waiting_recording
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr_plural
from inglenook.base.tasks import Task
from inglenook.base.text import UnsureEncoding, decode_text
from inglenook.chats.tree import Chat, Draft
from inglenook.cli.console import AsJson, Model, notice, opened, say_json
from inglenook.cli.encodings import offering_encodings
from inglenook.cli.interrupts import cancelled_by_signals
from inglenook.cli.loading import NoSpeculation, load
from inglenook.cli.reply_printer import ReplyPrinter
from inglenook.cli.tool_use import (
    AllowTool,
    BuiltInTools,
    MaxToolRounds,
    McpConfig,
    ReadFolder,
    TerminalTools,
    calls_json,
    chosen_tools,
    with_built_in,
)
from inglenook.conversation.citations import (
    cited_numbers,
    given_passages,
    listed_sources,
    quotations_of,
    text_as_written,
)
from inglenook.conversation.message import Message
from inglenook.conversation.options import Sampling
from inglenook.conversation.parts import Attachment, FilePart, SourcesPart
from inglenook.conversation.readings import Query
from inglenook.conversation.recordings import is_recording
from inglenook.inference.request import MAX_PROMPT_CHARACTERS
from inglenook.models.library import LocalModel
from inglenook.tools.servers import read_config

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
_FIGURES = (
    "prompt_tokens",
    "cached_tokens",
    "completion_tokens",
    "omitted_messages",
    "ttft_s",
    "prefill_tps",
    "decode_tps",
    "drafted_tokens",
    "accepted_tokens",
)
Transcriber = Callable[[FilePart, Task], FilePart]


def _read_prompt(prompt: str, encoding: str, *, may_be_empty: bool) -> str:
    if prompt == "-":
        data = sys.stdin.buffer.read(4 * MAX_PROMPT_CHARACTERS + 1)
        if len(data) > 4 * MAX_PROMPT_CHARACTERS:
            raise UserError(f"The input has over {MAX_PROMPT_CHARACTERS:,} characters, which is the limit. Shorten it.")
        with offering_encodings():
            prompt = decode_text(data, "The input", if_not_unicode=encoding).rstrip("\n")
    if not (prompt.strip() or may_be_empty):
        raise UserError("The prompt is empty. Give a question, or - to read one from the input.")
    return prompt


def _read_file(
    path: Path, encoding: str, model_sees: bool, transcribe: Transcriber, task: Task
) -> Sequence[Attachment]:
    """One `encoding` is given for all the files, so it is used only for those that are not Unicode."""
    if is_recording(path.name):
        return [transcribe(waiting_recording(path), task)]
    try:
        attached = reading.attach(path, task, sees=model_sees)
        if not (encoding and any(isinstance(one, FilePart) and one.encoding for one in attached)):
            return attached
    except UnsureEncoding:
        if not encoding:
            raise
    return reading.attach(path, task, encoding=encoding)


def _read_files(
    paths: list[Path],
    encoding: str,
    model: LocalModel | RemoteModel | None,
    scans: Scans,
    transcribe: Transcriber,
    task: Task,
) -> list[Attachment]:
    can_see = bool(model and sees(model))
    with offering_encodings():
        attached = [one for path in paths for one in _read_file(path, encoding, can_see, transcribe, task)]
    attached = [scans.whole_file(one, task, is_awaited=True) if isinstance(one, FilePart) else one for one in attached]
    for file in (one for one in attached if isinstance(one, FilePart)):
        guess = [f"It is not Unicode, and was read as {file.encoding}."] if file.encoding and not encoding else []
        if remarks := [*file.left_out, *guess]:
            notice(f"{file.name}: {' '.join(remarks)}")
    return attached


def _chat_titled(chats: ChatService, title: str | None, system: str | None) -> Chat:
    """Find or create the chat. Without a title it is temporary."""
    chat = chats.titled(title) if title else None
    chat = chat or chats.create(Chat(title or ""), temporary=not title)
    if system is None:
        return chat
    return chats.update(chat, replace(chat, options=replace(chat.options, system=system)))


def ask(
    options: LoadOptions,
    model: Model,
    prompt: Annotated[str, Argument(metavar="PROMPT", help="The message; - reads standard input.")],
    attach: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An image, a document or a recording; may be repeated.")
    ] = None,
    encoding: Annotated[
        str, Option(help="The encoding of any attached text or input that is not Unicode, such as windows-1252.")
    ] = "",
    documents: Annotated[
        list[str] | None, Option(metavar="NAME", help="Search this collection for the question; may be repeated.")
    ] = None,
    chat: Annotated[str | None, Option(metavar="TITLE", help="Continue the stored chat, or create it.")] = None,
    system: Annotated[str | None, Option(help="The system prompt. A stored chat keeps it.")] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="End the answer after this many tokens.")] = None,
    temperature: Annotated[float | None, Option(help="0 always takes the likeliest token.")] = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    repeat_penalty: float | None = None,
    presence_penalty: float | None = None,
    frequency_penalty: float | None = None,
    dry_multiplier: Annotated[float | None, Option(help="Against loops: 0.8 penalizes repeated phrases.")] = None,
    seed: int | None = None,
    stop: Annotated[list[str] | None, Option(help="End the answer at this text; may be repeated.")] = None,
    think: Annotated[bool | None, Option("--think/--no-think", help="Switch thinking on or off.")] = None,
    effort: Annotated[Effort | None, Option(help="How hard to think, if the model has levels.")] = None,
    thinking_budget: Annotated[int | None, Option(min=0, help="End the reasoning after this many tokens.")] = None,
    tool: BuiltInTools = None,
    folder: ReadFolder = None,
    mcp_config: McpConfig = None,
    allow_tool: AllowTool = None,
    max_tool_rounds: MaxToolRounds = None,
    no_speculation: NoSpeculation = False,
    as_json: AsJson = False,
) -> None:
    """Ask a model, fetching it first if need be. The answer goes to stdout, its reasoning to stderr."""
    penalties = repeat_penalty, presence_penalty, frequency_penalty
    sampling = Sampling(temperature, top_k, top_p, min_p, *penalties, seed, dry_multiplier=dry_multiplier)
    draft = Draft(_read_prompt(prompt, encoding, may_be_empty=bool(attach)))
    config = read_config(mcp_config) if mcp_config else None
    with (
        opened(replace(options, speculate=not no_speculation, one_reply=True)) as (app, progress),
        cancelled_by_signals(Task(progress)) as task,
    ):
        app.chats.open(task)
        app.maintenance.start()
        remote = app.remotes.find(model)
        transcribe = partial(app.voice.transcripts.attachment, resumes=bool(chat))
        draft = draft.with_attached(
            _read_files(attach, encoding, remote or app.resolver.local(model), app.scans, transcribe, task)
            if attach
            else ()
        )
        stored = _chat_titled(app.chats, chat, system)
        question = app.responder.add_question(stored.id, draft)  # first, so that it is kept even if the load fails
        kept = with_built_in(stored.options, tool or (), folder, app.web, app.folder_tools)
        tools, allowed = chosen_tools(app.tools, kept.tools, config, allow_tool or (), task)
        collections = tuple(dict.fromkeys(documents or stored.options.documents))
        for collection in (name for name in collections if documents or name in app.collections.all):
            app.collections.catch_up(collection, task)
        if remote:
            notice(remote.warning)
        name = model if remote else load(app.scheduler, app.puller.resolve(model, task), task).model.name
        once = replace(
            kept,
            sampling=sampling.over(kept.sampling),
            thinking=kept.thinking if think is None else think,
            effort=effort or kept.effort,
            thinking_budget=kept.thinking_budget if thinking_budget is None else thinking_budget,
            max_tokens=max_tokens or kept.max_tokens,
            stop=tuple(stop or kept.stop),
            tools=tools,
            documents=collections,
        )
        has_sources = any(one.attachments or given_passages(one.parts) for one in app.chats.whole(stored.id).selected)
        printer = ReplyPrinter(progress, prints_text=not as_json, has_sources=has_sources)
        terminal = TerminalTools(allowed, progress, task)
        asking = ReplyOptions(
            name,
            False,
            once,
            printer.hear,
            task,
            printer.hear_part,
            terminal.decide,
            max_tool_rounds,
            fill_in=terminal.fill_in,
        )
        reply = app.responder.answer(stored.id, question.id, asking)
        # On Windows, an endless wait would not hear Ctrl+C.
        while not reply.ended.wait(0.05 if tools else 0.5):
            terminal.ask_user()
        printer.end(reply.message)
    _report(reply, as_json)


def _citations_json(message: Message) -> dict[str, object]:
    cited = cited_numbers(message)
    sources = [
        {"number": one.number, "path": one.path, "page": one.page, "text": one.text, "cited": one.number in cited}
        for one in listed_sources(message)
    ]
    quotations = [{"text": one.text, "number": one.number} for one in quotations_of(message)]
    return {"text_as_written": text_as_written(message), "citations": sources, "quotations": quotations}


def _queries(message: Message) -> list[dict[str, object]]:
    """A table of files comes first, as the query that would give it."""
    if not (reading := (sources_of(message) or SourcesPart()).reading):
        return []
    queries = [query for query in reading.shown_queries if not query.error]
    if table := reading.file_table:
        rows = tuple((row.name, *row.cells) for row in table.rows)
        whole = Query(f"SELECT * FROM {reading.tables[0].name}", ("file", *table.columns), rows, len(rows))
        queries = [whole, *queries]
    return [{"sql": one.sql, "columns": one.columns, "rows": one.rows, "row_count": one.row_count} for one in queries]


def _report(reply: Reply, as_json: bool) -> None:
    message = reply.message
    stats = reply.stats
    if reply.error:
        raise reply.error
    if reply.finish_reason == "cancelled":
        raise Cancelled
    if as_json:
        figures = {name: getattr(stats, name) for name in _FIGURES}
        words = {"text": message.text, "reasoning": message.reasoning, "finish_reason": reply.finish_reason}
        sources = {**_citations_json(message), "queries": _queries(message)}
        say_json({**words, **figures, **sources, "tool_calls": calls_json(message)})
    if stats.omitted_messages:
        oldest = tr_plural("{count} message", "{count} messages", stats.omitted_messages)
        notice(f"The oldest {oldest} did not fit the context, and were summarised or left out.")
    if message.status == "length":
        notice(f"The answer was cut off by {'the context: raise --context' if stats.context_full else '--max-tokens'}.")
    if reply.save_error:
        raise reply.save_error
