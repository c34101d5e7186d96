"""The icon in the tray, with the model, its memory and its speed."""

from PySide6.QtGui import QAction, QGuiApplication, QIcon
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from inglenook.app.runtime.activity import ActivityLog
from inglenook.base.i18n import joined, shown, tr
from inglenook.base.units import number_text, size_text
from inglenook.ui.state.metrics import MetricsState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.widgets.controls import Action, no_mnemonic
from inglenook_resources import FOLDER


class Tray(QSystemTrayIcon):
    def __init__(
        self,
        runtime: RuntimeState,
        metrics: MetricsState,
        activity: ActivityLog,
        *,
        open_window: Action,
        ask: Action,
        quit_program: Action,
    ) -> None:
        super().__init__(QIcon(str(FOLDER / "icon.svg")), runtime)
        self._runtime = runtime
        self._metrics = metrics
        self._activity = activity
        self.menu = QMenu()
        self._lines = [self.menu.addAction("") for _ in range(4)]
        for line in self._lines:
            line.setEnabled(False)
        self.menu.addSeparator()
        self._add(tr("Open Inglenook"), open_window)
        self._add(tr("Quick question"), ask)
        self._unload = self._add(tr("Free the models' memory"), self._unload_all)
        self.menu.addSeparator()
        self._add(tr("Quit"), quit_program)
        self.setContextMenu(self.menu)
        # On a Mac, a click opens the menu.
        if QGuiApplication.platformName() != "cocoa":
            self.activated.connect(lambda why: why == self.ActivationReason.Trigger and open_window())
        for signal in (metrics.ticked, runtime.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _add(self, title: str, action: Action) -> QAction:
        entry = self.menu.addAction(no_mnemonic(title))
        entry.triggered.connect(lambda: action())
        return entry

    def _unload_all(self) -> None:
        for instance in self._runtime.instances:
            self._runtime.unload(instance.model)

    def _facts(self) -> list[str]:
        instance = self._runtime.current
        facts: list[str] = [instance.model.title if instance else tr("No model is loaded")]
        if readings := self._metrics.readings:
            for name, memories in ((tr("RAM"), [readings.ram]), (tr("VRAM"), [gpu.memory for gpu in readings.gpus])):
                if total := sum(one.total_bytes for one in memories if one.is_known):
                    used = size_text(sum(one.used_bytes for one in memories if one.is_known))
                    facts.append(tr("{name} {used}/{total}", name=name, used=used, total=size_text(total)))
        if (latest := self._activity.latest) and latest.stats.decode_tps:
            facts.append(tr("{speed} tokens/s", speed=number_text(latest.stats.decode_tps, 1)))
        return facts

    def _refresh(self) -> None:
        facts = self._facts()
        # Some trays read their tip as markup, and a model's title comes from a file.
        self.setToolTip(shown(joined("\n", ("Inglenook", *facts))).replace("<", "‹"))
        for at, line in enumerate(self._lines):
            line.setText(no_mnemonic(facts[at]) if at < len(facts) else "")
            line.setVisible(at < len(facts))
        self._unload.setEnabled(bool(self._runtime.instances))
