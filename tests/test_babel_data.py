import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import babel

babel_data = runpy.run_path(str(Path(__file__).parent.parent / "packaging" / "babel_data.py"))
FORMAT_EVERYTHING = """
import datetime, babel
from inglenook.base import i18n, units
texts = [units.size_text(5e9), units.count_text(8e9), units.percent_text(0.5), units.duration_text(5)]
texts += [units.ago_text(1e9), units.clock_text(1e9), units.month_text(datetime.date.today(), with_year=True)]
assert i18n.shown(units.list_text(texts)) != units.list_text(texts)
print(babel.__file__)
"""


def test_a_locale_needs_its_parents():
    assert babel_data["with_parents"]("es_MX") == {"es_MX", "es_419", "es", "root"}


def test_what_an_installer_keeps_of_babel_is_small_and_enough(tmp_path):
    def unused(folder, names):
        return [name for name in names if babel_data["is_unused"](f"babel/{Path(folder).name}/{name}")]

    kept = shutil.copytree(Path(babel.__file__).parent, tmp_path / "babel", ignore=unused)
    assert sum(file.stat().st_size for file in kept.glob("locale-data/*")) < 2e6
    path = os.pathsep.join((str(tmp_path), *sys.path))
    environment = os.environ | {"INGLENOOK_LANGUAGE": "pseudo", "PYTHONPATH": path, "PYTHONUTF8": "1"}
    printed = subprocess.check_output([sys.executable, "-c", FORMAT_EVERYTHING], env=environment, encoding="utf-8")
    assert Path(printed.strip()).parent == kept
