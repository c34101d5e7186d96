"""A question about files, with what reading for it needs: the model, the kept notes, and the user's consent."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from inglenook.app.runtime.side_requests import SideModel, shortened
from inglenook.base import i18n
from inglenook.base.json_files import fingerprint
from inglenook.base.questions import PendingAnswer
from inglenook.base.tasks import Progress
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, NotesPart, SourcesPart
from inglenook.conversation.readings import Method, Note
from inglenook.inference.request import Request

PATIENCE_S = 120  # the user is asked before a longer reading
_FREELY_SENT_TOKENS = 50_000  # and before more than this goes to a server, which may charge for it
_LONGEST_QUESTION = 1200
Stage = Callable[[int, int], i18n.Message]  # words the progress, from a step's number and their count


class ReadingOffer(PendingAnswer[bool]):
    """Asks whether to read files whole. If not, they are searched."""

    def __init__(self, files: Sequence[str], seconds: float, tokens: int, destination: str) -> None:
        super().__init__()
        self.files = tuple(files)
        self.seconds = seconds
        self.tokens = tokens
        self.destination = destination


class Declined(Exception):
    """The user would rather have a search."""


class Notebook:
    """The model's notes on parts of files. They are stored in the reply, to outlive a kill and go with the chat."""

    def __init__(self, messages: Iterable[Message], store: Callable[[NotesPart], None]) -> None:
        parts = (part for message in messages for part in message.parts if isinstance(part, NotesPart))
        self._kept = {note.key: note for part in parts for note in part.notes}
        self._store = store
        self._own: list[Note] = []

    def find(self, key: str) -> Note | None:
        return self._kept.get(key)

    def add(self, method: Method, note: Note) -> None:
        self._kept[note.key] = note
        self._own.append(note)
        self._store(NotesPart(method, tuple(self._own)))


@dataclass(frozen=True)
class Step:
    """One request of a reading."""

    title: str
    request: Request
    likely_tokens: int  # of its answer


@dataclass(frozen=True)
class Inquiry:
    history: Sequence[Message]  # down to the question
    long_files: tuple[FilePart, ...]  # the attachments that the prompt does not hold
    whole_files: tuple[FilePart, ...]
    collections: tuple[str, ...]
    method: Method | None  # the user's own choice
    model: SideModel
    notebook: Notebook
    search: Callable[[], SourcesPart]
    offer: Callable[[ReadingOffer], bool]

    @property
    def question(self) -> str:
        return shortened(self.history[-1].text.strip(), _LONGEST_QUESTION)

    def _key(self, step: Step) -> str:
        return fingerprint(self.model.model.name, [message.text for message in step.request.messages])

    def _cost(self, steps: Sequence[Step]) -> list[tuple[int, float]]:
        """Return the tokens that each step reads, and its seconds. A step whose note is kept has none."""
        with self.model.open() as model:

            def cost(step: Step) -> tuple[int, float]:
                tokens = model.count(step.request.messages[-1].text) + 2 * model.tokens_per_turn
                return tokens, model.seconds_for(tokens, step.likely_tokens)

            return [(0, 0) if self.notebook.find(self._key(step)) else cost(step) for step in steps]

    def ask_for_patience(self, files: Sequence[str], steps: Sequence[Step], last_tokens: int) -> None:
        """Raise `Declined` if the user will not wait. `last_tokens` are what the reply itself will have to read."""
        costs = self._cost(steps)
        with self.model.open() as model:
            seconds = sum(seconds for _, seconds in costs) + model.seconds_for(last_tokens, 0)
            destination = model.destination
        tokens = sum(tokens for tokens, _ in costs) + last_tokens
        is_much = seconds > PATIENCE_S or (destination and tokens > _FREELY_SENT_TOKENS)
        if is_much and not self.offer(ReadingOffer(files, seconds, tokens, destination)):
            raise Declined

    def take_notes(self, method: Method, steps: Sequence[Step], stage: Stage) -> list[Note]:
        """Run the steps whose notes are not kept."""
        planned = [seconds for _, seconds in self._cost(steps)]
        total = sum(planned)
        began = time.monotonic()
        done = 0.0
        notes = []
        for at, step in enumerate(steps):
            if not (note := self.notebook.find(key := self._key(step))):
                started = time.monotonic()
                pace = (started - began) / done if done else 1  # as things turn out, against the plan

                def report(at: int = at, started: float = started, pace: float = pace, done: float = done) -> None:
                    within = min((time.monotonic() - started) / pace, 0.95 * planned[at])
                    left = (total - done - within) * pace
                    self.model.task.forward(
                        Progress(stage(at + 1, len(steps)), done + within, total, seconds_left=left)
                    )

                report()
                answer = self.model.ask(step.request, report)
                self.notebook.add(method, note := Note(step.title, answer.text, key, answer.is_cut))
                done += planned[at]
            notes.append(Note(step.title, note.text, is_cut=note.is_cut))
        return notes
