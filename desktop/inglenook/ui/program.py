"""The process around the window: one instance, its log, its signals and its garbage."""

import gc
import os
import signal
import sys

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import explain
from inglenook.base.i18n import shown, tr
from inglenook.base.launching import APP_ID
from inglenook.base.logs import start_logging
from inglenook.base.paths import Paths
from inglenook.base.signals import ENDING_SIGNALS
from inglenook.base.topics import Topic
from inglenook.ui.instance import Instance
from inglenook.ui.qt_language import follow_language
from inglenook_resources import FOLDER

_FIRST_PAINT_MS = 100


class _Program(QApplication):
    file_opened = Signal(str)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):  # macOS hands a double-clicked file over like this
            self.file_opened.emit(event.file())
        return super().event(event)


def _collect_garbage() -> None:
    """Python would collect on whichever thread allocates, and a Qt object may be destroyed only on this one."""
    due = [
        age for age, (count, most) in enumerate(zip(gc.get_count(), gc.get_threshold(), strict=True)) if count > most
    ]
    if due:
        gc.collect(due[-1])


def _fail(title: str, error: Exception) -> int:
    print(reason := explain(error), file=sys.stderr)
    if os.environ.get("QT_QPA_PLATFORM") != "offscreen":
        from inglenook.ui.widgets.controls import as_rich

        QMessageBox.critical(None, shown(title), as_rich(reason))
    return 1


def run(options: LoadOptions | None, request: str) -> int:
    sys.setswitchinterval(0.001)  # the engine's thread needs the interpreter for a moment at every token
    program = _Program(sys.argv[:1])
    program.setApplicationName("Inglenook")
    program.setDesktopFileName(APP_ID)
    program.setWindowIcon(QIcon(str(FOLDER / "icon.svg")))
    program.setQuitOnLastWindowClosed(False)
    paths = Paths.for_user()
    notices = Topic[str]()
    early: list[str] = []  # notices that come before there is a window
    try:
        instance = Instance(paths.data)
        if not instance.claim(request):
            return 0
        start_logging(paths)
        # Only now, so that a second launch raises the first window without loading the engine.
        from inglenook.app.application import Inglenook
        from inglenook.ui.shell import Shell
        from inglenook.ui.state.process import Process

        notices.subscribe(early.append)
        app = Inglenook(paths, options or LoadOptions(), notices)
    except Exception as error:
        follow_language(program, "")
        return _fail(tr("Inglenook cannot start"), error)
    notices.unsubscribe(early.append)
    follow_language(program, app.settings.current.language)
    process = Process(app)
    shell = Shell(process)
    shell.answer(request)
    QTimer.singleShot(0, shell, shell.start)
    shell.ended.connect(lambda: program.exit(0))
    if sys.platform == "darwin":
        program.applicationStateChanged.connect(shell.follow_activation)
    sys.excepthook = lambda _, error, __: process.notifier.fail(error)
    for text in early:
        process.notifier.tell(text)
    instance.called.connect(shell.answer)
    QTimer.singleShot(_FIRST_PAINT_MS, instance.listen)
    program.file_opened.connect(shell.answer)
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: QTimer.singleShot(0, shell.window.quit))
    gc.freeze()
    collector = QTimer(program, interval=1000)
    collector.timeout.connect(_collect_garbage)
    collector.start()
    status = program.exec()
    process.close()
    instance.release()
    if shell.update:
        try:
            app.updates.install(shell.update)
        except Exception as error:
            return _fail(tr("Inglenook was not updated"), error)
    return status
