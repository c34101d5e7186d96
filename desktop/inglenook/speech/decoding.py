"""The sound of an audio or video file, a little at a time. It runs in a child, with the FFmpeg that Qt carries."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.speech.sound import RATE

if TYPE_CHECKING:
    from PySide6.QtMultimedia import QAudioBuffer, QAudioFormat

_BLOCK_S = 4
_LOOK_EVERY_MS = 50
_SAMPLE_FORMATS = {
    "UInt8": "UNSIGNED8",
    "Int16": "SIGNED16",
    "Int32": "SIGNED32",
    "Float": "FLOAT32",
}  # Qt's, miniaudio's


def _converted(samples: bytes, form: "QAudioFormat") -> bytes:
    """Qt could do this, but its decoder stalls for good when its resampler gives an empty buffer, as for most MP3s."""
    import miniaudio

    given = miniaudio.SampleFormat[_SAMPLE_FORMATS[form.sampleFormat().name]], form.channelCount(), form.sampleRate()
    return bytes(miniaudio.convert_frames(*given, samples, miniaudio.SampleFormat.FLOAT32, 1, RATE))


def _unreadable(name: str) -> UserError:
    return UserError(
        tr("{name} is damaged, or has no sound that can be read. Save it again, as MP3 or WAV.", name=name)
    )


class Decoder:
    def __init__(self, source: Path | bytes, name: str) -> None:
        # A playlist that poses as a recording must not have FFmpeg open the files and addresses that it names.
        os.environ["QT_FFMPEG_PROTOCOL_WHITELIST"] = "none"
        os.environ["QT_MEDIA_BACKEND"] = "ffmpeg"
        os.environ["QT_FFMPEG_DECODING_HW_DEVICE_TYPES"] = os.environ["QT_FFMPEG_ENCODING_HW_DEVICE_TYPES"] = ","
        from PySide6.QtCore import QBuffer, QCoreApplication, QFile, QIODevice

        try:
            from PySide6.QtMultimedia import QAudioDecoder
        except ImportError as error:
            raise UserError(
                tr(
                    "Recordings need a library that this computer lacks ({error}). "
                    "Install the packages libpulse0, libva2 and libva-drm2.",
                    error=error,
                )
            ) from None

        self._name = name
        self._program = QCoreApplication.instance() or QCoreApplication([])
        self._file = QFile(source) if isinstance(source, Path) else QBuffer()
        if isinstance(self._file, QBuffer) and isinstance(source, bytes):
            self._file.setData(source)
        if not self._file.open(QIODevice.OpenModeFlag.ReadOnly):
            raise UserError(tr("{name} cannot be opened. Check that it exists and that you may use it.", name=name))
        self._decoder = QAudioDecoder()
        self._decoder.setSourceDevice(self._file)
        self.declared_s = 0.0  # what the file says of its length; 0 if nothing
        self.decoded_s = 0.0

    def _buffers(self) -> Iterator["QAudioBuffer"]:
        from PySide6.QtCore import QEventLoop, QTimer

        decoder = self._decoder
        # `processEvents` would not do: on Windows it goes on waiting after it has delivered a buffer.
        waiting = QEventLoop()
        looking = QTimer(interval=_LOOK_EVERY_MS)  # for the end, or an error
        for signal in (decoder.bufferReady, looking.timeout):
            signal.connect(waiting.quit)
        looking.start()
        decoder.start()
        self.declared_s = max(0, decoder.duration()) / 1000
        failure: Callable[[], object] = decoder.error  # type: ignore[assignment]  # the stubs know only the signal
        while decoder.bufferAvailable() or (decoder.isDecoding() and failure() == decoder.Error.NoError):
            if decoder.bufferAvailable():
                yield decoder.read()  # which has the next one decoded
            else:
                waiting.exec()

    def blocks(self, from_s: float = 0) -> Iterator[bytes]:
        """Yield samples at `RATE`. Qt's decoder cannot seek, so what comes before `from_s` is decoded and dropped."""
        form = None
        total_bytes = 0
        held = bytearray()
        for buffer in self._buffers():
            if not form:
                form = buffer.format()
                second_bytes = form.bytesPerFrame() * form.sampleRate()
                skipped_bytes = form.bytesPerFrame() * round(from_s * form.sampleRate())
            held += buffer.constData()[max(0, skipped_bytes - total_bytes) :]
            total_bytes += buffer.byteCount()
            self.decoded_s = total_bytes / second_bytes
            if len(held) >= (block_bytes := _BLOCK_S * second_bytes):  # whole seconds, so that no time drifts
                yield _converted(bytes(held[:block_bytes]), form)
                del held[:block_bytes]
        if not form:
            raise _unreadable(self._name)
        if held:
            yield _converted(bytes(held), form)
