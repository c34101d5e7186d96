"""Says how long it would take to read files whole, and asks whether to."""

from functools import partial

from PySide6.QtWidgets import QFrame

from inglenook.app.reading.inquiry import ReadingOffer
from inglenook.base.i18n import joined, tr
from inglenook.base.units import count_text, duration_text
from inglenook.conversation.reading_lines import files_text
from inglenook.ui.widgets.controls import STRETCH, after_a_pause, button, column, frame, label, row, styled

_DEAF_MS = 400  # so that a click that was meant for something else does not answer


class ReadingCard(QFrame):
    def __init__(self, question: ReadingOffer) -> None:
        super().__init__()
        self.question = question
        title = tr(
            "Reading all of {files} takes about {time}.",
            files=files_text(question.files),
            time=duration_text(question.seconds),
        )
        sent = tr(
            "About {tokens} tokens go to {destination}.",
            tokens=count_text(question.tokens),
            destination=question.destination,
        )
        advice = tr("You can stop, and go on later. A search is quick, but the model then sees only a few passages.")
        read = button(tr("Read it all"), partial(self._answer, True), "primary")
        self._buttons = frame(row(read, button(tr("Search instead"), partial(self._answer, False)), STRETCH))
        details = label(joined(" ", (sent if question.destination else "", advice)), "small", wrap=True)
        styled(self, "pick").setLayout(column(label(title, "strong", wrap=True), details, self._buttons, pad=14))
        self._buttons.setEnabled(False)
        after_a_pause(self, _DEAF_MS, lambda: self._buttons.setEnabled(True)).start()

    def _answer(self, reads: bool) -> None:
        self.question.answer(reads)
        self._buttons.setEnabled(False)
