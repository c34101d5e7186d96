import base64
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from inglenook import __version__
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.config.network import OfflineError
from inglenook.updates import installing
from inglenook.updates.manifest import Manifest, signed, verified
from inglenook_resources import FOLDER
from support.releases import INSTALLER
from support.source import ROOT

BUNDLED = (FOLDER / "catalogue.csv").read_text("utf-8")
RENEWED = BUNDLED.replace("SmolLM2 360M", "Newcomer 360M")
KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


def titles(app):
    return {one.entry.title for one in app.catalogue.ranking(Task()).suggestions}


def test_a_newer_release_is_found_and_fetched_and_nothing_about_the_user_is_sent(releases, app):
    releases.publish("0.10.0")
    update = app.updates.check(Task())
    app.updates.download(update, Task())
    assert (update.version, update.file.read_bytes()) == ("0.10.0", INSTALLER)
    usual = {"Accept": "*/*", "Accept-Encoding": "identity", "Connection": "keep-alive", "User-Agent": "Inglenook"}
    sent = usual | {"Host": releases.address.removeprefix("http://")}
    assert releases.requests == [("/manifest.signed", sent), ("/installer", sent)]


def test_the_same_version_is_no_update(releases, app):
    releases.publish(__version__)
    assert app.updates.check(Task()) is None


def test_a_manifest_that_another_key_signed_is_refused(releases, app):
    releases.publish(key=KEY, catalogue=RENEWED)
    with pytest.raises(UserError, match="signature"):
        app.updates.check(Task())
    assert app.updates.check_if_due(Task()) is None
    assert "Newcomer 360M" not in titles(app)


@given(st.integers(0, 140), st.integers(1, 255))
def test_a_manifest_with_any_byte_changed_is_refused_or_says_the_same(at, change):
    manifest = Manifest("1.2.3", 1, {})
    file = bytearray(signed(manifest, KEY.private_bytes_raw()))
    file[at] ^= change
    try:
        assert verified(bytes(file), KEY.public_key().public_bytes_raw()) == manifest  # base64 has spare bits
    except UserError as error:
        assert "signature" in str(error)


@pytest.mark.parametrize(
    "served", [b"the bad program", INSTALLER[:-1], INSTALLER * 100_000], ids=["other", "cut", "long"]
)
def test_a_changed_installer_is_refused_and_not_kept(releases, app, served):
    releases.publish()
    releases.files["/installer"] = served
    update = app.updates.check(Task())
    with pytest.raises(UserError, match="not the one that was signed"):
        app.updates.download(update, Task())
    assert list(update.file.parent.iterdir()) == []


def test_an_installer_that_changes_on_the_disk_is_not_run(releases, app, monkeypatch):
    monkeypatch.setattr(installing, "install_and_restart", pytest.fail)
    releases.publish()
    app.updates.download(update := app.updates.check(Task()), Task())
    update.file.write_bytes(b"the bad program")
    with pytest.raises(UserError, match="not the one that was signed"):
        app.updates.install(update)


def test_an_older_version_and_an_earlier_manifest_are_refused(releases, app):
    releases.publish("0.2.0")
    with pytest.raises(UserError, match=r"0\.2\.0 is older"):
        app.updates.check(Task())
    releases.publish("9.0.0", issued=200)
    app.updates.check(Task())
    releases.publish("8.0.0", issued=199)
    with pytest.raises(UserError, match="is older"):
        app.updates.check(Task())
    assert app.updates.check_if_due(Task()).version == "9.0.0"


def test_it_looks_only_if_the_user_agreed_once_a_day_and_never_offline(releases, app):
    releases.publish()
    assert app.updates.check_if_due(Task()) is None
    app.settings.set(checks_updates=True, offline=True)
    assert app.updates.check_if_due(Task()) is None
    with pytest.raises(OfflineError):
        app.updates.check(Task())
    assert releases.requests == []
    app.settings.set(offline=False)
    assert app.updates.check_if_due(Task()) == app.updates.check_if_due(Task()) is not None
    assert len(releases.requests) == 1
    os.utime(app.paths.cache / "updates" / "manifest", (0, 0))
    app.updates.check_if_due(Task())
    assert len(releases.requests) == 2


def test_a_build_from_source_checks_nothing(app):
    app.settings.set(checks_updates=True)
    assert (app.updates.are_offered, app.updates.check_if_due(Task())) == (False, None)


def test_the_catalogue_is_renewed_without_a_release_and_stays_so(releases, start_app):
    releases.publish(__version__, catalogue=RENEWED)
    app = start_app()
    assert "Newcomer 360M" not in titles(app)
    app.updates.check(Task())
    assert "Newcomer 360M" in titles(app) & titles(start_app())


@pytest.mark.parametrize(
    ("version", "catalogue"), [(__version__, "repo,new_column\na,b\n"), ("99.0.0", RENEWED)], ids="ab"
)
def test_a_catalogue_for_another_version_leaves_the_bundled_one(releases, app, version, catalogue):
    releases.publish(version, catalogue=catalogue)
    app.updates.check(Task())
    assert "SmolLM2 360M" in titles(app)


def test_the_release_script_signs_what_the_program_accepts(tmp_path):
    names = [f"Inglenook-{__version__}-setup.exe", f"inglenook_{__version__}_amd64.deb"]
    for name in names:
        (tmp_path / name).write_bytes(INSTALLER)
    public_key = KEY.public_key().public_bytes_raw()
    keys = {"UPDATE_PRIVATE_KEY": KEY.private_bytes_raw(), "UPDATE_PUBLIC_KEY": public_key}
    environment = os.environ | {name: base64.b64encode(key).decode() for name, key in keys.items()}
    for action in (["release", tmp_path, "https://a.invalid"], ["catalogue", tmp_path]):
        subprocess.run(
            [sys.executable, ROOT / "packaging" / "release_manifest.py", *action], env=environment, check=True
        )
    manifest = verified((tmp_path / "manifest.signed").read_bytes(), public_key)
    assert (manifest.version, manifest.catalogue) == (__version__, BUNDLED)
    assert {ending: one.address for ending, one in manifest.installers.items()} == {
        "-setup.exe": f"https://a.invalid/{names[0]}",
        "_amd64.deb": f"https://a.invalid/{names[1]}",
    }


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    """A copy that came as an archive, in whose folder the user keeps a file, and the archive of a newer one."""
    folder = tmp_path / "inglenook"
    for name in ("inglenook", "_internal/old.so", "notes.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"old")
    with tarfile.open(archive := tmp_path / "new.tar.xz", "w:xz") as content:
        for name in ("inglenook", "_internal/new.so"):
            member = tarfile.TarInfo(f"inglenook/{name}")
            member.size = 3
            content.addfile(member, io.BytesIO(b"new"))
    monkeypatch.setattr(sys, "executable", str(folder / "inglenook"))
    return archive, lambda: {file.name: file.read_text() for file in folder.rglob("*") if file.is_file()}


def test_an_archive_replaces_the_program_and_nothing_else(unpacked, monkeypatch):
    archive, files = unpacked
    monkeypatch.setattr(installing, "start_detached", (started := []).append)
    installing.install_and_restart(archive)
    assert (files(), len(started)) == ({"inglenook": "new", "new.so": "new", "notes.txt": "old"}, 1)


@pytest.mark.parametrize("failing", range(4))
def test_an_update_that_fails_midway_leaves_the_old_program_whole(unpacked, monkeypatch, failing):
    archive, files = unpacked
    before = files()
    rename = Path.rename
    moves = iter(range(99))

    def failing_once(source, target):
        if next(moves) == failing:
            raise PermissionError("denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing_once)
    with pytest.raises(UserError, match="not installed: denied"):
        installing.install_and_restart(archive)
    assert files() == before
