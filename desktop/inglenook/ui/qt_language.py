"""Qt's own texts and numbers, such as a text box's menu and a spin box's separators, in the window's language."""

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, QTranslator

from inglenook.base.language import window_language


def follow_language(program: QCoreApplication) -> None:
    """In English, numbers are typed as the system writes them, since many use English on a system that is not."""
    if not (language := window_language()):
        return
    locale = QLocale(language.locale)
    QLocale.setDefault(locale)
    translator = QTranslator(program)
    if translator.load(locale, "qtbase", "_", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)):
        program.installTranslator(translator)
