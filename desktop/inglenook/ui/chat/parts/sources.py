"""What a reply was given from documents: a sentence on how, and a button for each passage."""

from collections.abc import Callable
from functools import partial

from inglenook.conversation.parts import Passage, SourcesPart
from inglenook.conversation.sources import summary_of
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews
from inglenook.ui.widgets.controls import STRETCH, button, column, frame, label, named, row

_NAME_CHARACTERS = 40


def _short_title(passage: Passage) -> str:
    name = passage.name
    short = name if len(name) <= _NAME_CHARACTERS else f"{name[: _NAME_CHARACTERS - 13]}…{name[-12:]}"
    return " ".join((short + passage.title.removeprefix(name)).split())


class SourcesView(PartView):
    def __init__(
        self, part: SourcesPart, context: PartContext, text_views: TextViews, show: Callable[[Passage], object]
    ) -> None:
        super().__init__(part, context, text_views)
        lines = column(label(summary_of(part), "small", wrap=True), gap=0, pad=(12, 2, 0, 2))
        for number, passage in enumerate(part.passages, 1):
            source = button(f"[{number}]  {_short_title(passage)}", partial(show, passage), "source")
            lines.addLayout(row(named(source, f"Source {number}: {passage.title}", passage.text[:300]), STRETCH))
        self.setLayout(column(frame(lines, "thought"), pad=(0, 0, 0, 4)))
