"""A reply's citations, drawn as links to its sources."""

from dataclasses import dataclass

from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextCharFormat, QTextCursor

from inglenook.base.i18n import tr
from inglenook.conversation.citations import NOT_FOUND, split_at_links
from inglenook.conversation.parts import Passage
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich

_SCHEME = "source"  # a model's own links are only ever http or https


def source_number(url: QUrl) -> int | None:
    return int(url.path()) if url.scheme() == _SCHEME else None


def _form(usual: QTextCharFormat, colour: str, tip: str) -> QTextCharFormat:
    form = QTextCharFormat(usual)
    form.setFontPointSize(usual.font().pointSizeF() * theme.SMALL)
    form.setForeground(theme.colour(colour))
    form.setToolTip(as_rich(tip))
    return form


@dataclass(frozen=True)
class Citations:
    sources: tuple[Passage, ...]
    has_marks: bool  # some quotations are in no source

    def write(self, cursor: QTextCursor, prose: str, usual: QTextCharFormat) -> None:
        for piece, source in split_at_links(prose, self.sources):
            if source:
                link = _form(usual, "link", source.title)
                link.setAnchor(True)
                link.setAnchorHref(f"{_SCHEME}:{source.number}")
                cursor.insertText(piece, link)
                continue
            first, *marked = piece.split(NOT_FOUND) if self.has_marks else [piece]
            cursor.insertText(first, usual)
            for rest in marked:
                cursor.insertText(NOT_FOUND, _form(usual, "amber", tr("No source has these exact words.")))
                cursor.insertText(rest, usual)
