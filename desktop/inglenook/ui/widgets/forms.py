"""A server's form: its question during a call, or the arguments of a prompt. All that it wrote stays plain text."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QFrame, QWidget

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.tools.approval import visible
from inglenook.tools.forms import Form, FormField, Values
from inglenook.ui.widgets.controls import (
    STRETCH,
    Choice,
    button,
    check_box,
    column,
    frame,
    label,
    line_edit,
    row,
    show_text,
    styled,
)


def _editor(field: FormField) -> tuple[QWidget, Callable[[], object]]:
    """Return a control, and what reads it."""
    title = visible(field.title)
    if field.kind == "boolean":
        box = check_box(title, field.default is True, lambda _: None)
        return frame(row(box, STRETCH)), box.isChecked
    if field.kind == "array":
        preset = field.default if isinstance(field.default, list) else []
        boxes = {
            value: check_box(visible(one), value in preset, lambda _: None) for value, one in field.choices.items()
        }
        return frame(column(*boxes.values(), gap=4)), lambda: [value for value, one in boxes.items() if one.isChecked()]
    if field.choices:
        choice = Choice(title, {value: visible(one) for value, one in field.choices.items()}, lambda _: None)
        choice.select(field.default)
        return choice, lambda: field.value_of(choice.value or "")
    line = line_edit(title, tr("Required") if field.is_required else tr("Optional"))
    line.setText("" if field.default is None else str(field.default))
    return line, lambda: field.value_of(line.text())


class Fields(QWidget):
    def __init__(self, fields: Sequence[FormField]) -> None:
        super().__init__()
        self._readers: dict[str, Callable[[], object]] = {}
        self._problem = label(role="bad", wrap=True)
        self._problem.hide()
        lines = column(gap=10)
        for field in fields:
            editor, self._readers[field.name] = _editor(field)
            title = [] if field.kind == "boolean" else [label(visible(field.title), wrap=True)]
            about = [label(visible(field.description), "small", wrap=True)] if field.description else []
            lines.addLayout(column(*title, editor, *about, gap=3))
        lines.addWidget(self._problem)
        self.setLayout(lines)

    def values(self) -> Values | None:
        """None if a field is wrong, which is then said below them."""
        try:
            return {name: value for name, read in self._readers.items() if (value := read()) is not None}
        except UserError as error:
            show_text(self._problem, str(error))
            return None


class FormCard(QFrame):
    def __init__(self, question: Form) -> None:
        super().__init__()
        self.question = question
        self._fields = Fields(question.fields)
        title = label(tr("{server} asks", server=question.server), "strong", wrap=True)
        note = label(tr("Your answer goes to that server. Never give it a password."), "small", wrap=True)
        send = button(tr("Answer"), self._send, "primary")
        self._buttons = frame(row(send, button(tr("Decline"), partial(self._answer, None)), STRETCH))
        message = label(visible(question.message), wrap=True)
        styled(self, "pick").setLayout(column(title, message, self._fields, note, self._buttons, pad=14))

    def _send(self) -> None:
        if (values := self._fields.values()) is not None:
            self._answer(values)

    def _answer(self, values: Values | None) -> None:
        self.question.answer(values)
        self._buttons.setEnabled(False)
