import socket
import threading
import time

import pytest

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.conversation.parts import FilePart
from inglenook.tools.definitions import PYTHON
from inglenook.tools.python import sandbox
from support.tooling import reply_to_calls, results_sent


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("sandbox")
    return lambda code, task=None, **files: sandbox.run_python(code, files, scratch, task or Task())


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("print(2 ** 80, 'é李')", "1208925819614629174706176 é李"),
        ("x = 6\nx * 7", "42"),
        ("total = 6 * 7", "total = 42"),
        ("import sys\nprint(1)\nsys.exit()", "1"),
        ("from zoneinfo import *\nfrom datetime import *\ndatetime(2020, 7, 1, tzinfo=ZoneInfo('Europe/Oslo'))", None),
    ],
)
def test_code_gives_what_it_prints_or_its_last_value(run, code, printed):
    assert run(code) == sandbox.Run(printed or "2020-07-01 00:00:00+02:00")


def test_its_clock_is_the_users(run):
    code = (
        "from datetime import *\nround((datetime.now() - datetime.now(UTC).replace(tzinfo=None)).total_seconds() / 60)"
    )
    assert run(code).printed == str(time.localtime().tm_gmtoff // 60)


def test_an_error_names_its_own_line_and_keeps_what_was_printed(run):
    ran = run("print('before')\n1 / 0")
    assert (ran.printed, ran.error.count("File "), "line 2" in ran.error) == ("before", 1, True)
    assert ran.error.endswith("ZeroDivisionError: division by zero")


def test_code_reaches_no_file_socket_or_variable_of_ours(run, tmp_path, monkeypatch):
    monkeypatch.setenv("OUR_SECRET", "lantern")
    (secret := tmp_path / "secret.txt").write_text("lantern")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        attempts = [
            f"open({str(secret)!r}).read()",
            f"open('/zoneinfo/' + '../' * 20 + {secret.as_posix()!r}).read()",
            f"open('/python-stdlib/' + '../' * 20 + {secret.as_posix()!r}).read()",
            f"os.symlink({str(secret)!r}, 'link') or open('link').read()",
            f"open({(tmp_path / 'new.txt').as_posix()!r}, 'w')",  # with backslashes, it would name a file of its own
            "open('/zoneinfo/new', 'w')",
            "open('/python-stdlib/new.py', 'w')",
            "os.environ['OUR_SECRET']",
            f"socket.create_connection(('127.0.0.1', {port}))",
            f"urllib.request.urlopen('http://127.0.0.1:{port}')",
            "subprocess.run(['whoami'])",
            "__import__('inglenook')",
        ]
        code = f"""
import os, socket, subprocess, urllib.request
for attempt in {attempts!r}:
    try:
        print('reached', attempt, eval(attempt))
    except (OSError, KeyError, ImportError):
        print('refused')
"""
        assert run(code).printed.split("\n") == ["refused"] * len(attempts)
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    assert list(tmp_path.iterdir()) == [secret]


@pytest.mark.parametrize("code", ["while True: pass", "import time; time.sleep(600)", "while True: print('x' * 999)"])
def test_endless_code_ends_at_the_limit(run, monkeypatch, code):
    monkeypatch.setattr(sandbox, "TIME_LIMIT_S", 1)
    ran = run(code)
    assert (ran.error, len(ran.printed) < 210_000) == ("It was stopped at its limit of 1 s.", True)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("bytearray(10 ** 9)", "MemoryError"),
        ("def fill():\n  all = []\n  while True: all.append(bytearray(10 ** 7))\nfill()", "memory"),
        ("with open('big', 'wb') as file:\n  while True: file.write(bytes(10 ** 7))", "OSError"),
        ("import os; os._exit(3)", "abruptly"),
    ],
)
def test_a_huge_allocation_or_a_crash_ends_cleanly(run, code, error):
    assert error.lower() in run(code).error.lower()


def test_stop_ends_it(run):
    task = Task()
    threading.Timer(0.5, task.cancel).start()
    with pytest.raises(Cancelled):
        run("while True: pass", task)


def test_it_reads_the_chats_text_without_approval_and_its_files_are_kept(app, scripted, tmp_path):
    (real := tmp_path / "orders.md").write_text("changed since")
    code = "import os\nos.mkdir('d')\nopen('d/sum.txt', 'w').write(open('orders.md').read().upper())\nprint('ok')"
    calls = [("run_python", {"code": code}), ("run_python", {"code": "open('other.csv')"})]
    attached = [FilePart("orders.md", "ab", str(real))]
    (wrote, missed), questions = reply_to_calls(app, scripted, calls, (PYTHON,), attached=attached)
    assert (questions, [(one.name, one.data) for one in wrote.files]) == ([], [("d_sum.txt", b"AB")])
    assert (missed.result.status, "The files here are: orders.md" in results_sent(scripted)[1]) == ("failed", True)
