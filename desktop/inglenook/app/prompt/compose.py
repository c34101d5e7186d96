"""The one function that turns a chat into a request, with an account of what went into it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from inglenook.app.prompt.diagram_hints import diagram_hint
from inglenook.app.prompt.documents import (
    files_named_searched,
    files_that_do_not_fit,
    given_parts,
    passage_budget,
    sources_of,
    sources_within,
    with_documents,
    with_less,
)
from inglenook.app.prompt.earlier_turns import (
    carried_paragraphs,
    pinned_within,
    preceded_by,
    recall_in,
    recalled_paragraphs,
    standing_paragraphs,
)
from inglenook.app.prompt.surroundings import Surroundings, memories_within
from inglenook.app.prompt.tool_choice import WITHOUT_TOOLS, ToolChoice
from inglenook.app.prompt.turns import is_sent, turns_of, turns_of_reply
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.chats.tree import Memory, StoredMessage, Summary
from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart, Part, SourcesPart, parts_of
from inglenook.inference.chat_model import ChatModel
from inglenook.inference.request import Request, Tool
from inglenook.inference.schemas import parse_schema
from inglenook.inference.trimming import cuts, longest_prompt

# Shares of the room for turns. A summary is due beyond the first, so that it is ready before the next turn overflows.
_FULL = 0.7
_KEPT_BESIDE_SUMMARY = 0.25
_FOR_PINNED = 1 / 3
_FOR_MEMORIES = 1 / 6  # of the whole prompt
_CALLS_IN_A_ROUND = 8  # a small model may write the same call until its context is full


@dataclass(frozen=True)
class Conversation:
    """What a reply answers."""

    history: Sequence[StoredMessage]  # a branch, down to the question
    options: ChatOptions
    cache_name: str = ""
    tools: tuple[Tool, ...] = ()
    retrieved: SourcesPart | None = None  # what was read for the question; None until that has been done
    reply: tuple[Part, ...] = ()  # as far as it has come
    asked_at: float = 0  # in seconds since the epoch; with 0, the model is told no date
    memories: tuple[Memory, ...] = ()  # the oldest first
    needs_no_tool: bool = False  # the model is told so, with the question


@dataclass(frozen=True)
class Account:
    """What a request holds of a chat. Whatever tells the user what the model has read comes from here."""

    tokens: int
    context: int
    needed_tokens: int  # with the messages that are left out, and with room for passages
    left_out: tuple[int, ...]  # the messages that the model does not get as turns, by their places in the history
    summarised: int  # how many of the first messages it gets a summary of
    unseen: tuple[int, ...]  # those left out that are neither in that summary nor pinned
    summary_due: int  # how many of the first messages a new summary should cover; 0 if none is due
    has_recall: bool  # the reply's own recall went in
    memories: int
    whole_files: tuple[FilePart, ...]
    partial_files: tuple[FilePart, ...]  # of which it gets only passages, or nothing
    sources: SourcesPart | None  # the line above the reply, with the passages that went in

    @property
    def overflows(self) -> bool:
        """The question does not fit, even with all else left out. Such a request is never sent."""
        return self.tokens >= self.context


@dataclass(frozen=True)
class Prompt:
    request: Request
    account: Account


def compose(conversation: Conversation, model: ChatModel, context: int) -> Prompt:
    """Build the request that fits `context`, and leaves room for the reply.

    What is stable comes first, so that the KV cache holds: instructions, memories and tools, a summary, and then the
    turns. Passages and recalled turns go with their question and stay there. To fit, old files are searched rather
    than read, then the oldest turns give way to their summary or are left out, then all that was kept of them goes,
    then the question's own files are searched, and last what was read for it goes.
    """
    return _Composer(conversation, model, context).prompt()


def _bare_request(conversation: Conversation) -> Request:
    options = conversation.options
    return Request(
        (),
        options.sampling,
        options.max_tokens,
        options.stop,
        options.thinking,
        effort=options.effort,
        thinking_budget=options.thinking_budget,
        priority="person",
        reads_chat_cache=True,
        chat=conversation.cache_name,
        schema=parse_schema(options.schema) if options.schema else None,
        max_tool_calls=_CALLS_IN_A_ROUND if conversation.tools else None,
    )


def followed_by(request: Request, turns: Sequence[Message]) -> Request:
    """Have the model go on from the end of a reply: after the results of its calls, or in the middle of its text."""
    request = replace(request, messages=(*request.messages, *turns))
    return replace(request, resume=True, schema=None) if turns and turns[-1].role == "assistant" else request


def tool_text(tool: Tool) -> str:
    """Write a tool's definition as JSON, which is how most templates do."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return json.dumps({"type": "function", "function": function}, ensure_ascii=False)


class _Composer:
    """The working state of one call of `compose`."""

    def __init__(self, conversation: Conversation, model: ChatModel, context: int) -> None:
        self._conversation = conversation
        self._history = conversation.history
        self._model = model
        self._context = context
        self._limit = longest_prompt(context, conversation.options.max_tokens)
        first = next((message.text for message in self._history if message.role == "user"), "")
        self._tool_choice = ToolChoice(conversation.tools, first, is_small_model=model.is_small)
        self._bare = replace(_bare_request(conversation), tools=self._tool_choice.tools)
        # The reply's own reasoning stays, since models think on from one call to the next.
        self._reply = list(turns_of_reply(conversation.reply, sees=model.sees))
        self._files = list(dict.fromkeys(file for message in self._history for file in message.attachments))
        self._starts = [at for at, message in enumerate(self._history) if at == 0 or message.role == "user"]
        definitions = sum(model.count(tool_text(tool)) for tool in self._bare.listed_tools)
        self._by_uid = {message.uid: message for message in self._history}
        self._memories = memories_within(conversation.memories, round(self._limit * _FOR_MEMORIES), model)
        self._surroundings = Surroundings(self._history, conversation.asked_at, self._memories)
        self._summary: Summary | None = None
        self._summarised = 0
        self._keeps_earlier = True  # the summary, pinned messages and the question's recall go in
        self._room = self._limit - definitions - self._size(self._system(0)) - model.tokens_per_turn
        self._pinned_room = round(self._room * _FOR_PINNED)
        self._given = given = sources_within(conversation.retrieved or SourcesPart(), model)
        is_search = not given.reading or given.reading.method == "search"
        self._reading_tokens = 0 if is_search else model.count(Message("user", tuple(given_parts(given))).prompt_text)

    def _size(self, turns: Sequence[Message]) -> int:
        """Estimate tokens turn by turn, so that the counts of earlier turns are reused."""
        model = self._model
        calls = (json.dumps(call.arguments, ensure_ascii=False) for turn in turns for call in turn.tool_calls)
        texts = (*(turn.prompt_text for turn in turns), *(turn.reasoning for turn in turns), *calls)
        images = sum(model.count_image(image, self._bare) for turn in turns for image in turn.images)
        return sum(map(model.count, filter(None, texts))) + images + len(turns) * model.tokens_per_turn

    def _system(self, cut: int) -> list[Message]:
        own = self._conversation.options.system
        standing = standing_paragraphs(self._summary) if self._keeps_earlier else []
        instructions = [*([own] if own.strip() else []), *self._tool_choice.for_system()]
        paragraphs = [*instructions, *self._surroundings.for_system(cut), *standing]
        return [Message("system", parts_of("\n\n".join(paragraphs)))] if paragraphs else []

    def _pinned(self, cut: int) -> list[StoredMessage]:
        return pinned_within(self._history[:cut], self._pinned_room, self._model) if self._keeps_earlier else []

    def _turns(
        self, at: int, searched: Sequence[FilePart], latest: SourcesPart = SourcesPart(), cut: int = 0
    ) -> list[Message]:
        """Return the turns of one message. A question gets the sources of its reply; the last gets `latest`.

        The question at `cut` also gets what is kept of the turns before it.
        """
        message = self._history[at]
        if message.role == "user":
            if at + 1 < len(self._history):
                sources = sources_of(self._history[at + 1]) or SourcesPart()
                recall = recall_in(self._history[at + 1].parts)
            else:
                sources = latest
                recall = recall_in(self._conversation.reply) if self._keeps_earlier else None
            if at == cut:
                opening = carried_paragraphs(self._summary, self._pinned(cut)) if self._keeps_earlier else []
            else:
                opening = self._surroundings.news(at)
            opening += recalled_paragraphs(recall, self._by_uid)
            opening += self._tool_choice.for_question(message.text)
            opening += diagram_hint(message.text)
            is_answered_unaided = self._conversation.needs_no_tool and at + 1 == len(self._history)
            parts = preceded_by(with_documents(message, searched, sources), opening).parts
            message = replace(message, parts=(*parts, WITHOUT_TOOLS) if is_answered_unaided else parts)
        return turns_of(message, sees=self._model.sees, is_local=self._model.is_local) if is_sent(message) else []

    def _sizes(self, searched: Sequence[FilePart]) -> list[int]:
        """The messages that the summary covers have no size."""
        kept = range(self._summarised, len(self._history))
        return [0] * self._summarised + [self._size(self._turns(at, searched, cut=-1)) for at in kept]

    def _carried_size(self, summary: Summary | None, cut: int) -> int:
        return sum(
            map(self._model.count, (*standing_paragraphs(summary), *carried_paragraphs(summary, self._pinned(cut))))
        )

    def _sizes_before_question(self) -> dict[int, int]:
        """Return the tokens from each place up to the question, for the places from which they fit the room."""
        last = len(self._history) - 1
        sizes = {last: 0}
        for at in reversed(range(last)):
            if (size := sizes[at + 1] + self._size(self._turns(at, self._files, cut=-1))) > self._room:
                break
            sizes[at] = size
        return sizes

    def _choose_summary(self) -> int:
        """Take the summary that covers least and leaves room to go on. Return how far a new one should cover, or 0.

        Files do not count, since they are searched before any turn gives way.
        """
        if len(self._starts) < 2:
            return 0
        has_passages = self._files or self._conversation.options.documents
        usable = self._room - (passage_budget(self._model) if has_passages else 0)
        question = self._turns(len(self._history) - 1, self._files, cut=-1)
        most = min(_FULL * usable, self._room - self._size((*question, *self._reply)) - self._reserved(self._files))
        sizes = self._sizes_before_question()
        summaries = {0: None} | {
            at: self._history[at - 1].summary for at in self._starts[1:] if self._history[at - 1].summary
        }
        fits = (at for at in summaries if at in sizes and sizes[at] + self._carried_size(summaries[at], at) <= most)
        fitting = next(fits, None)
        self._summarised = start = max(summaries) if fitting is None else fitting
        self._summary = summaries[start]
        self._room -= self._carried_size(self._summary, start)
        # The last exchange stays whole, since the next question is likely to be about it.
        answered = self._starts[:-1]
        due = next((at for at in answered if sizes.get(at, math.inf) <= _KEPT_BESIDE_SUMMARY * usable), answered[-1])
        return due if fitting is None and due > start else 0

    def _reserved(self, searched: Sequence[FilePart]) -> int:
        """Passages get their whole budget, whatever is found, so that a prompt can be read ahead of the search."""
        is_searching = searched or self._conversation.options.documents
        return max(passage_budget(self._model) if is_searching else 0, self._reading_tokens)

    def _files_to_search(self) -> list[FilePart]:
        """What was searched for a reply stays searched, so that each of its rounds extends the last one's prompt."""
        if not self._files:
            return []
        retrieved = self._conversation.retrieved
        searched = files_named_searched(self._history, retrieved) if retrieved else []
        in_turns = self._files_from(self._summarised)
        searched += [file for file in self._files if file not in in_turns and file not in searched]
        sizes = self._sizes(self._files)
        rest = [
            replace(one, parts=tuple(file for file in one.attachments if file not in searched)) for one in self._history
        ]
        more = files_that_do_not_fit(rest, sizes, self._room - self._reserved(searched), self._model)
        if more and not self._reserved(searched):
            more = files_that_do_not_fit(rest, sizes, self._room - self._reserved(more), self._model)
        return searched + more

    def _request(self, cut: int, searched: Sequence[FilePart], given: SourcesPart) -> tuple[Request, int]:
        turns = (turn for at in range(cut, len(self._history)) for turn in self._turns(at, searched, given, cut))
        request = replace(self._bare, messages=(*self._system(cut), *turns), day=self._surroundings.day(cut))
        request = followed_by(request, self._reply)
        return request, self._model.count_request(request)

    def _files_from(self, cut: int) -> list[FilePart]:
        return list(dict.fromkeys(file for message in self._history[cut:] for file in message.attachments))

    def prompt(self) -> Prompt:
        retrieved = self._conversation.retrieved
        summary_due = self._choose_summary()
        searched = self._files_to_search()
        reserved = self._reserved(searched)
        given = self._given
        sizes = self._sizes(searched)
        starts = [start for start in self._starts if start >= self._summarised]
        for cut in cuts([*sizes, reserved + self._size(self._reply)], starts, self._room):
            request, tokens = self._request(cut, searched, given)
            if tokens <= self._limit:
                break
        covered = (
            self._model.count(one.text) + self._model.tokens_per_turn for one in self._history[: self._summarised]
        )
        needed = tokens + sum(covered) + sum(sizes[:cut]) + (0 if retrieved else reserved)
        whole = [file for file in self._files_from(cut) if file not in searched]
        # A reply that is under way may use up the room that was left for it, before what it has read is taken away.
        limit = self._context - 1 if self._reply else self._limit
        while tokens > limit:
            if cut and self._keeps_earlier:
                self._keeps_earlier = False
            elif whole:
                searched.append(largest := max(whole, key=lambda file: len(file.text)))
                whole.remove(largest)
            elif less := with_less(given):
                given = less
            else:
                break
            request, tokens = self._request(cut, searched, given)
        partial = tuple(file for file in self._files if file not in whole)
        left_out = tuple(at for at in range(cut) if is_sent(self._history[at]))
        summarised = self._summarised if self._keeps_earlier else 0
        pinned = {message.uid for message in self._pinned(cut)}
        account = Account(
            tokens,
            self._context,
            needed,
            left_out,
            summarised,
            unseen=tuple(at for at in left_out if at >= summarised and self._history[at].uid not in pinned),
            summary_due=max(summary_due, cut if cut > self._summarised else 0),
            has_recall=self._keeps_earlier and bool(recall_in(self._conversation.reply)),
            memories=len(self._memories),
            whole_files=tuple(whole),
            partial_files=partial,
            sources=self._sources(whole, partial, given, self._lacking(cut)),
        )
        return Prompt(request, account)

    def _lacking(self, cut: int) -> list[str]:
        """Say what the user wanted the model to keep in mind, and it has not got."""
        pinned = sum(message.pinned for message in self._history[:cut]) - len(self._pinned(cut))
        memories = len(self._conversation.memories) - len(self._memories)
        sentences = {
            tr_plural("{count} pinned message did not fit.", "{count} pinned messages did not fit.", pinned): pinned,
            tr_plural("{count} memory did not fit.", "{count} memories did not fit.", memories): memories,
        }
        return [sentence for sentence, count in sentences.items() if count]

    def _sources(
        self, whole: Sequence[FilePart], partial: Sequence[FilePart], given: SourcesPart, lacking: Sequence[str]
    ) -> SourcesPart | None:
        asked_about = [file for file in self._history[-1].attachments if file in whole] if self._history else []
        unread = (file.name for file in partial if file.name not in given.searched_files)
        notices = (tr("{file} did not fit, so the model has not read it.", file=name) for name in unread)
        in_part = (
            tr("The model read {file}, but not all of it. {what}", file=file.name, what=joined(" ", file.left_out))
            for file in asked_about
            if file.left_out
        )
        sources = msgspec.structs.replace(
            given,
            whole_files=tuple(file.name for file in asked_about if not file.left_out),
            notices=tuple(dict.fromkeys((*given.notices, *notices, *in_part, *lacking))),
        )
        return sources if sources != SourcesPart() else None
