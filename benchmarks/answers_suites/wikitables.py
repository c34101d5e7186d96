"""Questions of WikiTableQuestions (Pasupat and Liang, 2015; CC BY-SA 4.0) about its tables of over 150 rows.

The folder has `questions.csv`, with the columns id, question, table and answer, and the tables as CSV files.
"""

import csv
import random
import shutil
from pathlib import Path

from answers_suites.case import Case, one_answer

_IN_A_SET = 40


def cases(folder: Path, number: int) -> list[Case]:
    with (folder / "questions.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    chosen = rows[(number - 1) * _IN_A_SET : number * _IN_A_SET] if number else rows[2 * _IN_A_SET :]
    return [
        Case(
            row["id"],
            (row["question"],),
            lambda into, table=row["table"]: Path(shutil.copy(folder / table, into / "table.csv")),
            one_answer(*row["answer"].split("|")),
            row["answer"],
        )
        for row in chosen
    ]
