"""Discover, the Library and the Monitor."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QFileDialog,
    QHeaderView,
    QLineEdit,
)

from inglenook.app.runtime.activity import Activity
from inglenook.base.units import GIB, size_text
from inglenook.hardware.machine import Memory
from inglenook.inference.events import Stats
from inglenook.planner.limits import Limit
from inglenook.ui.chat.transfer import TransferActions
from inglenook.ui.monitor.axes import round_ticks
from inglenook.ui.navigation import ModelsTab, Page
from support.drafters import write_pair
from support.shapes import write_tiny


@pytest.fixture
def with_gemma(tmp_path, settings):
    path = write_tiny(tmp_path / "gemma-4-12b-it-F32.gguf")
    settings.set(folders=(str(path),), last_model=path.stem, tune=False)


@pytest.fixture
def monitored(with_gemma, launch):
    user = launch(threads=1)
    user.until(lambda: user.app.scheduler.latest and not user.state.runtime.loading)
    return user, user.window.go(Page.MONITOR)


def record_reply(user, model, decode_tps):
    user.app.activity.add(Activity("chat", model, "done", Stats(9, 0, 9, ttft_s=1, decode_tps=decode_tps)))
    user.state.metrics.read()


def unnamed_controls(page):
    kinds = QAbstractButton, QAbstractItemView, QComboBox, QLineEdit
    controls = [one for kind in kinds for one in page.findChildren(kind) if one.isVisible()]
    own = [one for one in controls if not isinstance(one, QHeaderView)]
    return [one for one in own if not (one.accessibleName() or (isinstance(one, QAbstractButton) and one.text()))]


def test_the_picks_lead_discover_and_each_use_shows_a_few_others_within_a_small_window(launch):
    user = launch(threads=8, ram_bytes=12 * GIB)
    user.window.resize(900, 600)
    discover = user.window.go(ModelsTab.DISCOVER).discover
    user.until(lambda: discover.cards)
    user.settle()
    names = [card.name for card in discover.cards]
    assert discover.cards[0].is_prominent
    assert len(set(names)) == len(names) <= 15
    assert all(card.mapTo(discover, card.rect().topRight()).x() < discover.width() for card in discover.cards)
    assert user.sees("Everyday chat") and user.sees("Alibaba")
    assert not unnamed_controls(discover)
    user.click("Show all models: Code")
    user.until(lambda: len(discover.cards) > 15)
    assert not user.sees("Everyday chat")


def test_an_offline_search_lists_the_library_and_then_the_catalogue(with_gemma, settings, launch, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "https://hub.invalid")
    settings.set(offline=True, last_model="")
    user = launch()
    discover = user.window.go(ModelsTab.DISCOVER).discover
    user.type("gemma")
    user.until(lambda: user.sees("Offline is on") and len(discover.results.rows) > 1)
    first, *others = (row.title for row in discover.results.rows)
    assert first == "Gemma 4 12B (F32)"
    assert "Gemma 4 E2B" in others
    user.press("Down")
    user.press("Return")
    user.until(lambda: user.chat.isVisible() and user.session.model == "gemma-4-12b-it-F32")


def test_the_library_leads_with_plain_facts_and_shows_values_when_narrow(with_gemma, settings, launch):
    settings.set(last_model="")
    user = launch()
    user.window.resize(900, 600)
    inspector = user.window.go(ModelsTab.LIBRARY).library.inspector
    user.until_seen("than you read")
    assert "page" in inspector.facts["Longest chat"]
    assert not inspector.details.isVisible()
    user.click("Technical details")
    grid = inspector.details.metadata
    user.until(grid.topLevelItemCount)
    assert grid.columnViewportPosition(1) + 60 < grid.viewport().width()
    assert not unnamed_controls(inspector)


def test_a_refused_download_still_takes_a_token_after_a_restart(hub, tiny, launch):
    hub.token = "hf_secret"
    hub.add("maker/gated", {"a-Q8_0.gguf": tiny}, gated="manual")
    user = launch()
    user.state.downloads.add("maker/gated:Q8_0")
    user.until(lambda: any(item.needs_token for item in user.app.downloads.items.values()))
    user = launch()
    rows = user.window.go(ModelsTab.DOWNLOADS).downloads.rows
    user.until(lambda: rows and rows["maker/gated:Q8_0"].token.isVisible())


def test_a_model_that_is_converted_here_shows_both_sizes(real_hub, launch):
    user = launch()
    user.state.navigator.repo_wanted.emit("HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0")
    page = user.window.pages[Page.MODELS].model_page
    user.until(lambda: page.plan)
    assert (
        page.get.button.text() == f"Download Q8_0 · 257 MiB, then {size_text(page.plan.candidate.size_bytes)} on disk"
    )


def test_a_download_includes_the_models_drafter(hub, launch, tmp_path):
    model, drafter = write_pair(tmp_path, "eagle3")
    files = {"tiny-F32.gguf": model, "eagle3-tiny-F32.gguf": Path(drafter.file)}
    hub.add("maker/Tiny-GGUF", files)
    user = launch()
    user.state.navigator.repo_wanted.emit("maker/Tiny-GGUF")
    page = user.window.pages[Page.MODELS].model_page
    user.until_seen("for its drafter")
    assert page.table.topLevelItemCount() == 1
    assert page.get.button.text() == f"Download F32 · {size_text(sum(file.stat().st_size for file in files.values()))}"


def test_an_export_is_offered_under_its_chats_title(user):
    user.ask("Tides of Brest")
    state = user.state
    actions = TransferActions(user.app.transfers, user.session, state.settings, state.jobs, state.notifier)
    entries = actions.export_entries(user.chat, [user.session.chat.id])
    dict(entries)["Markdown"]()
    user.until(lambda: isinstance(user.dialog, QFileDialog))
    assert user.dialog.selectedFiles()[0].endswith("Tides of Brest.md")
    user.dialog.reject()


@pytest.mark.parametrize(
    ("highest", "binary", "ticks"),
    [
        (10, False, [0, 5, 10]),
        (73, False, [0, 20, 40, 60, 80]),
        (100, False, [0, 25, 50, 75, 100]),
        (23.4, True, [0, 8, 16, 24]),
        (15.3, True, [0, 4, 8, 12, 16]),
    ],
)
def test_an_axis_ends_on_a_round_number(highest, binary, ticks):
    assert round_ticks(highest, binary=binary) == ticks


def test_a_chart_has_room_for_the_label_of_its_top(user):
    user.window.go(Page.MONITOR)
    page = user.window.pages[Page.MONITOR]
    user.until(lambda: page.charts and page.charts.charts)
    user.settle()
    picture = QPixmap(10, 10)
    with QPainter(picture) as painter:
        *_, labels = page.charts.charts[2]._plot.getAxis("left").generateDrawSpecs(painter)
    assert [text for *_, text in labels] == ["0", "25", "50", "75", "100%"]


def test_the_memory_bar_follows_other_programs(monitored):
    user, monitor = monitored
    user.until(lambda: user.state.metrics.readings)
    sizes = []
    for free in (20 * GIB, 15 * GIB):
        user.state.metrics.readings = replace(user.state.metrics.readings, ram=Memory(32 * GIB, free))
        user.state.metrics.ticked.emit()
        sizes.append({part.name: part.size_bytes for part in monitor.bars.devices[0][1]})
    assert sizes[1]["Other programs"] - sizes[0]["Other programs"] == 5 * GIB
    assert sizes[1]["Free"] == 15 * GIB
    assert not unnamed_controls(monitor)


def test_the_newest_measurement_heads_the_card_and_says_what_it_is(monitored):
    user, monitor = monitored
    record_reply(user, user.session.model, 0.3)
    user.until_seen("0.3 tokens/s, too slow")
    user.click("Test the speed")
    user.until_seen("Measured by the speed test")
    assert not monitor.speed.speed.text().startswith("0.3 ")
    assert re.search(r"uses 1 thread\b", monitor.speed.timings.text())
    record_reply(user, user.session.model, 0.4)
    user.until(lambda: user.sees("0.4 tokens/s, too slow") and user.sees("Measured in the last reply"))
    assert not monitor.speed.timings.isVisible()


def test_a_remedy_is_one_click_away(monitored, monkeypatch):
    user, _ = monitored
    monkeypatch.setattr(user.app.benchmark, "limit", lambda *_, **__: Limit(9, 0.5, "It is long.", "shorter context"))
    record_reply(user, user.session.model, 5)
    user.click("Open load options")
    assert user.dialog.windowTitle() == "Load options"


def test_another_models_speed_carries_that_models_title(monitored):
    user, _ = monitored
    record_reply(user, "big @ box:80", 40)
    user.until_seen("40 tokens/s from big @ box:80")
    assert not user.sees("First token")
    record_reply(user, user.session.model, 12)
    user.until(lambda: user.sees("First token") and not user.sees("from big"))


def test_the_status_bar_keeps_to_this_chats_speed_after_a_later_remote_reply(monitored):
    user, _ = monitored
    own = Activity("chat", user.session.model, "answering", Stats(9, 0, 9, decode_tps=12))
    user.app.activity.add(own)
    record_reply(user, "big @ box:80", 40)
    for own.state in ("answering", "done"):
        user.window.status_bar.refresh()
        assert user.window.status_bar.speed.text.text() == "12 tokens/s"


def test_a_file_that_is_opened_in_the_library_is_only_added(user, tiny, monkeypatch):
    monkeypatch.setattr("inglenook.ui.models.folders.pick_model_file", lambda _, picked: picked(tiny))
    model = user.session.model
    page = user.window.go(ModelsTab.LIBRARY)
    user.click("Folders")
    menu = QApplication.activePopupWidget()
    menu.actions()[0].trigger()
    menu.close()
    user.until(lambda: user.sees("is in the library") and page.library.list.rows)
    assert (user.session.model, page.isVisible()) == (model, True)
