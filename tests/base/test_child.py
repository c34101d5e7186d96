import time

import pytest

from inglenook.base.child import Child, ChildFailed, start_spare
from inglenook.base.tasks import Task


def test_a_slow_start_does_not_count_against_a_call_but_its_own_time_does(tmp_path, monkeypatch):
    (tmp_path / "scanned_for_viruses.py").write_text("import time; time.sleep(2.5)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    start_spare("scanned_for_viruses")
    with Child(timeout_s=2) as child:
        assert child.call(Task(), abs, -3) == 3
        with pytest.raises(ChildFailed, match="within 2 seconds"):
            child.call(Task(), time.sleep, 60)
