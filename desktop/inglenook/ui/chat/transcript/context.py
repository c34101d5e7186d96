"""What the views of all messages share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PySide6.QtWidgets import QWidget

from inglenook.chats.export import PrintFormat
from inglenook.chats.tree import Draft, StoredMessage
from inglenook.ui.chat.attachments import Attachments
from inglenook.ui.chat.drafts import DraftHolder
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.voice.state import VoiceState


@dataclass(frozen=True)
class MessageContext:
    session: ChatSession
    text_views: TextViews
    thumbnails: Thumbnails
    library: LibraryState
    navigator: Navigator
    voice: VoiceState
    make_attachments: Callable[[DraftHolder], Attachments]
    export: Callable[[QWidget, StoredMessage, PrintFormat], object]
    edits: dict[int, Draft] = field(default_factory=dict)  # what each editor holds, for when its view is built again
