"""Text without case and accents, to find it or to sort it by."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u1dc0-\u1dff\ufe00-\ufe0f]")
_PLAIN_LETTERS = str.maketrans("øłđıħ’‘“”", "oldih''\"\"")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)
