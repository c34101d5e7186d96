"""Adding or changing a server: from its command, its address, or a pasted `mcpServers` block."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QStackedWidget, QWidget

from inglenook.app.tools.service import ServerStatus, ToolService
from inglenook.base.errors import UserError, explain
from inglenook.base.i18n import joined, shown, tr
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.tools.servers import ServerSpec, is_sse_address, parse_config, parse_pairs, split_command
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Item,
    Tabs,
    button,
    column,
    frame,
    grow,
    label,
    line_edit,
    named,
    row,
    show_text,
)
from inglenook.ui.widgets.dialogs import Sheet

_PROGRAM, _ADDRESS, _PASTED = range(3)
_SECRETS = tr("Keys and passwords go to the system's keyring. The server stays off until you switch it on.")
_BLOCK = '{\n  "mcpServers": {\n    "time": {"command": "uvx", "args": ["mcp-server-time"]}\n  }\n}'


def _box(name: str, hint: str, text: str = "") -> QPlainTextEdit:
    box = named(QPlainTextEdit(text, placeholderText=shown(hint), tabChangesFocus=True), name)
    box.setFont(theme.font(0.92, mono=True))
    box.setMinimumHeight(72)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
    return box


def _lines(pairs: Mapping[str, str], separator: str) -> str:
    return "\n".join(f"{name}{separator}{value}" for name, value in pairs.items())


def _titled(title: str, field: QWidget) -> Item:
    share = int(isinstance(field, QPlainTextEdit))
    return grow(column(label(title), grow(field, share), gap=4), share)


class ServerForm(Sheet):
    """It stays open, with all that was typed, until the server has been saved."""

    def __init__(
        self, parent: QWidget, service: ToolService, jobs: Jobs, tell: Callable[[str], object], old: ServerStatus | None
    ) -> None:
        super().__init__(parent, tr("Edit {name}", name=old.name) if old else tr("Add a tool server"))
        self._service = service
        self._jobs = jobs
        self._tell = tell
        self._old_name = old.name if old else ""
        self._old = spec = old.spec if old and old.spec else ServerSpec()
        self.name = line_edit(tr("Name"), tr("Such as files"))
        self.command = line_edit(tr("Command"), "npx -y @modelcontextprotocol/server-filesystem ~/Documents")
        self.environment = _box(tr("Environment variables"), tr("NAME=value, one on each line"), _lines(spec.env, "="))
        self.folder = line_edit(tr("Working folder"), tr("Only if it needs one"))
        self.address = line_edit(tr("Address"), "https://example.com/mcp")
        self.headers = _box(tr("Headers"), "Authorization: Bearer your-key", _lines(spec.headers, ": "))
        self.block = _box(tr("Pasted JSON"), _BLOCK)
        self.problem = label(role="bad", wrap=True)
        self.name.setText(self._old_name)
        self.command.setText(spec.target if spec.command else "")
        self.folder.setText(spec.cwd)
        self.address.setText(spec.url)
        self._pages = QStackedWidget()
        for fields in (
            {
                tr("Command"): self.command,
                tr("Environment variables"): self.environment,
                tr("Working folder"): self.folder,
            },
            {tr("Address"): self.address, tr("Headers, if it needs a key"): self.headers},
            {tr("The JSON from the server's instructions"): self.block},
        ):
            self._pages.addWidget(frame(column(*(_titled(*field) for field in fields.items()), gap=10)))
        self._name_row = frame(column(label(tr("Name")), self.name, gap=4))
        tabs = Tabs((tr("Program"), tr("Web address"), *(() if old else (tr("Paste JSON"),))), self._show_tab)
        self._save_button = button(tr("Save") if old else tr("Add"), self._save, "primary")
        self._save_button.setDefault(True)
        content: list[Item] = [
            row(tabs, STRETCH),
            self._name_row,
            grow(self._pages),
            label(_SECRETS, "small", wrap=True),
        ]
        buttons = row(STRETCH, button(tr("Cancel"), self.reject), self._save_button)
        self.present([*content, self.problem], buttons, 600, 470)
        self.problem.hide()
        tabs.buttons[_ADDRESS if spec.url else _PROGRAM].setChecked(True)
        self.name.setFocus()

    def _show_tab(self, number: int) -> None:
        self._pages.setCurrentIndex(number)
        self._name_row.setVisible(number != _PASTED)
        self.problem.hide()
        if number == _PASTED:
            self.block.setFocus()

    def _typed_spec(self) -> ServerSpec:
        if self._pages.currentIndex() == _ADDRESS:
            url = well_formed(self.address.text()).strip()
            uses_sse = self._old.uses_sse if url == self._old.url else is_sse_address(url)
            return ServerSpec(url=url, headers=parse_pairs(self.headers.toPlainText(), ":"), uses_sse=uses_sse)
        command, *args = split_command(well_formed(self.command.text())) or [""]
        environment = parse_pairs(self.environment.toPlainText(), "=")
        return ServerSpec(command, tuple(args), environment, well_formed(self.folder.text()).strip().strip('"'))

    def _add_pasted(self, text: str, _: Task) -> str:
        config = parse_config(text)
        if not config.servers:
            raise UserError(joined(" ", config.skipped[:3]) or tr("There is no server in it."))
        self._service.add_all(config.servers)
        return joined(" ", config.skipped[:3])

    def _save_one(self, name: str, spec: ServerSpec, _: Task) -> str:
        self._service.save(name, spec, self._old_name)
        return ""

    def _save(self) -> None:
        try:
            if self._pages.currentIndex() == _PASTED:
                work = partial(self._add_pasted, self.block.toPlainText())
            else:
                work = partial(self._save_one, self.name.text(), self._typed_spec())
        except UserError as error:
            self._failed(error)
            return
        self._save_button.setEnabled(False)
        self._jobs.run(self, work, self._saved, failed=self._failed)

    def _saved(self, skipped: str) -> None:
        self.accept()
        if skipped:
            self._tell(skipped)

    def _failed(self, error: Exception) -> None:
        """What was typed may hold a secret, so a complaint about it is not logged."""
        self._save_button.setEnabled(True)
        show_text(self.problem, str(error) if isinstance(error, UserError) else explain(error))
