"""The window where a system, a GPU or a repository is not as on the tests' own computer."""

import os
import subprocess
import sys

import psutil
import pytest
from PySide6.QtGui import QShortcut

from inglenook.base.tasks import Task
from inglenook.ui.navigation import Page
from inglenook.ui.widgets.shortcuts import sequences
from support.asking import ask, load


def refuse(*_, **__):
    raise RuntimeError("The system will not say")


@pytest.fixture
def no_readings(monkeypatch):
    for name in ("virtual_memory", "swap_memory", "cpu_times", "sensors_battery"):
        monkeypatch.setattr(psutil, name, refuse)


def test_missing_readings_are_shown_as_missing_and_a_model_still_answers(no_readings, launch, tiny):
    user = launch()
    user.until_seen("RAM: no reading")
    user.click("Monitor")
    user.until_seen("No reading")
    assert ask(load(user.app, tiny).runner, "Hello", ignore_eos=True).stats.completion_tokens == 12
    assert any("how much RAM is free" in problem for problem in user.app.doctor.examine(Task()).problems)


def test_no_shortcut_is_one_that_macos_keeps_for_itself(user):
    kept = {"Ctrl+Tab", "Ctrl+Shift+Tab", "Ctrl+Shift+Backtab", "Ctrl+M", "Ctrl+H", "Ctrl+Space", "Ctrl+`"}
    bound = [keys.toString() for shortcut in user.window.findChildren(QShortcut) for keys in shortcut.keys()]  # noqa: SIM118
    on_a_mac = [keys.toString() for keys in sequences("|".join(bound), "darwin")]
    assert not kept.intersection(on_a_mac)
    assert len(set(on_a_mac)) == len(set(bound)) > 20


def test_a_repository_for_a_fork_leads_to_other_publishers(hub, launch, for_a_fork):
    hub.add("forker/lamp-GGUF", {"lamp-Q8_0.gguf": for_a_fork})
    user = launch()
    user.state.navigator.repo_wanted.emit("forker/lamp-GGUF")
    user.until_seen("fork of llama.cpp")
    user.click("Find other publishers")
    search = user.window.pages[Page.MODELS].discover.search
    assert (search.isVisible(), search.text()) == (True, "lamp")


FIRST_USE_ON_TWO_THREADS = """
import sys, threading
import inglenook.ui
from PySide6 import QtCore, QtGui
image, box, red = QtGui.QImage(2, 2, QtGui.QImage.Format.Format_RGB32), QtCore.QRectF(0, 0, 2, 2), QtGui.QColor("red")
halfway, filled = threading.Event(), threading.Event()
def use_gradient():  # making a class calls Python, for its enums
    sys.setprofile(lambda frame, event, _: event == "call" and (halfway.set(), filled.wait(5)))
    QtGui.QGradient
    sys.setprofile(None)
    halfway.set()
with QtGui.QPainter(image) as painter:
    threading.Thread(target=use_gradient).start()
    halfway.wait()
    painter.fillRect(box, red)
    filled.set()
print(image.pixelColor(0, 0).name())
"""


def test_two_threads_may_be_the_first_to_use_one_of_qts_classes():
    environment = {name: value for name, value in os.environ.items() if name != "PYSIDE6_OPTION_LAZY"}
    drawn = subprocess.check_output([sys.executable, "-c", FIRST_USE_ON_TWO_THREADS], env=environment, timeout=60)
    assert drawn.strip() == b"#ff0000"
