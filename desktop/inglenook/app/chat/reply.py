"""A reply as it is made: asked of the model round by round, gathered into parts, and saved as it streams."""

import logging
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import msgspec

from inglenook.app.chat.fitting import fitted_prompt, fitted_result
from inglenook.app.chat.preparation import Consent, Preparer
from inglenook.app.chat.scanned import ChatScans, has_unseen_images, notices_of_ocr
from inglenook.app.chat.sending_consent import AGREED_TO_SEND, NotSent, Outgoing, SendingQuestion
from inglenook.app.citations.check import with_checked_texts
from inglenook.app.citations.evidence import Evidence
from inglenook.app.citations.numbering import SourceNumbers
from inglenook.app.prompt import tool_results
from inglenook.app.prompt.compose import Conversation
from inglenook.app.prompt.documents import sources_of
from inglenook.app.reading.inquiry import Notebook, ReadingOffer
from inglenook.app.runtime.chat_models import OpenModel, sees
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.resolver import Resolver
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.side_requests import SideModel
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.toolbox import Approver, Toolbox
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.chats.database import CannotSave
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Status, StoredMessage
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import (
    FilePart,
    NotesPart,
    NoticePart,
    Part,
    SourcesPart,
    ToolCallPart,
    ToolResultPart,
)
from inglenook.conversation.readings import Method
from inglenook.conversation.rounds import tool_uses, unfinished_result
from inglenook.inference.events import Event, Listener, Measured, PartStart, ReasoningDelta, Stats, TextDelta
from inglenook.inference.no_vision import CannotSee
from inglenook.inference.part_stream import PartGatherer
from inglenook.inference.request import PromptTooLong, Request
from inglenook.models.library import LocalModel
from inglenook.tools.approval import Decision, Question
from inglenook.tools.definitions import CallContext

log = logging.getLogger(__name__)
ROUND_LIMIT = "tool_limit"  # a reply's `finish_reason`, beside those that a model gives
_STATUS: dict[str, Status] = {"stop": "done", "length": "length"}  # for any other reason, a reply is "stopped"
_CUT_SHORT = {
    "content_filter": tr("The server's content filter ended this reply, so it is incomplete."),
    "abort": tr("The server gave this reply up before its end, so it is incomplete."),
}
_KEPT_UNMEASURED = 4000  # characters of a tool's result, when the model is not there to count them


@dataclass(frozen=True)
class ReplyOptions:
    """How to get one reply."""

    model: str
    anyway: bool = False  # load the model even if the load would be refused
    options: ChatOptions | None = None  # in place of the chat's own, this once
    listener: Listener | None = None
    task: Task = field(default_factory=Task)  # it gets the progress, and can cancel before the reply starts
    part_listener: Callable[[Part], None] | None = None  # hears of calls, their results and notices
    approve: Callable[[Question], Decision] | None = None  # decides on every call, whatever is always allowed
    max_rounds: int | None = None  # in place of the setting
    asks_before_sending: bool = False  # the user is there to say whether the chat may leave this computer
    offers_choices: bool = False  # and whether a long reading is worth the wait
    method: Method | None = None  # how to read the chat's files, if the user has said


@dataclass(frozen=True)
class ReplyServices:
    resolver: Resolver
    router: Router
    preparer: Preparer
    tools: ToolService
    scans: ChatScans


def _over_all_rounds(before: Stats, latest: Stats) -> Stats:
    """The prompt and the speeds are the latest round's."""
    return replace(
        latest,
        completion_tokens=before.completion_tokens + latest.completion_tokens,
        drafted_tokens=before.drafted_tokens + latest.drafted_tokens,
        accepted_tokens=before.accepted_tokens + latest.accepted_tokens,
        reasoning_s=before.reasoning_s + latest.reasoning_s,
        ttft_s=before.ttft_s or latest.ttft_s,
    )


class Reply:
    """Its attributes may be read from any thread. A window polls them, so that no token has to wake it."""

    def __init__(
        self,
        store: ChatStore,
        chat_id: int,
        message: StoredMessage,
        options: ReplyOptions,
        conversation: Conversation,
        agreed_destinations: frozenset[str],
        numbers: SourceNumbers,
        whole_chat: Sequence[StoredMessage],
    ) -> None:
        self.chat_id = chat_id
        self._store = store
        self._options = options
        self._conversation = conversation
        self._agreed_destinations = agreed_destinations
        self._numbers = numbers
        self._whole_files: tuple[FilePart, ...] = ()
        self._whole_chat = whole_chat  # with its other branches, whose notes can be used again
        self._omitted_messages = 0
        self._message = self._saved = message
        self._gatherer = PartGatherer(message.parts)
        self._task = Task(self._note_progress)
        self._earlier_rounds = Stats()
        self.progress: Progress | None = None  # None while the parts themselves show what is going on
        self.question: Question | None = None  # a call that waits for the user
        self.sending_question: SendingQuestion | None = None
        self.reading_offer: ReadingOffer | None = None
        self.stats = Stats()
        self.finish_reason = "cancelled"
        self.error: Exception | None = None
        self.save_error: CannotSave | None = None
        self.ended = threading.Event()

    @property
    def id(self) -> int:
        return self._message.id

    @property
    def message(self) -> StoredMessage:
        stats = self._message.stats | asdict(self.stats) if self.stats != Stats() else self._message.stats
        return replace(self._message, parts=self._gatherer.parts, stats=stats)

    def stop(self) -> None:
        self._task.cancel()

    def _note_progress(self, progress: Progress) -> None:
        self.progress = progress
        self._options.task.forward(progress)

    def _take_stats(self, stats: Stats) -> None:
        self.stats = _over_all_rounds(self._earlier_rounds, replace(stats, omitted_messages=self._omitted_messages))

    def _hear(self, event: Event) -> None:
        self._gatherer.take(event)
        match event:
            case Measured(stats):
                self._take_stats(stats)
            case TextDelta() | ReasoningDelta():
                self.progress = None
            case PartStart(ToolCallPart(name)):
                self.progress = Progress(tr("Writing a call to {tool}", tool=name[:80]))
        if self._options.listener:
            self._options.listener(event)

    def save(self) -> None:
        """If the disk is full, the text stays here and the next call tries again."""
        if (message := self.message) == self._saved:
            return
        try:
            self._store.save(message)
        except CannotSave as error:
            self.save_error = error
        else:
            self._saved = message
            self.save_error = None

    def _append(self, *parts: Part) -> None:
        """Add parts that no model wrote. It must not be used during a round."""
        self._gatherer = PartGatherer((*self._gatherer.parts, *parts))
        self.save()
        for part in parts:
            self._tell(part)

    def _tell(self, part: Part) -> None:
        if self._options.part_listener:
            self._options.part_listener(part)

    def _amend(self, call: ToolCallPart, **fields: object) -> ToolCallPart:
        amended = msgspec.structs.replace(call, **fields)
        self._gatherer = PartGatherer(amended if part is call else part for part in self._gatherer.parts)
        return amended

    def _open_calls(self) -> list[ToolCallPart]:
        return [use.call for use in tool_uses(self._gatherer.parts) if not use.result]

    def _close_calls(self) -> None:
        if calls := self._open_calls():
            self._append(*map(unfinished_result, calls))

    def run(self, services: ReplyServices) -> None:
        try:
            with self._options.task.interrupting(self.stop):
                self._close_calls()  # of a reply that is continued after a crash
                self.finish_reason = self._answer(services.resolver.resolve(self._options.model), services)
        except Cancelled:
            pass
        except Exception as error:
            self.error = error
        self._close_calls()
        self._check_citations()
        has_failed = self.error and not isinstance(self.error, NotSent)
        self._message = replace(
            self._message, status="failed" if has_failed else _STATUS.get(self.finish_reason, "stopped")
        )
        self.save()
        services.scans.keep_reading(self._store, self.chat_id, self._conversation.history)

    def _check_citations(self) -> None:
        options = self._conversation.options
        if options.schema:
            return
        self.save()
        try:
            evidence = Evidence(self._conversation.history, self.message, self._whole_files, options.system)
            self._gatherer = PartGatherer(with_checked_texts(self._gatherer.parts, evidence, self._numbers))
        except Exception as error:  # the reply stands as it was written; the error may quote it
            log.error("A reply's citations could not be checked: %s", type(error).__name__)

    def _numbered(self, sources: SourcesPart | None) -> SourcesPart | None:
        """Those of a reply that is being continued keep the numbers that its text has."""
        if not sources or sources == sources_of(self.message):
            return sources
        return msgspec.structs.replace(sources, passages=tuple(map(self._numbers.numbered, sources.passages)))

    @property
    def _so_far(self) -> Conversation:
        return replace(self._conversation, reply=self._gatherer.parts)

    def _refuse_unseen_images(self, model: LocalModel | RemoteModel, can_see: bool | None) -> None:
        """Earlier images become notes, but a question about an image is not answered without it."""
        history = self._conversation.history
        is_begun = self.message.text or self.message.tool_calls
        if can_see is False and history and has_unseen_images(history[-1]) and not is_begun:
            raise CannotSee(model.title if isinstance(model, LocalModel) else model.name)

    def _read_scans(self, model: LocalModel | RemoteModel, services: ReplyServices) -> None:
        """A loaded model may have had no room for its projector, and then it cannot see either."""
        loaded = services.router.at_hand(model.name)
        can_see = loaded.sees if loaded else sees(model)
        history = services.scans.prepared(self._store, self._conversation.history, can_see, self._task)
        self._conversation = replace(self._conversation, history=history)
        if history and not self.message.parts:
            self._append(*map(NoticePart, notices_of_ocr(history, can_see)))

    def _retrieved(self, model: LocalModel | RemoteModel, services: ReplyServices) -> SourcesPart | None:
        """A reply that is continued has its sources, or else the notes of the reading that was stopped."""
        if found := sources_of(self.message):
            return found
        if self.message.text or self.message.reasoning:
            return None
        stopped = (part.method for part in self.message.parts if isinstance(part, NotesPart))
        return services.preparer.sources_for(
            self._so_far,
            SideModel(services.router, model, self._task, self._options.anyway),
            self._options.method or next(stopped, None),
            Notebook(self._whole_chat, self._keep_notes),
            Consent(self._ask_to_send, self._offer_reading),
        )

    def _keep_notes(self, notes: NotesPart) -> None:
        others = (part for part in self._gatherer.parts if not isinstance(part, NotesPart))
        self._gatherer = PartGatherer((*others, notes))
        self.save()

    def _offer_reading(self, offer: ReadingOffer) -> bool:
        if not self._options.offers_choices:
            return True
        self.progress = None
        self.reading_offer = offer
        try:
            return offer.wait(self._task)
        finally:
            self.reading_offer = None

    def _show_sources(self, sources: SourcesPart | None) -> None:
        shown = sources_of(self.message)
        if sources and not shown:
            self._append(sources)
        elif sources and sources != shown:
            self._gatherer = PartGatherer(sources if part is shown else part for part in self._gatherer.parts)
            self._tell(sources)

    def _ask_to_send(self, destination: str, outgoing: Callable[[], Outgoing]) -> None:
        if not self._options.asks_before_sending or destination in ("", *self._agreed_destinations):
            return
        self.progress = None
        self.sending_question = SendingQuestion(outgoing())
        try:
            agrees = self.sending_question.wait(self._task)
        finally:
            self.sending_question = None
        if not agrees:
            raise NotSent(
                tr(
                    "Nothing was sent to {destination}. Choose a model on this computer, and try again.",
                    destination=destination,
                )
            )
        self._agreed_destinations |= {destination}
        self._message = replace(self._message, stats=self._message.stats | {AGREED_TO_SEND: True})

    def _next_request(self, model: LocalModel | RemoteModel, opened: OpenModel) -> Request:
        self._refuse_unseen_images(model, opened.sees)
        prompt = fitted_prompt(self._so_far, opened, self._task)
        account = prompt.account
        if account.overflows:
            raise PromptTooLong(account.tokens, account.context)
        self._ask_to_send(opened.destination, partial(Outgoing.of, prompt, self._conversation, opened.destination))
        self._omitted_messages = len(account.left_out)
        self._whole_files = account.whole_files
        self._show_sources(account.sources)
        return prompt.request

    def _answer(self, model: LocalModel | RemoteModel, services: ReplyServices) -> str:
        """Let the model write, run its calls, and so on until it calls nothing. Return why the reply ended."""
        self._read_scans(model, services)
        if isinstance(model, LocalModel) and not model.problem:
            self._refuse_unseen_images(model, sees(model))  # before a load that could not help
        options = self._conversation.options
        context = CallContext(self._task, options.documents, numbered=self._numbers.numbered)
        toolbox = Toolbox(services.tools, options.tools, self._task, context=context)
        self._append(*map(NoticePart, toolbox.problems))
        self._conversation = replace(self._conversation, tools=toolbox.offered)
        self._conversation = replace(self._conversation, retrieved=self._numbered(self._retrieved(model, services)))
        max_rounds = self._options.max_rounds or services.tools.max_rounds
        next_request = partial(self._next_request, model)
        for _ in range(max_rounds):
            ending = services.router.answer(
                model, next_request, self._hear, self._task, anyway=self._options.anyway, meanwhile=self.save
            )
            if ending.reason in _CUT_SHORT:
                self._append(NoticePart(_CUT_SHORT[ending.reason]))
            self._take_stats(ending.stats)
            self._earlier_rounds = self.stats
            calls = [self._identified(call, toolbox) for call in self._open_calls()]
            if ending.reason != "stop" or not calls:
                return ending.reason
            for call in calls:
                self._run_call(call, model, toolbox, services)
        limit = tr_plural(
            "The reply ended at its limit of {count} round of tool calls.",
            "The reply ended at its limit of {count} rounds of tool calls.",
            max_rounds,
        )
        self._append(NoticePart(limit))
        return ROUND_LIMIT

    def _identified(self, call: ToolCallPart, toolbox: Toolbox) -> ToolCallPart:
        """Most families give their calls no ids. Mistral's templates want nine letters and digits."""
        has_own_id = call.id and all(other is call or other.id != call.id for other in self.message.tool_calls)
        tool = toolbox.tools.get(call.name)
        call_id = call.id if has_own_id else secrets.token_hex(5)[:9]
        return self._amend(call, id=call_id, server=tool.server if tool else "", tool=tool.name if tool else "")

    def _run_call(
        self, call: ToolCallPart, model: LocalModel | RemoteModel, toolbox: Toolbox, services: ReplyServices
    ) -> None:
        def ask_in_chat(question: Question) -> Decision:
            self.progress = None
            self.question = question
            services.tools.asked.publish((self.chat_id, question))
            try:
                return question.wait(self._task)
            finally:
                self.question = None

        def starting() -> None:
            self.progress = None
            self._amend(call, started=True)
            self.save()

        self.progress = None
        self.save()
        self._tell(call)
        approve = self._options.approve
        use = toolbox.run(call, Approver(approve or ask_in_chat, uses_stored_consent=not approve), starting)
        assert use.result
        self._append(self._fitted(use.result, model, services.router), *use.images)
        self.progress = Progress(Stage.READING_RESULT)

    def _fitted(self, result: ToolResultPart, model: LocalModel | RemoteModel, router: Router) -> ToolResultPart:
        if len(result.text) <= tool_results.ALWAYS_KEPT:
            return result
        try:
            with router.open(model, self._task) as opened:  # it may have been unloaded while the call waited
                return fitted_result(result, self._so_far, opened, self._task)
        except (UserError, Cancelled):  # the result must be kept, and the next round will name the cause
            return tool_results.cut_to(result, _KEPT_UNMEASURED)
