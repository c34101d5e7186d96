import pytest

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.hardware.load import OtherPrograms
from support.asking import load
from support.shapes import write_tiny


@pytest.fixture
def running(app, tiny):
    return app.scheduler.reload(app.library.find(str(tiny)), Task())


def pass_time(app, seconds):
    for entry in app.scheduler._queue.residents.values():
        entry.used_at -= seconds
    app.maintenance.run_once()


def test_an_idle_model_unloads_after_the_set_time(app, running):
    app.settings.set(idle_minutes=5, tune=False)
    for idle_s, expected in ((290, running), (20, None)):
        pass_time(app, idle_s)
        assert app.scheduler.latest is expected


def test_a_model_that_is_loaded_after_the_idle_time_has_passed_stays(app, running, tmp_path):
    app.settings.set(idle_minutes=1, tune=False)
    pass_time(app, 50)
    other = load(app, write_tiny(tmp_path / "other.gguf"))
    pass_time(app, 20)
    assert app.scheduler.instances == [other]
    again = load(app, running.model)
    pass_time(app, 0)
    assert again in app.scheduler.instances


def test_a_model_in_use_is_never_idle(app, running):
    app.settings.set(idle_minutes=1, tune=False)
    with app.scheduler.acquire(running.model, Task()):
        pass_time(app, 600)
    pass_time(app, 0)
    assert app.scheduler.latest is running


def test_timings_that_other_programs_spoilt_are_not_kept(unmeasured, app, running, monkeypatch):
    monkeypatch.setattr(OtherPrograms, "were_busy", lambda _: True)
    with pytest.raises(Cancelled):
        app.benchmark.tune(running, Task(), only_if_quiet=True)
    assert not app.benchmark.is_tuned(running)
    app.benchmark.tune(running, Task())
    assert app.benchmark.is_tuned(running)
