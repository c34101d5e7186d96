"""Using the engine directly, and waiting for it."""

import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.conversation.options import Sampling
from inglenook.conversation.parts import ToolCallPart, parts_of
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.load_spec import LoadSpec
from inglenook.engine.runner import Runner
from inglenook.gguf_format.header import read_header
from inglenook.hardware.devices import CPU
from inglenook.inference.events import Failed, Finished, PartEnd, ReasoningDelta, TextDelta
from inglenook.inference.request import Request
from inglenook.planner.params import LoadParams, ProjectorParams

GREEDY = Sampling(temperature=0)


def user(text, *attachments):
    return Message("user", parts_of(text, attachments=attachments))


def assistant(text, reasoning=""):
    return Message("assistant", parts_of(text, reasoning))


def system(text):
    return Message("system", parts_of(text))


def load_spec(
    path, context=2048, template=None, draft=None, follows_load=False, projector=None, drafter=None, **params
):
    # Tests run side by side, and a thread that loses its core stalls the others.
    params = LoadParams(context, **{"threads": 1, **params})
    draft = draft and (draft, params)
    projector = projector and ProjectorParams(str(projector), CPU, 64)
    return LoadSpec(
        path,
        read_header(path),
        params,
        template=template,
        draft=draft,
        follows_load=follows_load,
        projector=projector,
        drafter=drafter,
    )


@contextmanager
def engine_with(path, states=None, **options):
    with (
        closing(InferenceThread()) as thread,
        closing(Runner(load_spec(path, **options), thread, states, Task())) as runner,
    ):
        yield runner


def load(app, model, **how):
    """Load a model, given by its path, name or description."""
    model = model if hasattr(model, "role") else app.library.find(str(model))
    return app.scheduler.load(model, Task(), **how)


@dataclass
class Answer:
    task: Task
    events: list = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)

    def __call__(self, event):
        self.events.append(event)
        if isinstance(event, Finished | Failed):
            self.ended.set()

    def wait(self):
        assert self.ended.wait(120)
        if isinstance(self.events[-1], Failed):
            raise self.events[-1].error
        return self

    @property
    def text(self):
        return "".join(event.text for event in self.events if isinstance(event, TextDelta))

    @property
    def reasoning(self):
        return "".join(event.text for event in self.events if isinstance(event, ReasoningDelta))

    @property
    def calls(self):
        parts = (event.part for event in self.events if isinstance(event, PartEnd))
        return [ToolCallPart(part.name, part.arguments) for part in parts if isinstance(part, ToolCallPart)]

    @property
    def stats(self):
        return self.events[-1].stats

    @property
    def reason(self):
        return self.events[-1].reason


def start(engine, *messages, task=None, **options):
    answer = Answer(task or Task())
    messages = tuple(user(one) if isinstance(one, str) else one for one in messages)
    engine.generate(Request(messages, **{"sampling": GREEDY, "max_tokens": 12, **options}), answer, answer.task)
    return answer


def ask(engine, *messages, **options):
    return start(engine, *messages, **options).wait()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result
