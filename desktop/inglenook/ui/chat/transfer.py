"""Importing and exporting chats, from the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from inglenook.app.chat.transfers import LocalChats, Transfers, local_chats
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.language import window_language
from inglenook.base.tasks import Task
from inglenook.chats.export import Format, PrintFormat, file_name
from inglenook.chats.tree import StoredMessage
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notice, Notifier
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import Entries
from inglenook.ui.widgets.dialogs import file_kind, pick_files, pick_folder, pick_new_file

_FORMATS: dict[Format, str] = {
    "docx": "Word",
    "pdf": "PDF",
    "markdown": "Markdown",
    "html": tr("Web page (HTML)"),
    "json": tr("Everything, to import again (JSON)"),
}


def _found_text(chats: LocalChats) -> str:
    return tr_plural(
        "Found {count} chat from {program} on this computer.",
        "Found {count} chats from {program} on this computer.",
        chats.count,
        program=chats.program,
    )


class TransferActions:
    def __init__(
        self, transfers: Transfers, session: ChatSession, settings: SettingsState, jobs: Jobs, notifier: Notifier
    ) -> None:
        self._transfers = transfers
        self._session = session
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier

    def import_from(self, path: Path) -> None:
        def work(task: Task) -> str:
            return self._transfers.import_from(path, task).summary()

        self._notifier.run_with_progress(self._jobs, work, self._session.list_changed.emit)

    def _export(self, parent: QWidget, write: Callable[[Path, Task], object], name: str) -> None:
        def work(path: Path, task: Task) -> str:
            write(path, task)
            return tr("Exported to {path}.", path=path)

        pick_new_file(
            parent, tr("Export"), name, lambda path: self._notifier.run_with_progress(self._jobs, partial(work, path))
        )

    def export_message(self, parent: QWidget, message: StoredMessage, form: PrintFormat) -> None:
        write = partial(self._transfers.export_message, message, form)
        self._export(parent, write, file_name(self._session.chat.title, form))

    def export_entries(self, parent: QWidget, chat_ids: list[int] | None) -> Entries:
        def ask(form: Format) -> None:
            self._jobs.run(
                parent,
                lambda _: self._transfers.export_name(chat_ids, form, window_language()),
                partial(self._export, parent, partial(self._transfers.export_to, chat_ids, form)),
                lane="store",
            )

        return [(title, partial(ask, form)) for form, title in _FORMATS.items()]

    def entries(self, parent: QWidget) -> Entries:
        kinds = file_kind(
            tr("Exports of ChatGPT, Claude, LM Studio, Jan, llama.cpp or Open WebUI"), "*.zip *.json *.jsonl"
        )
        return [
            (tr("Import a file…"), lambda: pick_files(parent, tr("Import chats"), kinds, self.import_from)),
            (tr("Import a folder…"), lambda: pick_folder(parent, tr("Import chats"), self.import_from)),
            (tr("Import from LM Studio and Jan"), partial(self.offer_local_chats, asked=True)),
            (tr("Export all"), self.export_entries(parent, None)),
        ]

    def offer_local_chats(self, *, asked: bool = False) -> None:
        """Unless the user has `asked`, other programs' chats are offered only once."""
        mark_offered = partial(self._settings.set, offered_import=True)

        def accept(found: list[LocalChats]) -> None:
            mark_offered()
            for one in found:
                self.import_from(one.folder)

        def offer(found: list[LocalChats]) -> None:
            if found:
                advice = tr("Importing copies them, and leaves the originals alone.")
                text = joined(" ", (*map(_found_text, found), advice))
                self._notifier.noticed.emit(Notice(text, tr("Import"), partial(accept, found), dismissed=mark_offered))
            elif asked:
                self._notifier.tell(
                    tr("No chats from LM Studio or Jan were found. Import their folder, or an exported file.")
                )

        if asked or not self._settings.current.offered_import:
            self._jobs.run(self._jobs, lambda _: local_chats(), offer)
