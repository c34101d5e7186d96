"""Above a reply: a sentence on how its files were read, and what that gave."""

from collections.abc import Callable
from functools import partial

from inglenook.conversation.parts import Part, Passage, SourcesPart
from inglenook.conversation.readings import Method
from inglenook.conversation.sources import summary_of
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.chat.parts.reading import ReadingView
from inglenook.ui.widgets.controls import column, empty, frame, label


class SourcesView(PartView):
    def __init__(
        self,
        part: SourcesPart,
        context: PartContext,
        text_views: TextViews,
        show: Callable[[Passage], object],
        read_again: Callable[[Method], object],
    ) -> None:
        super().__init__(part, context, text_views)
        self._make_reading = partial(ReadingView, text_views=text_views, show_passage=show, read_again=read_again)
        self._lines = column(gap=0, pad=(12, 2, 0, 2))
        self._shown: Part | None = None
        self.setLayout(column(frame(self._lines, "thought"), pad=(0, 0, 0, 4)))

    def show_part(self, part: Part, context: PartContext) -> None:
        """A later round of the reply may have had less room."""
        assert isinstance(part, SourcesPart)
        if part == self._shown:
            return
        self._shown = part
        empty(self._lines)
        if summary := summary_of(part):
            self._lines.addWidget(label(summary, "small", wrap=True))
        if part.reading:
            self._lines.addWidget(self._make_reading(part.reading))
