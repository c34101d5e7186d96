"""Saying what a reply was given from documents, alike in the window, the commands and exports."""

from collections.abc import Iterator

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.units import list_text
from inglenook.conversation.citations import NOT_FOUND, checks_of, listed_sources, numbered, quotations_of
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Passage, SourcesPart
from inglenook.conversation.reading_lines import reading_sentences, table_lines

_QUOTED_CHARACTERS = 120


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
    reading, found = sources.reading, len(sources.passages)
    if not reading or reading.method == "search":
        how = list(_search_sentences(sources))
    else:
        how = list(reading_sentences(reading, found))
        if found and not reading.passages:
            how.append(
                tr_plural("A search also found {count} passage.", "A search also found {count} passages.", found)
            )
    return joined(" ", (whole, *how, *map(tr_stored, sources.notices)))


def source_line(source: Passage) -> str:
    return f"[{source.number}] {source.title}"


def source_lines(sources: SourcesPart) -> list[str]:
    tables = table_lines(sources.reading) if sources.reading else ()
    return [summary_of(sources), *tables, *map(source_line, numbered(sources.passages))]


def missing_quotations(message: Message) -> list[str]:
    """Return a sentence for each quotation that is marked in the text."""
    texts = dict.fromkeys(one.text for one in quotations_of(message) if one.number is None)
    return [
        tr("{mark} No source has these exact words: “{quotation}”", mark=NOT_FOUND, quotation=_start_of(text))
        for text in texts
    ]


def _start_of(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[: _QUOTED_CHARACTERS - 1].rstrip()}…"


def check_sentences(message: Message) -> list[str]:
    mends = dict.fromkeys(mend for check in checks_of(message.parts) for mend in check.mends)
    mended = (
        tr("Corrected: {mended}, where the model wrote {written}.", mended=one.mended, written=one.written)
        for one in mends
    )
    return [*mended, *missing_quotations(message)]


def closing_lines(message: Message) -> list[str]:
    """Return what follows a reply on a terminal: the sources that `source_lines` did not give, and its check."""
    given = {one.number for part in message.parts if isinstance(part, SourcesPart) for one in numbered(part.passages)}
    later = (source for source in listed_sources(message) if source.number not in given)
    return [*map(source_line, later), *check_sentences(message)]
