"""How a server is reached, as a form or another program's `mcpServers` block gives it."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.text import decode_text, well_formed
from inglenook.config.network import is_loopback
from inglenook.tools.definitions import is_built_in

MAX_CONFIG_CHARACTERS = 1_000_000
_MAX_NAME = 100
# A string, or else what editors allow in JSON and READMEs print in it: a comment, or a comma before a closing bracket.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_EXAMPLE = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'


@dataclass(frozen=True)
class ServerSpec:
    """Either a program to start, or an address. Any value may hold the placeholders of `variables.py`."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    uses_sse: bool = False  # the transport that came before streamable HTTP

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_remote(self) -> bool:
        return bool(self.url) and not is_loopback(self.host)

    @property
    def target(self) -> str:
        """Its address, or its command as the user would type it."""
        words = [self.command, *self.args]
        return self.url or (subprocess.list2cmdline(words) if sys.platform == "win32" else _quoted(words))


@dataclass(frozen=True)
class Config:
    servers: dict[str, ServerSpec]
    inactive: frozenset[str] = frozenset()  # those that their own program has switched off
    skipped: tuple[str, ...] = ()  # a sentence for each entry that cannot be used


def _quoted(words: list[str]) -> str:
    """A placeholder is ours to fill in, and no shell's, so it needs no quotes."""
    return " ".join(word if re.fullmatch(r"[\w@%+=:,./~${}-]+", word) else shlex.quote(word) for word in words)


def _windows_words(line: str) -> Iterator[str]:
    """Backslashes are part of paths there, and escape only a double quote."""
    for word in re.findall(r'(?:\\\\|\\"|"(?:\\\\|\\"|[^"])*+"?|[^\s"])++', line):
        yield re.sub(r'(?<!\\)(\\*+)"', lambda run: "\\" * (len(run[1]) // 2) + '"' * (len(run[1]) % 2), word)


def split_command(line: str, platform: str = sys.platform) -> list[str]:
    if platform == "win32":
        return list(_windows_words(line))
    try:
        return shlex.split(line.replace("\\\n", " "))
    except ValueError:
        raise UserError(tr("The command has a quotation mark that is not closed. Close it, or remove it.")) from None


def parse_pairs(text: str, separator: str) -> dict[str, str]:
    """Read a name and a value from each line, as a shell or a `.env` file has them."""
    pairs = {}
    for number, line in enumerate(map(str.strip, well_formed(text).split("\n")), 1):
        name, found, value = map(str.strip, line.removeprefix("export ").partition(separator))
        if line and not line.startswith("#"):
            if not found:
                raise UserError(
                    tr(
                        "Line {number} has no “{separator}”. Write a name, {separator} and its value.",
                        number=number,
                        separator=separator,
                    )
                )
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            pairs[name] = value[1:-1] if is_quoted else value
    return pairs


def tidy_name(typed: str) -> str:
    """A slash separates a server from its tool."""
    name = " ".join("".join(one if one.isprintable() else " " for one in typed).replace("/", "-").split())
    if not name or len(name) > _MAX_NAME:
        raise UserError(tr("Give the server a name of 1 to {limit} characters.", limit=_MAX_NAME))
    if is_built_in(name):
        raise UserError(tr("The name {name} is taken by the built-in tools. Choose another.", name=name))
    return name


def checked(spec: ServerSpec) -> ServerSpec:
    if not (spec.command or spec.url):
        raise UserError(tr("It has neither a command nor an address. Give one of them."))
    if any("\0" in text for text in (spec.command, spec.cwd, *spec.args, *spec.env, *spec.env.values())):
        raise UserError(tr("Its command or environment holds a NUL character. Remove that."))
    if bad := [name for name in spec.env if not name or "=" in name]:
        raise UserError(tr("“{name}” cannot be the name of an environment variable. Correct it.", name=bad[0]))
    # A key that was copied from a page often has a line end or a no-break space with it.
    spec = replace(spec, headers={name: " ".join(value.split()) for name, value in spec.headers.items()})
    for name, value in spec.headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise UserError(
                tr("The header “{name}” has characters that HTTP does not allow. Copy it again.", name=name)
            )
    if spec.url and not spec.url.startswith("${"):
        try:
            is_address = urlsplit(spec.url).scheme in ("http", "https") and bool(spec.host)
        except ValueError:
            is_address = False
        if not is_address:
            raise UserError(tr("Its address must start with http:// or https://, and name a host. Correct it."))
    return spec


def _text(value: object, what: str) -> str:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, int | float):
        return json.dumps(value)
    raise UserError(tr("Its “{field}” must be text. Put it in double quotes.", field=what))


def _pairs(entry: dict[str, Any], key: str) -> dict[str, str]:
    pairs = entry.get(key) or {}
    if not isinstance(pairs, dict):
        raise UserError(
            tr("Its “{field}” must be names and values, as in {example}.", field=key, example='{"NAME": "value"}')
        )
    return {well_formed(name): _text(value, key) for name, value in pairs.items() if value is not None}


def _spec_of(entry: object) -> ServerSpec:
    if not isinstance(entry, dict):
        raise UserError(tr("It is not a JSON object."))
    url = _text(entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl") or "", "url").strip()
    command = _text(entry.get("command") or "", "command").strip()
    kind = str(entry.get("type") or entry.get("transport") or "").lower()
    if url and not (command and kind in ("", "stdio")):
        uses_sse = kind == "sse" or (not kind and is_sse_address(url))
        return checked(ServerSpec(url=url, headers=_pairs(entry, "headers"), uses_sse=uses_sse))
    listed = entry.get("args") or []
    args = split_command(listed) if isinstance(listed, str) else listed
    if not isinstance(args, list):
        raise UserError(tr("Its “args” must be a list, as in {example}.", example='["-y", "a-package"]'))
    args = [_text(arg, "args") for arg in args]
    if not args and re.match(r"[\w.-]+ ", command):  # Cursor takes a whole command line here
        command, *args = split_command(command)
    return checked(ServerSpec(command, tuple(args), _pairs(entry, "env"), _text(entry.get("cwd") or "", "cwd")))


def is_sse_address(url: str) -> bool:
    return url.partition("?")[0].rstrip("/").endswith("/sse")


def _document(text: str) -> object:
    text = _FENCE.sub("", text.lstrip("\ufeff").replace("\r\n", "\n"))
    if '"' not in text:  # a word processor has had it
        text = text.replace("“", '"').replace("”", '"')
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    text = re.sub(rf"({_STRING})|\xa0", lambda found: found[1] or " ", text).rstrip().removesuffix(",")
    if text.lstrip().startswith('"'):  # a piece from the middle of a file
        text = f"{{{text}}}"
    try:
        return json.loads(_LAST_COMMA.sub(lambda found: found[1] or "", text))
    except json.JSONDecodeError as error:
        hint = tr("In JSON, each backslash of a path is written twice.") if "escape" in error.msg else ""
        problem = tr("This is not valid JSON: on line {line}, {reason}.", line=error.lineno, reason=error.msg.lower())
        raise UserError(joined(" ", (problem, hint))) from None
    except (RecursionError, ValueError):
        raise UserError(tr("This JSON is nested too deeply, or has an endless number.")) from None


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and any(isinstance(value.get(key), str) for key in ("command", "url", "serverUrl"))


def _entries(document: object) -> dict[str, Any]:
    match document:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)} | {"mcp": {"servers": dict(entries)}}:
            return entries
        case dict() if _is_entry(document):
            return {str(document.get("name") or "server"): document}
        case dict() if any(map(_is_entry, document.values())):
            return document
    raise UserError(tr("No server is described there. It should look like {example}", example=_EXAMPLE))


def parse_config(text: str) -> Config:
    """Read an `mcpServers` block, a whole file that holds one, or a piece of one. Unknown fields are ignored."""
    if len(text) > MAX_CONFIG_CHARACTERS:
        raise UserError(
            tr(
                "It has over {limit} characters, which is the limit. Give only its servers.",
                limit=MAX_CONFIG_CHARACTERS,
            )
        )
    servers: dict[str, ServerSpec] = {}
    inactive = set()
    skipped = []
    for typed, entry in _entries(_document(text) if text.strip() else None).items():
        try:
            if (name := tidy_name(typed)) in servers:
                raise UserError(tr("Another server has the same name. Rename it."))
            servers[name] = _spec_of(entry)
        except UserError as error:
            skipped.append(joined(" ", (tr("“{name}” was skipped.", name=well_formed(typed[:_MAX_NAME])), str(error))))
            continue
        if entry.get("disabled") is True or entry.get("active") is False or entry.get("enabled") is False:
            inactive.add(name)
    return Config(servers, frozenset(inactive), tuple(skipped))


def read_config(path: Path) -> Config:
    with path.open("rb") as file:
        text = decode_text(file.read(4 * MAX_CONFIG_CHARACTERS + 4), path.name)
    try:
        return parse_config(text)
    except UserError as error:
        raise UserError(joined(" ", (tr("{file} cannot be used.", file=path.name), str(error)))) from None
