"""What a reply was given from documents: a sentence on how, and a button for each passage."""

from collections.abc import Callable
from functools import partial

import msgspec

from inglenook.base.i18n import joined, tr
from inglenook.conversation.parts import Part, Passage, SourcesPart
from inglenook.conversation.sources import summary_of
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.widgets.controls import STRETCH, button, column, empty, frame, label, named, row

_NAME_CHARACTERS = 40


def _short_title(passage: Passage) -> str:
    name = " ".join(passage.name.split())
    short = name if len(name) <= _NAME_CHARACTERS else f"{name[: _NAME_CHARACTERS - 13]}…{name[-12:]}"
    return msgspec.structs.replace(passage, name=short).title


class SourcesView(PartView):
    def __init__(
        self, part: SourcesPart, context: PartContext, text_views: TextViews, show: Callable[[Passage], object]
    ) -> None:
        super().__init__(part, context, text_views)
        self._show_passage = show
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
        self._lines.addWidget(label(summary_of(part), "small", wrap=True))
        for number, passage in enumerate(part.passages, 1):
            title = joined("  ", (f"[{number}]", _short_title(passage)))
            source = button(title, partial(self._show_passage, passage), "source")
            self._lines.addLayout(
                row(
                    named(
                        source,
                        tr("Source {number}: {passage}", number=number, passage=passage.title),
                        passage.text[:300],
                    ),
                    STRETCH,
                )
            )
