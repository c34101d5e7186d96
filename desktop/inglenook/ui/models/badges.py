"""What a model is and can do, in short labels."""

from collections.abc import Collection

from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr, tr_plural
from inglenook.base.units import count_text
from inglenook.ui.widgets.controls import STRETCH, label, named, row

_ABILITIES = {
    "images": (tr("Images"), tr("It reads screenshots, photographs and other images.")),
    "thinking": (tr("Thinks"), tr("It can reason step by step before it answers.")),
    "tools": (tr("Uses tools"), tr("It was trained to call the tools that you or a program give it.")),
}


def parameters_text(parameters: int) -> str:
    # Translators: the number is shortened, as in "8B".
    return tr_plural("{number} parameter", "{number} parameters", parameters, number=count_text(parameters))


class Badges(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.labels = {name: named(label(title, "pill"), title, tip) for name, (title, tip) in _ABILITIES.items()}
        self._plain = label(tr("Plain chat"), "pill")
        self.setLayout(row(*self.labels.values(), self._plain, STRETCH, gap=4))
        self.show_abilities(None)

    def show_abilities(self, names: Collection[str] | None) -> None:
        """None stands for abilities that are not known."""
        for name, badge in self.labels.items():
            badge.setVisible(name in (names or ()))
        self._plain.setVisible(names is not None and not names)
