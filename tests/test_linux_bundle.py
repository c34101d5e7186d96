import importlib
import sys
from pathlib import Path


def test_a_python_with_its_own_openssl_is_bundled_with_that_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "packaging")
    for_linux = importlib.import_module("for_linux")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    (own := tmp_path / "lib").mkdir()
    (own / "libcrypto.so.3").touch()
    (own / "libstdc++.so.6").touch()
    found = [(name, f"/lib/{name}", "BINARY") for name in ("libcrypto.so.3", "libffi.so.8", "libstdc++.so.6")]
    sources = [source for _, source, _ in for_linux.with_pythons_own_libraries(found)]
    assert sources == [str(own / "libcrypto.so.3"), "/lib/libffi.so.8", "/lib/libstdc++.so.6"]
