import json
import shlex
import tomllib

from inglenook.server.setups import SETUPS, Target

NAME = 'Zoë\'s "best" $(model) ’#1'


def text(program, *, uses_powershell=False):
    return SETUPS[program](Target("http://box:11535/v1", "ink-key", NAME, 4096, uses_powershell)).text


def test_a_models_name_stays_text_in_every_set_up():
    codex = tomllib.loads(text("Codex CLI"))
    assert (codex["model"], codex["model_context_window"]) == (NAME, 4096)
    assert codex["model_providers"]["inglenook"]["http_headers"] == {"Authorization": "Bearer ink-key"}
    assert {f"ANTHROPIC_MODEL={NAME}", "ANTHROPIC_BASE_URL=http://box:11535"} < set(shlex.split(text("Claude Code")))
    assert f"openai/{NAME}" in shlex.split(text("aider"))
    assert json.loads(shlex.split(text("curl"))[-1])["model"] == NAME
    assert f"    model: {json.dumps(NAME, ensure_ascii=False)}" in text("Continue").splitlines()
    assert NAME in compile(text("Python"), "set-up", "exec").co_consts
    assert "http://host.docker.internal:11535/v1" in text("Open WebUI")
    powershell = text("Claude Code", uses_powershell=True).splitlines()
    assert "$env:ANTHROPIC_MODEL = 'Zoë''s \"best\" $(model) ’’#1'" in powershell
