import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QLibraryInfo

pytestmark = pytest.mark.only_on("linux")


@pytest.fixture
def for_linux(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "packaging")
    return importlib.import_module("for_linux")


def compile_library(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *options], input=source, text=True, check=True)


def test_a_python_with_libraries_of_its_own_is_bundled_with_those_that_it_links(for_linux, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    expat, module = tmp_path / "lib/libexpat.so.1", tmp_path / "lib/python3/lib-dynload/pyexpat.so"
    compile_library(expat, "int parse(void) { return 1; }")
    linking = f"-L{expat.parent}", f"-l:{expat.name}", "-Wl,-rpath,$ORIGIN/../.."
    compile_library(module, "int parse(void); int start(void) { return parse(); }", *linking)
    expat.with_name("libstdc++.so.6").touch()
    found = [(name, f"/lib/{name}", "BINARY") for name in (expat.name, "libffi.so.8", "libstdc++.so.6")]
    chosen = for_linux.with_pythons_own_libraries([*found, (module.name, str(module), "EXTENSION")])
    assert [source for _, source, _ in chosen] == [str(expat), "/lib/libffi.so.8", "/lib/libstdc++.so.6", str(module)]


def test_the_deb_depends_on_each_library_that_qts_decoder_needs(for_linux):
    qt = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PrefixPath))
    decoder = qt / "lib/libQt6Multimedia.so.6", qt / "plugins/multimedia/libffmpegmediaplugin.so"
    headers = subprocess.check_output(["objdump", "--private-headers", *decoder], text=True)
    needed = [name for name in re.findall(r"NEEDED +(lib\S+)", headers) if not (qt / "lib" / name).exists()]
    # Debian names a library's package after its soname, with a hyphen between two numbers.
    packages = {re.sub(r"(?<=\d)\.so\.", "-", name).replace(".so.", "").lower() for name in needed}
    assert "libpulse0" in packages
    assert packages - {"libc6", "libm6", "libgcc_s1"} <= set(re.findall(r"lib[^\s,]+", for_linux._DEPENDS))
