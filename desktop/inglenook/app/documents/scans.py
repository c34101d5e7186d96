"""Reading scans and pictures by OCR, page by page, through the scheduler."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import msgspec

from inglenook.app.runtime.ocr_loader import OcrInstance, OcrLoader, PageFailed
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.paths import is_network_path
from inglenook.base.tasks import Stage, Task
from inglenook.conversation.parts import FilePart, ImagePart
from inglenook.documents.document import Document, document_of, ranges_text
from inglenook.documents.ocr.results import UNREAD, ScannedPage, with_scans_read, without_scans
from inglenook.documents.ocr.worker import Scan

_PAGES_REMEMBERED = 1000  # of about 10 kB each


def stamp_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Scans:
    """Any thread may use it. It keeps what it has read in memory only: chats and collections store their own."""

    def __init__(self, scheduler: Scheduler, loader: OcrLoader) -> None:
        self._scheduler = scheduler
        self._loader = loader
        self._lock = threading.Lock()  # guards `_recent` and `_keys`
        self._recent: OrderedDict[str, ScannedPage] = OrderedDict()
        self._keys: dict[str, dict[int, str]] = {}  # of attachments' pages, by the file's digest and the page's number
        self._digests: dict[str, tuple[tuple[int, int], str]] = {}  # of attached files by path, each with its stamp
        self.stored: Callable[[str], ScannedPage | None] = lambda _: None  # finds a page in the collections, by its key

    def forget(self) -> None:
        """Drop the pages in memory, since some may be of a chat or a collection that has been deleted."""
        with self._lock:
            self._recent.clear()
            self._keys.clear()

    def _known(self, key: str) -> ScannedPage | None:
        with self._lock:
            recent = self._recent.get(key)
        return recent or self.stored(key)

    def read_page(self, scan: Scan, task: Task, *, is_awaited: bool) -> ScannedPage:
        """A page that nobody waits for is read when no model has other work. One that fails counts as illegible."""

        def read(instance: OcrInstance, attempt: Task) -> ScannedPage:
            try:
                page = instance.read(scan, self._known, attempt)
            except PageFailed:
                return ScannedPage("", UNREAD)
            with self._lock:
                self._recent[page.key] = page
                self._recent.move_to_end(page.key)
                if len(self._recent) > _PAGES_REMEMBERED:
                    self._recent.popitem(last=False)
            return page

        if not is_awaited:
            return self._scheduler.run_in_background(self._loader, self._loader.model, read, task)
        with self._scheduler.lease(self._loader, self._loader.model, task) as instance:
            return read(instance, task)

    def whole_document(self, path: Path, name: str, document: Document, task: Task) -> Document:
        pages = {}
        for done, number in enumerate(document.scans):
            task.report(Stage.READING_SCANS, done, len(document.scans))
            pages[number] = self.read_page(Scan(path, name, number), task, is_awaited=True)
        document = with_scans_read(document, pages)
        if not document.has_text:
            raise UserError(tr("{name} has no text in it.", name=name))
        return document

    def with_text(self, image: ImagePart, task: Task) -> ImagePart:
        page = self.read_page(Scan(image.data, image.name), task, is_awaited=True)
        return msgspec.structs.replace(image, text=page.marked_text if page.has_legible_text else "")

    def _is_as_attached(self, file: FilePart, *, is_new: bool) -> bool:
        """An imported chat can name any path, and Windows would sign in to a stranger's server just to look at one."""
        if is_network_path(file.path) and not (is_new or file.path in self._digests):
            return False
        path = Path(file.path)
        try:
            stamp = stamp_of(path)
            if self._digests.get(file.path, (None, ""))[0] != stamp and path.is_file():
                with path.open("rb") as opened:
                    self._digests[file.path] = stamp, hashlib.file_digest(opened, "sha256").hexdigest()
        except (OSError, ValueError):
            return False
        return self._digests.get(file.path) == (stamp, file.digest)

    def with_known_pages(self, file: FilePart) -> FilePart:
        """Add to an attachment those of its scans that have been read lately, as while its message was typed."""
        with self._lock:
            keys = self._keys.get(file.digest, {})
            known = {one: self._recent[keys[one]] for one in file.scans if keys.get(one) in self._recent}
        return with_scans_read(document_of(file), known).as_part(file.name, file.path) if known else file

    def with_page_read(
        self, file: FilePart, number: int, task: Task, *, is_awaited: bool, is_new: bool = False
    ) -> FilePart:
        """Return an attachment with one more of its scans read. `is_new` says that the user has just chosen it."""
        document = document_of(file)
        if not self._is_as_attached(file, is_new=is_new):
            reason = tr(
                "The file was moved or changed before its scans were read, so these are left out: {pages}. "
                "Attach it again.",
                pages=ranges_text(file.scans),
            )
            return without_scans(document, reason).as_part(file.name, file.path)
        page = self.read_page(Scan(Path(file.path), file.name, number), task, is_awaited=is_awaited)
        with self._lock:
            self._keys.setdefault(file.digest, {})[number] = page.key
        return with_scans_read(document, {number: page}).as_part(file.name, file.path)

    def whole_file(self, file: FilePart, task: Task, *, is_awaited: bool) -> FilePart:
        """Read all the scans of a file that the user has chosen."""
        count = len(file.scans)
        file = self.with_known_pages(file)
        while file.scans:
            task.report(Stage.READING_SCANS, count - len(file.scans), count)
            file = self.with_page_read(file, file.scans[0], task, is_awaited=is_awaited, is_new=True)
        return file
