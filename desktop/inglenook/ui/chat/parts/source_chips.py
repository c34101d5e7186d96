"""Below an answer: a chip for each of its sources, and what the check of its quotations found."""

from collections.abc import Callable
from functools import partial

import msgspec
from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.conversation.citations import checks_of, cited_numbers, listed_sources, text_as_written
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Passage
from inglenook.conversation.sources import missing_quotations
from inglenook.ui.widgets.controls import button, column, empty, label, named, show_text
from inglenook.ui.widgets.dialogs import show_long_text
from inglenook.ui.widgets.flow import FlowLayout

_NAME_CHARACTERS = 40
_TIP_CHARACTERS = 300
_UNFOLDED = 6  # sources, of a reply that cites none


def _short_title(passage: Passage) -> str:
    name = " ".join(passage.name.split())
    short = name if len(name) <= _NAME_CHARACTERS else f"…{name[1 - _NAME_CHARACTERS :]}"
    return msgspec.structs.replace(passage, name=short).title


def _tip(passage: Passage) -> str:
    lines = passage.text[:_TIP_CHARACTERS].splitlines()
    if passage.unit == "sheet":
        lines = [line.strip("| ").replace(" | ", " · ") for line in lines if not line.startswith("| ---")]
    return "\n".join(lines) + "…" * (len(passage.text) > _TIP_CHARACTERS)


class SourceChips(QWidget):
    """The sources that the answer does not cite are folded away, unless it cites none."""

    def __init__(self, open_source: Callable[[int], object]) -> None:
        super().__init__()
        self._open_source = open_source
        self._message = Message("assistant")
        self._is_unfolded = False
        self._missing = label(role="caution", wrap=True)
        self._chips = FlowLayout(gap=6)
        self.setLayout(column(self._missing, self._chips, gap=6, pad=(0, 4, 0, 2)))

    def show_message(self, message: Message) -> None:
        if message.parts != self._message.parts:
            self._message = message
            self._draw()

    def _unfold(self) -> None:
        shown = self._chips.count()
        self._is_unfolded = True
        self._draw()
        if (item := self._chips.itemAt(min(shown, self._chips.count()) - 1)) and (chip := item.widget()):
            chip.setFocus()

    def _draw(self) -> None:
        message = self._message
        show_text(self._missing, joined("\n", missing_quotations(message)))
        empty(self._chips)
        sources = listed_sources(message)
        numbers = cited_numbers(message)
        cited = sorted((source for source in sources if source.number in numbers), key=lambda source: source.number)
        others = [source for source in sources if source.number not in numbers]
        unfolded = len(others) if self._is_unfolded else 0 if cited else _UNFOLDED
        for source in (*cited, *others[:unfolded]):
            title = joined("  ", (str(source.number), _short_title(source)))
            name = tr("Source {number}: {passage}", number=str(source.number), passage=source.title)
            chip = button(title, partial(self._open_source, source.number), "source")
            self._chips.addWidget(named(chip, name, _tip(source)))
        if folded := len(others[unfolded:]):
            more = tr_plural("{count} more source", "{count} more sources", folded)
            self._chips.addWidget(button(more, self._unfold, "aside"))
        if mends := sum(len(check.mends) for check in checks_of(message.parts)):
            text = tr_plural("{count} correction", "{count} corrections", mends)
            tip = tr("A citation named another source than the one that has its words. Show what the model wrote.")
            show = partial(show_long_text, self, tr("As the model wrote it"), text_as_written(message), mono=False)
            self._chips.addWidget(named(button(text, show, "aside"), text, tip))
