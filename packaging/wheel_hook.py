"""Puts the bundled models into every install of the project, and the engine as the package `inglenook_engine`.

That package is llama-cpp-python's bindings with our build of llama.cpp. Depending on llama-cpp-python instead would
compile llama.cpp a second time, without RPC, and leave out the headers that the bridge needs.
"""

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
import build_engine
from bundled_models import MODELS_PACKAGE, models_licences, write_models
from engine_source import bindings_source, engine_source, pinned_version

PACKAGE = "inglenook_engine"
_BINDINGS = ("llama_cpp.py", "mtmd_cpp.py", "_ctypes_extensions.py")
_OWN_IMPORT = re.compile(r"^(\s*(?:from|import) )llama_cpp\b", re.MULTILINE)


def _write_bindings(package: Path) -> None:
    package.mkdir()
    (package / "__init__.py").write_text(f'__version__ = "{pinned_version()}"\n', "utf-8")
    for name in _BINDINGS:
        source = (bindings_source() / "llama_cpp" / name).read_text("utf-8")
        (package / name).write_text(_OWN_IMPORT.sub(rf"\1{PACKAGE}", source), "utf-8")


def _licences() -> dict[str, str]:
    files = {
        "llama-cpp-python": bindings_source() / "LICENSE.md",
        "llama.cpp": engine_source() / "LICENSE",
        "nlohmann-json": engine_source() / "licenses" / "LICENSE-jsonhpp",
        "cpp-httplib": engine_source() / "vendor" / "cpp-httplib" / "LICENSE",
    }
    return {str(file): f"LICENSE-{name}.txt" for name, file in files.items()}


def _platform_tag() -> str:
    # A universal Python on macOS would claim both processors.
    system = sysconfig.get_platform().replace("universal2", os.uname().machine if os.name == "posix" else "")
    system = re.sub(r"macosx-(1[1-9]|[2-9]\d)\.\d+", r"macosx-\1.0", system)
    return re.sub(r"[-.]", "_", system)


class EngineHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._staging = Path(tempfile.mkdtemp())
        package = self._staging / PACKAGE
        _write_bindings(package)
        gpus = os.environ.get("INGLENOOK_PORTABLE", "").split()
        is_for_wine = gpus == ["wine"]
        if is_for_wine:
            build_data["shared_data"][str(build_engine.build_for_wine())] = build_engine.INSTALLED.name
        elif gpus:
            engine = build_engine.build_portable(gpus, build_engine.default_vulkan_prefix())
            build_data["shared_data"][str(engine)] = build_engine.INSTALLED.name
        else:
            shutil.copytree(build_engine.build_native(), package / "lib")
        included = "force_include_editable" if version == "editable" else "force_include"
        build_data[included][str(package)] = PACKAGE
        write_models(self._staging / MODELS_PACKAGE)
        build_data[included][str(self._staging / MODELS_PACKAGE)] = MODELS_PACKAGE
        build_data["extra_metadata"] |= _licences() | models_licences(self._staging)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{'win_amd64' if is_for_wine else _platform_tag()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._staging)
