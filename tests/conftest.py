import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import keyring
import pytest
from hypothesis import settings
from keyring.backend import KeyringBackend

from inglenook.app.application import Inglenook
from inglenook.app.load_options import LoadOptions
from inglenook.base.paths import Paths
from inglenook.base.topics import Topic
from inglenook.config.settings import SettingsFile
from inglenook.engine.vision.projector import Projector
from inglenook.server import ports
from inglenook.ui import eager_qt  # noqa: F401
from support import real
from support.hub import LoopbackHub
from support.platforms import OWN_GROUP
from support.projectors import write_seeing
from support.releases import Releases
from support.serving import ScriptedServer
from support.shapes import TINY, header_of, write_model, write_tiny
from support.worker import free_port, rpc_worker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    def applies(item):
        return all(sys.platform in mark.args for mark in item.iter_markers("only_on"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)
    shard, shards = map(int, os.environ.get("INGLENOOK_SHARD", "0/1").split("/"))  # set by `./check --windows`
    items[:] = items[shard::shards]


class MemoryKeyring(KeyringBackend):
    priority = 1

    def __init__(self):
        self.secrets = {}

    def get_password(self, service, name):
        return self.secrets.get((service, name))

    def set_password(self, service, name, secret):
        self.secrets[service, name] = secret

    def delete_password(self, service, name):
        self.secrets.pop((service, name), None)


@pytest.fixture(scope="session")
def probe_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("probe")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, probe_cache):
    """A new user on a computer with no other programs' models, whose hub is unreachable."""
    user = tmp_path_factory.mktemp("user")
    moved = ("XDG_", "HF_HOME", "HF_HUB_CACHE", "HF_TOKEN", "OLLAMA_", "LLAMA_CACHE", "APPDATA", "LOCALAPPDATA")
    for name in [name for name in os.environ if name.startswith(moved)]:
        monkeypatch.delenv(name)
    for name in ("PYTHONIOENCODING", "INGLENOOK_LANGUAGE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(user))
    home = user / "Inglenook häus"
    (home / "cache").mkdir(parents=True)
    monkeypatch.setenv("INGLENOOK_MEASUREMENTS", str(probe_cache))  # so that the computer is measured once
    monkeypatch.setenv("INGLENOOK_HOME", str(home))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    monkeypatch.setattr(ports, "OLLAMA_PORT", free_port())  # the real one may be a developer's Ollama
    keyring.set_keyring(MemoryKeyring())
    return home


@pytest.fixture
def unmeasured(home, monkeypatch):
    """Timings of its own, for a test that changes them or needs there to be none. Ask for it before the app."""
    monkeypatch.delenv("INGLENOOK_MEASUREMENTS")


@pytest.fixture
def endless(home):
    """For a model that says the same for ever, and is to be stopped by the test. Ask for it before the app."""
    SettingsFile(home, pytest.fail).set(ends_loops=False)


@pytest.fixture(scope="session")
def smol():
    return real.real_model()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("tiny") / "tiny.gguf")


@pytest.fixture(scope="session")
def for_a_fork(tmp_path_factory):
    """A whole model, one of whose tensors has another name than llama.cpp expects."""
    header = header_of(TINY["plain"], "f32")
    tensors = tuple(replace(one, name=one.name.replace("ffn_down", "ffn_back")) for one in header.tensors)
    return write_model(tmp_path_factory.mktemp("fork") / "fork.gguf", replace(header, tensors=tensors))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = LoopbackHub(tmp_path / "hub")
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    yield hub
    hub.close()


@pytest.fixture
def real_hub(monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", real.ENVIRONMENT.get("HF_ENDPOINT", ""))


@pytest.fixture
def second_worker():
    with rpc_worker() as (address, _):
        yield address


@pytest.fixture
def worker():
    """Ask for it before the app, so that it ends after it: the engine aborts on losing a worker."""
    with rpc_worker() as (address, _):
        yield address


@pytest.fixture
def start_app(home):
    with ExitStack() as stack:

        def start(**options):
            notices, heard = Topic(), []
            notices.subscribe(heard.append)
            app = stack.enter_context(Inglenook(Paths.under(home), LoadOptions(**options), notices))
            app.heard = heard
            return app

        yield start


@pytest.fixture
def app(start_app):
    return start_app()


class Command:
    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "inglenook", *map(str, arguments)], **pipes, **OWN_GROUP, **options
        )

    def __call__(self, *arguments, stdin=b"", fails=False, **options):
        """Return stdout, or the message if it is meant to fail."""
        with self.start(*arguments, **options) as process:
            out, self.stderr = (stream.decode().replace(os.linesep, "\n") for stream in process.communicate(stdin))
        assert "Traceback" not in self.stderr
        assert "fault of its own" not in self.stderr
        assert (process.returncode > 0) if fails else (process.returncode == 0), self.stderr
        return self.stderr if fails else out

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))


@pytest.fixture
def inglenook():
    return Command()


@pytest.fixture
def scripted():
    server = ScriptedServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def smolvlm():
    return real.real_model(f"{real.SEEING}:Q8_0")


@pytest.fixture(scope="session")
def seer(tmp_path_factory):
    """A tiny model with a projector beside it."""
    return write_seeing(tmp_path_factory.mktemp("seer"))[0]


@pytest.fixture
def encoded(monkeypatch):
    """The digest of the image of each tile whose encoding has begun."""
    digests, encode = [], Projector.encode

    def counting(self, image, *more):
        digests.append(image.digest)
        return encode(self, image, *more)

    monkeypatch.setattr(Projector, "encode", counting)
    return digests


@pytest.fixture
def releases(monkeypatch):
    """The program is a release, whose updates come from this server. Ask for it before the app."""
    server = Releases()
    monkeypatch.setattr("inglenook.app.application.built_in_channel", lambda: server.channel)
    yield server
    server.close()
