"""Where a message is written: its text, its attachments, and how much of the context it takes."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from inglenook.app.chat.context_usage import ContextUsage, DraftReader
from inglenook.app.voice.words import Words
from inglenook.base.i18n import shown, tr, tr_plural
from inglenook.ui.chat.attachments import Attachments
from inglenook.ui.chat.no_vision_notice import NoVisionNotice
from inglenook.ui.chat.option_pickers import ChatPickers, Pickers
from inglenook.ui.chat.thinking_switch import ThinkingSwitch
from inglenook.ui.chat.thumbnails import Thumbnails
from inglenook.ui.chat.typing_box import TypingBox
from inglenook.ui.chat.waiting_note import WaitingNote
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.voice.bar import VoiceBar
from inglenook.ui.voice.state import VoiceState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    Elided,
    after_a_pause,
    button,
    column,
    frame,
    grow,
    icon_button,
    label,
    named,
    row,
    show_text,
    styled,
)

_SETTLED_MS = 400
_COUNT_TIP = tr("How much of the model's context this chat takes. A token is about three quarters of a word.")


def _count_text(usage: ContextUsage) -> str:
    if usage.is_exact:
        return tr_plural("{used} of {count} token", "{used} of {count} tokens", usage.context, used=usage.tokens)
    return tr_plural(
        "About {used} of {count} token", "About {used} of {count} tokens", usage.context, used=usage.tokens
    )


def _warning_text(usage: ContextUsage) -> str:
    if usage.overflows:
        return tr_plural(
            "This message does not fit: it needs {count} token, and the model can keep {context} in mind.",
            "This message does not fit: it needs {count} tokens, and the model can keep {context} in mind.",
            usage.tokens,
            context=usage.context,
        )
    return tr_plural(
        "The chat is longer than the model can keep in mind, so {count} early message will be left out.",
        "The chat is longer than the model can keep in mind, so {count} early messages will be left out.",
        len(usage.unseen),
    )


class Composer(QWidget):
    sent = Signal()
    measured = Signal(object)  # a ContextUsage, or None
    context_counted = Signal(int)

    def __init__(
        self,
        session: ChatSession,
        draft_reader: DraftReader,
        library: LibraryState,
        runtime: RuntimeState,
        settings: SettingsState,
        jobs: Jobs,
        attachments: Attachments,
        no_vision_notice: NoVisionNotice,
        thumbnails: Thumbnails,
        pickers: Pickers,
        voice: VoiceState,
    ) -> None:
        super().__init__()
        self._session = session
        self._draft_reader = draft_reader
        self._library = library
        self._runtime = runtime
        self._settings = settings
        self._jobs = jobs
        self._thumbnails = thumbnails
        self.voice = voice
        self.attachments = attachments
        self.no_vision_notice = no_vision_notice
        self.usage: ContextUsage | None = None
        self._is_showing = False
        self._offers_stop = False
        self.box = TypingBox(tr("Message"), attachments.take)
        self.box.setPlaceholderText(shown(tr("Write a message")))
        self.send_button = styled(icon_button("arrow-up-bold", tr("Send"), self._send_or_stop), "send")
        theme.set_icon(self.send_button, "arrow-up-bold", "white")
        self.count = named(Elided(role="small"), "", _COUNT_TIP)
        self.problem = label(role="bad", wrap=True)
        self.count.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.warning = label(wrap=True)
        self.larger = button(tr("Use a larger context"), self._enlarge)
        self._note = frame(row(grow(self.warning), self.larger, pad=(12, 6, 6, 6)), "note")
        clip = icon_button("paperclip", tr("Attach files"), attachments.choose_files, 18)
        self.pickers = ChatPickers(session, pickers, after=clip)
        self._address = ""
        self._page = button(tr("Attach the page"), self._attach_page, "quiet", "globe")
        named(
            self._page, tr("Attach the page"), tr("Fetch the address that you pasted, so that the model can read it.")
        )
        self._page.hide()
        self._waiting = WaitingNote(session)
        held_text = label(tr("Sent once the file has been read."), "muted", wrap=True)
        self._held = frame(
            row(grow(held_text), button(tr("Take back"), self._take_back, "quiet"), pad=(12, 4, 4, 4)), "chip"
        )
        self._is_held = False  # the draft was sent, and waits for its files
        self.thinking = ThinkingSwitch(session, library, runtime, settings)
        self.voice_bar = VoiceBar(voice, self.box)
        options = clip, self.pickers, self.thinking, self._page
        buttons = row(*options, grow(self.count), *self.voice_bar.buttons.values(), 4, self.send_button, gap=4)
        inside = frame(column(attachments, self.box, buttons, gap=4, pad=(12, 10, 8, 8)), "composer")
        notes = no_vision_notice, self._note, self.problem, self._waiting, self._held
        self.setLayout(column(*notes, self.voice_bar, inside, gap=6))
        # In a later turn of the event loop, since removing a recording changes the draft before it says so.
        self._releasing = after_a_pause(self, 0, self._send_if_read)
        self._counting = after_a_pause(self, _SETTLED_MS, self._measure)
        self.box.textChanged.connect(self._typed)
        attachments.complained.connect(self.complain)
        attachments.reading_changed.connect(self._refresh)
        attachments.address_pasted.connect(self._offer_page)
        self.box.textChanged.connect(
            lambda: self._page.setVisible(bool(self._address) and self._address in self.box.typed)
        )
        attachments.removed.connect(self.box.setFocus)
        for change in (attachments.removed, attachments.given_up, self.box.textChanged):
            change.connect(self._take_back)
        self.box.submitted.connect(self.send)
        voice.heard.connect(self._heard)
        for signal in (session.opened, session.draft_returned):
            signal.connect(self._show_draft)
        for signal in (session.changed, session.typed, runtime.changed, library.changed, settings.changed):
            signal.connect(self._refresh)
        self._show_draft()

    def _show_draft(self) -> None:
        self._is_showing = True
        self.box.put(self._session.chat.draft.text)
        self._is_showing = False
        self._take_back()
        self.complain("")
        self._take_usage(None)
        self._refresh()

    def _typed(self) -> None:
        if not self._is_showing:
            self._session.set_draft(replace(self._session.chat.draft, text=self.box.typed))

    def _offer_page(self, address: str) -> None:
        """Nothing is fetched until the user asks."""
        self._address = address

    def _attach_page(self) -> None:
        self.attachments.take_page(self._address)
        self._address = ""
        self._page.hide()
        self.box.setFocus()

    def complain(self, text: str) -> None:
        show_text(self.problem, text)
        if text:
            self._take_back()  # a message does not go without the file that it is about

    def _heard(self, words: Words) -> None:
        """The model reads ahead without the pause that typing gets, since a turn may end at any moment."""
        if not words.ends_turn:
            self._measure()
        elif self._session.chat.draft.text.strip():
            self._session.stop()
            self._send_draft()

    def send(self) -> None:
        if self.voice.mode == "dictating":
            self.voice.finish(self.send)
        elif self.voice_bar.dictated.is_settled:  # otherwise the end of the spoken turn sends it
            self._send_draft()

    @property
    def _has_unread_files(self) -> bool:
        files = self._session.chat.draft.attachments
        return bool(self.attachments.reading) or any(file.is_untranscribed for file in files)

    def _take_back(self) -> None:
        self._is_held = False
        self._held.hide()

    def _send_if_read(self) -> None:
        if self._is_held and not self._has_unread_files:
            self._take_back()
            self._send_draft()

    def _send_draft(self) -> None:
        if self._has_unread_files:
            self.complain("")
            self._is_held = True
            self._held.show()
        elif not self._session.model:
            self.complain(tr("There is no model to answer yet. Get one on the Models page. Your message is kept."))
        elif self._session.send():
            self._show_draft()
            self.sent.emit()

    def _send_or_stop(self) -> None:
        if self._session.is_busy:
            self._session.stop()
            self.voice.stop_reading()
        else:
            self.send()
        self.box.setFocus()

    def _refresh(self) -> None:
        session = self._session
        draft = self._session.chat.draft
        if self._offers_stop != session.is_busy:
            self._offers_stop = session.is_busy
            name, icon = (tr("Stop"), "stop-fill") if self._offers_stop else (tr("Send"), "arrow-up-bold")
            theme.set_icon(named(self.send_button, name, name), icon, "white")
        self._waiting.refresh()
        if self._is_held:
            self._releasing.start()
        self.send_button.setEnabled(not session.is_stopping if session.is_busy else draft.can_be_sent)
        self.attachments.show_draft(self.usage)
        self._show_count()
        self._counting.start()

    def _show_count(self) -> None:
        usage = self.usage
        counted = _count_text(usage) if usage and not self._session.is_busy else ""
        if self._session.is_stopping:
            counted = tr("Stopping…")
        self.count.setText(tr("Reading the file…") if self.attachments.reading else counted)

    def _measure(self) -> None:
        session = self._session
        model = session.model
        chat = session.instructed_chat
        history = [turn.message for turn in session.turns]
        if not (self._runtime.instance_named(model) or self._library.remote_named(model)):
            self._thumbnails.take_counts({})
            self._take_usage(None)
        elif not session.is_busy:
            self._jobs.run(
                self,
                partial(self._draft_reader.read, model, chat, history, temporary=session.is_temporary),
                self._take_usage,
                failed=lambda _: self._take_usage(None),  # Send will name the cause
                lane="tokens",
                replaces="usage",
            )

    def _take_usage(self, usage: ContextUsage | None) -> None:
        self._jobs.cancel(self, "usage")
        self.usage = usage
        self._note.setVisible(bool(usage and (usage.overflows or usage.unseen)))
        if usage:
            self._thumbnails.take_counts(usage.image_tokens)
            self.warning.setText(_warning_text(usage))
            self.larger.setText(
                tr_plural("Make room for {count} token", "Make room for {count} tokens", usage.larger_context)
            )
            self.larger.setVisible(bool(usage.larger_context))
        self.attachments.show_draft(usage)
        self._show_count()
        self.measured.emit(usage)
        # The status bar's meter is that of a loaded model, whose tokens are the only exact ones.
        self.context_counted.emit(usage.tokens if usage and usage.is_exact else 0)

    def _enlarge(self) -> None:
        if self.usage and (instance := self._runtime.instance_named(self._session.model)):
            stored = self._settings.of_model(instance.model.name)
            self._runtime.load(instance.model, replace(stored, context=self.usage.larger_context))
        self.box.setFocus()
