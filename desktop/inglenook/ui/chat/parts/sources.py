"""What a reply was given from documents, in a sentence above it."""

from inglenook.conversation.parts import Part, SourcesPart
from inglenook.conversation.sources import summary_of
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.widgets.controls import column, frame, label


class SourcesView(PartView):
    def __init__(self, part: Part, context: PartContext, text_views: TextViews) -> None:
        super().__init__(part, context, text_views)
        self._summary = label(role="small", wrap=True)
        self._lines = column(self._summary, gap=0, pad=(12, 2, 0, 2))
        self.setLayout(column(frame(self._lines, "thought"), pad=(0, 0, 0, 4)))

    def show_part(self, part: Part, context: PartContext) -> None:
        """A later round of the reply may have had less room."""
        assert isinstance(part, SourcesPart)
        self._summary.setText(summary_of(part))
