"""By the message box: the buttons that open the microphone, and the strip that shows while it is open."""

import math

from PySide6.QtGui import QHideEvent, QTextCursor
from PySide6.QtWidgets import QFrame, QPlainTextEdit

from inglenook.app.voice.words import Words
from inglenook.base.i18n import tr
from inglenook.base.text import utf16_length
from inglenook.ui.voice.state import Mode, VoiceState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Bar, button, grow, icon_button, label, named, row, styled

_QUIETEST_DB = 50  # below full scale, where the meter begins
_NAMES: dict[Mode, tuple[str, str, str]] = {
    "dictating": ("microphone", tr("Dictate"), tr("Stop dictating")),
    "conversing": ("headset", tr("Converse by voice"), tr("End the conversation")),
}


class DictatedText:
    """Words that are not settled are replaced where they stand, whatever the user types around them."""

    def __init__(self, box: QPlainTextEdit) -> None:
        self._box = box
        self._unsettled: QTextCursor | None = None

    @property
    def is_settled(self) -> bool:
        return self._unsettled is None

    def settle(self) -> None:
        self._unsettled = None

    def put(self, words: Words) -> None:
        if not (cursor := self._unsettled):
            cursor = QTextCursor(self._box.document())
            cursor.setPosition(self._box.textCursor().selectionEnd())
        start = cursor.selectionStart()
        before = self._box.document().characterAt(start - 1) if start else " "
        is_joined = before.isspace() or before > "\u2e80" or not words.text  # Chinese and Japanese have no spaces
        text = words.text if is_joined else f" {words.text}"
        if text != cursor.selectedText():
            cursor.setKeepPositionOnInsert(False)
            cursor.insertText(text)
            self._box.ensureCursorVisible()
        cursor.setPosition(start)
        cursor.setPosition(start + utf16_length(text), QTextCursor.MoveMode.KeepAnchor)
        cursor.setKeepPositionOnInsert(True)
        self._unsettled = None if words.is_settled else cursor


class VoiceBar(QFrame):
    """The microphone closes whenever this goes out of sight, as on another page or in a minimised window."""

    def __init__(self, voice: VoiceState, box: QPlainTextEdit) -> None:
        super().__init__()
        self._voice = voice
        self._box = box
        self.dictated = DictatedText(box)
        self.buttons = {
            mode: icon_button(icon, name, lambda mode=mode: self._toggle(mode), 18)  # type: ignore[misc]
            for mode, (icon, name, _) in _NAMES.items()
        }
        self.status = label(wrap=True)
        self._level = Bar(tr("The microphone's level"))
        self._level.setFixedWidth(64)
        self._stop = button(tr("Stop listening"), voice.finish, "quiet")
        styled(self, "note").setLayout(row(self._level, grow(self.status), self._stop, gap=12, pad=(12, 4, 4, 4)))
        self.hide()
        voice.changed.connect(self._refresh)
        voice.ticked.connect(self._show_status)
        voice.heard.connect(self.dictated.put)

    def _toggle(self, mode: Mode) -> None:
        self._box.setFocus()
        self._voice.toggle(mode)

    def hideEvent(self, _: QHideEvent) -> None:
        if not self._voice.is_finishing:
            self._voice.finish()

    def _refresh(self) -> None:
        voice = self._voice
        for mode, (icon, start, stop) in _NAMES.items():
            is_on = voice.mode == mode and not voice.is_finishing
            name = stop if is_on else start
            theme.set_icon(
                named(self.buttons[mode], name, name), icon + "-fill" * is_on, "bad" if is_on else "muted", 18
            )
        if not voice.mode:
            self.dictated.settle()
        self._stop.setEnabled(not voice.is_finishing)
        self.setVisible(bool(voice.mode))
        if voice.mode and not (voice.is_finishing or self.isVisible()):
            voice.finish()

    def _status_text(self) -> str:
        voice = self._voice
        if voice.is_finishing or not voice.listener:
            return tr("The microphone is off. Writing your last words…")
        if not voice.listener.is_open:
            return tr("Opening the microphone…")
        if voice.spoken_text:
            return tr("The microphone is on. Speak to interrupt.")
        if voice.mode == "conversing":
            return voice.listener.advice or tr("The microphone is on. Ask away.")
        return voice.listener.advice or tr("The microphone is on. Your words appear below.")

    def _show_status(self) -> None:
        if listener := self._voice.listener:
            peak = 0 if self._voice.is_finishing else listener.level
            self._level.show_fraction(max(0, 1 + 20 * math.log10(min(1, peak) or 1e-9) / _QUIETEST_DB))
            self.status.setText(self._status_text())
