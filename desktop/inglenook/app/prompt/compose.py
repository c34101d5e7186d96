"""The one function that turns a chat into a request, with an account of what went into it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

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
from inglenook.app.prompt.turns import is_sent, turns_of, turns_of_reply
from inglenook.base.i18n import joined, tr
from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart, Part, SourcesPart, parts_of
from inglenook.inference.chat_model import ChatModel
from inglenook.inference.request import Request, Tool
from inglenook.inference.schemas import parse_schema
from inglenook.inference.trimming import cuts, longest_prompt


@dataclass(frozen=True)
class Conversation:
    """What a reply answers."""

    history: Sequence[Message]  # a branch, down to the question
    options: ChatOptions
    cache_name: str = ""
    tools: tuple[Tool, ...] = ()
    retrieved: SourcesPart | None = None  # what was read for the question; None until that has been done
    reply: tuple[Part, ...] = ()  # as far as it has come


@dataclass(frozen=True)
class Account:
    """What a request holds of a chat. Whatever tells the user what the model has read comes from here."""

    tokens: int
    context: int
    needed_tokens: int  # with the messages that are left out, and with room for passages
    left_out: tuple[int, ...]  # the messages that the model does not get, by their places in the history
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

    What is stable comes first, so that the KV cache holds: instructions and tools, and then the turns. Passages go
    with their question and stay there. To fit, old files are searched rather than read, then the oldest turns are left
    out, then the question's own files are searched, and last what was read for it goes.
    """
    return _Composer(conversation, model, context).prompt()


def _bare_request(conversation: Conversation) -> Request:
    options = conversation.options
    return Request(
        (Message("system", parts_of(options.system)),) if options.system.strip() else (),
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
        tools=conversation.tools,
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
        self._bare = _bare_request(conversation)
        # The reply's own reasoning stays, since models think on from one call to the next.
        self._reply = list(turns_of_reply(conversation.reply, sees=model.sees))
        self._files = list(dict.fromkeys(file for message in self._history for file in message.attachments))
        self._starts = [at for at, message in enumerate(self._history) if at == 0 or message.role == "user"]
        definitions = sum(model.count(tool_text(tool)) for tool in conversation.tools)
        self._room = self._limit - definitions - self._size(self._bare.messages) - model.tokens_per_turn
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

    def _turns(self, at: int, searched: Sequence[FilePart], latest: SourcesPart = SourcesPart()) -> list[Message]:
        """Return the turns of one message. A question gets the sources of its reply; the last gets `latest`."""
        message = self._history[at]
        if message.role == "user":
            is_last = at + 1 == len(self._history)
            sources = latest if is_last else sources_of(self._history[at + 1]) or SourcesPart()
            message = with_documents(message, searched, sources)
        return turns_of(message, sees=self._model.sees) if is_sent(message) else []

    def _sizes(self, searched: Sequence[FilePart]) -> list[int]:
        return [self._size(self._turns(at, searched)) for at in range(len(self._history))]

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
        sizes = self._sizes(self._files)
        rest = [
            replace(one, parts=tuple(file for file in one.attachments if file not in searched)) for one in self._history
        ]
        more = files_that_do_not_fit(rest, sizes, self._room - self._reserved(searched), self._model)
        if more and not self._reserved(searched):
            more = files_that_do_not_fit(rest, sizes, self._room - self._reserved(more), self._model)
        return searched + more

    def _request(self, cut: int, searched: Sequence[FilePart], given: SourcesPart) -> tuple[Request, int]:
        turns = (turn for at in range(cut, len(self._history)) for turn in self._turns(at, searched, given))
        request = followed_by(replace(self._bare, messages=(*self._bare.messages, *turns)), self._reply)
        return request, self._model.count_request(request)

    def _files_from(self, cut: int) -> list[FilePart]:
        return list(dict.fromkeys(file for message in self._history[cut:] for file in message.attachments))

    def prompt(self) -> Prompt:
        retrieved = self._conversation.retrieved
        searched = self._files_to_search()
        reserved = self._reserved(searched)
        given = self._given
        sizes = self._sizes(searched)
        for cut in cuts([*sizes, reserved + self._size(self._reply)], self._starts, self._room):
            request, tokens = self._request(cut, searched, given)
            if tokens <= self._limit:
                break
        needed = tokens + sum(sizes[:cut]) + (0 if retrieved else reserved)
        whole = [file for file in self._files_from(cut) if file not in searched]
        # A reply that is under way may use up the room that was left for it, before what it has read is taken away.
        limit = self._context - 1 if self._reply else self._limit
        while tokens > limit:
            if whole:
                searched.append(largest := max(whole, key=lambda file: len(file.text)))
                whole.remove(largest)
            elif less := with_less(given):
                given = less
            else:
                break
            request, tokens = self._request(cut, searched, given)
        partial = tuple(file for file in self._files if file not in whole)
        left_out = tuple(at for at in range(cut) if is_sent(self._history[at]))
        sources = self._sources(whole, partial, given)
        return Prompt(request, Account(tokens, self._context, needed, left_out, tuple(whole), partial, sources))

    def _sources(
        self, whole: Sequence[FilePart], partial: Sequence[FilePart], given: SourcesPart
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
            notices=tuple(dict.fromkeys((*given.notices, *notices, *in_part))),
        )
        return sources if sources != SourcesPart() else None
