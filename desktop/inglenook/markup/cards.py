"""A model card as plain Markdown. Cards hold metadata and layout in HTML, which would show as noise."""

import re

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_TAGS = "a|b|br|center|details|div|em|font|h[1-6]|hr|i|img|li|ol|p|picture|"
_TAGS += "source|span|strong|sub|summary|sup|t[dhr]|table|tbody|thead|u|ul"
_CODE_OR_TAG = re.compile(
    rf"(`[^`\n]{{1,500}}`)|</?(?:{_TAGS})(?:\s[^<>]{{0,2000}})?/?>|<!--[^<>]{{0,2000}}-->", re.IGNORECASE
)


def card_text(card: str) -> str:
    pieces = re.split(r"(?m)^(?= {0,3}```)", _FRONT_MATTER.sub("", card.replace("\r\n", "\n")))
    # Fences come in pairs, so every second piece is code.
    return "".join(piece if at % 2 else _CODE_OR_TAG.sub(r"\1", piece) for at, piece in enumerate(pieces)).strip()
