"""The place that a passage came from, to be shown with the passage marked."""

from dataclasses import dataclass
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.conversation.parts import ImagePart, Passage
from inglenook.documents.extract import file_bytes, is_pdf, read_document

_AROUND_CHARACTERS = 15_000


@dataclass(frozen=True)
class PagePicture:
    picture: ImagePart  # with the passage highlighted
    top: float  # of the highlight, as a share of the page's height


@dataclass(frozen=True)
class PageText:
    before: str
    passage: str
    after: str


CitedPage = PagePicture | PageText


def find_cited_page(path: Path, passage: Passage, is_known_place: bool) -> CitedPage:
    """If the file has gone or changed, the error says so, and the chat's own copy is all that can be shown.

    An imported chat can name any path, and Windows would sign in to a stranger's server just to look at one.
    """
    if passage.path.startswith(("\\\\", "//")) and not is_known_place:
        raise UserError(tr("The file is on another computer. Add its folder under Documents to open it from here."))
    if not (passage.path and path.is_file()):
        raise UserError(tr("The file has been moved or deleted.") if passage.path else tr("This text was pasted."))
    data = file_bytes(path, passage.name)
    if passage.page and is_pdf(data, passage.name):
        from inglenook.documents.readers.pdf import highlighted_page

        if found := highlighted_page(data, passage.name, passage.page, passage.text):
            return PagePicture(*found)
    pages = read_document(path).pages
    cited = pages[passage.page - 1 : passage.page] if passage.page else ()
    for page in (*cited, *pages):
        before, text, after = page.partition(passage.text)
        if text:
            return PageText(before[-_AROUND_CHARACTERS:], text, after[:_AROUND_CHARACTERS])
    raise UserError(tr("The file has changed, and no longer has this passage."))
