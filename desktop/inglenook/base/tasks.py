"""Progress and cancellation for long work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from inglenook.base.errors import Cancelled
from inglenook.base.i18n import Message, MessageEnum, joined, tr


class Stage(MessageEnum):
    """What long work is doing. A stage that names something, such as a server, is a message of its own."""

    STARTING = tr("Starting")
    ASKING_HUB = tr("Asking Hugging Face")
    READING_DESCRIPTION = tr("Reading the model's description")
    READING_HEADER = tr("Reading the model's header")
    CHECKING_DISK = tr("Checking what is on disk")
    DOWNLOADING = tr("Downloading")
    CONVERTING = tr("Converting")
    MOVING_MODELS = tr("Moving models")
    WAITING_TO_MEASURE = tr("Waiting to measure this computer")
    MEASURING = tr("Measuring this computer")
    SIZING = tr("Sizing the model")
    CHECKING_FILE = tr("Checking the file")
    LOADING = tr("Loading")
    WARMING_UP = tr("Warming up")
    READING_PROMPT = tr("Reading the prompt")
    READING_IMAGE = tr("Looking at the image")
    READING_RESULT = tr("Reading the result")
    SUMMARISING = tr("Summarising the start of the chat")
    SUMMARISING_CALLS = tr("Summarising the calls so far")
    GROWING_CONTEXT = tr("Making room for a longer chat")
    MOVING_MODEL = tr("Moving the model between the GPU and the RAM")
    WAITING_FOR_REPLY = tr("Waiting for another reply to end")
    WAITING_FOR_OTHER_CHAT = tr("Waiting for the answer in another chat")
    WAITING_FOR_LOAD = tr("Waiting for a model to load")
    TIMING = tr("Timing")
    TUNING_THREADS = tr("Tuning threads")
    TUNING_BATCH = tr("Tuning batch size and attention")
    TUNING_GPU = tr("Tuning the GPU")
    FINDING_CHANGES = tr("Looking for changes")
    READING_FILES = tr("Reading files")
    READING_SCANS = tr("Reading scanned pages")
    READING_PICTURE_TEXT = tr("Reading the text in the picture")
    TRANSCRIBING = tr("Transcribing")
    EMBEDDING = tr("Indexing by meaning")
    INDEXING_ATTACHMENTS = tr("Indexing the attachments")
    WAITING_FOR_INDEXER = tr("Waiting for another Inglenook, which is indexing this collection")
    IMPORTING = tr("Importing")
    COPYING_CHATS = tr("Copying your chats before the upgrade")
    UPGRADING_CHATS = tr("Upgrading your chats")


@dataclass(frozen=True)
class Progress:
    stage: Message
    done: float = 0
    total: float = 0  # 0 when unknown
    in_bytes: bool = False
    is_remark: bool = False  # `stage` is whole sentences about the work, such as why it waits
    seconds_left: float = 0  # 0 unless the work itself can tell
    overall: float | None = None  # how far all the work has come, if this stage is one phase of several

    @property
    def fraction(self) -> float | None:
        return min(1.0, self.done / self.total) if self.total else None


class Task:
    """Links work on one thread to whoever waits for it on another."""

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self._on_progress = on_progress
        self._cancelled = threading.Event()
        self._phase: tuple[float, float] | None = None
        self._interrupters: list[Callable[[], None]] = []

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        self._cancelled.set()
        for interrupt in tuple(self._interrupters):
            interrupt()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def report(self, stage: Message, done: float = 0, total: float = 0, *, in_bytes: bool = False) -> None:
        self.forward(Progress(stage, done, total, in_bytes))

    def remark(self, *sentences: str) -> None:
        self.forward(Progress(joined(" ", sentences), is_remark=True))

    def forward(self, progress: Progress) -> None:
        if self._phase:
            start, end = self._phase
            progress = replace(progress, overall=start + (end - start) * (progress.fraction or 0))
        if self._on_progress:
            self._on_progress(progress)

    @contextmanager
    def phase(self, start: float, end: float) -> Iterator[None]:
        """What is reported in the block takes all the work from the fraction `start` to `end`."""
        self._phase = start, end
        try:
            yield
        finally:
            self._phase = None

    def subtask(self) -> "Task":
        """Return a task that reports as this one does, but can be cancelled alone."""
        return Task(self._on_progress)

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()

    @contextmanager
    def interrupting(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Call `interrupt`, perhaps twice, on a cancel that comes before the block ends."""
        self._interrupters.append(interrupt)
        try:
            if self.cancelled:
                interrupt()
            yield
        finally:
            self._interrupters.remove(interrupt)
