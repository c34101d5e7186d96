from collections import namedtuple
from types import SimpleNamespace

import psutil
import pytest

from inglenook.hardware import load

Times = namedtuple("Times", "user system idle")


@pytest.mark.parametrize(
    ("cores", "working", "busy"), [(2, 0.2, False), (2, 0.35, True), (16, 1, False), (16, 2, True), (16, 8, True)]
)
def test_a_load_that_would_disturb_a_timing_is_not_quiet(monkeypatch, cores, working, busy):
    clock = [0.0]
    fake = SimpleNamespace(monotonic=lambda: sum(clock), sleep=clock.append, process_time=lambda: 0)
    monkeypatch.setattr(load, "time", fake)
    monkeypatch.setattr(psutil, "cpu_count", lambda: cores)
    monkeypatch.setattr(psutil, "cpu_times", lambda: Times(sum(clock) * working, 0, sum(clock) * (cores - working)))
    others = load.OtherPrograms()
    assert load.is_quiet() is not busy
    assert others.were_busy() is busy
