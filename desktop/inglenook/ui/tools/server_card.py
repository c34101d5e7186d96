"""One server on the Tools page: exactly what would run, its state, and its tools."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QTextCursor
from PySide6.QtWidgets import QCheckBox, QFrame, QLabel

from inglenook.app.tools.service import ServerStatus
from inglenook.base.i18n import shown, tr
from inglenook.tools.approval import arguments_text, visible
from inglenook.tools.definitions import ToolDefinition
from inglenook.tools.servers import ServerSpec
from inglenook.tools.variables import masked
from inglenook.ui.tools.state import STATE_TEXTS, ToolsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    Entries,
    button,
    check_box,
    column,
    copy,
    empty,
    frame,
    grow,
    icon_button,
    label,
    menu_button,
    named,
    row,
    show_text,
    styled,
)
from inglenook.ui.widgets.dialogs import Sheet, show_long_text, text_box
from inglenook.ui.widgets.theme import PAD

_LOG_EVERY_MS = 500
_SHOWN_LOG = 50_000  # characters
_SHOWN_DESCRIPTION = 220
_BREAK_EVERY = 40


def spec_label() -> QLabel:
    made = named(label(role="muted", wrap=True), tr("What it runs"))
    made.setFont(theme.font(0.92, mono=True))
    return made


def spec_text(spec: ServerSpec) -> str:
    """All of it shows, however long. A label breaks lines only between words, so long ones get invisible gaps."""
    lines = [
        *(f"{name}={value}" for name, value in spec.env.items()),
        spec.target,
        *(f"{name}: {value}" for name, value in spec.headers.items()),
        *([shown(tr("in {folder}", folder=spec.cwd))] if spec.cwd else []),
    ]

    def breakable(word: str) -> str:
        return "\N{ZERO WIDTH SPACE}".join(word[at : at + _BREAK_EVERY] for at in range(0, len(word), _BREAK_EVERY))

    return " ".join(map(breakable, visible(masked("\n".join(lines))).split(" ")))


def _warning(status: ServerStatus) -> str:
    spec = status.spec
    if not spec:
        return tr("It lets a model search the folders that you have added on the Documents page.")
    if spec.is_remote:
        if spec.url.startswith("http:"):
            return tr("What the model gives its tools is sent to {host}, unencrypted.", host=spec.host)
        return tr("What the model gives its tools is sent to {host}.", host=spec.host)
    if spec.command and status.state == "off":
        return tr("Switching it on runs this command, which can do anything that you can on this computer.")
    return ""


class ServerCard(QFrame):
    edit_wanted = Signal()
    removal_wanted = Signal()
    chat_wanted = Signal()

    def __init__(self, status: ServerStatus, tools: ToolsState) -> None:
        super().__init__()
        self.status = status
        self._tools = tools
        self._service = tools.service
        self._rows: list[tuple[ToolDefinition, QLabel, QCheckBox]] = []
        self.state = label(role="pill")
        self.problem = label(role="bad", wrap=True)
        self._spec = spec_label()
        self._warning = label(role="small", wrap=True)
        self._switch = button(tr("Switch on"), self._toggle_switch)
        self._again = button(tr("Start again"), self._restart)
        self._sign_in = button(tr("Sign in"), self._open_sign_in, "primary")
        self._use = named(button(tr("Use in chat"), self.chat_wanted.emit), tr("Use in chat: {name}", name=status.name))
        self._more = menu_button(tr("More for {name}", name=status.name), self._menu)
        self._fold = button("", self._toggle_tools, "quiet")
        self._log = button(tr("Log"), self._show_log, "quiet", "terminal-window")
        self._list = column(gap=10, pad=(12, 4, 0, 4))
        self._unfolded = frame(self._list, "thought")
        name = Elided(status.name, "heading")
        head = row(name, self.state, STRETCH, self._sign_in, self._again, self._use, self._switch, self._more)
        foot = row(self._fold, self._log, STRETCH, gap=4)
        styled(self, "card").setLayout(
            column(head, self._spec, self._warning, self.problem, foot, self._unfolded, gap=6, pad=PAD)
        )
        self._unfolded.hide()
        theme.set_icon(self._fold, "caret-right", size=12)

    def show_status(self, status: ServerStatus) -> None:
        self.status = status
        is_off = status.state == "off"
        self.state.setText(STATE_TEXTS[status.state] if status.spec else tr("Built in"))
        styled(self.state, "flag" if status.state == "running" else "pill")
        show_text(self._spec, spec_text(status.spec) if status.spec else "")
        show_text(self._warning, _warning(status))
        show_text(self.problem, status.problem, "bad" if status.state == "failed" else "muted")
        styled(self._switch, "primary" if is_off else "").setText(tr("Switch on") if is_off else tr("Switch off"))
        self._fold.setText(self._tools.summary(status.tools))
        visibility = {
            self._switch: bool(status.spec),
            self._more: bool(status.spec),
            self._sign_in: status.state == "signed_out",
            self._again: status.state == "failed",
            self._use: bool(status.tools),
            self._fold: status.state == "running",
            self._log: bool(status.spec) and status.state in ("starting", "running", "failed", "signed_out"),
        }
        for control, is_shown in visibility.items():
            control.setVisible(is_shown)
        if not status.tools and not self._unfolded.isHidden():
            self._toggle_tools()
        if not self._unfolded.isHidden():
            self._show_tools()

    def _toggle_switch(self) -> None:
        status = self.status
        assert status.spec
        self._tools.run(partial(self._service.switch, status.name, status.spec, on=status.state == "off"))

    def _open_sign_in(self) -> None:
        def open_browser(address: str) -> None:
            self._tools.jobs.post(lambda: QDesktopServices.openUrl(QUrl(address)))

        self._tools.run(partial(self._service.sign_in, self.status.name, open_browser))

    def _restart(self) -> None:
        self._tools.run(partial(self._service.restart, self.status.name))

    def _menu(self) -> Entries:
        entries: list[tuple[str, Callable[[], object]]] = [(tr("Edit"), self.edit_wanted.emit)]
        if self.status.state != "off":
            entries.append((tr("Start again"), self._restart))
        if self.status.spec and self.status.spec.url and self.status.state == "running":
            entries.append(
                (tr("Sign out"), partial(self._tools.run, partial(self._service.sign_out, self.status.name)))
            )
        return [*entries, (tr("Remove"), self.removal_wanted.emit)]

    def _toggle_tools(self) -> None:
        self._unfolded.setVisible(self._unfolded.isHidden())
        theme.set_icon(self._fold, "caret-right" if self._unfolded.isHidden() else "caret-down", size=12)
        self._show_tools()

    def _show_tools(self) -> None:
        if self.status.tools != tuple(tool for tool, _, _ in self._rows):
            empty(self._list)
            self._rows = [self._add_row(tool) for tool in self.status.tools]
        for tool, cost, box in self._rows:
            cost.setText(self._tools.cost_text([tool]))
            box.setChecked(tool.name in self.status.allowed)
            box.setEnabled(tool.name not in self.status.never_asking)

    def _add_row(self, tool: ToolDefinition) -> tuple[ToolDefinition, QLabel, QCheckBox]:
        def allow(always: bool) -> None:
            self._tools.run(partial(self._service.allow, tool, always=always))

        name = visible(tool.name[:80])
        cost = label(role="small")
        box = named(
            check_box(tr("Always allow"), False, allow),
            tr("Always allow {name}", name=name),
            tr("Run it without asking."),
        )
        whole = icon_button(
            "info", tr("All that the model is told of {name}", name=name), partial(self._show_definition, tool)
        )
        about = " ".join(shown(tool.description)[: 4 * _SHOWN_DESCRIPTION].split())
        about = about if len(about) <= _SHOWN_DESCRIPTION else f"{about[:_SHOWN_DESCRIPTION]}…"
        title = row(Elided(name, "strong"), cost, whole, STRETCH, box, gap=6)
        self._list.addLayout(column(title, *([label(about, "small", wrap=True)] if about else []), gap=0))
        return tool, cost, box

    def _show_definition(self, tool: ToolDefinition) -> None:
        show_long_text(
            self, visible(tool.name[:80]), f"{visible(tool.description)}\n\n{arguments_text(tool.parameters)}"
        )

    def _show_log(self) -> None:
        name = self.status.name
        sheet = Sheet(self, tr("Log of {name}", name=name))
        box = text_box(tr("Log"))
        box.setPlaceholderText(shown(tr("The server has printed nothing.")))
        written = ""

        def follow() -> None:
            nonlocal written
            bar = box.verticalScrollBar()
            is_reading = box.textCursor().hasSelection() or bar.value() < bar.maximum()
            if not is_reading and (text := self._service.log(name)[-_SHOWN_LOG:]) != written:
                written = text
                box.setPlainText(text)
                box.moveCursor(QTextCursor.MoveOperation.End)

        timer = QTimer(sheet, interval=_LOG_EVERY_MS)
        timer.timeout.connect(follow)
        timer.start()
        copy_all = button(tr("Copy all"), lambda: copy(self._service.log(name)))
        sheet.present([grow(box)], row(STRETCH, copy_all, button(tr("Close"), sheet.accept, "primary")), 720, 460)
        follow()
