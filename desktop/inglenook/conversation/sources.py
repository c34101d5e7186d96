"""Saying what a reply was given from documents, alike in the window, the commands and exports."""

from collections.abc import Sequence

from inglenook.base.units import plural
from inglenook.conversation.parts import SourcesPart


def _listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def summary_of(sources: SourcesPart) -> str:
    sentences = []
    if sources.whole_files:
        sentences.append(f"The model read all of {_listed(sources.whole_files)}.")
    found = plural(len(sources.passages), "passage") if sources.passages else "nothing that matches"
    collections = [f"“{name}”" for name in sources.collections]
    if files := sources.searched_files:
        sentences.append(f"{_listed(files)} {'is' if len(files) == 1 else 'are'} too long to read whole.")
        sentences.append(f"Searched {_listed(['it' if len(files) == 1 else 'them', *collections])} and found {found}.")
    elif collections:
        sentences.append(f"Searched {_listed(collections)} and found {found}.")
    return " ".join((*sentences, *sources.notices))


def source_lines(sources: SourcesPart) -> list[str]:
    return [summary_of(sources), *(f"[{number}] {one.title}" for number, one in enumerate(sources.passages, 1))]
