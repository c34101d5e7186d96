"""How many characters OCR gets wrong, what a page costs, and whether memory grows with a scan's length.

python benchmarks/ocr.py [accuracy] [memory] [--language NAME] [--keep FOLDER]

Each scan is a full A4 page of 11-point text at 300 dpi, blurred, with noise, and saved as a JPEG inside a PDF. Each is
read as `extract` reads it. The fonts are Debian's fonts-liberation and fonts-noto-cjk, found with `fc-match`.
"""

import argparse
import json
import random
import re
import subprocess
import time
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from common import ROOT, open_app, row, scratch
from inglenook.app.application import Inglenook
from inglenook.app.documents import reading
from inglenook.base.tasks import Task
from inglenook.conversation.parts import OCR_MARK

SENTENCES: dict[str, list[str]] = json.loads((ROOT / "benchmarks/data/scans.json").read_text("utf-8"))
FONTS = {"English": "Liberation Serif", "German": "Liberation Sans", "Chinese": "Noto Serif CJK SC"}
# By name: the columns, and the angle in degrees.
LAYOUTS = {"One column": (1, 0), "Two columns": (2, 0), "Skewed by 4°": (2, 4), "Sideways": (2, 90)}
PAGE = 2480, 3508
MARGIN, GUTTER, TYPE, LEADING = 280, 90, 46, 62  # pixels


def font_of(language: str) -> ImageFont.FreeTypeFont:
    found = subprocess.check_output(["fc-match", "-f", "%{family}\n%{file}\n%{index}", FONTS[language]], text=True)
    family, file, index = found.split("\n")
    if FONTS[language] not in family:
        raise SystemExit(f"The font {FONTS[language]} is not installed.")
    return ImageFont.truetype(file, TYPE, int(index))


def lines_of(language: str, font: ImageFont.FreeTypeFont, width: int, seed: int) -> Iterator[str]:
    chance, space = random.Random(seed), "" if language == "Chinese" else " "
    while True:
        paragraph = space.join(chance.sample(SENTENCES[language], 5))
        line = ""
        for word in paragraph.split() if space else re.findall(r"\d+|.[，。、]?", paragraph):
            if font.getlength(line + space + word) > width:
                yield line
                line = ""
            line += space + word if line else word
        yield from (line, "")


def scanned(language: str, columns: int, degrees: float, seed: int, most_lines: int = 99) -> tuple[Image.Image, str]:
    """Return a scan, and its true text."""
    font, width = font_of(language), (PAGE[0] - 2 * MARGIN - GUTTER * (columns - 1)) // columns
    page, lines, text = Image.new("L", PAGE, 245), lines_of(language, font, width, seed), []
    for column in range(columns):
        for top in range(MARGIN, PAGE[1] - MARGIN, LEADING)[:most_lines]:
            text.append(next(lines))
            ImageDraw.Draw(page).text((MARGIN + column * (width + GUTTER), top), text[-1], 25, font)
    page = page.rotate(degrees, Image.Resampling.BICUBIC, expand=degrees % 90 == 0, fillcolor=245)
    blurred = np.asarray(page.filter(ImageFilter.GaussianBlur(1)), np.float32)
    noise = np.random.default_rng(seed).standard_normal(blurred.shape, np.float32) * 6
    return Image.fromarray((blurred + noise).clip(0, 255).astype(np.uint8)), "\n".join(text)


def edit_distance(one: str, other: str) -> int:
    letters = np.array(list(map(ord, other)))
    steps = distances = np.arange(len(other) + 1)
    for done, letter in enumerate(one, 1):
        best = np.minimum(distances[1:] + 1, distances[:-1] + (letters != ord(letter)))
        distances = np.minimum.accumulate(np.concatenate(([done], best)) - steps) + steps
    return int(distances[-1])


def plain(text: str, language: str) -> str:
    """A line's end counts as a space, but in Chinese, which has none. A comma of either width is the same comma."""
    words = unicodedata.normalize("NFKC", text.replace(OCR_MARK, "")).split()
    return ("" if language == "Chinese" else " ").join(words)


def cpu_seconds() -> float:
    """Of this process, and of its children, running or ended."""
    own = psutil.Process()
    return sum(own.cpu_times()[:4]) + sum(sum(child.cpu_times()[:2]) for child in own.children())


def read(app: Inglenook, path: Path, task: Task) -> tuple[str, ...]:
    return app.scans.whole_document(path, path.name, reading.read(path, Task()), task).pages


def accuracy(app: Inglenook, folder: Path, only: str | None) -> None:
    row("Scan", "Language", "Characters", "Wrong", "CPU seconds", "Seconds")
    row(*["---"] * 6)
    for seed, (layout, language) in enumerate((layout, language) for layout in LAYOUTS for language in SENTENCES):
        if only not in (None, language):
            continue
        columns, degrees = LAYOUTS[layout]
        page, truth = scanned(language, columns, degrees * (-1) ** seed, seed)
        page.save(path := folder / f"{layout} {language}.pdf", resolution=300, quality=75)
        began, began_cpu = time.monotonic(), cpu_seconds()
        (text,) = read(app, path, Task())
        cpu_s, seconds = cpu_seconds() - began_cpu, time.monotonic() - began
        path.with_suffix(".txt").write_text(text, "utf-8")
        truth = plain(truth, language)
        wrong = edit_distance(plain(text, language), truth) / len(truth)
        row(layout, language, f"{len(truth):,}", f"{wrong:.2%}", f"{cpu_s:.1f}", f"{seconds:.1f}")


def memory(app: Inglenook, folder: Path) -> None:
    """Each page has four lines of its own, so that a hundred are read in minutes."""
    path = folder / "long.pdf"
    for seed in range(100):
        scanned("English", 1, 0, seed, most_lines=4)[0].reduce(2).save(path, resolution=150, append=seed > 0)
    row("Pages read", "This process", "The OCR child", "The child's peak")
    row(*["---"] * 4)

    def report(pages: float) -> None:
        own = psutil.Process()
        child = max(own.children(), key=lambda child: child.memory_info().rss)
        peak_kib = int(Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        sizes = own.memory_info().rss, child.memory_info().rss, peak_kib * 1024
        row(f"{pages:.0f}", *(f"{size >> 20} MiB" for size in sizes))

    pages = read(app, path, Task(lambda progress: report(progress.done) if progress.done in (10, 50) else None))
    report(sum(OCR_MARK in page for page in pages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="accuracy, memory")
    parser.add_argument("--language", choices=SENTENCES, help="Measure accuracy in this one alone.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Leave the scans and their texts there.")
    options = parser.parse_args()
    parts = {"accuracy": partial(accuracy, only=options.language), "memory": memory}
    with scratch() as folder, closing(open_app(folder / "home")) as app:
        for name in options.parts or parts:
            parts[name](app, options.keep or folder)


if __name__ == "__main__":
    main()
