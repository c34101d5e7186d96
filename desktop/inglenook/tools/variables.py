"""Placeholders in a server's description: `${secret:NAME}` for what the keyring holds, and those of other programs."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.tools.servers import ServerSpec

_PLACEHOLDER = re.compile(r"\$\{(?:(\w+):)?([^{}\s]+)\}")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|pwd|auth|credential|cookie|signature")
# Any other variable counts as a secret, since names such as GITHUB_PAT and DSN give no sign of being one.
_PLAIN_NAME = re.compile(
    r"(?i)(?:^|[_-])(?:paths?|dirs?|director(?:y|ies)|root|home|file|tz|timezone|lang|locale|level|port|host|ur[li]"
    r"|mode|model|options|debug|env|region|version|encoding|utf8|type|accept|agent|transport|appdata)$"
)
_PASSWORD_IN_ADDRESS = re.compile(r"(://[^/:@\s]*:)([^/@\s]+)(?=@)")
_IN_QUERY = re.compile(r"([?&]([\w-]+)=)([^&#\s]+)")
_OPTION_WITH_VALUE = re.compile(r"(-{0,2}([\w-]+)(?:=|: ?))((?!//)\S.*)")
_OPTION = re.compile(r"--?([\w-]+)")
_MIN_SECRET = 6  # a shorter value, such as "true" or a number, protects nothing


def without_secrets(spec: ServerSpec) -> tuple[ServerSpec, dict[str, str]]:
    """Put a placeholder for each secret in the environment, headers, arguments and address. Return those by name."""
    secrets: dict[str, str] = {}
    taken = secret_names(spec)

    def hide(name: str, value: str) -> str:
        if len(value) < _MIN_SECRET or _PLACEHOLDER.search(value):
            return value
        name = re.sub(r"[^\w-]", "_", name)
        while name in taken or secrets.get(name, value) != value:
            name += "_"
        secrets[name] = value
        return f"${{secret:{name}}}"

    def in_address(text: str) -> str:
        text = _PASSWORD_IN_ADDRESS.sub(lambda found: found[1] + hide("password", found[2]), text)
        return _IN_QUERY.sub(lambda at: at[1] + hide(at[2], at[3]) if _SECRET_NAME.search(at[2]) else at[0], text)

    def in_pairs(pairs: Mapping[str, str]) -> dict[str, str]:
        return {name: in_address(text) if _is_plain(name) else hide(name, text) for name, text in pairs.items()}

    def in_argument(before: str, argument: str) -> str:
        if (joined := _OPTION_WITH_VALUE.fullmatch(argument)) and _names_a_secret(joined[2]):
            return joined[1] + hide(joined[2], joined[3])
        if (option := _OPTION.fullmatch(before)) and _names_a_secret(option[1]) and not argument.startswith("-"):
            return hide(option[1], argument)
        return in_address(argument)

    args = tuple(map(in_argument, ("", *spec.args), spec.args))
    hidden = replace(spec, args=args, env=in_pairs(spec.env), url=in_address(spec.url), headers=in_pairs(spec.headers))
    return hidden, secrets


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _PLAIN_NAME.search(name)


def _is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.search(name)) and not re.search(r"(?i)webhook|secret", name)


def _mapped(spec: ServerSpec, change: Callable[[str], str]) -> ServerSpec:
    return replace(
        spec,
        command=change(spec.command),
        args=tuple(map(change, spec.args)),
        env={name: change(value) for name, value in spec.env.items()},
        cwd=change(spec.cwd),
        url=change(spec.url),
        headers={name: change(value) for name, value in spec.headers.items()},
    )


def secret_names(spec: ServerSpec) -> set[str]:
    texts = (spec.command, *spec.args, *spec.env.values(), spec.cwd, spec.url, *spec.headers.values())
    return {name for text in texts for kind, name in _PLACEHOLDER.findall(text) if kind == "secret"}


def masked(text: str) -> str:
    """Show dots in the place of each secret."""
    return _PLACEHOLDER.sub(lambda found: "••••••" if found[1] == "secret" else found[0], text)


def filled_in(spec: ServerSpec, secrets: Mapping[str, str]) -> ServerSpec:
    """A bare `${NAME}` that we do not know stays, since the server may fill it in itself."""
    known = {**os.environ, "userHome": str(Path.home()), "pathSeparator": os.sep, "/": os.sep}

    def value_of(found: re.Match[str]) -> str:
        kind, name = found.groups()
        if kind is None:
            return found[0] if name in spec.env else known.get(name, found[0])
        if kind == "env" and name not in os.environ:
            raise UserError(f"It needs the environment variable {name}, which is not set. Edit it, and give the value.")
        if kind == "input" or (kind == "secret" and name not in secrets):
            raise UserError(f"Its secret {name} is not in the system's keyring. Edit it, and give the secret again.")
        return {"env": os.environ, "secret": secrets}.get(kind, {}).get(name, found[0])

    def fill(text: str) -> str:
        if text == "~" or text.startswith(("~/", "~\\")):  # no shell is there to do it
            text = "${userHome}" + text[1:]
        return _PLACEHOLDER.sub(value_of, text)

    return _mapped(spec, fill)
