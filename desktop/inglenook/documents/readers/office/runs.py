"""Runs of text, as both Word and PowerPoint have them: an `r` element whose `t` elements hold the text."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from inglenook.documents.document import off_the_line
from inglenook.documents.readers.office.findings import END_MARK
from inglenook.documents.readers.package import children, local_name, sibling_tag

_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def make_text(element: Element, text: str) -> None:
    """Turn an element of a run into a `t` whose spaces count."""
    element.clear()
    element.tag = sibling_tag(element, "t")
    element.text = text
    element.set(_XML_SPACE, "preserve")


def new_text(run: Element, text: str) -> Element:
    made = Element(run.tag)
    make_text(made, text)
    return made


def _pieces(element: Element) -> Iterator[str]:
    name = local_name(element.tag)
    if name in ("t", "text"):
        yield element.text or ""
    if name in ("p", "br", "cr", "tab", "ptab"):
        yield " "
    if name not in ("Fallback", "del", "moveFrom", "rt"):
        for inner in element:
            yield from _pieces(inner)


def plain_text(element: Element) -> str:
    return "".join(_pieces(element))


def texts_of(runs: Iterable[Element]) -> list[Element]:
    return [text for run in runs for text in children(run, "t") if text.text]


def enclose(texts: list[Element], beginning: str) -> None:
    """Put a mark around the words of these `t` elements."""
    if worded := [text for text in texts if (text.text or "").strip()]:
        first = worded[0].text or ""
        make_text(worded[0], first.replace(first.lstrip(), beginning + first.lstrip(), 1))
        last = worded[-1].text or ""
        make_text(worded[-1], last.replace(last.rstrip(), last.rstrip() + END_MARK, 1))


def mark_raised(runs: Iterable[tuple[Element, bool | None]]) -> None:
    """Each run comes with True if it is raised, False if it is lowered. One exponent may be cut into several runs."""
    for is_raised, alike in groupby(runs, lambda run: run[1]):
        if is_raised is None:
            continue
        texts = texts_of(run for run, _ in alike)
        whole = "".join(text.text or "" for text in texts)
        if texts and not whole.startswith(("^", "_")):
            for text in texts:
                text.text = ""
            make_text(texts[0], off_the_line(whole, raised=is_raised))
