"""A model whose file was cut into pieces, such as model.gguf.part1of2, to get under a limit of size.

Unlike shards, pieces are not GGUF files, and the engine can read them only once they are joined end to end.
"""

import re
import shlex
import sys
from pathlib import Path

from inglenook.base.i18n import tr

# model.gguf.part1of2, and model.gguf-split-a as the `split` command names it
_PIECE = re.compile(r"(?P<whole>.+\.gguf)(?:\.part\d{1,3}of(?P<count>\d{1,3})|-split-[a-z]{1,2})", re.IGNORECASE)


def whole_name(name: str) -> str:
    """Return the name of the file that `name` is a piece of. Empty if it is no piece."""
    match = _PIECE.fullmatch(name)
    return match["whole"] if match else ""


def in_order(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (len(name), name))


def _join_command(pieces: list[str], whole: str) -> str:
    if sys.platform == "win32":  # through cmd, since PowerShell's own `copy` cannot join
        listed = " + ".join(f'"{piece}"' for piece in pieces)
        return f'cmd /c copy /b {listed} "{whole}"'
    return f"{shlex.join(['cat', '--', *pieces])} > {shlex.quote(whole)}"


def joining_advice(path: Path) -> str:
    """Say what to do with a piece, or with a first piece that has the whole file's name. Empty for others."""
    whole = whole_name(path.name) or path.name
    pieces = in_order([one.name for one in path.parent.iterdir() if whole_name(one.name) == whole])
    if not pieces:
        return ""
    if path.name == whole:
        if re.search(r"(?i)(\.part0*1of\d+|-split-a+)$", pieces[0]):
            return joining_advice(path.with_name(pieces[0]))  # an earlier try to join them was cut short
        pieces.insert(0, whole)
        whole = f"joined-{whole}"
    match = _PIECE.fullmatch(pieces[-1])
    count = int(match["count"]) if match and match["count"] else 2
    if len(pieces) < count:
        return tr(
            "{file} is one piece of a model, and some of the others are missing. "
            "Download them all to {folder}, and open it again to see how to join them.",
            file=path.name,
            folder=path.parent,
        )
    return tr(
        "{file} is one piece of a model. To join the pieces, open a terminal in {folder} and run `{command}`. "
        "Then open {whole}.",
        file=path.name,
        folder=path.parent,
        command=_join_command(pieces, whole),
        whole=whole,
    )
