import ctypes.util
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from inglenook.base.child import Child
from inglenook.base.errors import UserError
from inglenook.base.units import MIB
from inglenook.documents import heic, image_decoder
from inglenook.documents.images import FORMATS, KEPT_PIXELS, pixels, read_image, read_pages
from support.documents import SAMPLES
from support.pictures import noise, saved, sign

ORIENTATION = 0x0112
CAMERA = 0x0110
CLEAN = sign("OPEN", (140, 90))


def distance(data, expected=CLEAN):
    """Return how far a pixel is, on average, from that of the clean picture."""
    width, height, rows = pixels(read_image(data, "picture"))
    assert (width, height) == expected.size
    return np.abs(np.frombuffer(rows, np.uint8).astype(int) - np.asarray(expected).ravel()).mean()


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gives_the_same_pixels(kind):
    assert distance(saved(CLEAN, kind)) < 2


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (sign("OPEN", CLEAN.size, (0, 0, 0, 0), mode="RGBA"), "PNG"),
        (sign("OPEN", CLEAN.size, (0, 0, 0, 0), mode="RGBA"), "WEBP"),
        (sign("OPEN", CLEAN.size, (0, 0), (0, 255), mode="LA"), "PNG"),
        (CLEAN.convert("P"), "PNG"),
        (CLEAN.convert("CMYK"), "JPEG"),
        (Image.fromarray(np.asarray(CLEAN.convert("L")).astype(np.uint16) * 257), "PNG"),
        (Image.fromarray(np.asarray(CLEAN.convert("L")).astype(np.float32) / 255), "TIFF"),
    ],
)
def test_each_kind_of_pixel_becomes_rgb_on_a_white_ground(image, kind):
    assert distance(saved(image, kind)) < 2


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG", "TIFF"])
def test_a_photo_is_turned_upright_and_loses_its_cameras_notes(kind):
    exif = Image.Exif()
    exif.update({ORIENTATION: 6, CAMERA: "Pinhole"})
    data = saved(CLEAN.rotate(90, expand=True), kind, exif=exif)
    assert distance(data) < 2
    assert b"Pinhole" in data
    assert b"Pinhole" not in read_image(data, "photo").data


def png_notes():
    notes = PngInfo()
    notes.add_text("Location", "Oslo")
    notes.add_itxt("XML:com.adobe.xmp", "<place>Oslo</place>")
    notes.add(b"prVt", b"Oslo", after_idat=True)
    return notes


def before_last_scan(jpeg, segment):
    at = jpeg.rindex(b"\xff\xda")
    return jpeg[:at] + segment + jpeg[at:]


WITH_A_PLACE = {
    "JPEG XMP": saved(CLEAN, "JPEG", xmp=b"<place>Oslo</place>"),
    "JPEG comment": saved(CLEAN, "JPEG", comment="Oslo"),
    "JPEG profile": saved(CLEAN, "JPEG", icc_profile=b"Oslo"),
    "JPEG as RGB": saved(CLEAN, "JPEG", comment="Oslo", keep_rgb=True, restart_marker_blocks=2),
    "JPEG IPTC between scans": before_last_scan(saved(CLEAN, "JPEG", progressive=True), b"\xff\xed\x00\x06Oslo"),
    "JPEG with a video after it": saved(CLEAN, "JPEG") + b"ftypmp42 Oslo \xff\xd9",
    "CMYK JPEG": saved(CLEAN.convert("CMYK"), "JPEG", xmp=b"<place>Oslo</place>", comment="Oslo"),
    "PNG text": saved(CLEAN, pnginfo=png_notes()),
    "PNG with a tail": saved(CLEAN) + b"Oslo",
    "PNG with no end": saved(CLEAN, pnginfo=png_notes())[:-12],
    "transparent PNG": saved(CLEAN.convert("RGBA"), pnginfo=png_notes()),
    "WebP": saved(CLEAN, "WEBP", xmp=b"<place>Oslo</place>", lossless=True),
    "GIF": saved(CLEAN, "GIF", comment="Oslo"),
    "TIFF": saved(CLEAN, "TIFF", tiffinfo={700: b"<place>Oslo</place>", 270: "Oslo"}),
}


@pytest.mark.parametrize("data", WITH_A_PLACE.values(), ids=WITH_A_PLACE)
def test_no_metadata_is_kept_in_any_format(data):
    assert b"Oslo" in data
    assert b"Oslo" not in read_image(data, "photo").data
    assert distance(data) < 2


def test_a_photo_loses_its_place_and_not_one_pixel():
    path = Path(__file__).parent.parent / "fixtures/documents/place-in-xmp.jpg"
    image = read_image(path.read_bytes(), path.name)
    assert b"GPS" not in image.data
    with Image.open(path) as original:
        assert pixels(image)[2] == original.convert("RGB").tobytes()


def test_a_photo_that_only_xmp_turns_is_upright():
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    assert distance(saved(CLEAN.rotate(90, expand=True), "JPEG", xmp=xmp)) < 2


def test_a_plain_picture_keeps_its_bytes_and_a_huge_one_is_scaled_down():
    assert read_image(saved(CLEAN), "a.png").data == saved(CLEAN)
    huge = read_image(saved(Image.new("RGB", (6000, 4000), "red"), "JPEG"), "a.jpg")
    assert 0.99 * KEPT_PIXELS < huge.width * huge.height <= KEPT_PIXELS
    assert huge.width / huge.height == pytest.approx(1.5, 0.01)


def test_the_name_says_that_only_the_first_frame_of_an_animation_is_taken():
    data = saved(CLEAN, "GIF", save_all=True, append_images=[sign("SHUT", CLEAN.size)])
    assert read_image(data, "a").name == "a (first frame)"
    assert distance(data) < 2


def test_every_page_of_a_tiff_is_read_and_its_thumbnail_is_not():
    shut, thumbnail = sign("SHUT", CLEAN.size), CLEAN.resize((14, 9))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    data = saved(CLEAN, "TIFF", save_all=True, append_images=[thumbnail, shut])
    first, second = read_pages(data, "fax", 10)
    assert (first.name, second.name) == ("fax, page 1", "fax, page 2")
    assert distance(first.data) == distance(second.data, shut) == 0
    assert read_pages(data, "fax", 1) == [first]


def test_a_fax_is_stretched_to_its_true_height():
    data = saved(CLEAN.resize((140, 45)), "TIFF", dpi=(200, 100))
    assert distance(data) < 10


@pytest.mark.only_on("linux")
def test_heic_is_read_by_the_systems_decoder_or_the_advice_says_how_to_get_one(monkeypatch):
    data = (SAMPLES / "open.heic").read_bytes()
    if ctypes.util.find_library("heif"):
        assert distance(data) < 3
        with pytest.raises(UserError, match="cut off or damaged"):
            read_image(data[:200], "photo")
    monkeypatch.setattr(heic, "_LIBHEIF", "libheif.so.absent")
    with pytest.raises(UserError, match=r"photo is a HEIC picture.*Install libheif"):
        read_image(data, "photo")


def test_a_picture_from_another_program_is_decoded_in_a_child_under_a_cap(monkeypatch):
    huge = saved(Image.new("L", (9000, 9000), 200))
    (image,) = image_decoder.decode(huge, "huge", 1, 512 * 512)
    assert (image.width, set(pixels(image)[2])) == (512, {200})
    monkeypatch.setattr(image_decoder, "_child", Child(60, max_bytes=60 * MIB))
    with pytest.raises(UserError, match=r"huge could not be decoded.*over 60 MiB"):
        image_decoder.decode(huge, "huge", 1)


def claiming(width, height):
    png = saved(CLEAN)
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is not PNG, JPEG"),
        (b"<svg/>", "is not PNG, JPEG"),
        (saved(noise(1))[:3000], "cut off"),
        (saved(noise(1), "JPEG")[:2000], "cut off"),
        (claiming(50_000, 50_000), "120 megapixels"),
        (claiming(30_000, 2), "too narrow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_picture_is_refused_by_name(data, said):
    with pytest.raises(UserError, match=f"^holiday.*{said}"):
        read_image(data, "holiday")


@given(st.sampled_from(FORMATS), st.integers(0, 400), st.binary(min_size=1, max_size=2))
def test_a_damaged_picture_is_read_whole_or_refused(kind, at, junk):
    data = saved(noise(1, (16, 12)), kind)
    try:
        image = read_image(data[:at] + junk + data[at + len(junk) :], "holiday")
    except UserError as error:
        said = str(error)
    else:
        said = image.name
        assert len(pixels(image)[2]) == 3 * image.width * image.height
    assert said.startswith("holiday")
