"""Saying what a reply was given from documents, alike in the window, the commands and exports."""

from collections.abc import Iterator

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.units import list_text
from inglenook.conversation.parts import SourcesPart


def _search_sentences(sources: SourcesPart) -> Iterator[str]:
    found = len(sources.passages)
    collections = list_text(tr("“{name}”", name=name) for name in sources.collections)
    if files := sources.searched_files:
        yield tr_plural(
            "{files} is too long to read whole, so it was searched.",
            "{files} are too long to read whole, so they were searched.",
            len(files),
            files=list_text(files),
        )
        if collections:
            yield tr("Searched {collections} too.", collections=collections)
        yield (
            tr_plural("Found {count} passage.", "Found {count} passages.", found)
            if found
            else tr("Found nothing that matches.")
        )
    elif collections and found:
        yield tr_plural(
            "Searched {collections} and found {count} passage.",
            "Searched {collections} and found {count} passages.",
            found,
            collections=collections,
        )
    elif collections:
        yield tr("Searched {collections} and found nothing that matches.", collections=collections)


def summary_of(sources: SourcesPart) -> str:
    whole = tr("The model read all of {files}.", files=list_text(sources.whole_files)) if sources.whole_files else ""
    return joined(" ", (whole, *_search_sentences(sources), *map(tr_stored, sources.notices)))


def source_lines(sources: SourcesPart) -> list[str]:
    return [summary_of(sources), *(f"[{number}] {one.title}" for number, one in enumerate(sources.passages, 1))]
