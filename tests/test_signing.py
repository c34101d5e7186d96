import importlib
from pathlib import Path


def test_every_binary_is_signed_before_it_is_packed_and_then_the_installer(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "packaging")
    for_windows = importlib.import_module("for_windows")
    commands = []
    monkeypatch.setattr(for_windows, "run", lambda *command: commands.append(command))
    monkeypatch.setenv("WINDOWS_SIGN_COMMAND", r'"C:\Program Files\sign.exe" sign /fd sha256')
    (tmp_path / "inglenook" / "gpu").mkdir(parents=True)
    binaries = [tmp_path / "inglenook" / name for name in ("_ssl.pyd", "gpu/ggml-vulkan.DLL", "inglenook.exe")]
    for file in (*binaries, tmp_path / "inglenook" / "LICENSE"):
        file.touch()
    (installer,) = for_windows.make(tmp_path, tmp_path, "1.0")
    *before, packing, after = commands
    assert "makensis" in str(packing[0])
    sign = r"C:\Program Files\sign.exe", "sign", "/fd", "sha256"
    assert [*before, after] == [(*sign, file) for file in (*binaries, installer)]
