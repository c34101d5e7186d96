"""Which layers sit where, and where a reply's time went."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import shown, tr, tr_plural
from inglenook.base.units import duration_text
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
        self.legend = [(token, shown(text)) for token, text in legend]
        self.setAccessibleDescription(", ".join(text for _, text in self.legend))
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


def _layers_text(layers: range, gpu: str) -> str:
    first = layers.start + 1
    if gpu:
        return tr("Layers {first}–{last} on {gpu}", first=first, last=layers.stop, gpu=gpu)
    return tr("Layers {first}–{last} on the CPU", first=first, last=layers.stop)


class LayerMap(_Band):
    def __init__(self) -> None:
        super().__init__(tr("Layers"), 14)

    def show_plan(self, plan: Plan) -> None:
        tokens = ["muted"] * plan.candidate.weights.layers
        legend: list[tuple[str, str]] = []
        for at, device in enumerate(plan.devices):
            token = _GPU_TOKENS[(at - 1) % len(_GPU_TOKENS)] if at else "muted"
            if layers := device.layers:
                tokens[layers.start : layers.stop] = [token] * len(layers)
                legend.append((token, _layers_text(layers, device.budget.label if at else "")))
        if (experts := plan.params.cpu_expert_layers) and plan.params.has_feed_forward_apart:
            words = tr_plural(
                "{count} layer keeps its feed-forward weights in RAM",
                "{count} layers keep their feed-forward weights in RAM",
                experts,
            )
            legend.append(("muted", words))
        elif experts:
            legend.append(
                (
                    "muted",
                    tr_plural(
                        "{count} layer keeps its experts in RAM", "{count} layers keep their experts in RAM", experts
                    ),
                )
            )
        self._draw([(token, 1) for token in tokens], legend)


class Timeline(_Band):
    def __init__(self, stats: Stats) -> None:
        super().__init__(tr("Where the time went"), 8)
        unread = stats.prompt_tokens - stats.cached_tokens
        ready_s = stats.tokenize_s + stats.restore_s
        if stats.cached_tokens:
            ready = tr_plural(
                "Recalled {count} token in {duration}",
                "Recalled {count} tokens in {duration}",
                stats.cached_tokens,
                duration=duration_text(ready_s),
            )
        else:
            ready = tr("Got ready in {duration}", duration=duration_text(ready_s))
        read = tr_plural(
            "Read {count} token in {duration}",
            "Read {count} tokens in {duration}",
            unread,
            duration=duration_text(stats.prefill_s),
        )
        wrote = tr_plural(
            "Wrote {count} token in {duration}",
            "Wrote {count} tokens in {duration}",
            stats.completion_tokens,
            duration=duration_text(stats.decode_s),
        )
        self._draw(
            [("teal", ready_s), ("violet", stats.prefill_s), ("blue", stats.decode_s)],
            [("teal", ready), ("violet", read), ("blue", wrote)],
        )
