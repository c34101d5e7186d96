"""Decoding pictures that other programs send, in a child: a small file can unpack to gigabytes, or hang its decoder."""

import threading

from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.conversation.parts import ImagePart
from inglenook.documents.images import KEPT_PIXELS, read_pages

_TIMEOUT_S = 60
_MAX_BYTES = GIB
_KEPT_IDLE_S = 30  # a client sends a chat's pictures again with each turn, and a child takes 0.2 s to start

_child = Child(_TIMEOUT_S, _MAX_BYTES)
_lock = threading.Lock()  # guards `_child` and `_closer`
_closer: threading.Timer | None = None


def close() -> None:
    with _lock:
        _child.close()


def decode(data: bytes, name: str, most_pages: int, max_pixels: int = KEPT_PIXELS) -> list[ImagePart]:
    """Return a picture, or the first pages of a TIFF. Callers take turns."""
    global _closer
    with _lock:
        if _closer:
            _closer.cancel()
        try:
            return _child.call(Task(), read_pages, data, name, most_pages, max_pixels)
        except ChildFailed as cause:
            message = tr("{name} could not be decoded ({cause}). Scale it down, and send that.", name=name, cause=cause)
            raise UserError(message) from None
        finally:
            _closer = threading.Timer(_KEPT_IDLE_S, close)
            _closer.daemon = True
            _closer.start()
