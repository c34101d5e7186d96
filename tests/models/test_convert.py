"""The digests and token ids here are those of llama.cpp's own convert_hf_to_gguf.py, for the same input."""

import hashlib
import json
import threading
from pathlib import Path

import gguf
import pytest

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.gguf_format.header import read_header
from support import real
from support.asking import ask, engine_with
from support.checkpoints import byte_level_tokenizer, checkpoint_files, write_files


def layers_digest(path):
    tensors = sorted((t for t in gguf.GGUFReader(path).tensors if t.name.startswith("blk")), key=lambda t: t.name)
    return hashlib.sha256(b"".join(t.name.encode() + t.data.tobytes() for t in tensors)).hexdigest()[:16]


@pytest.mark.parametrize(
    ("family", "shards", "digest"),
    [
        ("llama", 2, "6921e68aa3122941"),
        ("mistral", 1, "d37fb6f0f6526a71"),
        ("qwen2", 1, "5c5d632f04a3c77c"),
        ("qwen3", 3, "c233238cab18cd8f"),
        ("smollm3", 2, "6921e68aa3122941"),  # Llama's, since its heads are rearranged alike
    ],
)
def test_each_family_converts_to_the_reference_converters_tensors(app, tmp_path, family, shards, digest):
    model = app.puller.pull(f"{write_files(tmp_path / family, checkpoint_files(family, shards))}:F16", Task())
    assert model.name == f"local/{family}:F16"
    assert layers_digest(model.path) == digest
    assert model.architecture == {"mistral": "llama"}.get(family, family)
    if family == "llama":
        factors = next(t.data for t in gguf.GGUFReader(model.path).tensors if t.name == "rope_freqs.weight")
        assert factors.tolist() == pytest.approx([1, 1, 1, 1, 3.2922628, 32, 32, 32])
    running = app.scheduler.reload(model, Task())
    assert running.info.prompter.tokenize("hello12") == [259, 16, 17]
    assert (running.info.sampling.temperature, running.info.sampling.top_k) == (0.6, 20)
    assert ask(app.scheduler.instances[0].runner, "hello").stats.completion_tokens


def test_smollm2_has_the_reference_converters_tensors_and_token_ids(app, real_hub):
    path = app.puller.pull(f"{real.SMALL}:F16", Task()).path
    assert layers_digest(path) == "0a5ea2b18e294217"
    with engine_with(app.library.folder / path) as engine:
        assert engine.info.prompter.tokenize("Hello, wörld! 12345 🦉  def f():\n\treturn") == [
            19556, 28, 267, 29989, 400, 17, 216, 33, 34, 35, 36, 37, 15107, 116, 227, 216, 753, 275, 3734, 198,
            197, 5406,
        ]  # fmt: skip


def test_a_repository_is_quantized_as_estimated_and_only_the_model_is_left(app, hub):
    hub.add("maker/tuned", checkpoint_files("qwen3", 2))
    estimate, constraints, quant = app.puller.estimate("maker/tuned:q4_0", Task())
    model = app.puller.pull("maker/tuned:q4_0", Task())
    assert (model.name, model.quant) == ("maker/tuned:Q4_0", "Q4_0")
    assert (
        estimate.plan(constraints, quant).candidate.weights == app.estimator.local(model, Task()).candidates[0].weights
    )
    left = sorted(file.name for file in app.library.folder.rglob("*") if file.is_file())
    assert left == ["tuned-Q4_0.gguf", "tuned-Q4_0.gguf.inglenook.json"]


def test_a_smaller_quantization_is_made_from_our_16_bit_file_without_the_hub(app, hub):
    hub.add("maker/tuned", checkpoint_files("llama"))
    wide = app.puller.pull("maker/tuned:BF16", Task())
    hub.requests.clear()
    assert app.puller.pull("maker/tuned:Q8_0", Task()).size_bytes < wide.size_bytes
    assert not hub.requests


def test_a_sentencepiece_tokenizer_saved_as_json_merges_in_its_own_order(app, tmp_path):
    words = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "c", "ab", "bc"]
    model = {
        "type": "BPE",
        "byte_fallback": True,
        "vocab": {w: n for n, w in enumerate(words)},
        "merges": ["b c", "a b"],
    }
    tokenizer = {"model": model, "added_tokens": [{"id": n, "content": words[n], "special": True} for n in range(3)]}
    folder = write_files(tmp_path / "m", checkpoint_files("mistral", tokenizer=tokenizer))
    running = app.scheduler.reload(app.puller.pull(f"{folder}:F16", Task()), Task())
    assert [words[token] for token in running.info.prompter.tokenize("abc")] == ["▁", "a", "bc"]


def test_files_saved_on_windows_convert_the_same(app, tmp_path):
    files = checkpoint_files("qwen2")
    for name in [name for name in files if name.endswith(".json")]:
        files[name] = json.dumps(json.loads(files[name]), indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    one, other = (
        read_header(tmp_path / app.puller.pull(f"{write_files(tmp_path / place / 'm', given)}:F16", Task()).path)
        for place, given in (("a", files), ("b", checkpoint_files("qwen2")))
    )
    assert one == other


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architectures": ["GemmaForCausalLM"]}, "architecture is GemmaForCausalLM"),
        ({"tokenizer": byte_level_tokenizer(r"\w+")}, "tokenizer splits text in a way that is not known"),
        ({"quantization_config": {"bits": 4}}, "already quantized"),
        ({"num_hidden_layers": 99999}, r"config\.json is not as expected.*num_hidden_layers"),
        ({"num_hidden_layers": 3}, r"blk\.2"),
        ({"rope_scaling": {"type": "longrope"}}, "longrope"),
        ({"architectures": ["SmolLM3ForCausalLM"], "no_rope_layers": [1, 0]}, "every fourth"),
        ({"architectures": ["SmolLM3ForCausalLM"], "no_rope_layer_interval": 2}, "every fourth"),
        ({"architectures": ["SmolLM3ForCausalLM"], "use_sliding_window": True}, "sliding window"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_the_weights_are_downloaded(app, hub, changes, cause):
    hub.add("maker/odd", checkpoint_files("llama", **{"vocab_size": 40000, **changes}))
    with pytest.raises(UserError, match=cause):
        app.puller.pull("maker/odd:Q8_0", Task())
    assert hub.bytes_sent < hub.repos["maker/odd"]["model.safetensors"][1]["size"] / 4
    assert not app.library.scan()


def test_a_cut_off_or_missing_weight_file_is_named(app, tmp_path):
    folder = write_files(tmp_path / "m", checkpoint_files("llama", 2))
    second = folder / "model-00002-of-00002.safetensors"
    second.write_bytes(second.read_bytes()[:-10])
    with pytest.raises(UserError, match=f"{second.name} is cut off"):
        app.puller.pull(str(folder), Task())
    second.unlink()
    with pytest.raises(UserError, match=f"lacks {second.name}"):
        app.puller.pull(str(folder), Task())


def test_a_qwen3_embedding_checkpoint_becomes_an_embedding_model(app, tmp_path):
    files = checkpoint_files("qwen3", prefix="", tie_word_embeddings=True)
    files["modules.json"] = json.dumps([{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]).encode()
    files["1_Pooling/config.json"] = b'{"pooling_mode_mean_tokens": false, "pooling_mode_lasttoken": true}'
    model = app.puller.pull(f"{write_files(tmp_path / 'embedder', files)}:F16", Task())
    assert (model.role, read_header(Path(model.path)).number("pooling_type")) == ("embedding", gguf.PoolingType.LAST)
    first, second = app.router.embed(model, ["hello", "hell"], Task())
    assert first.vector.shape == (64,)
    assert first.vector @ second.vector < 0.999


def test_a_template_in_its_own_file_outranks_the_configs(app, tmp_path):
    template = "{% for m in messages %}« {{ m.content }} »{% endfor %}"
    files = checkpoint_files("qwen3") | {"chat_template.jinja": template.encode()}
    model = app.puller.pull(f"{write_files(tmp_path / 'model', files)}:F16", Task())
    assert read_header(Path(model.path)).text("tokenizer.chat_template") == template


def test_a_download_that_is_converted_has_one_bar_through_all_its_phases(app, hub, monkeypatch):
    hub.add("maker/tuned", checkpoint_files("qwen3", 2))
    seen = []
    ended = threading.Event()
    change = app.downloads._set

    def watch(name, **changes):
        change(name, **changes)
        seen.append(app.downloads.items[name])

    monkeypatch.setattr(app.downloads, "_set", watch)
    app.downloads.finished.subscribe(lambda _: ended.set())
    app.downloads.start()
    app.downloads.add("maker/tuned:Q4_0")
    assert ended.wait(180)
    fractions = [item.fraction for item in seen]
    assert fractions == sorted(fractions)
    reached = {str(item.progress.stage): item.fraction for item in seen}
    assert 0 < reached["Downloading"] < reached["Converting"] < reached["Quantizing to Q4_0"] < 1
