"""Light and dark from one set of tokens, and the icons in those colours."""

import functools
import importlib.util
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import QLocale, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontMetricsF, QIcon, QPainter, QPainterPath, QPalette, QPixmap
from PySide6.QtWidgets import QAbstractButton, QApplication, QPushButton, QWidget

from inglenook_resources import FOLDER

GAP = 8
PAD = 16
PAGE_PAD = 24
READABLE_WIDTH = 760
SMALL = 0.88  # the size of small print, beside the usual text
CHAT_TEXT = 1.05
_MAX_ICON_SCALE = 1.5
_DISABLED_OPACITY = 0.35


@dataclass(frozen=True)
class Colours:
    window: str
    side: str
    card: str
    field: str
    hover: str
    line: str
    edge: str
    text: str
    muted: str
    accent: str
    accent_hover: str
    link: str
    tint: str
    good: str
    bad: str
    code: str
    # The parts of the memory bar, which the charts and the colouring of code share.
    blue: str
    teal: str
    violet: str
    amber: str
    rose: str
    faint: str  # what is disabled
    white: str = "#ffffff"


LIGHT = Colours(
    "#ffffff", "#f7f5f2", "#fbfaf8", "#ffffff", "#edeae5", "#e6e2dc", "#d3cec6", "#211f1c", "#6b665f",
    "#c4521a", "#ad4614", "#b04612", "#fbeee3", "#1e7a46", "#bd2c2c", "#f7f5f2",
    "#2f6fd0", "#12857a", "#8250c8", "#a86a00", "#c2408a", "#b3aea6",
)  # fmt: skip
DARK = Colours(
    "#1a1a1d", "#151517", "#212125", "#242428", "#2d2d33", "#2f2f35", "#414149", "#e9e7e4", "#9d9ba1",
    "#c9571e", "#db652a", "#f29a62", "#33271f", "#62c88d", "#f28080", "#131315",
    "#6ba3f5", "#4cc4b4", "#b795f0", "#e6b450", "#f08cc0", "#58575e",
)  # fmt: skip


def program() -> QApplication:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return application


def colours() -> Colours:
    return DARK if program().property("dark") else LIGHT


def colour(token: str, opacity: float = 1) -> QColor:
    found = QColor(getattr(colours(), token))
    found.setAlphaF(opacity)
    return found


def text_scale() -> float:
    return float(program().property("textScale") or 1)


def scaled(pixels: int) -> int:
    """Return a width or height that holds text, at the chosen text size."""
    return round(pixels * text_scale())


def icon_size(usual: int) -> int:
    return round(usual * min(text_scale(), _MAX_ICON_SCALE))


def font(scale: float = 1, *, bold: bool = False, mono: bool = False) -> QFont:
    found = QApplication.font()
    if mono:
        fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        found.setFamilies(["Cascadia Mono", "Consolas", "Menlo", "DejaVu Sans Mono", "Liberation Mono", fixed])
        found.setStyleHint(QFont.StyleHint.Monospace)
    found.setPointSizeF(found.pointSizeF() * scale)
    found.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return found


@functools.cache
def _phosphor() -> tuple[str, dict[str, str]]:
    """Read this one font of qtawesome's. Importing it and loading all seven would add a quarter of a second."""
    spec = importlib.util.find_spec("qtawesome")
    assert spec and spec.origin
    folder = Path(spec.origin).with_name("fonts")
    # Given a path, Qt's FreeType back end on Windows cannot open one with letters that the code page lacks.
    added = QFontDatabase.addApplicationFontFromData(next(folder.glob("phosphor-*.ttf")).read_bytes())
    codes = json.loads(next(folder.glob("phosphor-*.json")).read_bytes())
    return QFontDatabase.applicationFontFamilies(added)[0], codes


@functools.cache
def _icon(name: str, shade: str, size: int, gap: int) -> QIcon:
    family, codes = _phosphor()
    made = QIcon()
    is_dense = any(screen.devicePixelRatio() > 2 for screen in QApplication.screens())
    for ratio in (1, 2, 3) if is_dense else (1, 2):
        face = QFont(family)
        glyph = QPainterPath()
        face.setPixelSize(size * ratio)
        glyph.addText(0, QFontMetricsF(face).ascent(), face, chr(int(codes[name], 16)))
        # Qt's own disabled icon is a pale grey, which stands out on a dark ground.
        for mode, opacity in ((QIcon.Mode.Normal, 1), (QIcon.Mode.Disabled, _DISABLED_OPACITY)):
            pixmap = QPixmap((size + gap) * ratio, size * ratio)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setOpacity(opacity)
                painter.fillPath(glyph, QColor(shade))
            made.addPixmap(pixmap, mode)
    return made


def icon(name: str, token: str = "muted", size: int = 16, gap: int = 0) -> QIcon:
    return _icon(name, getattr(colours(), token), size, gap)


def set_icon(button: QAbstractButton, name: str, token: str = "muted", size: int = 16) -> None:
    """The icon then follows the theme and the text size."""
    gap = 4 if isinstance(button, QPushButton) else 0  # Qt would set the text right against it
    button.setProperty("themedIcon", f"{name} {token} {size}")
    size = icon_size(size)
    button.setIconSize(QSize(size + gap, size))
    button.setIcon(icon(name, token, size, gap))


def _choose_font() -> None:
    usual = QApplication.font()
    if usual.family() in ("Sans Serif", "DejaVu Sans"):  # no desktop has chosen one
        # As a fallback, the taller Chinese font would push a line's Latin letters out of their box.
        own = ["Noto Sans CJK SC"] if QLocale().language() == QLocale.Language.Chinese else []
        usual.setFamilies([*own, "Inter", "Noto Sans", usual.family()])
    usual.setPointSizeF(max(usual.pointSizeF(), 10))
    QApplication.setFont(usual)


def _own_fonts(ratio: float) -> list[tuple[QWidget, QFont]]:
    """Scale the fonts that widgets were given for themselves, since these do not follow the program's."""
    own = [(one, one.font()) for one in program().allWidgets() if one.testAttribute(Qt.WidgetAttribute.WA_SetFont)]
    own = [(widget, face) for widget, face in own if face.pointSizeF() > 0]
    for _, face in own:
        face.setPointSizeF(face.pointSizeF() * ratio)
    return own


def apply(choice: str, scale: float = 1) -> bool:
    """True if the colours or the size of text have changed."""
    application = program()
    dark = choice == "dark" or (choice == "system" and application.styleHints().colorScheme() == Qt.ColorScheme.Dark)
    if application.property("dark") is None:
        application.setStyle("Fusion")
        _choose_font()
    elif application.property("dark") == dark and text_scale() == scale:
        return False
    own_fonts = []
    if scale != text_scale():
        own_fonts = _own_fonts(scale / text_scale())
        QApplication.setFont(font(scale / text_scale()))
    application.setProperty("dark", dark)
    application.setProperty("textScale", scale)
    palette = QPalette(colour("field"), colour("window"))
    role = QPalette.ColorRole
    for token, roles in {
        "text": (role.WindowText, role.Text, role.ButtonText, role.ToolTipText),
        "field": (role.Base, role.AlternateBase),
        "muted": (role.PlaceholderText,),
        "accent": (role.Highlight, role.Accent),
        "white": (role.HighlightedText,),
        "link": (role.Link,),
    }.items():
        for one in roles:
            palette.setColor(one, colour(token))
    for one in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, one, colour("faint"))
    application.setPalette(palette)
    points = application.font().pointSizeF()
    sizes = {"title_pt": points * 1.7, "heading_pt": points * 1.15, "small_pt": points * SMALL}
    sheet = Template((FOLDER / "theme.qss").read_text("utf-8"))
    application.setStyleSheet(sheet.substitute(asdict(colours()) | sizes, folder=FOLDER.as_posix()))
    for widget, face in own_fonts:  # only now, since a new style sheet puts the old ones back
        widget.setFont(face)
    for widget in application.allWidgets():
        if isinstance(widget, QAbstractButton) and (themed := widget.property("themedIcon")):
            name, token, size = themed.split()
            set_icon(widget, name, token, int(size))
    return True
