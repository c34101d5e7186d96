"""The program beside its window: the quick window, the tray, reopening, and updates."""

import json
import threading
import urllib.request

import pytest
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLabel

from inglenook.base.launching import QUICK_OPTION, TRAY_OPTION
from inglenook.config.login import starts_at_login
from inglenook.ui.navigation import Page
from support.serving import chunk
from support.worker import free_port


def summoned(user):
    user.shell.answer(QUICK_OPTION)
    quick = user.shell.quick
    user.until(lambda: QApplication.focusWidget() is quick.composer.box)
    return quick


def until_quick_answer(user):
    session = user.shell.quick.session
    user.until(lambda: len(session.turns) == 2 and session.turns[-1].message.status == "done" and not session.is_busy)
    return session.turns[0].message


def endings(user):
    user.shell.ended.connect(lambda: ended.append(True))
    ended = []
    return ended


def test_a_quick_question_is_answered_and_goes_on_as_a_chat(user, scripted):
    user.chat.composer.box.insertPlainText("A draft")
    quick = summoned(user)
    scripted.say("**Paris**")
    user.type("Capital of France?")
    user.press("Return")
    until_quick_answer(user)
    user.until(lambda: len(user.chat.chats.summaries) == 2 and not user.window.state.chat_index.marks)
    assert user.session.chat.draft.text == "A draft"
    user.press("Ctrl+Shift+C")
    assert QApplication.clipboard().text() == "**Paris**"
    user.press("Ctrl+G")
    user.until(lambda: user.texts == ["Capital of France?", "Paris"])
    assert quick.isHidden() and not quick.session.turns


def test_an_action_takes_the_clipboard_only_if_nothing_is_typed(user, scripted):
    QApplication.clipboard().setText("Wo ist der Bahnhof?")
    quick = summoned(user)
    assert quick.composer.box.typed == ""
    user.press("Ctrl+1")
    assert until_quick_answer(user).text.startswith("Translate this into English.")
    assert "Wo ist der Bahnhof?" in until_quick_answer(user).text
    user.press("Ctrl+N")
    user.type("teh cat")
    user.press("Ctrl+3")
    assert "teh cat" in until_quick_answer(user).text and "Bahnhof" not in until_quick_answer(user).text


def test_an_action_takes_the_clipboards_picture(user, scripted):
    (picture := QImage(40, 30, QImage.Format.Format_RGB32)).fill(QColor("red"))
    QApplication.clipboard().setImage(picture)
    quick = summoned(user)
    user.press("Ctrl+4")
    user.until(lambda: quick.session.turns)
    question = quick.session.turns[0].message
    assert (question.text, question.images[0].width) == ("Explain this briefly, in plain words.", 40)


def test_what_is_typed_in_the_quick_window_outlasts_escape_and_quitting(user, launch):
    quick = summoned(user)
    user.type("Half a thought")
    user.press("Escape")
    assert quick.isHidden() and summoned(user).composer.box.typed == "Half a thought"
    user = launch()
    assert [user.app.chats.chat(one.id).draft.text for one in user.app.chats.summaries()] == ["Half a thought"]


def test_every_control_of_the_quick_window_has_a_name_and_is_reached_by_tab(user):
    quick = summoned(user)
    controls = {one for kind in (QAbstractButton, QComboBox) for one in quick.findChildren(kind)}
    controls = {one for one in controls if one.isVisible() and one.isEnabled()}
    reached = set()
    for _ in range(30):
        user.press("Tab")
        reached.add(QApplication.focusWidget())
    assert len(controls) > 6 and controls <= reached
    assert all(one.accessibleName() or one.text() for one in controls)


def test_closing_the_window_ends_the_program_unless_it_stays_in_the_tray_with_its_api(settings, launch):
    settings.set(server_on=True, server_port=(port := free_port()), stays_in_tray=True)
    user = launch()
    ended = endings(user)
    user.until(lambda: user.state.hosting.address and "RAM" in user.shell.tray.toolTip())
    user.window.close()
    assert user.window.isHidden() and not ended
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}/v1/models"
    ) as reply:
        assert json.load(reply)["object"] == "list"
    next(one for one in user.shell.tray.menu.actions() if one.text() == "Open Inglenook").trigger()
    assert user.window.isVisible()
    user.state.settings.set(stays_in_tray=False)
    user.window.close()
    assert ended


def test_start_at_login_is_the_users_choice_and_keeps_to_the_tray(user, monkeypatch):
    monkeypatch.setattr("inglenook.config.login._VALUE", "Inglenook's window tests", raising=False)
    user.window.go(Page.SETTINGS)
    user.settle()
    assert not starts_at_login() and not user.shell.tray
    user.buttons("Start at login")[0].click()
    user.until(starts_at_login)
    user.window.close()
    user.shell.answer(TRAY_OPTION)
    assert user.window.isHidden() and user.shell.tray.isVisible()
    user.window.come_forward()
    user.buttons("Start at login")[0].click()
    user.until(lambda: not starts_at_login())


def test_a_desktop_without_global_keys_names_the_command(user):
    assert "inglenook --quick" in " ".join(one.text() for one in user.window.go(Page.SETTINGS).findChildren(QLabel))


@pytest.mark.only_on("win32")
def test_windows_gives_a_global_key_to_one_program_at_a_time():
    import ctypes

    from inglenook.ui.keys.windows import grab

    pressed = threading.Event()
    release = grab(["Ctrl", "Alt", "Shift"], pressed.set)
    assert grab(["Ctrl", "Alt", "Shift"], pressed.set) is None
    listener = next(one for one in threading.enumerate() if one.name == "global key")
    ctypes.windll.user32.PostThreadMessageW(listener.native_id, 0x312, 1, 0)
    assert pressed.wait(60)
    release()
    grab(["Ctrl", "Alt", "Shift"], pressed.set)()


def test_the_window_reopens_as_it_was_left(user, scripted, launch):
    scripted.say("One")
    user.ask("First")
    first = user.session.chat.id
    user.session.new()
    user.ask("Second")
    user.session.open(first)
    user.until(lambda: user.texts[:1] == ["First"])
    user.window.showMaximized()
    user = launch()
    user.until(lambda: user.texts)
    assert user.window.isMaximized() and user.texts == ["First", "One"]


def test_updates_are_asked_about_once_and_nothing_is_fetched_until_then(releases, user, launch):
    releases.publish()
    user.until_seen("Look for updates once a day?")
    user = launch()
    user.settle()
    assert not user.sees("Look for updates") and releases.requests == []


def test_an_update_installs_on_a_click_but_never_during_a_reply(releases, user, scripted):
    releases.publish()
    ended = endings(user)
    user.click("Look daily")
    user.until_seen("Inglenook 99.0.0 is out")
    assert [path for path, _ in releases.requests] == ["/manifest.signed"]
    scripted.script = [chunk(content="Well"), scripted.closing.wait]
    user.send("Go on")
    user.click("Update")
    user.until_seen("a reply is being written")
    assert not ended and user.shell.update is None
    user.session.stop()
    user.until_answered()
    user.click("Update")
    user.until(lambda: ended)
    assert user.shell.update.file.exists()


def test_an_update_does_not_take_a_temporary_chat_with_it(releases, user):
    releases.publish()
    user.session.new(temporary=True)
    user.chat.composer.box.insertPlainText("Private")
    user.click("Look daily")
    user.click("Update")
    user.until_seen("would lose a chat")
    assert user.shell.update is None
