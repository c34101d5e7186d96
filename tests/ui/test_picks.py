"""The first screen, "What if?" and "Measure again"."""

import threading
from dataclasses import replace

import pytest

from inglenook.app.estimate import computer, speeds
from inglenook.base.units import GIB, MIB
from inglenook.hardware.adapters import Adapter
from inglenook.planner.cpu_speed import described_timing
from inglenook.planner.suggest.entries import STARTER
from inglenook.ui.navigation import ModelsTab, Page
from support.shapes import Shape, write_quants

LLAMA_8B = Shape("llama", 32, 4096, 14336, 32, 8, 128, 4096)


@pytest.fixture
def timing(unmeasured, monkeypatch):
    """A timing that ends when the test lets it, and finds memory of the bandwidth that the test chose.

    The guess before it is fixed too, since the real one reads this computer's memory.
    """
    gate = threading.Event()
    gate.bandwidth_gbs = 50

    def time_cpu(_threads, _patience_s, task):
        while not gate.is_set():
            task.sleep(0.01)
        return replace(described_timing(gate.bandwidth_gbs), rough=False)

    monkeypatch.setattr(speeds, "_make_prior", lambda: described_timing(50))
    monkeypatch.setattr(speeds, "time_cpu_in_child", time_cpu)
    monkeypatch.setattr("inglenook.ui.state.speeds._AFTER_START_MS", 0)
    return gate


def welcome_of(user):
    user.until(lambda: user.chat.welcome and user.chat.welcome.cards)
    user.until_seen("iB download")
    return user.chat.welcome


def test_three_picks_show_before_the_timing_ends_and_say_that_they_are_rough(timing, launch):
    user = launch(threads=8, ram_bytes=12 * GIB)
    welcome = welcome_of(user)
    assert [card.flag.text() for card in welcome.cards] == ["Quick", "Balanced", "Most able"]
    assert [card.get.button.property("role") == "primary" for card in welcome.cards] == [False, True, False]
    assert all("you read" in card.fit.text() and card.memory.accessibleDescription() for card in welcome.cards)
    assert user.sees("GiB download") and user.sees("Uses tools") and user.sees("rough")
    timing.set()
    user.until(lambda: not user.sees("rough"))


def test_measure_again_changes_the_picks_and_never_shows_a_crawl_in_green(timing, launch):
    timing.set()
    user = launch(threads=8)
    welcome = welcome_of(user)
    user.until(lambda: not user.state.speeds.is_measuring)
    timing.bandwidth_gbs = 1
    user.click("Measure again")
    user.until(lambda: [card.name for card in welcome.cards] == [STARTER])
    assert welcome.balanced.fit.property("role") == "muted"


def test_welcome_and_discover_keep_the_same_picks_when_the_timing_ends(timing, launch):
    timing.bandwidth_gbs = 1
    user = launch(threads=8)
    welcome = welcome_of(user)
    names = [card.name for card in welcome.cards]
    timing.set()
    user.until_seen("Too slow for a chat")
    user.until_seen("other models suit this computer better")
    assert [card.name for card in welcome.cards] == names
    discover = user.window.go(ModelsTab.DISCOVER).discover
    user.until(lambda: discover.cards)
    assert {card.name for card in discover.cards[: len(names)]} == set(names)


def test_with_no_memory_the_first_screen_says_so(timing, launch):
    launch(ram_bytes=50 * MIB).until_seen("No model fits")


def test_what_if_shows_discover_and_a_models_page_for_another_computer(timing, hub, tmp_path, launch):
    hub.add("maker/model", write_quants(tmp_path, LLAMA_8B, ["Q4_0"]), hashed=False)
    user = launch(ram_bytes=2 * GIB)
    page = user.window.go(ModelsTab.DISCOVER)
    user.until(lambda: page.discover.cards)
    ours = page.discover.cards[0].name
    user.click("What if?")
    user.dialog.gpu.select(("RTX 4090", 24 * GIB))
    user.click("Show")
    user.until_seen("not for this computer")
    user.until(lambda: page.discover.cards[0].name != ours)
    user.state.navigator.repo_wanted.emit("maker/model")
    user.until_seen("wholly on RTX 4090")
    assert user.sees("not for this computer")
    user.click("Back to this computer")
    user.until_seen("more RAM")
    assert not user.sees("not for this computer")


def test_settings_says_why_a_gpu_is_not_used_and_how_to_enable_it(timing, launch, monkeypatch):
    monkeypatch.setattr(computer, "adapters", lambda: [Adapter("AMD Radeon RX 7800 XT", 16 * GIB)])
    monkeypatch.setattr("inglenook.engine.llama.native.built_backends", lambda: ("cpu",))
    user = launch()
    user.window.go(Page.SETTINGS)
    user.until_seen("AMD Radeon RX 7800 XT (16.0 GiB) is not used")
    assert user.sees("--build-engine vulkan")
