"""Small parts that every page is built from. They translate messages, and whatever they are given stays plain text."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QLineEdit,
    QListView,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QToolButton,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from inglenook.base.i18n import shown, tr
from inglenook.base.tasks import Progress
from inglenook.base.units import duration_text, percent_text
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.theme import GAP, PAD, PAGE_PAD

Action = Callable[[], object]
STRETCH = None
Item = QWidget | QLayout | int | None  # a number is a gap


def as_rich(text: str) -> str:
    """For the places where Qt always reads HTML, such as a tooltip."""
    return f"<qt>{html.escape(shown(text)).replace(chr(10), '<br>')}</qt>"


def no_mnemonic(text: str) -> str:
    return shown(text).replace("&", "&&")


def styled[W: QWidget](widget: W, role: str) -> W:
    if role != (widget.property("role") or ""):
        widget.setProperty("role", role)
        if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
            widget.style().polish(widget)
    return widget


def named[W: QWidget](widget: W, name: str, tip: str = "") -> W:
    widget.setAccessibleName(shown(name))
    if tip:
        widget.setToolTip(as_rich(tip))
    return widget


class Label(QLabel):
    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)

    def setText(self, text: str, /) -> None:
        super().setText(shown(text))


def label(text: str = "", role: str = "", *, wrap: bool = False) -> Label:
    made = styled(Label(), role)
    made.setWordWrap(wrap)
    made.setText(text)
    if wrap:
        made.setMinimumWidth(40)  # or one long path would widen the window
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    if role in ("pill", "flag"):
        made.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    return made


def show_text(widget: QLabel, text: str, role: str | None = None) -> None:
    """Hide the label while it has nothing to say."""
    widget.setText(shown(text))
    widget.setVisible(bool(text))
    if role is not None:
        styled(widget, role)


class Elided(Label):
    """One line that gives way, rather than widen what holds it."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        styled(self, role).setText(text)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, _: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class Button(QPushButton):
    def setText(self, text: str, /) -> None:
        super().setText(shown(text))


def button(text: str, action: Action, role: str = "", icon: str = "") -> Button:
    made = styled(Button(no_mnemonic(text), autoDefault=False), role)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    if icon:
        theme.set_icon(made, icon, "white" if role == "primary" else "muted")
    return made


def icon_button(icon: str, name: str, action: Action, size: int = 16) -> QToolButton:
    made = named(QToolButton(), name, name)
    made.clicked.connect(lambda: action())
    theme.set_icon(made, icon, size=size)
    return made


def check_box(text: str, checked: bool, action: Callable[[bool], object]) -> QCheckBox:
    made = QCheckBox(no_mnemonic(text))
    made.setChecked(checked)
    made.clicked.connect(lambda: action(made.isChecked()))
    return made


def line_edit(name: str, hint: str = "", *, secret: bool = False) -> QLineEdit:
    made = named(QLineEdit(placeholderText=shown(hint or name)), name)
    made.setEchoMode(QLineEdit.EchoMode.Password if secret else QLineEdit.EchoMode.Normal)
    return made


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


def unwheeled[W: QWidget](widget: W) -> W:
    """Scrolling past a control must not change it."""
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    widget.installEventFilter(_WheelGuard(widget))
    return widget


class Choice(QComboBox):
    """A list of titles, each standing for a value. `action` hears only what the user chose.

    It is as wide as its longest title, so give it no fixed width. Only a title of any length, such as a model's, or
    a narrow place makes it end in an ellipsis, and the open list still shows it whole.
    """

    _WIDEST = 420
    _WIDEST_DEMANDED = 280

    def __init__(self, name: str, options: Mapping[Any, str], action: Callable[[Any], object]) -> None:
        super().__init__()
        named(self, name).setView(QListView())
        unwheeled(self).setMaxVisibleItems(18)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.offer(options)
        self.activated.connect(lambda _: action(self.value))

    def sizeHint(self) -> QSize:
        hint = super().sizeHint()
        # Qt measures a title's ink here, but elides by its advance, which in some fonts is wider.
        width = hint.width() + self.fontMetrics().averageCharWidth()
        return QSize(min(width, theme.scaled(self._WIDEST)), hint.height())

    def minimumSizeHint(self) -> QSize:
        hint = self.sizeHint()
        return QSize(min(hint.width(), theme.scaled(self._WIDEST_DEMANDED)), hint.height())

    def initStyleOption(self, option: QStyleOptionComboBox) -> None:
        super().initStyleOption(option)
        control, field = QStyle.ComplexControl.CC_ComboBox, QStyle.SubControl.SC_ComboBoxEditField
        room = self.style().subControlRect(control, option, field, self).width()
        option.currentText = self.fontMetrics().elidedText(option.currentText, Qt.TextElideMode.ElideRight, room)

    def showPopup(self) -> None:
        view = self.view()
        view.ensurePolished()
        needed = view.sizeHintForColumn(0) + view.verticalScrollBar().sizeHint().width() + 2 * view.frameWidth()
        view.setMinimumWidth(min(needed, self.screen().availableGeometry().width()))
        super().showPopup()

    def offer(self, options: Mapping[Any, str]) -> None:
        self._values = list(options)
        self.clear()
        self.addItems([shown(title) for title in options.values()])

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def select(self, value: object) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)


class Tabs(QWidget):
    def __init__(self, titles: Sequence[str], action: Callable[[int], object]) -> None:
        super().__init__()
        self._group = QButtonGroup(self)
        self.buttons = [button(title, lambda: None, "tab") for title in titles]
        for number, one in enumerate(self.buttons):
            one.setCheckable(True)
            self._group.addButton(one, number)
        self.buttons[0].setChecked(True)
        self._group.idToggled.connect(lambda number, on: on and action(number))
        self.setLayout(row(*self.buttons, gap=2))

    @property
    def current(self) -> int:
        return self._group.checkedId()


def _fill(layout: QBoxLayout, items: Sequence[Item], gap: int, pad: int | tuple[int, int, int, int]) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(*((pad,) * 4 if isinstance(pad, int) else pad))
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item, item.property("grow") or 0)
        else:
            layout.addWidget(item, item.property("grow") or 0)
    return layout


def grow[G: QWidget | QLayout](item: G, share: int = 1) -> G:
    """Give an item the room that is left in its row or column."""
    item.setProperty("grow", share)
    return item


def row(*items: Item, gap: int = GAP, pad: int | tuple[int, int, int, int] = 0) -> QBoxLayout:
    return _fill(QHBoxLayout(), items, gap, pad)


def column(*items: Item, gap: int = GAP, pad: int | tuple[int, int, int, int] = 0) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, gap, pad)


def frame(layout: QLayout, role: str = "") -> QFrame:
    made = styled(QFrame(), role)
    made.setLayout(layout)
    return made


def card(*items: Item, gap: int = GAP) -> QFrame:
    return frame(column(*items, gap=gap, pad=PAD), "card")


def empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()
        elif inner := item.layout():
            empty(inner)


def centred(content: QLayout, width: int, pad: int = 0) -> QFrame:
    inner = frame(content)
    inner.setMaximumWidth(width)
    return frame(row(STRETCH, grow(inner, 1000), STRETCH, gap=0, pad=pad))


def scrolling(content: QLayout, width: int = 980, pad: int = PAGE_PAD) -> QScrollArea:
    """A page that scrolls, centred at a width that is easy to read."""
    area = QScrollArea(widgetResizable=True)
    area.setWidget(outer := centred(content, width, pad))
    outer.setAutoFillBackground(False)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def table(name: str, titles: Sequence[str]) -> QTreeWidget:
    made = named(QTreeWidget(), name)
    made.setIndentation(0)
    made.setUniformRowHeights(True)
    made.setHeaderLabels([shown(title) for title in titles])
    made.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    made.header().setResizeContentsPrecision(60)
    return made


class Bar(QProgressBar):
    def __init__(self, name: str = tr("Progress")) -> None:
        super().__init__(textVisible=False, maximum=1000)
        named(self, name)

    def show_fraction(self, fraction: float | None) -> None:
        self.setValue(round(1000 * (fraction or 0)))


def progress_text(progress: Progress) -> str:
    if progress.seconds_left:
        left = duration_text(max(10, round(progress.seconds_left, -1)))
        return tr("{stage} · about {time} left", stage=progress.stage, time=left)
    if progress.fraction:
        return tr("{stage} {percent}", stage=progress.stage, percent=percent_text(progress.fraction))
    return progress.stage if progress.is_remark else tr("{stage}…", stage=progress.stage)


def after_a_pause(owner: QWidget, milliseconds: int, action: Action) -> QTimer:
    """Each `start` of the timer puts the action off again."""
    timer = QTimer(owner, singleShot=True, interval=milliseconds)
    timer.timeout.connect(lambda: action())
    return timer


def copy(text: str) -> None:
    QApplication.clipboard().setText(text)


def copy_button(name: str, text: Callable[[], str], put: Callable[[str], object] = copy) -> QToolButton:
    def copy_and_confirm() -> None:
        put(text())
        theme.set_icon(made, "check", "good")
        QTimer.singleShot(1200, made, lambda: theme.set_icon(made, "copy"))

    made = icon_button("copy", name, copy_and_confirm)
    return made


Entries = Sequence[tuple[str, "Action | Entries"]]
SEPARATOR: tuple[str, Entries] = ("", ())


def _fill_menu(menu: QMenu, entries: Entries) -> QMenu:
    for title, action in entries:
        if not title:
            menu.addSeparator()
        elif callable(action):
            menu.addAction(no_mnemonic(title)).triggered.connect(lambda _=False, action=action: action())
        elif action:
            _fill_menu(menu.addMenu(no_mnemonic(title)), action)
    return menu


def show_menu(owner: QWidget, place: QPoint, entries: Entries) -> None:
    menu = _fill_menu(QMenu(owner.window()), entries)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.popup(owner.mapToGlobal(place))
    menu.setActiveAction(menu.actions()[0])


def menu_button(name: str, entries: Callable[[], Entries]) -> QToolButton:
    made: QToolButton = icon_button(
        "dots-three-bold", name, lambda: show_menu(made, made.rect().bottomLeft(), entries())
    )
    return made
