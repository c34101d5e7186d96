"""A tool call with what came of it, and the question whether it may run. All that a tool wrote stays plain text."""

import json
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.app.tools.built_in.python import without_advice
from inglenook.base.i18n import dotted, shown, tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.units import list_text
from inglenook.conversation.parts import NoticePart, Part, ToolCallPart
from inglenook.conversation.rounds import ToolUse, unfinished_result
from inglenook.tools.approval import Decision, Question, arguments_text, visible
from inglenook.tools.definitions import PYTHON, SWITCHES
from inglenook.ui.chat.parts.base import PartContext, PartView, TextViews, show_all_text
from inglenook.ui.chat.parts.tool_files import as_code_block, code_view, file_view
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    Label,
    after_a_pause,
    button,
    column,
    frame,
    grow,
    label,
    named,
    no_mnemonic,
    row,
    show_text,
    styled,
)
from inglenook.ui.widgets.dialogs import show_long_text

_SHOWN_CHARACTERS = 1200
_SHOWN_LINES = 14
_NOTICE_CHARACTERS = 2000
_IMAGE_ROOM = QSize(320, 220)
# The next question's buttons come where the last one's were. The second half of a double click must not answer it.
_DEAF_MS = 400


_DIFF_CHARACTERS = 20_000
_DONE = {
    "run_python": tr("Ran Python"),
    "web_search": tr("Searched the web"),
    "read_page": tr("Read a page"),
    "list_files": tr("Listed the files"),
    "search_files": tr("Searched the folder"),
    "read_file": tr("Read a file"),
}


def _start_of(text: str) -> str:
    start = "\n".join(text[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    return start if start == text else f"{start}…"


def _in_a_line(text: str, length: int = 300) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else f"{line[:length]}…"


def _name_of(call: ToolCallPart) -> str:
    return visible(_in_a_line(call.tool or call.name, 60))


def _boxed(text: TextView) -> QFrame:
    return frame(column(text, pad=(12, 8, 12, 4)), "chip")


def _plain_arguments(call: ToolCallPart, between: str = "\n") -> str:
    """A line for each argument, with text as it is: code or a letter is hard to judge as a JSON string."""
    lines = []
    for name, value in call.arguments.items():
        is_text = isinstance(value, str) and value.strip()
        text = value.removesuffix("\n") if is_text else json.dumps(value, ensure_ascii=False)
        lines.append(f"{name}: {text}" if "\n" not in name + text else f"{name}:\n{text}".replace("\n", "\n    "))
    return visible(between.join(lines))


def _summary(call: ToolCallPart) -> str:
    if call.server == PYTHON:
        return ""
    if call.server in SWITCHES:
        return visible(_in_a_line(str(next(iter(call.arguments.values()), ""))))
    return " · ".join(filter(None, (call.server, _in_a_line(_plain_arguments(call, ", ")))))


def _title(use: ToolUse) -> str:
    tool = _name_of(use.call)
    if not use.result:
        return tr("Running {tool}…", tool=tool) if use.call.started else tr("Will call {tool}", tool=tool)
    has_run = use.result.status == "done" or (use.call.started and use.result.status != "refused")
    if has_run and use.call.server in SWITCHES and use.result.status == "done":
        return _DONE.get(use.call.tool) or tr("Called {tool}", tool=tool)
    return tr("Called {tool}", tool=tool) if has_run else tr("Did not call {tool}", tool=tool)


class NoticePartView(PartView):
    def __init__(self, part: Part, context: PartContext, text_views: TextViews) -> None:
        super().__init__(part, context, text_views)
        assert isinstance(part, NoticePart)
        text = tr_stored(part.text[:_NOTICE_CHARACTERS])
        self.setLayout(column(frame(column(label(text, wrap=True), pad=(12, 8, 12, 8)), "note"), 4))


class _QuestionCard(QFrame):
    """It never takes the focus, since Enter in the middle of typing would then allow the call."""

    def __init__(self, question: Question, text_views: TextViews) -> None:
        super().__init__()
        self.question = question
        call = question.call
        tool = question.tool
        caution = question.caution
        asked = tr("Run {tool} from {server}?", tool=_name_of(call), server=tool.server)
        title = label(caution.title if caution else asked, "strong", wrap=True)
        about = named(Elided(_in_a_line(shown(tool.description)), "small"), tr("What the tool says it does"))
        changed = label(role="bad", wrap=True)
        if caution and caution.diff:
            whole = caution.diff
            start = whole[:_DIFF_CHARACTERS]
            details: QWidget = code_view(text_views, tr("The change"), start, "diff")
        else:
            whole = _plain_arguments(call) or shown(tr("No arguments"))
            start = _start_of(whole)
            arguments = text_views.make(tr("Arguments"), "text")
            arguments.show_typed(start)
            details = _boxed(arguments)
        show_all = partial(show_long_text, self, tr("Arguments"), whole)
        more = button(show_all_text(whole), show_all, "quiet", "arrows-out-simple")
        once = button(tr("Allow once"), partial(self._answer, "once"), "primary")
        always = button(tr("Always allow"), partial(self._answer, "always"))
        refuse = button(tr("Refuse"), partial(self._answer, "refuse"))
        named(always, tr("Always allow"), tr("Run this tool of this server without asking, in every chat."))
        for one, keys in ((once, "Ctrl+Shift+Y"), (refuse, "Ctrl+Shift+X")):
            one.setShortcut(QKeySequence(keys))
            named(one, one.text(), one.shortcut().toString(QKeySequence.SequenceFormat.NativeText))
        self._buttons = frame(row(once, always, refuse, STRETCH))
        always.setVisible(not (question.reaches or caution))
        reaches = label(wrap=True)
        head = column(title, about, gap=2)
        styled(self, "pick").setLayout(
            column(head, changed, reaches, details, row(more, STRETCH), self._buttons, pad=14)
        )
        about.setVisible(bool(tool.description) and not caution)
        more.setVisible(start != whole)
        is_changed = tr("This tool or its server has changed since you allowed it.") if question.has_changed else ""
        show_text(changed, is_changed)
        names = list_text(tr("“{name}”", name=name) for name in question.reaches)
        searched = tr(
            "This chat has no documents of its own, so the call would search {collections}.", collections=names
        )
        show_text(reaches, searched if question.reaches else caution.reason if caution else "")
        self._buttons.setEnabled(False)
        after_a_pause(self, _DEAF_MS, lambda: self._buttons.setEnabled(True)).start()

    def _answer(self, decision: Decision) -> None:
        self.question.answer(decision)
        self._buttons.setEnabled(False)


class ToolUseView(PartView):
    """One line, which unfolds into the arguments and the result. Errors, images, files and Python always show."""

    def __init__(self, use: ToolUse, context: PartContext, text_views: TextViews, thumbnails: Thumbnails) -> None:
        super().__init__(use.call, context, text_views)
        self._text_views = text_views
        self._thumbnails = thumbnails
        self._use = use
        self._card: _QuestionCard | None = None
        self._details: QFrame | None = None  # built when it is first unfolded
        self.text: TextView | None = None
        self.result: TextView | None = None
        self.fold = button("", self._toggle, "quiet", "wrench")
        self._summary = Elided(role="small")
        self._head = frame(row(self.fold, grow(self._summary), gap=2))
        self.outcome = label(wrap=True)
        self.outcome.setContentsMargins(8, 0, 0, 0)
        self._pictures = column(gap=6, pad=(8, 0, 0, 0))
        self._files = column(gap=4)
        self._column = column(self._head, self.outcome, self._pictures, self._files, gap=4, pad=(0, 0, 0, 2))
        self._printed: Label | None = None
        self.setLayout(self._column)

    def show_use(self, use: ToolUse, question: Question | None, *, is_live: bool) -> None:
        call = use.call
        result = use.result or (None if is_live else unfinished_result(call))
        self._use = ToolUse(call, result, use.images, use.files)
        self._show_question(question)
        self.fold.setText(no_mnemonic(_title(self._use)))
        self._summary.setText(_summary(call))
        show_text(self.outcome, self._outcome(), "bad" if result and result.status == "failed" else "small")
        if call.server == PYTHON and isinstance(code := call.arguments.get("code"), str):
            self._show_python(code)
        for file in use.files[self._files.count() :]:
            self._files.addWidget(file_view(file, self._text_views))
        for image in use.images[self._pictures.count() :]:
            self._pictures.addLayout(row(self._thumbnails.make(image, _IMAGE_ROOM), STRETCH))
        if self._details:
            self._draw_details()

    def _show_python(self, code: str) -> None:
        if not self._printed:
            self._printed = named(label(role="muted", wrap=True), tr("Output"))
            self._printed.setFont(theme.font(0.92, mono=True))
            self._printed.setContentsMargins(14, 0, 0, 0)
            at = self._column.indexOf(self.outcome)
            self._column.insertWidget(at, self._printed)
            self._column.insertWidget(at, code_view(self._text_views, tr("Code"), code[:_DIFF_CHARACTERS], "python"))
        result = self._use.result
        if result and result.status in ("done", "failed"):
            self.outcome.hide()
            show_text(
                self._printed, _start_of(without_advice(result.text)), "bad" if result.status == "failed" else "muted"
            )
        else:
            self._printed.hide()

    def _outcome(self) -> str:
        result = self._use.result
        if not result:
            return ""
        if result.status == "refused":
            return tr("You refused this call.")
        if result.status != "done":
            return tr_stored(_in_a_line(result.text, 500))
        if result.uncut_characters:
            return tr_plural(
                "The result has {count} character, so it was cut to fit the context.",
                "The result has {count} characters, so it was cut to fit the context.",
                result.uncut_characters,
            )
        return ""

    def _show_question(self, question: Question | None) -> None:
        if self._card and self._card.question is not question:
            self._head.show()
            if self._card.isAncestorOf(self.focusWidget() or self):
                self.fold.setFocus()
            self._card.hide()
            self._card.deleteLater()
            self._card = None
        if question and not self._card:
            self._card = _QuestionCard(question, self._text_views)
            self._column.insertWidget(0, self._card)
            self._head.hide()

    def _toggle(self) -> None:
        if not self._details:
            self.text = self._text_views.make(tr("Arguments"), "text")
            self.result = self._text_views.make(tr("Result"), "text")
            arguments_button = button(tr("Arguments"), self._open_arguments, "quiet", "arrows-out-simple")
            self._result_button = button("", self._open_result, "quiet", "arrows-out-simple")
            self._result_box = frame(column(row(self._result_button, STRETCH), _boxed(self.result), gap=2))
            lines = row(arguments_button, STRETCH), self.text, self._result_box
            self._details = frame(column(*lines, gap=2, pad=(24, 0, 0, 4)))
            self._details.hide()
            self._column.insertWidget(self._column.indexOf(self._head) + 1, self._details)
            self._draw_details()
        self._details.setVisible(self._details.isHidden())
        theme.set_icon(self.fold, "wrench" if self._details.isHidden() else "caret-down")

    @property
    def _arguments_text(self) -> str:
        return arguments_text(self._use.call.arguments)

    @property
    def _result_text(self) -> str:
        return self._use.result.text if self._use.result else ""

    def _open_arguments(self) -> None:
        show_long_text(self, tr("Arguments"), self._arguments_text)

    def _open_result(self) -> None:
        show_long_text(self, tr("Result"), self._result_text)

    def _draw_details(self) -> None:
        assert self.text and self.result
        result = self._result_text
        self.text.show_markdown(as_code_block(_start_of(self._arguments_text), "json"))
        length = tr_plural("{count} character", "{count} characters", len(result))
        self._result_button.setText(dotted(tr("Result"), length))
        self.result.show_typed(_start_of(result))
        self._result_box.setVisible(bool(result))
