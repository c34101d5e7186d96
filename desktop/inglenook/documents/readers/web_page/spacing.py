"""White space, which HTML collapses. What must stay is written with stand-ins until the page is finished."""

import re

HARD_SPACE = "\x01"
HARD_LINE_END = "\x02"
LINE_END = "\n"
_STAND_INS = re.compile("[\x00-\x02]")
_WHITE_SPACE = re.compile("[ \t\n\r\f\x00-\x02]+")
_SPACES = re.compile("  +")
_BLANK_LINES = re.compile("\n\n\n+")


def collapsed(text: str) -> str:
    return _WHITE_SPACE.sub(" ", text)


def preformatted(text: str) -> str:
    return _STAND_INS.sub("", text).replace(" ", HARD_SPACE).replace("\n", HARD_LINE_END)


def block(text: str) -> str:
    core = text.strip()
    return f"\n\n{core}\n\n" if core else "\n\n"


def tidied(text: str) -> str:
    """Drop the spaces and blank lines that pile up where elements meet."""
    text = _SPACES.sub(" ", text).replace(" \n", "\n").replace("\n ", "\n")
    return _BLANK_LINES.sub("\n\n", text).strip()


def finished(text: str) -> str:
    return tidied(text).replace(HARD_SPACE, " ").replace(HARD_LINE_END, "\n")


def with_margin(text: str, first: str, rest: str) -> str:
    """Begin the first line of tidied text with `first`, and each other line with `rest`."""
    first, rest = first.replace(" ", HARD_SPACE), rest.replace(" ", HARD_SPACE)
    return first + re.sub(f"[\n{HARD_LINE_END}](?!\n)", rf"\g<0>{rest}", text)


def wrapped(text: str, before: str, after: str) -> str:
    """Put marks around the words of a text, inside its white space."""
    core = text.strip()
    return text.replace(core, f"{before}{core}{after}", 1) if core else text
