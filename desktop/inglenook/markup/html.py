"""Markdown as HTML that runs nothing and fetches nothing."""

import functools
from collections.abc import Callable, Sequence
from html import escape
from typing import Any
from xml.etree.ElementTree import tostring

from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.token import Token

from inglenook.markup.mathml import to_mathml
from inglenook.markup.syntax import parser


def _formula(tex: str, *, display: bool) -> str:
    """Browsers typeset MathML themselves."""
    if (mathml := to_mathml(tex, display=display)) is None:
        dollars = "$$" if display else "$"
        return f"<code>{dollars}{escape(tex)}{dollars}</code>"
    return tostring(mathml, encoding="unicode")


_RULES = {
    "image": lambda token: f'<a href="{escape(token.attrs["src"])}">[{escape(token.content or "image")}]</a>',
    "formula": lambda token: _formula(token.content, display=False),
    "formula_block": lambda token: f"<div>{_formula(token.content, display=True)}{escape(token.info)}</div>\n",
    "literal": lambda token: f"<p>{escape(token.content)}</p>\n",
}


def _render_token(_: object, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return _RULES[tokens[at].type](tokens[at])


def _render_text(_: object, tokens: Sequence[Token], at: int, __: object, environment: dict[str, Any]) -> str:
    return escapeHtml(tokens[at].content) if environment["links"] else str(environment["prose"](tokens[at].content))


def _render_link(renderer: Any, tokens: Sequence[Token], at: int, options: object, environment: dict[str, Any]) -> str:
    environment["links"] += tokens[at].nesting
    return str(renderer.renderToken(tokens, at, options, environment))


@functools.cache
def _renderer() -> MarkdownIt:
    markdown = parser()
    for name in _RULES:
        markdown.add_render_rule(name, _render_token)
    markdown.add_render_rule("text", _render_text)
    markdown.add_render_rule("link_open", _render_link)
    markdown.add_render_rule("link_close", _render_link)
    return markdown


def to_html(text: str, prose: Callable[[str], str] = escapeHtml) -> str:
    """`prose` turns the text outside code and links into safe HTML."""
    return str(_renderer().render(text, {"prose": prose, "links": 0}))
