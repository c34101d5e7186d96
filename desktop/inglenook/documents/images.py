"""Pictures as users save them, made upright and opaque once, so that every model and export sees the same pixels."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.conversation.parts import ImagePart
from inglenook.documents.image_metadata import without_metadata

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 120_000_000  # a phone's full sensor, or a panorama
MAX_ASPECT = 200
# A 4K screenshot is kept whole. No model reads more at any detail.
KEPT_PIXELS = 3840 * 2160
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1", b"avif", b"avis")
_ORIENTATION = 0x0112  # the EXIF tag; Pillow puts XMP's orientation there too


def _is_heif(data: bytes) -> bool:
    return data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS


def is_image(data: bytes, name: str) -> bool:
    """The name counts too, so that a damaged picture is refused as one, and not as unreadable text."""
    is_bitmap = data[:2] == b"BM" and data[6:10] == bytes(4)
    is_webp = data[:4] == b"RIFF" and data[8:12] == b"WEBP"
    return data.startswith(_SIGNATURES) or is_bitmap or is_webp or _is_heif(data) or name.lower().endswith(ENDINGS)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(
            tr(
                "{name} is {width} × {height} pixels, and the limit is {limit} megapixels. Scale it down, or crop it.",
                name=name,
                width=width,
                height=height,
                limit=MAX_PIXELS // 10**6,
            )
        )
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise UserError(
            tr(
                "{name} is {width} × {height} pixels, which is too narrow for a model to read. Crop it.",
                name=name,
                width=width,
                height=height,
            )
        )


@contextmanager
def _opened(data: bytes, name: str) -> Iterator["Image"]:
    """Only the header has been read when the block starts. Pillow fails with a dozen kinds of exception."""
    from PIL import Image, UnidentifiedImageError  # slow to import

    Image.MAX_IMAGE_PIXELS = None  # `check_size` has the limit, and can name the size
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            check_size(image.width, image.height, name)
            yield image
    except UserError:
        raise
    except UnidentifiedImageError:
        raise UserError(
            tr(
                "{name} is damaged, or is not PNG, JPEG, WebP, GIF, BMP or TIFF. "
                "Save it as PNG or JPEG, and attach that.",
                name=name,
            )
        ) from None
    except Exception as error:
        raise UserError(
            tr("{name} is cut off or damaged ({error}). Save or download it again.", name=name, error=error)
        ) from None


def _opaque(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith(("I", "F")):  # a plain conversion would clip these at 255, and leave all white
        wide = image.convert("F")
        brightest = wide.getextrema()[1]
        assert isinstance(brightest, float)
        full = next((level for level in (1, 255, 65535) if brightest <= level), brightest)
        image = wide.point(lambda value: value * (255 / (65535 if image.mode.startswith("I;16") else full)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _within(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    scale = min(1, math.sqrt(pixels / math.prod(size)))
    return max(1, int(size[0] * scale)), max(1, int(size[1] * scale))


def read_image(data: bytes, name: str, max_pixels: int = KEPT_PIXELS) -> ImagePart:
    """Drop all metadata, since it may name a place. A PNG or JPEG that needs no other change is not re-encoded."""
    from PIL import Image, ImageOps

    if _is_heif(data):
        raise UserError(
            tr(
                "{name} is a HEIC or AVIF picture, which Inglenook cannot read. "
                "Open it in Preview or Photos, export it as JPEG, and attach that.",
                name=name,
            )
        )
    with _opened(data, name) as image:
        is_photo = image.format in ("JPEG", "MPO")
        media_type: Literal["image/png", "image/jpeg"] = "image/jpeg" if is_photo else "image/png"
        if not is_photo and getattr(image, "is_animated", False):
            is_paged = image.format == "TIFF"
            name = tr("{name} (first page)", name=name) if is_paged else tr("{name} (first frame)", name=name)
        size = _within(image.size, max_pixels)
        is_plain = image.format in ("PNG", "JPEG") and image.mode in ("RGB", "L") and size == image.size
        image.draft(None, size)  # a large JPEG decodes many times sooner at a fraction of its size
        image.load()
        is_turned = image.getexif().get(_ORIENTATION, 1) != 1
        needs_change = not is_plain or is_turned or image.has_transparency_data or getattr(image, "is_animated", False)
        if not needs_change and (bare := without_metadata(data)):
            return ImagePart(name, media_type, *size, bare)
        ImageOps.exif_transpose(image, in_place=True)
        upright = _opaque(image)
    upright = upright.resize(_within(upright.size, max_pixels), Image.Resampling.LANCZOS)
    upright.info.clear()
    saved = io.BytesIO()
    if is_photo:
        upright.save(saved, "JPEG", quality=95, subsampling=0)
    else:
        upright.save(saved, "PNG", compress_level=3)
    return ImagePart(name, media_type, *upright.size, saved.getvalue())


def pixels(image: ImagePart, within: tuple[int, int] | None = None) -> tuple[int, int, bytes]:
    """Return the width, the height and rows of RGB. `within` scales the picture down to fit."""
    with _opened(image.data, image.name) as opened:
        if within:
            opened.thumbnail(within)
        rgb = _opaque(opened)
        return rgb.width, rgb.height, rgb.tobytes()
