"""The window under the pseudo-locale, which leaves no plain Latin letter in a translated text.

What these tests type and name is in Cyrillic, so any Latin word that is left is a proper name or untranslated.
"""

import functools
import gettext
import re
from dataclasses import replace

import httpx2
import pytest
from PySide6.QtCore import QEvent, QLocale, QPoint, QTranslator
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QDoubleSpinBox,
    QLabel,
    QLineEdit,
    QMenu,
    QTreeWidgetItem,
    QWidget,
)

from inglenook.app.documents.embeddings import OFFERED_TITLE
from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.unused_gpus import unused_gpus
from inglenook.base.i18n import shown, tr, tr_data
from inglenook.base.language import Language
from inglenook.base.units import GIB
from inglenook.conversation.parts import Passage
from inglenook.engine.llama import native
from inglenook.hardware.adapters import Adapter
from inglenook.planner.machines import known_gpus
from inglenook.planner.suggest.entries import entries
from inglenook.remote.dialects import DIALECTS
from inglenook.server.setups import SETUPS
from inglenook.ui import qt_language
from inglenook.ui.chat.model_picker import ModelPicker
from inglenook.ui.navigation import ModelsTab, Page
from inglenook.ui.widgets import controls
from support import pictures
from support.api import ASKED, QWEN
from support.documents import write_texts
from support.reading import texts_of
from support.tooling import LocalServer, Rounds, switch_on
from support.worker import free_port

MODEL = "Анна"
# Names, and what a user would type letter for letter.
NAMES = (
    "Inglenook",
    "Hugging Face",
    "Ollama",
    "CPU",
    "Markdown",
    "json",
    "Word",
    "PDF",
    "English",
    "Deutsch",
    "Español",
    "inglenook --quick",
    OFFERED_TITLE,
    *SETUPS,
    *(dialect.title for dialect in DIALECTS.values()),
    "Authorization: Bearer your-key",
)
CODES = (
    r"\w+://\S+",
    r"^1:\w*….*\d$",  # a remote model's name, which the switcher cuts short in some fonts
    r"\b(I?Q\d\w*|B?F\d\d|MXFP4\w*|f16|q\d_0)\b",
    r"\\x[0-9a-f]{2}",  # a token that is a part of a character
    r"\d ms\b",  # Greek has the same symbol
    r"\./run --build-engine \w+",
    r"\.(gguf|pdf|png|txt)\b|/v1/\S+",
    r"^(Ctrl|Shift|Alt|Esc|Return|PgUp|F\d)\S*$",
)
SAMPLES_AND_VERSIONS = re.compile(r'\{\s*"|npx |llama\.cpp ')  # how such a text starts
VERBATIM = ("Licences", "Metadata", "Tensors", "Chat template", "Set-up", "What it runs", "Arguments", "Result")


def pseudo(english):
    return shown(tr_data(english))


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

    @property
    def popups(self):
        return [
            one
            for one in self.window.findChildren(QWidget)
            if isinstance(one, QMenu | QDialog | ModelPicker) and one.isVisible()
        ]

    def read(self):
        QApplication.processEvents()
        for part in self.popups or [self.window]:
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
        texts = (text for text in self.texts if not SAMPLES_AND_VERSIONS.match(text))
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
        user.window.go(place)
        reader.read()

    user.window.go(Page.CHAT)
    user.state.library.open_file(model)
    user.until(lambda: user.state.runtime.loading or user.app.scheduler.latest)
    reader.read()
    user.until(lambda: user.app.scheduler.latest and not user.state.runtime.loading)
    user.chat.composer.box.insertPlainText("Привет")
    user.chat.composer.send_button.click()
    user.until_answered()
    assert user.texts == ["Привет", "Да."]
    user.until(lambda: user.chat.composer.usage)
    reader.read_all(user.chat)
    user.chat.finder.begin()
    user.chat.finder.field.setText("Нет")
    reader.until_seen("No match")
    reader.read()
    user.chat.finder.end()
    reader.click("Model")
    user.until(lambda: user.chat.switcher.picker.list.rows)
    reader.read_popup()
    user.views[-1].show_tokens()
    user.until(lambda: user.dialog.tokens)
    reader.read_popup()
    reader.click("Edit")
    reader.read()
    reader.click("Cancel")

    user.chat.toggle_drawer()
    reader.click("Advanced")
    user.chat.drawer.system.setPlainText("Кратко")
    user.chat.drawer.numbers["top_k"].setText("-1")
    reader.read()
    reader.open("Make default…")
    reader.open("Save these settings as a preset")
    user.chat.toggle_drawer()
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


def test_a_chat_with_files_sources_and_a_tool_call_is_translated(scripted, settings, start, tmp_path):
    scripted.routes = {"/v1/models": {"data": [{"id": "1:cloud", "max_model_len": 4096}]}}
    address = f"http://{scripted.address}/v1"
    settings.set(servers={address: ("1:cloud",)}, last_model=f"1:cloud @ {scripted.address}", tool_rounds=2)
    search = "search_documents", {"query": "паром"}
    scripted.script = Rounds(["Ищу.", search], [search, ("нет", {})])
    folder = write_texts(tmp_path / "Гавань", {"паром.txt": "Паром уходит в 7:40."})
    (folder / "старый.txt").write_bytes(
        ("Съешь ещё этих мягких французских булок, да выпей чаю. " * 900).encode("cp1251")
    )
    (folder / "снимок.png").write_bytes(pictures.saved(pictures.noise(1)))
    reader = start()
    user = reader.user
    user.app.collections.add_folder(folder.name, folder)
    user.session.set_options(replace(user.session.chat.options, tools=("Inglenook",)))
    reader.names |= {"1:cloud", "ollama.com", "search_documents", "query", "cp1251"}
    for file in folder.iterdir():
        user.chat.composer.attachments.take_file(file)
    user.until(lambda: user.chat.composer.usage and user.chat.composer.usage.searched)
    user.until(lambda: not user.chat.composer.attachments.reading)
    user.chat.composer.box.insertPlainText("Когда паром?")
    reader.read()
    reader.click("Send")
    for answer in ("Send it", "Allow once", "Refuse"):
        user.until(lambda answer=answer: user.buttons(pseudo(answer)))
        reader.read()
        reader.click(answer)
    user.until_answered()
    user.chat.switcher.show_load_options()
    reader.read_popup()
    assert not (english := reader.untranslated()), "\n".join(english)

    chat_id = user.session.chat.id
    names = reader.names
    reader = start()  # what was stored has lost its way to the catalogue
    reader.names = names
    reader.user.session.open(chat_id)
    reader.click("Called {tool}", tool="search_documents")
    assert reader.user.sees(pseudo("The reply ended at its limit of {count} rounds of tool calls.").format(count=2))
    reader.read_all(reader.user.chat)
    reader.user.window.go(Page.DOCUMENTS)
    reader.user.click(", ".join(pseudo(text).format(count=1) for text in ("{count} skipped", "{count} read in part")))
    reader.read_popup()
    assert not (english := reader.untranslated()), "\n".join(english)


def test_qts_own_texts_and_numbers_follow_the_language(qapp, monkeypatch):
    monkeypatch.setattr(qt_language, "window_language", lambda: Language(gettext.NullTranslations(), "de"))
    before = QLocale()
    qt_language.follow_language(qapp, "en")
    try:
        box = QDoubleSpinBox(value=1.5)
        menu = box.findChild(QLineEdit).createStandardContextMenu()
        assert (box.text(), menu.actions()[-1].text().partition("\t")[0]) == ("1,50", "Alles auswählen")
    finally:
        QLocale.setDefault(before)
        qapp.removeTranslator(qapp.findChild(QTranslator))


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
    user.state.navigator.passage_wanted.emit(Passage("паром.txt", str(folder / "паром.txt"), "Паром"), "")
    user.until(lambda: user.buttons(pseudo("Open the file")))
    reader.read_popup()

    switch_on(user.app, "1", LocalServer(tmp_path).spec)
    page = user.window.go(Page.TOOLS)
    user.until(lambda: "1" in page.cards and page.cards["1"].status.tools)
    tools = [tool for card in page.cards.values() for tool in card.status.tools if card.status.spec]
    reader.names |= {text for tool in tools for text in (tool.name, tool.description)} | set(page.cards)
    reader.names.add("search_documents")
    page.cards["1"]._fold.click()
    reader.read_all(page)
    reader.open("Add a server")

    user.window.go(Page.CHAT)
    reader.open("Choose documents")
    reader.click("Choose tools")
    reader.click("Choose among the tools of {name}", name="1")
    reader.read_popup()
    assert not (english := reader.untranslated()), "\n".join(english)
