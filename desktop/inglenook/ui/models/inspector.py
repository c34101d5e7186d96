"""One model of the library: how it runs here, and what can be done with it."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame, QGridLayout

from inglenook.app.library.pull import Puller
from inglenook.app.runtime.speech_loader import ram_bytes_of
from inglenook.base.i18n import dotted, joined, tr
from inglenook.base.tasks import Task
from inglenook.base.units import ago_text, size_text
from inglenook.models.library import ADDED, LocalModel
from inglenook.models.names import parse_reference
from inglenook.models.peer_folders import ollama_address
from inglenook.models.repo_contents import USUAL_QUANTS
from inglenook.planner import words
from inglenook.planner.model.quality import grade
from inglenook.planner.plans import Plan
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.badges import Badges, parameters_text
from inglenook.ui.models.file_details import FileDetails
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    Entries,
    button,
    card,
    column,
    copy,
    empty,
    grow,
    label,
    menu_button,
    named,
    row,
    scrolling,
    show_text,
    styled,
)
from inglenook.ui.widgets.dialogs import confirm
from inglenook.ui.widgets.memory_bars import MemoryStrip
from inglenook.ui.widgets.theme import PAD


def origin_text(model: LocalModel) -> str:
    if model.is_own:
        reference = parse_reference(model.name)
        publisher = reference.repo.partition("/")[0] if reference else "local"
        return tr("Made here") if publisher == "local" else tr("From {source}", source=publisher)
    return tr("From your folder") if model.source == ADDED else tr("From {source}", source=model.source)


def _use_text(model: LocalModel) -> str:
    if model.role == "embedding":
        return tr("It searches documents (an embedding model), and cannot chat.")
    size = size_text(ram_bytes_of(model))
    if model.role == "voice":
        return tr("It reads English aloud, and takes up to {size} of RAM while it is loaded.", size=size)
    return tr("It turns speech into text, and takes up to {size} of RAM while it is loaded.", size=size)


class Inspector(QFrame):
    def __init__(
        self, library: LibraryState, puller: Puller, jobs: Jobs, notifier: Notifier, navigator: Navigator
    ) -> None:
        super().__init__()
        self._library = library
        self._puller = puller
        self._jobs = jobs
        self._notifier = notifier
        self.model: LocalModel | None = None
        self.facts: dict[str, str] = {}
        self._title = label(role="heading", wrap=True)
        self._origin = Elided(role="small")
        self.problem = label(role="bad", wrap=True)
        self.chat = button(
            tr("Chat"), lambda: navigator.chat_wanted.emit(self.model.name) if self.model else None, "primary"
        )
        self._options = button(tr("Load options"), lambda: navigator.load_options_wanted.emit(self.model))
        self.badges = Badges()
        self.find_equivalent = button(
            tr("Find on Hugging Face"),
            lambda: navigator.search_wanted.emit(self.model and self.model.hub_query),
            "primary",
        )
        self.use_ollama = button(tr("Connect to Ollama"), lambda: navigator.connection_wanted.emit(ollama_address()))
        self.speed = Elided()
        self._figures = Elided(role="small")
        self._memory = MemoryStrip()
        self._running = card(self.speed, self._figures, 2, self._memory, gap=3)
        self._facts = QGridLayout()
        self._facts.setHorizontalSpacing(16)
        self._facts.setColumnStretch(1, 1)
        self.details = FileDetails(jobs)
        self._fold = button(tr("Technical details"), self._toggle_details, "quiet", "caret-right")
        more = menu_button(tr("More actions"), self.entries)
        actions = row(self.chat, self._options, self.find_equivalent, self.use_ollama, STRETCH)
        about = row(grow(column(self._title, self._origin, gap=2)), more), self.badges, self.problem, actions
        folded = row(self._fold, STRETCH), grow(self.details, 100)
        content = column(*about, self._running, self._facts, *folded, STRETCH, gap=12)
        styled(self, "drawer").setLayout(column(scrolling(content, pad=PAD)))
        self.details.hide()
        self.hide()
        library.capabilities_changed.connect(self._show_badges)

    def _toggle_details(self) -> None:
        self.details.setVisible(self.details.isHidden())
        theme.set_icon(self._fold, "caret-right" if self.details.isHidden() else "caret-down")
        self._read_details()

    def _read_details(self) -> None:
        if self.model and not self.details.isHidden():
            self.details.show_file(self.model.path)

    def _show_badges(self) -> None:
        found = self._library.capabilities(self.model)
        self.badges.show_abilities(found.names if found else None)
        self.badges.setVisible(bool(found))

    def show_model(self, model: LocalModel | None, plan: Plan | None = None, *, is_loaded: bool = False) -> None:
        self.model = model
        self.setVisible(bool(model))
        if not model:
            return
        self._title.setText(model.title)
        self._origin.setText(dotted(origin_text(model), tr("loaded") if is_loaded else ""))
        if model.role != "chat" and not model.problem:
            show_text(self.problem, _use_text(model), "muted")
        else:
            show_text(self.problem, model.problem, "muted" if model.needs_ollama else "bad")
        self._show_badges()
        for part in (self.chat, self._options):
            part.setVisible(model.can_chat)
        for part in (self.find_equivalent, self.use_ollama):
            part.setVisible(model.needs_ollama)
        self._running.setVisible(bool(plan))
        if plan:
            speed = words.pace_heading(plan.speed)
            show_text(self.speed, speed if plan.fits else words.fit_text(plan), words.fit_tone(plan))
            self._figures.setText(
                words.fit_text(plan) if plan.fits else tr("Close other programs, or get a smaller file")
            )
            self._memory.show_plan(plan)
        self._show_facts(model, plan)
        self._read_details()

    def _show_facts(self, model: LocalModel, plan: Plan | None) -> None:
        used = self._library.last_used(model)
        context = model.trained_context if model.can_chat else 0
        parameters = parameters_text(model.parameters) if model.parameters and model.role != "voice" else ""
        facts: dict[str, str] = {
            tr("Size"): joined(", ", (size_text(model.size_bytes), parameters)),
            tr("Quality"): tr("{quality} ({quant})", quality=grade(plan.candidate.loss), quant=model.quant)
            if plan
            else "",
            tr("Longest chat"): words.context_in_words(context) if context else "",
            tr("Last used"): ago_text(used) if used else tr("Never"),
            tr("Full name"): model.name,
            tr("File"): model.path,
        }
        if facts == self.facts:
            return
        self.facts = facts
        empty(self._facts)
        for at, (name, text) in enumerate((name, text) for name, text in facts.items() if text):
            value = named(Elided(text), tr("{name}: {value}", name=name, value=text), text)
            self._facts.addWidget(label(name, "muted"), at, 0, Qt.AlignmentFlag.AlignTop)
            self._facts.addWidget(value, at, 1)

    def entries(self) -> Entries:
        model = self.model
        assert model

        def shrink(quant: str, task: Task) -> str:
            return tr("{model} is ready.", model=self._puller.shrink(model, quant, task).title)

        smaller = [
            (quant, partial(self._notifier.run_with_progress, self._jobs, partial(shrink, quant)))
            for quant in USUAL_QUANTS[1:]
            if model.can_shrink
        ]
        removal = tr("Delete…") if model.is_own and not model.missing else tr("Remove from the list")
        return [
            (tr("Show its folder"), lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(Path(model.path).parent))),
            (tr("Copy its full name"), partial(copy, model.name)),
            (tr("Make a smaller copy"), smaller),
            (removal, partial(self._remove, model) if self._library.can_remove(model) else []),
        ]

    def _remove(self, model: LocalModel) -> None:
        remove = partial(self._library.remove, model)
        if model.is_own and not model.missing:
            confirm(
                self,
                tr(
                    "Delete {model} from this computer? That frees {size}. Its chats stay.",
                    model=model.title,
                    size=size_text(model.size_bytes),
                ),
                tr("Delete"),
                remove,
            )
        else:
            remove()
