"""What to paste into each program, so that it uses the API. A model's name is quoted for wherever it goes."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from inglenook.base.i18n import tr


@dataclass(frozen=True)
class Target:
    address: str  # it ends in /v1
    key: str
    model: str
    context: int
    uses_powershell: bool

    @property
    def some_key(self) -> str:
        """Most clients insist on a key, even where the server wants none."""
        return self.key or "none"

    @property
    def run_anywhere(self) -> str:
        return tr("Run this in PowerShell.") if self.uses_powershell else tr("Run this in a terminal.")

    @property
    def run_in_project(self) -> str:
        if self.uses_powershell:
            return tr("Run this in PowerShell, in your project's folder.")
        return tr("Run this in a terminal, in your project's folder.")

    def quoted(self, text: str) -> str:
        if not self.uses_powershell:
            return shlex.quote(text)
        doubled = "".join(character * 2 if character in "'‘’‚‛" else character for character in text)
        return f"'{doubled}'"

    def with_variables(self, variables: dict[str, str], command: str) -> str:
        form = "$env:{} = {}" if self.uses_powershell else "export {}={}"
        return "\n".join([*(form.format(name, self.quoted(value)) for name, value in variables.items()), command])


@dataclass(frozen=True)
class Setup:
    where: str  # a sentence that says where the text goes
    text: str


def _string(text: str) -> str:
    """TOML and YAML read JSON's strings too."""
    return json.dumps(text, ensure_ascii=False)


def _curl(target: Target) -> Setup:
    body = target.quoted(json.dumps({"model": target.model, "messages": [{"role": "user", "content": "Hello"}]}))
    headers = ["Content-Type: application/json", *([f"Authorization: Bearer {target.key}"] if target.key else [])]
    options = [f"{target.address}/chat/completions", *(f"-H {target.quoted(header)}" for header in headers)]
    if target.uses_powershell:  # its older versions drop the quotes within an argument
        text = f"{body} |\n  curl.exe " + " `\n  ".join([*options, "-d '@-'"])
    else:
        text = "curl " + " \\\n  ".join([*options, f"-d {body}"])
    return Setup(target.run_anywhere, text)


def _python(target: Target) -> Setup:
    return Setup(
        tr("It needs the openai package. The anthropic and ollama packages work too, at the address without /v1."),
        f"from openai import OpenAI\n\nclient = OpenAI(base_url={target.address!r}, api_key={target.some_key!r})\n"
        f"reply = client.chat.completions.create(\n    model={target.model!r},\n"
        "    messages=[{'role': 'user', 'content': 'Hello'}],\n)\nprint(reply.choices[0].message.content)",
    )


def _codex(target: Target) -> Setup:
    lines = [
        f"model = {_string(target.model)}",
        'model_provider = "inglenook"',
        f"model_context_window = {target.context}",
        "",
        "[model_providers.inglenook]",
        'name = "Inglenook"',
        f"base_url = {_string(target.address)}",
        'wire_api = "responses"',
        *([f"http_headers = {{ Authorization = {_string(f'Bearer {target.key}')} }}"] if target.key else []),
    ]
    return Setup(
        tr("Put this in .codex/config.toml in your home folder, with the first three lines at its top."),
        "\n".join(lines),
    )


def _claude_code(target: Target) -> Setup:
    variables = {
        "ANTHROPIC_BASE_URL": target.address.removesuffix("/v1"),
        "ANTHROPIC_AUTH_TOKEN": target.some_key,
        "ANTHROPIC_MODEL": target.model,
        **{f"ANTHROPIC_DEFAULT_{size}_MODEL": target.model for size in ("HAIKU", "SONNET", "OPUS")},
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(target.context),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    return Setup(target.run_in_project, target.with_variables(variables, "claude"))


def _continue(target: Target) -> Setup:
    lines = [
        "models:",
        f"  - name: {_string(target.model)}",
        "    provider: openai",
        f"    model: {_string(target.model)}",
        f"    apiBase: {_string(target.address)}",
        f"    apiKey: {_string(target.some_key)}",
        "    capabilities: [tool_use]",
        "    defaultCompletionOptions:",
        f"      contextLength: {target.context}",
    ]
    return Setup(tr("Add this to .continue/config.yaml in your home folder."), "\n".join(lines))


def _aider(target: Target) -> Setup:
    variables = {"OPENAI_API_BASE": target.address, "OPENAI_API_KEY": target.some_key}
    command = f"aider --model {target.quoted(f'openai/{target.model}')} --no-show-model-warnings"
    return Setup(target.run_in_project, target.with_variables(variables, command))


def _open_webui(target: Target) -> Setup:
    in_docker = f"http://host.docker.internal:{urlsplit(target.address).port}/v1"
    return Setup(
        tr(
            "In Open WebUI, add an OpenAI connection under Admin Settings, Connections. "
            "Docker on Linux needs --network=host, and the first address."
        ),
        f"URL:            {target.address}\nURL in Docker:  {in_docker}\nKey:            {target.some_key}",
    )


SETUPS: dict[str, Callable[[Target], Setup]] = {
    "curl": _curl,
    "Python": _python,
    "Codex CLI": _codex,
    "Claude Code": _claude_code,
    "Continue": _continue,
    "aider": _aider,
    "Open WebUI": _open_webui,
}
