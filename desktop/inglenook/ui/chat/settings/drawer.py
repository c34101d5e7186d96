"""The open chat's own settings."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QPlainTextEdit

from inglenook.app.chat.defaults import default_prompt, sampling_defaults
from inglenook.app.chat.service import UNDO_S
from inglenook.base.errors import UserError
from inglenook.base.i18n import shown, tr
from inglenook.base.text import well_formed
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.inference.capabilities import Capabilities
from inglenook.inference.schemas import parse_schema
from inglenook.models.library import LocalModel
from inglenook.ui.chat.settings.numbers import NUMBERS, NumberField
from inglenook.ui.chat.settings.presets import PresetBar
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Choice,
    Elided,
    button,
    column,
    frame,
    grow,
    label,
    named,
    row,
    scrolling,
    show_menu,
    show_text,
    styled,
)

_WIDTH = 310
_USUAL_NUMBERS = ("thinking_budget", "temperature", "max_tokens")
_LIMITS = ("thinking_budget", "max_tokens")  # these are the chat's own options; the other numbers are its sampling
_THINKING = {None: tr("Auto"), True: tr("On"), False: tr("Off")}
_EFFORT_TITLES = {
    "minimal": tr("Minimal"),
    "low": tr("Low"),
    "medium": tr("Medium"),
    "high": tr("High"),
    "xhigh": tr("Very high"),
    "max": tr("Highest"),
}
_PROMPT_HINT = tr("Instructions for the whole chat, such as “Answer briefly.”")
# A remote model's template cannot be asked.
_REMOTE = Capabilities(thinks=True, switches_thinking=True)


def _area(name: str, hint: str, height: int) -> QPlainTextEdit:
    area = named(QPlainTextEdit(placeholderText=shown(hint), tabChangesFocus=True), name)
    area.setFixedHeight(theme.scaled(height))
    return area


def _titled(choice: Choice, tip: str) -> QFrame:
    title = choice.accessibleName()
    choice.setMinimumWidth(110)
    return frame(row(named(label(title), title, tip), STRETCH, named(choice, title, tip)))


class SettingsDrawer(QFrame):
    def __init__(
        self,
        session: ChatSession,
        library: LibraryState,
        runtime: RuntimeState,
        settings: SettingsState,
        jobs: Jobs,
        notifier: Notifier,
    ) -> None:
        super().__init__()
        self._session = session
        self._library = library
        self._runtime = runtime
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier
        self._is_showing = False
        self._effort_titles: dict[str, str] = {}
        self._defaults_of: LocalModel | None = None
        self.presets = PresetBar(session, settings, notifier)
        self._make_default = button(tr("Make default…"), self._offer_defaults, "quiet")
        self.system = _area(tr("System prompt"), _PROMPT_HINT, 110)
        self._inherited = label(role="small", wrap=True)
        self.thinking = Choice(tr("Thinking"), _THINKING, lambda _: self._read())
        self.effort = Choice(tr("Thinking effort"), {}, lambda _: self._read())
        self._thinking_row = _titled(self.thinking, tr("Whether the model reasons before it answers."))
        self._effort_row = _titled(self.effort, tr("More effort is slower, and better at hard questions."))
        self.fields = {name: NumberField(name) for name in NUMBERS}
        self.numbers = {name: field.box for name, field in self.fields.items()}
        self.stop = _area(tr("End a reply at these texts"), tr("One on each line"), 56)
        self.schema = _area(tr("JSON Schema"), '{"type": "object", …}', 110)
        self.schema.setFont(theme.font(0.9, mono=True))
        self.problem = label(role="bad", wrap=True)
        self._more = button(tr("Advanced"), self._toggle_advanced, "quiet", "caret-right")
        self._advanced = frame(
            column(
                *(field for name, field in self.fields.items() if name not in _USUAL_NUMBERS),
                column(label(tr("End a reply at these texts")), self.stop, gap=4),
                column(label(tr("Replies must fit this JSON Schema"), wrap=True), self.schema, gap=4),
                gap=10,
            )
        )
        content = column(
            label(tr("Chat settings"), "heading"),
            self.presets,
            column(row(grow(Elided(tr("System prompt"))), self._make_default), self.system, self._inherited, gap=4),
            self._thinking_row,
            self._effort_row,
            *(self.fields[name] for name in _USUAL_NUMBERS),
            label(tr("A grey value is the model's default."), "small", wrap=True),
            row(self._more, STRETCH),
            self._advanced,
            STRETCH,
            gap=10,
        )
        self._advanced.hide()
        self.problem.setContentsMargins(14, 6, 14, 10)
        styled(self, "drawer").setLayout(column(grow(scrolling(content, pad=14)), self.problem, gap=0))
        for area in (self.system, self.stop, self.schema):
            area.textChanged.connect(self._read)
        for field in self.fields.values():
            field.changed.connect(self._read)
        for signal in (session.opened, self.presets.applied, settings.look_changed):
            signal.connect(self._show)
        for signal in (runtime.changed, session.changed, library.capabilities_changed, settings.changed):
            signal.connect(self._show_model)
        library.changed.connect(self._find_capabilities)
        self._show()

    def showEvent(self, _: QShowEvent) -> None:
        self._find_capabilities()

    def _find_capabilities(self) -> None:
        if self.isVisible():
            self._library.find_capabilities()

    def _toggle_advanced(self) -> None:
        self._advanced.setVisible(self._advanced.isHidden())
        theme.set_icon(self._more, "caret-right" if self._advanced.isHidden() else "caret-down")

    def _capabilities(self) -> Capabilities:
        name = self._session.model
        if instance := self._runtime.instance_named(name):
            return instance.info.capabilities
        if self._library.remote_named(name):
            return _REMOTE
        return self._library.capabilities(self._library.named(name)) or Capabilities()

    def _show_thinking(self) -> None:
        """Offer only the controls that have an effect on this model."""
        capabilities = self._capabilities()
        options = self._session.chat.options
        levels = [level for level in capabilities.effort_levels if level != "none"]
        titles = {level: _EFFORT_TITLES.get(level, level) for level in levels}
        if titles != self._effort_titles:
            self._effort_titles = titles
            self.effort.offer({"": _THINKING[None], **titles})
        self.effort.select(capabilities.nearest_effort(options.effort))
        is_on = options.thinking is not False or not capabilities.switches_thinking
        self._thinking_row.setVisible(capabilities.switches_thinking)
        self._effort_row.setVisible(is_on and bool(levels))
        self.fields["thinking_budget"].setVisible(is_on and capabilities.takes_budget)

    def _show_prompt(self) -> None:
        chat = self._session.chat
        has_own = bool(chat.options.system.strip())
        default = default_prompt(self._settings.current, self._session.model)
        note = ""
        if chat.project and chat.project.instructions.strip():
            note = tr("The instructions of the project “{project}” come first.", project=chat.project.name)
            default = ""
        elif default:
            note = (
                tr("This replaces your default.") if has_own else tr("Your default applies. Type here to replace it.")
            )
        self.system.setPlaceholderText(default[:1000] or shown(_PROMPT_HINT))
        show_text(self._inherited, note)
        self._make_default.setEnabled(has_own)

    def _offer_defaults(self) -> None:
        entries = [(tr("For all chats"), partial(self.make_default, ""))]
        if model := self._session.model:
            entries.append(
                (tr("For chats with {model}", model=self._library.title_of(model)), partial(self.make_default, model))
            )
        show_menu(self._make_default, self._make_default.rect().bottomLeft(), entries)

    def make_default(self, model: str) -> None:
        """An empty `model` means all of them."""
        undo = partial(self._settings.set_prompt, model, self._settings.prompt(model))
        self._settings.set_prompt(model, self._session.chat.options.system)
        if model:
            text = tr(
                "This is now the default for chats with {model}. Change it in Settings.",
                model=self._library.title_of(model),
            )
        else:
            text = tr("This is now the default for all chats. Change it in Settings.")
        self._notifier.offer_undo(text, undo, UNDO_S)

    def _show_model(self) -> None:
        self._show_thinking()
        self._show_prompt()
        if (model := self._library.named(self._session.model)) == self._defaults_of and model:
            return
        self._defaults_of = model
        self._jobs.cancel(self, "defaults")
        self._show_defaults(Sampling())  # a remote model's are not known
        if model:
            read = lambda _: sampling_defaults(model)  # noqa: E731
            self._jobs.run(self, read, self._show_defaults, failed=lambda _: None, replaces="defaults")

    def _show_defaults(self, defaults: Sampling) -> None:
        for name, field in self.fields.items():
            field.show_default(getattr(defaults, name, None))

    def _show(self) -> None:
        options = self._session.chat.options
        self.setFixedWidth(theme.scaled(_WIDTH))
        self._is_showing = True
        self.system.setPlainText(options.system)
        self.stop.setPlainText("\n".join(options.stop))
        self.schema.setPlainText(options.schema)
        self.thinking.select(options.thinking)
        for name, field in self.fields.items():
            field.show_value(getattr(options if name in _LIMITS else options.sampling, name))
        self._is_showing = False
        self.problem.hide()
        self._show_model()
        self.presets.refresh()

    def _read(self) -> None:
        """A field that is wrong keeps its last good value, and holds no other field back."""
        if self._is_showing:
            return
        stop = tuple(filter(None, well_formed(self.stop.toPlainText()).split("\n")))
        options = replace(
            self._session.chat.options,
            system=well_formed(self.system.toPlainText()),
            thinking=self.thinking.value,
            stop=stop,
        )
        if self.effort.value is not None and not self._effort_row.isHidden():
            options = replace(options, effort=self.effort.value)
        problems = []
        for name in (*NUMBERS, "schema"):
            try:
                options = self._with(options, name)
            except UserError as error:
                problems.append(str(error))
        show_text(self.problem, problems[0] if problems else "")
        self._session.set_options(options)
        self._show_thinking()
        self._show_prompt()
        self.presets.refresh()

    def _with(self, options: ChatOptions, name: str) -> ChatOptions:
        if name == "schema":
            if (text := well_formed(self.schema.toPlainText()).strip()) and text != options.schema:
                parse_schema(text)
            return replace(options, schema=text)
        change: dict[str, Any] = {name: self.fields[name].value}
        if name in _LIMITS:
            return replace(options, **change)
        return replace(options, sampling=replace(options.sampling, **change))
