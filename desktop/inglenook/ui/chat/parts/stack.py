"""A message's parts, one below the other, with its images on top and its sources below.

A tool's result is shown with its call.
"""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from PySide6.QtWidgets import QWidget

from inglenook.app.prompt.earlier_turns import recalled_texts
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.citations import checks_of, given_passages, linked_sources, listed_sources, quoted_wording
from inglenook.conversation.message import Message
from inglenook.conversation.parts import (
    CallNotesPart,
    FilePart,
    ImagePart,
    NotesPart,
    NoticePart,
    Part,
    Passage,
    ReasoningPart,
    RecallPart,
    SourcesPart,
    TextPart,
    ToolResultPart,
    UnknownPart,
)
from inglenook.conversation.rounds import ToolUse, paired
from inglenook.documents.cited_lines import lines_with_figures
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.chat.parts.file import FilePartView
from inglenook.ui.chat.parts.folded import FoldedPartView
from inglenook.ui.chat.parts.images import ImagesView
from inglenook.ui.chat.parts.recall import RecallView
from inglenook.ui.chat.parts.source_chips import SourceChips
from inglenook.ui.chat.parts.sources import SourcesView
from inglenook.ui.chat.parts.text import TextPartView
from inglenook.ui.chat.parts.tool_use import NoticePartView, ToolUseView
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets.controls import column

_VIEWS: dict[type[Part], type[PartView]] = {
    TextPart: TextPartView,
    ReasoningPart: FoldedPartView,
    FilePart: FilePartView,
    NoticePart: NoticePartView,
    CallNotesPart: FoldedPartView,
    ToolResultPart: FoldedPartView,
}


class PartStack(QWidget):
    def __init__(
        self, text_views: TextViews, thumbnails: Thumbnails, session: ChatSession, navigator: Navigator
    ) -> None:
        super().__init__()
        self._session = session
        self._navigator = navigator
        self._thumbnails = thumbnails
        self.images: ImagesView | None = None
        self._text_views = text_views
        self._shown: list[object] = []
        self._kinds: list[type] = []
        self._hides_text = False
        self.views: list[PartView] = []
        self._column = column(gap=4)
        self._message = Message("assistant")
        self.chips: SourceChips | None = None
        self._whole = column(self._column, gap=4)
        self.setLayout(self._whole)

    @property
    def texts(self) -> list[TextView]:
        return [view.text for view in self.views if isinstance(view, TextPartView)]

    def show_message(self, message: StoredMessage, *, is_live: bool) -> None:
        items = paired(message.parts)
        if (images := [one for one in items if isinstance(one, ImagePart)]) and not self.images:
            self.images = ImagesView(images, self._thumbnails)
            self._column.insertWidget(0, self.images)
        items = [
            one.notice if isinstance(one, UnknownPart) else one
            for one in items
            if not isinstance(one, ImagePart | NotesPart)
        ]
        self._drop_views_unlike(items)
        thinks_once = sum(isinstance(one, ReasoningPart) for one in items) == 1  # only the total time is known
        reasoning_s = message.stats.get("reasoning_s", 0) if thinks_once else 0
        asked = next((reply.question for reply in self._session.replies if reply.id == message.id), None)
        sources = linked_sources(message)
        for at, item in enumerate(items):
            context = PartContext(message.role == "user", is_live, at == len(items) - 1, reasoning_s, sources)
            if at == len(self.views):
                self._add(self._make_view(item, context, message))
                self._kinds.append(type(item))
            question = asked if asked and isinstance(item, ToolUse) and item.call.id == asked.call.id else None
            if self._shown[at] == (item, context, question):
                continue
            self._shown[at] = item, context, question
            view = self.views[at]
            if isinstance(item, ToolUse):
                assert isinstance(view, ToolUseView)
                view.show_use(item, question, is_live=is_live)
            else:
                view.show_part(item, context)
        self._message = message
        if not is_live and (given_passages(message.parts) or checks_of(message.parts)):
            if not self.chips:
                self.chips = SourceChips(self._open_source)
                self._whole.addWidget(self.chips)
            self.chips.show_message(message)

    def _drop_views_unlike(self, items: Sequence[object]) -> None:
        """Parts only grow in number, but for a needless call, which is taken back."""
        alike = (type(item) is kind for item, kind in zip(items, self._kinds, strict=False))
        kept = sum(takewhile(bool, alike))
        for view in self.views[kept:]:
            view.hide()
            view.deleteLater()
        del self.views[kept:], self._shown[kept:], self._kinds[kept:]

    def _open_source(self, number: int) -> None:
        source = next(one for one in listed_sources(self._message) if one.number == number)
        wording = quoted_wording(self._message, number) or lines_with_figures(source, self._message.text)
        self._navigator.passage_wanted.emit(source, wording)

    def _show_passage(self, passage: Passage) -> None:
        self._navigator.passage_wanted.emit(passage, "")

    def _make_view(self, item: Part | ToolUse, context: PartContext, message: StoredMessage) -> PartView:
        if isinstance(item, ToolUse):
            return ToolUseView(item, context, self._text_views, self._thumbnails)
        if isinstance(item, SourcesPart):
            read_again = partial(self._session.read_again, message)
            return SourcesView(item, context, self._text_views, self._show_passage, read_again)
        if isinstance(item, RecallPart):
            return RecallView(item, context, self._text_views, partial(self._recalled, item))
        return _VIEWS[type(item)](item, context, self._text_views)

    def _recalled(self, recall: RecallPart) -> list[tuple[StoredMessage, str]]:
        return recalled_texts(recall, {turn.message.uid: turn.message for turn in self._session.turns})

    def refresh_recall(self) -> None:
        for view in self.views:
            if isinstance(view, RecallView):
                view.refresh()

    def _add(self, view: PartView) -> None:
        self.views.append(view)
        self._shown.append(None)
        self._column.addWidget(view)
        if isinstance(view, TextPartView):
            view.text.source_wanted.connect(self._open_source)
        view.setVisible(not (self._hides_text and view.kind is TextPart))
        self.refresh_recall()

    def hide_text(self, hidden: bool) -> None:
        """An editor takes the place of the text, and leaves the other parts in view."""
        self._hides_text = hidden
        for view in self.views:
            view.setVisible(not (hidden and view.kind is TextPart))
