"""What attachments are added to: the open chat's draft, or a message that is being edited."""

from typing import Protocol

from inglenook.chats.tree import Chat, Draft


class DraftHolder(Protocol):
    @property
    def chat(self) -> Chat:
        """The open chat, with the draft in question."""

    @property
    def model(self) -> str: ...

    def set_draft(self, draft: Draft) -> None: ...
