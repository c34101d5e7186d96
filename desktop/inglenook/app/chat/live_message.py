"""A reply's message while it is written: its parts and figures so far, and saving them."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace

from inglenook.chats.database import CannotSave
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Status, StoredMessage
from inglenook.conversation.parts import Part, ReasoningPart, TextPart
from inglenook.inference.events import Event, Measured, Stats
from inglenook.inference.part_stream import PartGatherer


def _over_all_requests(before: Stats, latest: Stats) -> Stats:
    """The prompt and the speeds are the latest request's."""
    return replace(
        latest,
        completion_tokens=before.completion_tokens + latest.completion_tokens,
        drafted_tokens=before.drafted_tokens + latest.drafted_tokens,
        accepted_tokens=before.accepted_tokens + latest.accepted_tokens,
        reasoning_s=before.reasoning_s + latest.reasoning_s,
        ttft_s=before.ttft_s or latest.ttft_s,
    )


class LiveMessage:
    """Any thread may read it. Its parts are changed by hand only while no model is writing."""

    def __init__(self, store: ChatStore, stored: StoredMessage, listener: Callable[[Part], None] | None) -> None:
        self._store = store
        self._message = self._saved = stored
        self._gatherer = PartGatherer(stored.parts)
        self._earlier_requests = Stats()
        self.id = stored.id
        self.tell = listener or (lambda _: None)
        self.omitted_messages = 0
        self.stats = Stats()
        self.save_error: CannotSave | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        return self._gatherer.parts

    @property
    def message(self) -> StoredMessage:
        stats = self._message.stats | asdict(self.stats) if self.stats != Stats() else self._message.stats
        return replace(self._message, parts=self.parts, stats=stats)

    def take(self, event: Event) -> None:
        self._gatherer.take(event)
        if isinstance(event, Measured):
            self._take_stats(event.stats)

    def _take_stats(self, stats: Stats) -> None:
        self.stats = _over_all_requests(self._earlier_requests, replace(stats, omitted_messages=self.omitted_messages))

    def end_request(self, stats: Stats) -> None:
        if stats != Stats():  # one that was stopped before it began has none
            self._take_stats(stats)
        self._earlier_requests = self.stats

    def mark(self, name: str) -> None:
        self._message = replace(self._message, stats=self._message.stats | {name: True})

    def end(self, status: Status) -> None:
        self._message = replace(self._message, status=status)
        self.save()

    def save(self) -> None:
        """If the disk is full, the text stays here and the next call tries again."""
        if (message := self.message) == self._saved:
            return
        try:
            self._store.save(message)
        except CannotSave as error:
            self.save_error = error
        else:
            self._saved = message
            self.save_error = None

    def put(self, parts: Iterable[Part]) -> None:
        self._gatherer = PartGatherer(parts)

    def swap(self, old: Part, new: Part) -> None:
        self.put([new if part is old else part for part in self.parts])

    def append(self, *parts: Part) -> None:
        """Add parts that the model did not write."""
        self.put((*self.parts, *parts))
        self.save()
        for part in parts:
            self.tell(part)

    def shorten(self, kind: type[TextPart | ReasoningPart], characters: int) -> None:
        """Take characters off the end of the last part of that kind."""
        self.put(self.parts)  # which joins their deltas, so that each part keeps its identity
        last = [part for part in self.parts if isinstance(part, kind)][-1]
        self.swap(last, kind(last.text[: max(1, len(last.text) - characters)]))
