"""For the tests that read the source."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "desktop" / "inglenook"
# Qt's methods that take a text. `setText` is missing, since our labels and buttons translate in theirs.
QT_METHODS = {
    *("addAction", "addItem", "addMenu", "addRow", "addTab", "drawText", "elidedText", "horizontalAdvance"),
    *("setAccessibleDescription", "setAccessibleName", "setPlaceholderText", "setPlainText", "setPrefix"),
    *("setSpecialValueText", "setSuffix", "setToolTip", "setWindowTitle"),
}


def name_of(call):
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")
