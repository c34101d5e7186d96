"""One window for each data folder. A second launch hands over to the first."""

import ctypes
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from PySide6.QtCore import QObject, Signal

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import fingerprint

if TYPE_CHECKING:
    from PySide6.QtNetwork import QLocalServer

_PATIENCE_S = 15
_ANY_PROCESS = -1


class Instance(QObject):
    called = Signal(str)  # with a file to open, an option, or nothing

    def __init__(self, data_folder: Path) -> None:
        super().__init__()
        data_folder.mkdir(parents=True, exist_ok=True)
        self._name = f"inglenook-{fingerprint(ascii(data_folder.resolve()))[:16]}"
        self._lock = FileLock(data_folder / ".window.lock")
        self._server: QLocalServer | None = None

    def claim(self, request: str) -> bool:
        """False if another window has taken the call. That one may be still starting, or just ending."""
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            try:
                self._lock.acquire(timeout=0.1)
            except Timeout:
                if self._call(request):
                    return False
            else:
                return True
        raise UserError(tr("Inglenook is already running, and does not answer. End it, then start it again."))

    def listen(self) -> None:
        """Take the calls of later launches. They try again until then, so the window need not wait for this."""
        from PySide6.QtNetwork import QLocalServer

        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)
        QLocalServer.removeServer(self._name)  # a crash leaves its socket behind
        self._server.listen(self._name)

    def _call(self, request: str) -> bool:
        from PySide6.QtNetwork import QLocalSocket

        line = QLocalSocket()
        line.connectToServer(self._name)
        if not line.waitForConnected(500):
            return False
        if sys.platform == "win32":  # only the program that the user has just started may bring another to the front
            ctypes.windll.user32.AllowSetForegroundWindow(_ANY_PROCESS)
        line.write(request.encode(errors="surrogateescape") + b"\0")
        line.flush()
        return line.waitForReadyRead(3000)

    def _answer(self) -> None:
        assert self._server
        line = self._server.nextPendingConnection()
        heard = bytearray()

        def read() -> None:
            heard.extend(line.readAll().data())
            if heard.endswith(b"\0"):
                line.write(b"\0")
                line.disconnectFromServer()
                self.called.emit(heard[:-1].decode(errors="surrogateescape"))

        line.readyRead.connect(read)
        line.disconnected.connect(line.deleteLater)

    def release(self) -> None:
        if self._server:
            self._server.close()
        self._lock.release()
