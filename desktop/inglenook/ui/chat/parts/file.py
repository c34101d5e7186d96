"""An attachment, as a chip that opens what the model saw of it."""

from inglenook.base.i18n import dotted, tr
from inglenook.conversation.parts import FilePart, Part
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.widgets.controls import STRETCH, button, row
from inglenook.ui.widgets.dialogs import show_long_text


class FilePartView(PartView):
    def __init__(self, part: Part, context: PartContext, text_views: TextViews) -> None:
        super().__init__(part, context, text_views)
        assert isinstance(part, FilePart)
        name = part.name if len(part.name) < 50 else f"{part.name[:48]}…"
        name = dotted(name, tr("read by OCR") if part.has_ocr_text or part.scans else "")
        chip = button(name, lambda: show_long_text(self, part.name, part.prompt_text), "", "file-text")
        self.setLayout(row(STRETCH, chip) if context.is_typed else row(chip, STRETCH))
