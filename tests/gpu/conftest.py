import os

import pytest

from inglenook.app.estimate.computer import Computer
from support import breakable_card


@pytest.fixture(scope="session")
def plugged_in(tmp_path_factory):
    assert os.environ.get("INGLENOOK_ENGINE"), "Run these tests with ./check --gpu"
    return breakable_card.plug_in(tmp_path_factory.mktemp("card"))


@pytest.fixture(autouse=True)
def card(plugged_in, monkeypatch):
    """A sound, empty card of 8 GiB. Its true speed is not learnt, or every later plan would prefer the CPU."""
    monkeypatch.setattr(Computer, "learn", lambda *_: None)
    plugged_in.reset()
    return plugged_in
