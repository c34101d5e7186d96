"""The web sites that the user lets use the API."""

from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.server.origins import tidy_origin
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import (
    Elided,
    button,
    column,
    empty,
    grow,
    icon_button,
    label,
    line_edit,
    row,
    show_text,
)

_ABOUT = tr("Desktop programs and pages on this computer may always connect. Any other site must be listed here.")


class AllowedSites(QWidget):
    def __init__(self, settings: SettingsState) -> None:
        super().__init__()
        self._settings = settings
        self._shown: tuple[str, ...] = ()
        self._rows = column(gap=2)
        self.site = line_edit(tr("Site to allow"), tr("Site or browser extension, such as https://chat.example.com"))
        self.site.returnPressed.connect(self._allow)
        self._problem = label(role="bad", wrap=True)
        self._problem.hide()
        heading = column(label(tr("Allowed web sites")), label(_ABOUT, "small", wrap=True), gap=1)
        self.setLayout(
            column(heading, row(grow(self.site), button(tr("Allow"), self._allow)), self._problem, self._rows)
        )
        settings.changed.connect(self._show)
        self._show()

    def _allow(self) -> None:
        try:
            origin = tidy_origin(self.site.text())
        except UserError as error:
            show_text(self._problem, str(error))
            return
        self._problem.hide()
        self.site.clear()
        self._settings.set(server_origins=tuple(dict.fromkeys((*self._shown, origin))))

    def _remove(self, origin: str) -> None:
        self._settings.set(server_origins=tuple(one for one in self._shown if one != origin))
        self.site.setFocus()

    def _show(self) -> None:
        if self._shown == self._settings.current.server_origins:
            return
        self._shown = self._settings.current.server_origins
        empty(self._rows)
        for origin in self._shown:
            remove = icon_button("x", tr("Stop allowing {origin}", origin=origin), partial(self._remove, origin))
            self._rows.addLayout(row(grow(Elided(origin)), remove))
