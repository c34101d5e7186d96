"""Which of the cache's sequences a request gets, and how much of its prompt is there already."""

from collections.abc import Collection

from inglenook.engine.kv.agent_cache import MIN_TOKENS, AgentCache
from inglenook.engine.kv.context import Context
from inglenook.engine.kv.saved_states import Revision, SavedStates
from inglenook.engine.kv.slots import CacheKind, Slot
from inglenook.engine.llama.prefix import shared_length
from inglenook.inference.request import Request

# A shorter match is the template's own opening, and no reason to overwrite a chat's cache.
_WORTH_KEEPING = 0.5


class SlotPool:
    def __init__(
        self, context: Context, kind: CacheKind, states: SavedStates | None, agents: AgentCache | None
    ) -> None:
        self.kind = kind
        params = context.params
        checkpoint_bytes = params.checkpoint_bytes // params.sequences
        self.slots = [Slot(context, number, kind, checkpoint_bytes) for number in range(params.sequences)]
        self._context = context
        self._parked: list[tuple[Slot, bytearray | None]] = []  # the latest used first
        self._states = states
        self._agents = agents
        self._revisions: dict[
            Slot, Revision
        ] = {}  # of its chat, when a slot was last taken for a message that was sent
        # For a slot that has read a draft ahead: how many of its tokens were there before. Only those may be saved.
        self._sent_lengths: dict[Slot, int] = {}

    @property
    def cells(self) -> int:
        return self._context.cells

    def park(self) -> None:
        """Copy every slot's state to RAM, before its context is closed. Until `settle`, the pool has no slots."""
        if self.slots:
            by_use = sorted(self.slots, key=lambda slot: -slot.used_at)
            self._parked = [(slot, slot.copy_state() if slot.tokens else None) for slot in by_use]
            self.slots = []

    def settle(self, context: Context) -> None:
        """Fill a new context. Slots that shared cells get their own, so the last of them may not fit."""
        self._context = context
        for slot, state in self._parked:
            slot.context = context
            if state is not None:
                slot.put_state(state)
        self.slots = sorted((slot for slot, _ in self._parked), key=lambda slot: slot.number)
        self._parked = []

    def forget(self) -> None:
        for slot in self.slots:
            slot.clear()
            slot.unsaved = False

    def _save(self, slot: Slot) -> None:
        """A slot that holds a draft loses it, since the user may never send it."""
        revision = self._revisions.get(slot)
        if self._states and slot.chat and slot.unsaved and revision:
            if slot in self._sent_lengths:
                slot.rewind(slot.reusable(slot.tokens[: self._sent_lengths[slot]]))
            self._states.save(slot, slot.chat, revision)
        slot.unsaved = False

    def save_all(self) -> None:
        """Slots that hold a draft are saved only once they are given up."""
        for slot in self.slots:
            if slot not in self._sent_lengths:
                self._save(slot)

    def close(self) -> None:
        for slot in self.slots:
            self._save(slot)
        if self._agents:
            for slot in sorted(self.slots, key=lambda slot: slot.used_at):
                self._agents.close(slot)

    def prefixes(self, slot: Slot) -> tuple[int, ...]:
        """The lengths at which `keep_prefix` is due, while a slot's prompt is read."""
        return self._agents.prefixes(slot) if self._agents else ()

    def keep_prefix(self, slot: Slot) -> None:
        if self._agents and len(slot.tokens) in self.prefixes(slot):
            self._agents.keep_prefix(slot)

    def holds(self, tokens: list[int]) -> bool:
        return any(shared_length(slot.tokens, tokens) == len(tokens) for slot in self.slots)

    def _choose(self, request: Request, tokens: list[int], idle: list[Slot]) -> Slot:
        spare = [slot for slot in idle if slot.is_aside or not slot.tokens]
        slot = max(spare if request.is_aside and spare else idle, key=lambda slot: slot.reusable(tokens))
        kept = slot.reusable(tokens)
        if request.chat and request.chat == slot.chat:
            return slot
        # A plain cache shares its cells, so a second session of an agent can leave the first one's slot alone.
        spares_agent = slot.kind.is_plain and self._agents and self._agents.would_lose(slot, kept)
        spares_chat = request.is_aside and slot not in spare
        if spares_agent or spares_chat or kept <= _WORTH_KEEPING * len(slot.tokens):
            return min(idle, key=lambda slot: (bool(slot.tokens), not slot.is_aside, bool(slot.chat), slot.used_at))
        return slot

    def _note_what_may_be_saved(self, slot: Slot, request: Request, tokens: list[int]) -> None:
        if request.purpose == "prefill":
            kept = shared_length(slot.tokens, tokens)
            self._sent_lengths[slot] = min(kept, self._sent_lengths.get(slot, kept))
        else:
            self._sent_lengths.pop(slot, None)
            if self._states and request.chat:
                self._revisions[slot] = self._states.revision(request.chat)

    def take(self, request: Request, tokens: list[int], busy: Collection[Slot], prefix: int = 0) -> Slot:
        """Return an idle slot that holds the longest start of `tokens` that need not be computed again.

        The first `prefix` of them are a program's instructions and tools.
        """
        slot = self._choose(request, tokens, [slot for slot in self.slots if slot not in busy])
        if slot.chat != request.chat:
            self._save(slot)
            self._revisions.pop(slot, None)
        slot.chat = request.chat
        slot.is_aside = request.is_aside
        for other in self.slots if request.chat else ():
            if other is not slot and other.chat == request.chat and other not in busy:
                other.chat, other.is_aside = "", True  # the chat has gone on from a summary that was read ahead
        self._note_what_may_be_saved(slot, request, tokens)
        source = max(self.slots, key=lambda other: other.reusable(tokens)) if slot.kind.is_plain else slot
        at_hand = source.reusable(tokens)

        def vacate(cells: int) -> bool:
            if cells > self.cells - max((len(one.tokens) for one in busy), default=0):
                return False
            slot.clear()
            while sum(len(one.tokens) for one in self.slots) + cells > self.cells and self.evict(busy):
                pass
            return True

        if self._agents:
            self._agents.leave(slot, slot.reusable(tokens))
            if prefix >= MIN_TOKENS:
                self._agents.enter(slot, tokens, min(prefix, len(tokens)))
                self._agents.restore(slot, tokens, at_hand, vacate)
        states = self._states if request.reads_chat_cache else None
        found = states and states.find(request.chat, tokens, at_hand, cuts_anywhere=slot.kind.is_plain)
        if states and found and vacate(len(found.note.tokens)):
            states.restore(found, slot)
        if source.reusable(tokens) > slot.reusable(tokens):
            slot.share(source, source.reusable(tokens))
        else:
            slot.rewind(slot.reusable(tokens))
        return slot

    def evict(self, busy: Collection[Slot]) -> bool:
        """Empty the idle slot that was used longest ago. False if there is none."""
        idle = [slot for slot in self.slots if slot.tokens and slot not in busy]
        if idle:
            self._save(slot := min(idle, key=lambda slot: (not slot.is_aside, slot.used_at)))
            if self._agents:
                self._agents.leave(slot, 0)
            slot.clear()
        return bool(idle)
