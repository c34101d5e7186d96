"""Where each page and dialog is built, and handed the services and the state that it uses.

A page that the window does not open with is imported only when it is first wanted.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from inglenook.models.library import LocalModel
from inglenook.ui.chat.model_picker import ModelPicker
from inglenook.ui.chat.model_switcher import ModelSwitcher
from inglenook.ui.chat.page import ChatPage
from inglenook.ui.chat.sidebar.menus import ChatMenus
from inglenook.ui.chat.sidebar.panel import ChatList
from inglenook.ui.chat.transcript.find import FindBar
from inglenook.ui.chat_parts import ChatParts
from inglenook.ui.models.token_field import TokenField
from inglenook.ui.navigation import Page
from inglenook.ui.state.process import Process
from inglenook.ui.state.window_state import WindowState
from inglenook.ui.status_bar import StatusBar
from inglenook.ui.tools.state import announce_questions

if TYPE_CHECKING:
    from inglenook.ui.chat.settings.drawer import SettingsDrawer
    from inglenook.ui.chat.welcome import Welcome


class Pages:
    def __init__(self, process: Process, window: WindowState) -> None:
        self._app = app = process.app
        self._process = process
        self._window = window
        self.parts = parts = ChatParts(process, window.session, process.navigator, process.notifier)
        self._download_button = parts.download_button
        self._token_field = partial(TokenField, app.hub, process.jobs, process.notifier)

    def build(self, page: Page) -> QWidget:
        builders = {
            Page.MODELS: self._models,
            Page.DOCUMENTS: self._documents,
            Page.TOOLS: self._tools,
            Page.MONITOR: self._monitor,
            Page.SERVER: self._server,
            Page.SETTINGS: self._settings,
        }
        return builders[page]()

    def status_bar(self) -> StatusBar:
        app = self._app
        process = self._process
        return StatusBar(
            process.runtime,
            process.metrics,
            process.downloads,
            process.settings,
            app.activity,
            app.maintenance,
            process.navigator,
        )

    def chat(self) -> ChatPage:
        app = self._app
        process = self._process
        session = self._window.session
        jobs = process.jobs
        navigator = process.navigator
        parts = self.parts
        index = self._window.chat_index
        model_picker = ModelPicker(process.library, process.runtime, app.catalogue, jobs)
        show_chat = partial(navigator.page_wanted.emit, Page.CHAT)
        announce_questions(app.tools, session, parts.transcript.isVisible, show_chat, jobs, process.notifier)
        return ChatPage(
            session,
            process.library,
            process.settings,
            ChatList(
                index, session, ChatMenus(index, parts.transfers, process.library, parts.pickers(of_open_chat=False))
            ),
            ModelSwitcher(session, process.library, process.runtime, process.settings, model_picker, navigator),
            parts.transcript,
            FindBar(session, parts.transcript, jobs, navigator),
            parts.composer,
            make_welcome=self._welcome,
            make_drawer=self._drawer,
        )

    def _welcome(self) -> "Welcome":
        from inglenook.ui.chat.welcome import Welcome

        process = self._process
        return Welcome(
            self._app.catalogue, process.speeds, process.library, self._download_button, process.jobs, process.navigator
        )

    def _drawer(self) -> "SettingsDrawer":
        from inglenook.ui.chat.settings.drawer import SettingsDrawer

        process = self._process
        return SettingsDrawer(
            self._window.session, process.library, process.runtime, process.settings, process.jobs, process.notifier
        )

    def _models(self) -> QWidget:
        from inglenook.ui.models.discover.model_page import ModelPage
        from inglenook.ui.models.discover.tab import Discover
        from inglenook.ui.models.discover.what_if import WhatIf
        from inglenook.ui.models.downloads import DownloadList
        from inglenook.ui.models.folders import FolderActions
        from inglenook.ui.models.inspector import Inspector
        from inglenook.ui.models.library import Library
        from inglenook.ui.models.page import ModelsPage

        app = self._app
        process = self._process
        jobs = process.jobs
        navigator = process.navigator
        inspector = Inspector(process.library, app.puller, jobs, process.notifier, navigator)
        folders = FolderActions(process.library, process.downloads, process.settings)
        what_if = WhatIf(jobs)
        return ModelsPage(
            Discover(app.catalogue, process.library, what_if, process.speeds, self._download_button, jobs, navigator),
            DownloadList(process.downloads, self._token_field, navigator),
            Library(process.library, process.runtime, app.catalogue, app.estimator, inspector, folders, jobs),
            partial(
                ModelPage,
                app.puller,
                app.estimator,
                app.hub,
                what_if,
                process.speeds,
                process.settings,
                process.pictures,
                self._download_button,
                self._token_field,
                jobs,
                navigator,
            ),
        )

    def _documents(self) -> QWidget:
        from inglenook.ui.documents.page import DocumentsPage

        session = self._window.session

        def ask_about(name: str) -> None:
            session.new()
            session.set_options(replace(session.chat.options, documents=(name,)))
            self._process.navigator.page_wanted.emit(Page.CHAT)

        return DocumentsPage(self.parts.documents, self._process.library, self._download_button, ask_about)

    def _tools(self) -> QWidget:
        from inglenook.ui.tools.page import ToolsPage

        process = self._process
        return ToolsPage(self.parts.tools, process.settings, process.jobs, process.notifier, process.navigator)

    def _monitor(self) -> QWidget:
        from inglenook.ui.monitor.page import MonitorPage

        app = self._app
        process = self._process
        return MonitorPage(
            process.runtime,
            process.metrics,
            process.settings,
            app.activity,
            app.benchmark,
            process.jobs,
            process.navigator,
        )

    def _server(self) -> QWidget:
        from inglenook.ui.server.connections import RemoteServers
        from inglenook.ui.server.page import ServerPage

        app = self._app
        process = self._process
        connections = RemoteServers(app.remotes, process.settings, process.jobs, process.navigator)
        return ServerPage(
            process.hosting, process.library, process.metrics, process.settings, connections, process.jobs
        )

    def _settings(self) -> QWidget:
        from inglenook.app.self_test.running import run_self_test
        from inglenook.ui.models.folders import FolderActions
        from inglenook.ui.settings.desktop import DesktopSettings, UpdateSettings
        from inglenook.ui.settings.memories import MemoryList
        from inglenook.ui.settings.page import Sections, SettingsPage
        from inglenook.ui.settings.voice import VoiceSettings

        process = self._process
        folders = FolderActions(process.library, process.downloads, process.settings)
        offer = lambda need: self.parts.voice.models_wanted.emit(need, None)  # noqa: E731
        return SettingsPage(
            process.settings,
            process.library,
            process.speeds,
            self._app.doctor,
            lambda task: run_self_test(self._app, "", task),
            Sections(
                DesktopSettings(process.settings, process.global_key, process.jobs),
                MemoryList(process.memories, process.settings, process.library),
                VoiceSettings(self._app.voice.models, process.settings, process.library, offer),
                UpdateSettings(process.updates, process.settings),
            ),
            folders,
            self._token_field,
            process.jobs,
            process.notifier,
        )

    def open_load_options(self, parent: QWidget, model: LocalModel) -> None:
        from inglenook.ui.models.load_panel import LoadPanel

        app = self._app
        process = self._process
        LoadPanel(
            model, app.estimator, app.options, process.library, process.runtime, process.settings, process.jobs, parent
        ).open()
