"""Placeholders in a server's description: `${secret:NAME}` for what the keyring holds, and those of other programs."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.tools import secret_scan
from inglenook.tools.secret_scan import Found
from inglenook.tools.servers import ServerSpec

_PLACEHOLDER = re.compile(r"\$\{(?:(\w+):)?([^{}\s]+)\}")


class _Hider:
    """Puts placeholders in the place of secrets, and keeps each secret under a name of its own."""

    def __init__(self, taken: set[str]) -> None:
        self.secrets: dict[str, str] = {}
        self._taken = taken
        self._names: dict[tuple[str, str], str] = {}
        self._uses = Counter[str]()

    def _placeholder(self, name: str, secret: str) -> str:
        name = re.sub(r"[^\w-]", "_", name)
        if (name, secret) not in self._names:
            own = name
            while own in self._taken or own in self.secrets:
                self._uses[name] += 1
                own = f"{name}_{self._uses[name] + 1}"
            self._names[name, secret] = own
            self.secrets[own] = secret
        return f"${{secret:{self._names[name, secret]}}}"

    def hidden(self, text: str, found: Iterable[Found]) -> str:
        """Of two finds that overlap, the first counts. None may overlap a placeholder that is already there."""
        is_taken = bytearray(len(text))
        for placeholder in _PLACEHOLDER.finditer(text):
            is_taken[placeholder.start() : placeholder.end()] = b"\1" * len(placeholder[0])
        chosen = []
        for one in found:
            if not any(is_taken[one.start : one.end]):
                is_taken[one.start : one.end] = b"\1" * (one.end - one.start)
                chosen.append(one)
        pieces: list[str] = []
        end = 0
        for one in sorted(chosen, key=lambda one: one.start):
            pieces += text[end : one.start], self._placeholder(one.name, text[one.start : one.end])
            end = one.end
        return "".join(pieces) + text[end:]


def without_secrets(spec: ServerSpec) -> tuple[ServerSpec, dict[str, str]]:
    """Put a placeholder for each secret in the environment, headers, arguments and address. Return those by name."""
    hider = _Hider(secret_names(spec))

    def in_pairs(pairs: Mapping[str, str]) -> dict[str, str]:
        return {name: hider.hidden(value, secret_scan.in_variable(name, value)) for name, value in pairs.items()}

    args = tuple(map(hider.hidden, spec.args, secret_scan.in_arguments(spec)))
    url = hider.hidden(spec.url, secret_scan.within(spec.url))
    return replace(spec, args=args, env=in_pairs(spec.env), url=url, headers=in_pairs(spec.headers)), hider.secrets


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
            raise UserError(
                tr(
                    "It needs the environment variable {name}, which is not set. Edit it, and give the value.",
                    name=name,
                )
            )
        if kind == "input" or (kind == "secret" and name not in secrets):
            raise UserError(
                tr("Its secret {name} is not in the system's keyring. Edit it, and give the secret again.", name=name)
            )
        return {"env": os.environ, "secret": secrets}.get(kind, {}).get(name, found[0])

    def fill(text: str) -> str:
        if text == "~" or text.startswith(("~/", "~\\")):  # no shell is there to do it
            text = "${userHome}" + text[1:]
        return _PLACEHOLDER.sub(value_of, text)

    return _mapped(spec, fill)
