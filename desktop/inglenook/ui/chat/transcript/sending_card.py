"""Asks whether a chat may go to another computer, and names what would go."""

from functools import partial

from PySide6.QtWidgets import QFrame

from inglenook.app.chat.sending_consent import Outgoing, SendingQuestion
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.units import list_text
from inglenook.ui.widgets.controls import STRETCH, after_a_pause, button, column, frame, label, row, styled

_DEAF_MS = 400  # so that a click that was meant for something else does not answer
_MOST_NAMES = 8


def _names(names: tuple[str, ...]) -> str:
    more = len(names) - _MOST_NAMES
    first = [" ".join(name.split())[:60] for name in names[:_MOST_NAMES]]
    return list_text([*first, tr_plural("{count} more", "{count} more", more)] if more > 0 else first)


def _lines(outgoing: Outgoing) -> list[str]:
    lines = {
        tr_plural("{count} message", "{count} messages", outgoing.messages): outgoing.messages,
        tr("The text of {files}", files=_names(outgoing.files)): outgoing.files,
        tr("Passages from {files}", files=_names(outgoing.passages_from)): outgoing.passages_from,
        tr_plural("{count} image", "{count} images", outgoing.images): outgoing.images,
        tr_plural("{count} tool result", "{count} tool results", outgoing.tool_results): outgoing.tool_results,
        tr_plural("{count} memory", "{count} memories", outgoing.memories): outgoing.memories,
        tr("Your instructions for the model"): outgoing.has_instructions,
        tr_plural(
            "The description of {count} tool", "The descriptions of {count} tools", outgoing.tools
        ): outgoing.tools,
    }
    return [line for line, applies in lines.items() if applies]


class SendingCard(QFrame):
    def __init__(self, question: SendingQuestion) -> None:
        super().__init__()
        self.question = question
        outgoing = question.outgoing
        title = label(tr("Send this chat to {destination}?", destination=outgoing.destination), "strong", wrap=True)
        listed = label(joined("\n", (joined("  ", ("•", line)) for line in _lines(outgoing))), wrap=True)
        later = label(
            tr("What you add to this chat later goes there too, without another question."), "small", wrap=True
        )
        agree = button(tr("Send it"), partial(self._answer, True), "primary")
        self._buttons = frame(row(agree, button(tr("Keep it here"), partial(self._answer, False)), STRETCH))
        styled(self, "pick").setLayout(column(title, listed, later, self._buttons, pad=14))
        self._buttons.setEnabled(False)
        after_a_pause(self, _DEAF_MS, lambda: self._buttons.setEnabled(True)).start()

    def _answer(self, agrees: bool) -> None:
        self.question.answer(agrees)
        self._buttons.setEnabled(False)
