"""A cited page, with the passage highlighted, and the other pages of its file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from PySide6.QtCore import QSize, Qt, QTimer, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QShortcut,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QPlainTextEdit, QScrollArea, QSizePolicy, QStackedWidget, QWidget

from inglenook.app.documents.reading import CitedFile
from inglenook.app.documents.scans import Scans
from inglenook.base.errors import explain
from inglenook.base.i18n import shown, tr
from inglenook.base.tasks import Task
from inglenook.base.text import utf16_length
from inglenook.conversation.parts import Passage
from inglenook.documents.cited_page import CitedPage, PagePicture, PageText
from inglenook.documents.turned_page import SHOWN_CHARACTERS
from inglenook.ui.documents.sheet_table import SheetTable, has_rows
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    column,
    copy,
    frame,
    grow,
    icon_button,
    label,
    named,
    row,
    show_text,
)
from inglenook.ui.widgets.dialogs import Sheet

R = TypeVar("R")
_HIGHLIGHT = QColor(255, 200, 0, 80)
# A chat may have been imported, so its paths could name anything. Only these are handed to another program.
_DOCUMENT_ENDINGS = (".pdf", ".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".txt", ".md", ".eml")


class _Picture(QWidget):
    def __init__(self, image: QImage, name: str) -> None:
        super().__init__()
        self.image = image
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        named(self, name).setSizePolicy(policy)

    def heightForWidth(self, width: int) -> int:
        return width * self.image.height() // max(1, self.image.width())

    def paintEvent(self, _: QPaintEvent) -> None:
        size = QSize(self.width(), self.heightForWidth(self.width())) * self.devicePixelRatioF()
        scaled = self.image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
        scaled.setDevicePixelRatio(self.devicePixelRatioF())
        with QPainter(self) as painter:
            painter.drawImage(0, 0, scaled)
            painter.setPen(theme.colour("edge"))
            painter.drawRect(0, 0, self.width() - 1, self.heightForWidth(self.width()) - 1)


def _with_image(read: Callable[[Task], CitedPage], task: Task) -> tuple[CitedPage, QImage]:
    page = read(task)
    return page, QImage.fromData(page.picture.data) if isinstance(page, PagePicture) else QImage()


def _kept_page(passage: Passage, wording: str) -> PageText:
    before, found, after = passage.text.partition(wording or passage.text or " ")
    if not found:
        return PageText("", passage.text[:SHOWN_CHARACTERS], "")
    return PageText(before[-SHOWN_CHARACTERS // 2 :], found[:SHOWN_CHARACTERS], after[: SHOWN_CHARACTERS // 2])


class CitedPageSheet(Sheet):
    """It shows the chat's own copy of the passage at once, and the page around it when that has been read."""

    def __init__(
        self, parent: QWidget, passage: Passage, known_folders: list[str], scans: Scans, jobs: Jobs, wording: str = ""
    ) -> None:
        """`wording` is what the reply took from the passage. Without it, the whole passage is highlighted."""
        super().__init__(parent, passage.title)
        self._passage = passage
        self._jobs = jobs
        self._file = file = CitedFile(
            msgspec.structs.replace(passage, text=wording or passage.text), known_folders, scans
        )
        self._cited: tuple[CitedPage, QImage] = _kept_page(passage, wording), QImage()
        self.number = passage.page or 1  # of the page that is shown, or on its way
        self._count = 0
        self._is_turning = False
        self.text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), tr("The passage"))
        self.table = SheetTable(_HIGHLIGHT)
        self.picture: _Picture | None = None
        self._area = named(QScrollArea(widgetResizable=True), tr("The page"))
        self._area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._stack = QStackedWidget()
        for view in (self.text, self.table, self._area):
            self._stack.addWidget(view)
        self._title = Elided(passage.title, "heading")
        self._state = label(tr("Opening the file…"), "muted", wrap=True)
        self._open = button(tr("Open the file"), self._open_file)
        self._open.hide()
        self._turning = self._turning_controls()
        head = row(grow(column(self._title, Elided(passage.path, "small"), gap=2)), self._turning)
        close = button(tr("Close"), self.accept, "primary")
        buttons = row(self._open, button(tr("Copy the passage"), partial(copy, passage.text)), STRETCH, close)
        self.present([head, self._state, grow(self._stack)], buttons, 780, 760)
        self._draw(*self._cited)
        if passage.is_from_web:
            self._state.setText(tr("This is what the model read of the page."))
            self._open.setText(tr("Open the page"))
            self._open.show()
        else:
            self._read(partial(_with_image, file.cited_page), self._show_cited, self._show_kept)

    def _turning_controls(self) -> QWidget:
        self._back = button(tr("Back to the passage"), lambda: self.turn_to(self._passage.page or 1), "quiet")
        self._previous = icon_button("caret-left", tr("Previous page"), lambda: self.turn_to(self.number - 1))
        self._next = icon_button("caret-right", tr("Next page"), lambda: self.turn_to(self.number + 1))
        self._place = label(role="muted")
        for one, key in ((self._previous, Qt.Key.Key_Left), (self._next, Qt.Key.Key_Right)):
            QShortcut(QKeySequence(key), self, one.click)
        controls = frame(row(self._back, self._previous, self._place, self._next, gap=4))
        controls.hide()
        return controls

    def _read(
        self, work: Callable[[Task], R], done: Callable[[R], object], failed: Callable[[Exception], object]
    ) -> None:
        self._jobs.run(self, work, done, failed=failed, replaces="page")

    def done(self, result: int) -> None:
        self._jobs.cancel(self, "page")
        file = self._file
        self._jobs.run(self._jobs, lambda _: file.close())
        super().done(result)

    def _open_file(self) -> None:
        path = self._passage.path
        QDesktopServices.openUrl(QUrl(path) if self._passage.is_from_web else QUrl.fromLocalFile(path))

    def _show_kept(self, error: Exception) -> None:
        show_text(self._state, tr("{problem} This is the passage as the chat kept it.", problem=explain(error)))

    def _show_cited(self, found: tuple[CitedPage, QImage]) -> None:
        self._cited = found
        show_text(self._state, tr("The model was given this scan as OCR read it.") if self._file.is_scan else "")
        self._open.setVisible(Path(self._passage.path).suffix.lower() in _DOCUMENT_ENDINGS)
        self._draw(*found)
        if self._passage.page:
            self._read(self._file.page_count, self._offer_pages, lambda error: show_text(self._state, explain(error)))

    def _offer_pages(self, count: int) -> None:
        self._count = count
        self._place.setMinimumWidth(self._place.fontMetrics().horizontalAdvance(shown(self._place_text(count))) + 4)
        self._place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._show_place()
        self._turning.setVisible(count > 1)

    def _place_text(self, number: int) -> str:
        return tr("{number} of {count}", number=number, count=self._count)

    def _show_place(self) -> None:
        self._place.setText(self._place_text(self.number))
        self._previous.setEnabled(self.number > 1)
        self._next.setEnabled(self.number < self._count)
        self._back.setVisible(self.number != self._passage.page)

    def turn_to(self, number: int) -> None:
        """Pages that are turned past while one is being read are never read."""
        if not 1 <= number <= self._count and number != self._passage.page:
            return
        self.number = number
        self._show_place()
        if number == self._passage.page:
            self._show_turned(self._cited)
        elif not self._is_turning:
            self._is_turning = True
            work = partial(_with_image, partial(self._file.page_at, number))
            self._read(work, partial(self._arrived, number), partial(self._arrived, number))

    def _arrived(self, number: int, found: tuple[CitedPage, QImage] | Exception) -> None:
        self._is_turning = False
        if number != self.number:
            self.turn_to(self.number)
        elif isinstance(found, Exception):
            self._show_turned((PageText("", "", ""), QImage()))
            show_text(self._state, explain(found))
        else:
            self._show_turned(found)

    def _show_turned(self, found: tuple[CitedPage, QImage]) -> None:
        self._state.hide()
        self._title.setText(self._shown_title)
        self.setWindowTitle(shown(self._shown_title))
        self._draw(*found)

    @property
    def _shown_title(self) -> str:
        return msgspec.structs.replace(self._passage, page=self._passage.page and self.number).title

    def _draw(self, page: CitedPage, image: QImage) -> None:
        is_cited = self.number == (self._passage.page or 1)
        view: QWidget
        if isinstance(page, PagePicture):
            view = self._area
            self._draw_picture(image, page.top, is_cited=is_cited)
        elif self._passage.unit == "sheet" and has_rows(page):
            view = self.table
            self.table.show_page(page, (self._passage.header or self._passage.text) if is_cited else "")
        else:
            view = self.text
            self._draw_text(page)
        if view is not self._stack.currentWidget():
            self._stack.setCurrentWidget(view)
            view.setFocus()

    def _draw_text(self, page: PageText) -> None:
        self.text.setCurrentCharFormat(QTextCharFormat())
        self.text.setPlainText(page.before + page.passage + page.after)
        start = utf16_length(page.before)
        cursor = self.text.textCursor()
        cursor.setPosition(start + utf16_length(page.passage))
        cursor.setPosition(start, QTextCursor.MoveMode.KeepAnchor)
        marked = QTextCharFormat()
        marked.setBackground(_HIGHLIGHT)
        cursor.mergeCharFormat(marked)
        cursor.clearSelection()
        self.text.setTextCursor(cursor)
        self.text.centerCursor()

    def _draw_picture(self, image: QImage, top: float, *, is_cited: bool) -> None:
        title = self._shown_title
        name = tr("{passage}, with the passage highlighted", passage=title) if is_cited else title
        picture = self.picture = _Picture(image, name)
        picture.setAccessibleDescription(self._passage.text if is_cited else "")
        self._area.setWidget(picture)
        bar = self._area.verticalScrollBar()
        QTimer.singleShot(0, picture, lambda: bar.setValue(round(top * picture.height()) - 80))
