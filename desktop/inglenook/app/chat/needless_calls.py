"""Telling a needless call before it troubles the user. A small model that has tools calls one for nearly any message.

Asked apart whether the message needs that tool, it judges far better. Only a call that would need approval is checked:
a needless search costs a moment, and one that is wrongly withheld costs the answer.
"""

from collections.abc import Sequence

from inglenook.app.runtime.side_requests import SideModel, multiple_choice
from inglenook.conversation.message import Message
from inglenook.tools.definitions import ToolDefinition

_LONGEST_MESSAGE = 400  # characters. Whether a longer one needs a tool is too hard to tell.
_DESCRIPTION_CHARACTERS = 200
_INSTRUCTIONS = "You sort the messages of a chat."
_NO_TOOL = (
    "A greeting, thanks or small talk",
    "A question that an encyclopedia would answer",
    "A request for a tip, a poem or a translation",
)
_OTHER_TASK = "A question about the user's own files or data"  # for which the call may be a first step


def _stands_alone(history: Sequence[Message]) -> bool:
    """ "And in Paris?" and "Yes, please" get their sense from the reply before them."""
    question = history[-1]
    follows_up = any(one.tool_calls or one.text.rstrip().endswith("?") for one in history[-2:-1])
    return not (follows_up or question.attachments or question.images) and len(question.text) <= _LONGEST_MESSAGE


def is_needless(tool: ToolDefinition, history: Sequence[Message], model: SideModel) -> bool:
    if not (history and _stands_alone(history)):
        return False
    purpose = " ".join(tool.description.split())[:_DESCRIPTION_CHARACTERS]
    kinds = (f"A request for the tool {tool.name}: {purpose}", _OTHER_TASK, *_NO_TOOL)
    question = f'Message: "{history[-1].text.strip()}"\n\nWhat is it?'
    return model.ask(multiple_choice(_INSTRUCTIONS, question, kinds)).choice(kinds) >= len(kinds) - len(_NO_TOOL)
