"""The "What if?" view: seeing Discover and a model's page for another computer."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFormLayout, QPushButton, QWidget

from inglenook.base.i18n import joined, tr, tr_context
from inglenook.base.units import GIB, number_text
from inglenook.planner.machines import OtherMachine, known_gpus
from inglenook.ui.widgets.controls import Choice, button, frame, grow, label, named, row
from inglenook.ui.widgets.dialogs import Sheet
from inglenook.ui.widgets.theme import PAGE_PAD

_RAM_SIZES = tuple(gib * GIB for gib in (8, 16, 24, 32, 48, 64, 96, 128, 192, 256))
_FIRST_OFFER = OtherMachine(32 * GIB, tr("RTX 4070"), 12 * GIB)
_FIRST_MAC = "Apple M4"


def _gigabytes(size_bytes: int) -> str:
    """As shops give it."""
    return tr("{size} GB", size=number_text(size_bytes / GIB, None))


def _banner_text(other: OtherMachine) -> str:
    ram = _gigabytes(other.ram_bytes)
    if other.is_mac:
        chip = other.gpu.removeprefix("Apple").strip()
        return tr(
            "What if? These figures are for a Mac with an {chip} and {ram}, not for this computer.", chip=chip, ram=ram
        )
    if not other.gpu:
        return tr(
            "What if? These figures are for a PC with {ram} of RAM and no graphics card, not for this computer.",
            ram=ram,
        )
    vram = _gigabytes(other.vram_bytes)
    return tr(
        "What if? These figures are for a PC with {ram} of RAM and the {vram} {gpu}, not for this computer.",
        ram=ram,
        vram=vram,
        gpu=other.gpu,
    )


class WhatIf(QObject):
    """The computer that is being imagined, if any. It is never stored, and no load goes by it."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.other: OtherMachine | None = None

    def imagine(self, other: OtherMachine | None) -> None:
        self.other = other
        self.changed.emit()


class WhatIfSheet(Sheet):
    def __init__(self, parent: QWidget, what_if: WhatIf) -> None:
        super().__init__(parent, tr("What if?"))
        other = what_if.other or _FIRST_OFFER
        self.kind = Choice(tr("Computer"), {False: tr("A PC"), True: tr("A Mac")}, self._choose_kind)
        self.gpu = Choice(tr("Graphics card or chip"), {}, lambda _: self._offer_memory())
        self.memory = Choice(tr("Memory"), {}, lambda _: None)
        form = QFormLayout()
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.setHorizontalSpacing(16)
        self._gpu_title = label()
        self._gpu_title.setMinimumWidth(96)
        form.addRow(label(tr("Computer")), self.kind)
        form.addRow(self._gpu_title, self.gpu)
        form.addRow(label(tr("Memory")), self.memory)
        self._show_machine(other)
        words = tr(
            "See what another computer would run. A PC is assumed to have this one's processor and a browser open."
        )
        self.present(
            [label(words, "muted", wrap=True), form], self.ending(tr("Show"), lambda: what_if.imagine(self.other))
        )

    @property
    def other(self) -> OtherMachine:
        return OtherMachine(self.memory.value, *self.gpu.value)

    def _choose_kind(self, is_mac: bool) -> None:
        self._show_machine(OtherMachine(16 * GIB, _FIRST_MAC) if is_mac else _FIRST_OFFER)

    def _show_machine(self, other: OtherMachine) -> None:
        gpus = {name: sizes for name, sizes in known_gpus().items() if name.startswith("Apple") == other.is_mac}
        if other.is_mac:
            options = {(name, 0): name for name in gpus}
        else:
            cards = {
                (name, size): joined(", ", (name, _gigabytes(size))) for name, sizes in gpus.items() for size in sizes
            }
            options = {("", 0): tr_context("graphics card", "None"), **cards}
        self.kind.select(other.is_mac)
        self._gpu_title.setText(tr("Chip") if other.is_mac else tr("Graphics card"))
        self.gpu.offer(options)
        self.gpu.select((other.gpu, other.vram_bytes))
        self._offer_memory(other.ram_bytes)

    def _offer_memory(self, wanted_bytes: int = 0) -> None:
        wanted_bytes = wanted_bytes or self.memory.value
        sizes = known_gpus()[self.gpu.value[0]] if self.kind.value else _RAM_SIZES
        self.memory.offer({size: _gigabytes(size) for size in sizes})
        self.memory.select(min(sizes, key=lambda size: abs(size - wanted_bytes)))


def what_if_button(what_if: WhatIf) -> QPushButton:
    made: QPushButton = button(tr("What if?"), lambda: WhatIfSheet(made, what_if), "", "desktop-tower")
    return named(made, tr("What if?"), tr("See what another computer would run."))


class WhatIfBanner(QWidget):
    """It stands above the page's scrolling part, so that imagined figures are never seen without it."""

    def __init__(self, what_if: WhatIf, page: QWidget) -> None:
        super().__init__(page)
        self._what_if = what_if
        self._text = label(role="strong", wrap=True)
        back = button(tr("Back to this computer"), lambda: what_if.imagine(None))
        note = frame(row(grow(self._text), back, pad=(12, 6, 6, 6)), "note")
        self.setLayout(row(note, pad=(PAGE_PAD, 12, PAGE_PAD, 0)))
        what_if.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        other = self._what_if.other
        self._text.setText(_banner_text(other) if other else "")
        self.setVisible(bool(other))
