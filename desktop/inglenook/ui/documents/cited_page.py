"""A cited page, with the passage highlighted."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QDesktopServices, QImage, QPainter, QPaintEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QScrollArea, QSizePolicy, QStackedWidget, QWidget

from inglenook.app.documents.reading import cited_page
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import utf16_length
from inglenook.conversation.parts import Passage
from inglenook.documents.cited_page import CitedPage, PagePicture, PageText
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, Elided, button, column, copy, grow, label, named, row, show_text
from inglenook.ui.widgets.dialogs import Sheet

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


def _find(passage: Passage, known_folders: list[str], task: Task) -> tuple[CitedPage, QImage]:
    page = cited_page(passage, known_folders, task)
    return page, QImage.fromData(page.picture.data) if isinstance(page, PagePicture) else QImage()


class CitedPageSheet(Sheet):
    """It shows the chat's own copy of the passage at once, and the page around it when that has been read."""

    def __init__(self, parent: QWidget, passage: Passage, known_folders: list[str], jobs: Jobs) -> None:
        super().__init__(parent, passage.title)
        self._passage = passage
        self.text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), tr("The passage"))
        self.picture: _Picture | None = None
        self._stack = QStackedWidget()
        self._stack.addWidget(self.text)
        self._state = label(tr("Opening the file…"), "muted", wrap=True)
        self._open = button(tr("Open the file"), self._open_file)
        self._open.hide()
        self._show_text(PageText("", passage.text, ""))
        titles = column(Elided(passage.title, "heading"), Elided(passage.path, "small"), gap=2)
        close = button(tr("Close"), self.accept, "primary")
        buttons = row(self._open, button(tr("Copy the passage"), partial(copy, passage.text)), STRETCH, close)
        self.present([titles, self._state, grow(self._stack)], buttons, 780, 760)
        jobs.run(
            self, partial(_find, passage, known_folders), lambda found: self._show(*found), failed=self._show_problem
        )

    def _open_file(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._passage.path))

    def _show_problem(self, error: Exception) -> None:
        show_text(self._state, tr("{problem} This is the passage as the chat kept it.", problem=explain(error)))

    def _show_text(self, page: PageText) -> None:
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

    def _show(self, page: CitedPage, image: QImage) -> None:
        self._state.hide()
        self._open.setVisible(Path(self._passage.path).suffix.lower() in _DOCUMENT_ENDINGS)
        if isinstance(page, PageText):
            self._show_text(page)
            return
        picture = self.picture = _Picture(
            image, tr("{passage}, with the passage highlighted", passage=self._passage.title)
        )
        picture.setAccessibleDescription(self._passage.text)
        area = named(QScrollArea(widgetResizable=True), tr("The page"))
        area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        area.setWidget(picture)
        self._stack.setCurrentIndex(self._stack.addWidget(area))
        area.setFocus()
        QTimer.singleShot(0, area, lambda: area.verticalScrollBar().setValue(round(page.top * picture.height()) - 80))
