"""What a reading gave: a query with its rows, a table of files, notes or names; and the other ways to read."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import dotted, joined, tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.conversation.parts import Passage
from inglenook.conversation.reading_lines import value_text
from inglenook.conversation.readings import Column, FileTable, Method, Query, Reading, TableOutline
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.chat.parts.rows import RowsView
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, button, column, copy_button, grow, label, row, show_menu
from inglenook.ui.widgets.dialogs import show_long_text

_ACTIONS: dict[Method, str] = {
    "search": tr("Search instead"),
    "query": tr("Query the table"),
    "pages": tr("Read only that page"),
    "collect": tr("Read all of it for this question"),
    "summary": tr("Read all of it for an overview"),
    "each": tr("Ask each file"),
    "files": tr("List the files"),
}
_KINDS = {"text": tr("text"), "number": tr("numbers"), "date": tr("dates")}


def _column_line(one: Column) -> str:
    line = tr("{title}: {facts}", title=one.title, facts=dotted(_KINDS[one.kind], one.unit, one.name))
    return joined("\n    ", (line, *map(tr_stored, one.remarks)))


def _outline_text(table: TableOutline) -> str:
    head = dotted(table.title or table.name, tr_plural("{count} row", "{count} rows", table.rows))
    columns = (_column_line(one) for one in table.columns if one.title)
    return joined("\n", (head, *map(tr_stored, table.remarks), " ", *columns))


def _cell_passages(table: FileTable) -> dict[tuple[int, int], Passage]:
    """By a cell's place in the view, whose first column names the file."""
    return {
        (at, place): Passage(one.name, one.path, source.text, source.page, one.unit)
        for at, one in enumerate(table.rows)
        for place, source in enumerate(one.sources, 1)
        if source
    }


class ReadingView(QWidget):
    def __init__(
        self,
        reading: Reading,
        text_views: TextViews,
        show_passage: Callable[[Passage], object],
        read_again: Callable[[Method], object],
    ) -> None:
        super().__init__()
        self._reading = reading
        self._text_views = text_views
        self._show_passage = show_passage
        self._read_again = read_again
        self._lines = column(gap=4)
        self.setLayout(self._lines)
        if table := reading.file_table:
            self._add_file_table(table)
        for query in reading.shown_queries:
            self._add_query(query)
        self._lines.addLayout(row(*self._buttons(), STRETCH, gap=2))

    def _add_rows(self, rows: RowsView, caption: str) -> None:
        self._lines.addWidget(rows)
        self._lines.addLayout(
            row(grow(label(caption, "small", wrap=True)), *rows.buttons(self._text_views.save_table), gap=0)
        )

    def _add_file_table(self, table: FileTable) -> None:
        rows = RowsView(
            tr("A row for each file"), (tr("File"), *table.columns), [(one.name, *one.cells) for one in table.rows]
        )
        passages = _cell_passages(table)
        filled = {(at, place) for at, one in enumerate(table.rows) for place, cell in enumerate(one.cells, 1) if cell}
        tips = dict.fromkeys(filled, tr("The file does not have this value as it stands. Check it."))
        sourced = {place: joined("\n", (one.title, one.text)) for place, one in passages.items()}
        rows.annotate(tips | sourced, filled - set(passages))

        def show_source(index: QModelIndex) -> None:
            if passage := passages.get((index.row(), index.column())):
                self._show_passage(passage)

        rows.activated.connect(show_source)
        self._add_rows(rows, tr("Double-click a cell to see where it came from."))

    def _add_query(self, query: Query) -> None:
        sql = label(value_text(query.sql)[:2000], "muted", wrap=True)
        sql.setFont(theme.font(0.85, mono=True))
        self._lines.addLayout(row(grow(sql), copy_button(tr("Copy the query"), lambda: query.sql), gap=0))
        if query.error:
            self._lines.addWidget(label(tr("It failed: {reason}.", reason=query.error), "small", wrap=True))
        elif query.rows:
            caption = tr_plural("{count} row", "{count} rows", query.row_count)
            if len(query.rows) < query.row_count:
                caption = tr_plural(
                    "The first {shown} of {count} row",
                    "The first {shown} of {count} rows",
                    query.row_count,
                    shown=len(query.rows),
                )
            self._add_rows(RowsView(tr("The query's rows"), query.columns, query.rows), caption)

    def _shows(self, title: str, text: Callable[[], str], icon: str) -> QWidget:
        return button(title, lambda: show_long_text(self, title, text(), mono=False), "quiet", icon)

    def _buttons(self) -> Iterator[QWidget]:
        reading = self._reading
        if reading.tables:
            yield self._shows(tr("Columns"), lambda: joined("\n\n", map(_outline_text, reading.tables)), "columns")
        if reading.notes:
            notes = [joined("\n", (tr_stored(note.title), note.text)) for note in reading.notes]
            yield self._shows(tr("Notes"), lambda: joined("\n\n", notes), "note")
        if reading.method == "files" or (len(reading.files) > 3 and not reading.file_table):
            yield self._shows(tr("Files"), lambda: "\n".join(sorted(reading.files)), "files")
        entries = [(_ACTIONS[method], partial(self._read_again, method)) for method in reading.others]
        for title, action in entries[:1]:
            yield button(title, action, "quiet", "arrows-clockwise")
        if entries[1:]:
            more = button(
                tr("Other ways"), lambda: show_menu(more, more.rect().bottomLeft(), entries[1:]), "quiet", "caret-down"
            )
            yield more
