import json
import sys

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.cli.console import ProgressLine, say_json


def test_a_line_of_json_is_one_line_to_any_reader(capsys):
    text = "a\x85b\u2028c\u2029d\x7f\x1b\ré"
    say_json({"text": text}, one_line=True)
    (line,) = capsys.readouterr().out.splitlines()
    assert line.isprintable()
    assert json.loads(line) == {"text": text}


def test_a_remark_stays_on_the_terminal_and_a_stage_is_redrawn(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    task = Task(ProgressLine())
    task.report(tr("Searching {collection}", collection="Acme Inc."))
    task.remark(tr("It fits."))
    assert capsys.readouterr().err == "\r\x1b[KSearching Acme Inc.\r\x1b[KIt fits.\n"
