"""Our API on loopback with scripted models, and the official clients for it."""

import json
from contextlib import ExitStack, contextmanager
from functools import cached_property

import anthropic
import httpx2
import ollama
import openai

from support.families import FAMILIES, PARAMETERS
from support.serving import serving

QWEN = FAMILIES["Qwen3"]
# "thinker" reasons "Hm." and says "Yes."; "caller" reasons and asks for the weather in two places.
SCRIPTS = {"thinker": QWEN.answer, "caller": QWEN.calls, "counter": ["One", " two", " three", " four."]}
FUNCTION = {"name": "weather", "description": "The forecast", "parameters": PARAMETERS}
ASKED = [{"role": "user", "content": "Is it cold?"}]


class Served:
    """`asked` has every request that reached the router."""

    def __init__(self, app, address, stack, key):
        self.app = app
        self.root = address.removesuffix("/v1")
        self.port = int(self.root.rpartition(":")[2])
        self.http = stack.enter_context(httpx2.Client(base_url=self.root, trust_env=False, timeout=120))
        self.asked = []
        self._stack = stack
        self._key = key or "any"
        ask = app.router.ask

        def watched(model, request, *more, **options):
            self.asked.append(request)
            return ask(model, request, *more, **options)

        app.router.ask = watched

    @cached_property
    def openai(self):
        return self._stack.enter_context(openai.OpenAI(base_url=f"{self.root}/v1", api_key=self._key, max_retries=0))

    @cached_property
    def anthropic(self):
        return self._stack.enter_context(anthropic.Anthropic(base_url=self.root, api_key=self._key, max_retries=0))

    @cached_property
    def ollama(self):
        return self._stack.enter_context(ollama.Client(self.root, trust_env=False))

    @property
    def last(self):
        """The newest entry of the request list."""
        return self.app.request_log.entries[-1]

    def chat(self, headers=None, **fields):
        return self.http.post("/v1/chat/completions", json={"messages": ASKED, **fields}, headers=headers)


@contextmanager
def served(app, folder, *models, key=""):
    """Each model is a path, or the name of a script. The first is the default."""
    paths = [QWEN.write(folder / f"{one}.gguf", SCRIPTS[one]) if one in SCRIPTS else one for one in models]
    with serving(app, *paths, key=key) as address, ExitStack() as stack:
        yield Served(app, address, stack, key)


def events_of(reply):
    """Return the data of a stream's events, or its lines of JSON."""
    lines = (line.removeprefix("data: ") for line in reply.text.split("\n"))
    return [json.loads(line) for line in lines if line.startswith("{")]


def outline(request):
    """Return a request's conversation as roles and texts."""
    return [(message.role, message.prompt_text) for message in request.messages]
