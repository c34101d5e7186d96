"""The settings for the global key, for starting at login, and for updates."""

import sys
from typing import get_args

from PySide6.QtWidgets import QWidget

from inglenook import __version__
from inglenook.base.i18n import tr
from inglenook.config.login import set_start_at_login, starts_at_login
from inglenook.config.settings import QuickKey
from inglenook.ui.jobs import Jobs
from inglenook.ui.keys.global_key import GlobalKey
from inglenook.ui.settings.fields import Field, titled
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.state.updates import UpdatesState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Choice, button, check_box, column, label, show_text
from inglenook.ui.widgets.shortcuts import key_text


def _key_title(keys: str) -> str:
    """On a Mac, Qt calls the Control key Meta."""
    return key_text(keys.replace("Ctrl", "Meta") if sys.platform == "darwin" else keys) if keys else tr("Off")


class DesktopSettings(QWidget):
    def __init__(self, settings: SettingsState, key: GlobalKey, jobs: Jobs) -> None:
        super().__init__()
        self._settings = settings
        self._key = key
        self._jobs = jobs
        self._login = check_box("", False, self._set_login)
        titles = {keys: _key_title(keys) for keys in get_args(QuickKey)}
        self._keys = Choice(tr("Quick question"), titles, lambda keys: settings.set(quick_key=keys))
        self._keys.setMinimumWidth(theme.scaled(160))
        self._problem = label(role="caution", wrap=True)
        lines = (
            titled(tr("Start at login"), tr("It waits in the tray, and loads no model until you ask."), self._login),
            titled(tr("Quick question"), tr("These keys open a small window, from any program."), self._keys),
        )
        self.setLayout(column(*lines, self._problem, gap=12))
        for signal in (settings.changed, key.changed):
            signal.connect(self._show)
        self._show()
        self._read_login()

    def _read_login(self) -> None:
        self._jobs.run(self, lambda _: starts_at_login(), self._login.setChecked, lane="store")

    def _set_login(self, wanted: bool) -> None:
        self._jobs.run(self, lambda _: set_start_at_login(wanted), lane="store")
        self._read_login()
        if wanted:
            self._settings.set(stays_in_tray=True)

    def _show(self) -> None:
        self._keys.select(self._settings.current.quick_key)
        show_text(self._problem, self._key.problem)


class UpdateSettings(QWidget):
    def __init__(self, updates: UpdatesState, settings: SettingsState) -> None:
        super().__init__()
        self._updates = updates
        self._button = button("", lambda: updates.install() if updates.update else updates.check_now())
        version = f"Inglenook {__version__}"
        if updates.are_offered:
            line = titled(version, tr("An update may run models that this version does not know."), self._button)
            self._button.setAccessibleName("")  # its text says what it does
            self.setLayout(column(Field(settings, "checks_updates"), line, gap=12))
        else:
            from_source = tr("This copy was built from source, so it does not look for updates.")
            self.setLayout(column(label(version), label(from_source, "small", wrap=True), gap=1))
        updates.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        update = self._updates.update
        self._button.setText(tr("Update to {version}", version=update.version) if update else tr("Look now"))
        self._button.setEnabled(not self._updates.is_downloading)
