"""Parts that fold away under a title: reasoning, notes on calls, and a tool's result that no call belongs to."""

from inglenook.base.i18n import tr
from inglenook.base.units import duration_text
from inglenook.conversation.parts import CallNotesPart, Part, ReasoningPart, ToolResultPart
from inglenook.ui.chat.parts.base import MAX_DRAWN_CHARACTERS, PartContext, PartView, TextViews
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, button, column, frame, no_mnemonic, row


def _title(part: Part, context: PartContext) -> str:
    if isinstance(part, ToolResultPart):
        return tr("Result")
    if isinstance(part, CallNotesPart):
        return tr("The model reads notes in place of its earlier calls")
    if context.is_live and context.is_last:
        return tr("Thinking…")
    return tr("Thought for {time}", time=duration_text(context.reasoning_s)) if context.reasoning_s else tr("Reasoning")


class FoldedPartView(PartView):
    """Reasoning stays open until another part follows it. Once the user has folded or unfolded it, that holds."""

    def __init__(self, part: Part, context: PartContext, text_views: TextViews) -> None:
        super().__init__(part, context, text_views)
        self._shown = part, context
        self._chosen_open: bool | None = None
        self.fold = button("", self._toggle, "quiet")
        self.text = text_views.make(tr("Reasoning") if isinstance(part, ReasoningPart) else tr("Tool use"), "muted")
        self._box = frame(column(self.text, pad=(12, 2, 0, 2)), "thought")
        self.setLayout(column(row(self.fold, STRETCH), self._box, gap=4))

    def _toggle(self) -> None:
        self._chosen_open = self._box.isHidden()
        self.show_part(*self._shown)

    def show_part(self, part: Part, context: PartContext) -> None:
        self._shown = part, context
        is_open = self._chosen_open
        if is_open is None:
            is_open = isinstance(part, ReasoningPart) and context.is_last
        self.fold.setText(no_mnemonic(_title(part, context)))
        if is_open == self._box.isHidden() or self.fold.icon().isNull():
            theme.set_icon(self.fold, "caret-down" if is_open else "caret-right", size=12)
        self._box.setVisible(is_open)
        if is_open:
            self._draw(part)

    def _draw(self, part: Part) -> None:
        if isinstance(part, ReasoningPart):
            self.text.show_markdown(part.text[:MAX_DRAWN_CHARACTERS])
        elif isinstance(part, ToolResultPart | CallNotesPart):
            self.text.show_typed(part.text[:MAX_DRAWN_CHARACTERS])
