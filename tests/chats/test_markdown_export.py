"""A Markdown export, as a reader that allows HTML takes it."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from inglenook.chats.readable_export import as_markdown
from inglenook.chats.tree import Chat, Project, StoredMessage, WholeChat
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart, ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from inglenook.markup.contained import contained

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *("word", " ", "    ", "\t", "\n", "\n\n", "\r", "\\", "`", "``", "```", "````py", "~~~", "$$", "|", "|-|-|", "#"),
    *("> ", "- ", "1. ", "---", "===", "*", "_", "~~", "&amp;", "<", ">", "<b>", "</b>", "<div", "<!--", "<script>"),
    *("<img src=x>", "![a](http://example.com/a.png)", "[a]: http://example.com", "[a]", "[a](javascript:x)"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def exported(*messages, title="Title", system="", projects=()):
    line = [
        StoredMessage(role, tuple(parts), id=number, parent_id=number - 1 or None)
        for number, (role, *parts) in enumerate(messages, 1)
    ]
    whole = WholeChat(Chat(title, options=ChatOptions(system), leaf_id=len(line)), tuple(line))
    return "".join(as_markdown([whole], contained, projects))


def flattened(tokens):
    for token in tokens:
        yield token
        yield from flattened(token.children or ())


def shown(markdown):
    return html.unescape(re.sub("<[^>]*>", "", READER.render(markdown)))


@given(TEXTS)
def test_no_text_anywhere_runs_fetches_or_swallows_what_follows(text):
    reply = ReasoningPart(text), ToolCallPart(text, {"a": text}), ToolResultPart(text), TextPart(text)
    turns = ("user", FilePart(text, text), TextPart(text)), ("assistant", *reply), ("user", TextPart("Last"))
    markdown = exported(*turns, title=text, system=text, projects=[Project(text, text)])
    definitions = {}
    tokens = READER.parse(markdown, definitions)
    headings = [tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open" and not one.level]
    assert [heading for heading in headings if heading in ("You", "Assistant")] == ["You", "Assistant", "You"]
    assert not {token.type for token in flattened(tokens)} & {"html_block", "html_inline", "image"}
    assert not definitions.get("references")


@given(TEXTS)
def test_typed_text_is_shown_as_it_was_typed(text):
    assert shown(exported(("user", TextPart(text)))).split()[2:] == text.split()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Use:\n\n```java\nList<String> a", "Use:\n\n```java\nList<String> a\n```"),
        ("$$\nx^2", "$$\nx^2\n$$"),
        ("A List<String>, or `Set<T>`. <img src=x>", "A List&lt;String>, or `Set<T>`. &lt;img src=x>"),
        ("![Chart](https://example.com/a.png)", r"\![Chart](https://example.com/a.png)"),
        ("| `<b>` | <br> |\n|---|---|\n| $a<b + c$ | d |", "| `<b>` | &lt;br> |\n|---|---|\n| $a<b + c$ | d |"),
        ("## Steps\n\n1. **One** at <https://example.com>\n   ```html\n   <p>\n   ```", None),
    ],
)
def test_a_reply_keeps_its_markdown(written, expected):
    assert exported(("assistant", TextPart(written))) == f"# Title\n\n## Assistant\n\n{expected or written}\n\n"
