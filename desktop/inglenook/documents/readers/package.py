"""A zipped document's XML, to be changed before anydoc converts it."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from inglenook.base.errors import UserError
from inglenook.base.units import MIB, size_text

MAX_UNPACKED_BYTES = 400 * MIB
# Put into the XML where a page begins, and split at in the Markdown. No text has this private-use character.
PAGE_BREAK = "\U0010fffd"
_PICTURE = re.compile(r"(?i).*\.(png|jpe?g|gif|bmp|tiff?|webp|svg|emf|wmf)")
_MEDIA = re.compile(rf"{_PICTURE.pattern}|.*\.(mp4|mov|m4a|mp3|wav|wmv|avi|ttf|otf|odttf|fntdata)")


def local_name(qualified: str) -> str:
    """Office's strict and usual formats differ only in their namespaces."""
    return qualified.rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.attrib.items() if local_name(key) == name), "")


def descendants(element: Element, *names: str) -> list[Element]:
    return [one for one in element.iter() if local_name(one.tag) in names]


def sibling_tag(element: Element, name: str) -> str:
    """Return a tag in the element's own namespace."""
    return element.tag.removesuffix(local_name(element.tag)) + name


class Package:
    def __init__(self, data: bytes, name: str) -> None:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(one.file_size for one in members if not _MEDIA.fullmatch(one.filename)) > MAX_UNPACKED_BYTES:
                raise UserError(f"{name} unpacks to over {size_text(MAX_UNPACKED_BYTES)}, which is the limit.")
            self.files = {one.filename: b"" if _MEDIA.fullmatch(one.filename) else archive.read(one) for one in members}
        self._edited: dict[str, Element] = {}

    @property
    def pictures(self) -> int:
        return sum(bool(_PICTURE.fullmatch(name)) and "thumbnail" not in name.lower() for name in self.files)

    def names(self, pattern: str) -> list[str]:
        return [name for name in self.files if re.fullmatch(pattern, name)]

    def read(self, name: str) -> Element:
        if name in self._edited:
            return self._edited[name]
        events = ElementTree.iterparse(io.BytesIO(self.files[name]), ["start-ns"])
        for _, (prefix, namespace) in events:
            if prefix and not re.fullmatch(r"ns\d+", prefix):  # Office's attributes refer to prefixes by name
                ElementTree.register_namespace(prefix, namespace)
        root: Element = events.root  # type: ignore[attr-defined]
        return root

    def edit(self, pattern: str, *needles: bytes) -> Iterator[Element]:
        """Yield the files with such a name. With `needles`, one that holds none of them is not parsed."""
        for name in self.names(pattern):
            if not needles or any(needle in self.files[name] for needle in needles):
                self._edited[name] = self.read(name)
                yield self._edited[name]

    def saved(self) -> bytes:
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w") as archive:
            for name, data in self.files.items():
                archive.writestr(
                    name, ElementTree.tostring(self._edited[name], "utf-8") if name in self._edited else data
                )
        return saved.getvalue()
