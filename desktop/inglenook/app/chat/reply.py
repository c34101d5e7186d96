"""A reply as it is made: prepared, and asked of the model round by round."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import msgspec

from inglenook.app.chat.calls import CallRunner, close_calls, open_calls
from inglenook.app.chat.finishing import Finisher
from inglenook.app.chat.fitting import fitted_prompt
from inglenook.app.chat.live_message import LiveMessage
from inglenook.app.chat.long_chats import LongChats
from inglenook.app.chat.needless_calls import is_needless
from inglenook.app.chat.preparation import Consent, Preparer
from inglenook.app.chat.prompt_pace import PromptPace
from inglenook.app.chat.scanned import ChatScans, has_unseen_images, notices_of_ocr
from inglenook.app.chat.sending_consent import AGREED_TO_SEND, NotSent, Outgoing, SendingQuestion
from inglenook.app.citations.numbering import SourceNumbers
from inglenook.app.memory.remembering import is_request, possible_fact
from inglenook.app.prompt.compose import Conversation, Prompt
from inglenook.app.prompt.documents import sources_of
from inglenook.app.prompt.earlier_turns import recall_in
from inglenook.app.reading.inquiry import Notebook, ReadingOffer
from inglenook.app.runtime.chat_models import OpenModel, sees
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.resolver import Resolver
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.side_requests import SideModel
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.toolbox import Approver, Toolbox
from inglenook.base.errors import Cancelled
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.chats.database import CannotSave
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Memory, Status, StoredMessage, WholeChat
from inglenook.config.settings import SettingsFile
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import (
    FilePart,
    NotesPart,
    NoticePart,
    Part,
    ReasoningPart,
    SourcesPart,
    ToolCallPart,
)
from inglenook.conversation.readings import Method
from inglenook.inference.events import Event, Listener, Measured, PartStart, ReasoningDelta, Stats, TextDelta
from inglenook.inference.no_vision import CannotSee
from inglenook.inference.request import PromptTooLong, Request
from inglenook.models.library import LocalModel
from inglenook.tools.approval import Decision, Question
from inglenook.tools.definitions import CallContext
from inglenook.tools.forms import Form, Values

log = logging.getLogger(__name__)
ROUND_LIMIT = "tool_limit"  # a reply's `finish_reason`, beside those that a model gives
_STATUS: dict[str, Status] = {"stop": "done", "length": "length"}  # for any other reason, a reply is "stopped"
_CUT_SHORT = {
    "content_filter": tr("The server's content filter ended this reply, so it is incomplete."),
    "abort": tr("The server gave this reply up before its end, so it is incomplete."),
}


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
    fill_in: Callable[[Form], Values | None] | None = None  # answers a server's questions, in place of `Reply.form`


@dataclass(frozen=True)
class ReplyServices:
    resolver: Resolver
    router: Router
    preparer: Preparer
    tools: ToolService
    scans: ChatScans
    long_chats: LongChats
    settings: SettingsFile


@dataclass(frozen=True)
class ReplyPlace:
    """Where a reply stands, and what it needs of the rest of its chat."""

    store: ChatStore
    whole: WholeChat  # with its other branches, whose notes can be used again
    agreed_destinations: frozenset[str]
    numbers: SourceNumbers
    memories_for: Callable[[str], tuple[Memory, ...]]  # given the destination
    remember: Callable[[str], str]  # it keeps a fact, and returns a notice


class Reply:
    """Its attributes may be read from any thread. A window polls them, so that no token has to wake it."""

    def __init__(
        self,
        place: ReplyPlace,
        message: StoredMessage,
        options: ReplyOptions,
        conversation: Conversation,
        services: ReplyServices,
    ) -> None:
        self.id = message.id
        self.chat_id = place.whole.chat.id
        self._place = place
        self._options = options
        self._conversation = conversation
        self._services = services
        self._agreed_destinations = place.agreed_destinations
        self._memories_for = cache(place.memories_for)  # so that each round's prompt extends the last
        self._whole_files: tuple[FilePart, ...] = ()
        self._live = LiveMessage(place.store, message, options.part_listener)
        self._is_prepared = False
        question = conversation.history[-1].text if conversation.history else ""
        self._finisher = Finisher(question, services.settings.current)
        self._task = Task(self._note_progress)
        self._progress: Progress | PromptPace | None = None
        self._pace: PromptPace | None = None  # of the latest request
        self._prompt_token_s = 0.0  # the time that a token of the prompt should take; 0 for a remote model
        self.question: Question | None = None  # a call that waits for the user
        self.form: Form | None = None  # what a server asks during its call
        self.sending_question: SendingQuestion | None = None
        self.reading_offer: ReadingOffer | None = None
        self.finish_reason = "cancelled"
        self.error: Exception | None = None
        self.ended = threading.Event()

    @property
    def message(self) -> StoredMessage:
        return self._live.message

    @property
    def progress(self) -> Progress | None:
        """None while the parts themselves show what is going on."""
        progress = self._progress
        return progress.at(time.monotonic()) if isinstance(progress, PromptPace) else progress

    @property
    def stats(self) -> Stats:
        return self._live.stats

    @property
    def save_error(self) -> CannotSave | None:
        return self._live.save_error

    @property
    def waits_for_user(self) -> bool:
        return any((self.question, self.form, self.sending_question, self.reading_offer))

    @property
    def can_answer_now(self) -> bool:
        """The model is thinking, and can be made to stop."""
        return self._finisher.can_answer_now

    def answer_now(self) -> None:
        self._finisher.answer_now()

    def stop(self) -> None:
        self._task.cancel()

    def save(self) -> None:
        self._live.save()

    def _note_progress(self, progress: Progress | None) -> None:
        if progress and progress.stage is Stage.READING_PROMPT and self._pace:
            self._progress = self._pace = self._pace.after(progress, time.monotonic())
        else:
            self._progress = progress
        if progress:
            self._options.task.forward(progress)

    def _begin_reading(self, unread_tokens: int) -> None:
        stage = Stage.READING_RESULT if self.message.tool_results else Stage.READING_PROMPT
        now = time.monotonic()
        self._progress = self._pace = PromptPace(stage, now, now, unread_tokens * self._prompt_token_s)

    def _hear(self, event: Event) -> None:
        self._live.take(event)
        self._finisher.hear(event)
        match event:
            case TextDelta() | ReasoningDelta():
                self._progress = None
            case Measured(stats) if self._prompt_token_s and not stats.completion_tokens:
                self._begin_reading(stats.prompt_tokens - stats.cached_tokens)
            case PartStart(ToolCallPart(name)):
                self._progress = Progress(tr("Writing a call to {tool}", tool=name[:80]))
        if self._options.listener:
            self._options.listener(event)

    def run(self) -> None:
        try:
            with self._options.task.interrupting(self.stop):
                close_calls(self._live)  # of a reply that is continued after a crash
                self.finish_reason = self._answer(self._services.resolver.resolve(self._options.model))
        except Cancelled:
            pass
        except Exception as error:
            self.error = error
        close_calls(self._live)
        self._check_citations()
        self._live.append(*map(NoticePart, dict.fromkeys(self._finisher.notices)))
        has_failed = self.error and not isinstance(self.error, NotSent)
        self._live.end("failed" if has_failed else _STATUS.get(self.finish_reason, "stopped"))
        self._services.scans.keep_reading(self._place.store, self.chat_id, self._conversation.history)

    def _check_citations(self) -> None:
        from inglenook.app.citations.check import with_checked_texts
        from inglenook.app.citations.evidence import Evidence

        options = self._conversation.options
        if options.schema:
            return
        self.save()
        try:
            evidence = Evidence(self._conversation.history, self.message, self._whole_files, options.system)
            self._live.put(with_checked_texts(self._live.parts, evidence, self._place.numbers))
        except Exception as error:  # the reply stands as it was written; the error may quote it
            log.error("A reply's citations could not be checked: %s", type(error).__name__)

    def _numbered(self, sources: SourcesPart | None) -> SourcesPart | None:
        """Those of a reply that is being continued keep the numbers that its text has."""
        if not sources or sources == sources_of(self.message):
            return sources
        return msgspec.structs.replace(sources, passages=tuple(map(self._place.numbers.numbered, sources.passages)))

    @property
    def _so_far(self) -> Conversation:
        return replace(self._conversation, reply=self._live.parts)

    def _refuse_unseen_images(self, model: LocalModel | RemoteModel, can_see: bool | None) -> None:
        """Earlier images become notes, but a question about an image is not answered without it."""
        history = self._conversation.history
        is_begun = self.message.text or self.message.tool_calls
        if can_see is False and history and has_unseen_images(history[-1]) and not is_begun:
            raise CannotSee(model.title if isinstance(model, LocalModel) else model.name)

    def _read_scans(self, model: LocalModel | RemoteModel) -> None:
        """A loaded model may have had no room for its projector, and then it cannot see either."""
        loaded = self._services.router.at_hand(model.name)
        can_see = loaded.sees if loaded else sees(model)
        history = self._services.scans.prepared(self._place.store, self._conversation.history, can_see, self._task)
        self._conversation = replace(self._conversation, history=history)
        if history and not self.message.parts:
            self._live.append(*map(NoticePart, notices_of_ocr(history, can_see)))

    def _retrieved(self, model: LocalModel | RemoteModel) -> SourcesPart | None:
        """A reply that is continued has its sources, or else the notes of the reading that was stopped."""
        if found := sources_of(self.message):
            return found
        if self.message.text or self.message.reasoning:
            return None
        stopped = (part.method for part in self.message.parts if isinstance(part, NotesPart))
        return self._services.preparer.sources_for(
            self._so_far,
            self._side_model(model),
            self._options.method or next(stopped, None),
            Notebook(self._place.whole.messages, self._keep_notes),
            Consent(self._ask_to_send, self._offer_reading),
        )

    def _keep_notes(self, notes: NotesPart) -> None:
        others = (part for part in self._live.parts if not isinstance(part, NotesPart))
        self._live.put((*others, notes))
        self.save()

    def _offer_reading(self, offer: ReadingOffer) -> bool:
        if not self._options.offers_choices:
            return True
        self._progress = None
        self.reading_offer = offer
        try:
            return offer.wait(self._task)
        finally:
            self.reading_offer = None

    def _show_sources(self, sources: SourcesPart | None) -> None:
        shown = sources_of(self.message)
        if sources and not shown:
            self._live.append(sources)
        elif sources and shown and sources != shown:
            self._live.swap(shown, sources)
            self._live.tell(sources)

    def _ask_to_send(self, destination: str, outgoing: Callable[[], Outgoing]) -> None:
        if not self._options.asks_before_sending or destination in ("", *self._agreed_destinations):
            return
        self._progress = None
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
        self._live.mark(AGREED_TO_SEND)

    def _side_model(self, model: LocalModel | RemoteModel) -> SideModel:
        return SideModel(self._services.router, model, self._task, self._options.anyway)

    def _remember_if_asked(self, side: SideModel) -> None:
        """Only a question's first answer does it, or else Regenerate would bring back a memory that was deleted."""
        question = self._conversation.history[-1]
        is_answered = any(one.parent_id == question.id and one.text for one in self._place.whole.messages)
        if question.role != "user" or is_answered or (fact := possible_fact(question.text)) is None:
            return
        if not fact or is_request(question.text, side):
            self._live.append(NoticePart(self._place.remember(fact)))

    def _prepared(self, prompt: Prompt, opened: OpenModel, side: SideModel) -> Prompt:
        """Before the first round: keep what is to be remembered, and make up for the turns that are left out."""
        long_chats = self._services.long_chats
        self._remember_if_asked(side)
        conversation, prompt = long_chats.summarised(
            self._so_far, prompt, opened, side, self._place.store, self.chat_id
        )
        self._conversation = conversation
        if not (self.message.text or self.message.reasoning or recall_in(self._live.parts)):
            conversation, prompt = long_chats.recalled(conversation, prompt, opened)
            self._live.append(*filter(None, [recall_in(conversation.reply)]))
        return prompt

    def _next_request(self, model: LocalModel | RemoteModel, attempt: Task, opened: OpenModel) -> Request:
        self._refuse_unseen_images(model, opened.sees)
        self._conversation = replace(self._conversation, memories=self._memories_for(opened.destination))
        prompt = fitted_prompt(self._so_far, opened, self._task)
        if prompt.account.overflows:
            raise PromptTooLong(prompt.account.tokens, prompt.account.context)
        self._ask_to_send(opened.destination, partial(Outgoing.of, prompt, self._conversation, opened.destination))
        if self._conversation.history and not self._is_prepared:
            self._is_prepared = True
            prompt = self._prepared(prompt, opened, self._side_model(model))
        account = prompt.account
        self._live.omitted_messages = len(account.left_out)
        self._whole_files = account.whole_files
        self._prompt_token_s = opened.seconds_for(1, 0) if opened.is_local else 0
        self._show_sources(account.sources)
        return self._finisher.steered(prompt.request, opened, attempt)

    def _round(self, model: LocalModel | RemoteModel) -> str:
        """Let the model write until it ends or calls, and return why it did."""
        while True:
            attempt = self._task.subtask()
            with self._task.interrupting(attempt.cancel):
                next_request = partial(self._next_request, model, attempt)
                ending = self._services.router.answer(
                    model, next_request, self._hear, attempt, anyway=self._options.anyway, meanwhile=self.save
                )
            self._pace = None
            self._live.end_request(ending.stats)
            if self._task.cancelled:
                return ending.reason
            if reason := self._finisher.ending(ending.reason, ending.stats, self._live):
                return reason

    def _has_called_needlessly(self, model: LocalModel | RemoteModel, toolbox: Toolbox) -> bool:
        message = self.message
        if not message.tool_calls or message.text or message.tool_results:
            return False
        tool = toolbox.tools.get(message.tool_calls[0].name)
        opened = self._services.router.at_hand(model.name)
        if not (tool and opened and opened.is_local and opened.is_small) or self._services.tools.is_harmless(tool):
            return False
        return is_needless(tool, self._conversation.history, self._side_model(model))

    def _checked_round(self, model: LocalModel | RemoteModel, toolbox: Toolbox) -> str:
        """A needless first call is taken back, once. If the model makes it again, the user decides."""
        reason = self._round(model)
        if reason != "stop" or not self._has_called_needlessly(model, toolbox):
            return reason
        self._live.put(part for part in self._live.parts if not isinstance(part, ToolCallPart | ReasoningPart))
        self._conversation = replace(self._conversation, needs_no_tool=True)
        return self._round(model)

    def _ask_in_chat(self, question: Question) -> Decision:
        self._progress = None
        self.question = question
        self._services.tools.asked.publish((self.chat_id, question))
        try:
            return question.wait(self._task)
        finally:
            self.question = None

    def _fill_in_chat(self, form: Form) -> Values | None:
        self._progress = None
        self.form = form
        self._services.tools.asked.publish((self.chat_id, form))
        try:
            return form.wait(self._task)
        finally:
            self.form = None

    def _answer(self, model: LocalModel | RemoteModel) -> str:
        """Let the model write, run its calls, and so on until it calls nothing. Return why the reply ended."""
        tools = self._services.tools
        self._read_scans(model)
        if isinstance(model, LocalModel) and not model.problem:
            self._refuse_unseen_images(model, sees(model))  # before a load that could not help
        options = self._conversation.options
        context = CallContext(
            self._task,
            options.documents,
            numbered=self._place.numbers.numbered,
            folder=options.folder,
            messages=lambda: (*self._conversation.history, self.message),
            fill_in=self._options.fill_in or self._fill_in_chat,
        )
        toolbox = Toolbox(tools, options.tools, self._task, context=context)
        self._live.append(*map(NoticePart, toolbox.problems))
        self._conversation = replace(self._conversation, tools=toolbox.offered)
        self._conversation = replace(self._conversation, retrieved=self._numbered(self._retrieved(model)))
        approve = self._options.approve
        approver = Approver(approve or self._ask_in_chat, uses_stored_consent=not approve)
        runner = CallRunner(self._live, toolbox, approver, self._side_model(model), lambda: self._so_far)
        max_rounds = self._options.max_rounds or tools.max_rounds
        for _ in range(max_rounds):
            reason = self._checked_round(model, toolbox)
            if reason in _CUT_SHORT:
                self._live.append(NoticePart(_CUT_SHORT[reason]))
            calls = list(map(runner.identified, open_calls(self._live)))
            if reason != "stop" or not calls:
                return reason
            self._live.append(*filter(None, [runner.notes_on_earlier_rounds()]))
            for call in calls:
                self._progress = None
                runner.run(call, partial(self._note_progress, None))
                self._progress = Progress(Stage.READING_RESULT)
        limit = tr_plural(
            "The reply ended at its limit of {count} round of tool calls.",
            "The reply ended at its limit of {count} rounds of tool calls.",
            max_rounds,
        )
        self._live.append(NoticePart(limit))
        return ROUND_LIMIT
