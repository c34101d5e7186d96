"""One collection: its folders, how far it is indexed, and what was skipped."""

import time
from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QFrame

from inglenook.app.documents.embeddings import makes_vectors
from inglenook.app.documents.indexer import IndexState
from inglenook.base.i18n import dotted, joined, tr, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.tasks import Progress
from inglenook.base.units import duration_text, number_text
from inglenook.ui.documents.state import DocumentsState
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Action,
    Bar,
    Choice,
    Elided,
    Entries,
    button,
    column,
    empty,
    frame,
    grow,
    icon_button,
    label,
    menu_button,
    named,
    row,
    show_text,
    styled,
)
from inglenook.ui.widgets.dialogs import pick_folder, show_long_text
from inglenook.ui.widgets.theme import PAD

_STEADY_S = 3  # of progress, before its rate is worth a forecast


def summary_of(state: IndexState) -> str:
    if not state.contents:
        return tr("Looking through the folder…")
    return dotted(
        tr_plural("{count} file", "{count} files", state.contents.files),
        tr_plural("{count} passage", "{count} passages", state.contents.passages),
        tr("paused") if state.is_paused else "",
    )


class CollectionCard(QFrame):
    def __init__(self, name: str, documents: DocumentsState, library: LibraryState, ask_about: Action) -> None:
        super().__init__()
        self._name = name
        self._documents = documents
        self._library = library
        self._shown_folders: tuple[str, ...] | None = None
        self._shown_models: Mapping[str, str] = {}
        self._stage_began: tuple[float, Progress] | None = None
        self._summary = label(role="muted")
        self._folders = column(gap=2)
        self._bar = Bar(tr("Indexing of {name}", name=name))
        self._stage = Elided(role="small")
        self._pause = button(tr("Pause"), lambda: documents.set_paused(name, not documents.state_of(name).is_paused))
        self._going = frame(row(grow(column(self._bar, self._stage, gap=3)), self._pause, gap=12))
        self._problem = label(role="bad", wrap=True)
        self._remarks = button("", self._show_remarks, "quiet", "info")
        self._model = Choice(tr("How {name} is searched", name=name), {}, partial(documents.set_embedding_model, name))
        ask = named(button(tr("Ask about it"), ask_about), tr("Ask about {name}", name=name))
        titles = column(Elided(name, "heading"), self._summary, gap=2)
        head = row(grow(titles), ask, menu_button(tr("More for {name}", name=name), self._entries))
        foot = row(label(tr("Search by")), self._model, STRETCH, self._remarks)
        styled(self, "card").setLayout(column(head, self._folders, self._going, self._problem, foot, gap=10, pad=PAD))

    def _entries(self) -> Entries:
        name = self._name
        documents = self._documents
        return [
            (
                tr("Add another folder…"),
                partial(pick_folder, self, tr("Add a folder"), partial(documents.add_folder, name)),
            ),
            (tr("Index it again"), partial(documents.rebuild, name)),
            (tr("Remove the collection"), partial(documents.remove, name)),
        ]

    def refresh(self) -> None:
        if not (collection := self._documents.collections.get(self._name)):
            return
        state = self._documents.state_of(self._name)
        self._summary.setText(summary_of(state))
        self._show_folders(collection.folders)
        self._show_models(collection.embedding_model or "")
        self._going.setVisible(bool(state.progress) or state.is_paused)
        self._pause.setText(tr("Resume") if state.is_paused else tr("Pause"))
        if state.progress:
            self._bar.show_fraction(state.progress.fraction)
        self._stage.setText(
            self._stage_text(state.progress) if state.progress else tr("Changes are not being followed")
        )
        show_text(self._problem, joined(" ", (state.unplugged, state.problem)))
        skipped, partly = (len(state.contents.skipped), len(state.contents.partly_read)) if state.contents else (0, 0)
        counts = (
            tr_plural("{count} skipped", "{count} skipped", skipped) if skipped else "",
            tr_plural("{count} read in part", "{count} read in part", partly) if partly else "",
        )
        self._remarks.setText(joined(", ", counts))
        self._remarks.setVisible(bool(skipped or partly))

    def _stage_text(self, progress: Progress) -> str:
        began, first = self._stage_began or (time.monotonic(), progress)
        if first.stage != progress.stage or progress.done < first.done:
            began, first = time.monotonic(), progress
        self._stage_began = began, first
        if progress.total <= 1:
            return tr("{stage}…", stage=progress.stage)
        text = tr(
            "{stage}: {done} of {total}",
            stage=progress.stage,
            done=number_text(progress.done),
            total=number_text(progress.total),
        )
        spent_s = time.monotonic() - began
        if spent_s < _STEADY_S or progress.done == first.done:
            return text
        left_s = spent_s * (progress.total - progress.done) / (progress.done - first.done)
        return dotted(text, tr("{duration} left", duration=duration_text(max(1, left_s))))

    def _show_folders(self, folders: tuple[str, ...]) -> None:
        if folders == self._shown_folders:
            return
        self._shown_folders = folders
        empty(self._folders)
        for folder in folders:
            remove = partial(self._documents.remove_folder, self._name, folder)
            buttons = [icon_button("x", tr("Take {folder} out", folder=folder), remove, 12)] if len(folders) > 1 else []
            self._folders.addLayout(row(grow(named(Elided(folder, "small"), tr("Folder"), folder)), *buttons))

    def _show_models(self, chosen: str) -> None:
        titles = {model.name: model.title for model in self._library.models or () if makes_vectors(model)}
        if chosen:
            titles.setdefault(chosen, chosen)
        options = {"": tr("Words alone")} | {
            name: tr("Words and meaning, with {model}", model=title) for name, title in titles.items()
        }
        if options != self._shown_models:
            self._shown_models = options
            self._model.offer(options)
        if not self._model.view().isVisible():
            self._model.select(chosen)

    def _show_remarks(self) -> None:
        if not (contents := self._documents.state_of(self._name).contents):
            return
        sections = (
            joined("\n\n", (title, *(joined("\n    ", (remark.path, tr_stored(remark.reason))) for remark in remarks)))
            for title, remarks in ((tr("SKIPPED"), contents.skipped), (tr("READ IN PART"), contents.partly_read))
            if remarks
        )
        show_long_text(self, tr("What {name} leaves out", name=self._name), joined("\n\n\n", sections))
