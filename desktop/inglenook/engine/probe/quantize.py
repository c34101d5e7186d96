"""Making a smaller model from a 16-bit one. These functions run in a child."""

import contextlib
import ctypes
import os
import re
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.engine.llama import native
from inglenook.engine.llama.native import llama
from inglenook.gguf_format.quants import QUANTS

_COUNTER = re.compile(r"\[ *(\d+)/ *(\d+)\]")
_CHOICE = re.compile(r"^\[ *\d+/ *\d+\] (\S+) .* MiB -> .* MiB \((\w+)\)$", re.MULTILINE)


def _run(source: Path, target: Path, quant: str, threads: int, task: Task, *, dry: bool) -> str:
    def on_line(line: str) -> None:
        if counter := _COUNTER.match(line):
            task.report(tr("Quantizing to {quant}", quant=quant), int(counter[1]) - 1, int(counter[2]))

    native.start()
    options = llama.llama_model_quantize_default_params()
    options.ftype = QUANTS[quant].file_type
    options.nthread = threads
    options.dry_run = dry
    options.max_buf_size = 256 * MIB
    source_name = os.fsencode(source.absolute())
    # On Windows the engine writes its target's name in the system's code page, which may lack a user name's letters.
    with native.captured_log(on_line) as log, contextlib.chdir(target.parent):
        failed = llama.llama_model_quantize(source_name, os.fsencode(target.name), ctypes.byref(options))
    if failed:
        reason = log.errors[-1].rpartition("failed to quantize: ")[2] if log.errors else tr("it gave no reason")
        raise UserError(
            tr(
                "Quantizing to {quant} failed ({reason}). Check that the disk has room, and try again.",
                quant=quant,
                reason=reason,
            )
        )
    return log.text


def quantize(source: Path, target: Path, quant: str, threads: int, task: Task) -> None:
    _run(source, target, quant, threads, task, dry=False)


def quantized_types(source: Path, quant: str) -> dict[str, str]:
    """Ask which type each tensor would get, without reading any weights."""
    return dict(_CHOICE.findall(_run(source, source.with_suffix(".unused"), quant, 1, Task(), dry=True)))
