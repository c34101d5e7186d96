"""The folder tools: list, search and read freely, and change a file once the user has seen the difference."""

import itertools
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from inglenook.app.documents import reading
from inglenook.app.documents.attached import AttachmentSearch
from inglenook.app.tools.built_in.passages import call_to_answer, cited_output
from inglenook.base.errors import UserError
from inglenook.base.folding import fold
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.config.settings import SettingsFile
from inglenook.conversation.parts import ChangePart, FilePart, Passage
from inglenook.documents import extract
from inglenook.documents.index.words import query_terms
from inglenook.tools.definitions import FOLDER, BuiltInTool, CallContext, Caution, ToolOutput, text_parameters
from inglenook.tools.folder import Edit, Folder

READING_TOOLS = ("list_files", "search_files", "read_file")
_LISTED = 200
_SEARCH_S = 20
_BEST_FILES = 20
_PASSAGES = 4
_READ_CHARACTERS = 8000
_PATH = "The file's path within the folder."


class FolderTools:
    def __init__(self, settings: SettingsFile, passages: AttachmentSearch) -> None:
        self._settings = settings
        self._passages = passages
        self._for_this_run: set[str] = set()

    def grant(self, path: Path, *, for_good: bool = True) -> str:
        """Note that the user has picked this folder, and return it as a chat's options name it."""
        name = str(Folder(path).root)
        if for_good:
            self._settings.change(
                lambda old: replace(old, tool_folders=tuple(dict.fromkeys((*old.tool_folders, name))))
            )
        self._for_this_run.add(name)
        return name

    def _open(self, name: str) -> Folder:
        """An imported chat could name any folder, so only one that was picked on this computer counts."""
        if name not in (*self._settings.current.tool_folders, *self._for_this_run):
            raise UserError(tr("No folder has been chosen here. Choose one with the wrench by the message box."))
        return Folder(Path(name))

    def undo(self, change: ChangePart) -> None:
        self._open(change.folder).undo(change)

    def _list(self, arguments: dict[str, Any], context: CallContext) -> str:
        folder = self._open(context.folder)
        path = folder.path_of(arguments.get("path", ""))
        if not path.is_dir():
            raise UserError(
                tr("{name} is not a folder. Leave the path out to list the top.", name=folder.name_of(path))
            )
        entries = folder.entries(path)
        lines = [
            f"{folder.name_of(one)}/" if one.is_dir() else f"{folder.name_of(one)} ({size_text(one.stat().st_size)})"
            for one in entries[:_LISTED]
        ]
        more = [f"[And {len(entries) - _LISTED:,} more. Use search_files.]"] if entries[_LISTED:] else []
        return "\n".join(lines + more) or "The folder is empty."

    def _texts(self, folder: Folder, task: Task) -> Iterator[FilePart]:
        with reading.new_child() as child:
            for path in folder.files(task):
                name = folder.name_of(path)
                part = FilePart(name, "", str(path))
                with suppress(UserError, OSError):  # it can still be found by its name
                    part = reading.read_in(child, task, extract.read_document, path).as_part(name, str(path))
                yield part

    def _search(self, arguments: dict[str, Any], context: CallContext) -> str | ToolOutput:
        """Only the files with the most of the query's words are held, and ranked by their passages."""
        query = arguments["query"]
        words = [fold(term.strip('"')) for term in query_terms(query)]
        deadline = time.monotonic() + _SEARCH_S
        best: list[tuple[int, FilePart]] = []
        note = ""
        context.task.report(tr("Searching the folder"))
        for count, file in enumerate(self._texts(self._open(context.folder), context.task), 1):
            text = fold(f"{file.name}\n{file.text}")
            if score := sum(len(word) for word in words if word[: max(4, len(word) - 2)] in text):
                best = sorted([*best, (score, file)], key=lambda one: -one[0])[:_BEST_FILES]
            if time.monotonic() > deadline:
                note = f"Only the first {count:,} files were searched, for lack of time. Tell the user so."
                break
        if not best:
            return f"No file has these words. Try others, or list the files. {note}".strip()
        files = [file if file.text else FilePart(file.name, "[It has no text.]", file.path) for _, file in best]
        hits = self._passages.search(files, [(query, 1)], _PASSAGES, context.task)
        return cited_output((hit.passage for hit in hits), context, note, call_to_answer(context))

    def _existing(self, folder: Folder, name: str, task: Task) -> Path:
        path = folder.path_of(name)
        if path.is_file():
            return path
        nearby = itertools.islice(folder.files(task), 2000)
        alike = [folder.name_of(one) for one in nearby if fold(one.stem) == fold(path.stem)]
        if alike:
            raise UserError(
                tr("There is no file {name}, but there is: {others}", name=name, others=", ".join(alike[:5]))
            )
        raise UserError(tr("There is no file {name}. List the files, or search them.", name=name))

    def _read(self, arguments: dict[str, Any], context: CallContext) -> ToolOutput:
        folder = self._open(context.folder)
        path = self._existing(folder, arguments["path"], context.task)
        file = reading.read(path, context.task).as_part(folder.name_of(path))
        start = (max(1, int(arguments.get("part", 1))) - 1) * _READ_CHARACTERS
        parts = max(1, -(-len(file.text) // _READ_CHARACTERS))
        if start and start >= len(file.text):
            raise UserError(tr("The last part of {name} is {last}.", name=file.name, last=parts))
        note = f"This is part {start // _READ_CHARACTERS + 1} of {parts}." if parts > 1 else ""
        passage = Passage(file.name, str(path), file.text[start : start + _READ_CHARACTERS])
        return cited_output([passage], context, note, *file.left_out)

    def _change(self, edit: Edit, text: str, context: CallContext) -> str | ToolOutput:
        text = text.replace("\r\n", "\n")
        if edit.exists and text == edit.text:
            return "The file is like that already."
        title = tr("Change {name}?", name=edit.name) if edit.exists else tr("Create {name}?", name=edit.name)
        context.confirm(Caution(title, diff=edit.diff(text)))
        return ToolOutput(f"{edit.name} has been saved.", files=(edit.apply(text),))

    def _write(self, arguments: dict[str, Any], context: CallContext) -> str | ToolOutput:
        return self._change(Edit(self._open(context.folder), arguments["path"]), arguments["text"], context)

    def _edit(self, arguments: dict[str, Any], context: CallContext) -> str | ToolOutput:
        folder = self._open(context.folder)
        edit = Edit(folder, folder.name_of(self._existing(folder, arguments["path"], context.task)))
        old = arguments["old"].replace("\r\n", "\n")
        if not old or edit.text.count(old) != 1:
            raise UserError(
                tr(
                    "The old text must occur in {name} exactly once. Read the file, and copy it from there.",
                    name=edit.name,
                )
            )
        return self._change(edit, edit.text.replace(old, arguments["new"]), context)

    @property
    def tools(self) -> list[BuiltInTool]:
        in_parts = text_parameters(path=_PATH)
        in_parts["properties"]["part"] = {"type": "integer", "description": "Of a long file, from 1."}
        tools = (
            BuiltInTool(
                "list_files",
                tr("List the files in the user's folder."),
                text_parameters(path="A subfolder. Leave it out for the top.", optional=["path"]),
                self._list,
            ),
            BuiltInTool(
                "search_files",
                tr("Search the names and the text of the user's files. Use it for any question that they may answer."),
                text_parameters(query="The words to look for."),
                self._search,
            ),
            BuiltInTool("read_file", tr("Read a file in the user's folder."), in_parts, self._read),
            BuiltInTool(
                "edit_file",
                tr("Replace a piece of a text file in the user's folder."),
                text_parameters(path=_PATH, old="The exact text that is there now.", new="What takes its place."),
                self._edit,
            ),
            BuiltInTool(
                "write_file",
                tr("Create a text file in the user's folder, or replace all of one."),
                text_parameters(path=_PATH, text="All of its text."),
                self._write,
            ),
        )
        return [replace(tool, needs_approval=False, server=FOLDER) for tool in tools]
