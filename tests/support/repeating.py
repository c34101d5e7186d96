"""Seeded texts that repeat themselves for a good reason, each with the question that it answers."""

import random

VOCABULARY = """lamp sea ship night storm light stair wind rock river field moon bell road rain fire home song morning
    harbour garden window letter winter mountain bridge"""
WORDS = VOCABULARY.split()


def _line(rng, least=4, most=9):
    return " ".join(rng.choices(WORDS, k=rng.randint(least, most))).capitalize()


def table(rng):
    cells = rng.choice([("Yes", "No"), ("✓", "–"), ("0", "0", "0", "1"), ("N/A",), ("",), tuple(map(str, range(99)))])
    width, is_named = rng.randint(2, 9), rng.random() < 0.7
    rows = [
        [f"{rng.choice(WORDS)} {at}" if is_named else "", *rng.choices(cells, k=width)]
        for at in range(rng.randint(8, 60))
    ]
    lines = ["| " + " | ".join(row) + " |" for row in (rng.sample(WORDS, width + 1), ["-" * 12] * (width + 1), *rows)]
    return "Make me a table for this.", "\n".join(lines)


def code(rng):
    size = rng.randint(8, 24)
    cases = (f"    case {at}:\n        total += step(value);\n        break;" for at in range(rng.randint(10, 80)))
    function = "\n".join(f"    {name} = load('{name}')\n    check({name})" for name in WORDS)
    body = rng.choice(
        [
            "\n".join(f"[{', '.join('0' * size)}]," for _ in range(size)),
            "\n".join(cases),
            '<li class="item"><a href="#">Link</a></li>\n' * size,
            f"def main():\n{function}\n```\n\nOr the same again:\n\n```\n" * 3,
            "    time.sleep(1)\n    led.toggle()\n" * size,
        ]
    )
    return "Show me the code.", f"Here it is:\n\n```\n{body}\n```\n"


def song(rng):
    chorus = "\n".join([_line(rng)] * rng.randint(1, 3) + [_line(rng) for _ in range(rng.randint(1, 4))])
    verses = ["\n".join(_line(rng) for _ in range(4)) for _ in range(rng.randint(3, 6))]
    gifts = [_line(rng) for _ in range(12)]
    stanzas = rng.choice(
        [
            [*(f"{verse}\n\n{chorus}" for verse in verses), *[chorus] * rng.randint(0, 3)],
            [f"On day {day} I was given\n" + "\n".join(gifts[day::-1]) for day in range(12)],
            [f"{left} {chorus}\nTake one down, and {left - 1} are left" for left in range(30, 0, -1)],
        ]
    )
    return "Write a song with a refrain.", "\n\n".join(stanzas)


def asked_for(rng):
    phrase = rng.choice([f"{_line(rng)}.", rng.choice(WORDS), "我不会再迟到了。", "Ich werde nicht schwatzen."])
    times, spelt = rng.choice([(20, "twenty"), (50, "fifty"), (60, "sixty"), (100, "100"), (300, "300")])
    question = rng.choice([f"Write “{phrase}” {spelt} times.", f"Wiederhole {times} Mal: {phrase}"])
    if times <= 50 and rng.random() < 0.3:
        question = f"Repeat your last sentence {times} times."
    lines = [f"{at}. {phrase}" for at in range(1, times + 1)] if rng.random() < 0.4 else [phrase] * times
    return question, rng.choice(["\n", " "]).join(lines)


KINDS = table, code, song, asked_for


def texts(count, seed):
    rng = random.Random(seed)
    return [KINDS[at % len(KINDS)](rng) for at in range(count)]


def first_alarm(repetition, text, step=4):
    """Feed a text as a model would. Return how much was written, and how much is to be kept; or None."""
    for at in range(0, len(text), step):
        if (kept := repetition.add(text[at : at + step])) is not None:
            return at + step, kept
    return None
