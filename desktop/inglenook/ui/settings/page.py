"""The Settings page."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.app.doctor import Doctor, Report
from inglenook.base.i18n import MessageEnum, dotted, tr, tr_plural
from inglenook.base.units import size_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.folders import FolderActions
from inglenook.ui.models.token_field import TokenFieldFactory
from inglenook.ui.settings.about import copy_diagnostics, show_about
from inglenook.ui.settings.fields import Field, titled
from inglenook.ui.settings.language import language_field
from inglenook.ui.settings.prompts import DefaultPrompts
from inglenook.ui.settings.self_test import SelfTest, SelfTestSheet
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


class _Group(MessageEnum):
    LOOK = tr("Look")
    DESKTOP = tr("Always at hand")
    CHATS = tr("Chats")
    MEMORIES = tr("What the model remembers")
    VOICE = tr("Voice")
    MEMORY = tr("RAM and graphics memory")
    SPEED = tr("Speed")
    DEVICES = tr("Devices")
    NETWORK = tr("Network and storage")
    UPDATES = tr("Updates")


_GROUPS: dict[_Group, tuple[str, ...]] = {
    _Group.LOOK: ("theme", "text_scale"),
    _Group.DESKTOP: ("stays_in_tray",),
    _Group.CHATS: ("thinking_s", "ends_loops", "writes_titles"),
    _Group.MEMORIES: (),
    _Group.VOICE: (),
    _Group.MEMORY: ("preference", "ram_cap_bytes", "vram_cap_bytes", "idle_minutes"),
    _Group.SPEED: ("speculate", "read_ahead", "tune", "own_kernels", "chat_cache_bytes"),
    _Group.DEVICES: ("use_gpus",),
    _Group.NETWORK: ("offline",),
    _Group.UPDATES: (),
}
_TIMING_HELP = tr("The speeds shown for models come from a short test. Run it while the computer is quiet.")
_TEST_HELP = tr("Try a model here, and get a report that you can copy.")


@dataclass(frozen=True)
class Sections:
    """The parts of the page that have services of their own."""

    desktop: QWidget
    memories: QWidget
    voice: QWidget
    updates: QWidget


class SettingsPage(QWidget):
    def __init__(
        self,
        settings: SettingsState,
        library: LibraryState,
        speeds: SpeedsState,
        doctor: Doctor,
        self_test: SelfTest,
        sections: Sections,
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
        self._measure = button(tr("Measure again"), speeds.measure_again)
        self._folder = Elided(role="small")
        self.fields = {name: Field(settings, name) for names in _GROUPS.values() for name in names}
        self.prompts = DefaultPrompts(settings, library)
        token = make_token_field(lambda: notifier.tell(tr("Your token is set. It is sent only to Hugging Face.")))
        folder = row(
            grow(column(label(tr("Download folder")), self._folder, gap=1)),
            button(tr("Move…"), partial(folders.move_downloads, self)),
        )
        test = button(tr("Test this computer"), lambda: SelfTestSheet(self, self_test, jobs))
        more: dict[_Group, list[Item]] = {
            _Group.LOOK: [language_field(settings)],
            _Group.DESKTOP: [sections.desktop],
            _Group.UPDATES: [sections.updates],
            _Group.CHATS: [self.prompts],
            _Group.MEMORIES: [sections.memories],
            _Group.VOICE: [sections.voice],
            _Group.SPEED: [titled(tr("This computer's speed"), _TIMING_HELP, self._measure)],
            _Group.DEVICES: [self._devices, titled(tr("Does the estimate hold?"), _TEST_HELP, test)],
            _Group.NETWORK: [
                folder,
                column(label(tr("Hugging Face token, for models that need an account"), wrap=True), token, gap=4),
            ],
        }
        cards = [
            card(label(title, "heading"), *map(self.fields.get, names), *more.get(title, ()), gap=12)
            for title, names in _GROUPS.items()
        ]
        about = (
            button(tr("About"), partial(show_about, doctor, jobs, notifier, self)),
            button(tr("Copy diagnostics"), partial(copy_diagnostics, doctor, jobs, notifier)),
        )
        self.setLayout(
            column(
                scrolling(column(row(label(tr("Settings"), "title"), STRETCH, *about), *cards, STRETCH, gap=12), 760)
            )
        )
        settings.changed.connect(self._show_folder)
        jobs.run(self, doctor.examine, self._show_devices)
        speeds.changed.connect(self._show_measuring)
        self._show_folder()
        self._show_measuring()

    def _show_measuring(self) -> None:
        self._measure.setText(tr("Measuring…") if self._speeds.is_measuring else tr("Measure again"))
        self._measure.setEnabled(not self._speeds.is_measuring)

    def _show_folder(self) -> None:
        self._folder.setText(str(self._folders.download_folder))

    def _show_devices(self, report: Report) -> None:
        empty(self._devices)
        for at, device in enumerate(report.devices):
            box = check_box("", device.name not in self._settings.current.unused_gpus, partial(self._use, device.name))
            box.setEnabled(bool(at))
            use = (
                tr("a change applies when a model next loads")
                if at
                else tr_plural("{count} thread, always used", "{count} threads, always used", report.threads)
            )
            about = dotted(device.backend, tr("{size} of memory", size=size_text(device.total)), use)
            self._devices.addWidget(titled(device.label, about, box))
        self._devices.addWidget(
            label(
                tr("This copy of Inglenook can use: {backends}.", backends=", ".join(report.backends)),
                "small",
                wrap=True,
            )
        )
        for problem in report.unused_cards:
            self._devices.addWidget(frame(column(label(problem, wrap=True), pad=12), "note"))

    def _use(self, name: str, wanted: bool) -> None:
        others = tuple(one for one in self._settings.current.unused_gpus if one != name)
        self._settings.set(unused_gpus=others if wanted else (*others, name))
