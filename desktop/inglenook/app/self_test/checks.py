"""The checks of the test. Each runs in a child, with the whole program in a home of its own."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inglenook.app.application import Inglenook
from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime import giving_way
from inglenook.app.runtime.instance import ChatInstance, Setback
from inglenook.app.self_test.report import Outcome
from inglenook.base.child import Child
from inglenook.base.paths import Paths
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.base.units import MIB, size_text
from inglenook.chats.tree import Chat
from inglenook.config.settings import SettingsFile
from inglenook.conversation.options import Sampling
from inglenook.engine.probe.graphs import take_all_but
from inglenook.hardware.machine import resident_bytes
from inglenook.inference.events import Event, Stats, TextDelta, Token
from inglenook.inference.request import Request
from inglenook.planner.words import speed_text

_FIRST_CONTEXT = 256
_ANSWER_TOKENS = 32
_COMPARED_TOKENS = 20
# Devices round differently, which moves this much of a quantized model's probability. A wrong cache moves nearly all.
_MOST_MOVED = 0.2
_LEFT_FREE_BYTES = 150 * MIB
_STORY = "The ferry left the harbour at {0} o'clock, with {1} crates of apples for the island. "
Result = tuple[Outcome, str]


@dataclass(frozen=True)
class Setup:
    model: Path
    options: LoadOptions
    settings: dict[str, Any]  # those of the user's that choose devices and limits
    measurements: Path


@dataclass(frozen=True)
class _Answer:
    text: str
    stats: Stats
    odds: dict[int, float]  # of the first token, if they were asked for


def _verdict(has_passed: object, detail: str) -> Result:
    return "passed" if has_passed else "failed", detail


def _moved_share(one: dict[int, float], other: dict[int, float]) -> float:
    """The total variation distance, over the likeliest tokens."""
    return sum(abs(one.get(token, 0) - other.get(token, 0)) for token in one.keys() | other.keys()) / 2


class Checks:
    def __init__(self, app: Inglenook, model: Path, task: Task) -> None:
        self._app = app
        self._task = task
        found = app.library.find(str(model))
        assert found
        self._model = found

    def _load(self) -> ChatInstance:
        return self._app.scheduler.load(self._model, self._task)

    def _story(self, tokens: int) -> str:
        each = self._load().info.prompter.count(_STORY.format(7, 12))
        return "".join(_STORY.format(1 + line % 9, 10 + line * 7 % 90) for line in range(max(1, tokens // each)))

    def _ask(self, prompt: str, max_tokens: int = 1, **options: Any) -> _Answer:
        events: list[Event] = []
        request = Request((), Sampling(0), max_tokens, raw=prompt, ignore_eos=True, **{"speculate": False, **options})
        stats = self._app.router.ask(self._model, request, events.append, self._task).stats
        first = next((event.alternatives for event in events if isinstance(event, Token)), ())
        text = "".join(event.text for event in events if isinstance(event, TextDelta))
        return _Answer(text, stats, {token.id: math.exp(token.logprob) for token in first})

    def _used_bytes(self) -> int:
        """By the driver's count on the cards, or by the system's for this process where the model is in RAM."""
        computer = self._app.computer
        with computer.probing(self._task) as probe:
            computer.read_devices(probe)
        has_card = any(not (gpu.shares_ram or gpu.is_remote) for gpu in computer.gpus)
        return -sum(computer.free_on_cards().values()) if has_card else resident_bytes()

    def memory(self) -> Result:
        before_bytes = self._used_bytes()
        instance = self._load()
        self._ask(self._story(min(instance.plan.params.batch, instance.plan.params.context // 2) + 32))
        taken_bytes = self._used_bytes() - before_bytes
        ram, *gpus = instance.plan.devices
        if gpus and (cards := [gpu for gpu in gpus if gpu.layers and not gpu.budget.shares_ram]):
            planned_bytes = sum(card.use.total_bytes for card in cards)
            margin_bytes = sum(card.budget.margin_bytes for card in cards)
        elif gpus:  # no driver counts memory that is shared, so the engine's own count has to do
            taken_bytes = instance.held_bytes.total()
            planned_bytes = sum(device.use.total_bytes - device.use.projector_bytes for device in instance.plan.devices)
            margin_bytes = ram.budget.margin_bytes
        else:
            planned_bytes, margin_bytes = ram.use.total_bytes + ram.other_bytes, ram.budget.margin_bytes
        detail = f"On {instance.place}: {size_text(planned_bytes)} planned, {size_text(max(0, taken_bytes))} taken"
        return _verdict(taken_bytes <= planned_bytes + margin_bytes, f"{detail}, {size_text(margin_bytes)} kept free.")

    def speed(self) -> Result:
        predicted = self._load().plan.speed
        self._ask("Once", _ANSWER_TOKENS // 4)  # a GPU compiles its kernels
        decode_tps = self._ask("Twice", _ANSWER_TOKENS).stats.decode_tps
        prefill_tps = self._ask(self._story(512)).stats.prefill_tps
        return _verdict(
            decode_tps >= predicted.low_tps,
            f"It answers at {decode_tps:,.1f} tokens/s ({speed_text(predicted)} predicted) "
            f"and reads at {prefill_tps:,.0f} ({predicted.prefill_tps:,.0f}).",
        )

    def _shrink(self, instance: ChatInstance) -> None:
        """Give it a small context, and no more of its GPUs than that takes, so that growing must move weights."""
        with self._app.scheduler.resizing(instance, self._task):
            estimate = self._app.mover.estimate_now(instance, self._task)
            if plan := estimate.resized(instance.plan, _FIRST_CONTEXT):
                self._app.mover.move(instance, plan, estimate, self._task)
        used = {gpu.budget.name: gpu.use.total_bytes for gpu in instance.plan.devices[1:]}
        instance.setback = Setback(0, used, math.inf)

    def growth(self) -> Result:
        instance = self._load()
        if instance.constraints.context or instance.estimate.profile.trained_context < 8 * _FIRST_CONTEXT:
            return "skipped", "The model's context cannot grow."
        self._shrink(instance)
        first = instance.plan.params.context, instance.place
        start = self._ask(self._story(_FIRST_CONTEXT * 3 // 4))
        grown = self._ask(story := self._story(4 * _FIRST_CONTEXT), alternatives=_COMPARED_TOKENS)
        last = instance.plan.params.context, instance.place
        self._app.scheduler.unload()
        moved = _moved_share(grown.odds, self._ask(story, alternatives=_COMPARED_TOKENS).odds)
        is_carried = grown.stats.cached_tokens >= start.stats.prompt_tokens - 2
        return _verdict(
            last[0] >= 4 * first[0] and is_carried and moved <= _MOST_MOVED,
            f"From {first[0]:,} tokens on {first[1]} to {last[0]:,} on {last[1]}, with {grown.stats.cached_tokens:,} "
            f"carried over. Against a fresh load, {moved:.1%} of the next token's probability moved.",
        )

    def restore(self) -> Result:
        chat = self._app.chats.create(Chat("Test")).uid
        cached: dict[str, Any] = {"chat": chat, "reads_chat_cache": True, "alternatives": _COMPARED_TOKENS}
        self._ask(self._story(_FIRST_CONTEXT), **cached)
        self._app.scheduler.unload()
        restored = self._ask(story := self._story(_FIRST_CONTEXT + 40), **cached)
        self._app.scheduler.unload()
        moved = _moved_share(restored.odds, self._ask(story, alternatives=_COMPARED_TOKENS).odds)
        stats = restored.stats
        return _verdict(
            stats.cached_tokens and moved <= _MOST_MOVED,
            f"{stats.cached_tokens:,} tokens came from the disk in {stats.restore_s:.2f} s. "
            f"Against reading them again, {moved:.1%} of the next token's probability moved.",
        )

    def speculation(self) -> Result:
        refrain = _STORY.format(7, 12) * 6
        plain = self._ask(refrain, 2 * _ANSWER_TOKENS)
        self._ask(refrain, 2 * _ANSWER_TOKENS, speculate=True)  # it learns what drafts cost
        drafted = self._ask(refrain, 2 * _ANSWER_TOKENS, speculate=True)
        if not drafted.stats.drafted_tokens:
            return "skipped", "No draft would have paid."
        gain = drafted.stats.decode_tps / plain.stats.decode_tps
        same = "the same" if drafted.text == plain.text else "another"
        return _verdict(
            drafted.text == plain.text, f"Repeating a text is {gain:.2f} times as fast, and gives {same} text."
        )

    def crowding(self) -> Result:
        instance = self._load()
        cards = [gpu.budget for gpu in instance.plan.devices[1:] if gpu.layers]
        if not (card := next((one for one in cards if not (one.shares_ram or one.is_remote)), None)):
            return "skipped", "The model is not on a card."
        self._app.card_watcher.look()
        with Child(timeout_s=60) as other_program:
            other_program.call(self._task, take_all_but, card.name, _LEFT_FREE_BYTES)
            deadline = time.monotonic() + 2 * giving_way.IDLE_S
            while self._app.scheduler.instances and time.monotonic() < deadline:
                self._task.check()
                time.sleep(0.2)
                self._app.card_watcher.look()
            has_given_way = not self._app.scheduler.instances
            tokens = self._ask("Once", 4).stats.completion_tokens
            place = self._load().place
        fate = "gave its memory back" if has_given_way else "kept its memory"
        return _verdict(
            has_given_way and tokens,
            f"When another program filled the card, the model {fate}, and answered on {place}.",
        )


CHECKS: dict[str, Callable[[Checks], Result]] = {
    "Memory": Checks.memory,
    "Speed": Checks.speed,
    "Growth": Checks.growth,
    "Restore": Checks.restore,
    "Speculation": Checks.speculation,
    "Crowded card": Checks.crowding,
}


def run_check(name: str, setup: Setup, home: Path, task: Task) -> Result:
    os.environ["INGLENOOK_MEASUREMENTS"] = str(setup.measurements)
    paths = Paths.under(home)
    paths.make_private()
    SettingsFile(paths.config, lambda _: None).set(**setup.settings)
    with Inglenook(paths, replace(setup.options, sequences=1), Topic()) as app:
        return CHECKS[name](Checks(app, setup.model, task))
