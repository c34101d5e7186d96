"""Whether a model answers better with Python, and whether it can use the web and a folder. Read its replies too.

The tools' wording was tuned on the set "tuning" alone. The web is a few made-up pages on loopback.
"""

import argparse
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import CORES, ROOT, open_app, row, scratch
from inglenook.app.application import Inglenook
from inglenook.app.chat.reply import ReplyOptions
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.conversation.citations import cited_numbers, listed_sources
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.conversation.parts import TextPart
from inglenook.conversation.rounds import tool_uses
from inglenook.tools.definitions import FOLDER, PYTHON, WEB
from inglenook.tools.web.providers import Provider
from support.web import small_web

QUESTIONS = json.loads((ROOT / "benchmarks/data/computing-questions.json").read_text("utf-8"))
# Each is a page, its title, its text, a question on it, and the answer.
FACTS = json.loads((ROOT / "benchmarks/data/made-up-pages.json").read_text("utf-8"))
AT_ONCE = 4
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"


def has_answer(message: StoredMessage, answer: str) -> bool:
    """Only the text after the last call counts."""
    last = message.parts[-1].text if message.parts and isinstance(message.parts[-1], TextPart) else ""
    text = re.sub(r"(?<=\d)(,|\{,\}|\\,)(?=\d{3})", "", last).lower()
    for number, word in enumerate(NUMBER_WORDS.split()):
        text = re.sub(rf"\b{word}\b", str(number), text)
    return bool(re.search(rf"(?<![\d.]){re.escape(answer.lower())}(?!\d)", text))


class Asker:
    def __init__(self, app: Inglenook, model: Path, thinks: bool) -> None:
        self.app, self._model, self._thinks = app, model, thinks

    def ask(self, question: str, **options: Any) -> StoredMessage:
        chosen = ChatOptions("", Sampling(0), self._thinks, None if self._thinks else 400, **options)
        chat = self.app.chats.create(Chat(options=chosen))
        asking = ReplyOptions(str(self._model), approve=lambda _: "refuse", max_rounds=4)
        reply = self.app.responder.send(chat.id, Draft(question), asking)
        reply.ended.wait()
        if reply.error:
            raise reply.error
        uses = [(use.call.arguments, use.result and use.result.text[:200]) for use in tool_uses(reply.message.parts)]
        print(f"{question}\n  {uses}\n  {reply.message.text[-400:]!r}", file=sys.stderr, flush=True)
        return reply.message

    def computing(self, name: str, tools: tuple[str, ...]) -> None:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            replies = list(pool.map(lambda one: (self.ask(one[0], tools=tools), one[1]), QUESTIONS[name]))
        right = sum(has_answer(*one) for one in replies)
        calls = sum(bool(message.tool_calls) for message, _ in replies)
        row("With Python" if tools else "Without", f"{right} of {len(replies)} right", f"{calls} called")

    def facts(self, title: str, name: str, lead: str, **options: Any) -> None:
        right = cited = 0
        for _, _, text, question, answer in (facts := FACTS[name]):
            message = self.ask(lead + question, **options)
            right += has_answer(message, answer)
            cited += any(text in one.text for one in listed_sources(message) if one.number in cited_numbers(message))
        row(title, f"{right} of {len(facts)} right", f"{cited} cite their source")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("trials", nargs="+", choices=["python", "without", "web", "folder"])
    parser.add_argument("--set", choices=list(QUESTIONS), default="held_out")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--think", action="store_true")
    arguments = parser.parse_args()
    with (
        scratch() as home,
        open_app(home, threads=arguments.threads, context=4096, sequences=AT_ONCE) as app,
        small_web() as web,
    ):
        app.settings.set(writes_titles=False)
        app.web.choose(Provider("searxng", web.provider_address))
        (folder := home / "notes").mkdir()
        for page, title, text, *_ in FACTS[arguments.set]:
            web.publish(page, title, "Here is what you need to know.", text)
            (folder / f"{page.partition('.')[0]}.md").write_text(f"# {title}\n\n{text}\n", "utf-8")
        asker = Asker(app, arguments.model, arguments.think)
        for trial in arguments.trials:
            if trial == "web":
                asker.facts("The web", arguments.set, "", tools=(WEB,))
            elif trial == "folder":
                asker.facts(
                    "A folder",
                    arguments.set,
                    "Look in my files. ",
                    tools=(FOLDER,),
                    folder=app.folder_tools.grant(folder),
                )
            else:
                asker.computing(arguments.set, (PYTHON,) if trial == "python" else ())


if __name__ == "__main__":
    main()
