from dataclasses import replace

from inglenook.app.prompt.compose import Conversation, compose
from inglenook.app.runtime.chat_models import RemoteChatModel
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import parts_of
from inglenook.inference.request import Tool

THINGS = ["invoice", "ticket", "calendar", "weather", "branch", "customer", "playlist", "recipe"]
TOOLS = tuple(
    Tool(f"{verb}_{thing}", f"{verb.title()} the {thing}.", {"type": "object"})
    for thing in THINGS
    for verb in ("get", "create", "delete")
)


def request_for(*texts, tools=TOOLS, is_small=True):
    model = RemoteChatModel(RemoteModel("http://127.0.0.1/v1", "any"))
    model.is_small = is_small
    history = [StoredMessage(("user", "assistant")[at % 2], parts_of(text)) for at, text in enumerate(texts)]
    return compose(Conversation(history, ChatOptions(), tools=tools), model, model.context).request


def test_a_small_model_is_shown_the_tools_that_suit_and_its_prompt_only_grows():
    first = request_for("Which recipes do I have?")
    later = request_for("Which recipes do I have?", "Two.", "Delete that playlist")
    listed = [tool.name for tool in first.listed_tools]
    assert (len(listed), {"get_recipe", "create_recipe"} <= set(listed)) == (8, True)
    assert (later.tools, later.messages[:2]) == (first.tools, first.messages)
    assert tuple(replace(tool, is_listed=True) for tool in later.tools) == TOOLS
    assert "Delete the playlist." in later.messages[-1].prompt_text
    assert "get_playlist" in first.messages[0].text


def test_a_large_model_or_few_tools_are_left_alone():
    assert request_for("Hi", is_small=False).listed_tools == TOOLS
    assert request_for("Hi", tools=TOOLS[:12]).listed_tools == TOOLS[:12]
