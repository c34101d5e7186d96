"""A per-user installer, made by Inno Setup. It is signed if WINDOWS_CERTIFICATE names a .pfx file."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from engine_source import ROOT, run


def _tool(name: str, pattern: str) -> str | Path:
    return shutil.which(name) or max(Path(os.environ["PROGRAMFILES(X86)"]).glob(pattern), default=name)


def _sign(*files: Path) -> None:
    if certificate := os.environ.get("WINDOWS_CERTIFICATE"):
        key = "/f", certificate, "/p", os.environ["WINDOWS_CERTIFICATE_PASSWORD"]
        stamp = "/tr", "http://timestamp.digicert.com", "/td", "sha256"
        run(_tool("signtool", "Windows Kits/10/bin/*/x64/signtool.exe"), "sign", "/fd", "sha256", *key, *stamp, *files)


def make(work: Path, dist: Path, version: str) -> Iterator[Path]:
    _sign(*(work / "inglenook").glob("*.exe"))
    made = dist / f"Inglenook-{version}-setup.exe"
    options = f"/DVersion={version}", f"/DWork={work}", f"/O{dist}", f"/F{made.stem}"
    run(_tool("iscc", "Inno Setup 6/ISCC.exe"), *options, ROOT / "packaging" / "inglenook.iss")
    _sign(made)
    yield made
