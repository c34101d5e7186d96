"""One click for a model: Download, then its progress, then Chat."""

from dataclasses import replace
from typing import Protocol

from PySide6.QtWidgets import QWidget

from inglenook.app.library.downloads import DownloadItem
from inglenook.base.i18n import MessageEnum, dotted, tr, tr_context
from inglenook.base.tasks import Stage
from inglenook.base.units import duration_text, size_text
from inglenook.ui.navigation import ModelsTab, Navigator
from inglenook.ui.state.downloads import DownloadsState
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets.controls import STRETCH, Bar, Elided, button, column, frame, grow, progress_text, row, styled

_STATES = {"waiting": tr("Waiting"), "paused": tr("Paused"), "failed": tr("Failed")}


class Step(MessageEnum):
    """What the button of a download does next."""

    DOWNLOAD = tr("Download")
    PAUSE = tr("Pause")
    RESUME = tr("Resume")
    TRY_AGAIN = tr("Try again")
    SEE_WHY = tr("See why")
    CHAT = tr("Chat")
    SHOW_IN_LIBRARY = tr("In the library")


def state_text(item: DownloadItem) -> str:
    total = size_text(item.total_bytes)
    if item.state == "done":
        return dotted(tr("Ready"), total)
    sizes = tr("{size} of {total}", size=size_text(item.done_bytes), total=total) if item.total_bytes else ""
    if item.state == "waiting" and item.message:
        return dotted(tr("Trying again soon"), sizes)
    if item.state != "running":
        return dotted(_STATES[item.state], sizes)
    progress = item.progress
    if progress.stage is not Stage.DOWNLOADING:
        return progress_text(replace(progress, done=item.fraction, total=1) if progress.total else progress)
    if progress.overall is not None:  # a conversion follows
        sizes = dotted(progress.stage, sizes)
    if not (left_s := item.seconds_left):
        return sizes
    rate = tr("{size}/s", size=size_text(item.bytes_per_s))
    return dotted(sizes, rate, tr("{duration} left", duration=duration_text(max(1, left_s))))


class DownloadButton(QWidget):
    def __init__(
        self,
        downloads: DownloadsState,
        library: LibraryState,
        navigator: Navigator,
        *others: QWidget,
        prominent: bool = True,
    ) -> None:
        super().__init__()
        self._downloads = downloads
        self._library = library
        self._navigator = navigator
        self._name = ""
        self._title: str = Step.DOWNLOAD
        self._role = "primary" if prominent else ""
        self.button = button(Step.DOWNLOAD, self._act)
        self._bar = Bar(tr_context("noun", "Download"))
        self.state = Elided(role="small")
        self._going = frame(column(self._bar, self.state, gap=3))
        self._rest = frame(row(*others, STRETCH))
        self.setLayout(row(self.button, grow(self._going), grow(self._rest), gap=10))
        for signal in (downloads.changed, library.changed):
            signal.connect(self._refresh)
        self._refresh()

    def offer(self, name: str, title: str = Step.DOWNLOAD) -> None:
        self._name = name
        self._title = title
        self._refresh()

    def _item(self) -> DownloadItem | None:
        item = self._downloads.items.get(self._name)
        return item if item and item.state != "done" else None

    def _next_step(self) -> Step:
        if item := self._item():
            if item.state == "paused":
                return Step.RESUME
            return Step.SEE_WHY if item.state == "failed" or item.message else Step.PAUSE
        model = self._library.named(self._name)
        if not model or model.problem:
            return Step.DOWNLOAD
        return Step.CHAT if model.can_chat else Step.SHOW_IN_LIBRARY

    def _refresh(self) -> None:
        item = self._item()
        step = self._next_step()
        styled(self.button, "" if item else self._role).setText(self._title if step is Step.DOWNLOAD else step)
        self.button.setEnabled(bool(self._name))
        self._going.setVisible(bool(item))
        self._rest.setVisible(not item)
        if item:
            self._bar.show_fraction(item.fraction)
            self.state.setText(state_text(item))

    def _act(self) -> None:
        step = self._next_step()
        if step is Step.CHAT:
            self._navigator.chat_wanted.emit(self._name)
        elif step is Step.SEE_WHY:
            self._navigator.page_wanted.emit(ModelsTab.DOWNLOADS)
        elif step is Step.SHOW_IN_LIBRARY:
            self._navigator.page_wanted.emit(ModelsTab.LIBRARY)
        elif step is Step.PAUSE:
            self._downloads.pause(self._name)
        else:
            self._downloads.add(self._name)


class DownloadButtonFactory(Protocol):
    def __call__(self, *others: QWidget, prominent: bool = True) -> DownloadButton: ...
