"""A zipped document's XML: to be read, or to be changed before anydoc converts it."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.units import MIB, size_text
from inglenook.documents.document import too_many_tags

MAX_UNPACKED_BYTES = 400 * MIB
MAX_PART_TAGS = 4_000_000  # in a part that is held as a tree; anydoc refuses about as many, but only after a gigabyte
_PICTURE = re.compile(r"(?i).*\.(png|jpe?g|gif|bmp|tiff?|webp|svg|emf|wmf)")
_MEDIA = re.compile(rf"{_PICTURE.pattern}|.*\.(mp4|mov|m4a|mp3|wav|wmv|avi|ttf|otf|odttf|fntdata)")


@cache
def local_name(qualified: str) -> str:
    """Office's strict and usual formats differ only in their namespaces."""
    return qualified.rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.attrib.items() if local_name(key) == name), "")


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def children(element: Element, *names: str) -> list[Element]:
    return [one for one in element if local_name(one.tag) in names]


def child(element: Element, name: str) -> Element | None:
    return next((one for one in element if local_name(one.tag) == name), None)


def descendants(element: Element, *names: str) -> list[Element]:
    return [one for one in element.iter() if local_name(one.tag) in names]


def sibling_tag(element: Element, name: str) -> str:
    """Return a tag in the element's own namespace."""
    return element.tag.removesuffix(local_name(element.tag)) + name


def without_fallbacks(root: Element) -> Element:
    """Office writes newer content twice, with a fallback for older programs. Keep the first that has content."""
    for alternatives in descendants(root, "AlternateContent"):
        branches = [branch for branch in alternatives if len(branch)]
        alternatives[:] = branches[:1]
    return root


@dataclass(frozen=True)
class Link:
    """A relationship of one part to another, or to an address outside the file."""

    kind: str  # the last word of its type, such as "worksheet"
    target: str


class Package:
    def __init__(self, data: bytes, name: str) -> None:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(one.file_size for one in members if not _MEDIA.fullmatch(one.filename)) > MAX_UNPACKED_BYTES:
                raise UserError(
                    tr(
                        "{name} unpacks to over {limit}, which is the limit. Split it into parts.",
                        name=name,
                        limit=size_text(MAX_UNPACKED_BYTES),
                    )
                )
            self.files = {one.filename: b"" if _MEDIA.fullmatch(one.filename) else archive.read(one) for one in members}
        self._name = name
        self._edited: dict[str, Element] = {}
        self._spellings = {name.lower().replace("\\", "/"): name for name in self.files}

    @property
    def has_macros(self) -> bool:
        return bool(self.names(r"(?i).*/vbaProject\.bin"))

    def links(self, part: str) -> dict[str, Link]:
        """Return a part's relationships by their ids. The package's own belong to the part ""."""
        folder, name = posixpath.split(part.replace("\\", "/"))
        listing = self._spellings.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
        links = {}
        for link in self.read(listing) if listing else ():
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                path = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
                target = self._spellings.get(path.lower(), path)
            links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], target)
        return links

    def related(self, part: str, *kinds: str) -> list[str]:
        return [link.target for link in self.links(part).values() if link.kind in kinds and link.target in self.files]

    def main_part(self) -> str:
        usual = self.names(r"xl/workbook\.(xml|bin)|word/document\.xml|ppt/presentation\.xml")
        return (*self.related("", "officeDocument"), *usual)[0]

    @property
    def pictures(self) -> int:
        return sum(bool(_PICTURE.fullmatch(name)) and "thumbnail" not in name.lower() for name in self.files)

    def names(self, pattern: str) -> list[str]:
        return [name for name in self.files if re.fullmatch(pattern, name)]

    def read(self, name: str) -> Element:
        if name in self._edited:
            return self._edited[name]
        if self.files[name].count(b"<") > MAX_PART_TAGS:
            raise too_many_tags(self._name, MAX_PART_TAGS)
        events = ElementTree.iterparse(io.BytesIO(self.files[name]), ["start-ns"])
        for _, (prefix, namespace) in events:
            if prefix and not re.fullmatch(r"ns\d+", prefix):  # Office's attributes refer to prefixes by name
                ElementTree.register_namespace(prefix, namespace)
        root: Element = events.root  # type: ignore[attr-defined]
        return root

    def stream(self, part: str, *names: str, opening: str = "") -> Iterator[Element]:
        """Yield each outermost element with such a name, whole, and then empty it.

        The element named `opening` comes as soon as it begins, with its attributes alone.
        """
        outermost: Element | None = None
        element: Element
        for event, element in ElementTree.iterparse(io.BytesIO(self.files[part]), ("start", "end")):
            if outermost is None and event == "start":
                name = local_name(element.tag)
                if name == opening:
                    yield element
                elif name in names:
                    outermost = element
            elif element is outermost:
                yield element
                element.clear()
                outermost = None

    def edit(self, part: str) -> Element:
        """Return a part's root, whose changes `saved` will hold."""
        self._edited[part] = self.read(part)
        return self._edited[part]

    def saved(self) -> bytes:
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w") as archive:
            for name, data in self.files.items():
                archive.writestr(
                    name, ElementTree.tostring(self._edited[name], "utf-8") if name in self._edited else data
                )
        return saved.getvalue()
