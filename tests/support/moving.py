"""A model whose cache soon outweighs its weights, on a GPU that has no room for it to grow."""

from inglenook.base.tasks import Task
from inglenook.inference.request import Request
from inglenook.planner.plans import LoadConstraints
from support.asking import GREEDY, Answer, load, user
from support.shapes import Shape

CACHE_HEAVY = Shape("llama", 4, 64, 256, 4, 4, 64, 320, trained=4096)
FIRST_CONTEXT = 512


def story(length):
    return tuple(270 + at * at % 47 for at in range(length))


def answer(app, path, *texts, **options):
    """Ask through the router, which grows the context and moves the model."""
    heard = Answer(Task())
    request = Request(tuple(map(user, texts)), **{"sampling": GREEDY, "max_tokens": 1, "priority": "person", **options})
    heard(app.router.ask(app.library.find(str(path)), request, heard, heard.task))
    return heard


def crowd_to_fit(app, path, leave):
    """Load it wholly on the GPU, with a small context. `leave` has another program take all but so many bytes."""
    instance = load(app, path)
    with app.scheduler.resizing(instance, Task()):
        small = instance.estimate.plan(LoadConstraints(FIRST_CONTEXT, "f16"))
        app.mover.move(instance, small, instance.estimate, Task())
    instance.first_context = FIRST_CONTEXT
    leave(small.devices[1].budget.margin_bytes + small.devices[1].use.kv_bytes // 8)
    return instance
