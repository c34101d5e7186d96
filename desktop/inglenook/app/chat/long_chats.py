"""The prompt of a chat that has outgrown its context: with recalled turns, and a summary if one is owed."""

import logging
from dataclasses import dataclass, replace

from inglenook.app.chat.fitting import fitted_prompt
from inglenook.app.memory.compaction import Compactor, seconds_to_summarise
from inglenook.app.memory.recall import Recaller
from inglenook.app.prompt.compose import Conversation, Prompt, compose
from inglenook.app.runtime.chat_models import LocalChatModel, OpenModel
from inglenook.app.runtime.side_requests import SideModel
from inglenook.base.errors import UserError
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Summary

log = logging.getLogger(__name__)
_PATIENCE_S = 5  # where idle time will come, a reply waits no longer than this for a summary


def with_summary(conversation: Conversation, covered: int, summary: Summary) -> Conversation:
    """`covered` is how many of the first messages it stands for."""
    history = list(conversation.history)
    history[covered - 1] = replace(history[covered - 1], summary=summary)
    return replace(conversation, history=history)


@dataclass
class LongChats:
    compactor: Compactor
    recaller: Recaller
    has_idle_time: bool = False  # summaries are written between replies

    def forget(self) -> None:
        self.compactor.forget()
        self.recaller.forget()

    def recalled(self, conversation: Conversation, prompt: Prompt, model: OpenModel) -> tuple[Conversation, Prompt]:
        """`prompt` is the conversation's own. What is recalled is added to the reply, if it fits."""
        left_out = prompt.account.left_out
        if left_out and (recall := self.recaller.recall(conversation.history, left_out, model)):
            fuller = replace(conversation, reply=(*conversation.reply, recall))
            if (fuller_prompt := compose(fuller, model, model.context)).account.has_recall:
                return fuller, fuller_prompt
        return conversation, prompt

    def summarised(
        self,
        conversation: Conversation,
        prompt: Prompt,
        model: OpenModel,
        side: SideModel,
        store: ChatStore,
        chat_id: int,
    ) -> tuple[Conversation, Prompt]:
        """Write and store a summary now, if turns would be lost without it. A failure of it does not fail the reply."""
        account = prompt.account
        branch = conversation.history[: account.summary_due]
        if not (account.unseen and branch) or branch[-1].summary:
            return conversation, prompt
        can_wait = self.has_idle_time and isinstance(model, LocalChatModel)
        if can_wait and seconds_to_summarise(branch, model) > _PATIENCE_S:
            return conversation, prompt
        try:
            summary = self.compactor.summary_of(branch, model, side)
            store.add_summary(chat_id, branch, summary)
        except UserError as error:  # it may quote the chat
            log.warning("A chat could not be summarised: %s", type(error).__name__)
            return conversation, prompt
        conversation = with_summary(conversation, len(branch), summary)
        return conversation, fitted_prompt(conversation, model, side.task)
