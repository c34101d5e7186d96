"""Deep in a chat: `serve` and llama-server in turns, on the same file.

python benchmarks/depth.py [MODEL] [--rounds 3]

Each round gives both a new text of 3,000 tokens, from Python's language reference. After it they write prose, and then
rewrite a piece of code. At the end the text is made 8,000 tokens long. Both have one slot, and are otherwise on
their defaults.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pydoc_data.topics import topics

from common import PROGRAM, PROMPTS, peer, ratios, row, running, scratch, settle, smol, spread
from peers import Chat, Server
from support.logits import bare_model
from support.worker import free_port

DEEP, DEEPER = 3000, 8000
CONTEXT = 8448
OURS, THEIRS, OURS_Q8 = "Inglenook", "llama-server", "Inglenook with a q8_0 cache"
READING = "Reading 3,000 tokens"


@contextmanager
def serving(name: str, model: Path, home: Path) -> Iterator[Server]:
    port = free_port()
    if name == THEIRS:
        command = [peer("llama-server"), "-m", model, "--ctx-size", CONTEXT]
    else:
        command = [*PROGRAM, "serve", model, "--context", CONTEXT, "--kv-type", "f16" if name == OURS else "q8_0"]
    with running(*command, "--parallel", 1, "--port", port, port=port, env=os.environ | {"INGLENOOK_HOME": str(home)}):
        server = Server(port, model.stem)
        server.ask(chat("", "Hello"), 4)  # so that the model is loaded
        yield server


def chat(text: str, question: str) -> Chat:
    """A model that thinks is told not to, in the words of SmolLM3's and Qwen3's templates."""
    return [{"role": "system", "content": "/no_think"}, {"role": "user", "content": f"{text}\n\n{question}"}]


def texts(model: Path, rounds: int) -> tuple[list[str], str]:
    """Return a text for each round, and the last one made longer. Room is left for the template and the reply."""
    with bare_model(model, 256) as bare:
        tokens = bare.vocabulary.tokenize("\n".join(topics.values())[: 8 * (rounds * DEEP + DEEPER)])

        def text(turn: int, length: int) -> str:
            return b"".join(map(bare.vocabulary.piece, tokens[turn * DEEP :][:length])).decode(errors="ignore")

        return [text(turn, DEEP - 50) for turn in range(rounds)], text(rounds - 1, DEEPER - 50)


def compare(model: Path, rounds: int) -> None:
    table: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    deep, deeper = texts(model, rounds)
    with scratch() as folder, ExitStack() as stack:
        servers = {name: stack.enter_context(serving(name, model, folder / name)) for name in (OURS_Q8, OURS, THEIRS)}

        def decode(title: str, text: str, question: str, max_tokens: int) -> None:
            settle()
            for name in (OURS, THEIRS):
                table[title][name].append(servers[name].ask(chat(text, question), max_tokens)[1])

        for turn, text in enumerate(deep):
            for name, server in servers.items():
                settle()
                table[READING][name].append(DEEP / server.ask(chat(text, "Hello"), 1)[0])
            for question in PROMPTS["prose"][2 * turn :][:2]:
                decode("Prose, 3,000 tokens in", text, question, 40)
            decode("Rewriting, 3,000 tokens in", text, PROMPTS["rewriting"][turn], 80)
        for name in (OURS, THEIRS):
            settle()
            servers[name].ask(chat(deeper, "Hello"), 1)
        for question in PROMPTS["prose"][:5]:
            decode("Prose, 8,000 tokens in", deeper, question, 32)
    row(f"{model.stem}, tokens/s", OURS, THEIRS, "Ratio")
    for title, rates in table.items():
        row(title, spread(rates[OURS], 1), spread(rates[THEIRS], 1), spread(ratios(rates[OURS], rates[THEIRS])))
    quantized, plain = table[READING][OURS_Q8], table[READING][OURS]
    row("Reading with a q8_0 cache, and ÷ our own with f16", spread(quantized, 1), "", spread(ratios(quantized, plain)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    compare(given.model or smol("360M", "Q4_0"), given.rounds)
