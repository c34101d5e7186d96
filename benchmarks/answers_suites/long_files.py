"""Summaries of a file that is three times the context, and questions about one page."""

import random
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from answers_suites.case import Answer, Case, Score, words
from answers_suites.prose import SUBJECTS, register, section, write_register
from support.documents import write_pdf

_CONTEXT = 2048
_SECTIONS = 10
_SENTENCES = 34  # of a section, which makes the file about 6,300 tokens
_SUMMARIES = (
    ("Summarise this", "Worum geht es in dieser Datei?", "Fais-moi un résumé de ce document."),
    ("Give me an overview of this report.", "Fasse das Dokument bitte zusammen.", "¿Puedes resumir este informe?"),
    ("I need a summary of this", "Kannst du den Text kurz zusammenfassen?", "Hazme un resumen del documento."),
)
_PAGES = (
    ("What is on page {}?", "Was steht auf Seite {}?", "summarise p. {}", "Que dit la page {} ?"),
    (
        "What does page {} say?",
        "Tell me about page {}.",
        "Which boat is described on p. {}?",
        "Worum geht es auf Seite {}?",
        "¿Qué hay en la página {}?",
        "De quoi parle la page {} ?",
        "Cosa c'è a pagina {}?",
        "Explain page {} in simple words",
        "O que diz a página {}?",
        "Give me the gist of page {}",
    ),
)


def _subjects_named(patterns: list[str], answers: Sequence[Answer]) -> Score:
    return {"subjects": (sum(bool(re.search(one, words(answers[0]["text"]))) for one in patterns), len(patterns))}


def _write_report(sections: list[str], folder: Path) -> Path:
    path: Path = write_pdf(folder / "report.pdf", *sections)
    return path


def summaries(number: int) -> list[Case]:
    rng = random.Random(f"summaries {number}")
    found = []
    for at, question in enumerate(_SUMMARIES[number]):
        subjects = rng.sample(SUBJECTS, _SECTIONS)
        sections = [section(place, *subject[:2], rng, _SENTENCES) for place, subject in enumerate(subjects, 1)]
        score = partial(_subjects_named, [subject[2] for subject in subjects])
        expected = ", ".join(subject[0] for subject in subjects)
        found.append(Case(str(at), (question,), partial(_write_report, sections), score, expected, 0, _CONTEXT))
    return found


def _names_first(name: str, names: list[str], answers: Sequence[Answer]) -> Score:
    """A page also names its boat's neighbours, so the reply is right if the first boat that it names is the page's."""
    first = re.search("|".join(names), answers[0]["text"], re.IGNORECASE)
    return {"pages": (int(bool(first and first[0].lower() == name.lower())), 1)}


def pages(number: int) -> list[Case]:
    rng = random.Random(number)
    boats = register(rng, filler_sentences=8)
    found = []
    for at, wording in enumerate(_PAGES[bool(number)]):
        page = rng.randrange(2, len(boats))
        name = boats[page - 1].name
        score = partial(_names_first, name, [boat.name for boat in boats])
        found.append(Case(str(at), (wording.format(page),), partial(write_register, boats), score, name, 80))
    return found
