"""What a server has printed lately. It may quote a chat, so it stays in memory."""

import os
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

_MAX_LINES = 1000
_MAX_LINE_BYTES = 4000
_COLOUR_OR_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_LAST_WORDS_S = 1
_NOTHING = "(?!)"
_MIN_WITHIN_A_WORD = 6  # a shorter secret counts only where it stands alone


class ServerLog:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_MAX_LINES)
        self._secrets = re.compile(_NOTHING)

    @property
    def text(self) -> str:
        return "\n".join(self._lines.copy())

    @property
    def last_words(self) -> str:
        """The line that most likely says why the server ended."""
        lines = [line.strip() for line in list(self._lines.copy())[-30:] if line.strip()]
        errors = [line for line in lines if re.search(r"(?i)error\b|fatal", line) and not line.startswith("at ")]
        return (errors or lines or [""])[-1][:300]

    def hide(self, secrets: Iterable[str]) -> None:
        """A server may print the token of "Bearer TOKEN" alone."""
        words = {word for secret in secrets for word in (secret, secret.rpartition(" ")[2]) if word}
        patterns = (
            re.escape(word) if len(word) >= _MIN_WITHIN_A_WORD else rf"(?<!\w){re.escape(word)}(?!\w)"
            for word in sorted(words, key=len, reverse=True)
        )
        self._secrets = re.compile("|".join(patterns) or _NOTHING)

    def redacted(self, text: str) -> str:
        return self._secrets.sub("[secret]", text)

    def add(self, line: str) -> None:
        self._lines.append(_COLOUR_OR_CONTROL.sub("", self.redacted(line))[:_MAX_LINE_BYTES])

    @contextmanager
    def pipe(self) -> Iterator[TextIO]:
        """Yield a file for a process's standard error."""
        reading, writing = os.pipe()

        def read() -> None:
            with os.fdopen(reading, "rb") as lines:
                while line := lines.readline(_MAX_LINE_BYTES):
                    self.add(line.decode(errors="replace"))

        reader = threading.Thread(target=read, name="server log", daemon=True)
        reader.start()
        try:
            with os.fdopen(writing, "w", encoding="utf-8") as file:
                yield file
        finally:
            reader.join(_LAST_WORDS_S)
