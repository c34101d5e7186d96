"""The Chat page: the list of chats, the model on top, the transcript and the composer."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from inglenook.base.i18n import joined, tr
from inglenook.chats.tree import StoredMessage, Turn
from inglenook.ui.chat.composer import Composer
from inglenook.ui.chat.header import Header
from inglenook.ui.chat.model_switcher import ModelSwitcher
from inglenook.ui.chat.sidebar.panel import ChatList
from inglenook.ui.chat.sides import Sides
from inglenook.ui.chat.transcript.find import FindBar
from inglenook.ui.chat.transcript.view import Transcript
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.text.copying import copy_markdown
from inglenook.ui.widgets import shortcuts, theme
from inglenook.ui.widgets.controls import STRETCH, Elided, column, frame, grow, label, row, show_text
from inglenook.ui.widgets.theme import PAGE_PAD, READABLE_WIDTH

if TYPE_CHECKING:
    from inglenook.ui.chat.settings.drawer import SettingsDrawer
    from inglenook.ui.chat.welcome import Welcome


class ChatPage(QWidget):
    context_counted = Signal(int)

    def __init__(
        self,
        session: ChatSession,
        library: LibraryState,
        settings: SettingsState,
        chat_list: ChatList,
        switcher: ModelSwitcher,
        transcript: Transcript,
        finder: FindBar,
        composer: Composer,
        *,
        make_welcome: Callable[[], "Welcome"],
        make_drawer: Callable[[], "SettingsDrawer"],
    ) -> None:
        super().__init__()
        self._library = library
        self._make_welcome = make_welcome
        self._make_drawer = make_drawer
        self.session = session
        self.chats = chat_list
        self.switcher = switcher
        self.transcript = transcript
        self.finder = finder
        self.composer = composer
        self.welcome: Welcome | None = None
        self.drawer: SettingsDrawer | None = None
        self.header = Header(
            session,
            switcher,
            toggle_list=self.toggle_list,
            find=finder.begin,
            toggle_drawer=self.toggle_drawer,
            entries=chat_list.open_chat_entries,
        )
        self.remote = Elided(role="warning")
        self._hint = label(role="muted", wrap=True)
        greeting = label(tr("What is on your mind?"), "title", wrap=True)
        for words in (greeting, self._hint):
            words.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._blank = frame(column(STRETCH, greeting, self._hint, STRETCH, pad=(PAGE_PAD, 0, PAGE_PAD, 0)))
        self._middle = QStackedWidget()
        for part in (self._blank, self.transcript):
            self._middle.addWidget(part)
        self._writing = frame(column(self.remote, self.composer, gap=6))
        self._below = frame(
            row(STRETCH, grow(self._writing, 1000), STRETCH, gap=0, pad=(PAGE_PAD - 8, 4, PAGE_PAD + 3, 12))
        )
        chat = frame(column(self.header, switcher.compare_bar, finder, grow(self._middle), self._below, gap=0))
        self.sides = Sides(chat_list, chat, settings)
        self._row = row(grow(self.sides), gap=0)
        self.setLayout(self._row)
        self.chats.picked.connect(self.setFocus)
        self.composer.sent.connect(self.transcript.follow)
        self.composer.measured.connect(self.transcript.show_usage)
        self.composer.box.paged.connect(self.transcript.turn_page)
        session.found.connect(
            lambda found: self.transcript.reveal(found, (self.chats.search.text().split() or [""])[0])
        )
        chat_list.search.textChanged.connect(lambda _: transcript.unmark())
        composer.context_counted.connect(self.context_counted)
        switcher.chosen.connect(self.setFocus)
        for signal in (session.changed, library.changed, settings.look_changed):
            signal.connect(self._refresh)
        self._bind()
        self._refresh()

    def focusInEvent(self, _: QFocusEvent) -> None:
        """With a focus proxy instead, Tab would jump from the rail to the composer, past all that lies between."""
        (self.welcome if self.welcome and self._below.isHidden() else self.composer.box).setFocus()

    def attach(self, dropped: QMimeData) -> None:
        self.composer.attachments.take(dropped)

    def _bind(self) -> None:
        session = self.session
        chats = self.chats
        voice = self.composer.voice
        shortcuts.bind(
            self,
            [
                (tr("Stop, or close Find"), "Escape", self._escape),
                (tr("New chat"), "Ctrl+N", chats.new),
                (tr("New chat in this project"), "Ctrl+T", self._new_beside),
                (tr("New temporary chat"), "Ctrl+Shift+N", partial(chats.new, temporary=True)),
                (tr("New project"), "Ctrl+Shift+P", chats.new_project),
                (tr("Search all chats"), "Ctrl+K", self._search),
                (tr("Find in this chat"), "Ctrl+F", self.finder.begin),
                (tr("Show or hide the chats"), "Ctrl+B", self.toggle_list),
                (tr("Next chat"), "Ctrl+Tab", partial(chats.step, 1)),
                (tr("Previous chat"), "Ctrl+Shift+Tab|Ctrl+Shift+Backtab", partial(chats.step, -1)),
                (tr("Rename the chat"), "F2", chats.rename),
                (tr("Choose a model"), "Ctrl+M", self.switcher.open_list),
                (tr("Compare two models"), "Ctrl+D", self.switcher.toggle_comparing),
                (tr("Load options"), "Ctrl+L", self.switcher.show_load_options),
                (tr("Chat settings"), "Ctrl+,", self.toggle_drawer),
                (tr("Attach files or images"), "Ctrl+O", self.composer.attachments.choose_files),
                (tr("Dictate"), "Ctrl+Shift+D", partial(voice.toggle, "dictating")),
                (tr("Converse by voice"), "Ctrl+Shift+K", partial(voice.toggle, "conversing")),
                (tr("Read the last reply aloud"), "Ctrl+Shift+L", self._read_reply),
                (tr("Regenerate"), "Ctrl+R", partial(self._last_message, session.regenerate)),
                (tr("Continue a stopped reply"), "Ctrl+Shift+R", self._continue_reply),
                (tr("Answer now, without more thinking"), "Ctrl+.", session.answer_now),
                (tr("Edit your last message"), "Ctrl+E", self._edit_last),
                (tr("Copy the last reply"), "Ctrl+Shift+C", self._copy_reply),
                (tr("Earlier version"), "Ctrl+[", partial(self._step, -1)),
                (tr("Later version"), "Ctrl+]", partial(self._step, 1)),
            ],
        )

    def _last(self, role: str) -> Turn | None:
        return next((turn for turn in reversed(self.session.turns) if turn.message.role == role), None)

    def _escape(self) -> None:
        if self.finder.isVisible():
            self.finder.end()
            return
        if self.chats.search.hasFocus():
            self.chats.search.clear()
        elif (voice := self.composer.voice).reading_id:
            voice.stop_reading()
        elif voice.mode:
            voice.finish()
        else:
            self.transcript.unmark()
            self.session.stop()
        self.setFocus()

    def toggle_list(self) -> None:
        self.sides.show_list(self.chats.isHidden())
        self.setFocus()

    def _search(self) -> None:
        if self.chats.isHidden():
            self.sides.show_list(True)
        self.chats.focus_search()

    def _new_beside(self) -> None:
        self.chats.new(project=self.session.chat.project)

    def _last_message(self, act: Callable[[StoredMessage], object]) -> None:
        if self.session.turns:
            act(self.session.turns[-1].message)

    def _copy_reply(self) -> None:
        if turn := self._last("assistant"):
            copy_markdown(turn.message.text)

    def _read_reply(self) -> None:
        if turn := self._last("assistant"):
            self.composer.voice.toggle_reading(turn.message)

    def _continue_reply(self) -> None:
        if (turn := self._last("assistant")) and turn.message.status != "done" and not self.session.is_busy:
            self.session.continue_reply(turn.message)

    def _edit_last(self) -> None:
        if turn := self._last("user"):
            self.transcript.reveal(turn.message.id)
            self.transcript.views[turn.message.id].edit()

    def _step(self, by: int) -> None:
        """Step the last message that has another version that way."""
        ends = (turn for turn in reversed(self.session.turns) if turn.message.id != turn.versions[0 if by < 0 else -1])
        if turn := next(ends, None):
            self.session.step(turn, by)

    def toggle_drawer(self) -> None:
        opening = not (self.drawer and self.drawer.isVisible())
        if not self.drawer:
            self.drawer = self._make_drawer()
            self._row.addWidget(self.drawer)
        self.drawer.setVisible(opening)
        self.header.drawer_button.setChecked(opening)
        (self.drawer.system if opening else self).setFocus(Qt.FocusReason.OtherFocusReason)

    def _hint_text(self, is_local: bool) -> str:
        session = self.session
        project = session.chat.project
        sentences = [
            tr("This chat belongs to the project “{project}”.", project=project.name) if project else "",
            tr("It is not saved, and is gone when you leave it.") if session.is_temporary else "",
            tr("The model runs on this computer, so your messages stay here.") if is_local else "",
        ]
        return joined("\n", sentences)

    def _refresh(self) -> None:
        session = self.session
        is_first_run = self._library.models is not None and not self._library.chat_titles
        remotes = [one for one in map(self._library.remote_named, (session.model, session.rival)) if one]
        show_text(self.remote, joined(" ", dict.fromkeys(remote.warning for remote in remotes)))
        self._hint.setText(self._hint_text(bool(session.model and not remotes and not session.chat.options.tools)))
        self._writing.setMaximumWidth(round(READABLE_WIDTH * max(1, theme.text_scale())) + 16)
        if is_first_run and not self.welcome:
            self.welcome = self._make_welcome()
            self._middle.addWidget(self.welcome)
        nothing = self.welcome if is_first_run and self.welcome else self._blank
        self._middle.setCurrentWidget(self.transcript if session.turns else nothing)
        was_hidden = self._below.isHidden()
        self._below.setVisible(not (is_first_run and session.is_blank))
        if was_hidden != self._below.isHidden() and self.isVisible():
            self.setFocus()
