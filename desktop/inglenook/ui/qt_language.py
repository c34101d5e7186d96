"""Choosing the window's language, and giving it to Qt's own texts and numbers, such as a text box's menu."""

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, QTranslator

from inglenook.base.language import choose_language, window_language


def follow_language(program: QCoreApplication, setting: str) -> None:
    """In English, numbers are typed as the system writes them, since many use English on a system that is not."""
    choose_language([setting] if setting else QLocale.system().uiLanguages())
    if not (language := window_language()):
        return
    locale = QLocale(language.locale)
    QLocale.setDefault(locale)
    translator = QTranslator(program)
    if translator.load(locale, "qtbase", "_", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)):
        program.installTranslator(translator)
