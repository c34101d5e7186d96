"""The selected branch of the open chat. Only a stretch of it is built, and that grows as the user scrolls."""

import itertools

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QScrollArea, QWidget

from inglenook.app.chat.context_usage import ContextUsage
from inglenook.base.i18n import tr
from inglenook.chats.tree import StoredMessage, Turn
from inglenook.ui.chat.transcript.comparison import ComparisonView
from inglenook.ui.chat.transcript.context import MessageContext
from inglenook.ui.chat.transcript.message import MessageView
from inglenook.ui.chat.transcript.selection import Selection
from inglenook.ui.navigation import Page
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, after_a_pause, column, frame, grow, icon_button, named, row, styled
from inglenook.ui.widgets.theme import PAGE_PAD, READABLE_WIDTH

_STEP_MESSAGES = 8
_STEP_CHARACTERS = 20_000
_NEAR_PIXELS = 200
_ABOVE_COMPARISON = 90  # pixels, for the end of its question
_COMPARISON_WIDTH = 1.6  # times that of a message
# On a CPU, each redraw takes a core from the engine, whose other threads then wait for it.
_ON_CPU_MS = 100
_ON_GPU_MS = 33
_UNTIL_TEXT_MS = 25


class Transcript(QScrollArea):
    def __init__(self, context: MessageContext, runtime: RuntimeState, settings: SettingsState) -> None:
        super().__init__(widgetResizable=True)
        self._context = context
        self._session = session = context.session
        self._runtime = runtime
        self.views: dict[int, MessageView] = {}  # by message, in order
        self.comparison: ComparisonView | None = None  # in place of the last message
        self.selection = Selection(self)
        context.text_views.made.connect(self.selection.watch)
        self._marked: tuple[int, str, int] | None = None  # a message, the text to mark, and which occurrence
        self._marking = after_a_pause(self, 40, self._mark)  # once the message has been laid out
        self._first = 0
        self._end: int | None = None  # None while the stretch reaches the last message
        self._usage: ContextUsage | None = None
        self._anchor: tuple[int, int] | None = None  # a message, and how far below its top the view begins
        self._is_placing = False
        self._holds_comparison = False  # its top stays in view, or else the shorter answer would scroll away
        self._column = column(gap=10)
        self._inner = frame(self._column)
        self._wide = row(STRETCH, STRETCH, gap=0)
        messages = row(STRETCH, grow(self._inner, 1000), STRETCH, gap=0)
        self._page = frame(column(messages, self._wide, STRETCH, gap=10, pad=(PAGE_PAD, 20, PAGE_PAD, 8)))
        self.setWidget(self._page)
        self._page.setAutoFillBackground(False)
        named(self, tr("Transcript")).setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._down = styled(icon_button("arrow-down", tr("Go to the newest message"), self.follow), "float")
        self._down.setParent(self)
        self._down.hide()
        self._extending = after_a_pause(self, 0, self._extend)
        self._polling = QTimer(self)
        self._polling.timeout.connect(self.poll)
        self.verticalScrollBar().rangeChanged.connect(self._place)
        self.verticalScrollBar().valueChanged.connect(self._scrolled)
        session.opened.connect(self._start_afresh)
        session.changed.connect(self._build)
        context.voice.ticked.connect(self._show_voice)
        settings.look_changed.connect(self._rebuild)
        theme.program().focusChanged.connect(self._show_focus)
        self._rebuild()

    def _show_focus(self, _: QWidget | None, new: QWidget | None) -> None:
        """Qt scrolls to a button only if Tab has come from within the transcript."""
        if isinstance(new, QAbstractButton) and self._page.isAncestorOf(new):
            self.ensureWidgetVisible(new, 0, 20)

    def _step_from(self, at: int, direction: int) -> int:
        turns = self._session.turns
        characters = 0
        for _ in range(_STEP_MESSAGES):
            if characters > _STEP_CHARACTERS or not 0 <= at + direction <= len(turns):
                break
            characters += len(turns[min(at, at + direction)].message.text)
            at += direction
        return at

    def _start_afresh(self) -> None:
        self._first = self._step_from(len(self._session.turns), -1)
        self._end = self._anchor = None

    def _rebuild(self) -> None:
        self._inner.setMaximumWidth(round(READABLE_WIDTH * max(1, theme.text_scale())))
        self._drop(set(self.views))
        self._show_comparison(None)
        self._build()

    def _discard(self, view: QWidget) -> None:
        if view.isAncestorOf(QApplication.focusWidget() or self):
            self._context.navigator.page_wanted.emit(Page.CHAT)
        view.hide()
        view.setParent(self)  # which takes it out of its layout
        view.deleteLater()

    def _drop(self, ids: set[int]) -> None:
        for view in map(self.views.pop, ids):
            self._discard(view)

    def _show_comparison(self, turn: Turn | None) -> None:
        """It lies below the column of messages, so that it can be wider."""
        if self.comparison and list(self.comparison.cards) != [one.id for one in (turn.compared if turn else ())]:
            self._discard(self.comparison)
            self.comparison = None
        if turn:
            if not self.comparison:
                self.comparison = ComparisonView(turn, self._context)
                self.comparison.setMaximumWidth(round(self._inner.maximumWidth() * _COMPARISON_WIDTH))
                self._wide.insertWidget(1, self.comparison, 1000)
                self._holds_comparison = True
            self.comparison.show_turn(turn)

    def _build(self) -> None:
        session = self._session
        turns = self._session.turns
        if self._first >= len(turns) or (not self._anchor and len(turns) - self._first > 5 * _STEP_MESSAGES):
            self._start_afresh()
        shown = turns[self._first : self._end]
        is_compared = bool(shown and shown[-1] is turns[-1] and shown[-1].compared)
        self._show_comparison(shown.pop() if is_compared else None)
        live = session.live_message_ids
        self._drop(self.views.keys() - {turn.message.id for turn in shown})
        views = {}
        for place, turn in enumerate(shown):
            message = turn.message
            if not (view := self.views.get(message.id)):
                view = MessageView(message, self._context)
                self._column.insertWidget(place, view)
            view.show_turn(turn, is_live=message.id in live, is_last=turn is turns[-1])
            view.show()
            if message.id in self._context.edits and not view.editor:
                view.edit()
            views[message.id] = view
        self.views = views
        self._show_what_is_read()
        # Qt would put new buttons last in the window. This way, Shift+Tab from the composer finds the newest.
        holders = [*views.values(), *filter(None, [self.comparison])]
        buttons = (one for holder in holders for one in holder.findChildren(QAbstractButton))
        for before, after in itertools.pairwise([self._down, *buttons]):
            self.setTabOrder(before, after)
        self._place()
        self.poll()

    def _all_views(self) -> dict[int, MessageView]:
        cards = self.comparison.cards if self.comparison else {}
        return self.views | {message_id: card.view for message_id, card in cards.items()}

    def poll(self) -> None:
        messages = [(reply.message, reply.progress) for reply in self._session.replies]
        if not messages:
            self._polling.stop()
            return
        cards = self.comparison.cards if self.comparison else {}
        for message, progress in messages if self.isVisible() else ():
            if view := cards.get(message.id) or self.views.get(message.id):
                view.show_message(message, progress)
        wanted = max(self._poll_interval_ms(message) for message, _ in messages)
        if not self._polling.isActive() or self._polling.interval() != wanted:
            self._polling.start(wanted)

    def _poll_interval_ms(self, reply: StoredMessage) -> int:
        if not reply.parts:
            return _UNTIL_TEXT_MS
        instance = self._runtime.instance_named(reply.model)
        return _ON_CPU_MS if instance and instance.plan.devices[0].layers else _ON_GPU_MS

    def show_usage(self, usage: ContextUsage | None) -> None:
        self._usage = usage
        self._show_what_is_read()

    def _show_voice(self) -> None:
        for view in self._all_views().values():
            view.show_voice()

    def _show_what_is_read(self) -> None:
        """Until the model has been asked, the divider stands at the latest summary."""
        summarised = [turn.message.id for turn in self._session.turns if turn.message.summary]
        usage = self._usage
        divided = usage.summary_id if usage else next(reversed(summarised), None)
        for message_id, view in self.views.items():
            view.show_reading(is_unseen=bool(usage and message_id in usage.unseen), ends_summary=message_id == divided)

    def _top_of(self, view: QWidget) -> int:
        return view.mapTo(self._page, QPoint()).y()

    def _place(self) -> None:
        """Keep the bottom in view, or else whatever the user has scrolled to."""
        bar = self.verticalScrollBar()
        self._is_placing = True
        if not self._anchor:
            held = self.comparison if self._holds_comparison else None
            bar.setValue(self._top_of(held) - _ABOVE_COMPARISON if held else bar.maximum())
        elif view := self._all_views().get(self._anchor[0]):
            bar.setValue(self._top_of(view) + self._anchor[1])
        self._is_placing = False
        bar.setEnabled(bar.maximum() > 0)  # its room stays, so that no text moves when it appears
        self._down.setVisible(bar.value() < bar.maximum() or self._end is not None)
        if self._first or self._end is not None:
            self._extending.start(30)

    def _scrolled(self, value: int) -> None:
        if not self._is_placing:
            self._holds_comparison = False
            at_end = self._end is None and value >= self.verticalScrollBar().maximum() - 4
            seen = (
                (one, value - self._top_of(view))
                for one, view in self._all_views().items()
                if self._top_of(view) + view.height() > value
            )
            self._anchor = None if at_end else next(seen, None)
            self._place()

    def _extend(self) -> None:
        bar = self.verticalScrollBar()
        if not self.isVisible():
            return
        if self._first and bar.value() < _NEAR_PIXELS:
            self._first = self._step_from(self._first, -1)
        elif self._end is not None and bar.value() > bar.maximum() - _NEAR_PIXELS:
            end = self._step_from(self._end, 1)
            self._end = end if end < len(self._session.turns) else None
        else:
            return
        self._build()

    def follow(self) -> None:
        self.unmark()
        self._holds_comparison = False
        if self._end is not None:
            self._start_afresh()
        self._anchor = None
        self._build()

    def turn_page(self, direction: int) -> None:
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + direction * (bar.pageStep() - 60))

    def reveal(self, message_id: int, wanted: str = "", occurrence: int = 0) -> None:
        turns = self._session.turns
        at = next((number for number, turn in enumerate(turns) if turn.message.id == message_id), None)
        if at is None:
            return
        self._anchor = message_id, -20
        if message_id not in self._all_views():
            end = self._step_from(at, 1)
            self._first = max(0, at - 2)
            self._end = end if end < len(turns) else None
            self._build()
        self.unmark()
        self._marked = message_id, wanted, occurrence
        self._marking.start()

    def _mark(self) -> None:
        if self._marked and (view := self._all_views().get(self._marked[0])):
            top = view.mark(*self._marked[1:])
            self._anchor = self._marked[0], top - self.viewport().height() // 3
            self._place()

    def unmark(self) -> None:
        self._marked = None
        for view in self._all_views().values():
            view.mark("")

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._down.adjustSize()
        self._down.move((self.viewport().width() - self._down.width()) // 2, self.height() - self._down.height() - 10)
