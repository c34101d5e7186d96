"""The rail of pages. Where their names do not fit, it shows their icons alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QToolButton, QWidget

from inglenook.base.i18n import MessageEnum, shown
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, as_rich, column, icon_button, no_mnemonic, row, styled

_ICON = 22
_GAP = 2
_PAD = 6
_BUTTON_PAD = 20  # what the style sheet and Qt add to the height of an icon and its name
_ROOM_FOR_NAMES = 9  # the window is at least this many times as wide as the rail


class Rail[P: MessageEnum](QFrame):
    def __init__(self, pages: Mapping[P, str], go: Callable[[P], object], extras: Sequence[QWidget]) -> None:
        """`pages` gives each page's icon. The last page, and the `extras` above it, keep to the bottom."""
        super().__init__()
        self._icons = pages
        self._extras = extras
        self.buttons = {name: self._button(name, partial(go, name)) for name in pages}
        *upper, lower = self.buttons.values()
        self._extras_box = row(*extras, gap=0)
        styled(self, "rail").setLayout(
            column(*upper, STRETCH, self._extras_box, lower, gap=_GAP, pad=(_PAD, _PAD, _PAD + 1, _PAD))
        )

    def _button(self, name: P, action: Callable[[], object]) -> QToolButton:
        made = styled(icon_button(self._icons[name], name, action, _ICON), "rail")
        made.setText(no_mnemonic(name))
        made.setCheckable(True)
        made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        return made

    def select(self, page: P) -> None:
        for name, one in self.buttons.items():
            one.setChecked(name is page)
            theme.set_icon(one, self._icons[name], "link" if name is page else "muted", _ICON)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.minimumWidth(), 0)

    def arrange(self) -> None:
        metrics = QFontMetrics(theme.font(theme.SMALL))
        icon = theme.icon_size(_ICON)
        extra = self._extras[0].sizeHint()
        width = (
            max(
                *(metrics.horizontalAdvance(shown(name)) for name in self.buttons),
                len(self._extras) * extra.width() - 12,
            )
            + 12
        )
        height = len(self.buttons) * (icon + metrics.height() + _BUTTON_PAD + _GAP) + extra.height() + 3 * _PAD
        has_room = height <= self.height() and width * _ROOM_FOR_NAMES <= self.window().width()
        styles = Qt.ToolButtonStyle
        for name, one in self.buttons.items():
            one.setToolButtonStyle(styles.ToolButtonTextUnderIcon if has_room else styles.ToolButtonIconOnly)
            one.setToolTip("" if has_room else as_rich(name))
        directions = self._extras_box.Direction
        self._extras_box.setDirection(directions.LeftToRight if has_room else directions.TopToBottom)
        for extra_button in self._extras:
            extra_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedWidth((width if has_room else icon + 16) + 2 * _PAD + 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().height() != event.oldSize().height():
            self.arrange()
