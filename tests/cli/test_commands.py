import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from inglenook.base.units import GIB, MIB
from support import real
from support.asking import until
from support.platforms import ask_to_end, interrupt
from support.scripted import write_scripted
from support.shapes import Shape, write_quants

FRANCE = "What is the capital of France?"


def test_ask_fetches_what_it_needs_and_then_works_with_no_hub(inglenook, hub, smol, monkeypatch):
    hub.add(real.SMALL, {smol.name: smol})
    name = f"{real.SMALL}:Q8_0"
    assert "Paris" in inglenook("ask", name, FRANCE, "--temperature", "0", "--max-tokens", "12")
    assert "runs on the" in inglenook.stderr
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:1")
    assert "Paris" in inglenook(
        "ask", real.SMALL, "-", "--temperature", "0", "--max-tokens", "12", stdin=FRANCE.encode("utf-8-sig") + b"\r\n"
    )
    (entry,) = inglenook.json("list")
    assert (entry["name"], entry["quant"], entry["source"]) == (name, "Q8_0", "Inglenook")
    assert inglenook.json("chats", "list") == []


def test_a_stored_chat_goes_on_from_run_to_run(inglenook, smol):
    ask = ("ask", smol, "--chat", "Us", "--temperature", "0", "--max-tokens", "20")
    first = inglenook.json(*ask, "My name is Ada.", "--system", "Be brief.")
    second = inglenook.json(*ask, "What is my name?")
    assert "Ada" in second["text"]
    assert second["prompt_tokens"] > first["prompt_tokens"] + first["completion_tokens"]
    assert min(second["ttft_s"], second["prefill_tps"], second["decode_tps"]) > 0
    (chat,) = inglenook.json("chats", "list")
    assert (chat["title"], chat["messages"]) == ("Us", 4)
    shown = inglenook.json("chats", "show", chat["id"])["messages"]
    assert [(message["role"], message["content"]) for message in shown] == [
        ("user", "My name is Ada."),
        ("assistant", first["text"]),
        ("user", "What is my name?"),
        ("assistant", second["text"]),
    ]


@pytest.mark.parametrize(("how", "status"), [(subprocess.Popen.kill, "interrupted"), (interrupt, "stopped")])
def test_a_reply_that_is_cut_short_keeps_its_text(inglenook, app, smol, how, status):
    with inglenook.start("ask", smol, "Write a very long story.", "--chat", "Long", "--temperature", "0") as process:
        until(lambda: app.store.summaries() and any(one.text for one in app.chats.whole(1).messages[1:]))
        how(process)
        printed, complaints = process.communicate()
    question, reply = inglenook.json("chats", "show", 1)["messages"]
    assert (question["content"], reply["status"]) == ("Write a very long story.", status)
    assert printed.decode().startswith(reply["content"].rstrip())
    assert b"Traceback" not in complaints


@pytest.mark.only_on("linux", "darwin")
def test_a_model_file_that_is_cut_short_under_a_reply_gives_a_message_and_keeps_the_text(inglenook, tmp_path):
    model = write_scripted(tmp_path / "endless.gguf", ["On", " and", " on"], loop_to=1)
    with inglenook.start(
        "ask", model, "Go on.", "--chat", "Long", "--temperature", "0", "--gpu-layers", "0"
    ) as process:
        printed = os.read(process.stdout.fileno(), 100)
        os.truncate(model, 0)
        rest, complaints = process.communicate()
    assert process.returncode == 1
    assert complaints.decode().count("endless.gguf was cut short") == 1
    reply = inglenook.json("chats", "show", 1)["messages"][1]
    assert (reply["content"], reply["status"]) == ((printed + rest).decode(), "interrupted")


def test_ask_starts_with_a_small_context_and_still_takes_a_long_prompt(inglenook, tiny, home):
    answer = inglenook.json("ask", tiny, "lamp " * 300, "--max-tokens", "2")
    assert "context=1024" in (home / "logs" / "inglenook.log").read_text("utf-8")
    assert (answer["prompt_tokens"] > 1500, answer["omitted_messages"]) == (True, 0)


def test_a_prompt_larger_than_the_context_is_refused_with_both_numbers(inglenook, tiny):
    message = inglenook("ask", tiny, "lamp " * 120, "--context", "512", fails=True)
    assert re.search(r"is 6\d\d tokens.*holds 512", message)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", "nothing.gguf", "hi"], "is not a file, a model in the library"),
        (["ask", "maker/model", "hi"], "Cannot reach"),
        (["ask", "maker/model", " "], "prompt is empty"),
        (["ask", "maker/model", "hi", "--temperature", "-1"], "temperature is -1"),
        (["fit", "maker/model", "--vram", "8"], "has no unit"),
        (["chats", "show", "7"], "no chat 7"),
        (["doctor", "--kv-type", "q9"], "q8_0"),
    ],
)
def test_an_expected_failure_is_a_message(inglenook, arguments, cause):
    assert cause in inglenook(*arguments, fails=True)


def test_errors_go_to_the_log_file_too(inglenook, home, tmp_path):
    (tmp_path / "page.gguf").write_text("<!DOCTYPE html>")
    assert "saved web page" in inglenook("ask", tmp_path / "page.gguf", "hi", fails=True)
    report = inglenook.json("doctor")
    logged = (home / report["paths"]["log"]).read_text("utf-8")
    assert re.search(r"errors: \w+ at \w+\.py:\d+", logged)
    assert "page.gguf" not in logged
    assert report["devices"][0]["name"] == "CPU"


@pytest.fixture
def three_files(hub, tmp_path):
    shape = Shape("llama", 8, 1024, 3072, 16, 4, 64, 4096)
    hub.add("maker/model", write_quants(tmp_path, shape, ["F16", "Q8_0", "Q4_0"]))


def test_fit_plans_for_a_machine_that_is_not_here(inglenook, three_files):
    slow, fast = (
        inglenook.json("fit", "maker/model", "--vram", "8G", "--ram", "1T", "--bandwidth", b) for b in (100, 900)
    )
    assert (fast["fits"], fast["gpu_layers"], fast["approximate"], len(fast["quants"])) == (True, 9, True, 3)
    assert fast["decode_tps"] > slow["decode_tps"]
    assert [(d["kind"], d["budget"] + d["margin"]) for d in fast["devices"]] == [("cpu", 1024 * GIB), ("gpu", 8 * GIB)]


def test_pull_takes_the_file_that_fit_planned(inglenook, three_files):
    small = ("--ram", "150M", "--context", "2048")
    planned = inglenook.json("fit", "maker/model", *small)
    assert sum(planned["devices"][0][part] for part in ("weights", "kv", "compute")) < 150 * MIB
    assert inglenook.json("pull", "maker/model", *small)["quant"] == planned["quant"] == "Q4_0"


def test_fit_says_what_is_lacking(inglenook, three_files):
    assert "more RAM" in inglenook("fit", "maker/model", "--ram", "50M")
    assert not json.loads(inglenook("fit", "maker/model", "--ram", "50M", "--json"))["fits"]


def test_search_pages_through_the_hub_and_can_keep_to_what_fits(inglenook, hub, tiny):
    hub.page_size = 2
    for number, parameters in enumerate((1e8, 9e12, 2e8)):
        hub.add(f"maker/lamp-{number}", {"a-Q8_0.gguf": tiny}, gguf={"total": int(parameters)})
    assert [one["id"] for one in inglenook.json("search", "lamp")] == [f"maker/lamp-{n}" for n in range(3)]
    assert [one["id"] for one in inglenook.json("search", "lamp", "--fits")] == ["maker/lamp-0", "maker/lamp-2"]


def test_remove_deletes_our_own_model_and_never_another_programs(inglenook, hub, tiny, home):
    hub.add("maker/lamp", {"lamp-Q8_0.gguf": tiny})
    ours = Path(inglenook.json("pull", "maker/lamp:Q8_0")["path"])
    (theirs := home.parent / ".lmstudio/models/other/wick/wick-Q8_0.gguf").parent.mkdir(parents=True)
    theirs.write_bytes(tiny.read_bytes())
    inglenook("remove", "maker/lamp:Q8_0")
    assert "never deletes" in inglenook("remove", "other/wick:Q8_0", fails=True)
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_a_second_launch_hands_its_file_to_the_first_window(inglenook, tiny, home):
    log = home / "logs" / "inglenook.log"
    with inglenook.start() as first:
        try:
            until(log.exists)
            inglenook(tiny)
            until(lambda: f"Loading {tiny}" in log.read_text("utf-8"))
        finally:
            ask_to_end(first)
        assert first.wait() == 0
