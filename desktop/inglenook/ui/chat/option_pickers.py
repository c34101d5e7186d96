"""The place for buttons that choose a chat's documents and tools."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.widgets.controls import empty, row

Names = tuple[str, ...]
PickerFactory = Callable[[Callable[[], Names], Callable[[Names], None]], QWidget]  # given a getter and a setter
Pickers = Mapping[str, PickerFactory]  # by the field that each sets, in both ChatOptions and Project


class ChatPickers(QWidget):
    """A button reads its names when it is made, so it is made again whenever something else changes them."""

    def __init__(self, session: ChatSession, pickers: Pickers, *, after: QWidget) -> None:
        """Tab reaches them `after` that widget."""
        super().__init__()
        self._after = after
        self._session = session
        self._pickers = pickers
        self._shown: dict[str, Names] = {}
        self._row = row(gap=2)
        self.setLayout(self._row)
        for signal in (session.changed, session.typed):
            signal.connect(self._follow)
        self._follow()

    def _get(self, option: str) -> Names:
        return tuple(getattr(self._session.chat.options, option))

    def _set(self, option: str, names: Names) -> None:
        self._shown[option] = tuple(names)
        change: dict[str, Any] = {option: tuple(names)}
        self._session.set_options(replace(self._session.chat.options, **change))

    def _follow(self) -> None:
        now = {option: self._get(option) for option in self._pickers}
        if now == self._shown:
            return
        self._shown = now
        empty(self._row)
        before = self._after
        for option, make in self._pickers.items():
            made = make(partial(self._get, option), partial(self._set, option))
            self._row.addWidget(made)
            if before.window() is made.window():
                self.setTabOrder(before, made)
            before = made
