"""A Debian package and a portable archive."""

import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from engine_source import ROOT, run
from inglenook_resources import FOLDER

Entry = tuple[str, str, str]  # PyInstaller's: the place in the bundle, the source, the kind
APP_ID = "app.inglenook.Inglenook"
# Python's own needs, whose names change between systems. All else comes from the system, so that a graphics
# driver never meets an older copy of a library that it shares with us.
_CARRIED = re.compile(r"lib(python3|ssl|crypto|sqlite3|ffi|bz2|lzma|uuid)[.\d]*\.so")
# Qt needs these, and many desktops lack them.
_X11 = ("xcb-cursor.so.0", "xcb-icccm.so.4", "xcb-image.so.0", "xcb-keysyms.so.1", "xcb-render-util.so.0")
_X11 += ("xcb-util.so.1", "xcb-shape.so.0", "xcb-xkb.so.1", "xkbcommon.so.0", "xkbcommon-x11.so.0")
_VIDEO = ("va.so.2", "va-drm.so.2")  # Qt's decoder links them, even for sound alone
_DEPENDS = (
    "libstdc++6 (>= 12), zlib1g, libzstd1, libexpat1, libbrotli1, ca-certificates, libegl1, libgl1, "
    "libglib2.0-0 | libglib2.0-0t64, libdbus-1-3, libfontconfig1, libfreetype6, libgssapi-krb5-2, "
    "libx11-6, libx11-xcb1, libxcb1, "
    "libxcb-cursor0, libxcb-icccm4, libxcb-image0, libxcb-keysyms1, libxcb-randr0, libxcb-render0, "
    "libxcb-render-util0, libxcb-shape0, libxcb-shm0, libxcb-sync1, libxcb-util1, libxcb-xfixes0, libxcb-xkb1, "
    "libxkbcommon0, libxkbcommon-x11-0, libpulse0, libva2, libva-drm2, libxext6, libxrandr2, fonts-dejavu-core"
)
_CONTROL = """Package: inglenook
Version: {version}
Architecture: {architecture}
Maintainer: The Inglenook project
Installed-Size: {kib}
Depends: libc6 (>= {glibc}), {depends}
Recommends: libvulkan1, mesa-vulkan-drivers | vulkan-icd, libwayland-client0, libwayland-cursor0, xdg-utils,
 fonts-inter, fonts-noto-color-emoji, espeak-ng
Suggests: fonts-noto-cjk, gnome-keyring, libheif1
Section: utils
Priority: optional
Description: chat with language models that run on your own computer
 Inglenook finds the model and quantization that fit this computer, downloads
 it, and chats offline, with live gauges of memory and speed.
"""


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def _licence_of(library: Path) -> Path:
    """Debian keeps each package's terms in one known place."""
    package = _output("dpkg", "-S", f"*/{library.resolve().name}").partition(":")[0]
    return Path("/usr/share/doc", package, "copyright")


def _linked(library: Path) -> dict[str, Path]:
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", _output("ldd", library))}


def with_pythons_own_libraries(binaries: list[Entry]) -> list[Entry]:
    """PyInstaller takes the first library of a name, which may be the system's where Python needs its own."""
    modules = [Path(source) for _, source, _ in binaries if Path(source).parent.name == "lib-dynload"]
    linked = {name: path for module in modules for name, path in _linked(module).items()}
    own = {name: str(path.resolve()) for name, path in linked.items() if path.is_relative_to(sys.base_prefix)}
    return [(place, own.get(place, source) if kind == "BINARY" else source, kind) for place, source, kind in binaries]


def without_system_libraries(binaries: list[Entry], datas: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    def is_system(entry: Entry) -> bool:
        return entry[1].startswith(("/lib/", "/usr/lib/")) and entry[0].startswith("lib")

    kept = [entry for entry in binaries if not is_system(entry) or _CARRIED.match(entry[0])]
    terms = {_licence_of(Path(entry[1])) for entry in kept if is_system(entry)}
    return kept, datas + [(f"inglenook_resources/licences/{one.parent.name}.txt", str(one), "DATA") for one in terms]


def engine_needs(engine: Path) -> list[Path]:
    return [path for name, path in _linked(engine / "libggml-base.so").items() if name.startswith("libgomp")]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _deb(work: Path, dist: Path, version: str) -> Path:
    root = work / "deb"
    sources = ROOT / "packaging" / "linux"
    shutil.copytree(work / "inglenook", root / "opt/inglenook", symlinks=True)
    for source, target in {
        sources / f"{APP_ID}.desktop": f"applications/{APP_ID}.desktop",
        sources / f"{APP_ID}.metainfo.xml": f"metainfo/{APP_ID}.metainfo.xml",
        sources / "gguf.xml": "mime/packages/inglenook.xml",
        FOLDER / "icon.svg": "icons/hicolor/scalable/apps/inglenook.svg",
        work / "icon.png": "icons/hicolor/256x256/apps/inglenook.png",
        ROOT / "LICENSE": "doc/inglenook/copyright",
    }.items():
        _copy(source, root / "usr/share" / target)
    (root / "usr/bin").mkdir()
    (root / "usr/bin/inglenook").symlink_to("/opt/inglenook/inglenook")
    architecture = _output("dpkg", "--print-architecture")
    kib = sum(file.lstat().st_size for file in root.rglob("*")) // 1024
    facts = {"version": version, "architecture": architecture, "kib": kib, "glibc": platform.libc_ver()[1]}
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(_CONTROL.format(**facts, depends=_DEPENDS), "utf-8")
    run("chmod", "-R", "u=rwX,go=rX", root)
    run(
        "dpkg-deb",
        "--root-owner-group",
        "-Zxz",
        "--build",
        root,
        made := dist / f"inglenook_{version}_{architecture}.deb",
    )
    return made


def _archive(work: Path, dist: Path, version: str) -> Path:
    inner = work / "inglenook" / "_internal"
    linked = _linked(inner / "PySide6/Qt/plugins/platforms/libqxcb.so")
    linked |= _linked(inner / "PySide6/Qt/lib/libQt6Multimedia.so.6")
    for name in _X11 + _VIDEO:
        _copy(library := linked[f"lib{name}"], inner / library.name)
        _copy(terms := _licence_of(library), inner / "inglenook_resources/licences" / f"{terms.parent.name}.txt")
    _copy(ROOT / "LICENSE", inner.parent / "LICENSE")
    made = dist / f"inglenook-{version}-linux-{platform.machine()}.tar.xz"
    run("tar", "--owner=0", "--group=0", "--use-compress-program=xz -T0", "-cf", made, "-C", work, "inglenook")
    return made


def make(work: Path, dist: Path, version: str) -> Iterator[Path]:
    yield _deb(work, dist, version)
    yield _archive(work, dist, version)
