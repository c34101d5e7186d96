"""Where each page and dialog is built, and handed the services and the state that it uses.

A page that the window does not open with is imported only when it is first wanted.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from inglenook.chats.tree import Memory, StoredMessage
from inglenook.conversation.parts import Passage
from inglenook.models.library import LocalModel
from inglenook.ui.chat.attachments import Attachments, FolderDrop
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
from inglenook.ui.navigation import Page
from inglenook.ui.state.process import Process
from inglenook.ui.state.window_state import WindowState
from inglenook.ui.status_bar import StatusBar
from inglenook.ui.tools.picker import ToolPicker
from inglenook.ui.tools.state import ToolsState, announce_questions
from inglenook.ui.voice.state import VoiceState
from inglenook.ui.voice.transcribing import Recordings

if TYPE_CHECKING:
    from inglenook.ui.chat.settings.drawer import SettingsDrawer
    from inglenook.ui.chat.welcome import Welcome


class Pages:
    def __init__(self, process: Process, window: WindowState) -> None:
        self._app = app = process.app
        self._process = process
        self._window = window
        self._download_button = partial(DownloadButton, process.downloads, process.library, process.navigator)
        self._token_field = partial(TokenField, app.hub, process.jobs, process.notifier)
        self._tools_state = ToolsState(
            app.tools, app.tool_sizes, app.web, app.folder_tools, self._window.session, process.jobs
        )
        self._documents_state = DocumentsState(app.collections, app.indexer, process.jobs, process.notifier)
        self._voice_state = VoiceState(app.voice, window.session, process.jobs, process.notifier)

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

    def pickers(self, *, of_open_chat: bool) -> Pickers:
        """The buttons in the composer and in a project's editor, by the option that each sets."""
        return {
            "documents": partial(DocumentPicker, self._documents_state),
            "tools": partial(ToolPicker, self._tools_state, self._process.navigator, is_of_open_chat=of_open_chat),
        }

    def chat(self) -> ChatPage:
        app = self._app
        process = self._process
        session = self._window.session
        jobs = process.jobs
        notifier = process.notifier
        navigator = process.navigator
        transfers = TransferActions(app.transfers, session, process.settings, jobs, notifier)
        text_views = TextViews(process.formulas, jobs, app.folder_tools.undo)
        thumbnails = Thumbnails(jobs)
        attachments = partial(
            Attachments,
            library=process.library,
            thumbnails=thumbnails,
            jobs=jobs,
            notifier=notifier,
            scans=app.scans,
            read_page=app.web.page,
            folders=FolderDrop(app.collections.add_own, session.use_collection),
            recordings=Recordings(app.voice.transcripts, self._voice_state, session, jobs),
        )
        no_vision_notice = NoVisionNotice(session, process.library, process.runtime, process.downloads, navigator)
        context = MessageContext(
            session, text_views, thumbnails, process.library, navigator, self._voice_state, attachments
        )
        transcript = Transcript(context, process.runtime, process.settings)
        text_views.run_wanted.connect(partial(self._run_python, transcript, text_views))
        self._voice_state.models_wanted.connect(partial(self._offer_speech, transcript))
        model_picker = ModelPicker(process.library, process.runtime, app.catalogue, jobs)
        show_chat = partial(navigator.page_wanted.emit, Page.CHAT)
        announce_questions(app.tools, session, transcript.isVisible, show_chat, jobs, notifier)
        return ChatPage(
            session,
            process.library,
            process.settings,
            ChatList(
                self._window.chat_index,
                session,
                ChatMenus(self._window.chat_index, transfers, process.library, self.pickers(of_open_chat=False)),
            ),
            ModelSwitcher(session, process.library, process.runtime, process.settings, model_picker, navigator),
            transcript,
            FindBar(session, transcript, jobs, navigator),
            Composer(
                session,
                app.draft_reader,
                process.library,
                process.runtime,
                process.settings,
                jobs,
                attachments(session),
                no_vision_notice,
                thumbnails,
                self.pickers(of_open_chat=True),
                self._voice_state,
            ),
            make_welcome=self._welcome,
            make_drawer=self._drawer,
        )

    def _run_python(self, parent: QWidget, text_views: TextViews, code: str) -> None:
        from inglenook.ui.chat.run_sheet import RunSheet

        messages = [turn.message for turn in self._window.session.turns]
        RunSheet(parent, partial(self._app.python.run, code, messages), text_views)

    def _offer_speech(self, parent: QWidget, need: str, then: Callable[[], object] | None = None) -> None:
        from inglenook.ui.voice.setup_sheet import SetupSheet

        process = self._process
        if not any(sheet.isVisible() for sheet in parent.window().findChildren(SetupSheet)):
            models = self._app.voice.models
            SetupSheet(
                parent, need, then, models, process.library, process.settings, self._download_button, process.jobs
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
                process.formulas,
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

        return DocumentsPage(self._documents_state, self._process.library, self._download_button, ask_about)

    def _tools(self) -> QWidget:
        from inglenook.ui.tools.page import ToolsPage

        process = self._process
        return ToolsPage(self._tools_state, process.settings, process.jobs, process.notifier, process.navigator)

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
        from inglenook.ui.settings.memories import MemoryList
        from inglenook.ui.settings.page import SettingsPage
        from inglenook.ui.settings.voice import VoiceSettings

        process = self._process
        folders = FolderActions(process.library, process.downloads, process.settings)
        offer = lambda need: self._voice_state.models_wanted.emit(need, None)  # noqa: E731
        return SettingsPage(
            process.settings,
            process.library,
            process.speeds,
            self._app.doctor,
            lambda task: run_self_test(self._app, "", task),
            MemoryList(process.memories, process.settings, process.library),
            VoiceSettings(self._app.voice.models, process.settings, process.library, offer),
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

    def open_tokens(self, parent: QWidget, message: StoredMessage) -> None:
        from inglenook.ui.chat.transcript.token_view import TokenView

        process = self._process
        TokenView(message, self._app.token_inspector, self._window.session, process.library, process.jobs, parent)

    def open_memory(self, parent: QWidget, text: str) -> None:
        from inglenook.ui.settings.memories import MemorySheet

        project = self._window.session.chat.project
        memory = Memory(text, project.uid if project else "")
        MemorySheet(parent, memory, self._process.memories, project.name if project else "")

    def open_passage(self, parent: QWidget, passage: Passage, wording: str) -> None:
        from inglenook.ui.documents.cited_page import CitedPageSheet
        from inglenook.ui.voice.recording_sheet import RecordingSheet

        if passage.second is not None:
            self._voice_state.stop_reading()
            self._voice_state.finish()  # or the microphone would take the recording down
            RecordingSheet(parent, passage, wording, self._app.voice, self._process.jobs)
            return
        folders = [folder for collection in self._app.collections.all.values() for folder in collection.folders]
        CitedPageSheet(parent, passage, folders, self._app.scans, self._process.jobs, wording)
