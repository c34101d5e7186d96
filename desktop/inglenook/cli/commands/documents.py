"""`documents` and `extract`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from inglenook.app.documents import reading
from inglenook.app.documents.collections import Collections
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr_plural
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.cli.console import AsJson, notice, opened, say, say_json, say_table
from inglenook.cli.encodings import offering_encodings
from inglenook.cli.interrupts import cancelled_by_signals

commands = typer.Typer(help="Index folders of documents, and search them.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The collection's name.")]
EmbeddingModel = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL", help="Search by meaning with this model, fetched if need be; `none` for words alone."
    ),
]
_MAX_QUERY_BYTES = 1 << 20
_SKIPPED_SHOWN = 20


def extract(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    encoding: Annotated[str, typer.Option(help="A text file's encoding, such as windows-1252.")] = "",
    as_json: AsJson = False,
) -> None:
    """Print what a model would see of a document. Whatever is left out is named on stderr."""
    with cancelled_by_signals(Task()) as task, offering_encodings():
        document = reading.read(file, task, encoding)
    if document.scans:
        with opened() as (app, progress), cancelled_by_signals(Task(progress)) as task:
            document = app.scans.whole_document(file, well_formed(file.name), document, task)
    text = document.as_part(file.name).text
    if as_json:
        pages = len(document.pages) if document.unit else None
        say_json({"text": text, "pages": pages, "encoding": document.encoding or None, "left_out": document.left_out})
    else:
        say(text)
    for sentence in document.left_out:
        notice(sentence)
    if document.guessed_encoding and not encoding:
        notice(f"{file.name} is not Unicode, and was read as {document.encoding}. --encoding chooses another.")


def _entry(collections: Collections, name: str) -> dict[str, object]:
    collection = collections.named(name)
    contents = collections.contents(name)
    return {
        "name": name,
        "folders": collection.folders,
        "files": contents.files,
        "passages": contents.passages,
        "skipped": contents.skipped,
        "partly_read": contents.partly_read,
        "embedding_model": collection.embedding_model or None,
        "unembedded": contents.unembedded,
    }


def _index(name: str, folder: Path | None, embedding_model: str | None, as_json: bool) -> None:
    with opened() as (app, progress), cancelled_by_signals(Task(progress)) as task:
        collections = app.collections
        if not folder:
            collections.named(name)
        model_name = "" if embedding_model in (None, "none") else app.puller.resolve(str(embedding_model), task).name
        if model_name:
            app.embeddings.named(model_name)
        if folder:
            collections.add_folder(name, folder)
        if embedding_model is not None:
            collections.set_embedding_model(name, model_name)
        collections.update(name, task)
        progress.clear()
        if as_json:
            return say_json(_entry(collections, name))
        contents = collections.contents(name)
    for remark in contents.skipped[:_SKIPPED_SHOWN]:
        notice(f"Skipped {remark.path}: {remark.reason}")
    if len(contents.skipped) > _SKIPPED_SHOWN or contents.partly_read:
        notice("--json lists all that was skipped, or read only in part.")
    files = tr_plural("{count} file", "{count} files", contents.files)
    counts = joined(", ", (files, tr_plural("{count} passage", "{count} passages", contents.passages)))
    return say(f"{name}: {counts}, {len(contents.skipped):,} skipped, {len(contents.partly_read):,} read in part")


@commands.command()
def add(
    name: Name,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER")],
    embedding_model: EmbeddingModel = None,
    as_json: AsJson = False,
) -> None:
    """Add a folder to a collection, creating that if it is new, and index it. The files stay where they are."""
    _index(name, folder, embedding_model, as_json)


@commands.command()
def update(name: Name, embedding_model: EmbeddingModel = None, as_json: AsJson = False) -> None:
    """Index what has changed, or what an earlier run left undone."""
    _index(name, None, embedding_model, as_json)


@commands.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Forget a collection and delete its index. The files stay."""
    with opened() as (app, progress), cancelled_by_signals(Task(progress)) as task:
        entry = _entry(app.collections, name)
        app.collections.remove(name, task)
    if as_json:
        say_json(entry)


@commands.command("list")
def list_collections(as_json: AsJson = False) -> None:
    """List the collections."""
    with opened() as (app, _):
        collections = app.collections
        if as_json:
            say_json([_entry(collections, name) for name in collections.all])
        elif collections.all:
            rows = []
            for name, collection in collections.all.items():
                contents = collections.contents(name)
                counts = contents.files, contents.passages, len(contents.skipped)
                rows.append((name, *map(str, counts), ", ".join(collection.folders)))
            say_table(("NAME", "FILES", "PASSAGES", "SKIPPED", "FOLDERS"), rows)
        else:
            notice("There are no collections. `inglenook documents add NAME FOLDER` makes one.")


def _input_lines() -> Iterator[str]:
    while line := sys.stdin.buffer.readline(_MAX_QUERY_BYTES + 1):
        if len(line) > _MAX_QUERY_BYTES:
            raise UserError("A line of the input is over 1 MiB, which is the limit. Give one query on each line.")
        yield line.decode("utf-8-sig", "replace").strip()


@commands.command()
def search(
    name: Name,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="What to look for; - reads one query from each line.")],
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many passages.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Print the passages that match best."""
    with opened() as (app, progress), cancelled_by_signals(Task(progress)) as task:
        app.collections.catch_up(name, task)
        told = ""
        for text in _input_lines() if query == "-" else [query]:
            result = app.collections.search(name, [(text, 1)], limit, task)
            progress.clear()
            if result.notice != told:
                notice(told := result.notice)
            listed = [
                {"path": hit.passage.path, "page": hit.passage.page, "text": hit.passage.text, "score": hit.score}
                for hit in result.hits
            ]
            if as_json or query == "-":
                say_json(listed, one_line=query == "-")
                continue
            for hit in result.hits:
                place = f", {hit.passage.unit} {hit.passage.page}" if hit.passage.page else ""
                say(f"{hit.passage.path}{place}\n{hit.passage.text}\n")
            if not result.hits:
                notice("No passage matches.")
