"""An idle model gives a card's memory back when a game or another program needs it."""

from collections.abc import Callable

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime.instance import Instance
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.i18n import tr
from inglenook.base.units import MIB
from inglenook.hardware.devices import CPU

IDLE_S = 10
# A plan leaves at least twice this much free, so a card that has less is being filled by somebody else.
_NEARLY_FULL_BYTES = 192 * MIB
_TAKEN_BYTES = 128 * MIB


class CardWatcher:
    def __init__(self, scheduler: Scheduler, computer: Computer, notify: Callable[[str], None]) -> None:
        self._scheduler = scheduler
        self._computer = computer
        self._notify = notify
        self._held: list[tuple[Instance, dict[str, int]]] = []
        self._most_free_bytes: dict[str, int] = {}  # on each card, since our own memory last changed

    def look(self) -> None:
        """Call it every few seconds. The chats' caches are saved, and the next message loads the model again."""
        held = [(one, dict(one.held_bytes)) for one in self._scheduler.instances]
        cards = {device for _, sizes in held for device in sizes if device != CPU and not device.startswith("RPC")}
        if sorted(held, key=lambda one: id(one[0])) != self._held:
            self._held = sorted(held, key=lambda one: id(one[0]))
            self._most_free_bytes = {}
        if not cards or not self._scheduler.idle_s:
            return
        free = {card: size for card, size in self._computer.free_on_cards().items() if card in cards}
        self._most_free_bytes = {card: max(size, self._most_free_bytes.get(card, 0)) for card, size in free.items()}
        # A load that the user forced may have filled the card by itself.
        wanted = {
            card
            for card, size in free.items()
            if size < min(_NEARLY_FULL_BYTES, self._most_free_bytes[card] - _TAKEN_BYTES)
        }
        in_the_way = [instance for instance, sizes in held if wanted & sizes.keys()]
        is_idle = self._scheduler.idle_s >= IDLE_S and not self._scheduler.busy
        if in_the_way and is_idle and self._scheduler.unload_if_idle(in_the_way):
            self._notify(
                tr("Another program needs the GPU, so the model was unloaded. Your next message loads it again.")
            )
