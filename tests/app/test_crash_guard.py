import subprocess
import sys

import pytest

from inglenook.app.runtime.crash_guard import CrashGuard
from inglenook.app.runtime.loader import LoadRefused
from support.asking import load

LOAD_FOR_EVER = """
import pathlib, sys
from inglenook.app.runtime.crash_guard import CrashGuard
with CrashGuard(pathlib.Path(sys.argv[1])).loading("m"):
    print(flush=True)
    input()
"""


def test_a_load_in_another_process_is_no_crash_until_that_process_dies(home):
    command = [sys.executable, "-c", LOAD_FOR_EVER, home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert CrashGuard(home).crashes("m") == 0
        other.kill()
    assert (CrashGuard(home).crashes("m"), CrashGuard(home).crashes("another")) == (1, 0)


def test_one_crash_is_forgiven_and_forgotten_by_a_good_load(app, home, tiny):
    (home / "loading").write_text(str(tiny), "utf-8")  # the first release's name for the marker
    assert app.crash_guard.crashes(str(tiny)) == 1
    load(app, tiny)
    assert not list(home.glob("*loading*"))


def test_a_model_that_crashed_twice_loads_only_when_forced(app, home, tiny):
    for name in ("loading-1", "loading-2"):
        (home / name).write_text(str(tiny), "utf-8")
    with pytest.raises(LoadRefused, match="crashed Inglenook twice"):
        load(app, tiny)
    load(app, tiny, anyway=True)
    assert app.crash_guard.crashes(str(tiny)) == 0
