"""One run of code. The sandbox cannot be interrupted, so it lives in a child, which Stop kills.

The code reaches nothing of that child either: all that comes back is its output and one JSON value.
"""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from pathlib import Path

import msgspec

from inglenook.base.child import Child, ChildFailed
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.base.units import GIB, MIB, size_text
from inglenook_resources import FOLDER

TIME_LIMIT_S = 30
MEMORY_LIMIT_BYTES = 512 * MIB
MAX_OUTPUT_BYTES = 20 * MIB  # of the files that it writes
MAX_FILES = 20
_DISK_BYTES = 128 * MIB
_PRINTED_BYTES = 200_000
_UNPACKING_S = 60  # the first run unpacks the interpreter


@dataclass(frozen=True)
class Run:
    printed: str = ""
    error: str = ""
    files: dict[str, bytes] = field(default_factory=dict)  # those that it wrote, by name
    left_out: tuple[str, ...] = ()  # the names of those over the limits


class _Result(msgspec.Struct):
    last_value: str
    error: str
    files: dict[str, bytes]
    left_out: list[str]


def _run_here(code: str, files: dict[str, str], scratch: Path, limit_s: float) -> Run:
    # eryx unpacks native code to a fixed name in the temporary folder, where another user could have put their own.
    scratch.mkdir(parents=True, exist_ok=True)
    os.environ.update(dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch)))
    import eryx

    printed = bytearray()

    def keep(chunk: bytes) -> None:
        printed.extend(chunk[: _PRINTED_BYTES + 1 - len(printed)])

    given = {
        "CODE": code,
        "FILES": files,
        "UTC_OFFSET_S": time.localtime().tm_gmtoff,
        "MAX_OUTPUT_BYTES": MAX_OUTPUT_BYTES,
    }
    source = "".join(f"{name} = {value!r}\n" for name, value in given.items())
    limits = eryx.ResourceLimits(
        execution_timeout_ms=round(limit_s * 1000), max_memory_bytes=MEMORY_LIMIT_BYTES, max_vfs_bytes=_DISK_BYTES
    )
    zones = str(package_files("tzdata") / "zoneinfo"), "/zoneinfo", True
    sandbox = eryx.Sandbox(resource_limits=limits, volumes=[zones], on_stdout=keep, on_stderr=keep)
    try:
        ended = sandbox.execute(source + (FOLDER / "sandbox_main.py.txt").read_text("utf-8"))
        result = msgspec.json.decode(ended.result_json or "", type=_Result)
    except eryx.TimeoutError:
        result = _Result("", tr("It was stopped at its limit of {seconds} s.", seconds=round(limit_s)), {}, [])
    except (eryx.EryxError, msgspec.DecodeError):
        result = _Result("", _crashed(), {}, [])
    text = printed[:_PRINTED_BYTES].decode(errors="replace") + "\n[The rest is left out.]" * (
        len(printed) > _PRINTED_BYTES
    )
    names = list(result.files)
    return Run(
        text.rstrip() or result.last_value,
        result.error.rstrip(),
        {name: result.files[name] for name in names[:MAX_FILES]},
        (*result.left_out, *names[MAX_FILES:])[:MAX_FILES],
    )


def _crashed() -> str:
    return tr("It ended abruptly, perhaps at its limit of {size} of memory.", size=size_text(MEMORY_LIMIT_BYTES))


def run_python(code: str, files: Mapping[str, str], scratch: Path, task: Task) -> Run:
    """`files` are texts by name, which the code finds in its working folder. They never touch the disk."""
    with Child(TIME_LIMIT_S + _UNPACKING_S, max_bytes=3 * GIB // 2) as child:
        try:
            return child.call(task, _run_here, well_formed(code), dict(files), scratch, TIME_LIMIT_S)
        except ChildFailed as cause:
            return Run(error=tr("The sandbox ended: {cause}.", cause=cause))
