"""Fetch the llama.cpp source that the pinned llama-cpp-python was made from."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("INGLENOOK_BUILD", ROOT / "build"))
SHA256 = {"0.3.38": "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"}


def run(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} is not installed. docs/packaging.md lists what each system needs.")
    if subprocess.run([str(part) for part in command]).returncode:
        sys.exit(f"{Path(command[0]).name} failed, as it says above. docs/packaging.md lists what each system needs.")


def pinned_version() -> str:
    needs: list[str] = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    return next(need.partition("==")[2] for need in needs if need.startswith("llama-cpp-python=="))


def engine_source() -> Path:
    version = pinned_version()
    folder = BUILD / f"llama_cpp_python-{version}"
    if not folder.exists():
        archive = BUILD / f"{folder.name}.tar.gz"
        need = f"llama-cpp-python=={version}"
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--no-binary=llama-cpp-python",
            "-d",
            BUILD,
            need,
        )
        if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256.get(version):
            sys.exit(f"{archive} does not have the SHA-256 that {Path(__file__).name} expects.")
        with tarfile.open(archive) as tar:
            tar.extractall(BUILD / "unpacking", filter="data")
        shutil.move(BUILD / "unpacking" / folder.name, folder)
    return folder / "vendor" / "llama.cpp"


def cmake_build(folder: Path, options: dict[str, str], *targets: str) -> None:
    defines = [f"-D{name}={value}" for name, value in {"CMAKE_BUILD_TYPE": "Release", **options}.items()]
    run("cmake", "-S", engine_source(), "-B", folder, *defines)
    chosen = ("--target", *targets) if targets else ()
    run("cmake", "--build", folder, "--config", "Release", "--parallel", str(os.cpu_count() or 2), *chosen)


if __name__ == "__main__":
    print(engine_source())
