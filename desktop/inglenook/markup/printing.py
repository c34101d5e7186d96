"""Whole blocks as a Word or PDF file. It draws diagrams and starts Qt without a window, so it runs in a child."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Literal

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.markup.figures import Printed, formula_figure, with_figures
from inglenook.markup.rich_text import rich_text

_STYLE = """
a { color: #2f6fd0; }
pre { background-color: #f4f2ef; font-size: 9pt; }
blockquote { color: #555; margin: 8px 24px; }
table { margin: 8px 0; }
li { margin-top: 2px; }
"""
_MARGIN_MM = 4  # Qt adds two centimetres of its own, with the page's number


def _page_mm() -> tuple[float, float]:
    from PySide6.QtCore import QLocale

    uses_letter = QLocale.territoryToCode(QLocale.system().territory()) in ("US", "CA", "MX")
    return (215.9, 279.4) if uses_letter else (210, 297)


def _as_pdf(title: str, blocks: Iterable[Printed]) -> bytes:
    from PySide6.QtCore import QBuffer, QMarginsF, QSizeF
    from PySide6.QtGui import QFont, QGuiApplication, QPageLayout, QPageSize, QPdfWriter, QTextDocument

    os.environ["QT_MAC_DISABLE_FOREGROUND_APPLICATION_TRANSFORM"] = "1"  # no icon in the Dock
    # Only on Linux does Qt find the system's fonts without the system's own platform.
    platform = {"win32": "windows", "darwin": "cocoa"}.get(sys.platform, "offscreen")
    program = QGuiApplication(["inglenook", "-platform", platform])
    font = QFont(["Calibri", "Helvetica Neue", "Inter", "Noto Sans", "Liberation Sans", program.font().family()])
    font.setPointSizeF(10.5)
    document = QTextDocument()
    document.setDefaultFont(font)
    document.setDefaultStyleSheet(_STYLE)
    document.setIndentWidth(24)
    document.setHtml(rich_text(blocks, formula_figure))
    file = QBuffer()
    file.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(file)
    writer.setTitle(title)
    writer.setCreator("Inglenook")
    writer.setPageSize(QPageSize(QSizeF(*_page_mm()), QPageSize.Unit.Millimeter))
    writer.setPageMargins(QMarginsF(*[_MARGIN_MM] * 4), QPageLayout.Unit.Millimeter)
    document.print_(writer)
    return bytes(file.data().data())


def printed(title: str, blocks: Sequence[Printed], form: Literal["docx", "pdf"], task: Task) -> bytes:
    drawn = with_figures(blocks, lambda done: task.report(tr("Laying out the pages"), done, len(blocks)))
    if form == "pdf":
        return _as_pdf(title, drawn)
    from inglenook.markup.word import as_word

    return as_word(title, drawn, _page_mm())
