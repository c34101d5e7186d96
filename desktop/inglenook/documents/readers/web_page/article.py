"""A page from the web, without what surrounds its article. Like every reader, it runs in a child."""

import re
from dataclasses import replace

import turbohtml

from inglenook.documents.document import Document, too_many_tags
from inglenook.documents.readers.web_page.convert import MAX_TAGS, read_html

# Hidden text goes too: the user would not see it on the page, and it is where a page addresses a model.
_AROUND = (
    "nav, aside, footer, dialog, button, select, noscript, body > header, [hidden], [aria-hidden=true], "
    "[role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog]"
)
_HIDDEN = re.compile(r"(?i)(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)")


def read_article(markup: str, name: str) -> tuple[str, Document]:
    """Return its title too. Links are reduced to their words, since their addresses would fill a small context."""
    if markup.count("<") > MAX_TAGS:
        raise too_many_tags(name, MAX_TAGS)
    tree = turbohtml.parse(markup, positions=False)
    title = next((" ".join(one.text.split()) for one in tree.select("head > title")), "")
    articles = tree.select("article")
    found = tree.select("main, [role=main]") or (articles if len(articles) == 1 else tree.select("body"))
    if not found:
        return title, Document(("",))
    main = found[0]
    styled = (one for one in main.select("[style]") if _HIDDEN.search(str(one.attrs["style"])))
    for element in (*main.select(_AROUND), *styled):
        element.extract()
    for link in main.select("a[href]"):
        del link.attrs["href"]
    return title, replace(read_html(main.html, name), left_out=())
