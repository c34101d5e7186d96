# The folder bundle that every installer is made from. package.py runs this.
# ruff: noqa: F821
import os
import re
import sys
from pathlib import Path

import transcribe_cpp_native
from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
import babel_data
import for_linux
import for_windows
from build_engine import OLDEST_MACOS

from inglenook import __version__
from inglenook.base.language import translated_locales
from inglenook.ui import eager_qt
from inglenook.updates.manifest import CHANNEL_FILE

WORK = Path(DISTPATH)
ENGINE = WORK / "engine"
QT_LANGUAGES = "|".join(f"{locale}(_CN)?" for locale in translated_locales())
# The libraries beside the bindings suit only the processor that built them. The rest is never used.
UNWANTED = re.compile(
    rf"inglenook_engine/lib/|PySide6/(Qt/)?translations/(?!qtbase_({QT_LANGUAGES})\.qm)|pyqtgraph/(examples|colors/maps)/"
    r"|onnxruntime/capi/(lib)?onnxruntime\.(so|dll|\d)"  # its C library; the Python module has the same code in it
    r"|transcribe_cpp_native/.*vulkan"  # speech runs on the CPU
    r"|Qt6?(Pdf|VirtualKeyboard|EglF[Ss])|plugins/(egldeviceintegrations|generic|networkinformation|tls)/"
    r"|q(eglfs|linuxfb|vnc|minimal|vkkhr|pdf|tiff|webp|tga|wbmp|tvirtualkeyboard)|opengl32sw|\.po$"
)


def is_wanted(place):
    return not UNWANTED.search(place) and not babel_data.is_unused(place)


engine_files = {file: "inglenook-engine" / file.relative_to(ENGINE) for file in ENGINE.rglob("*.*")}
# On macOS, PyInstaller points each library's @rpath at the bundle's top, and links only analysed libraries there.
# Elsewhere the engine is added afterwards, so that no graphics driver's library is drawn in with it.
analysed_engine = engine_files if sys.platform == "darwin" else {}

analysis = Analysis(
    [str(Path(SPECPATH) / "frozen.py")],
    binaries=[(str(file), str(place.parent)) for file, place in analysed_engine.items()],
    datas=[
        *copy_metadata("inglenook", recursive=True),
        *collect_data_files("qtawesome", include_py_files=True, includes=["__init__.py", "fonts/phosphor-*"]),
        *(one for name in ("inglenook_resources", "inglenook_models", "ziamath", "ziafont", "latex2mathml", "chardet", "tzdata", "py3langid", "docx") for one in collect_data_files(name)),
        *collect_dynamic_libs("merman"),
        *((str(file), "inglenook_resources") for file in WORK.glob(CHANNEL_FILE.name)),
    ],
    hiddenimports=[
        *collect_submodules("inglenook"),
        *collect_submodules("chardet"),
        "inglenook_engine.mtmd_cpp",
        "inglenook_models",
        "_cffi_backend",  # for miniaudio
        "transcribe_cpp_native",
        "tzdata",
        "ziamath.fonts",
        "ziafont.fonts",
    ],
    runtime_hooks=[eager_qt.__file__],  # PyInstaller's own hook imports PySide before the program starts
    excludes=["tkinter", "mypy", "pytest", "hypothesis", "setuptools", "openai", "anthropic", "ollama", "hf_xet", "readline", "curses"],
)
binaries, datas = (
    [entry for entry in entries if is_wanted(Path(entry[0]).as_posix())]
    for entries in (analysis.binaries, analysis.datas)
)
if sys.platform == "linux":
    binaries, datas = for_linux.without_system_libraries(for_linux.with_pythons_own_libraries(binaries), datas)
    extras = for_linux.engine_needs(ENGINE)
elif sys.platform == "win32":
    extras = [Path(os.environ["SYSTEMROOT"], "System32", name) for name in for_windows.RUNTIME]
else:
    extras = []
binaries += [(file.name, str(file), "BINARY") for file in extras]
binaries += [(str(place), str(file), "BINARY") for file, place in engine_files.items() if file not in analysed_engine]
# The recogniser has a ggml of its own. If analysed, that would be linked at the bundle's top, where the engine finds it.
speech = Path(transcribe_cpp_native.__file__).parent
speech_files = {file: file.relative_to(speech.parent).as_posix() for file in speech.glob("_native/*")}
datas += [(place, str(file), "DATA") for file, place in speech_files.items() if is_wanted(place)]
python_licence = [Path(sys.base_prefix, "LICENSE.txt"), Path(os.__file__).with_name("LICENSE.txt")]
datas += [("inglenook_resources/licences/Python.txt", str(file), "DATA") for file in python_licence if file.exists()][:1]

archive = PYZ(analysis.pure)


def program(name, console):
    return EXE(
        archive,
        analysis.scripts,
        [("X utf8", None, "OPTION")],
        exclude_binaries=True,
        name=name,
        console=console,
        icon={"win32": str(WORK / "icon.ico")}.get(sys.platform),
        codesign_identity=os.environ.get("MACOS_SIGNING_IDENTITY") or None,
        entitlements_file=str(Path(SPECPATH) / "entitlements.plist") if sys.platform == "darwin" else None,
    )


# On Windows a program either has a console or has none, so there are two.
programs = [program("inglenook", console=sys.platform != "darwin")]
if sys.platform == "win32":
    programs.append(program("inglenook-window", console=False))
folder = COLLECT(*programs, binaries, datas, name="inglenook")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Inglenook.app",
        icon=str(WORK / "icon.icns"),
        bundle_identifier="app.inglenook.Inglenook",
        version=__version__,
        info_plist={
            "LSMinimumSystemVersion": OLDEST_MACOS,
            "NSHighResolutionCapable": True,
            "NSLocalNetworkUsageDescription": "To reach the model servers that you connect to.",
            "NSMicrophoneUsageDescription": "To turn your speech into text, on this computer.",
            "CFBundleDocumentTypes": [
                {"CFBundleTypeName": "GGUF model", "CFBundleTypeRole": "Viewer", "CFBundleTypeExtensions": ["gguf"]}
            ],
        },
    )
