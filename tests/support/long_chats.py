"""Chats that outgrow a small context, and a stand-in for what a model makes of them."""

import re

from inglenook.app.chat.idle_work import IdleWork
from inglenook.app.chat.long_chats import LongChats
from inglenook.app.runtime.side_requests import SideAnswer, SideModel
from inglenook.chats.tree import StoredMessage
from inglenook.conversation.parts import parts_of

RULE = "Always answer in French."
DOG = "My dog is called Biscuit."
FILLER = "Tell me about topic{0}, and then about topic{0} once more."


def add_turns(app, chat, *questions):
    """Store questions with their answers, as if a model had given them. Return the questions."""
    store, added = app.chats.store_of(chat.id), []
    for text in questions:
        question = StoredMessage("user", parts_of(text), parent_id=store.chat(chat.id).leaf_id)
        added.append(question := store.add(chat.id, question))
        store.add(chat.id, StoredMessage("assistant", parts_of("Very well."), parent_id=question.id))
    return added


def fillers(count, first=0):
    return [FILLER.format(number) for number in range(first, first + count)]


def own_instructions(body):
    """Return the system prompt of a request to the scripted server, without the date."""
    return body["messages"][0]["content"].rpartition("\n\nToday is ")[0]


def before_any_summary(monkeypatch):
    """Keep chats as they are while their summary is not ready: with their oldest turns left out."""
    monkeypatch.setattr(LongChats, "summarised", lambda _, conversation, prompt, *__: (conversation, prompt))
    monkeypatch.setattr(IdleWork, "note", lambda *_: None)


class NoteTaker:
    """It answers every request beside a reply, as a good model would. `before` runs first, and may hold it up."""

    def __init__(self, monkeypatch):
        self.asked = []
        self.before = lambda side, text: None
        monkeypatch.setattr(SideModel, "ask", lambda side, request: SideAnswer(self._answer(side, request), False))

    def _answer(self, side, request):
        text = request.messages[-1].text
        self.before(side, text)
        side.task.check()
        self.asked.append(text)
        if "Write a title" in text:
            return "Title: All about Biscuit"
        if "Write notes on these calls" in text:
            return f"- Found {' '.join(re.findall('key[0-9]+', text))}"
        if "Write notes" in text or "Shorten these notes" in text:
            return (
                "- The dog is Biscuit" if "Biscuit" in text else "- Chose larch\n- Asked about purlins, dew, and topics"
            )
        if "general words" in request.messages[0].text:
            return "pet, animal" if "dog" in text else "subject"
        return "B" if RULE in text or "Remember that I" in text else "A"
