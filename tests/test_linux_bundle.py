import importlib
import subprocess
import sys
from pathlib import Path

import pytest


def compile_library(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *options], input=source, text=True, check=True)


@pytest.mark.only_on("linux")
def test_a_python_with_libraries_of_its_own_is_bundled_with_those_that_it_links(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "packaging")
    for_linux = importlib.import_module("for_linux")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    expat, module = tmp_path / "lib/libexpat.so.1", tmp_path / "lib/python3/lib-dynload/pyexpat.so"
    compile_library(expat, "int parse(void) { return 1; }")
    linking = f"-L{expat.parent}", f"-l:{expat.name}", "-Wl,-rpath,$ORIGIN/../.."
    compile_library(module, "int parse(void); int start(void) { return parse(); }", *linking)
    expat.with_name("libstdc++.so.6").touch()
    found = [(name, f"/lib/{name}", "BINARY") for name in (expat.name, "libffi.so.8", "libstdc++.so.6")]
    chosen = for_linux.with_pythons_own_libraries([*found, (module.name, str(module), "EXTENSION")])
    assert [source for _, source, _ in chosen] == [str(expat), "/lib/libffi.so.8", "/lib/libstdc++.so.6", str(module)]
