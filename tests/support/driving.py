"""The window, driven as a person would: by what things are called."""

import sys
from dataclasses import replace

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLabel

from inglenook.app.application import Inglenook
from inglenook.app.load_options import LoadOptions
from inglenook.base.paths import Paths
from inglenook.base.topics import Topic
from inglenook.ui.shell import Shell
from inglenook.ui.state.process import Process


class User:
    def __init__(self, qtbot, home, **options):
        self._qtbot = qtbot
        self.app = Inglenook(Paths.under(home), LoadOptions(**options), Topic())
        self.app.settings.stage(lambda old: replace(old, writes_titles=False))  # a title would change at any moment
        self.state = Process(self.app)
        self.shell = Shell(self.state)
        self.window = self.shell.window
        self.chat, self.session = self.window.chat, self.window.chat.session
        self.window.show()
        self.shell.start()
        self.window.activateWindow()
        self.until(lambda: self.state.library.models is not None and self.chat.chats.summaries is not None)
        self.settle()

    def until(self, condition):
        """It is patient enough for a download and a conversion under Wine."""
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=180_000 if sys.platform == "win32" else 60_000)

    def settle(self):
        """Wait for all that has been asked of the store, and for the layout."""
        done = []
        self.state.jobs.run(self.state, lambda _: None, done.append, lane="store")
        self.until(lambda: done)
        self._qtbot.wait(80)

    def buttons(self, name, within=None):
        found = (within or self.window).findChildren(QAbstractButton)
        titled = (one for one in found if name in (one.accessibleName(), one.text().lstrip("&").partition(" · ")[0]))
        return [one for one in titled if one.isVisible() and one.isEnabled()]

    def click(self, name, within=None):
        self.until(lambda: self.buttons(name, within))
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # a button with no size yet takes no click
        QTest.mouseClick(self.buttons(name, within)[0], Qt.MouseButton.LeftButton)

    def press(self, keys):
        chord = QKeySequence(keys)[0]
        QTest.keyClick(QApplication.focusWidget() or self.window, chord.key(), chord.keyboardModifiers())

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)

    def sees(self, text):
        return any(text in one.text() for one in self.window.findChildren(QLabel) if one.isVisible())

    def until_seen(self, text):
        self.until(lambda: self.sees(text))

    @property
    def dialog(self):
        return next((one for one in self.window.findChildren(QDialog) if one.isVisible()), None)

    @property
    def views(self):
        return list(self.chat.transcript.views.values())

    @property
    def texts(self):
        return ["".join(text.toPlainText() for text in view.parts.texts) for view in self.views]

    def send(self, text):
        self.chat.composer.box.insertPlainText(text)
        self.click("Send")
        self.settle()

    def until_answered(self):
        self.settle()
        self.until(lambda: not self.session.is_busy and self.session.turns[-1].message.status != "interrupted")
        self.settle()

    def ask(self, text):
        self.send(text)
        self.until_answered()
        return self.texts[-1]

    def quit(self):
        if self.window:
            self.window.close()
            self.state.close()
            for window in filter(None, (self.window, self.shell.quick, self.shell.tray and self.shell.tray.menu)):
                window.deleteLater()
            self.state.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.window = None
