import httpx2
from PySide6.QtWidgets import QApplication, QSpinBox

from inglenook.server import ports
from inglenook.ui.navigation import Page
from support.api import ASKED, QWEN
from support.worker import free_port


def test_the_page_gives_set_ups_and_lists_what_failed_or_was_ignored(settings, launch, tmp_path):
    model = QWEN.write(tmp_path / "models" / "Ann.gguf", "Yes.")
    settings.set(server_port=free_port(), folders=(str(model.parent),))
    user = launch(threads=1)
    page = user.window.go(Page.SERVER)
    user.until(page.ollama_port.isVisible)
    page.ollama_port.control.click()
    user.click("Start serving")
    user.until_seen("on Ollama's port too")
    user.click("Codex CLI")
    user.click("Copy set-up")
    assert 'model = "Ann"' in QApplication.clipboard().text()

    def chat(**fields):
        headers = {"Origin": "https://chat.example"}
        address = f"http://127.0.0.1:{ports.OLLAMA_PORT}/api/chat"
        body = {"model": "Ann", "messages": ASKED, **fields}
        return httpx2.post(address, json=body, headers=headers, trust_env=False, timeout=60).status_code

    assert chat() == 403
    page.sites.site.setText("my site")
    user.click("Allow")
    user.until_seen("is not one site's address")
    page.sites.site.setText("chat.example/rooms")
    user.click("Allow")
    assert (chat(options={"num_ctx": 9}), chat(model="<b>Bob</b>")) == (200, 404)
    table = page.requests.table
    user.until(lambda: table.topLevelItemCount() == 3 and table.topLevelItem(0).childCount())
    unknown, answered, refused = rows = [table.topLevelItem(n) for n in range(3)]
    assert [row.text(2) for row in rows] == ["Failed", "Done", "Failed"]
    assert answered.child(0).text(0) == "Ignored: options.num_ctx."
    assert "https://chat.example may not use this API" in refused.child(0).text(0)
    table.setCurrentItem(unknown)
    user.until_seen("The model `<b>Bob</b>` is not in the library")
    user.click("Stop allowing https://chat.example")
    assert chat() == 403


def test_ollamas_port_is_left_to_whoever_has_it(settings, launch):
    settings.set(server_port=free_port(), server_ollama_port=True)
    with ports.listen("127.0.0.1", ports.OLLAMA_PORT):
        user = launch()
        assert not user.state.hosting.can_have_ollama_port()
        user.window.go(Page.SERVER)
        user.click("Start serving")
        user.until_seen("Another program has Ollama's port")
        user.until_seen("Serving. Only this computer")


def test_the_window_asks_once_before_a_chat_leaves_the_computer(scripted, settings, launch):
    scripted.routes = {"/v1/models": {"data": [{"id": "big:cloud", "max_model_len": 4096}]}}
    settings.set(
        servers={f"http://{scripted.address}/v1": ("big:cloud",)}, last_model=f"big:cloud @ {scripted.address}"
    )
    user = launch()
    user.send("Hello")
    user.until_seen("Send this chat to ollama.com?")
    assert not scripted.seen
    user.click("Send it")
    user.until_answered()
    assert user.ask("Again") == "Hello."
    user.until(lambda: user.chat.composer.usage and user.chat.composer.usage.context == 4096)
    assert not user.window.status_bar._context_tokens  # its meter is that of a model on this computer

    user.chat.switcher.show_load_options()
    user.click("Use this many tokens instead")
    user.dialog.findChild(QSpinBox).setValue(2048)
    user.click("Save", user.dialog)
    user.until(lambda: user.chat.composer.usage and user.chat.composer.usage.context == 2048)
