"""How often a real model answers questions about files rightly, through `ask` on its defaults.

    answers.py run RESULTS --model FILE [--program COMMAND] [--suite NAME]... [--set N] [--wikitables FOLDER]
    answers.py report RESULTS... [--replies]

RESULTS is a folder. Each answer is written there as it comes, and a run goes on where the last one ended. Replies are
scored when they are reported. Set 0 is for tuning. The other sets have other files and wordings, and are for reporting.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from answers_suites import citations, folders, long_files, sheets, wikitables
from answers_suites.case import Answer, Case

SUITES = {
    "sheets": sheets.cases,
    "wikitables": wikitables.cases,
    "summaries": long_files.summaries,
    "pages": long_files.pages,
    "lists": folders.lists,
    "invoices": folders.invoices,
    "look-ups": citations.look_ups,
    "citations": citations.quotations,
}
NOTHING_LEFT = 3  # the exit code of a run that had no question to ask


def cases_of(suite: str, number: int, options: argparse.Namespace) -> list[Case]:
    if suite == "wikitables":
        return wikitables.cases(options.wikitables, number) if options.wikitables else []
    return SUITES[suite](number)


def recorded(results: Path, suite: str, number: int) -> dict[str, list[Answer]]:
    path = results / f"{suite}-{number}.jsonl"
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {record["id"]: record["answers"] for record in map(json.loads, lines)}


class Program:
    """Each case gets a new home, so that no cache of an earlier case helps it."""

    def __init__(self, options: argparse.Namespace, home: Path) -> None:
        self._command = shlex.split(options.program, posix=os.name != "nt")
        self._model = options.model
        self.measurements = options.results.resolve() / "measurements"
        self._environment = os.environ | {"INGLENOOK_HOME": str(home), "INGLENOOK_MEASUREMENTS": str(self.measurements)}

    def run(self, *arguments: object) -> "subprocess.CompletedProcess[str]":
        command = [*self._command, *map(str, arguments)]
        return subprocess.run(command, env=self._environment, capture_output=True, encoding="utf-8")

    def ask(self, question: str, *options: object) -> Answer:
        began = time.perf_counter()
        done = self.run("ask", self._model, question, "--no-think", "--seed", 1, "--json", *options)
        answer: dict[str, Any] = json.loads(done.stdout) if done.returncode == 0 else {"text": ""}
        return answer | {"question": question, "seconds": time.perf_counter() - began, "stderr": done.stderr[-4000:]}


def answers_to(case: Case, options: argparse.Namespace) -> Iterator[Answer]:
    with tempfile.TemporaryDirectory() as scratch:
        program = Program(options, Path(scratch) / "home")
        if not program.measurements.exists():  # the first load of a model also measures it
            program.ask("Hello", "--max-tokens", 1)
        (files := Path(scratch) / "files").mkdir()
        path = case.write(files)
        limits = {"--max-tokens": case.max_tokens, "--context": case.context}
        always = [word for option in limits.items() if option[1] for word in option]
        if len(case.questions) > 1:
            always += ["--chat", "Questions"]
        if path.is_dir():
            program.run("documents", "add", path.name, path, "--embedding-model", "none").check_returncode()
            always += ["--documents", path.name]
        for turn, question in enumerate(case.questions):
            yield program.ask(question, *always, *(["--attach", path] if path.is_file() and not turn else []))


def run(options: argparse.Namespace) -> None:
    options.results.mkdir(parents=True, exist_ok=True)
    waiting = [
        (suite, case)
        for suite in options.suite or SUITES
        for case in cases_of(suite, options.set, options)
        if case.id not in recorded(options.results, suite, options.set)
    ]
    if not waiting:
        sys.exit(NOTHING_LEFT)
    for suite, case in waiting[: options.most]:
        answers = list(answers_to(case, options))
        with (options.results / f"{suite}-{options.set}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"id": case.id, "answers": answers}) + "\n")
        print(suite, case.id, case.score(answers), f"{sum(one['seconds'] for one in answers):.0f} s", flush=True)


def report(options: argparse.Namespace) -> None:
    print("| Suite | Results | Cases | Right | Median seconds |\n|---|---|--:|---|--:|")
    for suite in options.suite or SUITES:
        cases = cases_of(suite, options.set, options)
        for results in options.results:
            answers = recorded(results, suite, options.set)
            asked = [case for case in cases if case.id in answers]
            totals: dict[str, tuple[int, int]] = {}
            for case in asked:
                score = case.score(answers[case.id])
                for what, (right, of) in score.items():
                    right_before, of_before = totals.get(what, (0, 0))
                    totals[what] = right_before + right, of_before + of
                for one in answers[case.id] if options.replies else ():
                    queries = "".join(f"{query['sql']}\n" for query in one.get("queries", ()))
                    print(f"\n{case.id} {score} {one['seconds']:.0f} s: {one['question']} ({case.expected})")
                    print(f"{queries}{one['text'] or one['stderr']}")
            if asked:
                figures = "; ".join(f"{right} of {of} {what}" for what, (right, of) in totals.items())
                seconds = statistics.median(one["seconds"] for case in asked for one in answers[case.id])
                print(f"| {suite} | {results.name} | {len(asked)} of {len(cases)} | {figures} | {seconds:.1f} |")


def main() -> None:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--suite", action="append", choices=SUITES)
    shared.add_argument("--set", type=int, default=1, choices=range(3))
    shared.add_argument("--wikitables", type=Path, help="a folder with questions.csv and its tables")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    running = commands.add_parser("run", parents=[shared])
    running.add_argument("results", type=Path)
    running.add_argument("--model", required=True)
    running.add_argument("--program", default=shlex.join([sys.executable, "-m", "inglenook"]))
    running.add_argument("--most", type=int, help="end after this many cases")
    running.set_defaults(command=run)
    reporting = commands.add_parser("report", parents=[shared])
    reporting.add_argument("results", type=Path, nargs="+")
    reporting.add_argument("--replies", action="store_true", help="print each reply, with its score")
    reporting.set_defaults(command=report)
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
