"""Text: the user's as typed, in a bubble, and a model's as Markdown."""

from inglenook.base.i18n import tr
from inglenook.conversation.parts import Part, TextPart
from inglenook.ui.chat.parts.base import MAX_DRAWN_CHARACTERS, PartContext, PartView, TextViews, show_all_text
from inglenook.ui.chat.parts.typed import blocks_with_code, folded
from inglenook.ui.text.citations import Citations
from inglenook.ui.widgets.controls import STRETCH, button, column, frame, row
from inglenook.ui.widgets.dialogs import show_long_text

_START_CHARACTERS = 20_000  # of a typed text, or of a reply that is too long to draw


class TextPartView(PartView):
    def __init__(self, part: Part, context: PartContext, text_views: TextViews) -> None:
        super().__init__(part, context, text_views)
        self._whole = ""
        self._is_typed = context.is_typed
        self._is_unfolded = False
        self.text = text_views.make(tr("Your message") if context.is_typed else tr("Reply"), "text")
        self._more = button(tr("Show all"), self._show_more, "quiet")
        body = column(self.text, row(self._more, STRETCH), gap=2)
        self._row = row(60, STRETCH, gap=0)
        if context.is_typed:
            body.setContentsMargins(14, 10, 14, 6)
            self._row.addWidget(frame(body, "bubble"))
        self.setLayout(self._row if context.is_typed else body)
        self._more.hide()

    def _show_more(self) -> None:
        if self._is_typed and len(self._whole) <= _START_CHARACTERS:
            self._is_unfolded = not self._is_unfolded
            self._draw_typed()
        else:
            show_long_text(self, tr("The whole message"), self._whole)

    def unfold(self) -> None:
        """Show as much as can be drawn, so that Find can mark it."""
        if self._is_typed and not self._is_unfolded:
            self._is_unfolded = True
            self._draw_typed()

    def show_part(self, part: Part, context: PartContext) -> None:
        assert isinstance(part, TextPart)
        self._whole = part.text
        if context.is_typed:
            self._draw_typed()
            return
        has_marks = bool(part.check and any(one.number is None for one in part.check.quotations))
        self.text.show_citations(Citations(context.sources, has_marks) if context.sources or has_marks else None)
        limit = MAX_DRAWN_CHARACTERS if len(part.text) <= MAX_DRAWN_CHARACTERS or context.is_live else _START_CHARACTERS
        self.text.show_markdown(part.text[:limit])
        if len(part.text) > limit:
            self._more.setText(show_all_text(part.text))
            self._more.show()

    def _draw_typed(self) -> None:
        start = folded(self._whole)
        shown = self._whole[:_START_CHARACTERS] if self._is_unfolded else start
        if blocks := blocks_with_code(shown):
            self.text.show_blocks(blocks)
        else:
            self.text.show_typed(shown)
        is_wide = bool(blocks) or start != self._whole  # so that unfolding keeps the width
        self._row.setStretch(1, not is_wide)
        self._row.setStretch(2, is_wide)
        self._more.setText(tr("Show less") if shown == self._whole else show_all_text(self._whole))
        self._more.setVisible(start != self._whole)
