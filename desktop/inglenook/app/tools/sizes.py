"""Tools in tokens: what their definitions cost, and how much of a result fits."""

import bisect
import json
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from inglenook.app.runtime.growth import Grower
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.conversation.parts import ToolResultPart
from inglenook.inference.request import Request
from inglenook.models.library import LocalModel
from inglenook.tools.definitions import ToolDefinition

MAX_RESULT_CHARACTERS = 100_000
# A remote model's context is not known here. This is some 6,000 tokens.
MAX_REMOTE_RESULT_CHARACTERS = 24_000
_ALWAYS_KEPT = 200  # characters; cutting a shorter result would save less than the note on it takes
_KEPT_UNMEASURED = 4000  # characters, when a local model is not there to count them
_BYTES_PER_TOKEN = 3.8  # of a definition, for when no model is loaded to count it


def _cut(result: ToolResultPart, kept: int) -> ToolResultPart:
    whole = len(result.text)
    if kept >= whole:
        return result
    note = f"[Cut to fit the context: these are the first {kept:,} of {whole:,} characters. Ask for less at a time.]"
    return msgspec.structs.replace(result, text=f"{result.text[:kept]}\n\n{note}", uncut_characters=whole)


def _longest_start(text: str, tokens: int, count: Callable[[str], int]) -> int:
    """Return its length, to within a hundredth."""
    step = max(1, len(text) // 100)
    lengths = [*range(0, len(text), step), len(text)]
    return lengths[max(0, bisect.bisect_left(lengths, True, key=lambda length: count(text[:length]) > tokens) - 1)]


def _last_turn(request: Request) -> Request:
    """Leave out all that the prompter may: what came before the last question."""
    messages = request.messages
    asked_at = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
    system = (message for message in messages[:asked_at] if message.role == "system")
    return replace(request, messages=(*system, *messages[asked_at:]))


class ToolSizes:
    def __init__(self, scheduler: Scheduler, grower: Grower) -> None:
        self._scheduler = scheduler
        self._grower = grower

    def tokens_of(self, tools: Sequence[ToolDefinition], model_name: str) -> list[int]:
        """Count each definition as JSON, which is how most templates write it. The model need not be loaded."""
        functions = ({"name": one.name, "description": one.description, "parameters": one.parameters} for one in tools)
        texts = [json.dumps({"type": "function", "function": one}, ensure_ascii=False) for one in functions]
        if instance := self._scheduler.instance_named(model_name):
            try:
                return list(map(instance.info.prompter.count, texts))
            except UserError:  # it has just been unloaded
                pass
        return [round(len(text.encode()) / _BYTES_PER_TOKEN) for text in texts]

    def fitted(
        self, result: ToolResultPart, model: LocalModel | RemoteModel, request: Request, task: Task
    ) -> ToolResultPart:
        """A result may take half of the room that is left, so that later ones fit too. The context grows first.

        `request` is the next round's, with the results so far.
        """
        if len(result.text) <= _ALWAYS_KEPT:
            return result
        if isinstance(model, RemoteModel):
            return _cut(result, MAX_REMOTE_RESULT_CHARACTERS)
        try:
            # The model may have been unloaded while the call waited for the user.
            with self._scheduler.acquire(model, task) as instance:
                return _cut(result, max(_ALWAYS_KEPT, self._fitting(result.text, instance, request, task)))
        except (UserError, Cancelled):  # the result must be kept, and the next round will name the cause
            return _cut(result, _KEPT_UNMEASURED)

    def _fitting(self, text: str, instance: ChatInstance, request: Request, task: Task) -> int:
        prompter = instance.info.prompter
        text = text[:MAX_RESULT_CHARACTERS]
        used = len(prompter.build(_last_turn(request), check=False).tokens)
        wanted = len(prompter.tokenize(text))
        if used + 2 * wanted > prompter.longest_prompt(request):
            self._grower.grow(instance, max(used + 2 * wanted, prompter.context + 1), task)
        room = (prompter.longest_prompt(request) - used) // 2
        return len(text) if wanted <= room else _longest_start(text, room, lambda start: len(prompter.tokenize(start)))
