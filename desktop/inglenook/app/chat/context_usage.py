"""How much of the context a chat and its draft take, in real tokens, and reading them before Send."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inglenook.app.chat.grounding import files_to_search, grounded, room_in
from inglenook.app.chat.requests import first_messages, is_sent, request_for
from inglenook.app.chat.service import cache_name
from inglenook.app.runtime.growth import Grower
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.config.settings import SettingsFile
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart
from inglenook.hardware.load import on_battery
from inglenook.inference.request import Request, Tool
from inglenook.planner.plans import LoadConstraints


@dataclass(frozen=True)
class ContextUsage:
    tokens: int
    needed: int  # with the messages that are left out
    context: int
    left_out: frozenset[int]  # the messages that the next reply would not see
    attachment_tokens: tuple[int, ...]
    searched: tuple[FilePart, ...]  # the files that are too long to go in whole
    image_tokens: dict[str, int]  # of the chat's and the draft's images, by digest; 0 if the model cannot see
    larger_context: int  # to offer when this one cannot grow by itself; 0 if none fits
    request: Request  # what sending the draft would ask

    @property
    def overflows(self) -> bool:
        """The draft does not fit even with every earlier turn left out."""
        return self.tokens >= self.context


def _larger_context(instance: ChatInstance, needed: int) -> int:
    params = instance.plan.params
    trained = instance.estimate.profile.trained_context
    best = 0
    context = params.context
    while context < trained and best < needed * 3 // 2:
        context = min(context * 2, trained)
        if not instance.estimate.plan(LoadConstraints(context, params.kv_type)).fits:
            break
        best = context
    return best


def measure(
    instance: ChatInstance,
    history: Sequence[StoredMessage],
    draft: Draft,
    options: ChatOptions,
    tools: tuple[Tool, ...] = (),
) -> ContextUsage:
    prompter = instance.info.prompter
    seen = draft if instance.info.capabilities.sees else replace(draft, images=())
    whole = [*history, StoredMessage("user", seen.parts)]
    searched = files_to_search(whole, options, room_in(instance)) if any(one.attachments for one in whole) else []
    *sent, question = filter(is_sent, grounded(whole, searched))
    request = request_for([*sent, question], options, tools, sees=instance.info.capabilities.sees)
    images = [image for message in request.messages for image in message.images]
    prompt = prompter.build(request, check=False)
    left_out = sent[: first_messages(sent, prompt.omitted_messages)]
    usage = ContextUsage(
        tokens=len(prompt.tokens),
        needed=len(prompt.tokens) + sum(prompter.count_message(message, request) for message in left_out),
        context=instance.plan.params.context,
        left_out=frozenset(message.id for message in left_out),
        attachment_tokens=tuple(0 if one in searched else prompter.count(one.prompt_text) for one in draft.attachments),
        searched=tuple(searched),
        image_tokens={image.digest: prompter.count_image(image, request) for image in images},
        larger_context=0,
        request=request,
    )
    if not (left_out or usage.overflows):
        return usage
    return replace(usage, larger_context=_larger_context(instance, usage.needed))


class DraftReader:
    """Counts a draft's tokens while it is typed, and has an idle engine prefill it so that Send leaves little to do."""

    def __init__(self, scheduler: Scheduler, grower: Grower, settings: SettingsFile, tools: ToolService) -> None:
        self._scheduler = scheduler
        self._grower = grower
        self._settings = settings
        self._tools = tools

    def read(self, model_name: str, chat: Chat, history: Sequence[StoredMessage], task: Task) -> ContextUsage | None:
        """None if the model is not loaded: typing never loads one, though it may make its context grow."""
        if not (instance := self._scheduler.instance_named(model_name)):
            return None
        tools = Toolbox(self._tools, chat.options.tools, task, afresh=False).offered
        usage = measure(instance, history, chat.draft, chat.options, tools)
        is_outgrown = usage.left_out or usage.overflows
        if is_outgrown and self._grower.grow(instance, max(usage.needed, usage.context + 1), task):
            usage = measure(instance, history, chat.draft, chat.options, tools)
        is_blank = not (history or chat.draft != Draft() or chat.options.system or tools)
        if self._settings.current.read_ahead and not (is_blank or usage.overflows or self._scheduler.busy):
            self._prefill(instance, replace(usage.request, chat=cache_name(chat), purpose="prefill"))
        return usage

    def _prefill(self, instance: ChatInstance, request: Request) -> None:
        if not on_battery():
            self._scheduler.touch(instance)
            instance.runner.generate(request, lambda _: None, Task())
