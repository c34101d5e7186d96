"""Make the key that signs updates, or a signed manifest. docs/packaging.md says when."""

import argparse
import base64
import hashlib
import os
import sys
import time
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inglenook import __version__
from inglenook.updates.manifest import Installer, Manifest, signed, verified
from inglenook_resources import FOLDER

NAME = "manifest.signed"


def installers(folder: Path, address: str, version: str) -> dict[str, Installer]:
    found = {}
    for file in sorted(folder.glob(f"?nglenook?{version}*")):
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        found[file.name.partition(version)[2]] = Installer(f"{address}/{file.name}", file.stat().st_size, digest)
    if not found:
        sys.exit(f"{folder} has no installer of version {version}.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("key", help="print a new pair of keys")
    release = actions.add_parser("release", help=f"write {NAME} for the installers in a folder")
    release.add_argument("folder", type=Path)
    release.add_argument("address", help="where those files will be served")
    release.add_argument("--version", default=__version__)
    renewal = actions.add_parser("catalogue", help=f"put today's catalogue into the {NAME} in a folder")
    renewal.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.action == "key":
        key = Ed25519PrivateKey.generate()
        print(f"UPDATE_PRIVATE_KEY={base64.b64encode(key.private_bytes_raw()).decode()}")
        print(f"UPDATE_PUBLIC_KEY={base64.b64encode(key.public_key().public_bytes_raw()).decode()}")
        return
    private_key = base64.b64decode(os.environ.get("UPDATE_PRIVATE_KEY") or sys.exit("Set UPDATE_PRIVATE_KEY."))
    public_key = base64.b64decode(os.environ.get("UPDATE_PUBLIC_KEY") or sys.exit("Set UPDATE_PUBLIC_KEY."))
    file = arguments.folder / NAME
    if arguments.action == "release":
        manifest = Manifest(arguments.version, 0, installers(arguments.folder, arguments.address, arguments.version))
    else:
        manifest = verified(file.read_bytes(), public_key)
    catalogue = (FOLDER / "catalogue.csv").read_text("utf-8")
    made = signed(msgspec.structs.replace(manifest, issued=int(time.time()), catalogue=catalogue), private_key)
    verified(made, public_key)  # with keys that are no pair, no user could ever update
    file.write_bytes(made)


if __name__ == "__main__":
    main()
