"""Publish and subscribe, by which lower layers reach a front end that they cannot import."""

from collections.abc import Callable


class Topic[T]:
    """One kind of event. Listeners run on the publisher's thread, so they must be quick."""

    def __init__(self) -> None:
        self._listeners: tuple[Callable[[T], None], ...] = ()

    def subscribe(self, listener: Callable[[T], None]) -> None:
        self._listeners += (listener,)

    def unsubscribe(self, listener: Callable[[T], None]) -> None:
        self._listeners = tuple(other for other in self._listeners if other != listener)

    def publish(self, event: T) -> None:
        for listener in self._listeners:
            listener(event)
