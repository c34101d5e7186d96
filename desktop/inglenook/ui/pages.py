"""Where each page and dialog is built, and handed the services and the state that it uses.

A page that the window does not open with is imported only when it is first wanted.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from inglenook.app.application import Inglenook
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.parts import Passage
from inglenook.models.library import LocalModel
from inglenook.ui.chat.attachments import Attachments
from inglenook.ui.chat.composer import Composer
from inglenook.ui.chat.model_picker import ModelPicker
from inglenook.ui.chat.model_switcher import ModelSwitcher
from inglenook.ui.chat.no_vision_notice import NoVisionNotice
from inglenook.ui.chat.option_pickers import Pickers
from inglenook.ui.chat.page import ChatPage
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.chat.sidebar.menus import ChatMenus
from inglenook.ui.chat.sidebar.panel import ChatList
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.chat.transcript.context import MessageContext
from inglenook.ui.chat.transcript.find import FindBar
from inglenook.ui.chat.transcript.view import Transcript
from inglenook.ui.chat.transfer import TransferActions
from inglenook.ui.documents.picker import DocumentPicker
from inglenook.ui.documents.state import DocumentsState
from inglenook.ui.models.download_button import DownloadButton
from inglenook.ui.models.token_field import TokenField
from inglenook.ui.state.app_state import AppState
from inglenook.ui.status_bar import StatusBar
from inglenook.ui.tools.picker import ToolPicker
from inglenook.ui.tools.state import ToolsState, announce_questions

if TYPE_CHECKING:
    from inglenook.ui.chat.settings.drawer import SettingsDrawer
    from inglenook.ui.chat.welcome import Welcome


class Pages:
    def __init__(self, app: Inglenook, state: AppState) -> None:
        self._app = app
        self._state = state
        self._download_button = partial(DownloadButton, state.downloads, state.library, state.navigator)
        self._token_field = partial(TokenField, app.hub, state.jobs, state.notifier)
        self._tools_state = ToolsState(app.tools, app.tool_sizes, state.session, state.jobs)
        self._documents_state = DocumentsState(app.collections, app.follower, state.jobs, state.notifier)

    def build(self, name: str) -> QWidget:
        builders = {
            "Models": self._models,
            "Documents": self._documents,
            "Tools": self._tools,
            "Monitor": self._monitor,
            "Server": self._server,
            "Settings": self._settings,
        }
        return builders[name]()

    def status_bar(self) -> StatusBar:
        app = self._app
        state = self._state
        return StatusBar(
            state.runtime,
            state.metrics,
            state.downloads,
            state.settings,
            app.activity,
            app.maintenance,
            state.navigator,
        )

    def pickers(self) -> Pickers:
        """The buttons in the composer and in a project's editor, by the option that each sets."""
        return {
            "documents": partial(DocumentPicker, self._documents_state),
            "tools": partial(ToolPicker, self._tools_state, self._state.navigator),
        }

    def chat(self) -> ChatPage:
        app = self._app
        state = self._state
        session = state.session
        jobs = state.jobs
        notifier = state.notifier
        navigator = state.navigator
        transfers = TransferActions(app.transfers, session, state.settings, jobs, notifier)
        text_views = TextViews(state.formulas, jobs)
        thumbnails = Thumbnails(jobs)
        attachments = partial(Attachments, library=state.library, thumbnails=thumbnails, jobs=jobs, notifier=notifier)
        no_vision_notice = NoVisionNotice(session, state.library, state.runtime, state.downloads, navigator)
        context = MessageContext(session, text_views, thumbnails, state.library, navigator, attachments)
        transcript = Transcript(context, state.runtime, state.settings)
        model_picker = ModelPicker(state.library, state.runtime, app.catalogue, jobs)
        show_chat = partial(navigator.page_wanted.emit, "Chat")
        announce_questions(app.tools, session, transcript.isVisible, show_chat, jobs, notifier)
        return ChatPage(
            session,
            state.library,
            state.settings,
            ChatList(state.chat_index, session, ChatMenus(state.chat_index, transfers, state.library, self.pickers())),
            ModelSwitcher(session, state.library, state.runtime, state.settings, model_picker, navigator),
            transcript,
            FindBar(session, transcript, jobs, navigator),
            Composer(
                session,
                app.draft_reader,
                state.library,
                state.runtime,
                state.settings,
                jobs,
                attachments(session),
                no_vision_notice,
                thumbnails,
                self.pickers(),
            ),
            make_welcome=self._welcome,
            make_drawer=self._drawer,
        )

    def _welcome(self) -> "Welcome":
        from inglenook.ui.chat.welcome import Welcome

        state = self._state
        return Welcome(
            self._app.catalogue, state.speeds, state.library, self._download_button, state.jobs, state.navigator
        )

    def _drawer(self) -> "SettingsDrawer":
        from inglenook.ui.chat.settings.drawer import SettingsDrawer

        state = self._state
        return SettingsDrawer(state.session, state.library, state.runtime, state.settings, state.jobs, state.notifier)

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
        state = self._state
        jobs = state.jobs
        navigator = state.navigator
        inspector = Inspector(state.library, app.puller, jobs, state.notifier, navigator)
        folders = FolderActions(state.library, state.downloads, state.settings)
        what_if = WhatIf(jobs)
        return ModelsPage(
            Discover(app.catalogue, state.library, what_if, state.speeds, self._download_button, jobs, navigator),
            DownloadList(state.downloads, self._token_field, navigator),
            Library(state.library, state.runtime, app.catalogue, app.estimator, inspector, folders, jobs),
            partial(
                ModelPage,
                app.puller,
                app.estimator,
                app.hub,
                what_if,
                state.speeds,
                state.settings,
                state.formulas,
                self._download_button,
                self._token_field,
                jobs,
                navigator,
            ),
        )

    def _documents(self) -> QWidget:
        from inglenook.ui.documents.page import DocumentsPage

        session = self._state.session

        def ask_about(name: str) -> None:
            session.new()
            session.set_options(replace(session.chat.options, documents=(name,)))
            self._state.navigator.page_wanted.emit("Chat")

        return DocumentsPage(self._documents_state, self._state.library, self._download_button, ask_about)

    def _tools(self) -> QWidget:
        from inglenook.ui.tools.page import ToolsPage

        state = self._state
        return ToolsPage(self._tools_state, state.settings, state.jobs, state.notifier, state.navigator)

    def _monitor(self) -> QWidget:
        from inglenook.ui.monitor.page import MonitorPage

        app = self._app
        state = self._state
        return MonitorPage(
            state.runtime, state.metrics, state.settings, app.activity, app.benchmark, state.jobs, state.navigator
        )

    def _server(self) -> QWidget:
        from inglenook.ui.server.connections import Connections
        from inglenook.ui.server.page import ServerPage

        app = self._app
        state = self._state
        connections = Connections(app.remotes, state.settings, state.jobs, state.navigator)
        return ServerPage(state.hosting, state.library, state.metrics, state.settings, connections, state.jobs)

    def _settings(self) -> QWidget:
        from inglenook.ui.models.folders import FolderActions
        from inglenook.ui.settings.page import SettingsPage

        state = self._state
        folders = FolderActions(state.library, state.downloads, state.settings)
        return SettingsPage(
            state.settings,
            state.library,
            state.speeds,
            self._app.doctor,
            folders,
            self._token_field,
            state.jobs,
            state.notifier,
        )

    def open_load_options(self, parent: QWidget, model: LocalModel) -> None:
        from inglenook.ui.models.load_panel import LoadPanel

        app = self._app
        state = self._state
        LoadPanel(
            model, app.estimator, app.options, state.library, state.runtime, state.settings, state.jobs, parent
        ).open()

    def open_tokens(self, parent: QWidget, message: StoredMessage) -> None:
        from inglenook.ui.chat.transcript.token_view import TokenView

        state = self._state
        TokenView(message, self._app.token_inspector, state.session, state.library, state.jobs, parent)

    def open_passage(self, parent: QWidget, passage: Passage) -> None:
        from inglenook.ui.documents.cited_page import CitedPageSheet

        folders = [folder for collection in self._app.collections.all.values() for folder in collection.folders]
        CitedPageSheet(parent, passage, folders, self._state.jobs)
