"""Whole stories without a pointer, and the names that a screen reader speaks."""

import pytest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
    QProgressBar,
    QSlider,
    QTextEdit,
    QWidget,
)

from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.ui.navigation import ModelsTab, Page
from inglenook.ui.window import PAGES
from support.documents import write_manual
from support.keyboard import activate, spoken_name, tab_to, until_back_in_window
from support.pictures import noise, saved
from support.scripted import write_scripted
from support.tooling import LocalServer, Rounds, results_sent

CONTROLS = (
    *(QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit),
    *(QPlainTextEdit, QProgressBar, QSlider, QTextEdit),
)


@pytest.fixture
def two_models(settings, tmp_path):
    for name in ("Ann", "Bob"):
        write_scripted(tmp_path / "models" / f"{name}.gguf", [f"I am {name}."])
    settings.set(folders=(str(tmp_path / "models"),), last_model="Ann")


def say(user, text):
    user.type(text)
    user.press("Return")
    user.until_answered()


def test_the_first_chat(hub, tmp_path, launch):
    hub.add("maker/First-GGUF", {"first-Q8_0.gguf": write_scripted(tmp_path / "first.gguf", ["Welcome."])})
    user = launch(threads=1)
    user.until(lambda: user.chat.welcome and user.chat.welcome.balanced)
    get = user.chat.welcome.balanced.get
    user.until(get.button.isVisible)
    while QApplication.focusWidget() is not get.button:
        user.press("Tab")
        tab_to(user, "Download")
    get.offer("maker/First-GGUF:Q8_0")  # only now, since a new timing of this computer would put the pick back
    user.press("Space")
    user.until(lambda: user.app.scheduler.latest)
    user.settle()
    say(user, "Hello")
    assert user.texts == ["Hello", "Welcome."]


def attach(user, path):
    user.press("Ctrl+O")
    user.until(lambda: user.dialog and user.dialog.isAncestorOf(QApplication.focusWidget()))
    QApplication.clipboard().setText(str(path))
    user.press("Ctrl+V")
    user.press("Return")
    until_back_in_window(user)
    user.until(lambda: user.session.chat.draft.attachments or user.session.chat.draft.images)


def test_an_image(seer, settings, tmp_path, launch, encoded):
    settings.set(folders=(str(seer.parent),), last_model=seer.stem)
    (picture := tmp_path / "noise.png").write_bytes(saved(noise(1)))
    user = launch(threads=1)
    user.session.set_options(ChatOptions(sampling=Sampling(0), max_tokens=2))
    attach(user, picture)
    say(user, "What is this?")
    question, answer = (turn.message for turn in user.session.turns)
    assert (question.images[0].digest in encoded, answer.status) == (True, "length")
    activate(user, "Open noise.png", "Shift+Backtab")
    user.until(lambda: user.dialog)


def test_a_document(user, tmp_path):
    attach(user, write_manual(tmp_path / "manual.pdf"))
    say(user, "Where is the spare key to the boathouse?")
    activate(user, "Source 1: manual.pdf, page 250", "Shift+Backtab")
    user.until(lambda: user.dialog and user.dialog.picture)
    assert unnamed(user.dialog) == []
    user.press("Escape")
    until_back_in_window(user)


def test_a_tool_call(user, scripted, tmp_path):
    desk = LocalServer(tmp_path)
    scripted.script = Rounds(("echo", {"text": "Hello"}), "Done.")
    user.press(f"Ctrl+{list(PAGES).index(Page.TOOLS) + 1}")
    user.until_seen("No tool servers yet")
    activate(user, "Add a server")
    user.until(lambda: user.dialog and user.dialog.isAncestorOf(QApplication.focusWidget()))
    assert unnamed(user.dialog) == []
    tab_to(user, "Name")
    user.type("desk")
    tab_to(user, "Command")
    QApplication.clipboard().setText(" ".join(f'"{word}"' for word in (desk.spec.command, *desk.spec.args)))
    user.press("Ctrl+V")
    user.press("Return")
    until_back_in_window(user)
    user.until(lambda: user.buttons("Switch on"))
    activate(user, "Switch on")
    user.until(lambda: user.buttons("Use in chat: desk"))
    activate(user, "Use in chat: desk")
    user.settle()
    user.type("Go")
    user.press("Return")
    user.until(lambda: user.buttons("Allow once"))
    activate(user, "Allow once", "Shift+Backtab")
    user.until_answered()
    assert (results_sent(scripted), user.texts[-1]) == (["desk: Hello"], "Done.")
    assert unnamed(user.window) == []


def test_a_comparison(two_models, launch):
    user = launch(threads=1)
    user.press("Ctrl+D")
    user.type("bo")
    user.press("Return")
    until_back_in_window(user)
    say(user, "Who are you?")
    cards = user.chat.transcript.comparison.cards.values()
    assert [card.view.parts.texts[0].toPlainText() for card in cards] == ["I am Ann.", "I am Bob."]
    user.until(lambda: all("tokens/s" in card.figures.text() and "of memory" in card.figures.text() for card in cards))
    user.press("Ctrl+R")
    user.until(lambda: user.sees("3/4") and not user.session.is_busy)
    user.settle()
    activate(user, "Continue with this answer", "Shift+Backtab")
    user.settle()
    say(user, "Again")
    assert (user.texts, user.chat.transcript.comparison) == (["Who are you?", "I am Bob.", "Again", "I am Bob."], None)
    user.press("Ctrl+[")
    user.until(lambda: user.session.turns[-1].message.text == "I am Ann.")


def unnamed(window):
    """The parts of a control, such as the field in a spin box, are spoken as that control."""
    controls = [one for one in window.findChildren(QWidget) if isinstance(one, CONTROLS)]
    wholes = (QAbstractSpinBox, QComboBox, QLineEdit)
    holders = [one for one in controls if isinstance(one, wholes)]
    own = (one for one in controls if not any(holder is not one and holder in _ancestors(one) for holder in holders))
    return [
        f"{type(one).__name__} in {type(one.parent()).__name__}"
        for one in own
        if not isinstance(one, QHeaderView)
        and not (spoken_name(one) if isinstance(one, QAbstractButton) else one.accessibleName()).strip()
    ]


def _ancestors(widget):
    while widget := widget.parentWidget():
        yield widget


def out_of_reach(user):
    """List the buttons on show that neither Tab nor Shift+Tab comes to. Arrow keys move within a row of tabs."""
    reached = set()
    for keys in ("Tab", "Shift+Backtab"):
        passed = set()
        while (focused := QApplication.focusWidget()) not in passed:
            passed.add(focused)
            user.press(keys)
        reached |= passed
    buttons = [one for one in user.window.findChildren(QAbstractButton) if one.isVisible() and one.isEnabled()]
    own = [one for one in buttons if not (one.group() or isinstance(one.parent(), QLineEdit))]
    return [spoken_name(one) for one in own if one not in reached]


def test_every_control_of_every_page_has_a_name_and_tab_reaches_it(two_models, launch):
    user = launch(threads=1)
    user.ask("One")
    user.session.set_rival("Bob")
    user.ask("Two")
    for keys in ("Ctrl+,", "Ctrl+F", "Ctrl+E"):
        user.press(keys)
    user.state.notifier.tell("Something happened.", "Act", print)
    for page in (*PAGES, ModelsTab.DOWNLOADS, ModelsTab.LIBRARY, Page.CHAT):
        user.window.go(page)
        user.settle()
        assert out_of_reach(user) == [], page
    for keys in ("Ctrl+Shift+P", "Ctrl+L", "F1"):
        user.press(keys)
        user.until(lambda: user.dialog)
        assert unnamed(user.dialog) == [], keys
        user.dialog.reject()
        until_back_in_window(user)
    assert unnamed(user.window) == []
    user.chat.composer.send_button.setAccessibleName("")
    assert unnamed(user.window) == ["QToolButton in QFrame"]
