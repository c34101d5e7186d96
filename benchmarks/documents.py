"""The speed and memory of collections: indexing beside llama-server, searching, rescanning."""

import argparse
import contextlib
import itertools
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

import httpx2
import numpy as np
import psutil

from common import CORES, PROGRAM, busy_programs, open_app, peer, ratios, row, running, scratch, spread, timed
from inglenook.app.documents.embeddings import identity_of
from inglenook.base.tasks import Task
from inglenook.documents.document import Document
from inglenook.documents.index.store import Index
from inglenook.documents.index.walk import FoundFile
from support import real
from support.documents import filler, write_texts
from support.worker import free_port

MODEL = real.real_model(real.EMBEDDING)
# Words as frequent as a language's are, by Zipf's law.
WORDS = ["".join(letters) for letters in itertools.product("bdfgklmnprtvz", "aeiou", "bdklmnprt", "aiou", "bklmnprtxz")]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=words))


def indexing(rounds: int, files: int, busy: int) -> None:
    """Ours is all of `update`: walking, reading, words and vectors. Both have the model loaded."""
    port = free_port()
    command = peer("llama-server"), "-m", MODEL, "--embeddings", "--port", port, "-t", CORES
    ours, theirs = [], []
    with scratch() as home, open_app(home) as app, running(*command, port=port), busy_programs(busy):
        app.router.embed(app.library.add_file(MODEL), ["warm"], Task())
        address = f"http://127.0.0.1:{port}/v1/embeddings"
        while httpx2.post(address, json={"input": "warm"}).is_error:
            time.sleep(0.2)
        for number in range(rounds):
            texts = {f"{at}.txt": filler(1000 * number + at, 5 + at % 28) for at in range(files)}
            app.collections.add_folder(str(number), write_texts(home / f"files {number}", texts))
            body = {"input": list(texts.values())}
            ours.append(len(texts) / timed(lambda: app.collections.update(str(number), Task())))  # noqa: B023
            theirs.append(len(texts) / timed(lambda: httpx2.post(address, json=body, timeout=600).raise_for_status()))  # noqa: B023
            assert app.collections.contents(str(number)).passages == len(texts)
    title = f"Passages a second, beside {busy} busy programs"
    row(title, spread(ours, 1), "llama-server", spread(theirs, 1), "ratio", spread(ratios(ours, theirs)))


def searching(passages: int) -> None:
    """The stored vectors are random, which costs a search the same. The query's is the model's."""
    chance = random.Random(1)
    with scratch() as home, open_app(home) as app:
        model = app.library.add_file(MODEL)
        app.collections.add_folder("large", write_texts(home / "files", {"a.txt": "a"}))
        app.collections.update("large", Task())
        (database,) = (home / "cache" / "documents").glob("*.db")
        with Index.opened(database) as index:
            for number in range(passages // 100):
                pages = tuple(prose(chance, 250) for _ in range(100))
                index.put(FoundFile(f"/{number}.pdf", "1"), f"{number}.pdf", Document(pages, "page"))
            digests = [digest for (digest,) in index.db.execute("SELECT digest FROM passages")]
            vectors = np.random.default_rng(1).standard_normal((len(digests), model.width), np.float32)
            index.use_embedder(identity_of(model))
            index.put_vectors(zip(digests, vectors, strict=True))
            index.commit()
        queries = [prose(chance, chance.randint(4, 16)) for _ in range(201)]
        first, *times = (
            1000 * timed(lambda: app.collections.search("large", [(query, 1)], 10, Task()))  # noqa: B023
            for query in queries
        )
    percentile = statistics.quantiles(times, n=20)[-1]
    row(f"Search of {len(digests):,} passages, ms", spread(times, 0), f"95%: {percentile:.0f}", f"first: {first:.0f}")


def peak_of(home: Path, *arguments: object) -> float:
    """Return the most MiB that a command and its children held at once."""
    peak = 0
    environment = {**os.environ, "INGLENOOK_HOME": str(home)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*PROGRAM, *map(str, arguments)], env=environment, **quiet) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
            time.sleep(0.1)
    assert process.returncode == 0
    return peak / 2**20


def growing(files: int) -> None:
    with scratch() as home:
        texts = {f"{at // 100}/{at}.txt": f"Note {at}. {filler(at, 1)}" for at in range(files)}
        folder = write_texts(home / "files", texts)
        peak = peak_of(home, "documents", "add", "notes", folder, "--embedding-model", MODEL)
        with open_app(home) as app:
            assert app.collections.contents("notes").files == files
            rescans = [timed(lambda: app.collections.update("notes", Task())) for _ in range(7)]
    row(f"{files:,} files", f"indexing peaks at {peak:.0f} MiB", f"rescan, s: {spread(rescans)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["indexing", "busy", "searching", "growing"])
    parts = parser.parse_args().parts
    if "indexing" in parts:
        indexing(5, 150, 0)
    if "busy" in parts:
        indexing(3, 56, 1)
    if "searching" in parts:
        searching(100_000)
    if "growing" in parts:
        growing(1000)
        growing(10_000)


if __name__ == "__main__":
    main()
