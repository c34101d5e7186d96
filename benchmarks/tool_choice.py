"""How often SmolLM2-1.7B picks the right one of five tools, with the right arguments: tool_choice.py [THREADS].

Both programs decode greedily from the same file. The model's own template knows no tools, so llama-server also runs
with Qwen2.5's, which has the same turn markers and does. A reply of two rounds shows what the second one reads.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openai

from common import CORES, ROOT, open_app, peer, row, running, scratch, smol
from engine_source import engine_source
from inglenook.app.application import Inglenook
from inglenook.app.chat.reply import Reply, ReplyOptions
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.tools.definitions import BUILT_IN, BuiltInTool
from support.worker import free_port

DATA = json.loads((ROOT / "benchmarks/data/tool-requests.json").read_text("utf-8"))
MAX_TOKENS = 64
RESULT = "14 °C, light rain"
Call = tuple[str, dict[str, Any]] | None


def functions() -> Iterator[dict[str, Any]]:
    for name, tool in DATA["tools"].items():
        properties = {key: {"type": kind} for key, kind in tool["parameters"].items()}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        yield {"name": name, "description": tool["description"], "parameters": schema}


def is_right(call: Call, name: str, arguments: dict[str, Any]) -> bool:
    """Only the case of letters may differ."""

    def folded(given: dict[str, Any]) -> dict[str, Any]:
        return {key: value.casefold() if isinstance(value, str) else value for key, value in given.items()}

    return bool(call and call[0] == name and folded(call[1]) == folded(arguments))


def own_reply(app: Inglenook, model: Path, text: str, **options: Any) -> Reply:
    five = tuple(f"{BUILT_IN}/{name}" for name in DATA["tools"])  # without the search of documents
    chat = app.chats.create(Chat(options=ChatOptions(sampling=Sampling(0), max_tokens=MAX_TOKENS, tools=five)))
    reply = app.responder.send(chat.id, Draft(text), ReplyOptions(str(model), approve=lambda _: "once", **options))
    reply.ended.wait()
    if reply.error:
        raise reply.error
    return reply


def own_calls(app: Inglenook, model: Path) -> Iterator[Call]:
    for text, *_ in DATA["requests"]:
        calls = own_reply(app, model, text, max_rounds=1).message.tool_calls
        yield (calls[0].name, calls[0].arguments) if calls else None


def peer_calls(model: Path, threads: int, *options: object) -> Iterator[Call]:
    port = free_port()
    tools = [{"type": "function", "function": function} for function in functions()]
    command = peer("llama-server"), "-m", model, "--port", port, "--jinja", "-np", 1, "-c", 2048, "-t", threads
    with running(*command, *options, port=port):
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=30, timeout=3600)
        for text, *_ in DATA["requests"]:
            asked = [{"role": "user", "content": text}]
            answer = client.chat.completions.create(
                model="smol", messages=asked, tools=tools, temperature=0, max_tokens=MAX_TOKENS
            )
            try:
                function = answer.choices[0].message.tool_calls[0].function
                yield function.name, json.loads(function.arguments)
            except (TypeError, ValueError):  # no call, or one that was cut off
                yield None


def second_round(app: Inglenook, model: Path, text: str) -> None:
    first = own_reply(app, model, text, max_rounds=1).stats
    second = own_reply(app, model, text, max_rounds=2).stats
    known = first.prompt_tokens + first.completion_tokens
    row("Second round", "Prompt", "First round's prompt and call", "From the cache", "Read")
    row("Tokens", second.prompt_tokens, known, second.cached_tokens, second.prompt_tokens - second.cached_tokens)


def report(program: str, calls: list[Call]) -> None:
    wrong = [call for call, (_, *due) in zip(calls, DATA["requests"], strict=True) if not is_right(call, *due)]
    row(program, len(calls) - len(wrong), wrong.count(None), "; ".join(map(str, filter(None, wrong))))


if __name__ == "__main__":
    model = smol("1.7B")
    threads = int(sys.argv[1]) if sys.argv[1:] else CORES
    with scratch() as home, open_app(home, threads=threads, context=2048) as app:
        for function in functions():
            app.tools.add_built_in(BuiltInTool(**function, run=lambda *_: RESULT))
        calls = list(own_calls(app, model))
        second_round(app, model, next(text for (text, *_), call in zip(DATA["requests"], calls, strict=True) if call))
    row("Program", "Right, of 20", "No call", "Wrong calls")
    report("Inglenook", calls)
    report("llama-server", list(peer_calls(model, threads)))
    template = engine_source() / "models/templates/Qwen-Qwen2.5-7B-Instruct.jinja"
    report("llama-server, Qwen2.5's template", list(peer_calls(model, threads, "--chat-template-file", template)))
