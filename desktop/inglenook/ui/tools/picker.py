"""The button that chooses the tools of a chat or a project."""

from collections.abc import Callable

from inglenook.base.i18n import shown, tr, tr_plural
from inglenook.base.units import list_text
from inglenook.tools.definitions import SWITCHES
from inglenook.tools.registry import servers_in
from inglenook.ui.navigation import Navigator
from inglenook.ui.tools.state import Selection, ToolsState
from inglenook.ui.widgets.picker_button import PickerButton

Names = tuple[str, ...]


class ToolPicker(PickerButton):
    """It names the servers that a chat or a project uses, and opens the list to choose them from."""

    def __init__(
        self,
        tools: ToolsState,
        navigator: Navigator,
        chosen: Callable[[], Names],
        choose: Callable[[Names], None],
        *,
        is_of_open_chat: bool,
    ) -> None:
        super().__init__(tr("Choose tools"), "wrench")
        self._tools = tools
        self._navigator = navigator
        self._chosen = chosen
        self._choose = choose
        self._is_of_open_chat = is_of_open_chat
        self.clicked.connect(self._open)
        self._refresh()

    def _set(self, choice: Names) -> None:
        self._choose(choice)
        self._refresh()

    def _refresh(self) -> None:
        chosen = [shown(SWITCHES.get(name, name)) for name in servers_in(self._chosen())]
        counted = tr_plural("{count} set of tools", "{count} sets of tools", len(chosen))
        self.show_choice(chosen, counted, tr("The model may use the tools of {servers}.", servers=list_text(chosen)))

    def _open(self) -> None:
        from inglenook.ui.tools.choice_sheet import ChoiceSheet

        ChoiceSheet(self, self._tools, Selection(self._chosen, self._set, self._is_of_open_chat), self._navigator)
