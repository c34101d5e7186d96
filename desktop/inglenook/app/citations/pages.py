"""A page that a reply names in words, such as "on page 7"."""

import re
from dataclasses import dataclass

# These only add to the check, which finds a quotation's page whatever the reply calls it.
_BEFORE = (
    "page|slide|sheet|pg?|seite|folie|s|p[aá]gina|p[aá]g|diapositiv[ae]|blz|bladzijde|sida|side|stron(?:a|ie)|str"
    "|sayfa|halaman|trang|страниц[аеуы]|стр|с|слайде?|сторін(?:ка|ці)|صفحة|الصفحة|עמוד|पृष्ठ"
)
_MENTION = re.compile(
    rf"(?<![\w'’])(?:{_BEFORE})(?:(?<=\w{{4}})\.?:?|\.) ?(\d{{1,5}})(?![\d–-]|[.,]\d)"
    r"|(?<![\d–-])(\d{1,5}) ?(?:页|頁|ページ|페이지|쪽)",
    re.IGNORECASE,
)
_EDGE_CHARACTERS = 40


@dataclass(frozen=True)
class PageMention:
    start: int
    end: int
    page: int
    digits: tuple[int, int]


def page_mentions(text: str, offset: int) -> list[PageMention]:
    """`text` begins at `offset` in the reply."""
    mentions = []
    for found in _MENTION.finditer(text):
        group = 1 if found[1] else 2
        digits = offset + found.start(group), offset + found.end(group)
        mentions.append(PageMention(offset + found.start(), offset + found.end(), int(found[group]), digits))
    return mentions


def without_page_mentions(text: str) -> str:
    return _MENTION.sub(" ", text)


def is_printed_on(page: int, text: str) -> bool:
    """Whether a page's top or foot has this number."""
    edges = f"{text[:_EDGE_CHARACTERS]} {text[-_EDGE_CHARACTERS:]}"
    return str(page) in re.findall(r"\d+(?:[.,]\d+)*", edges)
