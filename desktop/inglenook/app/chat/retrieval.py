"""Finding the passages for a question, in the chat's collections and in its attachments that do not fit."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from inglenook.app.documents.attached import AttachmentSearch
from inglenook.app.documents.collections import Collections
from inglenook.app.prompt.documents import passage_file
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, Passage, SourcesPart
from inglenook.tools.definitions import BuiltInTool, CallContext, ToolOutput

if TYPE_CHECKING:
    from inglenook.documents.index.ranking import Hit

MAX_PASSAGES = 5
# "And when was it?" names nothing, so the questions before it count too, each less than the one after it.
_QUESTION_WEIGHTS = (1, 0.5, 0.25)
_SHARE_OF_BEST_SCORE = 0.5  # a passage below this would only delay the answer


def best_passages(rankings: "Sequence[Sequence[Hit]]") -> list[Passage]:
    """Two indexes' scores cannot be compared, so they take turns.

    Copies of a text count once, unless the question names their folders.
    """
    good = [
        [hit for hit in hits if hit is hits[0] or hit.score >= _SHARE_OF_BEST_SCORE * hits[0].score]
        for hits in rankings
    ]
    distinct: dict[tuple[str, str], Passage] = {}
    texts = set()
    for hit in (one for rank in zip_longest(*good) for one in rank if one):
        if hit.passage.text not in texts or hit.is_in_named_folder:
            distinct.setdefault((hit.passage.name, hit.passage.text), hit.passage)
        texts.add(hit.passage.text)
    return list(distinct.values())[:MAX_PASSAGES]


class Retriever:
    def __init__(self, collections: Collections, attached: AttachmentSearch) -> None:
        self._collections = collections
        self._attached = attached

    def retrieve(
        self, history: Sequence[Message], files: Sequence[FilePart], collections: Sequence[str], task: Task
    ) -> SourcesPart:
        """The caller holds no lease on its model, since the embedding model may need that memory."""
        questions = [message.text for message in reversed(history) if message.role == "user" and message.text.strip()]
        texts = list(zip(questions, _QUESTION_WEIGHTS, strict=False))
        rankings, notices = self._search_collections(collections, texts, task)
        if files:
            rankings.insert(0, self._attached.search(files, texts, MAX_PASSAGES, task))
        return SourcesPart(
            tuple(best_passages(rankings)),
            searched_files=tuple(file.name for file in files),
            collections=tuple(name for name in collections if name in self._collections.all),
            notices=tuple(notices),
        )

    def _search_collections(
        self, names: Sequence[str], texts: Sequence[tuple[str, float]], task: Task
    ) -> "tuple[list[list[Hit]], list[str]]":
        rankings = []
        notices = []
        for name in names:
            task.report(tr("Searching {collection}", collection=name))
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
            tr(
                "Search the user's own documents. It returns the passages that match best, each with its file and page."
            ),
            {"type": "object", "properties": {"query": query}, "required": ["query"]},
            lambda arguments, context: self._search_for_model(arguments["query"], context),
            reaches=lambda context: () if context.collections else tuple(self._collections.all),
        )

    def _search_for_model(self, query: str, context: CallContext) -> ToolOutput:
        """Search the chat's own collections. A chat that has none gets those that the user allowed when asked."""
        if not (names := context.collections or context.granted):
            raise UserError(tr("The user has no collections of documents. They can add a folder under Documents."))
        rankings, notices = self._search_collections(names, [(query, 1)], context.task)
        passages = tuple(map(context.numbered, best_passages(rankings)))
        files = (passage_file(place, one).prompt_text for place, one in enumerate(passages, 1))
        text = "".join((*files, " ".join(notices))).strip() or "No passage matches. Try other words."
        return ToolOutput(text, passages=passages)
