"""Choosing how to read a chat's files for a question, and reading them so."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from inglenook.app.documents import reading as file_reading
from inglenook.app.documents.collections import Collections
from inglenook.app.reading import each_file
from inglenook.app.reading.files import ChatFile, attached_file, indexed_files, named_in
from inglenook.app.reading.inquiry import Declined, Inquiry
from inglenook.app.reading.querying import Databases, query_tables, table_child
from inglenook.app.reading.routing import Kind, is_about_tables, kind_of, pages_asked_for, possible_pages
from inglenook.app.reading.whole import read_whole
from inglenook.base.i18n import tr, tr_plural
from inglenook.conversation.parts import FilePart, Passage, SourcesPart
from inglenook.conversation.readings import Method, Reading
from inglenook.documents.tables.mentions import words_of

MAX_WHOLE_CHARACTERS = 4_000_000  # about a million tokens
_MOST_NAMES = 2000
_MOST_TABLES = 3  # of a collection, that are queried together
_MOST_FILES_FOR_A_PAGE = 3
_LEAST_PAGES_TO_GET_LOST_IN = 3  # a small model that has a whole file still answers from the wrong page
_LEAST_FOR_A_TABLE = 3  # files; fewer are read as one text
_LEAST_TO_ASK_EACH_AGAIN = 5  # files that the prompt holds whole, and which the model can compare by itself

Found = tuple[Reading, Sequence[Passage]]


class Reader:
    def __init__(self, collections: Collections) -> None:
        self._collections = collections
        self._databases = Databases()

    def read(self, inquiry: Inquiry) -> SourcesPart | None:
        """None if the prompt holds all there is. The caller holds no lease, since the user may be asked."""
        return _Choice(inquiry, self._collections, self._databases).sources()


class _Choice:
    """The working state of one call of `Reader.read`."""

    def __init__(self, inquiry: Inquiry, collections: Collections, databases: Databases) -> None:
        self._inquiry = inquiry
        self._databases = databases
        in_chat = dict.fromkeys(file for message in inquiry.history for file in message.attachments)
        self._attached = [attached_file(file) for file in in_chat]
        self._collections = tuple(name for name in inquiry.collections if name in collections.all)
        self._indexed = [
            file for name in self._collections for file in indexed_files(collections, name, inquiry.model.task)
        ]
        self._unindexed = tuple(filter(None, map(collections.notice, self._collections)))
        self._files = [file for file in (*self._attached, *self._indexed) if file.characters]
        self._unseen = [file for file in self._files if file.attachment not in inquiry.whole_files]
        self._paged = [
            file
            for file in self._files
            if file.attachment not in inquiry.whole_files or file.last_page >= _LEAST_PAGES_TO_GET_LOST_IN
        ]
        last_page = max((file.last_page for file in self._paged if not file.is_table), default=0)
        self._possible_pages = possible_pages(inquiry.question, last_page)

    @cached_property
    def _pages_asked_for(self) -> tuple[int, ...]:
        return pages_asked_for(self._inquiry.model, self._inquiry.question, self._possible_pages)

    @cached_property
    def _named(self) -> list[ChatFile]:
        return named_in(self._inquiry.question, self._files)

    @cached_property
    def _searched(self) -> SourcesPart:
        inquiry = self._inquiry
        return inquiry.search() if inquiry.long_files or inquiry.collections else SourcesPart()

    def _newest(self, files: Sequence[ChatFile]) -> list[ChatFile]:
        """Of `files`, return those of the last message that has any."""
        attached = (message.attachments for message in reversed(self._inquiry.history))
        return next(filter(None, ([one for one in files if one.attachment in own] for own in attached)), [])

    def _meant(self) -> list[ChatFile]:
        """In "Summarise this", it is what the question names, or else what came with it or last."""
        is_about_attachments = self._inquiry.history[-1].attachments or not self._indexed
        return self._named or (self._newest(self._files) if is_about_attachments else self._files)

    @cached_property
    def _tables(self) -> list[ChatFile]:
        """Of a collection's many tables, only those count that the question names or that a search finds."""
        tables = [file for file in self._files if file.is_table]
        attached = [file for file in tables if file.attachment]
        indexed = [file for file in tables if not file.attachment]
        if named := [file for file in self._named if file.is_table and not file.attachment] if indexed else []:
            indexed = named
        if len(indexed) > _MOST_TABLES:
            paths = [passage.path for passage in self._searched.passages]
            indexed = sorted((one for one in indexed if one.path in paths), key=lambda one: paths.index(one.path))
        return attached + indexed[:_MOST_TABLES]

    def _kinds(self) -> list[Kind]:
        """Return what the model may choose from. The first is the fallback.

        One word, such as thanks, never starts a long reading, whatever a model makes of it, unless files come with it.
        """
        brings_files = bool(self._inquiry.history[-1].attachments)
        if self._files and not self._indexed and len(self._tables) == len(self._files):
            return ["table"] if brings_files else ["table", "chat"]
        may_read_all = brings_files or len(words_of(self._inquiry.question)) > 1
        applies: dict[Kind, object] = {
            "fact": True,
            "summary": may_read_all and self._unseen,
            "names": self._indexed,
            "every": may_read_all and (self._unseen or len(self._files) >= _LEAST_TO_ASK_EACH_AGAIN),
        }
        kinds = [kind for kind, does in applies.items() if does]
        return [*kinds, "chat"] if kinds[1:] or self._tables else kinds

    @property
    def _table_titles(self) -> list[str]:
        return [f"{file.name} ({file.titles})" for file in self._tables[-_MOST_TABLES:]]

    def _needs_query(self, kind: Kind) -> bool:
        """A few of a table's rows would be taken for all of them, so a search that finds some becomes a query."""
        if kind not in ("fact", "every") or not self._tables:
            return kind == "table"
        best = self._searched.passages[:1] if kind == "fact" else ()
        if any((one.name, one.path) == (file.name, file.path) for one in best for file in self._tables):
            return True
        return is_about_tables(self._inquiry.model, self._inquiry.question, self._table_titles)

    def _method(self) -> Method:
        inquiry = self._inquiry
        kinds = self._kinds()
        has_choice = len(kinds) > 1 and inquiry.question
        if has_choice or self._possible_pages:
            inquiry.model.task.report(tr("Choosing how to read"))
        if self._pages_asked_for:
            return "pages"
        if has_choice:
            kind = kind_of(inquiry.model, inquiry.question, kinds, self._table_titles)
        else:
            kind = "summary" if "summary" in kinds else kinds[0]
        if self._needs_query(kind):
            return "query"
        if kind == "every":
            return "each" if len(self._named or self._files) >= _LEAST_FOR_A_TABLE else "collect"
        methods: dict[Kind, Method] = {"summary": "summary", "names": "files"}
        return methods.get(kind, "search")

    def _others(self, method: Method) -> tuple[Method, ...]:
        offered: dict[Method, object] = {
            "search": self._unseen,
            "query": any(file.is_table for file in self._files),
            "pages": self._possible_pages,
            "summary": self._unseen,
            "collect": self._unseen,
            "each": len(self._files) > 1,
            "files": self._indexed,
        }
        return tuple(one for one, applies in offered.items() if applies and one != method)

    def _pages(self, numbers: Sequence[int]) -> Found | None:
        having = [file for file in self._paged if numbers and file.last_page >= min(numbers)]
        chosen = [file for file in self._named if file in having] or self._newest(having) or having
        if len(chosen) > _MOST_FILES_FOR_A_PAGE:
            paths = [passage.path for passage in self._searched.passages]
            chosen = sorted(chosen, key=lambda file: [*paths, file.path].index(file.path))[:1]
        pages = [page for file in chosen for page in file.pages() if page.page in numbers]
        names = tuple(file.name for file in chosen)
        are_whole = all(file.attachment in self._inquiry.whole_files for file in chosen)
        reading = Reading("pages", files=names, pages=tuple(numbers), are_files_whole=are_whole, passages=len(pages))
        if len(pages) < len(numbers):  # one may be a picture, or a scan that has not been read yet
            reading = msgspec.structs.replace(reading, gaps=self._with_gaps(reading, chosen).gaps)
        return (reading, pages) if chosen else None

    def _names(self) -> Found:
        """The shallowest come first, so that a tree that is cut short keeps its top."""
        everything = [*self._attached, *self._indexed]
        in_folder = named_in(self._inquiry.question, everything, only_folders=True)
        names = sorted((file.name for file in in_folder or everything), key=lambda name: (name.count("/"), name))
        kept = tuple(names[:_MOST_NAMES])
        return Reading("files", files=kept, other_files=len(names) - len(kept), gaps=self._unindexed), ()

    def _table_part(self, file: ChatFile) -> FilePart:
        if file.attachment:
            return file.attachment
        return file_reading.read(Path(file.path), self._inquiry.model.task).as_part(file.name, file.path)

    def _query(self) -> Found | None:
        tables = self._tables or [file for file in self._files if file.is_table][:_MOST_TABLES]
        parts = list(map(self._table_part, tables))
        with table_child() as child:
            database = self._databases.of(parts, child, self._inquiry.model.task) if parts else None
            if not (database and database.tables):
                return None
            reading = query_tables(self._inquiry, database, child)
        last = reading.queries[-1]
        if last.error or last.is_empty:
            has_the_rows = reading.named_rows and len(self._tables) == len(self._files)
            return reading, () if has_the_rows else self._searched.passages
        if not self._unseen or all(file.is_table for file in self._unseen):
            return reading, ()
        return reading, [one for one in self._searched.passages if all(one.path != file.path for file in tables)][:2]

    def _with_gaps(self, reading: Reading, read: Sequence[ChatFile]) -> Reading:
        gaps = [*reading.gaps, *self._unindexed]
        is_whole_collection = not self._named and any(not file.attachment for file in read)
        if is_whole_collection and (skipped := [file for file in self._indexed if not file.characters]):
            gaps.append(
                tr_plural(
                    "{count} file could not be read: {file}.",
                    "{count} files could not be read, such as {file}.",
                    len(skipped),
                    file=skipped[0].name,
                )
            )
        if partly := [file for file in read if file.left_out]:
            gaps.append(
                tr_plural(
                    "Something of {file} is left out: {what}",
                    "Something of {count} files is left out, such as of {file}: {what}",
                    len(partly),
                    file=partly[0].name,
                    what=partly[0].left_out,
                )
            )
        return msgspec.structs.replace(reading, gaps=tuple(gaps), other_files=len(self._files) - len(read))

    def _whole(self, method: Method) -> Found | None:
        files = self._meant() if method == "summary" else self._named or self._files
        files = [file for file in files if file.attachment not in self._inquiry.whole_files]
        if sum(file.characters for file in files) > MAX_WHOLE_CHARACTERS:
            raise _TooMuch
        if not files:
            return None
        reading, passages = read_whole(self._inquiry, method, files)
        reading = self._with_gaps(reading, files)
        return msgspec.structs.replace(reading, other_files=len(self._unseen) - len(files)), passages

    def _each(self) -> Found | None:
        files = self._named if len(self._named) > 1 else self._files
        if len(files) > each_file.MAX_FILES:
            raise _TooMuch
        return (self._with_gaps(each_file.ask_each(self._inquiry, files), files), ()) if files else None

    def _read(self, method: Method) -> Found | None:
        match method:
            case "pages":
                return self._pages(self._pages_asked_for or sorted(set().union(*self._possible_pages)))
            case "files":
                return self._names()
            case "query":
                return self._query()
            case "summary" | "collect":
                return self._whole(method)
            case "each":
                return self._each()
        return None

    def sources(self) -> SourcesPart | None:
        inquiry = self._inquiry
        notices = []
        found = None
        try:
            found = self._read(inquiry.method or self._method())
        except Declined:
            pass
        except _TooMuch:
            notices.append(tr("That is too much to read whole. Name a file or a folder in the question."))
        if found:
            reading, passages = found
            long_files = tuple(file.name for file in inquiry.long_files)
            sources = SourcesPart(tuple(passages), searched_files=long_files, collections=self._collections)
        elif inquiry.long_files or inquiry.collections:
            reading, sources = Reading("search"), self._searched
        elif others := self._others("search"):
            return SourcesPart(reading=Reading("search", others))
        else:
            return None
        return msgspec.structs.replace(
            sources,
            notices=(*sources.notices, *notices),
            reading=msgspec.structs.replace(reading, others=self._others(reading.method)),
        )


class _TooMuch(Exception):
    pass
