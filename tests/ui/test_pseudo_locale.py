"""The window under the pseudo-locale, which leaves no plain Latin letter in a translated text.

What these tests type and name is in Cyrillic, so any Latin word that is left is a proper name or untranslated.
"""

import ast
import functools
import re
from pathlib import Path

import httpx2
import pytest
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLabel, QMenu, QTreeWidgetItem, QWidget

import inglenook
from inglenook.app.documents.embeddings import OFFERED_TITLE
from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.unused_gpus import unused_gpus
from inglenook.base.i18n import shown, tr, tr_data
from inglenook.base.units import GIB
from inglenook.conversation.parts import Passage
from inglenook.engine.llama import native
from inglenook.hardware.adapters import Adapter
from inglenook.planner.machines import known_gpus
from inglenook.planner.suggest.entries import entries
from inglenook.server.setups import SETUPS
from inglenook.ui.navigation import ModelsTab, Page
from inglenook.ui.widgets import controls
from support.api import ASKED, QWEN
from support.documents import write_texts
from support.reading import texts_of
from support.tooling import LocalServer, switch_on
from support.worker import free_port

MODEL = "Анна"
# Names, and what a user would type letter for letter.
NAMES = ("Inglenook", "Hugging Face", "Ollama", "CPU", OFFERED_TITLE, *SETUPS, "Authorization: Bearer your-key")
CODES = (
    r"\w+://\S+",
    r"\b(I?Q\d\w*|B?F\d\d|MXFP4\w*|f16|q\d_0)\b",
    r"\d ms\b",  # Greek has the same symbol
    r"\./run --build-engine \w+",
    r"\.(gguf|pdf|txt)\b|/v1/\S+",
    r"^(Ctrl|Shift|Alt|Esc|Return|PgUp|F\d)\S*$",
)
SAMPLES_AND_VERSIONS = re.compile(r'\{\s*"|npx |llama\.cpp ')  # how such a text starts
VERBATIM = ("Licences", "Metadata", "Tensors", "Chat template", "Set-up", "What it runs")
# The source files whose texts are not yet messages, though the converted pages show them.
NOT_YET_CONVERTED = (
    "app/chat/defaults.py",
    "app/tools/service.py",
    "config/settings.py",
    "server/setups.py",
    "ui/chat/page.py",
    "ui/chat/transfer.py",
    "ui/window.py",
)


def pseudo(english):
    return shown(tr_data(english))


@functools.cache
def unconverted_texts():
    trees = (ast.parse((Path(inglenook.__file__).parent / file).read_text("utf-8")) for file in NOT_YET_CONVERTED)
    literals = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    joined_up = {"Run this in a terminal.", "Run this in a terminal, in your project's folder."}
    return {text for text in literals if isinstance(text, str)} | joined_up


@functools.cache
def catalogue_names():
    return (*known_gpus(), *(name for one in entries() for name in (one.title, one.maker, one.licence)))


class Reader:
    """Someone who uses the window in the pseudo-locale, and notes down all that it says."""

    def __init__(self, user, folder):
        self.user = user
        self.window = user.window
        self.texts = set()
        self.names = {*NAMES, *native.built_backends(), *catalogue_names()}
        self._paths = re.escape(str(folder)) + r"(Inglenook häus|\S)*"

    def converted_parts(self):
        page = next(page for page in self.window.pages.values() if page.isVisible())
        chat = self.user.chat
        parts = (chat.chats, chat.welcome, chat.drawer) if page is chat else (page,)
        bar = None if self.user.state.runtime.loading else self.window.status_bar  # the engine's stages are not yet
        return [part for part in (*parts, bar, self.window.notices) if part and part.isVisible()]

    @property
    def popups(self):
        return [
            one for one in self.window.findChildren(QWidget) if isinstance(one, QMenu | QDialog) and one.isVisible()
        ]

    def read(self):
        QApplication.processEvents()
        for part in self.popups or self.converted_parts():
            self.texts |= texts_of(part, [pseudo(name) for name in VERBATIM])

    def read_popup(self):
        """Read a menu or a dialog with all of its tabs, and close it."""
        self.user.until(lambda: self.popups)
        self.read()
        for popup in self.popups:
            self.read_tabs(popup)
        self.close_popups()

    def close_popups(self):
        for popup in reversed(self.popups):
            popup.close()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def read_tabs(self, within):
        for tabs in within.findChildren(controls.Tabs):
            for tab in (*tabs.buttons[1:], tabs.buttons[0]) if tabs.isVisible() else ():
                tab.click()
                self.read()

    def read_all(self, within):
        """Read a part of the window, its tabs, and the menus behind its buttons of three dots."""
        self.read()
        for button in within.findChildren(QAbstractButton):
            if button.isVisible() and (button.property("themedIcon") or "").startswith("dots-three"):
                button.click()
                self.read_popup()
        self.read_tabs(within)

    def click(self, english, within=None, **values):
        self.user.click(pseudo(english).format(**values), within)

    def open(self, english, within=None, **values):
        self.click(english, within, **values)
        self.read_popup()

    def until_seen(self, english):
        self.user.until_seen(pseudo(english)[1:-1])

    def untranslated(self):
        names = sorted({*self.names, *(device.label for device in self.user.app.computer.devices)}, key=len)
        known = "|".join((self._paths, *CODES, *(rf"\b{re.escape(name)}(?!\w)" for name in names[::-1] if name)))
        texts = (text for text in self.texts - unconverted_texts() if not SAMPLES_AND_VERSIONS.match(text))
        return sorted(text for text in texts if re.search("[A-Za-z]{2}", re.sub(known, "", text)))


@pytest.fixture
def start(launch, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("INGLENOOK_LANGUAGE", "pseudo")
    unused = unused_gpus([], [], [], [Adapter("Карта", 8 * GIB)], apple_silicon=False)
    monkeypatch.setattr(Computer, "unused_cards", lambda _: unused)
    return lambda **options: Reader(launch(threads=1, **options), tmp_path_factory.getbasetemp())


@pytest.fixture
def model(tmp_path):
    return QWEN.write(tmp_path / "models" / f"{MODEL}.gguf", "Да.")


def test_english_is_found_wherever_it_shows(start):
    class Painting(QWidget):
        def paintEvent(self, _):
            with QPainter(self) as painter:
                painter.drawText(0, 0, "painted")

    reader = start()
    sheet = QDialog(reader.window, windowTitle="caption")
    table = controls.table("name", ["heading"])
    QTreeWidgetItem(QTreeWidgetItem(table, ["1"]), ["cell"])
    fragment = controls.label(tr("Remove {name}", name="fragment"))
    widgets = (
        controls.named(QLabel("label"), tr("Close"), "tip"),
        controls.line_edit(tr("Name"), "placeholder"),
        controls.Choice(tr("Name"), {1: tr("Close"), 2: "choice"}, print),
        controls.button(f"{tr('Close')} it", print),
        Painting(minimumHeight=9),
    )
    sheet.setLayout(controls.column(table, fragment, *widgets))
    sheet.open()
    reader.read_popup()
    controls.show_menu(reader.window, QPoint(), [(tr("Close"), [("submenu", print)])])
    reader.read_popup()
    places = ("caption", "name", "heading", "cell", "label", "tip", "placeholder", "choice", "painted", "submenu")
    assert set(reader.untranslated()) == {*places, "Close it", fragment.text()}


def test_the_first_chat_works_and_every_page_is_translated(model, settings, start):
    settings.set(server_port=free_port(), tune=False)
    reader = start()
    user = reader.user
    user.until(lambda: user.chat.welcome and user.chat.welcome.cards)
    reader.read()
    reader.open("Open a model file")
    for place in (*Page, *ModelsTab):
        page = user.window.go(place)
        if place is Page.SERVER:
            page.connections.hide()  # it is not yet converted
        reader.read()

    user.window.go(Page.CHAT)
    user.state.library.open_file(model)
    user.until(lambda: user.app.scheduler.latest and not user.state.runtime.loading)
    user.chat.composer.box.insertPlainText("Привет")
    user.chat.composer.send_button.click()
    user.until_answered()
    assert user.texts == ["Привет", "Да."]

    user.chat.toggle_drawer()
    reader.click("Advanced")
    user.chat.drawer.system.setPlainText("Кратко")
    user.chat.drawer.numbers["top_k"].setText("-1")
    reader.read()
    reader.open("Make default…")
    reader.open("Save these settings as a preset")
    user.chat.toggle_drawer()
    reader.read_all(user.chat.chats)
    reader.open("New project")
    user.chat.chats.list.customContextMenuRequested.emit(QPoint())
    reader.read_popup()
    user.window.notices.show_history()
    reader.read_popup()
    reader.click("Keyboard shortcuts")
    reader.read_popup()

    library = user.window.go(ModelsTab.LIBRARY).library
    user.until(lambda: library.inspector.facts)
    reader.click("Technical details")
    reader.read_all(library)
    reader.open("Folders")
    reader.click("Load options")
    user.until(lambda: user.dialog and user.dialog.plan)
    reader.click("Adapters, draft model and template")
    user.dialog.adapters.show_adapters({"Стиль.gguf": 0.5})
    reader.read_popup()

    monitor = user.window.go(Page.MONITOR)
    user.until(lambda: monitor.charts and monitor.charts.charts and monitor.speed.share.isVisible())
    reader.read()

    server = user.window.go(Page.SERVER)
    reader.click("Start serving")
    user.until(server.setups.isVisible)
    body = {"model": MODEL, "messages": ASKED}
    httpx2.post(f"{server.address.text()}/chat/completions", json=body, trust_env=False, timeout=60).raise_for_status()
    user.until(server.requests.table.isVisible)
    reader.read_all(server)

    user.window.go(Page.SETTINGS)
    reader.until_seen("This copy of Inglenook can use: ")
    reader.read()
    reader.click("About")
    reader.read()
    reader.open("Licences")
    assert not (english := reader.untranslated()), "\n".join(english)


def test_finding_and_downloading_a_model_is_translated(hub, tiny, start):
    hub.token = "hf_secret"
    hub.add("1/2", {"3-Q8_0.gguf": tiny}, gguf={"total": 135_000_000})
    hub.add("1/4", {"3-Q8_0.gguf": tiny}, gated="manual")
    reader = start(ram_bytes=12 * GIB)
    user = reader.user
    page = user.window.go(ModelsTab.DISCOVER)
    user.until(lambda: page.discover.cards)
    reader.read_all(page.discover)
    reader.open("What if?")
    page.discover.search.setText("1/")
    user.until(lambda: len(page.discover.results.rows) > 1)
    reader.read()

    page.show_repo("1/2")
    user.until(lambda: page.model_page.plan and hasattr(page.model_page, "card"))
    reader.read()
    reader.click("What if?")
    reader.click("Show", user.dialog)
    user.until(lambda: page.model_page.plan.params.gpus)
    reader.read()
    page.show_repo("1/4")
    user.until(page.model_page.token.isVisible)
    reader.read()

    page.show_tab(ModelsTab.DOWNLOADS)
    for name in ("1/2:Q8_0", "1/4:Q8_0"):
        user.state.downloads.add(name)
    user.until(lambda: {item.state for item in user.app.downloads.items.values()} == {"done", "failed"})
    user.until(lambda: "1/4:Q8_0" in page.downloads.rows and page.downloads.rows["1/4:Q8_0"].token.isVisible())
    user.window.notices.hide()  # its texts are not yet converted
    reader.read()
    assert not (english := reader.untranslated()), "\n".join(english)


def test_documents_and_tools_are_translated(connected, start, tmp_path):
    folder = write_texts(tmp_path / "Гавань", {"паром.txt": "Паром уходит в 7:40."})
    reader = start()
    user = reader.user
    page = user.window.go(Page.DOCUMENTS)
    user.app.collections.add_folder(folder.name, folder)
    user.until(lambda: user.sees(pseudo("{count} passage").format(count=1)))
    reader.read_all(page)
    user.state.navigator.passage_wanted.emit(Passage("паром.txt", str(folder / "паром.txt"), "Паром"))
    user.until(lambda: user.buttons(pseudo("Open the file")))
    reader.read_popup()

    switch_on(user.app, "1", LocalServer(tmp_path).spec)
    page = user.window.go(Page.TOOLS)
    user.until(lambda: "1" in page.cards and page.cards["1"].status.tools)
    tools = [tool for card in page.cards.values() for tool in card.status.tools]
    reader.names |= {text for tool in tools for text in (tool.name, tool.description)} | set(page.cards)
    page.cards["1"]._fold.click()
    reader.read_all(page)
    reader.open("Add a server")

    user.window.go(Page.CHAT)
    reader.open("Choose documents")
    reader.click("Choose tools")
    reader.click("Choose among the tools of {name}", name="1")
    reader.read_popup()
    assert not (english := reader.untranslated()), "\n".join(english)
