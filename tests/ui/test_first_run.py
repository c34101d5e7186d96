"""Whole stories, with the real engine."""

import time

import openai
import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.units import MIB
from inglenook.chats.tree import Chat, Draft
from inglenook.config.settings import ModelSettings
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.inference.events import TextDelta
from inglenook.ui.navigation import ModelsTab, Page
from support import real
from support.hub import Fault
from support.long_chats import before_any_summary
from support.shapes import write_tiny
from support.worker import free_port

GREEDY = ChatOptions(sampling=Sampling(0), max_tokens=24)


@pytest.fixture
def with_smol(smol, settings):
    settings.set(folders=(str(smol),), last_model=smol.stem)


def test_clicks_alone_lead_to_an_answer_and_the_chat_goes_on_offline(real_hub, launch, monkeypatch):
    user = launch()
    user.until(lambda: user.chat.welcome and user.chat.welcome.balanced)
    pick = user.chat.welcome.balanced
    assert pick.fit.text()
    pick.get.offer(f"{real.SMALL}:Q8_0")  # a far smaller model, to keep the test short
    user.click("Download", pick)
    user.until(lambda: user.app.scheduler.latest)
    user.session.set_options(GREEDY)
    assert "Paris" in user.ask("What is the capital of France?")
    user.until(lambda: user.sees("tokens/s") and user.sees("First token"))

    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    user = launch()
    user.until(lambda: len(user.texts) == 2)
    assert "Paris" in user.texts[1]
    assert "Rome" in user.ask("And what is the capital of Italy?")
    assert user.session.turns[-1].message.stats["cached_tokens"] > 20


def test_search_download_pause_restart_resume_and_chat(hub, smol, tmp_path, launch):
    card = b"---\nlicense: mit\n---\n<div align=center>\n\n# Smol\n\nPut `<b>` in List<int>.</div>"
    files = {"smol-Q8_0.gguf": smol, "mmproj-F16.gguf": b"GGUF", "README.md": card}
    hub.add("maker/Smol-GGUF", files, gguf={"total": 135_000_000})
    hub.add("maker/Other-GGUF", {"other-Q8_0.gguf": write_tiny(tmp_path / "other.gguf")})
    user = launch()
    user.click("Browse models")
    page = user.window.pages[Page.MODELS]
    user.type("smol")
    user.until(lambda: "maker/Smol-GGUF" in [row.key for row in page.discover.results.rows])
    user.until(lambda: len(page.discover.results.rows) > 1)
    assert sorted(row.title for row in page.discover.results.rows) == [
        "Smol",
        "SmolLM2 360M",
        "SmolLM3 3B",
        "SmolVLM 256M",
    ]
    for _ in page.discover.results.rows:
        user.press("Down")
    user.press("Return")
    user.until(lambda: page.model_page.plan and hasattr(page.model_page, "card"))
    assert page.model_page.table.topLevelItemCount() == 1
    assert page.model_page.table.topLevelItem(0).text(5) == "Recommended"
    assert page.model_page.card.toPlainText() == "Smol\nPut <b> in List<int>."
    hub.faults.append(Fault(stall_at=60 * MIB))
    user.click("Download Q8_0")
    user.until(lambda: any(item.done_bytes > 50 * MIB for item in user.app.downloads.items.values()))
    user.click("Pause")
    user.until_seen("Paused")

    user = launch()
    hub.bytes_sent = 0
    user.click("Downloads")
    user.click("Resume")
    user.click("Chat", user.window.notices)
    assert hub.bytes_sent < smol.stat().st_size - 45 * MIB
    user.session.set_options(GREEDY)
    assert "Paris" in user.ask("What is the capital of France?")


def test_a_slow_search_never_covers_a_newer_one(hub, tiny, launch, qtbot):
    for name in ("maker/first", "maker/second"):
        hub.add(name, {"a-Q8_0.gguf": tiny})
    hub.faults.append(Fault(on="search=first", delay_s=1))
    user = launch()
    discover = user.window.go(ModelsTab.DISCOVER).discover
    discover.search.setText("first")
    user.until(lambda: hub.requests)
    discover.search.setText("second")
    user.until(lambda: discover.results.rows)
    qtbot.wait(1200)
    assert [row.key for row in discover.results.rows] == ["maker/second"]


def test_the_catalogue_shows_offline_and_search_says_why_it_cannot(settings, launch, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "https://hub.invalid")
    settings.set(offline=True)
    user = launch()
    discover = user.window.go(ModelsTab.DISCOVER).discover
    user.until(lambda: len(discover.cards) > 5)
    user.until_seen("approximate")
    user.type("qwen")
    user.until(lambda: "offline" in discover.problem.text().lower())


def test_a_gated_model_takes_a_token(hub, tiny, launch):
    hub.token = "hf_secret"
    hub.add("maker/gated", {"a-Q8_0.gguf": tiny}, gated="manual")
    user = launch()
    user.state.navigator.repo_wanted.emit("maker/gated")
    user.until_seen("Accept its terms")
    page = user.window.pages[Page.MODELS].model_page
    QTest.keyClicks(page.token.field, "hf_secret")
    user.click("Save token")
    user.until(lambda: page.plan)


def test_the_gpu_budget_decides_the_layers_and_the_vram_gauge_follows(worker, with_smol, launch):
    layers = []
    for budget in (120 * MIB, 260 * MIB):
        user = launch(rpc=(worker,), vram_bytes=(budget,), context=2048)
        user.until(
            lambda user=user: (
                user.app.scheduler.latest
                and user.state.metrics.readings.gpus
                and user.state.metrics.readings.gpus[0].memory.used_bytes
            )
        )
        layers.append(user.app.scheduler.latest.plan.params.gpu_layers)
        assert budget / 2 < user.state.metrics.readings.gpus[0].memory.used_bytes <= budget
        assert not user.sees("VRAM 0 B")
        user.click("Monitor")
        user.until(lambda user=user: user.window.pages[Page.MONITOR].charts)
        assert any("on the CPU" not in text for _, text in user.window.pages[Page.MONITOR].layers.legend)
        user.click("Unload")
        user.until_seen("VRAM 0 B")
    assert 0 < layers[0] < layers[1]


def test_the_load_panel_moves_the_bars_and_remembers(with_smol, smol, launch):
    user = launch()
    user.until(lambda: user.app.scheduler.latest)
    user.press("Ctrl+L")
    panel = user.dialog
    user.until(lambda: panel.plan)
    kv_before = panel.bars.devices[0][1][1]
    assert kv_before.measured_bytes == pytest.approx(kv_before.size_bytes, rel=0.01)
    panel.context.number.setValue(1024)
    assert panel.bars.devices[0][1][1].size_bytes == pytest.approx(kv_before.size_bytes / 8, rel=0.01)
    user.click("Load again", panel)
    user.until(lambda: (running := user.app.scheduler.latest) and running.plan.params.context == 1024)
    assert launch().app.settings.of_model(smol.stem).context == 1024


def test_a_long_chat_marks_what_is_left_out_and_offers_more_room(with_smol, smol, settings, launch, monkeypatch):
    before_any_summary(monkeypatch)
    settings.set_model(smol.stem, ModelSettings(context=512))
    user = launch()
    user.session.set_options(ChatOptions(max_tokens=2))
    for _ in range(4):
        user.ask("word " * 150)
    user.until_seen("Left out")
    user.until_seen("Cut off")
    user.until(lambda: user.chat.composer.larger.isVisible())
    QTest.mouseClick(user.chat.composer.larger, Qt.MouseButton.LeftButton)
    user.until(lambda: user.chat.composer.usage and user.chat.composer.usage.context > 512)
    assert not user.sees("Left out")


def test_an_attachment_shows_its_tokens_and_one_too_large_says_so(with_smol, launch, tmp_path):
    (small := tmp_path / "notes.txt").write_text("one two three", "utf-16")
    (large := tmp_path / "book.txt").write_text("many words " * 9000, "utf-8")
    (image := tmp_path / "cat.png").write_bytes(b"\x89PNG\r\n")
    user = launch()
    composer = user.chat.composer
    composer.attachments.take_file(small)
    user.until(lambda: composer.usage and composer.usage.attachment_tokens)
    user.settle()  # Qt shows a new chip on its next pass through the event loop
    assert user.sees(f"{composer.usage.attachment_tokens[0]} tokens")
    for file in (image, large):
        composer.attachments.take_file(file)
    user.until(lambda: user.sees("cat.png is damaged") and user.sees("Long: read as needed"))
    user.click("Remove book.txt")
    assert [one.text for one in user.session.chat.draft.attachments] == ["one two three"]


def test_choosing_another_token_branches_from_it(with_smol, launch):
    user = launch()
    user.session.set_options(GREEDY)
    first = user.ask("What is the capital of France?")
    user.views[-1].show_tokens()
    view = user.dialog
    user.until(lambda: view.tokens)
    assert b"".join(token.piece for token in view.tokens).decode() == first
    user.click("Show probabilities", view)
    user.until(lambda: view.tokens[0].alternatives)
    other = view.tokens[0].alternatives[1].piece.decode()
    view.choices.setCurrentItem(view.choices.topLevelItem(1))
    user.click("Continue from this token", view)
    user.until_answered()
    assert user.texts[-1].startswith(other.strip()) and user.texts[-1] != first
    assert len(user.session.turns[-1].versions) == 2


def test_the_gauges_agree_with_psutil_and_a_stopwatch(with_smol, launch):
    user = launch()
    user.until(lambda: user.app.scheduler.latest)
    moments = []
    asking = ReplyOptions(
        user.session.model, listener=lambda event: isinstance(event, TextDelta) and moments.append(time.perf_counter())
    )
    chat = user.app.chats.create(Chat(options=ChatOptions(sampling=Sampling(0), max_tokens=60)))
    reply = user.app.responder.send(chat.id, Draft("Tell me a long story about a fox."), asking)
    user.until(reply.ended.is_set)
    speed = user.app.activity.latest.stats.decode_tps
    assert speed == pytest.approx((reply.stats.completion_tokens - 1) / (moments[-1] - moments[0]), rel=0.1)
    user.until_seen(f"{speed:.{int(speed < 10)}f} tokens/s")
    assert user.app.metrics.read().own_ram_bytes == pytest.approx(psutil.Process().memory_info().rss, rel=0.05)


def test_the_library_shows_a_models_tensors_and_template(with_smol, launch):
    user = launch()
    inspector = user.window.go(ModelsTab.LIBRARY).library.inspector
    user.click("Technical details")
    user.until(lambda: inspector.details.tensors.topLevelItemCount() == 272)
    assert "im_start" in inspector.details.template.toPlainText()


def test_the_server_page_starts_the_api_and_lists_its_requests(with_smol, smol, settings, launch):
    settings.set(server_port=free_port())
    user = launch()
    user.click("Server")
    user.click("Start serving")
    page = user.window.pages[Page.SERVER]
    user.until(lambda: smol.stem in page.setups.snippet.toPlainText())
    with openai.OpenAI(base_url=page.address.text(), api_key="none") as client:
        client.chat.completions.create(model=smol.stem, messages=[{"role": "user", "content": "Hi"}], max_tokens=3)
    table = page.requests.table
    user.until(lambda: table.topLevelItemCount() == 1 and table.topLevelItem(0).text(2) == "Done")
    user.click("Stop serving")
    user.until(lambda: not user.state.hosting.address)


def test_a_search_lists_a_model_of_the_catalogue_once(hub, tiny, launch):
    for name in ("unsloth/Qwen3.5-9B-GGUF", "maker/Qwen3.5-9B-GGUF"):
        hub.add(name, {"a-Q8_0.gguf": tiny})
    user = launch()
    discover = user.window.go(ModelsTab.DISCOVER).discover
    user.until(lambda: discover.cards)
    discover.search.setText("Qwen3.5-9B")
    user.until(lambda: any(row.key.startswith("maker/") for row in discover.results.rows))
    assert [row.key for row in discover.results.rows] == ["unsloth/Qwen3.5-9B-GGUF:Q4_K_M", "maker/Qwen3.5-9B-GGUF"]
