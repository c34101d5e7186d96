"""The lines of the chat list: pinned chats, projects, the rest by date, and the archive."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Literal, NamedTuple

from inglenook.base.i18n import tr
from inglenook.base.units import month_text, number_text
from inglenook.chats.store import ChatMatch
from inglenook.chats.tree import ChatSummary, Project, title_text
from inglenook.ui.state.chat_index import Mark

ARCHIVE = "archive"  # in place of a project's uid
_DRAFT = tr("draft")

_SPANS = ((1, tr("Today")), (2, tr("Yesterday")), (8, tr("Previous 7 days")), (31, tr("Previous 30 days")))


class Line(NamedTuple):
    """A tuple, since thousands are made and compared at each change of the list."""

    kind: Literal["heading", "folder", "chat"]
    title: str
    chat_id: int = 0
    message_id: int | None = None  # where a search has found it
    folder: str = ""  # the uid of the project that it is, or lies in
    detail: str = ""  # a second line
    aside: str = ""
    is_open: bool = False
    wants_attention: bool = False

    @property
    def project_uid(self) -> str:
        return "" if self.folder == ARCHIVE else self.folder

    @property
    def key(self) -> tuple[object, ...]:
        return (self.chat_id, self.message_id) if self.kind == "chat" else (self.kind, self.folder)


def period_of(moment: float, today: date) -> str:
    try:
        return _period_of_day(date.fromtimestamp(moment), today)
    except (OverflowError, OSError, ValueError):  # an import may bring any number
        return tr("Undated")


@functools.lru_cache(maxsize=4096)
def _period_of_day(day: date, today: date) -> str:
    recent = next((title for days, title in _SPANS if (today - day).days < days), "")
    return recent or month_text(day, with_year=day.year != today.year)


def chat_lines(
    summaries: Sequence[ChatSummary],
    projects: Sequence[Project],
    *,
    open_folders: Collection[str],
    marks: Mapping[int, Mark],
    today: date,
) -> list[Line]:
    """`summaries` come pinned first, and then newest first."""

    def line(chat: ChatSummary, folder: str = "") -> Line:
        aside = marks.get(chat.id) or ("" if chat.messages else _DRAFT)
        wants_attention = chat.id in marks and aside is not Mark.ANSWERING
        return Line(
            "chat", title_text(chat.title), chat.id, folder=folder, aside=aside, wants_attention=wants_attention
        )

    def folder_lines(uid: str, title: str) -> list[Line]:
        is_open = uid in open_folders
        head = Line(
            "folder", title, folder=uid, aside=number_text(len(inside[uid])) if inside[uid] else "", is_open=is_open
        )
        if is_open:
            return [head, *(line(chat, uid) for chat in inside[uid])]
        marked = (line(chat) for chat in inside[uid] if chat.id in marks)
        if first := next((one for one in marked if one.wants_attention), None):
            head = head._replace(aside=first.aside, wants_attention=True)
        return [head]

    inside = defaultdict(list)
    for chat in summaries:
        inside[folder_of(chat)].append(chat)
    loose = inside[""]
    lines = []
    if pinned := [line(chat) for chat in loose if chat.pinned]:
        lines += [Line("heading", tr("Pinned")), *pinned]
    if projects:
        lines.append(Line("heading", tr("Projects")))
    for project in projects:
        lines += folder_lines(project.uid, project.name)
    dated = (chat for chat in loose if not chat.pinned)
    for period, chats in itertools.groupby(dated, lambda chat: period_of(chat.updated, today)):
        lines += [Line("heading", period), *map(line, chats)]
    if inside[ARCHIVE]:
        lines += folder_lines(ARCHIVE, tr("Archived"))
    return lines


def folder_of(chat: ChatSummary) -> str:
    """A pinned chat is listed on top, whatever its project."""
    if chat.archived:
        return ARCHIVE
    return "" if chat.pinned else chat.project_uid


def hit_lines(hits: Sequence[ChatMatch]) -> list[Line]:
    return [
        Line("chat", hit.title, hit.chat_id, hit.message_id, detail=hit.snippet or tr("In the title")) for hit in hits
    ]
