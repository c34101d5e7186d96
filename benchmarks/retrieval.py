"""nDCG@10 on SciFact, through `documents search`.

    python benchmarks/retrieval.py FOLDER [--all] [--rerank] [--keep HOME]

FOLDER holds BEIR's queries.jsonl, qrels.tsv and corpus.jsonl, and for --all, corpus-rest.jsonl.gz.
"""

import argparse
import gzip
import json
import math
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from common import PROGRAM, open_app
from inglenook.base.tasks import Task
from support import real


def inglenook(home: Path, *arguments: object, stdin: str = "") -> str:
    command = [*PROGRAM, *map(str, arguments)]
    environment = {**os.environ, "INGLENOOK_HOME": str(home)}
    return subprocess.run(command, input=stdin, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_abstracts(data: Path, folder: Path, *, whole: bool) -> None:
    lines = (data / "corpus.jsonl").read_bytes().splitlines()
    if whole:
        lines += gzip.decompress((data / "corpus-rest.jsonl.gz").read_bytes()).splitlines()
    folder.mkdir(parents=True, exist_ok=True)
    for abstract in map(json.loads, lines):
        if not (path := folder / f"{abstract['id']}.txt").exists():
            path.write_text(f"{abstract['title']}\n\n{abstract['text']}", "utf-8")


def ndcg(hits: list[dict], relevant: set[str]) -> float:
    """A document counts once, at the place of its best passage."""
    documents = list(dict.fromkeys(Path(hit["path"]).stem for hit in hits))[:10]
    gain = sum(1 / math.log2(rank + 2) for rank, document in enumerate(documents) if document in relevant)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(relevant))))


def reranked(home: Path, queries: list[str], results: list[list[dict]]) -> list[list[dict]]:
    with open_app(home) as app:
        model = app.library.find(str(real.real_model(real.RERANKER)))
        ordered = []
        for query, hits in zip(queries, results, strict=True):
            scores = app.router.rerank(model, query, [hit["text"] for hit in hits[:10]], Task())
            ordered.append(
                [hits[at] for at in sorted(range(len(scores)), key=lambda at: -scores[at].score)] + hits[10:]
            )
    return ordered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--all", action="store_true", help="all 5,183 abstracts")
    parser.add_argument("--rerank", action="store_true", help="also rerank the best ten")
    parser.add_argument("--keep", type=Path, help="a home to keep the index in, for another run")
    arguments = parser.parse_args()
    labels = defaultdict(set)
    for line in (arguments.data / "qrels.tsv").read_text("utf-8").splitlines()[1:]:
        query, document, _ = line.split("\t")
        labels[query].add(document)
    claims = [json.loads(line) for line in (arguments.data / "queries.jsonl").read_bytes().splitlines()]
    queries = [claim["text"] for claim in claims]

    def report(title: str, results: list[list[dict]]) -> None:
        scores = [ndcg(hits, labels[claim["id"]]) for claim, hits in zip(claims, results, strict=True)]
        print(f"{title}: nDCG@10 {statistics.mean(scores):.3f}", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.keep or Path(scratch)
        write_abstracts(arguments.data, home / "abstracts", whole=arguments.all)
        for title, model in (("Words", "none"), ("Words and all-MiniLM-L6-v2", real.real_model(real.EMBEDDING))):
            print(inglenook(home, "documents", "add", title, home / "abstracts", "--embedding-model", model), end="")
            printed = inglenook(home, "documents", "search", title, "-", "--limit", 20, stdin="\n".join(queries))
            results = [json.loads(line) for line in printed.split("\n") if line]
            report(title, results)
        if arguments.rerank:
            report("Both, reranked by ms-marco-MiniLM-L6-v2", reranked(home, queries, results))


if __name__ == "__main__":
    main()
