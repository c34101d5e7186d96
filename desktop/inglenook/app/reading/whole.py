"""Reading all of some files: as they are if they fit, and otherwise in parts, with notes on each."""

import re
from collections.abc import Sequence

import msgspec

from inglenook.app.prompt.documents import passage_file, reading_budget
from inglenook.app.prompt.readings import notes_text
from inglenook.app.reading.files import ChatFile
from inglenook.app.reading.inquiry import Inquiry, Step
from inglenook.app.reading.parts import FilesPart, part_tokens, parts_of_pages
from inglenook.app.reading.routing import language_wanted
from inglenook.app.runtime.side_requests import side_request
from inglenook.base.i18n import Message, tr, tr_plural
from inglenook.conversation.parts import FilePart, Passage
from inglenook.conversation.readings import Method, Note, Reading
from inglenook.inference.chat_model import ChatModel

_SUMMARISE = "You take brief notes on a part of a document."
_SUMMARY_TASK = (
    "In at most {words} words, name the subject of each section of this part, as its heading or its opening does, "
    "and give its main point."
)
_ONE_PARAGRAPH = r"start: /[^\n*#][^\n]*/"  # in a list, a small model copies details until it is cut off
_COLLECT = "You take notes on a part of a document, for this request:\n{question}"
_NOTHING = "NOTHING"
_COLLECT_TASK = f"List every item in this part that the request asks for, briefly. If it has none, write {_NOTHING}."
_NOTES_TOKENS = 3000  # the most that a summary is written from
_NOTE_TOKENS = range(70, 300)
_TOKENS_PER_WORD = 2.5  # with room for a model that overruns
_MOST_PASSAGES = 60
_WHOLE_SENTENCES = re.compile(r".+(?:[.!?](?=\s)|[。！？\n])", re.DOTALL)


def _stage(number: int, count: int) -> Message:
    return tr("Reading part {number} of {count}", number=number, count=count)


def _merging_stage(number: int, count: int) -> Message:
    return tr("Condensing the notes, part {number} of {count}", number=number, count=count)


def _summary_steps(parts: Sequence[FilesPart], room: int) -> list[Step]:
    """The notes share the room, so that they need no second round unless they are very many.

    They take only two thirds of it, since a small model's summary comes out as long as its notes.
    """
    tokens = min(
        max(room * 2 // 3 // len(parts) - 15, _NOTE_TOKENS.start),
        _NOTE_TOKENS.stop,
        max(one.tokens for one in parts) // 3,
    )
    task = _SUMMARY_TASK.format(words=round(tokens / _TOKENS_PER_WORD))
    return [
        Step(part.title, side_request(_SUMMARISE, [part.text + task], tokens, grammar=_ONE_PARAGRAPH), tokens * 2 // 3)
        for part in parts
    ]


def _collect_steps(parts: Sequence[FilesPart], question: str) -> list[Step]:
    instructions = _COLLECT.format(question=question)
    return [
        Step(one.title, side_request(instructions, [one.text + _COLLECT_TASK], one.tokens // 3 + 50), one.tokens // 30)
        for one in parts
    ]


def without_cut_sentence(note: Note) -> Note:
    """A note that was cut off may end in half a figure."""
    whole = _WHOLE_SENTENCES.match(note.text) if note.is_cut else None
    return msgspec.structs.replace(note, text=whole[0].strip()) if whole else note


def _grouped(notes: Sequence[Note], model: ChatModel) -> list[FilesPart]:
    groups: list[list[Note]] = [[]]
    for note in notes:
        if len(groups[-1]) > 1 and model.count(notes_text([*groups[-1], note])) > part_tokens(model):
            groups.append([])
        groups[-1].append(note)

    texts = (FilePart("notes", notes_text(group)).prompt_text for group in groups)
    return [FilesPart("", text, model.count(text)) for text in texts]


def _condensed(inquiry: Inquiry, notes: list[Note], room: int) -> list[Note]:
    while True:
        notes = list(map(without_cut_sentence, notes))
        with inquiry.model.open() as model:
            if len(notes) < 2 or model.count(notes_text(notes)) <= room:
                return notes
            parts = _grouped(notes, model)
        notes = inquiry.take_notes("summary", _summary_steps(parts, room), _merging_stage)


def _tokens_if_they_fit(pages: Sequence[Passage], model: ChatModel) -> int | None:
    room = reading_budget(model)
    if len(pages) > _MOST_PASSAGES or sum(len(page.text) for page in pages) > 10 * room:
        return None
    tokens = sum(model.count(passage_file(number, page).prompt_text) for number, page in enumerate(pages, 1))
    return tokens if tokens <= room else None


def read_whole(inquiry: Inquiry, method: Method, files: Sequence[ChatFile]) -> tuple[Reading, list[Passage]]:
    """Return the passages too, if the files go to the model as they are."""
    names = tuple(file.name for file in files)
    pages = [page for file in files for page in file.pages()]
    with inquiry.model.open() as model:
        tokens = _tokens_if_they_fit(pages, model)
        parts = parts_of_pages(pages, model) if tokens is None else []
        room = min(_NOTES_TOKENS, reading_budget(model) - 50)
    if tokens is not None:
        inquiry.ask_for_patience(names, [], tokens)
        return Reading(method, files=names, passages=len(pages)), pages
    steps = _summary_steps(parts, room) if method == "summary" else _collect_steps(parts, inquiry.question)
    inquiry.ask_for_patience(names, steps, min(room, 100 * len(parts)))
    notes = inquiry.take_notes(method, steps, _stage)
    gaps = []
    if method == "summary":
        notes = _condensed(inquiry, notes, room)
    else:
        notes = [without_cut_sentence(note) for note in notes if note.text.strip(" .*").upper() != _NOTHING]
        if cut := sum(note.is_cut for note in notes):
            gaps.append(
                tr_plural(
                    "{count} part has more to list than its note could hold.",
                    "{count} parts have more to list than their notes could hold.",
                    cut,
                )
            )
    language = language_wanted(inquiry.model, inquiry.question) if inquiry.question else ""
    return Reading(method, files=names, notes=tuple(notes), parts=len(parts), language=language, gaps=tuple(gaps)), []
