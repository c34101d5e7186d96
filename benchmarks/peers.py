"""Inglenook, llama-server and Ollama in turns, on their defaults and the same file. Ollama must be on the PATH."""

import itertools
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import openai

from common import (
    PROGRAM,
    PROMPTS,
    new_chat,
    open_app,
    peer,
    ratios,
    reply,
    row,
    running,
    scratch,
    settle,
    smol,
    spread,
    story,
)
from support.worker import free_port

Chat = list[dict[str, str]]


class Server:
    def __init__(self, port: int, model: str) -> None:
        self.client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=8)
        self.model = model

    def ask(self, messages: Chat | str, max_tokens: int) -> tuple[float, float, int, str]:
        """Return the seconds to the first token, then tokens a second, the tokens and the text."""
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        options = {
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_tokens": max_tokens,
        }
        began, moments, text = time.perf_counter(), [], ""
        for chunk in self.client.chat.completions.create(model=self.model, messages=messages, **options):
            if chunk.choices and chunk.choices[0].delta.content:
                moments.append(time.perf_counter())
                text += chunk.choices[0].delta.content
        tokens = chunk.usage.completion_tokens
        return moments[0] - began, (tokens - 1) / max(moments[-1] - moments[0], 1e-9), tokens, text


@contextmanager
def serving(name: str, home: Path, program: Sequence[str] = PROGRAM) -> Iterator[Server]:
    port, model = free_port(), smol()
    environment = {
        **os.environ,
        "INGLENOOK_HOME": str(home),
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
    }
    command = {
        "Inglenook": [*program, "serve", model, "--port", port],
        "llama-server": [peer("llama-server"), "-m", model, "--port", port],  # it has four slots by default
        "Ollama": ["ollama", "serve"],
    }[name]
    with running(*command, port=port, env=environment):
        if name == "Ollama":
            (home / "Modelfile").write_text(f"FROM {model}\n")
            subprocess.run(["ollama", "create", "smol"], cwd=home, env=environment, check=True, capture_output=True)
        server = Server(port, "smol" if name == "Ollama" else model.stem)
        server.ask("Hello", 4)  # so that the model is loaded
        yield server


def own_restart(home: Path, text: str) -> float:
    """A stored chat, since the API has no chats to keep."""
    with open_app(home) as app:
        reply(app, (chat := new_chat(app, 8)).id, smol(), text)
    with open_app(home) as app:
        return reply(app, chat.id, smol(), "What happened next?").ttft_s


def four_streams(server: Server, turn: int) -> float:
    prompts, began = (PROMPTS["prose"] * 2)[turn : turn + 4], time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        return sum(answer[2] for answer in pool.map(lambda prompt: server.ask(prompt, 48), prompts)) / (
            time.perf_counter() - began
        )


def in_turns[T](names: Sequence[str], rounds: Iterable[T]) -> Iterator[tuple[T, str]]:
    for turn in rounds:
        settle()
        for name in names:
            yield turn, name


def long_chat(turn: int, answer: str = "") -> Chat:
    later = [{"role": "assistant", "content": answer}, {"role": "user", "content": "What happened next?"}]
    return [{"role": "user", "content": story(1880, turn)}, *(later if answer else ())]


if __name__ == "__main__":
    names, table = ("Inglenook", "llama-server", "Ollama"), defaultdict(lambda: defaultdict(list))
    with scratch() as home:
        with ExitStack() as stack:
            servers = {name: stack.enter_context(serving(name, home)) for name in names}
            for (turn, kind), name in in_turns(names, itertools.product(range(7), ("prose", "rewriting"))):
                table[f"{kind.capitalize()} (tokens/s)"][name].append(servers[name].ask(PROMPTS[kind][turn], 80)[1])
            for turn, name in in_turns(names, range(3)):
                table["Four streams together (tokens/s)"][name].append(four_streams(servers[name], turn))
        with ExitStack() as stack:  # afresh, since idle sequences in a shared cache slow the others
            servers = {name: stack.enter_context(serving(name, home)) for name in names}
            for turn, name in in_turns(names, range(3)):
                cold_s, _, _, text = servers[name].ask(long_chat(turn), 8)
                table["First token, 1,900 new tokens (s)"][name].append(cold_s)
                table["First token, next turn (s)"][name].append(servers[name].ask(long_chat(turn, text), 1)[0])
        again = table["First token, next turn after a restart (s), once"]
        again["Inglenook"].append(own_restart(home, story(1880, 2)))
        for name in names[1:]:
            with serving(name, home) as server:
                again[name].append(server.ask(long_chat(2, text), 1)[0])
    row("", *names, "Inglenook ÷ llama-server")
    for title, values in table.items():
        row(
            title,
            *(spread(values[name], 2 if "(s)" in title else 0) for name in names),
            spread(ratios(*(values[name] for name in names[:2]))),
        )
