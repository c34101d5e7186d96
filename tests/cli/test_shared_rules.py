"""The commands and `serve` follow the same rules as the window."""

import json
from contextlib import contextmanager

import httpx2

from inglenook.app import maintenance
from inglenook.app.load_options import LoadOptions
from inglenook.chats.tree import Chat
from inglenook.cli.commands import serve
from support.asking import until
from support.homes import chat_of
from support.platforms import ask_to_end
from support.scripted import write_scripted
from support.serving import serving


def test_ask_stores_the_prompt_even_if_the_load_fails(inglenook, app):
    assert "is not a file" in inglenook("ask", "nothing.gguf", "Keep me", "--chat", "Mine", fails=True)
    assert [message.text for message in app.chats.whole(app.chats.titled("Mine").id).messages] == ["Keep me"]


def test_ask_alone_makes_a_backup(inglenook, home, tiny):
    inglenook("ask", tiny, "Hi", "--chat", "Mine", "--max-tokens", 2)
    assert len(list(home.glob("backups/*.db"))) == 1


def test_serve_backs_up_unloads_when_idle_and_follows_the_offline_switch(app, home, tiny, monkeypatch):
    monkeypatch.setattr(maintenance, "EVERY_S", 0.02)
    chat_of(app.store, "Hello")
    app.settings.set(idle_minutes=1)

    def while_serving(_log, _task):
        scheduler = served[0].scheduler
        assert scheduler.instances
        until(lambda: list(home.glob("backups/*.db")))
        for entry in scheduler._queue.residents.values():
            entry.used_at -= 61
        until(lambda: not scheduler.instances)
        app.settings.set(offline=True)
        until(lambda: served[0].settings.current.offline)

    served, real_opened = [], serve.opened

    @contextmanager
    def opened(options):
        with real_opened(options) as started:
            served.append(started[0])
            yield started

    monkeypatch.setattr(serve, "opened", opened)
    monkeypatch.setattr(serve, "_report_until_cancelled", while_serving)
    serve.serve(LoadOptions(), str(tiny), port=0)
    assert served[0].settings.current.offline


def test_the_api_names_models_as_the_commands_do_but_takes_no_path(app, tmp_path):
    path = write_scripted(tmp_path / "maker" / "lamp" / "lamp-Q8_0.gguf", ["Lit"])
    model = app.library.add_file(path)
    with serving(app) as address, httpx2.Client(base_url=address, trust_env=False) as http:
        for name in (model.name, model.name.upper()):
            assert http.get(f"models/{name}").json()["id"] == app.resolver.resolve(name).name == model.name
        assert app.resolver.resolve(str(path)) == model
        assert http.get(f"models/{path}").status_code == 404


def test_control_codes_are_escaped_in_json(inglenook, app):
    title = "a\x1b[2J\x9b31m\x7f\x85b"
    app.chats.create(Chat(title))
    printed = inglenook("chats", "list", "--json")
    assert printed.replace("\n", "").isprintable()
    assert json.loads(printed)[0]["title"] == title


def test_a_command_that_is_terminated_in_mid_load_leaves_no_crash_behind(inglenook, app, smol):
    with inglenook.start("ask", smol, "Hi") as process:
        while not process.stderr.readline().startswith(b"Loading"):
            assert process.poll() is None
        ask_to_end(process)
    assert (process.returncode, app.crash_guard.crashes(str(smol))) == (130, 0)
