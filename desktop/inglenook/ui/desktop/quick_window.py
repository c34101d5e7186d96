"""The small window for a quick question. Each question is a chat like any other, so none is lost."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QCursor, QGuiApplication, QHideEvent
from PySide6.QtWidgets import QWidget

from inglenook.app.chat.quick_actions import LANGUAGES, OTHER_ACTIONS, QuickAction, translation
from inglenook.base.i18n import dotted, shown, tr
from inglenook.base.language import window_language
from inglenook.ui.chat.composer import Composer
from inglenook.ui.chat.transcript.view import Transcript
from inglenook.ui.notices import Notices
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.text.copying import copy_markdown
from inglenook.ui.widgets import shortcuts, theme
from inglenook.ui.widgets.controls import (
    Action,
    Choice,
    Elided,
    button,
    column,
    frame,
    grow,
    label,
    named,
    row,
    show_text,
)
from inglenook.ui.widgets.flow import FlowLayout

_WIDTH = 680
_GAP = 6
_PAD = 12
_ANSWER_HEIGHT = 520


class QuickWindow(QWidget):
    chat_wanted = Signal(int)  # its chat's id, for the main window to go on with
    put_away = Signal()

    def __init__(
        self,
        session: ChatSession,
        library: LibraryState,
        settings: SettingsState,
        transcript: Transcript,
        composer: Composer,
    ) -> None:
        super().__init__(None, Qt.WindowType.Window | Qt.WindowType.WindowStaysOnTopHint)
        self.session = session
        self.transcript = transcript
        self.composer = composer
        self._library = library
        self._settings = settings
        self._has_grown = False
        self.setWindowTitle(shown(tr("Quick question")))
        paste = shortcuts.key_text("Ctrl+V")
        composer.box.setPlaceholderText(shown(tr("Ask, or paste text or a picture with {keys}", keys=paste)))
        self._into = Choice(tr("Translate into"), LANGUAGES, lambda code: settings.set(translate_into=code))
        self._model = Elided(role="small")
        self._remote = label(role="warning", wrap=True)
        acts: list[Action] = [self._translate, *(partial(self.act, action) for action in OTHER_ACTIONS)]
        titles = [translation("en").title, *(action.title for action in OTHER_ACTIONS)]
        table = [(title, f"Ctrl+{at}", act) for at, (title, act) in enumerate(zip(titles, acts, strict=True), 1)]
        first, *others = (self._button(*one) for one in table)
        actions = FlowLayout(gap=_GAP)
        for control in (controls := (first, self._into, *others)):
            actions.addWidget(control)
        self._actions = frame(actions)
        self._actions_width = sum(one.sizeHint().width() + _GAP for one in controls) + 2 * _PAD  # in one row
        afterwards = [
            (tr("Copy the reply"), "Ctrl+Shift+C", self._copy),
            (tr("New question"), "Ctrl+N", self._start_afresh),
            (tr("Go on as a chat"), "Ctrl+G", self._hand_over),
        ]
        self._afterwards = frame(row(*(self._button(*one) for one in afterwards), gap=_GAP))
        below = column(self._remote, composer, self._actions, row(grow(self._model), self._afterwards), pad=_PAD)
        self.setLayout(column(grow(transcript), below, gap=0))
        self.notices = Notices(self)
        shortcuts.bind(self, [*table, *afterwards, (tr("Stop, or close"), "Escape", self._escape)])
        composer.sent.connect(transcript.follow)
        composer.box.paged.connect(transcript.turn_page)
        for signal in (session.changed, library.changed, settings.changed):
            signal.connect(self._refresh)
        self._refresh()

    @staticmethod
    def _button(title: str, keys: str, act: Action) -> QWidget:
        return named(button(title, act), title, shortcuts.key_text(keys))

    def summon(self) -> None:
        """Once it has been put away, it comes back empty, unless a reply or the user was still writing."""
        if self.isHidden():
            if self.session.turns and not (self.session.is_busy or self.session.chat.draft.can_be_sent):
                self.session.new()
            elif self.session.is_blank:
                self.session.set_model(self._settings.current.last_model)
            room = (QGuiApplication.screenAt(QCursor.pos()) or self.screen()).availableGeometry()
            self.move(room.center().x() - self.width() // 2, room.top() + max(0, room.height() - _ANSWER_HEIGHT) // 3)
        self.showNormal()
        self.raise_()
        self.activateWindow()
        self.composer.box.setFocus()

    def _translate(self) -> None:
        self.act(translation(self._into.value))

    def act(self, action: QuickAction) -> None:
        """It acts on what is typed or attached, or else on the clipboard."""
        composer = self.composer
        if self.session.turns and not (self.session.is_busy or self.session.chat.draft.can_be_sent):
            self.session.new()
        if not self.session.chat.draft.can_be_sent:
            composer.box.paste()
        if not (self.session.chat.draft.can_be_sent or composer.attachments.reading):
            composer.complain(tr("Type or copy some text first."))
            return
        composer.box.put(action.message(composer.box.typed, window_language()))
        self.session.set_options(replace(self.session.chat.options, thinking=False))
        composer.send()
        composer.box.setFocus()

    def _copy(self) -> None:
        if self.session.turns:
            copy_markdown(self.session.turns[-1].message.text)

    def _start_afresh(self) -> None:
        self.session.new()
        self.composer.box.setFocus()

    def _hand_over(self) -> None:
        if chat_id := self.session.chat.id:
            self.session.take_back_waiting()
            self.session.new()
            self.hide()
            self.chat_wanted.emit(chat_id)

    def _escape(self) -> None:
        if self.session.is_busy:
            self.session.stop()
        else:
            self.close()

    def closeEvent(self, _: QCloseEvent) -> None:
        self.put_away.emit()

    def hideEvent(self, _: QHideEvent) -> None:
        self.composer.voice.fall_silent()
        self.session.save()

    def _refresh(self) -> None:
        has_turns = bool(self.session.turns)
        language = window_language()
        wanted = self._settings.current.translate_into or (language.locale if language else "")
        self._into.select(wanted if wanted in LANGUAGES else "en")
        remote = self._library.remote_named(self.session.model)
        show_text(self._remote, remote.warning if remote else "")
        first, last = (shortcuts.key_text(f"Ctrl+{number}") for number in (1, 1 + len(OTHER_ACTIONS)))
        hint = tr("{first} to {last} act on your text, or on the clipboard", first=first, last=last)
        model = self._library.title_of(self.session.model) if self.session.model else ""
        self._model.setText(dotted(model, "" if has_turns else hint))
        self.transcript.setVisible(has_turns)
        self._afterwards.setVisible(has_turns)
        self._actions.setVisible(not has_turns)
        if has_turns != self._has_grown or self.isHidden():
            self._has_grown = has_turns
            width = max(theme.scaled(_WIDTH), self._actions_width)
            layout = self.layout()
            assert layout
            layout.activate()
            size = QSize(width, theme.scaled(_ANSWER_HEIGHT) if has_turns else self.heightForWidth(width))
            self.resize(size.boundedTo(self.screen().availableSize()))
