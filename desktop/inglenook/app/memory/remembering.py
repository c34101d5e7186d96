"""Telling whether a message asks, in words, for something to be remembered.

Nothing is remembered unasked, so two tests must agree. The message must have such a word where a request would have it,
which costs other messages nothing. Then the model must take it for a request.
"""

import re

from inglenook.app.runtime.side_requests import SideModel, multiple_choice
from inglenook.base.text import sentences_of

_LONGEST = 600  # characters. A longer message holds pasted text, which asks nothing.
_POLITE = (
    r"(?:please|(?:can|could|will|would) you|and|also|oh|ok(?:ay)?|now|just|bitte|und|por favor|y|et|e|"
    r"s'il (?:te|vous) plaît|per favore|пожалуйста|и)"
)
_VERB = (
    r"(?:remember(?! (?:when|how|what|where|who|why)\b)|memori[sz]e|merke? dir|merken sie sich|recuerd[ae]|"
    r"acuérdate(?: de)?|memoriza|souviens-toi|souvenez-vous|retiens|retenez|rappelle-toi|"
    r"lembr[ae](?:-se|-te)?(?: de)?|ricorda(?:ti)?|onthoud|zapamiętaj|запомни(?:те)?|запам'ятай)"
)
_LINK = r"(?:that|this|it|das|dass|que|esto|eso|ça|isso|che|dat|że|что|это|що)"
_ASIDE = r"(?:,?\s+(?:please|bitte|for later|for the future)\b)*"
_IN_A_CLAUSE = (
    rf"(?:^|(?<=[,;:–—-])\s)\s*(?:{_POLITE},?\s+)*{_VERB}\b(?!,(?! (?:dass|że|что|що)\b))"
    rf"{_ASIDE}(?:,?\s+{_LINK}\b(?!'))?{_ASIDE}"
)
_ANYWHERE = r"(?:请你?|帮我)?(?:记住|記住)|覚えて(?:おいて)?(?:ください)?(?=[。！!、：:]|$)|기억해\s?(?:줘|주세요|둬)"
_REQUEST = re.compile(f"{_IN_A_CLAUSE}|{_ANYWHERE}", re.IGNORECASE)
_AROUND = " \n,;:，、：–—-"
_LEAST_LETTERS = 4
_INSTRUCTIONS = "You sort the messages of a chat."
_KINDS = (
    "Asks a question, or talks about a memory",
    "Tells the assistant something to remember",
    "Gives the assistant a task to do now",
)
_TO_REMEMBER = 1


def _has_substance(text: str) -> bool:
    return sum(map(str.isalnum, text)) >= _LEAST_LETTERS


def possible_fact(message: str) -> str | None:
    """Return the user's own words for it. None if nothing is asked, and empty if the message names no fact."""
    sentences = [one.strip() for one in sentences_of(message.strip())] if len(message) <= _LONGEST else []
    for at, sentence in enumerate(sentences):
        if asked := _REQUEST.search(sentence):
            after, before = sentence[asked.end() :], sentence[: asked.start()]
            beside = (" ".join(sentences[:at]), " ".join(sentences[at + 1 :]))
            fact = next(filter(_has_substance, (after.rstrip("?"), before, *beside)), "").strip(_AROUND)
            return fact[:1].upper() + fact[1:]
    return None


def is_request(message: str, model: SideModel) -> bool:
    question = f'Message: "{message.strip()}"\n\nWhat does it do?'
    return model.ask(multiple_choice(_INSTRUCTIONS, question, _KINDS)).choice(_KINDS) == _TO_REMEMBER
