"""The licences of what Inglenook is made from."""

import re
from importlib import metadata

from packaging.requirements import Requirement

from inglenook_resources import FOLDER

_LICENCE_FILE = re.compile(r"(?i)dist-info/(licenses/.*|.*(licen[cs]e|copying|notice).*)|^babel/locale-data/LICENSE")


def _libraries() -> list[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    wanted = ["inglenook"]
    while wanted:
        try:
            library = metadata.distribution(wanted.pop())
        except metadata.PackageNotFoundError:
            continue  # an installer leaves out what is never imported
        if found.setdefault(library.name.lower(), library) is library:
            needs = map(Requirement, library.requires or ())
            wanted += (need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))
    return [found[name] for name in sorted(found)]


def licences_text() -> str:
    parts = [(FOLDER / "notices.txt").read_text("utf-8")]
    for library in _libraries():
        stated = library.metadata.get_all("License-Expression") or library.metadata.get_all("License") or []
        texts = [
            file.read_binary().decode(errors="replace")
            for file in library.files or ()
            if _LICENCE_FILE.search(str(file))
        ]
        parts.append("\n\n".join([f"{library.name} {library.version}", *(texts or stated)]))
    parts += [file.read_text("utf-8", "replace") for file in sorted(FOLDER.glob("licences/*"))]
    return f"\n\n{'=' * 78}\n".join(parts)
