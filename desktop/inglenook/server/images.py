"""Images in requests. They come as base64: the server never fetches an address."""

import base64

from inglenook.base.errors import UserError
from inglenook.conversation.parts import ImagePart
from inglenook.documents import image_decoder
from inglenook.documents.images import KEPT_PIXELS
from inglenook.server.failures import Refusal

MAX_IMAGES = 64
_LOW_DETAIL_PIXELS = 512 * 512


class Images:
    """Reads the images of one request. `place` names a part of it. The bytes decide the format, not a stated type."""

    def __init__(self) -> None:
        self._count = 0

    def from_url(self, url: str, place: str, *, low_detail: bool = False) -> list[ImagePart]:
        header, comma, encoded = url.partition(",")
        if not (comma and header.lower().startswith("data:") and header.lower().endswith(";base64")):
            message = f"The image in {place} is not a data URL, and no address is fetched."
            raise Refusal(f"{message} Send it as data:image/png;base64,…", place)
        return self.from_base64(encoded, place, low_detail=low_detail)

    def _check_count(self, more: int) -> None:
        if self._count + more > MAX_IMAGES:
            raise Refusal(f"The messages hold over {MAX_IMAGES} images, which is the limit. Send fewer.", "messages")

    def from_base64(self, encoded: str, place: str, *, low_detail: bool = False) -> list[ImagePart]:
        """Each page of a TIFF is an image."""
        self._check_count(1)
        name = f"The image in {place}"
        try:
            data = base64.b64decode("".join(encoded.split()) + "==", altchars=b"-_")
        except ValueError:
            raise Refusal(f"{name} is not valid base64. Encode the whole file again.", place) from None
        try:
            pages = image_decoder.decode(data, name, MAX_IMAGES + 1, _LOW_DETAIL_PIXELS if low_detail else KEPT_PIXELS)
        except UserError as error:
            raise Refusal(str(error), place) from None
        self._check_count(len(pages))
        self._count += len(pages)
        return pages
