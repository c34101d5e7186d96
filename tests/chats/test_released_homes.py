"""Homes in formats 2 and 3, as the releases wrote them. test_migrations.py has format 1."""

import json
from dataclasses import replace

import pytest

from inglenook.base.tasks import Task
from inglenook.chats.tree import Project
from inglenook.config.settings import Collection, ModelSettings
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.conversation.parts import NoticePart, SourcesPart
from inglenook.conversation.rounds import tool_uses
from inglenook.tools.servers import ServerSpec
from support.documents import write_texts
from support.homes import FIXTURES, copy_released, released_export
from support.tooling import LocalServer, added_servers, switch_on

POET = ChatOptions("Answer in rhyme.", Sampling(temperature=1.2, seed=7), max_tokens=200, stop=("END",))
each_release = pytest.mark.parametrize("release", ["format-2", "format-3"])


def within(old, new):
    """Return `new` without the fields that have been added since `old` was written."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def assert_holds_the_chats_of(release, app):
    old = released_export(release)
    new = json.loads("".join(app.transfers.export([one.id for one in app.chats.summaries()], "json")))
    for message in (message for chat in old for message in chat["messages"]):
        for repeated in ("content", "reasoning", "attachments"):
            message.pop(repeated, None)
    assert within(old, new) == old


@each_release
def test_the_chats_of_a_release_open_whole(release, home, start_app):
    copy_released(home, release)
    app = start_app()
    assert_holds_the_chats_of(release, app)
    assert [hit.title for hit in app.chats.search("quillwort")] == ["Diary"]
    assert (app.settings.current.presets, app.heard) == ({"Poet": POET}, [])


@each_release
def test_the_export_of_a_release_imports_whole(release, app):
    result = app.transfers.import_from(FIXTURES / release / "export.json", Task())
    assert (result.problems, +result.skipped) == ([], {})
    assert_holds_the_chats_of(release, app)


@each_release
def test_the_backup_of_a_release_is_restored(release, home, start_app):
    (copy_released(home, release) / "chats.db").unlink()
    app = start_app()
    question, answer = app.chats.whole(app.chats.titled("Tides").id).selected
    assert (question.text, answer.text, answer.reasoning) == ("Which is highest?", "Saint-Malo.", "13 > 0")
    assert "Saint-Malo" in question.attachments[0].text
    assert question.images[0].data.startswith(b"\x89PNG")
    assert [hit.title for hit in app.chats.search("quillwort")] == ["Diary"]


def test_projects_calls_and_sources_of_format_3_are_there(home, start_app):
    copy_released(home, "format-3")
    app = start_app()
    (remote,) = app.remotes.models
    garden, kitchen = app.chats.projects.listed()
    assert garden == Project("Garden", "We grow hellebores.", remote.name, ("Notes",), ("desk",), garden.uid)
    assert (kitchen.name, kitchen.instructions) == ("Kitchen", "No chats yet.")
    sowing = app.chats.whole(app.chats.titled("Sowing").id)
    sources, notice, *_ = parts = sowing.selected[-1].parts
    assert (sowing.chat.project, type(sources), type(notice)) == (garden, SourcesPart, NoticePart)
    assert sources.passages[0].text == "Sow hellebores in August."
    echo, picture = tool_uses(parts)
    assert (echo.call.server, echo.call.arguments, echo.result.text) == ("desk", {"text": "August"}, "desk: August")
    assert picture.images[0].data.startswith(b"\x89PNG")
    assert app.chats.titled("Diary").archived


def test_settings_servers_and_collections_of_format_3_are_there(home, start_app, tmp_path):
    copy_released(home, "format-3")
    app = start_app()
    settings = app.settings.current
    assert (settings.theme, settings.system_prompt) == ("dark", "Be kind.")
    assert app.settings.of_model("m") == ModelSettings(context=2048, image_detail="high")
    assert [model.id for model in app.remotes.models] == ["scripted"]

    app.tools.read()
    weather, desk = added_servers(app)
    assert weather.spec == ServerSpec(url="https://weather.invalid/mcp", headers={"X-Key": "${env:WEATHER_KEY}"})
    assert (weather.state, desk.state, desk.spec.env) == ("off", "waiting", {"UNITS": "${secret:UNITS}"})
    switch_on(app, "guest", LocalServer(tmp_path).spec)  # the same program, at a place that exists
    tools = [replace(one, server="desk") for one in app.tools.tools_of("guest", Task(), afresh=True)]
    assert [tool.name for tool in tools if app.tools.is_allowed(tool)] == ["echo"]

    assert app.collections.all == {"Notes": Collection(("/tmp/example/notes",), "")}
    app.collections.remove_folder("Notes", "/tmp/example/notes")
    app.collections.add_folder("Notes", write_texts(tmp_path / "notes", {"seeds.txt": "Sow hellebores in August."}))
    app.collections.update("Notes", Task())
    assert [hit.passage.name for hit in app.collections.search("Notes", [("sow", 1)], 5, Task()).hits] == ["seeds.txt"]
    assert app.heard == []
