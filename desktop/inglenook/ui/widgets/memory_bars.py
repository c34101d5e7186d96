"""The signature picture: a bar for each device, stacked as weights, KV cache, compute, other programs and free."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPainterPath, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from inglenook.base.i18n import dotted, joined, shown, tr, tr_context
from inglenook.base.units import MIB, size_text
from inglenook.hardware.machine import Memory
from inglenook.planner.params import DeviceUse
from inglenook.planner.plans import DevicePlan, Plan
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named

_TIP = tr(
    "The upper bar is all of this memory, and its mark is how far a model may go. The lower bar enlarges the model's "
    "share. Weights are the model itself. Chat memory (the KV cache) grows with the context. Work space is for "
    "computing. Images is the part that sees (the projector), which loads with the first image. The drafter "
    "guesses the next words. Extras are the vocabulary and saved points of a chat."
)
_BAR_HEIGHT = 14
_FUNNEL_HEIGHT = 14
_LEGEND_GAP = 6
_ROW_NAMES = tr("Predicted"), tr("Measured")


@dataclass(frozen=True)
class Part:
    name: str
    token: str
    size_bytes: int
    measured_bytes: int | None = None
    is_own: bool = True  # it is this model's


@dataclass(frozen=True)
class Usage:
    """What the devices hold at this moment, by their names."""

    memory: Mapping[str, Memory]
    other_models_bytes: Mapping[str, int]


def parts_of(
    device: DevicePlan, measured: DeviceUse | None, shared_bytes: int = 0, usage: Usage | None = None
) -> list[Part]:
    """Under a limit that the user set, the bar is that limit. `shared_bytes` is what GPUs take of this RAM."""
    budget = device.budget
    use = device.use
    is_capped = budget.limit_bytes < budget.memory.free_bytes
    models = usage.other_models_bytes.get(budget.name, 0) if usage else budget.reserved_bytes
    ours = use.total_bytes + device.other_bytes + models
    programs = 0 if is_capped else budget.memory.used_bytes
    free = max(0, budget.limit_bytes - ours)
    if usage and not is_capped and (now := usage.memory.get(budget.name)) and now.is_known:
        programs = max(0, now.used_bytes - ours)
        free = max(0, now.total_bytes - programs - ours)
    always = [
        Part(tr("Weights"), "blue", use.weights_bytes, measured.weights_bytes if measured else None),
        Part(tr("Chat memory"), "teal", use.kv_bytes, measured.kv_bytes if measured else None),
        Part(tr("Work space"), "violet", use.compute_bytes, measured.compute_bytes if measured else None),
    ]
    if_any = [
        Part(tr("Images"), "rose", use.projector_bytes, (measured and measured.projector_bytes) or None),
        Part(tr("Drafter"), "good", use.drafter_bytes, (measured and measured.drafter_bytes) or None),
        Part(tr("Extras"), "amber", device.other_bytes - shared_bytes),
        Part(tr("On the GPU"), "pale blue", shared_bytes),
        Part(tr("Other models"), "text", models, is_own=False),
        Part(tr("Other programs"), "muted", programs, is_own=False),
        Part(tr_context("memory", "Free"), "line", free, is_own=False),
    ]
    return always + [part for part in if_any if part.size_bytes]


def _device_title(device: DevicePlan) -> str:
    budget = device.budget
    if not budget.is_gpu:
        return tr("Memory (RAM)")
    return dotted(tr("The GPU's share") if budget.shares_ram else tr("GPU memory (VRAM)"), budget.label)


def _colour(token: str) -> QColor:
    """Memory that is not this model's, or that another bar breaks down, is drawn faintly."""
    if token == "pale blue":
        return theme.colour("blue", 0.5)
    return theme.colour(token, {"muted": 0.45, "text": 0.55}.get(token, 1))


def _write(painter: QPainter, box: QRectF, text: str, token: str, *, right: bool = False) -> None:
    painter.setPen(theme.colour(token))
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    fitted = painter.fontMetrics().elidedText(shown(text), Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, side | Qt.AlignmentFlag.AlignVCenter, fitted)


def _stack(painter: QPainter, box: QRectF, sizes: list[tuple[str, int]], whole: float) -> None:
    outline = QPainterPath()
    outline.addRoundedRect(box, min(5, box.height() / 2), min(5, box.height() / 2))
    painter.fillPath(outline, theme.colour("line"))
    left = box.left()
    for token, size in sizes:
        width = max(3, box.width() * size / whole) if size else 0
        piece = QPainterPath()
        piece.addRect(left, box.top(), max(0, width - 1), box.height())
        painter.fillPath(outline.intersected(piece), _colour(token))
        left += width


def _legible(parts: list[Part], width: float) -> list[tuple[str, int]]:
    """Count into the weights whatever else of the model's would be a mere sliver."""
    whole = sum(part.size_bytes for part in parts)
    weights, *others = parts
    slivers = [part for part in others if part.is_own and part.size_bytes * width < 3 * whole]
    kept = [(part.token, part.size_bytes) for part in others if part not in slivers]
    return [(weights.token, weights.size_bytes + sum(part.size_bytes for part in slivers)), *kept]


class MemoryStrip(QWidget):
    """The same picture for a card: a thin bar for each kind of memory that a plan fills, side by side."""

    _BAR_HEIGHT = 7
    _GAP = 12

    def __init__(self) -> None:
        super().__init__()
        named(self, tr("Memory"), tr("The model's share is in colour, and that of other programs in grey."))
        self._bars: list[tuple[str, list[Part]]] = []
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(0, self._BAR_HEIGHT + 4 + self.fontMetrics().height())

    def show_plan(self, plan: Plan) -> None:
        ram, *gpus = plan.devices
        filled = [gpu for gpu in gpus if gpu.layers]
        if not filled or ram.layers or plan.params.cpu_expert_layers or ram.missing_bytes:
            filled.append(ram)
        self._bars = [(self._caption(one), parts_of(one, None, _shared_bytes(plan, one))) for one in filled]
        self.setAccessibleDescription(shown(joined(", ", (caption for caption, _ in self._bars))))
        self.update()

    @staticmethod
    def _caption(device: DevicePlan) -> str:
        size = size_text(device.use.total_bytes + device.other_bytes)
        if not device.budget.is_gpu:
            return tr("{size} of RAM", size=size)
        return tr("{size} of memory", size=size) if device.budget.shares_ram else tr("{size} of VRAM", size=size)

    def paintEvent(self, _: QPaintEvent) -> None:
        width = (self.width() + self._GAP) / max(1, len(self._bars)) - self._GAP
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.font(0.88))
            for caption, parts in self._bars:
                whole = max(1, sum(part.size_bytes for part in parts))
                _stack(painter, QRectF(0, 0, width, self._BAR_HEIGHT), _legible(parts, width), whole)
                _write(painter, QRectF(0, self._BAR_HEIGHT + 4, width, self.fontMetrics().height()), caption, "muted")
                painter.translate(width + self._GAP, 0)


def _shared_bytes(plan: Plan, device: DevicePlan) -> int:
    return 0 if device.budget.is_gpu else sum(gpu.shared_bytes for gpu in plan.devices[1:])


def _widest(*texts: str) -> int:
    metrics = QFontMetrics(theme.font(0.88))
    return max(metrics.horizontalAdvance(shown(text)) for text in texts)


def _sizes_of(part: Part) -> list[str]:
    return [size_text(size) for size in (part.size_bytes, part.measured_bytes) if size is not None]


class MemoryBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        named(self, tr("Memory"), _TIP).setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.devices: list[tuple[DevicePlan, list[Part]]] = []
        self._measured = False
        self._is_live = False

    def show_plan(
        self, plan: Plan | None, measured: Mapping[str, DeviceUse] | None = None, usage: Usage | None = None
    ) -> None:
        self._measured = measured is not None
        self._is_live = usage is not None
        self.devices = []
        for one in (*plan.devices[1:], plan.devices[0]) if plan else ():
            assert plan
            use = None if measured is None else measured.get(one.budget.name, DeviceUse())
            self.devices.append((one, parts_of(one, use, _shared_bytes(plan, one), usage)))
        words = (
            tr("{device}: {part} {size}", device=one.budget.label, part=part.name, size=size_text(part.size_bytes))
            for one, parts in self.devices
            for part in parts
        )
        self.setAccessibleDescription(shown(joined(", ", words)))
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, max(0, sum(self._pitch(parts) for _, parts in self.devices) - 14))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.updateGeometry()  # the legend may take more rows, or fewer

    def _pitch(self, parts: list[Part]) -> int:
        legend = len(self._legend_rows(parts)) * self._legend_row_height
        return self.fontMetrics().height() + legend + 2 * _BAR_HEIGHT + _FUNNEL_HEIGHT + 28 - _LEGEND_GAP

    @property
    def _legend_row_height(self) -> int:
        return self.fontMetrics().height() * (2 + self._measured) + _LEGEND_GAP

    @property
    def _legend_indent(self) -> int:
        return _widest(*_ROW_NAMES) + 16 if self._measured else 0

    def _legend_rows(self, parts: list[Part]) -> list[list[tuple[Part, int]]]:
        """Give each part the width that its texts need, and start a new row where one is full."""
        rows: list[list[tuple[Part, int]]] = []
        room = 0
        for part in parts:
            width = _widest(part.name, size_text(888 * MIB), *_sizes_of(part)) + 17
            if width > room:
                rows.append([])
                room = self.width() - self._legend_indent
            rows[-1].append((part, width))
            room -= width
        return rows

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for device, parts in self.devices:
                self._draw(painter, device, parts)
                painter.translate(0, self._pitch(parts))

    def _draw(self, painter: QPainter, device: DevicePlan, parts: list[Part]) -> None:
        budget = device.budget
        line = self.fontMetrics().height()
        width = self.width()
        whole = max(1, sum(part.size_bytes for part in parts))
        taken = device.use.total_bytes + device.other_bytes
        painter.setFont(theme.font(bold=True))
        _write(painter, QRectF(0, 0, width / 2, line), _device_title(device), "text")
        painter.setFont(theme.font(0.88))
        verdict = tr(
            "Takes {size} of the {total} that a model can use",
            size=size_text(taken),
            total=size_text(budget.budget_bytes),
        )
        if self._is_live:  # the budget is that of the moment of loading
            verdict = tr("This model takes {size} of {total}", size=size_text(taken), total=size_text(whole))
        if device.missing_bytes:
            verdict = tr(
                "Needs {size}, which is {excess} too much",
                size=size_text(taken),
                excess=size_text(device.missing_bytes),
            )
        tone = "bad" if device.missing_bytes else "muted"
        _write(painter, QRectF(width / 2, 0, width / 2, line), verdict, tone, right=True)
        bar = QRectF(0, line + 6, width, _BAR_HEIGHT)
        _stack(painter, bar, _legible(parts, width), whole)
        others = sum(part.size_bytes for part in parts if part.token == "muted")
        reach = whole - budget.margin_bytes if self._is_live else budget.budget_bytes + budget.reserved_bytes + others
        mark = min(width - 2, width * reach / whole)
        painter.fillRect(QRectF(mark, bar.top() - 2, 2, _BAR_HEIGHT + 4), theme.colour(tone))
        enlarged = bar.translated(0, _BAR_HEIGHT + _FUNNEL_HEIGHT)
        own = [(part.token, part.size_bytes) for part in parts if part.is_own]
        funnel = bar.bottomLeft(), QPointF(max(3, width * taken / whole), bar.bottom()), enlarged.topRight()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.colour("blue", 0.18))
        painter.drawPolygon([*funnel, enlarged.topLeft()])
        _stack(painter, enlarged, own, max(1, taken))
        for at, entries in enumerate(self._legend_rows(parts)):
            self._draw_legend_row(painter, entries, enlarged.bottom() + 8 + at * self._legend_row_height)

    def _draw_legend_row(self, painter: QPainter, entries: list[tuple[Part, int]], top: float) -> None:
        line = self.fontMetrics().height()
        left: float = self._legend_indent
        for number, name in enumerate(_ROW_NAMES if self._measured else (), 1):
            _write(painter, QRectF(0, top + number * line, left, line), name, "muted")
        stretch = min(1.3, (self.width() - left) / sum(width for _, width in entries))
        for part, width in entries:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(_colour("edge" if part.token == "line" else part.token))
            painter.drawRoundedRect(QRectF(left, top + line / 2 - 4, 8, 8), 2, 2)
            sizes = _sizes_of(part)
            if self._measured and not part.is_own:
                sizes.insert(0, "")  # these are readings
            for at, text in enumerate((part.name, *sizes)):
                _write(
                    painter,
                    QRectF(left + 13, top + at * line, width * stretch - 13, line),
                    text,
                    "text" if at else "muted",
                )
            left += width * stretch
