"""The setting for the window's language."""

from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr
from inglenook.base.language import translated_locales
from inglenook.ui.settings.fields import titled
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Choice


def _own_name(code: str) -> str:
    """Each is named in itself, so that a reader finds theirs from any other. Qt adds a country to some names."""
    name = QLocale(code).nativeLanguageName().partition(" de ")[0]
    return name[:1].upper() + name[1:]


def language_field(settings: SettingsState) -> QWidget:
    titles = {"": tr("Follow the system"), "en": "English"} | {code: _own_name(code) for code in translated_locales()}
    choice = Choice(tr("Language"), titles, lambda code: settings.set(language=code))
    choice.select(settings.current.language)
    choice.setMinimumWidth(theme.scaled(160))
    return titled(tr("Language"), tr("A model made the translations. A change needs a restart."), choice)
