"""Drafting with an MTP, EAGLE-3 or DFlash drafter that comes as a file of its own.

It reads the model's hidden states right after each step, since the next step overwrites them. So it never sees what
came from a saved cache, an image, or a step that was shared with other requests. Its own cache numbers the tokens that
it did see without gaps, and holds a fixed window of them. A drafter that has missed some only guesses worse.
"""

import bisect
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inglenook.base.i18n import tr
from inglenook.engine.decode.drafter import Drafter, Step
from inglenook.engine.decode.rejection import DraftSampling, DraftToken
from inglenook.engine.kv.context import Context
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.bridge import BridgeError
from inglenook.engine.llama.drafter import attached_drafter
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.engine.llama.native import llama
from inglenook.engine.llama.prefix import shared_length
from inglenook.planner.params import DRAFTER_WINDOW, DeviceUse, DrafterParams, LoadParams

log = logging.getLogger(__name__)
_TRIAL_TOKEN = 10


class FileDrafter(Drafter):
    def __init__(self, model: Any, params: DrafterParams, target: Context) -> None:
        super().__init__()
        self._model = model
        self._params = params
        self._target = target
        self.measured: dict[str, DeviceUse] = {}  # its cache and buffers
        self._forget()

    def _forget(self) -> None:
        self._tokens: list[int] = []  # of the reply that it followed last
        self._seen: list[int] = []  # for each position of its cache, the index among those tokens
        self._last: Step | None = None  # None unless it can draft from the end of that step
        self._end = 0
        self._has_failed = False  # on this reply

    @contextmanager
    def attached(self, target: Any, target_params: LoadParams) -> Iterator[None]:
        """Join a new, empty context of the model. A trial draft takes now the memory that a reply would."""
        self._forget()
        with attached_drafter(self._model, self._params, target, target_params) as (context, driver, opening):
            self._context = context
            self._driver = driver
            self._memory = llama.llama_get_memory(context)
            self.max_tokens = driver.max_tokens
            self.measured = load_log.buffers(opening.text, dict(target_params.gpus))
            try:
                with native.captured_log():
                    driver.run_target(_TRIAL_TOKEN)
                    driver.follow(0, 0, [_TRIAL_TOKEN], outputs=1)
                    drafts = bool(driver.draft(0, 1, _TRIAL_TOKEN, 1))
            except BridgeError:
                drafts = False
            if not drafts:
                raise OutOfMemory(
                    tr("{name} fails to draft. Memory may have run out: close other programs.", name=self._params.name)
                )
            llama.llama_memory_seq_rm(llama.llama_get_memory(target), 0, -1, -1)
            yield

    def _place(self, step: Step, unread: int) -> tuple[int, int]:
        """Return the sequence and position of the first of a slot's last `unread` tokens, and make room there."""
        llama.llama_set_n_threads(self._context, *self._target.threads)
        if self._params.shares_cache:
            return step.slot.number, step.slot.position - unread
        position = len(self._seen)
        llama.llama_memory_seq_rm(self._memory, 0, position, -1)
        llama.llama_memory_seq_rm(self._memory, 0, 0, max(0, position + unread - DRAFTER_WINDOW))
        return 0, position

    def _give_up(self, error: BridgeError) -> None:
        log.warning("The reply goes on without its drafter: %s", error)
        self._has_failed = True
        self._seen = []

    def follow(self, tokens: list[int], step: Step) -> None:
        kept = step.start
        if tokens is not self._tokens:
            kept = min(kept, shared_length(self._tokens, tokens))
            self._tokens = tokens
            self._has_failed = False
        del self._seen[bisect.bisect_left(self._seen, kept) :]
        self._last = None
        end = len(step.slot.tokens)
        if self._has_failed or len(tokens) - end > DRAFTER_WINDOW:
            return
        began = time.perf_counter()
        try:
            self._driver.follow(*self._place(step, end - step.start), step.slot.tokens[step.start :], step.outputs)
        except BridgeError as error:
            self._give_up(error)
            return
        llama.llama_synchronize(self._context)
        if step.outputs == end - step.start:
            self.follow_time.note(time.perf_counter() - began)
        self._seen += range(step.start, end)
        self._last = step
        self._end = end

    def draft(self, tokens: list[int], count: int, sampling: DraftSampling | None) -> list[DraftToken]:
        """The engine drafts `max_tokens` whatever the count, so a shorter draft saves only the model's time."""
        last = self._last
        if self._has_failed or tokens is not self._tokens or not last:
            return []
        if not self._end == len(last.slot.tokens) == len(tokens) - 1:
            return []
        began = time.perf_counter()
        temperature, seed = (sampling.temperature, sampling.seed) if sampling else (0, 0)
        try:
            drafted = self._driver.draft(*self._place(last, 0), tokens[-1], count, temperature, seed)
        except BridgeError as error:
            self._give_up(error)
            return []
        self.draft_time.note(time.perf_counter() - began)
        return [DraftToken(token, odds or None) for token, odds in drafted]
