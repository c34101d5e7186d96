"""The system's default microphone and speakers, through miniaudio."""

from collections.abc import Callable, Generator
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.speech.sound import SAMPLE_BYTES

# Given what the microphone has heard, it returns as much to play. A device that lacks one side hears or plays zeros.
Exchange = Callable[[bytes], bytes]
_PERIOD_MS = 20


def _callbacks(exchange: Exchange) -> Generator[bytes, Any, None]:
    played = b""
    while True:
        heard = yield played  # a count of samples, where nothing listens
        played = exchange(bytes(heard * SAMPLE_BYTES) if isinstance(heard, int) else bytes(heard))


def open_device(exchange: Exchange, rate: int, listens: bool, plays: bool) -> object:
    """`exchange` is called on the device's thread for as long as the result is kept."""
    import miniaudio

    floats = miniaudio.SampleFormat.FLOAT32
    # Where there is no device, the null back end would pose as one.
    backends = [backend for backend in miniaudio.get_enabled_backends() if backend is not miniaudio.Backend.NULL]
    backends.sort(key=lambda backend: backend.value)
    options = {"sample_rate": rate, "buffersize_msec": _PERIOD_MS, "backends": backends, "app_name": "Inglenook"}
    try:
        if listens and plays:
            device = miniaudio.DuplexStream(floats, 1, floats, 1, **options)
        else:
            device = (miniaudio.CaptureDevice if listens else miniaudio.PlaybackDevice)(floats, 1, **options)
        next(callbacks := _callbacks(exchange))
        device.start(callbacks)
    except miniaudio.MiniaudioError:
        if not listens:
            raise UserError(tr("No speakers could be opened. Plug some in, and try again.")) from None
        raise UserError(
            tr("No microphone could be opened. Plug one in, or allow Inglenook to use it in the privacy settings.")
        ) from None
    return device
