"""A title that the model writes, in place of the one that was taken from a chat's opening words."""

import re

from inglenook.app.runtime.side_requests import SideModel, shortened, side_request
from inglenook.base.folding import fold
from inglenook.chats.tree import StoredMessage, WholeChat, title_from, title_of

_INSTRUCTIONS = "You write titles for chats."
_WRITE = "Write a title of two to six words for a chat that starts with this message, in the message's language."
_GRAMMAR = 'start: "Title: " /[^\\n"*]{2,60}/'
_LONGEST_QUESTION, _START_OF_FILE = 600, 200  # characters
_LEAST_CHARACTERS = 12  # a greeting says nothing of a chat
# The start of a word, or two characters of a script without spaces.
_STEM = re.compile(r"(?<!\w)[^\W\u2e80-\U0003ffff]{4}|[\u2e80-\U0003ffff]{2}")


def question_to_title(whole: WholeChat) -> StoredMessage | None:
    """None if the title is the user's own or a model's, or if nothing has been asked yet."""
    chat = whole.chat
    questions = [message for message in whole.selected if message.role == "user"]
    if not any(one.uid == chat.titled_after and title_of(one) == chat.title for one in questions):
        return None
    return next((one for one in questions if len(one.text.encode()) >= _LEAST_CHARACTERS or one.attachments), None)


def title_for(question: StoredMessage, model: SideModel) -> str:
    """Empty if the title has no word of the question. It is then in another language, or about something else."""
    files = (f"[{file.name}: {file.text[:_START_OF_FILE]}]" for file in question.attachments[:2])
    text = "\n".join((*files, shortened(question.text, _LONGEST_QUESTION)))
    answer = model.ask(side_request(_INSTRUCTIONS, [f'Message: "{text}"\n\n{_WRITE}'], 12, grammar=_GRAMMAR))
    title = title_from(answer.text.removeprefix("Title:").strip(" '“”«»"))
    is_about_it = any(stem in fold(text) for stem in _STEM.findall(fold(title)))
    return title if is_about_it and not answer.is_cut else ""
