"""Asks which reading of a text file is right, when its encoding cannot be told."""

from collections.abc import Callable

from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.base.text import ENCODINGS, UnsureEncoding
from inglenook.ui.widgets.controls import grow, label, table
from inglenook.ui.widgets.dialogs import Sheet


def ask_encoding(parent: QWidget, unsure: UnsureEncoding, answer: Callable[[str], object]) -> None:
    """`answer` gets the chosen encoding, or "" if the user gives the file up."""
    sheet = Sheet(parent, tr("Choose how to read the file"))
    readings = table(tr("Readings of the file"), (tr("How it reads"), tr("Encoding")))
    readings.header().setStretchLastSection(False)
    readings.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    readings.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
    for encoding, preview in unsure.readings:
        readings.addTopLevelItem(QTreeWidgetItem([preview, shown(ENCODINGS.get(encoding, encoding))]))
    readings.setCurrentIndex(readings.model().index(0, 0))
    question = tr(
        "{name} does not say how its accents and signs were saved. Which of these looks right?", name=unsure.name
    )
    sheet.rejected.connect(lambda: answer(""))
    buttons = sheet.ending(tr("Attach"), lambda: answer(unsure.readings[readings.currentIndex().row()][0]))
    sheet.present([label(question, wrap=True), grow(readings)], buttons, 720, 380)
    readings.setFocus()
