"""The queue of downloads."""

from functools import partial

from PySide6.QtWidgets import QFrame, QWidget

from inglenook.app.library.downloads import DownloadItem
from inglenook.base.i18n import tr
from inglenook.base.stored_text import tr_stored
from inglenook.base.units import size_text
from inglenook.models.titles import title_of
from inglenook.ui.models.download_button import Step, state_text
from inglenook.ui.models.token_field import TokenFieldFactory
from inglenook.ui.navigation import ModelsTab, Navigator
from inglenook.ui.state.downloads import DownloadsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Bar,
    Elided,
    button,
    column,
    frame,
    grow,
    icon_button,
    label,
    row,
    scrolling,
    show_text,
    styled,
)
from inglenook.ui.widgets.dialogs import confirm
from inglenook.ui.widgets.theme import PAD

_NEXT_STEP = {
    "waiting": Step.PAUSE,
    "running": Step.PAUSE,
    "paused": Step.RESUME,
    "failed": Step.TRY_AGAIN,
    "done": Step.CHAT,
}


class DownloadRow(QFrame):
    def __init__(
        self, item: DownloadItem, downloads: DownloadsState, make_token_field: TokenFieldFactory, navigator: Navigator
    ) -> None:
        super().__init__()
        self._item = item
        self._downloads = downloads
        self._navigator = navigator
        self.state = Elided(role="small")
        self._bar = Bar(tr("Download of {model}", model=title_of(item.name)))
        self.message = label(wrap=True)
        self.button = button("", self._act)
        self.cancel = icon_button("x", tr("Remove from the list"), self._cancel)
        self.token = make_token_field(partial(downloads.add, item.name))
        top = row(grow(column(Elided(title_of(item.name), "strong"), self.state, gap=2)), self.button, self.cancel)
        styled(self, "card").setLayout(column(top, self._bar, self.message, self.token, gap=10, pad=PAD))

    def show_item(self, item: DownloadItem) -> None:
        self._item = item
        self.state.setText(state_text(item))
        self._bar.show_fraction(item.fraction)
        self._bar.setVisible(item.state != "done")
        show_text(self.message, tr_stored(item.message), "bad" if item.state == "failed" else "muted")
        self.token.setVisible(item.needs_token)
        self.button.setText(_NEXT_STEP[item.state])

    def _act(self) -> None:
        item = self._item
        if item.state == "done":
            self._navigator.chat_wanted.emit(item.name)
        elif _NEXT_STEP[item.state] is Step.PAUSE:
            self._downloads.pause(item.name)
        else:
            self._downloads.add(item.name)

    def _cancel(self) -> None:
        item = self._item
        cancel = partial(self._downloads.cancel, item.name)
        if item.state == "done" or not item.done_bytes:
            cancel()
        else:
            confirm(
                self,
                tr(
                    "Stop downloading {model}, and delete the {size} so far?",
                    model=title_of(item.name),
                    size=size_text(item.done_bytes),
                ),
                tr("Delete"),
                cancel,
            )


class DownloadList(QWidget):
    def __init__(self, downloads: DownloadsState, make_token_field: TokenFieldFactory, navigator: Navigator) -> None:
        super().__init__()
        self._downloads = downloads
        self._make_token_field = make_token_field
        self._navigator = navigator
        self._column = column(gap=12)
        self.rows: dict[str, DownloadRow] = {}
        find = row(button(tr("Find a model"), lambda: navigator.page_wanted.emit(ModelsTab.DISCOVER)), STRETCH)
        words = tr("Downloads go on while you chat, and resume where they stopped after a restart.")
        self._nothing = frame(
            column(label(tr("Nothing is being downloaded"), "heading"), label(words, "muted", wrap=True), find)
        )
        self.setLayout(column(scrolling(column(self._nothing, self._column, STRETCH, gap=0), 820)))
        downloads.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        items = self._downloads.items
        for gone in map(self.rows.pop, self.rows.keys() - items.keys()):
            gone.hide()
            gone.deleteLater()
        for name, item in items.items():
            if name not in self.rows:
                self.rows[name] = DownloadRow(item, self._downloads, self._make_token_field, self._navigator)
                self._column.addWidget(self.rows[name])
            self.rows[name].show_item(item)
        self._nothing.setVisible(not items)
