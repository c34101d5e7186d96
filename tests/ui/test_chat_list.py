"""The list of chats, and projects."""

import threading
import time
from datetime import date, datetime

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from inglenook.chats.store import ChatStore
from inglenook.chats.tree import ChatSummary, Project
from inglenook.ui.chat.sidebar.lines import chat_lines
from inglenook.ui.chat_parts import ChatParts
from inglenook.ui.state.chat_index import Mark
from inglenook.ui.widgets.controls import check_box
from support.homes import chat_of
from support.keyboard import activate, choose, tab_to, until_back_in_window
from support.long_chats import own_instructions
from support.serving import chunk


@pytest.fixture
def three(connected, home, launch):
    """Someone with the chats C, B and A, of which C is open."""
    store = ChatStore(home / "chats.db", pytest.fail)
    for title in "ABC":
        chat_of(store, title)
        time.sleep(0.02)  # longer than a tick of the clock on Windows
    store.database.close()
    user = launch()
    user.until(lambda: user.texts == ["C"])
    return user


def titles(user):
    return [line.title for line in user.chat.chats.list.lines]


def click(user, title, button=Qt.MouseButton.LeftButton, keys=Qt.KeyboardModifier.NoModifier):
    view = user.chat.chats.list
    place = view.visualRect(view.model().index(titles(user).index(title))).center()
    QTest.mouseClick(view.viewport(), button, keys, place)
    if button == Qt.MouseButton.RightButton:
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place, view.viewport().mapToGlobal(place))
        QApplication.sendEvent(view.viewport(), event)


def test_chats_are_grouped_by_project_and_by_date():
    def chat(title, day, **more):
        return ChatSummary(len(title), title, more.pop("pinned", False), datetime(*day, 12).timestamp(), 2, **more)

    garden = Project("Garden")
    chats = [
        chat("pinned", (2020, 1, 1), pinned=True),
        chat("today", (2026, 3, 10)),
        chat("peas", (2026, 3, 10), project_uid=garden.uid),
        chat("put away", (2026, 3, 10), project_uid=garden.uid, archived=True),
        chat("eve", (2026, 3, 9)),
        chat("week", (2026, 3, 3)),
        chat("month", (2026, 3, 2)),
        chat("old", (2025, 12, 31)),
        ChatSummary(99, "odd", False, -1e30, 2),
    ]
    lines = chat_lines(chats, [garden], open_folders={garden.uid}, marks={}, today=date(2026, 3, 10))
    assert "|".join(line.title for line in lines) == (
        "Pinned|pinned|Projects|Garden|peas|Today|today|Yesterday|eve|Previous 7 days|week|Previous 30 days|month|"
        "December 2025|old|Undated|odd|Archived"
    )


def test_f2_renames_the_highlighted_chat_in_place(three):
    user = three
    click(user, "A", Qt.MouseButton.RightButton)
    QTest.keyClick(QApplication.activePopupWidget(), Qt.Key.Key_Escape)
    until_back_in_window(user)
    user.press("F2")
    user.type("First")
    user.app.chats.mark([2], pinned=True)
    user.session.list_changed.emit()  # the list changes meanwhile
    user.settle()
    user.type(" one")
    user.press("Return")
    user.until(lambda: titles(user) == ["Pinned", "B", "Today", "C", "First one"])
    assert user.texts == ["C"]
    user.chat.setFocus()
    user.press("F2")
    user.type("Open one")
    user.press("Return")
    user.until(lambda: user.chat.header.title.text() == "Open one")


def test_several_chats_are_deleted_at_once_and_ctrl_z_brings_them_back(three):
    user = three
    user.type("a draft")
    click(user, "A", keys=Qt.KeyboardModifier.ControlModifier)
    user.until_seen("2 chats selected")
    user.click("Delete the selected chats")
    user.until(lambda: titles(user) == ["Today", "B"])
    user.chat.setFocus()
    user.press("Ctrl+Z")
    user.until(lambda: titles(user) == ["Today", "C", "B", "A"] and user.chat.composer.box.typed == "a draft")


def test_an_archived_chat_leaves_the_list_and_is_still_found(three):
    user = three
    click(user, "B", Qt.MouseButton.RightButton)
    choose(user, "Archive")
    user.until(lambda: titles(user) == ["Today", "C", "A", "Archived"])
    assert [hit.title for hit in user.app.chats.search("B")] == ["B", "B"]
    click(user, "Archived")
    click(user, "B", Qt.MouseButton.RightButton)
    choose(user, "Unarchive")
    user.until(lambda: titles(user) == ["Today", "C", "B", "A"])


def test_the_list_keeps_its_width_and_stays_hidden_over_a_restart(user, launch):
    user.window.resize(1200, 700)
    user.settle()
    user.chat.sides.moveSplitter(333, 1)
    user.until(lambda: user.app.settings.current.chat_list_width == 333)
    user.press("Ctrl+B")
    user = launch()
    user.window.resize(1200, 700)
    assert user.chat.chats.isHidden()
    user.press("Ctrl+K")
    user.settle()
    assert (user.chat.chats.search.hasFocus(), user.chat.chats.width()) == (True, 333)


def test_a_project_gives_its_chats_instructions_and_documents(connected, launch, scripted, monkeypatch):
    def picker(get, put):
        return check_box("Seeds", "Seeds" in get(), lambda on: put(("Seeds",) if on else ()))

    def edit_project():
        activate(user, "This chat")
        choose(user, "Project settings…")
        user.until(lambda: user.dialog and user.dialog.isAncestorOf(QApplication.focusWidget()))

    monkeypatch.setattr(ChatParts, "pickers", lambda *_, **__: {"documents": picker})
    user = launch()
    user.press("Ctrl+Shift+P")
    user.until(lambda: user.dialog and user.dialog.isAncestorOf(QApplication.focusWidget()))
    user.type("Garden")
    tab_to(user, "Instructions")
    user.type("We garden.")
    activate(user, "Create project")
    until_back_in_window(user)
    user.ask("Peas?")
    assert own_instructions(scripted.seen[0][0]) == "We garden."
    assert (titles(user), user.chat.header.title.text()) == (["Projects", "Garden", "Peas?"], "Garden / Peas?")

    edit_project()
    activate(user, "Seeds")
    activate(user, "Save")
    until_back_in_window(user)
    user.until(lambda: user.buttons("Seeds")[0].isChecked())
    assert user.app.chats.chat(user.session.chat.id).options.documents == ("Seeds",)
    activate(user, "Seeds")
    user.until(lambda: user.app.chats.chat(user.session.chat.id).options.documents == ())

    click(user, "Garden", Qt.MouseButton.RightButton)
    choose(user, "Delete the project")
    user.until(lambda: titles(user) == ["Today", "Peas?"] and not user.session.chat.project)
    user.click("Undo")
    user.until(lambda: user.session.chat.project)


def test_a_chat_that_is_dragged_onto_a_project_moves_there(three, monkeypatch):
    user = three
    garden = user.app.chats.projects.save(Project("Garden"))
    user.session.list_changed.emit()
    user.until(lambda: "Garden" in titles(user))
    view = user.chat.chats.list
    left, keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    accepted = {}

    def place(title):
        return view.visualRect(view.model().index(titles(user).index(title))).center()

    def drag(_, actions):
        """The system's part, which there is none to play without a screen."""
        data = view.model().mimeData(view.selectedIndexes())
        QApplication.sendEvent(view.viewport(), QDragEnterEvent(QPointF(place("A")), actions, data, left, keys))
        for title in ("B", "Garden"):
            QApplication.sendEvent(
                view.viewport(), move := QDragMoveEvent(QPointF(place(title)), actions, data, left, keys)
            )
            accepted[title] = move.isAccepted()
        QApplication.sendEvent(view.viewport(), QDropEvent(place("Garden"), actions, data, left, keys))

    monkeypatch.setattr(type(view), "startDrag", drag, raising=False)
    QTest.mousePress(view.viewport(), left, keys, place("A"))
    for title in ("B", "C"):
        QTest.mouseMove(view.viewport(), place(title))
    QTest.mouseRelease(view.viewport(), left, keys, place("Garden"))
    assert accepted == {"B": False, "Garden": True}
    user.until(lambda: [one.title for one in user.chat.chats.summaries if one.project_uid == garden.uid] == ["A"])
    assert user.texts == ["C"]


def test_a_reply_that_ends_out_of_sight_is_marked_until_its_chat_is_opened(three, scripted):
    def marks():
        return {line.title: line.aside for line in user.chat.chats.list.rows if line.aside}

    user = three
    go_on = threading.Event()
    scripted.script = [lambda: go_on.wait(60), chunk("stop", content="Hello.")]
    user.session.set_model(scripted.model)
    user.send("Hi")
    click(user, "A")
    user.until(lambda: user.texts == ["A"] and marks() == {"C": "answering…"})
    go_on.set()
    user.until(lambda: marks() == {"C": "new reply"})
    click(user, "C")
    user.until(lambda: not marks())


def test_a_closed_project_shows_the_mark_of_a_chat_within():
    garden = Project("Garden")
    chats = [ChatSummary(1, "peas", False, 0, 2, project_uid=garden.uid)]
    for mark, aside in ((Mark.WAITING, "waits for you"), (Mark.ANSWERING, "1")):
        *_, folder = chat_lines(chats, [garden], open_folders=(), marks={1: mark}, today=date(2026, 3, 10))
        assert folder.aside == aside
