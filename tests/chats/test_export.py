import json
import os

import pytest

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats import export, json_export, readable_export
from inglenook.chats.importers.run import import_chats
from inglenook.chats.store import files_of
from inglenook.chats.tree import Chat, Project, StoredMessage
from inglenook.conversation.parts import FilePart, NoticePart, Passage, SourcesPart, TextPart, parts_of
from inglenook.markup.contained import contained
from inglenook.markup.html import to_html
from support.homes import chat_of, released_export
from support.platforms import needs_symlinks, posix_only


@pytest.mark.parametrize("name", ["chats.db", "chats.db-wal", "cache/../chats.db", "backups/new.md", "settings.json"])
def test_an_export_onto_inglenooks_own_files_is_refused(app, home, name):
    chat_of(app.store, "text")
    with pytest.raises(UserError, match="nothing was written"):
        app.transfers.export_to(None, "markdown", home / name, Task())
    app.store.database.close()
    assert len(app.store.summaries()) == 1
    assert app.heard == []


@pytest.mark.parametrize("link", [pytest.param(os.symlink, marks=needs_symlinks), os.link])
def test_an_export_onto_a_link_to_the_database_is_refused(store, home, tmp_path, link):
    chat_of(store, "text")
    link(home / "chats.db", tmp_path / "out.md")
    with pytest.raises(UserError, match="nothing was written"):
        export.write_to(tmp_path / "out.md", [b"text"], files_of(home / "chats.db"))


@needs_symlinks
def test_an_export_is_written_through_a_symbolic_link(tmp_path):
    (tmp_path / "link.md").symlink_to("real.md")
    export.write_to(tmp_path / "link.md", [b"one ", b"two"], [])
    assert (tmp_path / "link.md").is_symlink()
    assert (tmp_path / "real.md").read_text("utf-8") == "one two"


@posix_only
def test_an_export_is_written_into_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        export.write_to(tmp_path / "pipe", [b"text"], [])
        assert reader.read() == b"text"


def test_an_export_that_was_edited_wrongly_names_the_value(store, tmp_path):
    chats = released_export()
    chats[0]["messages"][1]["status"] = "Done"
    chats[2]["chat"]["leaf_id"] = 2.0
    (tmp_path / "edited.json").write_text(json.dumps(chats))
    result = import_chats(store.database, tmp_path / "edited.json", Task())
    assert result.chats == 2
    assert "Chat 1 of edited.json" in result.problems[0]
    assert "messages[1].status" in result.problems[0]


def test_an_export_holds_each_text_once(store):
    chat = store.create(Chat("Title"))
    store.add(chat.id, StoredMessage("assistant", parts_of("answer", "thought", [FilePart("a.txt", "table")])))
    store.add(chat.id, StoredMessage("assistant"))
    exported = "".join(json_export.as_json([store.whole(chat.id)]))
    assert [exported.count(f'"{text}"') for text in ("answer", "thought", "table")] == [1, 1, 1]
    assert json_export.from_json(json.loads(exported)[0]).messages == store.whole(chat.id).messages


def test_exporting_all_takes_the_projects_that_have_no_chats(app, tmp_path):
    projects = [app.chats.projects.save(Project(name, f"About the {name}.")) for name in ("attic", "barn", "cellar")]
    app.chats.projects.move([chat_of(app.store, "text").id], projects[0])
    app.chats.create(Chat("Empty", project=projects[1]))
    for form in ("markdown", "html", "json"):
        assert "".join(app.transfers.export(None, form)).count("About the") == 3
        assert "cellar" not in "".join(app.transfers.export([1], form))
    app.transfers.export_to(None, "json", tmp_path / "all.json", Task())
    for project in projects:
        app.chats.delete_project(project)
    app.chats.erase(app.store.uids())
    result = app.transfers.import_from(tmp_path / "all.json", Task())
    assert (result.chats, result.projects, +result.skipped) == (1, 3, {"empty chat": 1})
    assert (app.chats.projects.listed(), len(app.chats.summaries())) == (projects, 1)


def test_show_gives_the_text_beside_the_parts(released, inglenook):
    question, answer, _ = inglenook.json("chats", "show", 1)["messages"]
    assert (question["parts"][0]["name"], answer["content"]) == ("tides.csv", "Saint-Malo.")
    assert answer["parts"] == [{"type": "reasoning", "text": "13 > 0"}, {"type": "text", "text": "Saint-Malo."}]


def test_sources_and_notices_are_exported_and_shown(app, inglenook):
    sources = SourcesPart((Passage("<a>.pdf", "/a.pdf", "The key is blue.", 7, "page"),), collections=("Home",))
    chat = app.chats.create(Chat())
    app.store.add(chat.id, StoredMessage("assistant", (NoticePart("No server."), sources, TextPart("Blue [1]."))))
    whole = [app.chats.whole(chat.id)]
    markdown, html = (
        "".join(readable_export.as_markdown(whole, contained)),
        "".join(readable_export.as_html(whole, to_html)),
    )
    assert r"\[1\] \<a>.pdf, page 7:" + "\n```\nThe key is blue." in markdown
    assert "[1] &lt;a&gt;.pdf, page 7</summary><pre id=" in html
    assert ">The key is blue.</pre>" in html
    assert "No server." in markdown and "No server." in html
    assert "Searched “Home” and found 1 passage.\n[1] <a>.pdf, page 7" in inglenook("chats", "show", chat.id)
