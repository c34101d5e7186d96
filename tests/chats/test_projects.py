import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats import json_export
from inglenook.chats.importers.run import import_chats
from inglenook.chats.project_store import ProjectStore
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Project
from inglenook.conversation.options import ChatOptions
from support.homes import as_released, chat_of, files_holding, released_export

GARDEN = Project("Garden", "We grow hellebores.", "big", ("Seeds",), ("weather",))


@pytest.fixture
def projects(store):
    return ProjectStore(store.database)


@pytest.fixture
def chat(store, projects):
    """It had a model and a collection of its own before it joined the project."""
    chat = chat_of(store, "When do I sow?")
    store.change(chat.id, model="small", options=ChatOptions(documents=("Own",)))
    projects.move([chat.id], projects.save(GARDEN))
    return store.chat(chat.id)


def given(store, chat):
    now = store.chat(chat.id)
    return now.model, now.options.documents, now.options.tools


def test_a_chat_takes_what_its_project_gives_and_gives_it_back_on_leaving(store, projects, chat):
    assert (chat.project, given(store, chat)) == (GARDEN, ("big", ("Own", "Seeds"), ("weather",)))
    projects.move([chat.id], None)
    assert (store.chat(chat.id).project, given(store, chat)) == (None, ("big", ("Own",), ()))


def test_a_change_of_the_project_reaches_its_chats_and_leaves_their_own_choices(store, projects, chat):
    projects.save(replace(GARDEN, model="bigger", documents=("Soil",)))
    assert given(store, chat) == ("bigger", ("Own", "Soil"), ("weather",))
    store.change(chat.id, model="mine", options=ChatOptions())
    projects.save(replace(GARDEN, model="biggest", documents=("Soil",), tools=("weather", "clock")))
    assert given(store, chat) == ("mine", (), ("clock",))


def test_a_project_needs_a_name_and_a_deleted_one_takes_no_chats(projects, chat):
    with pytest.raises(UserError, match="no name"):
        projects.save(Project(" \n"))
    projects.delete(GARDEN)
    with pytest.raises(UserError, match="has been deleted"):
        projects.move([chat.id], GARDEN)


def test_deleting_a_project_keeps_its_chats_and_can_be_undone(store, projects, chat):
    inside = projects.delete(GARDEN)
    assert (projects.listed(), store.whole(chat.id).selected[0].text) == ([], "When do I sow?")
    projects.restore(GARDEN, inside)
    assert (store.chat(chat.id), store.removed()) == (chat, {})


def test_a_deleted_project_is_erased_from_the_backups(store, projects, chat, home):
    store.back_up_if_due()
    projects.delete(GARDEN)
    store.erase_removed(store.removed())
    store.database.close()
    assert (files_holding(home, "hellebores"), store.heard) == ([], [])


def test_chats_of_the_first_release_join_a_project_and_the_archive(released, store, projects, open_store):
    assert as_released(store) == released_export()
    diary = store.titled("Diary")
    projects.move([diary.id], projects.save(GARDEN))
    store.mark([diary.id], archived=True)
    again = open_store().chat(diary.id)
    assert (again.project, again.archived) == (GARDEN, True)
    projects.delete(GARDEN)
    store.erase_removed(store.removed())  # its backups have no table of projects
    assert store.heard == []


@pytest.mark.parametrize("has_chats", [True, False])
def test_projects_come_back_from_a_backup(store, projects, open_store, home, has_chats):
    projects.save(GARDEN)
    if has_chats:
        projects.move([chat_of(store, "Sow").id], GARDEN)
        store.mark([1], archived=True)
    store.back_up_if_due()
    before = store.summaries()
    store.database.close()
    (home / "chats.db").unlink()
    restored = open_store()
    assert (ProjectStore(restored.database).listed(), restored.summaries()) == ([GARDEN], before)
    restored.database.close()
    assert (again := open_store()).summaries() == before and again.heard == []


@pytest.mark.parametrize("has_backup", [True, False])
def test_a_garbled_project_costs_no_chat(store, chat, open_store, home, has_backup):
    if has_backup:
        store.back_up_if_due()
    store.database.close()
    with closing(sqlite3.connect(home / "chats.db")) as db, db:
        db.execute("""UPDATE projects SET tools = '["cut'""")
    whole = open_store().whole(chat.id)
    assert (whole.selected[0].text, whole.chat.project) == ("When do I sow?", GARDEN if has_backup else None)


def test_a_json_export_carries_projects_and_the_archive(store, projects, chat, tmp_path):
    second = chat_of(store, "And reap?")
    projects.move([second.id], GARDEN)
    store.mark([second.id], archived=True)
    (path := tmp_path / "chats.json").write_text("".join(json_export.as_json(map(store.whole, (1, 2)))), "utf-8")
    other = ChatStore(None, pytest.fail)
    import_chats(other.database, path, Task())
    assert ProjectStore(other.database).listed() == [GARDEN]
    assert other.summaries() == store.summaries()


def test_a_new_message_takes_a_chat_out_of_the_archive(store, chat):
    store.mark([chat.id], archived=True)
    store.add(chat.id, replace(store.whole(chat.id).messages[0], uid="another"))
    assert not store.chat(chat.id).archived
