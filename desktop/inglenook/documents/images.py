"""Pictures as users save them, made upright and opaque once, so that every model and export sees the same pixels."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Literal

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.conversation.parts import ImagePart
from inglenook.documents.image_metadata import without_metadata

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif")
MAX_PIXELS = 120_000_000  # a phone's full sensor, or a panorama
MAX_ASPECT = 200
MAX_PAGES = 5000  # of a TIFF
# A 4K screenshot is kept whole. No model reads more at any detail.
KEPT_PIXELS = 3840 * 2160
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1", b"avif", b"avis")
_ORIENTATION = 0x0112  # the EXIF tag; Pillow puts XMP's orientation there too
_SUBFILE_TYPE = 254  # the TIFF tag whose lowest bit marks a thumbnail
_STRIP_PIXELS = 4_000_000


def _is_heif(data: bytes) -> bool:
    return data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS


def _is_heic(data: bytes) -> bool:
    """AVIF has the same container, and names itself among the brands at its start."""
    brands = data[8 : int.from_bytes(data[:4])]
    return _is_heif(data) and b"avif" not in brands and b"avis" not in brands


def is_image(data: bytes, name: str) -> bool:
    """The name counts too, so that a damaged picture is refused as one, and not as unreadable text."""
    is_bitmap = data[:2] == b"BM" and data[6:10] == bytes(4)
    is_webp = data[:4] == b"RIFF" and data[8:12] == b"WEBP"
    return data.startswith(_SIGNATURES) or is_bitmap or is_webp or _is_heif(data) or name.lower().endswith(ENDINGS)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(
            tr_plural(
                "{name} is {width} × {height} pixels, and the limit is {count} megapixel. Scale it down, or crop it.",
                "{name} is {width} × {height} pixels, and the limit is {count} megapixels. Scale it down, or crop it.",
                MAX_PIXELS // 10**6,
                name=name,
                width=width,
                height=height,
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
        if _is_heic(data):
            from inglenook.documents.heic import decode_heic

            yield decode_heic(data, name, partial(check_size, name=name))
            return
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            check_size(image.width, image.height, name)
            yield image
    except UserError:
        raise
    except UnidentifiedImageError:
        raise UserError(
            tr(
                "{name} is damaged, or is not PNG, JPEG, WebP, AVIF, HEIC, GIF, BMP or TIFF. "
                "Save it as PNG or JPEG, and attach that.",
                name=name,
            )
        ) from None
    except Exception as error:
        raise UserError(
            tr("{name} is cut off or damaged ({error}). Save or download it again.", name=name, error=error)
        ) from None


def _frames_of_pages(image: "Image", name: str) -> list[int]:
    """A TIFF's frames are its pages, but for thumbnails. Any other picture has one page."""
    from PIL.TiffImagePlugin import TiffImageFile

    if not isinstance(image, TiffImageFile):
        return [0]
    frames: list[int] = []
    for frame in range(MAX_PAGES + 1):
        try:
            image.seek(frame)
        except EOFError:
            image.seek(0)
            return frames or [0]
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & 1:
            frames.append(frame)
    raise UserError(
        tr_plural(
            "{name} has over {count} page, which is the limit. Split it into parts.",
            "{name} has over {count} pages, which is the limit. Split it into parts.",
            MAX_PAGES,
            name=name,
        )
    )


def count_pages(data: bytes, name: str) -> int:
    if _is_heic(data):  # which is decoded as soon as it is opened
        return 1
    with _opened(data, name) as image:
        return len(_frames_of_pages(image, name))


def _white_level(image: "Image") -> float:
    """A plain conversion would clip a picture of 16 or 32 bits at 255, and leave it all white."""
    if image.mode.startswith("I;16"):
        return 65535
    brightest = image.getextrema()[1] if image.mode in ("I", "F") else 255
    assert isinstance(brightest, int | float)
    return next((level for level in (1, 255, 65535) if brightest <= level), brightest)


def _opaque(image: "Image", white_level: float) -> "Image":
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        image = image.convert("F").point(lambda value: value * (255 / white_level))
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _reduced(image: "Image", factor: int) -> "Image":
    """Make a picture opaque, and smaller by a whole factor. It goes in strips, so that it is never copied whole."""
    from PIL import Image

    white_level = _white_level(image)
    reduced = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    step = max(1, _STRIP_PIXELS // image.width // factor) * factor
    for top in range(0, image.height, step):
        strip = image.crop((0, top, image.width, min(image.height, top + step)))
        reduced.paste(_opaque(strip, white_level).reduce(factor), (0, top // factor))
    return reduced


def _within(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    scale = min(1, math.sqrt(pixels / math.prod(size)))
    return max(1, int(size[0] * scale)), max(1, int(size[1] * scale))


def _shown_size(image: "Image") -> tuple[int, int]:
    """A fax has half as many rows to the inch as columns."""
    across, down = image.info.get("dpi", (1, 1)) if image.format == "TIFF" else (1, 1)
    stretch = float(across) / float(down) if across and down else 1
    return (image.width, round(image.height * stretch)) if 1.5 < stretch < 4.5 else image.size


def _upright(image: "Image", max_pixels: int) -> "Image":
    """Return the open frame as RGB with no metadata."""
    from PIL import Image, ImageOps

    size = _within(_shown_size(image), max_pixels)
    image.draft(None, size)  # a large JPEG decodes many times sooner at a fraction of its size
    image.load()
    upright = _reduced(image, max(1, image.width // size[0])).resize(size, Image.Resampling.LANCZOS)
    upright.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    ImageOps.exif_transpose(upright, in_place=True)
    return upright


def _turn_to(image: "Image", frames: Sequence[int], number: int, name: str) -> None:
    if not 1 <= number <= len(frames):
        raise UserError(tr("{name} has changed, and no longer has this page.", name=name))
    image.seek(frames[number - 1])
    check_size(image.width, image.height, name)


def page_picture(data: bytes, name: str, number: int, max_pixels: int = KEPT_PIXELS) -> "Image":
    with _opened(data, name) as image:
        _turn_to(image, _frames_of_pages(image, name), number, name)
        return _upright(image, max_pixels)


def as_part(picture: "Image", name: str, *, is_photo: bool) -> ImagePart:
    saved = io.BytesIO()
    if is_photo:
        picture.save(saved, "JPEG", quality=95, subsampling=0)
    else:
        picture.save(saved, "PNG", compress_level=3)
    return ImagePart(name, "image/jpeg" if is_photo else "image/png", *picture.size, saved.getvalue())


def page_name(file: str, number: int) -> str:
    return tr("{file}, page {number}", file=file, number=number)


def read_pages(data: bytes, name: str, most: int, max_pixels: int = KEPT_PIXELS) -> list[ImagePart]:
    """Return the first `most` pages of a TIFF, or any other picture alone."""
    if count_pages(data, name) == 1:
        return [read_image(data, name, max_pixels)]
    pages = []
    with _opened(data, name) as image:
        frames = _frames_of_pages(image, name)
        for number in range(1, min(most, len(frames)) + 1):
            _turn_to(image, frames, number, name)
            pages.append(as_part(_upright(image, max_pixels), page_name(name, number), is_photo=False))
    return pages


def read_image(data: bytes, name: str, max_pixels: int = KEPT_PIXELS) -> ImagePart:
    """Drop all metadata, since it may name a place. A PNG or JPEG that needs no other change is not re-encoded."""
    with _opened(data, name) as image:
        is_photo = image.format in ("JPEG", "MPO") or _is_heif(data)
        is_animated = getattr(image, "is_animated", False)
        if is_animated and image.format not in ("JPEG", "MPO", "TIFF"):
            name = tr("{name} (first frame)", name=name)
        _turn_to(image, _frames_of_pages(image, name), 1, name)
        is_plain = image.format in ("PNG", "JPEG") and image.mode in ("RGB", "L") and not is_animated
        if is_plain and _within(image.size, max_pixels) == image.size:
            image.load()
            is_turned = image.getexif().get(_ORIENTATION, 1) != 1
            if not (is_turned or image.has_transparency_data) and (bare := without_metadata(data)):
                media_type: Literal["image/png", "image/jpeg"] = "image/jpeg" if is_photo else "image/png"
                return ImagePart(name, media_type, *image.size, bare)
        return as_part(_upright(image, max_pixels), name, is_photo=is_photo)


def pixels(image: ImagePart, within: tuple[int, int] | None = None) -> tuple[int, int, bytes]:
    """Return the width, the height and rows of RGB. `within` scales the picture down to fit."""
    with _opened(image.data, image.name) as opened:
        if within:
            opened.thumbnail(within)
        rgb = _opaque(opened, _white_level(opened))
        return rgb.width, rgb.height, rgb.tobytes()
