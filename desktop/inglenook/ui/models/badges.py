"""What a model can do, as a row of small labels."""

from collections.abc import Collection

from PySide6.QtWidgets import QWidget

from inglenook.ui.widgets.controls import STRETCH, label, named, row

_ABILITIES = {
    "images": ("Images", "It reads screenshots, photographs and other images."),
    "thinking": ("Thinks", "It can reason step by step before it answers."),
    "tools": ("Uses tools", "It was trained to call the tools that you or a program give it."),
}


class Badges(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.labels = {name: named(label(title, "pill"), title, tip) for name, (title, tip) in _ABILITIES.items()}
        self._plain = label("Plain chat", "pill")
        self.setLayout(row(*self.labels.values(), self._plain, STRETCH, gap=4))
        self.show_abilities(None)

    def show_abilities(self, names: Collection[str] | None) -> None:
        """None stands for abilities that are not known."""
        for name, badge in self.labels.items():
            badge.setVisible(name in (names or ()))
        self._plain.setVisible(names is not None and not names)
