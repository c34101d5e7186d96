"""The frames around blocks of code, with their language and their buttons."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.base.i18n import tr
from inglenook.markup.blocks import CodeLine, plain
from inglenook.markup.whole import whole_blocks
from inglenook.ui.text.diagrams import Picture
from inglenook.ui.text.document import CODE_HEAD, CODE_PAD, Writer
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import after_a_pause, copy_button, icon_button, named, row, styled

# This many get their buttons at once, so that Tab reaches them. The rest get them on coming into sight.
_WITH_BUTTONS = 20
_PYTHON = ("python", "python3", "py")


@dataclass(frozen=True)
class CodeActions:
    """What the buttons do. Each is given the block's code, and those that save it its language too."""

    save: Callable[[str, str], object]
    save_picture: Callable[[str, str], object]
    run: Callable[[str], object]
    preview: Callable[[str], object]
    toggle_picture: Callable[[str], object]
    has_picture: Callable[[str], bool]


class _Buttons(QFrame):
    def __init__(self, actions: CodeActions, code: Callable[[], tuple[str, str]]) -> None:
        super().__init__()
        self._has_picture = actions.has_picture
        self._run = icon_button("play", tr("Run the code"), lambda: actions.run(code()[0]))
        self._preview = icon_button("browser", tr("Open in the browser, offline"), lambda: actions.preview(code()[0]))
        self._toggle = icon_button("code", tr("Show the source"), lambda: actions.toggle_picture(code()[0]))
        self._save_picture = icon_button("floppy-disk", tr("Save the picture"), lambda: actions.save_picture(*code()))
        self._save = icon_button("floppy-disk", tr("Save code"), lambda: actions.save(*code()))
        copy = copy_button(tr("Copy code"), lambda: code()[0])
        self._shown: tuple[str | None, bool, bool] | None = None
        self.setLayout(row(self._run, self._preview, self._toggle, self._save_picture, self._save, copy, gap=0))
        styled(self, "codebar").setCursor(Qt.CursorShape.ArrowCursor)

    def show_for(self, first: CodeLine) -> None:
        """A block has its buttons before its language has been written to the end."""
        is_picture = isinstance(first, Picture)
        has_picture = self._has_picture(first.diagram)
        if self._shown == (first.language, is_picture, has_picture):
            return
        self._shown = first.language, is_picture, has_picture
        self._run.setVisible(first.language in _PYTHON)
        self._preview.setVisible(first.language == "html" and not has_picture)
        self._toggle.setVisible(has_picture)
        icon, name = ("code", tr("Show the source")) if is_picture else ("image", tr("Show the picture"))
        theme.set_icon(named(self._toggle, name, name), icon)
        self._save_picture.setVisible(is_picture)
        self._save.setVisible(not is_picture)
        self.adjustSize()


@dataclass
class _Code:
    first: int
    last: int
    buttons: _Buttons | None = None


class CodeBoxes:
    def __init__(self, viewport: QWidget, writer: Writer, actions: CodeActions) -> None:
        self._viewport = viewport
        self._writer = writer
        self._actions = actions
        self._hidden_pixels = 0  # of the text, above the top of the page that scrolls
        self._codes: list[_Code] = []
        self._awaiting_buttons: dict[int, _Code] = {}  # by their first block; several paints may add to them
        self._moving: list[_Code] = []  # those of the later ones that have buttons
        self._equipping = after_a_pause(viewport, 0, self._equip_those_in_sight)

    def code_at(self, first: int) -> tuple[str, str]:
        """Return the code that starts at this block, and its language."""
        code = next(whole_blocks(self._writer.blocks[first:]))
        assert isinstance(code, CodeLine)
        return code.diagram or plain(code.spans), code.language or ""

    def _buttons_for(self, first: int) -> _Buttons:
        buttons = _Buttons(self._actions, lambda: self.code_at(first))
        buttons.setParent(self._viewport)
        buttons.show()
        return buttons

    @staticmethod
    def _discard(buttons: QWidget) -> None:
        buttons.hide()
        buttons.deleteLater()

    def follow(self, kept: int) -> None:
        """Take in the blocks that were written after the first `kept`."""
        cut = bisect.bisect_left(self._codes, kept, key=lambda code: code.first)
        spare = {code.first: code.buttons for code in self._codes[cut:] if code.buttons}
        del self._codes[cut:]
        self._awaiting_buttons = {first: code for first, code in self._awaiting_buttons.items() if first < kept}
        self._moving = [code for code in self._moving if code.first < kept]
        if self._codes:
            self._codes[-1].last = min(self._codes[-1].last, kept - 1)
        for at, written in enumerate(self._writer.written[kept:], kept):
            if isinstance(written.block, CodeLine) and written.block.language is not None:
                self._codes.append(code := _Code(at, at, spare.pop(at, None)))
                if len(self._codes) <= _WITH_BUTTONS:
                    code.buttons = code.buttons or self._buttons_for(at)
                elif code.buttons:
                    self._moving.append(code)
            elif isinstance(written.block, CodeLine):
                self._codes[-1].last = at
        for buttons in spare.values():
            self._discard(buttons)
        self.place_buttons()

    def _equip_those_in_sight(self) -> None:
        awaiting, self._awaiting_buttons = self._awaiting_buttons, {}
        for code in list(awaiting.values())[-_WITH_BUTTONS:]:
            code.buttons = self._buttons_for(code.first)
            self._moving.append(code)
        for code in self._moving[: -2 * _WITH_BUTTONS]:
            assert code.buttons
            self._discard(code.buttons)
            code.buttons = None
        del self._moving[: -2 * _WITH_BUTTONS]
        self.place_buttons()

    def scroll_to(self, hidden_pixels: int) -> None:
        hidden_pixels = max(0, min(hidden_pixels, self._viewport.height()))
        if hidden_pixels != self._hidden_pixels:
            self._hidden_pixels = hidden_pixels
            self.place_buttons()

    def place_buttons(self) -> None:
        """They stay in view for as long as any of their block is."""
        writer = self._writer
        for code in (*self._codes[:_WITH_BUTTONS], *self._moving):
            first, last = (writer.written[at] for at in (code.first, code.last))
            assert code.buttons and isinstance(first.block, CodeLine)
            code.buttons.show_for(first.block)
            size = code.buttons.sizeHint()
            top = round(writer.box(first).top()) - CODE_HEAD + 5
            if top < self._hidden_pixels + 4:
                top = max(top, min(self._hidden_pixels + 4, round(writer.box(last).bottom()) - size.height()))
            code.buttons.move(self._viewport.width() - size.width() - 6, top)

    def paint(self, painter: QPainter, blocks: range) -> None:
        low = bisect.bisect_left(self._codes, blocks.start, key=lambda code: code.last)
        high = bisect.bisect_left(self._codes, blocks.stop, key=lambda code: code.first)
        in_sight = self._codes[low:high]
        for code in in_sight:
            self._paint(painter, code)
        if len(in_sight) <= _WITH_BUTTONS and (bare := {code.first: code for code in in_sight if not code.buttons}):
            self._awaiting_buttons |= bare
            self._equipping.start()

    def _paint(self, painter: QPainter, code: _Code) -> None:
        writer = self._writer
        first, last = (writer.written[at] for at in (code.first, code.last))
        corner = QPointF(writer.margin(first.block) + 0.5, round(writer.box(first).top()) - CODE_HEAD + 0.5)
        box = QRectF(corner, QPointF(self._viewport.width() - 0.5, round(writer.box(last).bottom()) + CODE_PAD - 0.5))
        painter.setPen(theme.colour("line"))
        painter.setBrush(theme.colour("code"))
        painter.drawRoundedRect(box, 10, 10)
        painter.setPen(theme.colour("muted"))
        painter.setFont(theme.font(0.88))
        head = QRectF(box.left() + CODE_PAD, box.top(), 300, CODE_HEAD)
        painter.drawText(head, Qt.AlignmentFlag.AlignVCenter, getattr(first.block, "language", ""))
