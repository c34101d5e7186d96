"""Where the transcript and the composer of one chat session are built, for the main window or the quick one."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.chats.tree import Memory, StoredMessage
from inglenook.conversation.parts import Passage
from inglenook.ui.chat.attachments import Attachments, FolderDrop
from inglenook.ui.chat.composer import Composer
from inglenook.ui.chat.no_vision_notice import NoVisionNotice
from inglenook.ui.chat.option_pickers import Pickers
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.chat.transcript.context import MessageContext
from inglenook.ui.chat.transcript.view import Transcript
from inglenook.ui.chat.transfer import TransferActions
from inglenook.ui.documents.picker import DocumentPicker
from inglenook.ui.documents.state import DocumentsState
from inglenook.ui.models.download_button import DownloadButton
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.process import Process
from inglenook.ui.tools.picker import ToolPicker
from inglenook.ui.tools.state import ToolsState
from inglenook.ui.voice.state import VoiceState
from inglenook.ui.voice.transcribing import Recordings


class ChatParts:
    def __init__(self, process: Process, session: ChatSession, navigator: Navigator, notifier: Notifier) -> None:
        self._app = app = process.app
        self._process = process
        self._session = session
        self._navigator = navigator
        jobs = process.jobs
        self.download_button = partial(DownloadButton, process.downloads, process.library, navigator)
        self.tools = ToolsState(app.tools, app.tool_sizes, app.web, app.folder_tools, session, jobs)
        self.documents = DocumentsState(app.collections, app.indexer, jobs, notifier)
        self.voice = VoiceState(app.voice, session, jobs, notifier)
        self.transfers = TransferActions(app.transfers, session, process.settings, jobs, notifier)
        self._text_views = TextViews(process.pictures, jobs, app.folder_tools.undo)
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
            recordings=Recordings(app.voice.transcripts, self.voice, session, jobs),
        )
        context = MessageContext(
            session,
            self._text_views,
            thumbnails,
            process.library,
            navigator,
            self.voice,
            attachments,
            self.transfers.export_message,
        )
        self.transcript = Transcript(context, process.runtime, process.settings)
        self.composer = Composer(
            session,
            app.draft_reader,
            process.library,
            process.runtime,
            process.settings,
            jobs,
            attachments(session),
            NoVisionNotice(session, process.library, process.runtime, process.downloads, navigator),
            thumbnails,
            self.pickers(of_open_chat=True),
            self.voice,
        )

    def pickers(self, *, of_open_chat: bool) -> Pickers:
        """The buttons in the composer and in a project's editor, by the option that each sets."""
        return {
            "documents": partial(DocumentPicker, self.documents),
            "tools": partial(ToolPicker, self.tools, self._navigator, is_of_open_chat=of_open_chat),
        }

    def open_sheets_over(self, window: QWidget) -> None:
        """From now on, what the chat asks to be shown opens over this window."""
        self._text_views.run_wanted.connect(partial(self._run_python, window))
        self.voice.models_wanted.connect(partial(self._offer_speech, window))
        self._navigator.tokens_wanted.connect(partial(self._open_tokens, window))
        self._navigator.memory_wanted.connect(partial(self._open_memory, window))
        self._navigator.passage_wanted.connect(partial(self._open_passage, window))

    def _run_python(self, parent: QWidget, code: str) -> None:
        from inglenook.ui.chat.run_sheet import RunSheet

        messages = [turn.message for turn in self._session.turns]
        RunSheet(parent, partial(self._app.python.run, code, messages), self._text_views)

    def _offer_speech(self, parent: QWidget, need: str, then: Callable[[], object] | None = None) -> None:
        from inglenook.ui.voice.setup_sheet import SetupSheet

        process = self._process
        if not any(sheet.isVisible() for sheet in parent.window().findChildren(SetupSheet)):
            models = self._app.voice.models
            SetupSheet(
                parent, need, then, models, process.library, process.settings, self.download_button, process.jobs
            )

    def _open_tokens(self, parent: QWidget, message: StoredMessage) -> None:
        from inglenook.ui.chat.transcript.token_view import TokenView

        process = self._process
        TokenView(message, self._app.token_inspector, self._session, process.library, process.jobs, parent)

    def _open_memory(self, parent: QWidget, text: str) -> None:
        from inglenook.ui.settings.memories import MemorySheet

        project = self._session.chat.project
        memory = Memory(text, project.uid if project else "")
        MemorySheet(parent, memory, self._process.memories, project.name if project else "")

    def _open_passage(self, parent: QWidget, passage: Passage, wording: str) -> None:
        from inglenook.ui.documents.cited_page import CitedPageSheet
        from inglenook.ui.voice.recording_sheet import RecordingSheet

        if passage.second is not None:
            self.voice.fall_silent()  # or the microphone would take the recording down
            RecordingSheet(parent, passage, wording, self._app.voice, self._process.jobs)
            return
        folders = [folder for collection in self._app.collections.all.values() for folder in collection.folders]
        CitedPageSheet(parent, passage, folders, self._app.scans, self._process.jobs, wording)
