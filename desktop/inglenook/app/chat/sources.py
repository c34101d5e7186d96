"""Finding the passages for a question, in the chat's collections and in its attachments that do not fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import msgspec

from inglenook.app.chat.grounding import REMOTE_ROOM, Room, files_to_search, passage_file, room_in
from inglenook.app.documents.attached import AttachmentSearch
from inglenook.app.documents.collections import Collections
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart, Passage, SourcesPart
from inglenook.models.library import LocalModel
from inglenook.tools.definitions import BuiltInTool

if TYPE_CHECKING:
    from inglenook.documents.index.ranking import Hit

MAX_PASSAGES = 5
# "And when was it?" names nothing, so the questions before it count too, each less than the one after it.
_QUESTION_WEIGHTS = (1, 0.5, 0.25)
_SHARE_OF_BEST_SCORE = 0.5  # a passage below this would only delay the answer


@dataclass(frozen=True)
class Grounds:
    searched: Sequence[FilePart] = ()
    part: SourcesPart | None = None


def best_passages(rankings: "Sequence[Sequence[Hit]]") -> list[Passage]:
    """Two indexes' scores cannot be compared, so they take turns."""
    good = [
        [hit.passage for hit in hits if hit is hits[0] or hit.score >= _SHARE_OF_BEST_SCORE * hits[0].score]
        for hits in rankings
    ]
    by_text: dict[str, Passage] = {}
    for passage in (one for rank in zip_longest(*good) for one in rank if one):
        by_text.setdefault(passage.text, passage)
    return list(by_text.values())[:MAX_PASSAGES]


def _within(passages: Sequence[Passage], room: Room) -> tuple[Passage, ...]:
    kept = []
    free = room.passage_tokens
    for passage in passages:
        tokens = room.count(passage_file(1, passage).prompt_text)
        if tokens <= free:
            kept.append(passage)
        elif not kept:  # in a tiny context, a part of the best passage is better than none
            return (msgspec.structs.replace(passage, text=passage.text[: len(passage.text) * free // tokens]),)
        else:
            break
        free -= tokens
    return tuple(kept)


class Sources:
    def __init__(self, collections: Collections, attached: AttachmentSearch, scheduler: Scheduler) -> None:
        self._collections = collections
        self._attached = attached
        self._scheduler = scheduler

    def gather(
        self,
        model: LocalModel | RemoteModel,
        history: Sequence[Message],
        options: ChatOptions,
        task: Task,
        *,
        anyway: bool,
        found: SourcesPart | None = None,
    ) -> Grounds:
        """`found` is what a reply that is being continued was given already."""
        if not history or not (options.documents or any(message.attachments for message in history)):
            return Grounds(part=found)
        questions = [message.text for message in reversed(history) if message.role == "user" and message.text.strip()]
        texts = list(zip(questions, _QUESTION_WEIGHTS, strict=False))
        with self._room(model, task, anyway=anyway) as room:
            searched = files_to_search(history, options, room)
        if found:
            return Grounds(searched, found)
        # The model is not held meanwhile, since the embedding model may need its memory.
        rankings, notices = self._search_collections(options.documents, texts, task)
        if searched:
            rankings.insert(0, self._attached.search(searched, texts, MAX_PASSAGES, task))
        with self._room(model, task, anyway=anyway) as room:
            passages = _within(best_passages(rankings), room)
        part = SourcesPart(
            passages,
            whole_files=tuple(file.name for file in history[-1].attachments if file not in searched),
            searched_files=tuple(file.name for file in searched),
            collections=tuple(name for name in options.documents if name in self._collections.all),
            notices=tuple(notices),
        )
        return Grounds(searched, part if part != SourcesPart() else None)

    @contextmanager
    def _room(self, model: LocalModel | RemoteModel, task: Task, *, anyway: bool) -> Iterator[Room]:
        if isinstance(model, RemoteModel):
            yield REMOTE_ROOM
        else:
            with self._scheduler.acquire(model, task, anyway=anyway) as instance:
                yield room_in(instance)

    def _search_collections(
        self, names: Sequence[str], texts: Sequence[tuple[str, float]], task: Task
    ) -> "tuple[list[list[Hit]], list[str]]":
        rankings = []
        notices = []
        for name in names:
            task.report(f"Searching {name}")
            try:
                result = self._collections.search(name, texts, MAX_PASSAGES, task)
            except UserError as error:
                notices.append(str(error))
            else:
                rankings.append(result.hits)
                notices += filter(None, [result.notice])
        return rankings, notices

    @property
    def search_tool(self) -> BuiltInTool:
        query = {"type": "string", "description": "The words to look for, or a question."}
        return BuiltInTool(
            "search_documents",
            "Search the user's own documents. It returns the passages that match best, each with its file and page.",
            {"type": "object", "properties": {"query": query}, "required": ["query"]},
            lambda arguments, task: self._search_all(arguments["query"], task),
        )

    def _search_all(self, query: str, task: Task) -> str:
        if not self._collections.all:
            raise UserError("The user has no collections of documents. They can add a folder under Documents.")
        rankings, notices = self._search_collections(list(self._collections.all), [(query, 1)], task)
        files = (passage_file(number, one).prompt_text for number, one in enumerate(best_passages(rankings), 1))
        return "".join((*files, " ".join(notices))).strip() or "No passage matches. Try other words."
