"""The microphone and the speakers, while they are open."""

import queue
import threading
from collections.abc import Callable
from typing import Self

from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.speech import sound_card
from inglenook.speech.sound import Sound
from inglenook.speech.sound_card import Clip, Opener, Report

_TIMEOUT_S = 120  # macOS may be asking the user whether to allow the microphone


class SoundCard:
    """Any thread may use it. The microphone is open only if there is someone to `hear` it."""

    def __init__(self, opener: Opener, *, plays: bool, hear: Callable[[Report], None] | None = None) -> None:
        self._opener = opener
        self._plays = plays
        self._hear = hear
        self._task = Task()
        self._orders: queue.SimpleQueue[Clip | None] = queue.SimpleQueue()  # None hushes
        self._numbering = threading.Lock()  # guards `_clips`
        self._clips = 0
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="sound", daemon=True)
        self.position = 0.0  # 3.25 is a quarter into clip 3

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._thread.join()

    def close(self) -> None:
        """It does not wait."""
        self._task.cancel()

    def check(self) -> None:
        if self._error:
            raise self._error

    def play(self, sound: Sound) -> int:
        """Queue a clip, and return its number."""
        with self._numbering:
            self._clips += 1
            self._orders.put(Clip(self._clips, sound))
            return self._clips

    def hush(self) -> None:
        self._orders.put(None)

    def _exchange(self, child: Child) -> None:
        orders = [self._orders.get() for _ in range(self._orders.qsize())]
        hushed = max((at + 1 for at, order in enumerate(orders) if order is None), default=0)
        report = child.call(self._task, sound_card.report, list(filter(None, orders[hushed:])), bool(hushed))
        self.position = report.position
        if self._hear:
            self._hear(report)

    def _run(self) -> None:
        try:
            with Child(_TIMEOUT_S, takes_spare=False) as child:
                child.call(self._task, sound_card.open_card, self._opener, bool(self._hear), self._plays)
                while True:
                    self._exchange(child)
        except Cancelled:
            pass
        except ChildFailed as cause:
            self._error = UserError(tr("The sound device has failed ({cause}). Try again.", cause=cause))
        except Exception as error:
            self._error = error
