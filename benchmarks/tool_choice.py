"""How often a small model picks the right one of five tools, with the right arguments, and none where none is needed.

Both programs decode greedily from the same file. SmolLM2's template knows no tools, so llama-server also runs with
Qwen2.5's, which has the same turn markers and does. A reply of two rounds shows what the second one reads.
"""

import argparse
import json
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
ANSWER_TOKENS = 64
THINKING_TOKENS = 300
RESULT = "14 °C, light rain"
TEXTS = [*(text for text, *_ in DATA["requests"]), *DATA["need_no_call"]]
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


def own_reply(app: Inglenook, model: Path, text: str, thinks: bool = False, **options: Any) -> Reply:
    five = tuple(f"{BUILT_IN}/{name}" for name in DATA["tools"])  # without the search of documents
    most = ANSWER_TOKENS + (THINKING_TOKENS if thinks else 0)
    chosen = ChatOptions("", Sampling(0), thinks, most, thinking_budget=THINKING_TOKENS if thinks else None, tools=five)
    chat = app.chats.create(Chat(options=chosen))
    reply = app.responder.send(chat.id, Draft(text), ReplyOptions(str(model), approve=lambda _: "once", **options))
    reply.ended.wait()
    if reply.error:
        raise reply.error
    return reply


def own_calls(app: Inglenook, model: Path, thinks: bool) -> Iterator[Call]:
    for text in TEXTS:
        calls = own_reply(app, model, text, thinks, max_rounds=1).message.tool_calls
        yield (calls[0].name, calls[0].arguments) if calls else None


def peer_calls(model: Path, threads: int, *options: object) -> Iterator[Call]:
    port = free_port()
    tools = [{"type": "function", "function": function} for function in functions()]
    command = peer("llama-server"), "-m", model, "--port", port, "--jinja", "-np", 1, "-c", 2048, "-t", threads
    with running(*command, *options, port=port):
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=30, timeout=3600)
        for text in TEXTS:
            asked = [{"role": "user", "content": text}]
            answer = client.chat.completions.create(
                model="smol", messages=asked, tools=tools, temperature=0, max_tokens=ANSWER_TOKENS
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
    wrong = [call for call, (_, *due) in zip(calls, DATA["requests"], strict=False) if not is_right(call, *due)]
    unneeded = calls[len(DATA["requests"]) :]
    mistakes = "; ".join(map(str, filter(None, (*wrong, *unneeded))))
    row(program, len(DATA["requests"]) - len(wrong), wrong.count(None), unneeded.count(None), mistakes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="in place of SmolLM2-1.7B")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--think", action="store_true")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    model, threads = arguments.model or smol("1.7B"), arguments.threads
    with scratch() as home, open_app(home, threads=threads, context=2048) as app:
        app.settings.set(writes_titles=False)
        app.tools.add_built_in(*(BuiltInTool(**function, run=lambda *_: RESULT) for function in functions()))
        calls = list(own_calls(app, model, arguments.think))
        second_round(app, model, next(text for text, call in zip(TEXTS, calls, strict=True) if call))
    row("Program", "Right, of 20", "No call", "Rightly none, of 10", "Wrong calls")
    report("Inglenook", calls)
    if not arguments.no_peer:
        report("llama-server", list(peer_calls(model, threads)))
        template = engine_source() / "models/templates/Qwen-Qwen2.5-7B-Instruct.jinja"
        report("llama-server, Qwen2.5's template", list(peer_calls(model, threads, "--chat-template-file", template)))


if __name__ == "__main__":
    main()
