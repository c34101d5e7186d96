"""Taking the metadata out of an RGB or grey PNG or JPEG, without encoding its pixels again.

Only what a decoder needs is kept, so EXIF, XMP, IPTC, comments, thumbnails, makers' own blocks and whatever follows the
picture, such as a motion photo's video, all go without being known by name.
"""

import re

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
# Within a scan, 0xFF is followed only by a stuffed zero or a restart marker.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_START_OF_SCAN = 0xDA
_JPEG_CODING = range(0xC0, 0xE0)  # frames, tables and scans; the rest are applications' segments and comments
# These two say whether the channels are RGB or YCbCr. At these lengths they have room for nothing else.
_JPEG_COLOUR_HEADERS = (b"\xff\xe0\x00\x10JFIF\0", b"\xff\xee\x00\x0eAdobe")


def _bare_png(data: bytes) -> bytes | None:
    kept = [_PNG_SIGNATURE]
    start = len(_PNG_SIGNATURE)
    while kind := data[start + 4 : start + 8]:
        if kind == b"IEND":
            return b"".join([*kept, _PNG_END])
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if kind in (b"IHDR", b"IDAT"):
            kept.append(data[start:end])
        start = end
    return None


def _bare_jpeg(data: bytes) -> bytes | None:
    kept = [_JPEG_START]
    end = len(_JPEG_START)
    is_in_scan = False
    while marker := _JPEG_MARKER.search(data, end):
        if is_in_scan:
            kept.append(data[end : marker.start()])
        if marker[0] == _JPEG_END:
            return b"".join([*kept, _JPEG_END])
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segment = data[marker.start() : end]
        if segment[1] in _JPEG_CODING or segment.startswith(_JPEG_COLOUR_HEADERS):
            kept.append(segment)
        is_in_scan = segment[1] == _START_OF_SCAN
    return None


def without_metadata(data: bytes) -> bytes | None:
    """Return None for a file whose structure cannot be followed to its end."""
    return _bare_png(data) if data.startswith(_PNG_SIGNATURE) else _bare_jpeg(data)
