"""One number for each source of a chat, on all of its branches."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec

from inglenook.conversation.citations import listed_sources, unlisted_numbers
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Passage


def identity_of(passage: Passage) -> tuple[object, ...]:
    return passage.name, passage.path, passage.page, passage.text


class SourceNumbers:
    """Replies that are written side by side share one, from their own threads."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        """A number that several stored passages have, as when each turn counted from 1, is never given again."""
        holders = defaultdict[int, set[tuple[object, ...]]](set)
        for message in messages:
            for number in unlisted_numbers(message):
                holders[number].add(())
            for source in listed_sources(message):
                holders[source.number].add(identity_of(source))
        self._numbers = {
            identity: number for number, (identity, *others) in sorted(holders.items(), reverse=True) if not others
        }
        self._last = max(holders, default=0)
        self._lock = threading.Lock()  # guards `_numbers` and `_last`

    def numbered(self, passage: Passage, avoiding: Collection[int] = ()) -> Passage:
        """Return the passage with its number. If it is new to the chat, it gets none of those in `avoiding`."""
        identity = identity_of(passage)
        with self._lock:
            while identity not in self._numbers:
                self._last += 1
                if self._last not in avoiding:
                    self._numbers[identity] = self._last
            return msgspec.structs.replace(passage, number=self._numbers[identity])
