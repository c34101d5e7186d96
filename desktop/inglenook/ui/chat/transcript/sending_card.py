"""Asks whether a chat may go to another computer, and names what would go."""

from functools import partial

from PySide6.QtWidgets import QFrame

from inglenook.app.chat.sending_consent import Outgoing, SendingQuestion
from inglenook.base.units import plural
from inglenook.ui.widgets.controls import STRETCH, after_a_pause, button, column, frame, label, row, styled

_DEAF_MS = 400  # so that a click that was meant for something else does not answer
_MOST_NAMES = 8


def _names(names: tuple[str, ...]) -> str:
    more = len(names) - _MOST_NAMES
    shown = ", ".join(" ".join(name.split())[:60] for name in names[:_MOST_NAMES])
    return f"{shown} and {more:,} more" if more > 0 else shown


def _lines(outgoing: Outgoing) -> list[str]:
    lines = {
        plural(outgoing.messages, "message"): outgoing.messages,
        f"The text of {_names(outgoing.files)}": outgoing.files,
        f"Passages from {_names(outgoing.passages_from)}": outgoing.passages_from,
        plural(outgoing.images, "image"): outgoing.images,
        plural(outgoing.tool_results, "tool result"): outgoing.tool_results,
        "Your instructions for the model": outgoing.has_instructions,
        f"The descriptions of {plural(outgoing.tools, 'tool')}": outgoing.tools,
    }
    return [line for line, applies in lines.items() if applies]


class SendingCard(QFrame):
    def __init__(self, question: SendingQuestion) -> None:
        super().__init__()
        self.question = question
        outgoing = question.outgoing
        title = label(f"Send this chat to {outgoing.destination}?", "strong", wrap=True)
        listed = label("\n".join(f"•  {line}" for line in _lines(outgoing)), wrap=True)
        later = label("What you add to this chat later goes there too, without another question.", "small", wrap=True)
        agree = button("Send it", partial(self._answer, True), "primary")
        self._buttons = frame(row(agree, button("Keep it here", partial(self._answer, False)), STRETCH))
        styled(self, "pick").setLayout(column(title, listed, later, self._buttons, pad=14))
        self._buttons.setEnabled(False)
        after_a_pause(self, _DEAF_MS, lambda: self._buttons.setEnabled(True)).start()

    def _answer(self, agrees: bool) -> None:
        self.question.answer(agrees)
        self._buttons.setEnabled(False)
