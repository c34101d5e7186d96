"""How much of the context a chat and its draft take, in real tokens."""

from dataclasses import dataclass, replace

from inglenook.app.core import Inglenook
from inglenook.app.loading import Running
from inglenook.app.replies import is_sent, request_for
from inglenook.chats.tree import Chat, Draft, StoredMessage, text_for_model
from inglenook.hardware.load import on_battery
from inglenook.inference.requests import Request
from inglenook.options import ChatOptions
from inglenook.planner.plans import Wishes
from inglenook.tasks import Task


@dataclass(frozen=True)
class Meter:
    tokens: int
    context: int
    left_out: frozenset[int]  # the messages that the next reply would not see
    attachment_tokens: tuple[int, ...]
    larger_context: int  # what to offer when the chat outgrows this one; 0 if none fits
    request: Request  # what sending the draft would ask

    @property
    def overflows(self) -> bool:
        """The draft does not fit even with every earlier turn left out."""
        return self.tokens >= self.context


def _larger_context(running: Running, needed: int) -> int:
    params, trained = running.plan.params, running.estimate.profile.trained_context
    best, context = 0, params.context
    while context < trained and best < needed * 3 // 2:
        context = min(context * 2, trained)
        if not running.estimate.plan(Wishes(context, params.kv_type)).fits:
            break
        best = context
    return best


def measure(running: Running, history: list[StoredMessage], draft: Draft, options: ChatOptions) -> Meter:
    prompter, context = running.loaded.prompter, running.plan.params.context
    sent = [message for message in history if is_sent(message)]
    request = request_for([*sent, StoredMessage("user", draft.text, attachments=draft.attachments)], options)
    prompt = prompter.build(request, check=False)
    meter = Meter(
        len(prompt.tokens),
        context,
        frozenset(message.id for message in sent[: prompt.omitted_messages]),
        tuple(prompter.count(text_for_model("", [attachment])) for attachment in draft.attachments),
        0,
        request,
    )
    if not (meter.left_out or meter.overflows):
        return meter
    needed = meter.tokens + sum(prompter.count(message.content) for message in sent[: prompt.omitted_messages])
    return replace(meter, larger_context=_larger_context(running, needed))


def read_ahead(app: Inglenook, chat: Chat, meter: Meter) -> None:
    """Have an idle engine read the chat and the settled part of the draft, so that Send leaves little to do."""
    if app.settings.current.read_ahead and not meter.overflows and not on_battery():
        request = replace(app.chats.for_chat(meter.request, chat), purpose="ahead")
        app.engine.generate(request, lambda _: None, Task())
