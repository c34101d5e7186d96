import pytest
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit

from inglenook.tools.definitions import PYTHON
from inglenook.tools.servers import ServerSpec
from inglenook.ui.navigation import Page
from inglenook.ui.server.connections import RemoteServers
from support.oauth_server import Accounts, browse, office_server
from support.tooling import Rounds, results_sent, switch_on
from support.web import small_web


@pytest.fixture
def opened(monkeypatch):
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: addresses.append(url.toString()))
    addresses = []
    return addresses


def shown(user, kind):
    return [one for one in user.window.findChildren(kind) if one.isVisible()]


def pick(user, path):
    user.until(lambda: shown(user, QFileDialog))
    (dialog,) = shown(user, QFileDialog)
    dialog.findChild(QLineEdit).setText(str(path))
    dialog.accept()


def fill(user, name, text):
    user.until(lambda: any(one.accessibleName() == name for one in shown(user, QLineEdit)))
    next(one for one in shown(user, QLineEdit) if one.accessibleName() == name).setText(text)


def test_python_is_one_switch_and_its_code_output_and_files_show(user, scripted, tmp_path):
    user.click("Choose tools")
    user.click("Python")
    user.click("Done")
    assert user.session.chat.options.tools == (PYTHON,)
    scripted.script = Rounds(("run_python", {"code": "open('a.txt', 'w').write('hi')\nprint(6 * 7)"}), "Done.")
    user.ask("Go")
    assert (user.sees("42"), user.sees("sandbox"), bool(user.buttons("Ran Python"))) == (True, False, True)
    user.click("Save a.txt")
    pick(user, tmp_path / "saved.txt")
    user.until((tmp_path / "saved.txt").exists)
    assert (tmp_path / "saved.txt").read_text() == "hi"


def test_a_block_of_python_in_any_reply_can_be_run(user, scripted):
    scripted.say("```sh\nls\n```\n\n```python\nprint('<b>', 2 ** 10)\n```")
    user.ask("Go")
    assert len(user.buttons("Run the code")) == 1
    user.click("Run the code")
    user.until(lambda: user.dialog.output.toPlainText() == "<b> 1024")


def test_the_web_is_switched_on_after_its_disclosure_and_a_citation_opens_the_page(user, scripted, opened):
    with small_web() as web:
        page = web.publish("ferries.test/winter", "Ferries", "The last ferry leaves at 21:40.")
        user.click("Choose tools")
        user.click("Web")
        user.until_seen("queries go to mcp.exa.ai")
        user.click("Cancel")
        assert (user.session.chat.options.tools, user.buttons("Web")[0].isChecked()) == ((), False)
        user.click("Web")
        sheet = shown(user, QDialog)[-1]
        sheet.kind.select("searxng")
        sheet.kind.activated.emit(0)
        user.click("Switch the web on")
        user.until_seen("whole address")
        sheet.address.setText(web.provider_address)
        user.click("Switch the web on")
        user.until_seen("Searches go to 127.0.0.1")
        user.click("Done")
        other = web.address("other.test/")
        scripted.script = Rounds(("web_search", {"query": "ferry"}), ("read_page", {"url": other}), "At 21:40 [1].")
        user.send("When?")
        user.until_seen("Open this address?")
        assert not user.buttons("Always allow")
        user.click("Refuse")
        user.until_answered()
    user.click("Source 1: Ferries")
    user.click("Open the page")
    assert opened == [page]


def test_a_pasted_address_is_fetched_only_when_the_user_attaches_it(user):
    with small_web() as web:
        pasted = QMimeData()
        pasted.setText(web.publish("ferries.test/winter", "Ferries", "The last ferry leaves at 21:40."))
        user.chat.composer.box.insertFromMimeData(pasted)
        user.settle()
        assert not web.seen
        user.click("Attach the page")
        user.until(lambda: user.session.chat.draft.attachments)
    assert "21:40" in user.session.chat.draft.attachments[0].text


def test_a_change_in_a_folder_is_approved_as_a_diff_and_undone(user, scripted, tmp_path):
    (file := tmp_path / "list.txt").write_bytes(b"milk\n")
    user.click("Choose tools")
    user.click("Folder")
    pick(user, tmp_path)
    user.until_seen(tmp_path.name)
    user.click("Done")
    scripted.script = Rounds(("edit_file", {"path": "list.txt", "old": "milk", "new": "tea"}), "Done.")
    user.send("Go")
    user.until_seen("Change list.txt?")
    user.click("Allow once")
    user.until_answered()
    assert file.read_bytes() == b"tea\n"
    user.click("Undo the change to list.txt")
    user.until_seen("is undone")
    assert file.read_bytes() == b"milk\n"


def test_a_server_with_oauth_a_prompt_a_resource_and_a_question(user, scripted, opened):
    with office_server(Accounts()) as url:
        switch_on(user.app, "office", ServerSpec(url=url))
        user.click("Tools")
        user.until(lambda: user.buttons("Sign in"))
        assert not opened
        user.click("Sign in")
        user.until(lambda: opened)
        browse(opened[0])
        user.click("Use in chat: office")
        for button in ("Use agenda", "Attach rules"):
            user.click("Choose tools")
            user.click("Prompts and resources of office")
            user.click(button)
            if button == "Use agenda":
                fill(user, "topic", "otters")
                user.click("Continue")
            user.until(lambda: not user.dialog)
        draft = user.session.chat.draft
        assert (user.chat.composer.box.typed, draft.attachments[0].text) == (
            "Draft an agenda on otters.",
            "Rooms close at six.",
        )
        scripted.script = Rounds(("book_room", {}), "Booked.")
        user.send("")
        user.click("Allow once")
        user.until_seen("How many are coming?")
        fill(user, "People", "40")
        user.click("Answer")
        user.until_seen("within its limits")
        fill(user, "People", "4")
        user.click("With a projector")
        user.click("Answer")
        user.until_answered()
    assert results_sent(scripted) == ["Booked for 4, projector True."]


def test_a_usual_server_is_offered_by_name(user):
    user.click("Server")
    user.until_seen("Connect to a server")

    card = user.window.pages[Page.SERVER].findChild(RemoteServers)
    card.key.setText("another service's key")
    card.kind.setCurrentText("LM Studio")
    card.kind.activated.emit(0)
    assert (card.address.text(), card.key.text()) == ("http://localhost:1234/v1", "")
