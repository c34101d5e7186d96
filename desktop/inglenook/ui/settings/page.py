"""The Settings page."""

from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.app.doctor import Doctor, Report
from inglenook.base.units import plural, size_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.folders import FolderActions
from inglenook.ui.models.token_field import TokenFieldFactory
from inglenook.ui.settings.about import copy_diagnostics, show_about
from inglenook.ui.settings.fields import Field, titled
from inglenook.ui.settings.prompts import DefaultPrompts
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.state.speeds import SpeedsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    Item,
    button,
    card,
    check_box,
    column,
    empty,
    frame,
    grow,
    label,
    row,
    scrolling,
)

_GROUPS: dict[str, tuple[str, ...]] = {
    "Look": ("theme", "text_scale"),
    "Chats": (),
    "Memory": ("preference", "ram_cap_bytes", "vram_cap_bytes", "idle_minutes"),
    "Speed": ("speculate", "read_ahead", "tune", "chat_cache_bytes"),
    "Devices": ("use_gpus",),
    "Network and storage": ("offline",),
}
_TIMING_HELP = "The speeds shown for models come from a short test. Run it while the computer is quiet."


class SettingsPage(QWidget):
    def __init__(
        self,
        settings: SettingsState,
        library: LibraryState,
        speeds: SpeedsState,
        doctor: Doctor,
        folders: FolderActions,
        make_token_field: TokenFieldFactory,
        jobs: Jobs,
        notifier: Notifier,
    ) -> None:
        super().__init__()
        self._settings = settings
        self._folders = folders
        self._devices = column(gap=10)
        self._speeds = speeds
        self._measure = button("Measure again", speeds.measure_again)
        self._folder = Elided(role="small")
        self.fields = {name: Field(settings, name) for names in _GROUPS.values() for name in names}
        self.prompts = DefaultPrompts(settings, library)
        token = make_token_field(lambda: notifier.tell("Your token is set. It is sent only to Hugging Face."))
        folder = row(
            grow(column(label("Download folder"), self._folder, gap=1)),
            button("Move…", partial(folders.move_downloads, self)),
        )
        more: dict[str, list[Item]] = {
            "Chats": [self.prompts],
            "Speed": [titled("This computer's speed", _TIMING_HELP, self._measure)],
            "Devices": [self._devices],
            "Network and storage": [
                folder,
                column(label("Hugging Face token, for models that need an account", wrap=True), token, gap=4),
            ],
        }
        cards = [
            card(label(title, "heading"), *map(self.fields.get, names), *more.get(title, ()), gap=12)
            for title, names in _GROUPS.items()
        ]
        about = (
            button("About", partial(show_about, doctor, jobs, notifier, self)),
            button("Copy diagnostics", partial(copy_diagnostics, doctor, jobs, notifier)),
        )
        self.setLayout(
            column(scrolling(column(row(label("Settings", "title"), STRETCH, *about), *cards, STRETCH, gap=12), 760))
        )
        settings.changed.connect(self._show_folder)
        jobs.run(self, doctor.examine, self._show_devices)
        speeds.changed.connect(self._show_measuring)
        self._show_folder()
        self._show_measuring()

    def _show_measuring(self) -> None:
        self._measure.setText("Measuring…" if self._speeds.is_measuring else "Measure again")
        self._measure.setEnabled(not self._speeds.is_measuring)

    def _show_folder(self) -> None:
        self._folder.setText(str(self._folders.download_folder))

    def _show_devices(self, report: Report) -> None:
        empty(self._devices)
        for at, device in enumerate(report.devices):
            box = check_box("", device.name not in self._settings.current.unused_gpus, partial(self._use, device.name))
            box.setEnabled(bool(at))
            use = (
                "a change applies when a model next loads" if at else f"{plural(report.threads, 'thread')}, always used"
            )
            about = f"{device.backend} · {size_text(device.total)} of memory · {use}"
            self._devices.addWidget(titled(device.label, about, box))
        self._devices.addWidget(
            label(f"This copy of Inglenook can use: {', '.join(report.backends)}.", "small", wrap=True)
        )
        for problem in report.unused_cards:
            fact, _, advice = problem.partition(". ")
            words = column(label(fact, "strong", wrap=True), label(advice, wrap=True), gap=2, pad=12)
            self._devices.addWidget(frame(words, "note"))

    def _use(self, name: str, wanted: bool) -> None:
        others = tuple(one for one in self._settings.current.unused_gpus if one != name)
        self._settings.set(unused_gpus=others if wanted else (*others, name))
