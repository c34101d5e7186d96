"""Finding the keys and passwords in a server's description, by the name that goes with each or by its look.

The user reads a command before switching it on, and sees dots for each secret. So no more is taken than the value.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PureWindowsPath

from inglenook.tools.servers import ServerSpec

_SECRET_NAME = re.compile(
    r"(?i)key|token|secret|passw|passphrase|pwd|auth|bearer|credential|cookie|signature"
    r"|(?:^|[_-])(?:pass|pw|pat|pin|sig)$"
)
# Any other variable counts as a secret, since names such as DSN give no sign of being one.
_PLAIN_NAME = re.compile(
    r"(?i)(?:^|[_-])(?:paths?|dirs?|director(?:y|ies)|root|home|file|tz|timezone|lang|locale|level|port|host|ur[li]"
    r"|mode|model|options|debug|env|region|version|encoding|utf8|type|accept|agent|transport|appdata)$"
)
_PASSWORD_NAME = re.compile(r"(?i)(?:key|token|secret|pass|password|passwd|passphrase|pwd|pw|pin)$")
_MIN_SECRET = 6  # a shorter value is a setting, such as a count, unless it goes by a password's name
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|none|null|[01]?")

_OPTION = re.compile(r"--?([\w-]+)")
_NAME_AND_VALUE = re.compile(r"(?s)(?:(--env=|-e(?=[A-Z]))|-{0,2}+)([\w-]++)(?:=|: ?+)(?!//)(\S.*)")
_CALL = re.compile(r"\w\([\"'`)]")
_SHELL_OPTIONS = ("-c", "-lc", "/c", "-command")
_RUNNERS = ("npx", "uvx", "bunx")
_NAME = re.compile(r"[\w-]+")
# What may follow a name within a longer text. The first that matches gives the value.
_VALUES = tuple(
    re.compile(pattern)
    for pattern in (
        r"""["']?\s*+[:=]\s*+"((?:[^"\\]|\\.)*+)\"""",  # JSON, or a quoted value
        r"""["']?\s*+[:=]\s*+'([^']*+)'""",
        r'"\s*+:\s*+(\d++)',
        r'\\"\s*+:\s*+\\"([^"\\]*+)\\"',  # JSON that has been quoted once more
        r"=\{([^{}]*+)\}",  # ODBC
        r"""=([^;\s"']++)""",
        r""": ?((?!//)(?:Bearer |Basic )?[^\s"',}]++)""",  # a header
    )
)
_VALUE_IN_QUERY = re.compile(r"""=([^&#\s"']++)""")
_VALUE_IN_CONNECTION_STRING = re.compile(r"""\s*+=\s*+([^;"'{][^;"]*+)""")
_VALUE_OF_OPTION = re.compile(r""" ++["']?([^\s"'-][^\s"']*+)""")  # in a shell's command
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:\s]*+:(?!\d++[?#])([^/\s\"]+)@|^\w++:(\S+)@tcp\(")
_ADDRESS = re.compile(r"://(?:([^/@\s]*)@)?[^/?#\s\"']*+([^\s\"']*+)")  # its user, and all that follows its host
_ADDRESS_PIECE = re.compile(r"(?<![@\w.~%+-])[\w.~%+-]++=*+(?![\w.~%+-])")  # after an @ comes a commit or a version
_WORD = re.compile(r"(?<![^\s=\"',])[\w+%-][\w+/%.:-]*+=*+(?![^\s\"',])")

_MIN_KEY = 16
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_LONG_RUN = re.compile(rf"[A-Za-z\d]{{{_MIN_KEY},}}")
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_MIN_CHANGES_OF_KIND = 7  # names such as Qwen3-30B-A3B have fewer


@dataclass(frozen=True)
class Found:
    """Where a secret lies in a text, and the name to keep it under. The likelier of two finds comes first."""

    start: int
    end: int
    name: str


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _is_plain(name)


def _is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.search(name)) and not re.search(r"(?i)webhook|secret", name)


def _may_be_secret(name: str, value: str) -> bool:
    if _SWITCH.fullmatch(value) or value.startswith(("~/", "~\\")):
        return False
    return len(value) >= _MIN_SECRET or bool(_PASSWORD_NAME.search(name))


def _looks_like_a_key(word: str) -> bool:
    is_path_or_image = "/" in word and ("." in word or ":" in word)
    if len(word) < _MIN_KEY or is_path_or_image:
        return False
    has_mixed_run = any(not (run.isalpha() or run.isdigit()) for run in _LONG_RUN.findall(word))
    return has_mixed_run or bool(_UUID.search(word)) or len(_CHANGE_OF_KIND.findall(word)) >= _MIN_CHANGES_OF_KIND


def _value_after(name: re.Match[str]) -> re.Match[str] | None:
    text = name.string
    before = text[max(0, name.start() - 2) : name.start()]
    patterns = _VALUES
    if before.endswith(("?", "&", "#")):
        patterns = (_VALUE_IN_QUERY, *patterns)
    elif ";" in before:
        patterns = (_VALUE_IN_CONNECTION_STRING, *patterns)
    elif name[0].startswith("--"):
        patterns = (_VALUE_OF_OPTION, *patterns)
    return next(filter(None, (pattern.match(text, name.end()) for pattern in patterns)), None)


def _named_values(text: str) -> Iterator[Found]:
    position = 0
    while name := _NAME.search(text, position):
        value = _value_after(name) if _names_a_secret(name[0]) else None
        if value and _may_be_secret(name[0], value[1]):
            yield Found(*value.span(1), name[0].lstrip("-"))
        position = (value or name).end()


def within(text: str, *, is_plain: bool = False) -> Iterator[Found]:
    """Search a text that is no secret as a whole. One that `is_plain` names a model or a folder, however odd."""
    for match in _PASSWORD_IN_ADDRESS.finditer(text):
        yield Found(*match.span(match.lastindex or 0), "password")
    yield from _named_values(text)
    addresses = _ADDRESS.finditer(text)
    words = [piece for one in addresses for part in (1, 2) for piece in _ADDRESS_PIECE.finditer(text, *one.span(part))]
    words += () if is_plain else _WORD.finditer(text)
    yield from (Found(*word.span(), "key") for word in words if _looks_like_a_key(word[0]))


def in_variable(name: str, value: str) -> Iterator[Found]:
    """Search the value of an environment variable or of a header."""
    if not _is_plain(name) and _may_be_secret(name, value):
        yield Found(0, len(value), name)
    yield from within(value, is_plain=_is_plain(name))


def _short_options(spec: ServerSpec) -> dict[str, str]:
    """`-p` is more often a port or a package, so it is a password only beside a user, and not in `docker run`."""
    has_login = "-u" in spec.args and "run" not in spec.args
    return {"-k": "key", "-u": "user", "-p": "password" if has_login else "p"}


def _in_argument(option: str, argument: str, *, follows_shell: bool) -> Iterator[Found]:
    """`option` is the name of the option before the argument, if there is one."""
    joined = None if follows_shell else _NAME_AND_VALUE.fullmatch(argument)
    if joined:
        env_option, name, value = joined.groups()
        is_variable = bool(env_option) or option in ("e", "env") or (name.isupper() and argument.startswith(f"{name}="))
        is_script = bool(_CALL.search(value))  # node and perl take one after -e
        is_secret = _names_a_secret(name) or (is_variable and not _is_plain(name) and not is_script)
        is_login = option == "user" and argument.startswith(f"{name}:") and not name.isdigit()
        if is_login or (is_secret and _may_be_secret(name, value)):
            yield Found(*joined.span(3), "password" if is_login else name)
    if _names_a_secret(option) and not argument.startswith("-") and _may_be_secret(option, argument):
        yield Found(0, len(argument), option)
    yield from within(argument, is_plain=_is_plain(joined[2] if joined else option))


def in_arguments(spec: ServerSpec) -> Iterator[Iterator[Found]]:
    """Yield the finds of each argument in turn."""
    is_runner = PureWindowsPath(spec.command).stem in _RUNNERS
    package = next((word for word in spec.args if not word.startswith("-")), None) if is_runner else None
    short_options = _short_options(spec)
    for before, word in pairwise(("", *spec.args)):
        named = _OPTION.fullmatch(before)
        option = short_options.get(before, named[1] if named else "")
        if word == package and not _names_a_secret(option):  # what will run must stay in view, whatever its name
            yield within(word, is_plain=True)
        else:
            yield _in_argument(option, word, follows_shell=before.lower() in _SHELL_OPTIONS)
