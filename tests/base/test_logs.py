import logging
import os
import stat
import sys
import threading
from functools import partial

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.errors import UserError, explain
from inglenook.base.logs import start_logging
from inglenook.base.paths import Paths
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from support.platforms import posix_only


@pytest.fixture
def paths(tmp_path, monkeypatch):
    """A home under the usual umask. What `start_logging` installs is taken out again afterwards."""
    for owner, name in ((sys, "excepthook"), (threading, "excepthook"), (logging, "raiseExceptions")):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(logging.root, "handlers", [])
    umask = os.umask(0o022)
    yield Paths.under(tmp_path / "home")
    os.umask(umask)
    for handler in logging.root.handlers:
        if isinstance(handler, logging.FileHandler):
            handler.close()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_control_codes_are_escaped_in_the_log(paths):
    start_logging(paths)
    hostile = "\x1b]0;title\x07\x9b2J\u202e\r\n2026-01-01 00:00:00 ERROR forged"
    logging.getLogger("inglenook.engine").error("%s", hostile)
    lines = paths.log_file.read_text("utf-8").split("\n")
    assert all(line.isprintable() and not line.startswith("2026-01-01 00:00:00") for line in lines)
    assert r"\x1b]0;title\x07\x9b2J\u202e\r\n2026" in lines[0]


@pytest.mark.parametrize("kind", [UserError, KeyError, partial(FileNotFoundError, 2, "No such file")])
def test_an_error_is_shown_but_only_its_kind_and_place_are_logged(paths, kind):
    start_logging(paths)
    secret = "quillwort.pdf"
    try:
        try:
            raise ExceptionGroup(secret, [ValueError(secret)])
        except ExceptionGroup as cause:
            raise kind(secret) from cause
    except Exception as error:
        assert secret in explain(error)
        logged = paths.log_file.read_text("utf-8")
        assert type(error).__name__ in logged
    assert "test_logs.py" in logged
    assert secret not in logged


def test_what_a_library_logs_is_left_out_but_for_its_place(paths):
    start_logging(paths)
    secret = "quillwort"
    logging.getLogger("some.library").error("Cannot parse %s", secret, exc_info=ValueError(secret))
    logged = paths.log_file.read_text("utf-8")
    assert "some.library: An entry from test_logs.py" in logged
    assert secret not in logged


def test_remote_complaints_in_older_logs_are_erased(paths):
    paths.logs.mkdir(parents=True)
    older = paths.logs / "inglenook.log.1"
    older.write_bytes(
        b"2026-01-01 10:00:00,000 WARNING x: box answered with error 400: my\nsecret Check the server.\n"
        b"2026-01-01 10:00:01,000 INFO x: Loading\n"
        b"2026-01-01 10:00:02,000 WARNING x: box failed while it answered: my secret\n"
    )
    start_logging(paths)
    assert [line.partition("x: ")[2] for line in older.read_text("utf-8").splitlines()] == [
        "box answered with error 400.",
        "Loading",
        "box failed while it answered.",
    ]


def test_an_unwritable_log_stops_nothing(paths):
    paths.log_file.mkdir(parents=True)
    start_logging(paths)
    assert explain(UserError("Shown.")) == "Shown."


@posix_only
def test_a_new_home_is_private(paths):
    start_logging(paths)
    assert [mode(path) for path in (paths.data, paths.cache, paths.logs, paths.log_file)] == [0o700] * 3 + [0o600]


@posix_only
def test_an_existing_home_becomes_private_but_its_models_stay_reachable(paths):
    private = ["chats.db", "chats.db-wal", "chats.db.damaged-1", "backups/chats-1.db", "logs/inglenook.log.1"]
    for name in [*private, "models/shared.gguf"]:
        (paths.data / name).parent.mkdir(parents=True, exist_ok=True)
        (paths.data / name).touch()
    start_logging(paths)
    assert {mode(paths.data / name) for name in private} == {0o600}
    assert [mode(paths.data / name) for name in ("", "backups", "models")] == [0o711, 0o700, 0o755]
    assert mode(paths.data / "models/shared.gguf") == 0o644


@posix_only
def test_permissions_are_not_changed_through_a_link(paths, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "file").touch()
    paths.data.mkdir()
    (paths.data / "backups").symlink_to(elsewhere)
    (paths.data / "settings.json").symlink_to(elsewhere / "file")
    paths.make_private()
    assert [mode(elsewhere), mode(elsewhere / "file")] == [0o755, 0o644]


@pytest.mark.parametrize("status", [400, 200], ids=["refused", "in mid-reply"])
def test_a_remote_servers_complaint_stays_out_of_the_log(paths, app, scripted, status):
    start_logging(paths)
    app.remotes.connect(scripted.address, "", Task())
    complaint = b'{"error": {"message": "Cannot answer quillwort"}}'
    scripted.status = status
    scripted.script = [b"data: " + complaint + b"\n\n" if status == 200 else complaint]
    reply = app.responder.send(app.chats.create(Chat()).id, Draft("quillwort"), ReplyOptions(scripted.model))
    assert reply.ended.wait(60)
    assert "Cannot answer quillwort" in explain(reply.error)
    assert "quillwort" not in paths.log_file.read_text("utf-8")
