"""The hub as it really is: its tokens, limits and reasons, the proxies before it, and what its repositories hold."""

import ssl
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.config.network import Network
from inglenook.gguf_format.header import read_header
from inglenook.models.hub import Hub
from inglenook.models.hub_errors import HubError, NeedsToken, Transient
from inglenook.models.names import looks_like_sidecar
from support.hub import Fault
from support.shapes import write_model
from support.socks import socks_proxy

NAME = "maker/model:Q8_0"


@pytest.fixture
def published(hub, tiny):
    hub.add("maker/model", {"model-Q8_0.gguf": tiny})


def failure(hub, fault):
    hub.faults = [fault]
    with pytest.raises(HubError) as caught:
        Hub(Network(lambda: False), hub.url).repo("maker/model", Task())
    return caught.value


def test_a_stale_token_does_not_keep_a_public_model_away(hub, published, start_app, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_stale")
    hub.token = "hf_current"
    assert start_app().puller.pull(NAME, Task()).name == NAME


def test_a_stale_token_is_blamed_where_a_token_is_needed(hub, tiny, start_app, monkeypatch):
    hub.add("maker/model", {"model-Q8_0.gguf": tiny}, gated="manual")
    monkeypatch.setenv("HF_TOKEN", "hf_stale")
    hub.token = "hf_current"
    with pytest.raises(NeedsToken, match="did not accept your token"):
        start_app().puller.pull(NAME, Task())


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_used(hub, published, monkeypatch, scheme):
    with socks_proxy(int(hub.url.rpartition(":")[2])) as (port, hosts):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{port}/")
        assert Hub(Network(lambda: False), "http://hub.invalid").repo("maker/model", Task()).id == "maker/model"
    assert set(hosts) == {"hub.invalid"}


def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(hub, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:secret@127.0.0.1:1")
    with pytest.raises(UserError, match="proxy's address") as caught:
        Hub(Network(lambda: False), hub.url).repo("maker/model", Task())
    assert "secret" not in str(caught.value)


def test_a_rate_limit_gives_the_true_wait(hub):
    error = failure(hub, Fault(on="/api/", status=429, headers={"RateLimit": '"api";r=7;t=9, "resolvers";r=0;t=240'}))
    assert (type(error), error.retry_after_s) == (Transient, 240)
    assert "in 4 min" in str(error)


@pytest.mark.parametrize("status", [400, 402, 403])
def test_the_hubs_own_reason_is_given_and_nothing_is_retried(hub, status):
    error = failure(hub, Fault(on="/api/", status=status, headers={"X-Error-Message": "Storage quota exceeded"}))
    assert not isinstance(error, Transient)
    assert "Storage quota exceeded" in str(error)
    assert "HF_ENDPOINT" not in str(error)


def test_an_untrusted_certificate_is_named_and_not_retried():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(HubError, match="certificate is not trusted") as caught:
            Hub(Network(lambda: False), f"https://127.0.0.1:{server.server_port}").repo("maker/model", Task())
    assert not isinstance(caught.value, Transient)


@pytest.mark.parametrize(
    ("path", "is_sidecar"),
    [
        ("Lamp-27B-MTP-Q4_K_M.gguf", False),
        ("MTP/Lamp-27B-Q4_K_M.gguf", False),
        ("MTP/mtp-Lamp-27B-BF16.gguf", True),
        ("dspark-Lamp-27B-Q8_0.gguf", True),
        ("Lamp-2B-DSpark-F16.gguf", True),
    ],
)
def test_a_name_tells_a_draft_head_from_a_whole_model(path, is_sidecar):
    assert looks_like_sidecar(path) is is_sidecar


def test_a_draft_head_with_a_whole_models_name_is_found_out_by_its_header(app, hub, tiny, tmp_path):
    header = read_header(tiny)
    only_last = tuple(tensor for tensor in header.tensors if tensor.layer == 1)[:2]
    head = write_model(
        tmp_path / "h.gguf", replace(header, tensors=only_last), metadata={"llama.nextn_predict_layers": 1}
    )
    hub.add("maker/model", {"model-MTP-Q4_K_M.gguf": tiny, "model-MTP-Q8_0.gguf": head})
    assert [one.quant for one in app.puller.estimate("maker/model", Task())[0].candidates] == ["Q4_K_M"]


@pytest.mark.parametrize("name", ["forker/lamp-GGUF", "forker/lamp-GGUF:Q8_0"])
def test_files_for_a_fork_are_called_so_and_other_publishers_are_named(app, hub, tiny, for_a_fork, name):
    hub.add("forker/lamp-GGUF", {"lamp-Q8_0.gguf": for_a_fork})
    hub.add("maker/lamp-GGUF", {"lamp-Q8_0.gguf": tiny})
    with pytest.raises(UserError, match=r"fork of llama\.cpp.* The hub also has maker/lamp-GGUF\.$"):
        app.puller.pull(name, Task())


def test_a_search_leaves_out_models_that_make_images_or_video(app, hub, tiny):
    facts = {
        "chat": {"pipeline_tag": "text-generation", "gguf": {"architecture": "llama"}},
        "seeing": {"pipeline_tag": "image-text-to-text"},
        "painting": {"pipeline_tag": "text-to-image"},
        "filming": {"pipeline_tag": "image-to-video"},
        "untagged": {"gguf": {"architecture": "flux"}},
    }
    for name, known in facts.items():
        hub.add(f"maker/lamp-{name}", {"a.gguf": tiny}, **known)
    found = app.catalogue.search("lamp", "downloads", Task()).results
    assert [one.listing.id for one in found] == ["maker/lamp-chat", "maker/lamp-seeing"]


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refused_search_is_not_taken_for_a_repository(hub, status):
    hub.faults = [Fault(on="/api/", status=status)]
    with pytest.raises(HubError, match=rf"refused the search \(error {status}\). Paste a model's link"):
        Hub(Network(lambda: False), hub.url).search("qwen", "downloads", Task())
