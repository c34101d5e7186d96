"""Build this system's installers into dist/, from one folder bundle."""

import base64
import importlib
import os
import shutil
import sys
from pathlib import Path

import msgspec
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

import build_engine
from engine_source import ROOT, run
from inglenook import __version__
from inglenook.updates.manifest import CHANNEL_FILE, Channel
from inglenook_resources import FOLDER


def _draw(path: Path, size: tuple[int, int], icon: QRectF, ground: QColor) -> None:
    # NSIS shows only bitmaps that have no transparency.
    image = QImage(*size, QImage.Format.Format_RGB32 if ground.alpha() else QImage.Format.Format_ARGB32)
    image.fill(ground)
    with QPainter(image) as painter:
        QSvgRenderer(str(FOLDER / "icon.svg")).render(painter, icon)
    if not image.save(str(path)):
        sys.exit(f"Qt could not write {path.name}.")


def draw_pictures(folder: Path) -> None:
    for name, size in (("icon.png", 256), ("icon.ico", 256), ("icon.icns", 1024)):
        _draw(folder / name, (size, size), QRectF(0, 0, size, size), QColor(0, 0, 0, 0))
    _draw(folder / "side.bmp", (164, 314), QRectF(34, 40, 96, 96), QColor("#f7f5f2"))


def write_channel(folder: Path) -> None:
    """The bundle looks for updates only if it is told where, and whose signature to trust."""
    if key := os.environ.get("UPDATE_PUBLIC_KEY"):
        channel = Channel(os.environ["UPDATE_ADDRESS"], base64.b64decode(key, validate=True))
        (folder / CHANNEL_FILE.name).write_bytes(msgspec.json.encode(channel))


def main() -> None:
    parser = build_engine.parser(__doc__)
    parser.add_argument("--engine", type=Path, help="a portable engine that is built already")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "package", help="the folder to bundle in")
    parser.add_argument("--bundle-only", action="store_true", help="make no installer of the bundle")
    arguments = parser.parse_args()
    engine = arguments.engine or build_engine.build_portable(arguments.gpus, arguments.vulkan_prefix)
    work = arguments.work
    dist = ROOT / "dist"
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(engine, work / "engine")
    dist.mkdir(exist_ok=True)
    draw_pictures(work)
    write_channel(work)
    (work / "version.txt").write_text(__version__, "utf-8")
    spec = ROOT / "packaging" / "inglenook.spec"
    run(sys.executable, "-m", "PyInstaller", "--log-level=WARN", "--workpath", work / "work", "--distpath", work, spec)
    if arguments.bundle_only:
        return
    system = importlib.import_module({"win32": "for_windows", "darwin": "for_macos"}.get(sys.platform, "for_linux"))
    for made in system.make(work, dist, __version__):
        print(f"{made} ({made.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
