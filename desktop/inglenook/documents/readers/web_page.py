"""HTML, as Markdown."""

import re
from typing import Any

from markdownify import MarkdownConverter

from inglenook.documents.document import Document, off_the_line, pictures_left_out


class _Converter(MarkdownConverter):
    pictures = 0

    def convert_img(self, el: Any, text: str, parent_tags: Any) -> str:
        """Its address may be the whole picture, in base64."""
        self.pictures += 1
        return str(el.get("alt") or "")

    def convert_sup(self, el: Any, text: str, parent_tags: Any) -> str:
        return text if el.find("a") else off_the_line(text, raised=True)

    def convert_sub(self, el: Any, text: str, parent_tags: Any) -> str:
        return off_the_line(text, raised=False)

    def convert_title(self, el: Any, text: str, parent_tags: Any) -> str:
        return f"\n\n{text}\n\n"

    def convert_svg(self, el: Any, text: str, parent_tags: Any) -> str:
        return ""

    convert_template = convert_svg


def read_html(markup: str) -> Document:
    converter = _Converter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    text = converter.convert(re.sub(r"^\s*<\?xml[^>]*>", "", markup))
    return Document((text.strip(),), left_out=pictures_left_out(converter.pictures))
