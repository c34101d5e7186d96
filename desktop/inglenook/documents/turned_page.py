"""Any page of a cited file, for a reader who turns from the cited one. These functions run in a child process."""

import functools
from contextlib import closing
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.documents import images
from inglenook.documents.cited_page import SHOWN_PIXELS, CitedPage, PagePicture, PageText
from inglenook.documents.extract import file_bytes, is_pdf, read_document

SHOWN_CHARACTERS = 60_000  # of one page; a sheet may have millions


@functools.lru_cache(maxsize=1)
def _contents(path: Path, name: str) -> bytes | tuple[str, ...]:
    """Return a PDF's or a picture's bytes, or another file's pages. The child lasts as long as its viewer."""
    data = file_bytes(path, name)
    return data if is_pdf(data, name) or images.is_image(data, name) else read_document(path).pages


def page_count(path: Path, name: str) -> int:
    contents = _contents(path, name)
    if not isinstance(contents, bytes):
        return len(contents)
    if images.is_image(contents, name):
        return images.count_pages(contents, name)
    import pypdfium2

    with closing(pypdfium2.PdfDocument(contents)) as pdf:
        return len(pdf)


def page_at(path: Path, name: str, number: int) -> CitedPage:
    """Return a page with nothing marked. Of a very long one, `after` has the first lines and then an ellipsis."""
    if not 1 <= number <= page_count(path, name):
        raise UserError(tr("The file has changed, and no longer has this page."))
    contents = _contents(path, name)
    if isinstance(contents, bytes) and images.is_image(contents, name):
        return PagePicture(
            images.as_part(images.page_picture(contents, name, number, SHOWN_PIXELS), name, is_photo=True), 0
        )
    if isinstance(contents, bytes):
        from inglenook.documents.readers.pdf.pictures import page_pictures

        return PagePicture(page_pictures(contents, name, [number])[0], 0)
    text = contents[number - 1]
    if len(text) > SHOWN_CHARACTERS:
        text = (text[:SHOWN_CHARACTERS].rpartition("\n")[0] or text[:SHOWN_CHARACTERS]) + "\n…"
    return PageText("", "", text)
