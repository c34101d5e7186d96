"""What a model is asked about the user's messages before they leave the context. It works in any language."""

import re
from collections.abc import Callable, Sequence

from inglenook.app.runtime.side_requests import SideAnswer, multiple_choice, shortened, side_request
from inglenook.base.text import sentences_of
from inglenook.chats.tree import StoredMessage
from inglenook.inference.request import Request

Ask = Callable[[Request], SideAnswer]
TOKENS_READ, TOKENS_WRITTEN = 100, 20  # about, for each message
_INSTRUCTIONS = "You sort the messages of a chat."
_LONGEST = 400  # characters
_KINDS = (
    "A question, or a request for one text or explanation",
    "A rule for how all later answers should be written",
    "Something about the writer, or other information",
)
_RULE = 1
_MOST_SENTENCES = 3
_LIST_RULES = "Which of these messages set a rule for all later answers? Give only their numbers, or say None."
_GIVE_KEYWORDS = (
    "For each message, give the general words that someone would search for to find it: its categories and synonyms. "
    "Use the language of the message."
)
# Without examples, a small model starts with a sentence about its list. They are read once for many messages.
_EXAMPLES = (
    "The Rioja was a present from my uncle.",
    "wine, drink, gift, relative, family",
    "Ich fange im Herbst bei Siemens an.",
    "Arbeit, Stelle, Firma, Arbeitgeber, Beruf",
    "I row twice a week in Henley.",
    "sport, hobby, exercise, boat, town",
)
_KEYWORDS = 'start: WORD (", " WORD){2,5}\nWORD: /[^\\s,.:"]{1,20}( [^\\s,.:"]{1,20})?/'


def _possible_instructions(message: StoredMessage) -> list[str]:
    """In a long message, an instruction stands before or after what was pasted."""
    text = message.text.strip()
    if len(text) <= _LONGEST:
        return [" ".join(text.split())] if text else []
    start, end = sentences_of(text[: 2 * _LONGEST]), sentences_of(text[-2 * _LONGEST :])
    return list(dict.fromkeys(one.strip() for one in (*start[:-1][:2], *end[1:][-2:]) if 1 < len(one) <= _LONGEST))


def standing_instructions(messages: Sequence[StoredMessage], ask: Ask) -> list[str]:
    def is_rule(text: str) -> bool:
        return ask(multiple_choice(_INSTRUCTIONS, f'Message: "{text}"\n\nWhat is it?', _KINDS)).choice(_KINDS) == _RULE

    def rules_in(text: str) -> list[str]:
        """Beside a question, a rule is overlooked. So a message's other sentences are then asked about alone."""
        if is_rule(text):
            return [text]
        sentences = [one.strip() for one in sentences_of(text)]
        statements = [one for one in sentences if not one.endswith(("?", "？"))]
        return list(filter(is_rule, statements[:_MOST_SENTENCES])) if statements != sentences else []

    return [rule for message in messages for text in _possible_instructions(message) for rule in rules_in(text)]


def standing_instructions_at_once(messages: Sequence[StoredMessage], ask: Ask) -> list[str]:
    if not (texts := [text for message in messages for text in _possible_instructions(message)]):
        return []
    listed = "\n".join(f'{number}. "{text}"' for number, text in enumerate(texts, 1))
    chosen = re.findall(r"\d+", ask(side_request(_INSTRUCTIONS, [f"{listed}\n\n{_LIST_RULES}"], 60)).text)
    return [text for number, text in enumerate(texts, 1) if str(number) in chosen]


def keywords(message: StoredMessage, ask: Ask) -> str:
    """With these, a search for "pet" finds "my dog", and the question that needs it waits for no model."""
    if not (text := shortened(message.text.strip(), _LONGEST)):
        return ""
    return ask(side_request(_GIVE_KEYWORDS, [*_EXAMPLES, text], 8, grammar=_KEYWORDS)).text
