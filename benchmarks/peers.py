"""Inglenook, llama-server and Ollama in turns, on their defaults and the same file. Ollama must be on the PATH."""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
    smol,
    spread,
    story,
    timed,
)
from support.worker import free_port

ROUNDS = 5
Chat = list[dict[str, str]]


class Server:
    def __init__(self, port: int, model: str) -> None:
        self.client, self.model = (
            openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=8),
            model,
        )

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
def serving(name: str, home: Path) -> Iterator[Server]:
    port, model = free_port(), smol()
    environment = {
        **os.environ,
        "INGLENOOK_HOME": str(home),
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
    }
    command = {
        "Inglenook": [*PROGRAM, "serve", model, "--port", port],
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


def measure(name: str, home: Path, turn: int) -> dict[str, float]:
    chat = [{"role": "user", "content": story(1880, turn)}]
    with serving(name, home) as server:
        cold_s, _, _, text = server.ask(chat, 8)
        chat += {"role": "assistant", "content": text}, {"role": "user", "content": "What happened next?"}
        found = {"First token, 2,000 new tokens (s)": cold_s, "First token, next turn (s)": server.ask(chat, 1)[0]}
    with serving(name, home) as server, ThreadPoolExecutor(4) as pool:
        found["Prose (tokens/s)"] = server.ask(PROMPTS["prose"][turn], 128)[1]
        found["Rewriting (tokens/s)"] = server.ask(PROMPTS["rewriting"][turn], 128)[1]
        answers: list[tuple[float, float, int, str]] = []
        seconds = timed(lambda: answers.extend(pool.map(lambda prompt: server.ask(prompt, 96), PROMPTS["prose"][6:])))
        found["Four streams together (tokens/s)"] = sum(answer[2] for answer in answers) / seconds
        again_s = 0 if name == "Inglenook" else server.ask(chat, 1)[0]
    return found | {"First token, next turn after a restart (s)": again_s or own_restart(home, chat[0]["content"])}


if __name__ == "__main__":
    names, table = ("Inglenook", "llama-server", "Ollama"), defaultdict(lambda: defaultdict(list))
    with scratch() as home:
        for turn in range(ROUNDS):
            for name in names:
                for title, value in measure(name, home, turn).items():
                    table[title][name].append(value)
    row("", *names, "Inglenook ÷ llama-server")
    for title, values in table.items():
        row(
            title,
            *(spread(values[name], 2 if "(s)" in title else 0) for name in names),
            spread(ratios(*(values[name] for name in names[:2]))),
        )
