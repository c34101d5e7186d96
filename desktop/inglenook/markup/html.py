"""Markdown as HTML that runs nothing and fetches nothing."""

import functools
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from inglenook.markup.syntax import parser

_RULES = {
    "image": lambda token: f'<a href="{escape(token.attrs["src"])}">[{escape(token.content or "image")}]</a>',
    "formula": lambda token: f"<code>\\({escape(token.content)}\\)</code>",
    "formula_block": lambda token: f"<pre>\\[{escape(token.content)}\\]{escape(token.info)}</pre>\n",
    "literal": lambda token: f"<p>{escape(token.content)}</p>\n",
}


def _render_token(_: object, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return _RULES[tokens[at].type](tokens[at])


@functools.cache
def _renderer() -> MarkdownIt:
    markdown = parser()
    for name in _RULES:
        markdown.add_render_rule(name, _render_token)
    return markdown


def to_html(text: str) -> str:
    return str(_renderer().render(text))
