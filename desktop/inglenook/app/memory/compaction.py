"""Summarising the oldest turns of a chat.

Notes on new turns are added below the old ones, and all are condensed only when they outgrow their share. A small model
loses facts at each rewriting, and an edit of the user's lasts longer this way.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from inglenook.app.memory import questions
from inglenook.app.memory.questions import Ask
from inglenook.app.prompt.earlier_turns import spoken
from inglenook.app.runtime.chat_models import LocalChatModel, OpenModel
from inglenook.app.runtime.side_requests import SideAnswer, SideModel, shortened, side_request
from inglenook.base.json_files import fingerprint
from inglenook.base.tasks import Stage
from inglenook.chats.tree import StoredMessage, Summary
from inglenook.conversation.parts import Attachment, fenced
from inglenook.conversation.rounds import tool_uses
from inglenook.inference.request import Request

_INSTRUCTIONS = "You take notes on a chat, so that it can go on without its start."
_TAKE_NOTES = (
    "Write notes on this part of the chat, in its language, as at most {lines} short lines that start with a dash: "
    "one for each thing that the user has told or decided, and a last one for all that they asked about."
)
# Without an example, a small model copies the chat line by line.
_EXAMPLE = (
    "User: I'm building a shed, three by four metres.\nAssistant: A fine project! Which wood will you use?\n"
    "User: What is a purlin?\nAssistant: A beam that runs along a roof.\n"
    "User: My neighbour Noor lent me a saw.\nAssistant: How kind.\n"
    "User: Explain dew.\nAssistant: Vapour that condenses on cold things.\n"
    "User: I'll take larch.\nAssistant: Good choice, it lasts.",
    "- Builds a shed, 3 x 4 m\n- Neighbour Noor lent a saw\n- Chose larch\n- Asked about purlins, dew",
)
_OF_THE_EXAMPLE = "shed", "Noor", "larch", "purlin", "dew"
_CONDENSE = (
    "Shorten these notes to at most {lines} short lines that start with a dash. Keep the user's facts, names, numbers "
    "and decisions, and drop the topics first. Where two lines disagree, keep the later one."
)
_LINES = 'start: LINE ("\\n" LINE)*\nLINE: /- [^\\n]+/'
_TOKENS_PER_LINE = 8
_MOST_LINES = 32
# Characters of one message that are read. What the user said matters most, and recall finds the rest.
_OF_A_QUESTION, _OF_A_REPLY, _OF_A_RESULT = 2000, 400, 200
_LONGEST_PART, _LONGEST_REMOTE_PART = 3000, 30_000  # tokens
_LONGEST_SUMMARY = 1500
_ANSWERS_KEPT = 5000


def whole_lines(answer: SideAnswer) -> str:
    """A line that was cut off may say something else than was meant, and so it goes. So do repeated ones."""
    lines = [line.strip() for line in answer.text.splitlines() if line.strip()]
    return "\n".join(dict.fromkeys(lines[:-1] if answer.is_cut and lines[1:] else lines))


def notes_request(text: str, task: str, tokens: int, example: Sequence[str] = ()) -> Request:
    """Ask for notes on a text. `task` has a place for the number of lines, and `example` is a text with its notes."""
    lines = max(2, min(_MOST_LINES, tokens // _TOKENS_PER_LINE))
    turns = [
        one if at % 2 else f"{fenced(one)}\n\n{task.format(lines=lines)}" for at, one in enumerate((*example, text))
    ]
    return side_request(_INSTRUCTIONS, turns, tokens, grammar=_LINES)


def _without_example(notes: str, chat: str) -> Iterator[str]:
    """A model may take the example for the start of the chat. A list loses such an item, and any other line goes."""
    stray = "|".join(word for word in _OF_THE_EXAMPLE if word.lower() not in chat.lower())
    for line in notes.split("\n"):
        if stray:
            line = re.sub(rf"(?i)(?:(?<=about )|(?<=, ))(?:{stray})s?, (?:and )?", "", line)
        if not (stray and re.search(rf"(?i)\b(?:{stray})s?\b", line)):
            yield line


def _as_read(message: StoredMessage, most: int) -> str:
    files = (f"[Attached: {part.name}]" for part in message.parts if isinstance(part, Attachment))
    uses = tool_uses(message.parts)
    calls = (f"[{use.call.name} gave: {use.result.text[:_OF_A_RESULT]}]" for use in uses if use.result)
    text = shortened(re.sub(r"\n{2,}", "\n", message.text), _OF_A_QUESTION if message.role == "user" else _OF_A_REPLY)
    return spoken(message.role, shortened(" ".join((*files, *calls, text)), most))


def _within(instructions: Sequence[str], tokens: int, count: Callable[[str], int]) -> tuple[str, ...]:
    """If they do not all fit, the first stays, and the newest. Recall can still find the others."""
    kept = list(dict.fromkeys(instructions))
    while len(kept) > 2 and sum(map(count, kept)) > tokens:
        del kept[1]
    return tuple(kept)


@dataclass(frozen=True)
class _Part:
    """As many messages as one request can read."""

    text: str
    tokens: int
    questions: Sequence[StoredMessage]

    @property
    def note_tokens(self) -> int:
        return max(60, min(self.tokens // 4, _MOST_LINES * _TOKENS_PER_LINE))


def _parts(messages: Sequence[StoredMessage], model: OpenModel) -> Iterator[_Part]:
    most = min(model.context // 3, _LONGEST_PART if isinstance(model, LocalChatModel) else _LONGEST_REMOTE_PART)
    lines: list[str] = []
    asked: list[StoredMessage] = []
    tokens = 0
    for message in messages:
        line = _as_read(message, 4 * most)
        while (size := model.count(line)) > most:
            line = shortened(line, len(line) * 2 // 3)
        if lines and tokens + size > most:
            yield _Part("\n".join(lines), tokens, asked)
            lines, asked, tokens = [], [], 0
        lines.append(line)
        asked += [message] if message.role == "user" else []
        tokens += size
    if lines:
        yield _Part("\n".join(lines), tokens, asked)


def _since_last_summary(branch: Sequence[StoredMessage]) -> tuple[Summary, Sequence[StoredMessage]]:
    for at in reversed(range(len(branch))):
        if summary := branch[at].summary:
            return summary, branch[at + 1 :]
    return Summary(""), branch


def seconds_to_summarise(branch: Sequence[StoredMessage], model: OpenModel) -> float:
    parts = list(_parts(_since_last_summary(branch)[1], model))
    asked = sum(len(part.questions) for part in parts)
    read = sum(part.tokens for part in parts) + asked * questions.TOKENS_READ
    return model.seconds_for(read, sum(part.note_tokens for part in parts) + asked * questions.TOKENS_WRITTEN)


class Compactor:
    """It keeps the model's answers in memory, so that work which had to give way goes on where it stopped."""

    def __init__(self) -> None:
        self._answers: dict[str, SideAnswer] = {}

    def forget(self) -> None:
        """They may hold text that has just been deleted."""
        self._answers = {}

    def _asking(self, side: SideModel) -> Ask:
        if len(self._answers) > _ANSWERS_KEPT:
            self.forget()
        answers = self._answers

        def ask(request: Request) -> SideAnswer:
            key = fingerprint(side.model.name, [message.text for message in request.messages])
            if key not in answers:
                answers[key] = side.ask(request)
            return answers[key]

        return ask

    def summary_of(self, branch: Sequence[StoredMessage], model: OpenModel, side: SideModel) -> Summary:
        """Summarise a branch from its root. `model` is the one in `side`, which the caller holds."""
        ask = self._asking(side)
        before, messages = _since_last_summary(branch)
        longest = min(_LONGEST_SUMMARY, model.context // 8)
        text = before.text
        instructions = list(before.instructions)
        keywords: dict[str, str] = {}
        parts = list(_parts(messages, model))
        for done, part in enumerate(parts):
            side.task.report(Stage.SUMMARISING, done, len(parts))
            if isinstance(model, LocalChatModel):
                instructions += questions.standing_instructions(part.questions, ask)
                keywords |= {question.uid: questions.keywords(question, ask) for question in part.questions}
            else:  # a request for each question would cost too much, and a server's model can do without
                instructions += questions.standing_instructions_at_once(part.questions, ask)
            notes = ask(notes_request(part.text, _TAKE_NOTES, min(part.note_tokens, longest // 2), _EXAMPLE))
            text = "\n".join(filter(None, (text, *_without_example(whole_lines(notes), part.text))))
            if model.count(text) > longest:
                condensing = notes_request(shortened(text, model.context), _CONDENSE, longest * 2 // 3)
                text = whole_lines(ask(condensing)) or text
        return Summary(text, _within(instructions, longest // 2, model.count), keywords)
