"""Local and remote models as a prompt sees them."""

from functools import cached_property

from inglenook.app.runtime.growth import Grower
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.base.tasks import Task
from inglenook.conversation.parts import ImagePart
from inglenook.inference.request import Request
from inglenook.models.library import LocalModel
from inglenook.remote import token_estimate

# A context grows for a file only if the model reads that file in this time. Otherwise a search answers far sooner.
_PATIENCE_S = 60
_ALWAYS_WORTH_READING = 6000
_PATIENCE_WITH_TABLES_S = 10
_TABLE_ALWAYS_WORTH_READING = 600
_SMALL_PARAMETERS = 16e9
# Tokens a second. No server says its own, and these are those of a modest one.
_REMOTE_PREFILL_TPS = 1000
_REMOTE_DECODE_TPS = 40


def sees(model: LocalModel | RemoteModel, instance: ChatInstance | None = None) -> bool | None:
    """None if a remote model's server does not say. A loaded model may have had no room for its projector."""
    if isinstance(model, RemoteModel):
        return model.facts.sees
    if instance and instance.model.projector:
        return instance.info.capabilities.sees
    return bool(model.projector)


class LocalChatModel:
    """A loaded model. Whoever holds no lease on it must expect a `UserError` once it has been unloaded."""

    destination = ""
    is_local = True

    def __init__(self, instance: ChatInstance, grower: Grower) -> None:
        self.instance = instance
        self._grower = grower
        self._prompter = instance.info.prompter

    @property
    def context(self) -> int:
        return self.instance.plan.params.context

    @cached_property
    def _planned_limit(self) -> int:
        instance = self.instance
        trained = instance.estimate.profile.trained_context
        context = self.context
        while context < trained and instance.estimate.resized(instance.plan, min(2 * context, trained)):
            context = min(2 * context, trained)
        return context

    @property
    def longest_context(self) -> int:
        return max(self.context, self._planned_limit) if self.instance.can_grow else self.context

    @property
    def longest_file(self) -> int:
        return max(self.context, _ALWAYS_WORTH_READING, round(self.instance.plan.speed.prefill_tps * _PATIENCE_S))

    @property
    def longest_table(self) -> int:
        return max(_TABLE_ALWAYS_WORTH_READING, round(self.instance.plan.speed.prefill_tps * _PATIENCE_WITH_TABLES_S))

    def seconds_for(self, read: int, written: int) -> float:
        """Estimate how long it takes to read and to write so many tokens."""
        speed = self.instance.plan.speed
        return read / speed.prefill_tps + written / speed.typical_tps

    @property
    def sees(self) -> bool:
        return self.instance.info.capabilities.sees

    @property
    def is_small(self) -> bool:
        return self.instance.model.parameters < _SMALL_PARAMETERS

    @property
    def tokens_per_turn(self) -> int:
        return self._prompter.tokens_per_message

    def count(self, text: str) -> int:
        return self._prompter.count(text)

    def count_image(self, image: ImagePart, request: Request) -> int:
        return self._prompter.count_image(image, request)

    def count_request(self, request: Request) -> int:
        return self._prompter.count_request(request)

    def grow(self, prompt_tokens: int, task: Task) -> bool:
        """Make room for a prompt and its reply, as far as memory allows. False if the context is as it was."""
        return self.instance.can_grow and self._grower.grow(self.instance, max(prompt_tokens, self.context + 1), task)


class RemoteChatModel:
    tokens_per_turn = token_estimate.TOKENS_PER_TURN
    is_local = is_small = False

    def __init__(self, model: RemoteModel) -> None:
        self.remote = model
        self.context = self.longest_context = self.longest_file = model.context
        self.longest_table = _REMOTE_PREFILL_TPS * _PATIENCE_WITH_TABLES_S
        self.sees = sees(model)
        self.destination = model.destination

    def seconds_for(self, read: int, written: int) -> float:
        return read / _REMOTE_PREFILL_TPS + written / _REMOTE_DECODE_TPS

    def count(self, text: str) -> int:
        return token_estimate.estimate_tokens(text)

    def count_image(self, image: ImagePart, request: Request) -> int:
        return token_estimate.TOKENS_PER_IMAGE

    def count_request(self, request: Request) -> int:
        return token_estimate.estimate_request(request)

    def grow(self, prompt_tokens: int, task: Task) -> bool:
        return False


OpenModel = LocalChatModel | RemoteChatModel
