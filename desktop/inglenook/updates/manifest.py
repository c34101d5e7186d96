"""The signed file that announces the newest release and the newest catalogue. docs/packaging.md has its format."""

import base64
from typing import Annotated

import msgspec
from msgspec import Meta

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook_resources import FOLDER

CHANNEL_FILE = FOLDER / "update-channel.json"
VersionText = Annotated[str, Meta(pattern=r"^[0-9]{1,6}\.[0-9]{1,6}\.[0-9]{1,6}\Z")]


class Channel(msgspec.Struct, frozen=True):
    """Only a release's build has one."""

    address: str  # of the manifest
    public_key: bytes  # Ed25519


class Installer(msgspec.Struct, frozen=True):
    address: str
    size_bytes: int
    sha256: str


class Manifest(msgspec.Struct, frozen=True):
    version: VersionText
    issued: int  # seconds since 1970; a manifest never takes the place of a later one
    installers: dict[str, Installer]  # by the ending of the file's name, such as -setup.exe
    catalogue: str = ""  # as catalogue.csv


def built_in_channel() -> Channel | None:
    return msgspec.json.decode(CHANNEL_FILE.read_bytes(), type=Channel) if CHANNEL_FILE.exists() else None


def release_number(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def signed(manifest: Manifest, private_key: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    body = msgspec.json.encode(manifest)
    return base64.b64encode(Ed25519PrivateKey.from_private_bytes(private_key).sign(body)) + b"\n" + body


def verified(file: bytes, public_key: bytes) -> Manifest:
    """Nothing of the file is parsed until its signature holds."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    signature, _, body = file.partition(b"\n")
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(base64.b64decode(signature), body)
        return msgspec.json.decode(body, type=Manifest)
    except (InvalidSignature, ValueError):
        raise UserError(
            tr(
                "The news of updates lacks Inglenook's signature, so it was refused. "
                "If this network has a sign-in page, sign in and try again."
            )
        ) from None
