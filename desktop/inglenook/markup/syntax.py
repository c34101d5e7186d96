"""The Markdown that models write: CommonMark with tables and formulas, and with HTML but for <details> left as text."""

from markdown_it import MarkdownIt

from inglenook.markup import block_rules, inline_rules, tex_rules
from inglenook.markup.blocks import is_web_address
from inglenook.markup.table_rule import table

MAX_NESTING = 40


def parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True, "maxNesting": MAX_NESTING})
    # A reference defined late would change text that is already drawn, and entities would hide what was written.
    markdown.enable(["table", "strikethrough"]).disable(["reference", "entity"])
    inline = markdown.inline.ruler
    inline.at("escape", inline_rules.escape)
    inline.at("emphasis", inline_rules.emphasis)
    inline.at("link", inline_rules.link)
    inline.at("image", inline_rules.image)
    inline.before("escape", "formula", tex_rules.inline_formula)
    inline.before("link", "footnote", inline_rules.footnote)
    block = markdown.block.ruler
    block.at("fence", block_rules.fence, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    block.before("paragraph", "details", block_rules.details, {"alt": ["paragraph", "blockquote"]})
    block.at("table", table, {"alt": ["paragraph"]})
    block.after("fence", "formula", tex_rules.block_formula, {"alt": ["paragraph", "blockquote", "list"]})
    markdown.validateLink = is_web_address  # type: ignore[method-assign, assignment]
    return markdown
