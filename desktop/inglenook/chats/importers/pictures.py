"""The pictures that lie beside the chats in an export."""

from collections.abc import Callable, Iterable

from inglenook.base.errors import UserError
from inglenook.base.units import MIB
from inglenook.chats.importers.files import MAX_TOTAL_BYTES, Document, asset_id
from inglenook.conversation.parts import ImagePart

MAX_FILE_BYTES = 100 * MIB
MAX_CHAT_BYTES = 512 * MIB  # a chat is held in memory whole
ImageReader = Callable[[bytes, str], ImagePart]  # given a file's bytes and its name


class Pictures:
    def __init__(self, documents: Iterable[Document], read_image: ImageReader | None) -> None:
        self._files = {asset_id(one.name.name): one for one in documents if not one.is_json}
        self._read_image = read_image
        self._kept_bytes = 0

    def for_one_chat(self) -> Callable[[str], ImagePart | None]:
        """Return a function from a pointer to its picture. It gives None for one that is missing, bad or too much."""
        limit_bytes = min(self._kept_bytes + MAX_CHAT_BYTES, MAX_TOTAL_BYTES)

        def picture_at(pointer: str) -> ImagePart | None:
            file = self._files.get(asset_id(pointer.rpartition("/")[2]))
            if not (file and self._read_image) or file.size_bytes > MAX_FILE_BYTES or self._kept_bytes >= limit_bytes:
                return None
            name = file.name.name
            with file.open() as raw:
                data = raw.read(MAX_FILE_BYTES)
            try:
                picture = self._read_image(data, name.partition(f"{asset_id(name)}-")[2] or name)
            except UserError:
                return None
            self._kept_bytes += len(picture.data)
            return picture

        return picture_at
