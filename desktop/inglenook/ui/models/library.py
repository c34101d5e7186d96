"""Every model on this computer."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from inglenook.app.estimate.estimator import Estimator
from inglenook.app.library.catalogue import Catalogue
from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.models.library import LocalModel
from inglenook.models.titles import matches
from inglenook.planner.plans import Plan
from inglenook.planner.words import fit_text, fit_tone
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.folders import FolderActions
from inglenook.ui.models.inspector import Inspector, origin_text
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.widgets.controls import Elided, after_a_pause, button, column, frame, grow, line_edit, row, show_menu
from inglenook.ui.widgets.rows import Row, RowList

_USES = {"embedding": tr("For searching documents"), "speech": tr("For dictation"), "voice": tr("For reading aloud")}
_NOTHING = tr("No models yet. Get one under Discover, or drop a .gguf file on this window.")


class Library(QWidget):
    def __init__(
        self,
        library: LibraryState,
        runtime: RuntimeState,
        catalogue: Catalogue,
        estimator: Estimator,
        inspector: Inspector,
        folders: FolderActions,
        jobs: Jobs,
    ) -> None:
        super().__init__()
        self._library = library
        self._runtime = runtime
        self._catalogue = catalogue
        self._jobs = jobs
        self._estimator = estimator
        self._fits: dict[str, Plan] = {}  # rough ones, by path
        self._exact: dict[LocalModel, Plan | None] = {}  # of those that were looked at since the page was opened
        self._estimating = after_a_pause(self, 300, self._estimate)
        self.filter = line_edit(tr("Filter models"))
        self.list = RowList(tr("Models"), roomy=True)
        self.inspector = inspector
        self._total = Elided(role="small")
        add = button(
            tr("Folders"), lambda: show_menu(add, add.rect().bottomLeft(), folders.entries(self)), "", "folder-open"
        )
        left = column(
            row(grow(self.filter), add, pad=(10, 0, 10, 0)),
            grow(self.list),
            row(self._total, pad=(10, 0, 0, 0)),
            pad=(14, 16, 10, 10),
        )
        self.setLayout(row(grow(frame(left), 5), grow(self.inspector, 4), gap=0))
        self.setFocusProxy(self.list)
        self.filter.textChanged.connect(self._show)
        self.list.moved_to.connect(self._inspect)
        library.changed.connect(self._judge)
        library.capabilities_changed.connect(self._show)
        runtime.changed.connect(self._show)

    def showEvent(self, _: QShowEvent) -> None:
        self._exact.clear()
        self._library.rescan()
        self._judge()

    def _judge(self) -> None:
        def take(fits: dict[str, Plan]) -> None:
            self._fits = fits
            self._show()

        self._show()
        if self.isVisible() and self._library.models:
            self._jobs.run(self, partial(self._catalogue.rough_fits, self._library.models), take, replaces="fits")
            self._library.find_capabilities()

    def _is_loaded(self, model: LocalModel) -> bool:
        return any(instance.model.path == model.path for instance in self._runtime.instances)

    def _plan(self, model: LocalModel) -> Plan | None:
        if instance := self._runtime.instance_named(model.name):
            return instance.plan
        return self._exact.get(model) or self._fits.get(model.path)

    def _estimate(self) -> None:
        """An exact plan takes a dry load, so only the model that the user has stopped at gets one."""
        model = self.inspector.model
        if not model or not model.can_chat or model in self._exact or self._is_loaded(model) or not self.isVisible():
            return

        def work(task: Task) -> Plan:
            return self._estimator.local(model, task).plan(self._estimator.constraints(model.name))

        def take(plan: Plan | None) -> None:
            self._exact[model] = plan
            self._show()

        # The rough plan stays after a failure, whose cause a load will tell.
        self._jobs.run(self, work, take, failed=lambda _: take(None), replaces="estimate")

    def _verdict(self, model: LocalModel) -> tuple[str, str]:
        """Return how a model fits, and the colour for that."""
        if model.needs_ollama:
            return tr("Only in Ollama"), "muted"
        if model.problem:
            return tr("Missing") if model.missing else tr("Cannot be used"), "bad"
        if plan := self._plan(model):
            return fit_text(plan), fit_tone(plan)
        return _USES.get(model.role, ""), "muted"

    def _row(self, model: LocalModel) -> Row:
        detail = dotted(size_text(model.size_bytes), origin_text(model), tr("loaded") if self._is_loaded(model) else "")
        return Row(model.path, model.title, detail, *self._verdict(model))

    def _show(self) -> None:
        models = self._library.models or []
        shown = [one for one in models if matches(self.filter.text(), one.name, one.title, one.source)]
        shown.sort(key=lambda one: (not one.can_chat, one.title.lower()))
        nothing = tr("No model matches.") if models else _NOTHING
        if self._library.models is None:
            nothing = tr("Looking for models…")
        self.list.show_rows([self._row(one) for one in shown], nothing)
        size = size_text(sum(one.size_bytes for one in models))
        self._total.setText(tr_plural("{count} model, {size}", "{count} models, {size}", len(models), size=size))
        if self.list.key is None and shown:
            self.list.select(self.list.rows[0].key)
        self._inspect(self.list.key)

    def _inspect(self, path: str | None) -> None:
        model = next((one for one in self._library.models or () if one.path == path), None)
        if model:
            self.inspector.show_model(model, self._plan(model), is_loaded=self._is_loaded(model))
            self._estimating.start()
        else:
            self.inspector.show_model(None)
