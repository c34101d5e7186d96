"""The process around the window: one instance, its log, its signals and its garbage."""

import gc
import os
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import explain
from inglenook.base.i18n import shown, tr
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


def run(options: LoadOptions | None, file: Path | None) -> int:
    sys.setswitchinterval(0.001)  # the engine's thread needs the interpreter for a moment at every token
    program = _Program(sys.argv[:1])
    program.setApplicationName("Inglenook")
    program.setDesktopFileName("app.inglenook.Inglenook")
    program.setWindowIcon(QIcon(str(FOLDER / "icon.svg")))
    follow_language(program)
    paths = Paths.for_user()
    notices = Topic[str]()
    early: list[str] = []  # notices that come before there is a window
    try:
        instance = Instance(paths.data)
        if not instance.claim(str(file.absolute()) if file else ""):
            return 0
        start_logging(paths)
        # Only now, so that a second launch raises the first window without loading the engine.
        from inglenook.app.application import Inglenook
        from inglenook.ui.state.process import Process
        from inglenook.ui.window import Window

        notices.subscribe(early.append)
        app = Inglenook(paths, options or LoadOptions(), notices)
    except Exception as error:
        print(reason := explain(error), file=sys.stderr)
        if os.environ.get("QT_QPA_PLATFORM") != "offscreen":
            from inglenook.ui.widgets.controls import as_rich

            QMessageBox.critical(None, shown(tr("Inglenook cannot start")), as_rich(reason))
        return 1
    notices.unsubscribe(early.append)
    process = Process(app)
    window = Window(process)
    window.show()
    QTimer.singleShot(0, process, process.start)
    sys.excepthook = lambda _, error, __: process.notifier.fail(error)
    for text in early:
        process.notifier.tell(text)
    instance.called.connect(window.come_forward)
    QTimer.singleShot(_FIRST_PAINT_MS, instance.listen)
    program.file_opened.connect(window.come_forward)
    if file:
        window.come_forward(str(file.absolute()))
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: QTimer.singleShot(0, program.closeAllWindows))
    gc.freeze()
    collector = QTimer(program, interval=1000)
    collector.timeout.connect(_collect_garbage)
    collector.start()
    status = program.exec()
    process.close()
    instance.release()
    return status
