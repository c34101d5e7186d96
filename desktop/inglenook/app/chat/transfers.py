"""Chats coming in and going out: imports and exports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

from inglenook.app.chat.service import ChatService
from inglenook.app.documents.reading import new_child, read_image_in
from inglenook.base.i18n import in_language, tr
from inglenook.base.language import Language
from inglenook.base.paths import RECORD_FILES, Paths
from inglenook.base.tasks import Task
from inglenook.chats import export
from inglenook.chats.database import Database
from inglenook.chats.export import Format, PrintFormat, TextFormat
from inglenook.chats.importers.imported import Imported
from inglenook.chats.store import files_of
from inglenook.chats.tree import StoredMessage, WholeChat
from inglenook.models.peer_folders import jan_home, lm_studio_homes


@dataclass(frozen=True)
class LocalChats:
    """Another program's folder of chats."""

    program: str
    folder: Path
    count: int


def local_chats() -> list[LocalChats]:
    """Find the chats of other programs on this computer."""
    places = [("LM Studio", home / "conversations", "*.conversation.json") for home in lm_studio_homes()]
    places.append(("Jan", jan_home() / "threads", "messages.jsonl"))
    found = (LocalChats(name, folder, sum(1 for _ in folder.rglob(files))) for name, folder, files in places)
    return list({chats.folder: chats for chats in found if chats.count}.values())


class Transfers:
    """Imports and exports. Where `chat_ids` is None, every chat, project and memory is meant."""

    def __init__(self, chats: ChatService, database_path: Path, paths: Paths, notify: Callable[[str], None]) -> None:
        self._chats = chats
        self._database_path = database_path
        self._paths = paths
        self._notify = notify

    def import_from(self, path: Path, task: Task) -> Imported:
        from inglenook.chats.importers.run import import_chats

        with closing(Database(self._database_path, self._notify)) as database, new_child() as child:
            return import_chats(database, path, task, partial(read_image_in, child, task))

    def _wholes(self, chat_ids: Sequence[int] | None) -> Iterator[WholeChat]:
        return map(self._chats.whole, [one.id for one in self._chats.summaries()] if chat_ids is None else chat_ids)

    def export(self, chat_ids: Sequence[int] | None, form: TextFormat) -> Iterator[str]:
        """Yield the text in pieces."""
        from inglenook.chats import json_export, readable_export
        from inglenook.markup.contained import contained
        from inglenook.markup.html import to_html

        wholes = self._wholes(chat_ids)
        projects = self._chats.projects.listed() if chat_ids is None else []
        memories = self._chats.memories.listed() if chat_ids is None else []
        if form == "json":
            return json_export.as_json(wholes, projects, memories)
        if form == "html":
            return readable_export.as_html(wholes, to_html, projects, memories)
        return readable_export.as_markdown(wholes, contained, projects, memories)

    def export_name(self, chat_ids: Sequence[int] | None, form: Format, language: Language | None = None) -> str:
        is_one = chat_ids is not None and len(chat_ids) == 1
        of_several = in_language(tr("Chats of {date}", date=date.today().isoformat()), language)
        title = self._chats.chat(chat_ids[0]).title if chat_ids and is_one else of_several
        return export.file_name(title, form)

    def export_to(self, chat_ids: Sequence[int] | None, form: Format, path: Path, task: Task) -> None:
        if form == "docx" or form == "pdf":
            from inglenook.app.chat.printouts import chat_blocks, printout

            self._write(path, [printout(path.stem, chat_blocks(self._wholes(chat_ids)), form, task)])
        else:
            self._write(path, map(str.encode, self.export(chat_ids, form)))

    def export_message(self, message: StoredMessage, form: PrintFormat, path: Path, task: Task) -> None:
        from inglenook.app.chat.printouts import message_blocks, printout

        self._write(path, [printout(path.stem, message_blocks(message), form, task)])

    def _write(self, path: Path, pieces: Iterable[bytes]) -> None:
        records = [folder / name for folder in (self._paths.data, self._paths.config) for name in RECORD_FILES]
        export.write_to(path, pieces, [*files_of(self._database_path), *records])
