"""Which layers sit where, and where a reply's time went."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.base.units import duration_text, plural
from inglenook.inference.events import Stats
from inglenook.planner.plans import Plan
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named

_GPU_TOKENS = ("link", "good", "amber", "violet")


class _Band(QWidget):
    """Coloured pieces in a row, with a legend below."""

    def __init__(self, name: str, height: int) -> None:
        super().__init__()
        self._height = height
        self.pieces: list[tuple[str, float]] = []
        self.legend: list[tuple[str, str]] = []
        named(self, name).setFixedHeight(height + self.fontMetrics().height() + 6)

    def _draw(self, pieces: list[tuple[str, float]], legend: list[tuple[str, str]]) -> None:
        self.pieces = pieces
        self.legend = legend
        self.setAccessibleDescription(", ".join(text for _, text in legend))
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        room = self.width() - 3 * len(self.pieces)
        whole = sum(size for _, size in self.pieces) or 1
        left = 0.0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for token, size in self.pieces:
                painter.setBrush(theme.colour(token))
                painter.drawRoundedRect(QRectF(left, 0, (width := room * size / whole) + 1.5, self._height), 2, 2)
                left += width + 3
            painter.setFont(theme.font(0.88))
            left = 0
            top = self._height + 6
            line = self.fontMetrics().height()
            for token, text in self.legend:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(theme.colour(token))
                painter.drawRoundedRect(QRectF(left, top + line / 2 - 4, 8, 8), 2, 2)
                painter.setPen(theme.colour("muted"))
                painter.drawText(QRectF(left + 13, top, self.width(), line), Qt.AlignmentFlag.AlignVCenter, text)
                left += painter.fontMetrics().horizontalAdvance(text) + 28


class LayerMap(_Band):
    def __init__(self) -> None:
        super().__init__("Layers", 14)

    def show_plan(self, plan: Plan) -> None:
        tokens = ["muted"] * plan.candidate.weights.layers
        legend = []
        for at, device in enumerate(plan.devices):
            token = _GPU_TOKENS[(at - 1) % len(_GPU_TOKENS)] if at else "muted"
            if layers := device.layers:
                tokens[layers.start : layers.stop] = [token] * len(layers)
                legend.append(
                    (token, f"Layers {layers.start + 1}–{layers.stop} on {device.budget.label if at else 'the CPU'}")
                )
        if experts := plan.params.cpu_expert_layers:
            legend.append(("muted", f"{experts} layers keep their experts in RAM"))
        self._draw([(token, 1) for token in tokens], legend)


class Timeline(_Band):
    def __init__(self, stats: Stats) -> None:
        super().__init__("Where the time went", 8)
        unread = stats.prompt_tokens - stats.cached_tokens
        recalled = f"Recalled {plural(stats.cached_tokens, 'token')} in" if stats.cached_tokens else "Got ready in"
        parts = (
            ("teal", recalled, stats.tokenize_s + stats.restore_s),
            ("violet", f"Read {plural(unread, 'token')} in", stats.prefill_s),
            ("blue", f"Wrote {plural(stats.completion_tokens, 'token')} in", stats.decode_s),
        )
        self._draw(
            [(token, seconds) for token, _, seconds in parts],
            [(token, f"{name} {duration_text(seconds)}") for token, name, seconds in parts],
        )
