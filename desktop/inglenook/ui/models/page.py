"""The Models page: Discover, Downloads and Library."""

from collections.abc import Callable

from PySide6.QtWidgets import QStackedWidget, QWidget

from inglenook.ui.models.discover.model_page import ModelPage
from inglenook.ui.models.discover.tab import Discover
from inglenook.ui.models.downloads import DownloadList
from inglenook.ui.models.library import Library
from inglenook.ui.navigation import ModelsTab
from inglenook.ui.widgets.controls import STRETCH, Tabs, column, frame, grow, row

_TABS = tuple(ModelsTab)


class ModelsPage(QWidget):
    def __init__(
        self,
        discover: Discover,
        download_list: DownloadList,
        library_tab: Library,
        make_model_page: Callable[[str, Callable[[], object]], ModelPage],
    ) -> None:
        super().__init__()
        self.discover = discover
        self.downloads = download_list
        self.library = library_tab
        self._make_model_page = make_model_page
        self._stack = QStackedWidget()
        self.model_page: ModelPage | None = None
        self.tabs = Tabs(_TABS, lambda at: self._show(self._stack.widget(at)))
        self.tabs.buttons[0].clicked.connect(lambda: self._show(self.discover))
        for part in (self.discover, self.downloads, self.library):
            self._stack.addWidget(part)
        self.setLayout(column(frame(row(self.tabs, STRETCH, pad=(16, 9, 16, 9)), "bar"), grow(self._stack), gap=0))
        self.setFocusProxy(self.discover)

    def _show(self, part: QWidget | None) -> None:
        assert part
        self._stack.setCurrentWidget(part)
        self.setFocusProxy(part)

    def show_tab(self, tab: ModelsTab) -> None:
        self.tabs.buttons[_TABS.index(tab)].setChecked(True)
        self._show(self._stack.widget(_TABS.index(tab)))
        self.setFocus()

    def search(self, words: str) -> None:
        self.discover.search.setText(words)
        self.show_tab(ModelsTab.DISCOVER)

    def suggest_for(self, use: str) -> None:
        self.search("")
        self.discover.show_use(use)

    def show_repo(self, name: str) -> None:
        if self.model_page:
            self.model_page.stop()
            self.model_page.deleteLater()
        self.tabs.buttons[0].setChecked(True)
        self.model_page = self._make_model_page(name, lambda: self.show_tab(ModelsTab.DISCOVER))
        self._stack.addWidget(self.model_page)
        self._show(self.model_page)
        self.setFocus()
