"""The longest time for which a reply holds the window's thread: when it opens, streams, scrolls and changes width.

    python benchmarks/drawing.py [WORD]

Each reply is as long as the drawing limit allows. With WORD, only those whose titles hold it are run.
Beside the time on the clock stands the processor time of the window's thread, which other programs do not lengthen.
"""

import gc
import sys
import time
from collections.abc import Callable

from common import row

# isort: split
import inglenook.ui  # noqa: F401

# isort: split
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication

from inglenook.ui.chat.parts.base import MAX_DRAWN_CHARACTERS
from inglenook.ui.jobs import Jobs
from inglenook.ui.program import _collect_garbage
from inglenook.ui.text.pictures import Pictures
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, column, scrolling

LIMIT_S = 0.2
LANGUAGES = "python c cpp rust go java js ts ruby perl php swift kotlin sql bash html css yaml haskell lua".split()  # noqa: SIM905


def filled(piece: str, start: str = "") -> str:
    return (start + piece * MAX_DRAWN_CHARACTERS)[:MAX_DRAWN_CHARACTERS]


def table(columns: int, body_row: str) -> str:
    return filled(body_row, "|a" * columns + "|\n" + "|-" * columns + "|\n")


REPLIES = {
    "Prose": filled("The keeper **climbed** the stair, and `lit` the lamp before the storm came in. " * 5 + "\n\n"),
    "One paragraph": filled("word "),
    "One word": filled("a"),
    "Chinese and emoji": filled("灯塔看守人在暴风雨来临之前点亮了灯🦉。"),
    "Arabic": filled("هذه قائمة قصيرة فيها كلمة Python في الوسط.\n"),
    "Short lines": filled("a\n"),
    "Short paragraphs": filled("a\n\n"),
    "List items": filled("- a\n"),
    "Nested quotations": filled("> " * 15 + "a\n\n"),
    "Emphasis": filled("*a* **b** "),
    "Links": filled("[a](https://example.org) "),
    "Open brackets": filled("[![*a"),
    "Backslashes and dollars": filled("\\*$ \\("),
    "Short code blocks": filled("```\na = 1\n```\n"),
    "Code in 20 languages": filled("".join(f"```{language}\nf(x, 'a') + 1\n```\n" for language in LANGUAGES)),
    "One block of code": filled("def f(x):\n    return g(x, 'a') + 1  # note\n", "```python\n"),
    "Empty lines of code": filled("\n", "```\n"),
    "Short lines of code": filled("a\n\n", "```\n"),
    "One line of code": filled("f(x,'a')+1;", "```js\n"),
    "A table of 1,250 columns": table(1250, "|b\n"),
    "A table of 32 columns": table(32, "|b" * 8 + "\n"),
    "Empty cells": table(32, "|" * 33 + "\n"),
    "Full cells": table(4, ("|" + "*a* " * 180) * 4 + "\n"),
    "A long table": table(2, "|b|c|\n"),
    "Short tables": filled("|a|\n|-|\n\n"),
    "Formulas": "".join(f"$x_{{{number}}}$ and " for number in range(7000))[:MAX_DRAWN_CHARACTERS],
    "One formula, repeated": filled("$x$ "),
}


class Watch:
    def __init__(self) -> None:
        self.clock_s = 0.0
        self.processor_s = 0.0

    def hold(self, work: Callable[[], object]) -> None:
        began = time.perf_counter(), time.thread_time()
        work()
        self.clock_s = max(self.clock_s, time.perf_counter() - began[0])
        self.processor_s = max(self.processor_s, time.thread_time() - began[1])

    def until_drawn(self, view: TextView) -> None:
        """A pass of the event loop is timed whole, since no key or click is handled within it."""
        passes_left = 5
        while passes_left:
            self.hold(QApplication.processEvents)
            passes_left = passes_left - 1 if view.is_drawn else 5
            time.sleep(0.001)

    def __str__(self) -> str:
        return f"{self.clock_s:.2f} ({self.processor_s:.2f})"


def measure(text: str) -> list[Watch]:
    owner = QObject()
    jobs = Jobs(owner, print)
    view = TextView("Reply", Pictures(owner, jobs))
    page = scrolling(column(view, STRETCH))
    page.resize(900, 700)
    page.show()
    QApplication.processEvents()
    opening, streaming, scrolling_through, resizing = watches = [Watch() for _ in range(4)]
    opening.hold(lambda: view.show_markdown(text[:-36]))
    opening.until_drawn(view)
    for end in range(len(text) - 24, len(text) + 1, 12):
        streaming.hold(lambda end=end: view.show_markdown(text[:end]))
        streaming.until_drawn(view)
    bar = page.verticalScrollBar()
    for share in (0.5, 1):
        scrolling_through.hold(lambda share=share: bar.setValue(round(share * bar.maximum())))
        scrolling_through.until_drawn(view)
    resizing.hold(lambda: page.resize(700, 700))
    resizing.until_drawn(view)
    page.deleteLater()
    resizing.hold(lambda: QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete))
    jobs.close()
    return watches


if __name__ == "__main__":
    program = QApplication()
    theme.apply("light")
    # As in the program, where only the window's thread collects garbage.
    gc.disable()
    sys.setswitchinterval(0.001)
    collector = QTimer(program, interval=1000)
    collector.timeout.connect(_collect_garbage)
    collector.start()
    measure("Warm `up`: 灯🦉 هذه\n\n```\na\n```")  # fonts load once
    gc.freeze()
    row("Reply", "Open, s", "Stream, s", "Scroll, s", "Resize and close, s")
    longest_s = 0.0
    for title, reply in REPLIES.items():
        if "".join(sys.argv[1:]).lower() in title.lower():
            found = measure(reply)
            row(title, *found)
            longest_s = max(longest_s, *(watch.clock_s for watch in found))
            gc.collect()
    row("The longest hold", f"{longest_s:.2f} s", f"the limit is {LIMIT_S} s")
    sys.exit(longest_s > LIMIT_S)
