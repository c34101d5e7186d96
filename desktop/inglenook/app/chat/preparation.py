"""Before a reply: reading the chat's files as its question needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from inglenook.app.chat.fitting import fitted_prompt
from inglenook.app.chat.retrieval import Retriever
from inglenook.app.chat.sending_consent import Outgoing
from inglenook.app.documents.collections import Collections
from inglenook.app.prompt.compose import Conversation
from inglenook.app.reading.inquiry import Inquiry, Notebook, ReadingOffer
from inglenook.app.runtime.chat_models import OpenModel
from inglenook.app.runtime.side_requests import SideModel
from inglenook.conversation.parts import SourcesPart
from inglenook.conversation.readings import Method
from inglenook.inference.request import PromptTooLong

if TYPE_CHECKING:
    from inglenook.app.reading.reader import Reader


@dataclass(frozen=True)
class Consent:
    """The questions that a reading may put to the user. Each waits for the answer."""

    to_send: Callable[[str, Callable[[], Outgoing]], None]  # with the destination; it raises if nothing may go there
    to_wait: Callable[[ReadingOffer], bool]


class Preparer:
    def __init__(self, retriever: Retriever, collections: Collections) -> None:
        self._retriever = retriever
        self._collections = collections

    @cached_property
    def _reader(self) -> "Reader":
        from inglenook.app.reading.reader import Reader  # slow to import, and a chat without files needs none of it

        return Reader(self._collections)

    def sources_for(
        self, conversation: Conversation, model: SideModel, method: Method | None, notebook: Notebook, consent: Consent
    ) -> SourcesPart | None:
        """A server that refuses a request as too long has a smaller context than it said, so reading starts again."""
        history, collections = conversation.history, conversation.options.documents
        if not (history and (collections or any(message.attachments for message in history))):
            return None
        refused_at = None
        while True:
            inquiry = self._inquiry(conversation, model, method, notebook, consent)
            try:
                return self._reader.read(inquiry)
            except PromptTooLong as error:
                if error.context == refused_at:
                    raise
                refused_at = error.context

    def _inquiry(
        self, conversation: Conversation, model: SideModel, method: Method | None, notebook: Notebook, consent: Consent
    ) -> Inquiry:
        with model.open() as opened:
            prompt = fitted_prompt(conversation, opened, model.task)
        account = prompt.account
        history, collections = conversation.history, conversation.options.documents
        unseen: Sequence[str] = (*(file.name for file in account.partial_files), *collections)

        def before_sending(target: OpenModel) -> None:
            consent.to_send(target.destination, partial(Outgoing.of, prompt, conversation, target.destination, unseen))

        return Inquiry(
            history,
            account.partial_files,
            account.whole_files,
            collections,
            method,
            replace(model, chat_tokens=account.tokens, before_sending=before_sending),
            notebook,
            partial(self._retriever.retrieve, history, account.partial_files, collections, model.task),
            consent.to_wait,
        )
