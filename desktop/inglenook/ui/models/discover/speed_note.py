"""A line that says how far the speeds on a page can be trusted, with "Measure again"."""

from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr
from inglenook.ui.state.speeds import SpeedsState
from inglenook.ui.widgets.controls import button, grow, label, row


class SpeedNote(QWidget):
    def __init__(self, speeds: SpeedsState) -> None:
        super().__init__()
        self._speeds = speeds
        self._is_rough = False
        self._is_outdated = False
        self.text = label(role="small", wrap=True)
        self._again = button(tr("Measure again"), speeds.measure_again, "quiet", "arrow-clockwise")
        self.setLayout(row(grow(self.text), self._again))
        speeds.changed.connect(self._refresh)
        self._refresh()

    def show_rough(self, is_rough: bool, *, are_picks_outdated: bool = False) -> None:
        self._is_rough = is_rough
        self._is_outdated = are_picks_outdated
        self._refresh()

    def _refresh(self) -> None:
        if self._speeds.is_measuring:
            text = (
                tr("Speeds are rough while this computer is being timed…")
                if self._is_rough
                else tr("Checking the speeds…")
            )
        elif self._is_outdated:
            text = tr("By the latest figures, other models suit this computer better. Measure again to see them.")
        elif self._is_rough:
            text = tr("Speeds are rough, because other programs were busy while this computer was timed.")
        else:
            text = tr("Speeds are estimated from a timing of this computer.")
        self.text.setText(text)
        self._again.setEnabled(not self._speeds.is_measuring)
