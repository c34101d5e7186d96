"""How one model is loaded. Each control moves the bars and the speed at once."""

import os
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from inglenook.app.estimate.estimator import Estimate, Estimator
from inglenook.app.estimate.longer_chats import longest_plan
from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import UserError, explain
from inglenook.base.i18n import joined, shown, tr, tr_context
from inglenook.config.settings import ModelSettings
from inglenook.models.library import LocalModel
from inglenook.planner import words
from inglenook.planner.plans import Plan
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.adapter_list import AdapterList
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.auto_slider import CONTEXT_TIP, AutoSlider, context_steps
from inglenook.ui.widgets.controls import (
    STRETCH,
    Choice,
    Elided,
    button,
    card,
    column,
    frame,
    grow,
    label,
    named,
    progress_text,
    row,
    scrolling,
    show_text,
)
from inglenook.ui.widgets.memory_bars import MemoryBars
from inglenook.ui.widgets.theme import PAD

_THREADS_TIP = tr("How many of the processor's cores to use. Auto leaves out those that other programs are busy with.")
_EXPERTS_TIP = tr(
    "Experts are parts that only some words need. Those of this many layers stay in RAM, to spare the GPU."
)
_HEIGHT = 530
_ROW_HEIGHT = 44
_HEIGHT_WITH_GPU = 660
_KV_TYPES = {
    None: tr("Auto"),
    "f16": tr("Exact (f16)"),
    "q8_0": tr("Half the size (q8_0)"),
    "q4_0": tr("A quarter of the size, less exact (q4_0)"),
}
_DETAILS = {"low": tr("Low: the quickest"), None: tr("Standard"), "high": tr("High: reads small print, but slower")}
_DETAIL_TIP = tr("More detail takes more time and more of the context. Only High enlarges a small picture.")


def _titled(title: str, tip: str, control: QWidget) -> QWidget:
    name = named(label(title), title, tip)
    name.setMinimumWidth(118)
    return frame(row(name, grow(named(control, title, tip)), gap=12))


class LoadPanel(QDialog):
    def __init__(
        self,
        model: LocalModel,
        estimator: Estimator,
        options: LoadOptions,
        library: LibraryState,
        runtime: RuntimeState,
        settings: SettingsState,
        jobs: Jobs,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(shown(tr("Load options")))
        self._model = model
        self._estimator = estimator
        self._options = options
        self._runtime = runtime
        self._jobs = jobs
        self._estimate: Estimate | None = None
        self.plan: Plan | None = None
        self.reason = label(wrap=True)
        self._depth_speed = label(role="small", wrap=True)
        self.bars = MemoryBars()
        self.context = AutoSlider(tr("Context"), CONTEXT_TIP, self._replan)
        self.layers = AutoSlider(
            tr("GPU layers"), tr("How much of the model runs on the GPU. More is faster."), self._replan
        )
        self.experts = AutoSlider(tr("Experts in RAM"), _EXPERTS_TIP, self._replan)
        self.threads = AutoSlider(tr("Threads"), _THREADS_TIP, self._replan)
        self.kv_type = Choice(tr("Chat memory"), _KV_TYPES, lambda _: self._replan())
        self.image_detail = Choice(tr("Image detail"), _DETAILS, lambda _: self._ask())
        smaller = (
            one
            for one in library.chat_models
            if one.architecture == model.architecture and one.size_bytes < model.size_bytes
        )
        by_default = tr("Its own drafter") if model.drafter else tr_context("draft model", "None")
        self.draft = Choice(
            tr("Draft model"),
            {None: by_default, **{one.name: one.title for one in smaller}},
            lambda _: self._ask(),
        )
        self._template = QPlainTextEdit(
            placeholderText=shown(tr("The model's own is used. Paste a Jinja template to replace it."))
        )
        self._template.setFont(theme.font(0.9, mono=True))
        self._template.setTabChangesFocus(True)
        self._template.setFixedHeight(96)
        self.adapters = AdapterList(self._ask)
        self._expert = frame(
            column(
                _titled(
                    tr("LoRA adapters"), tr("Small files that teach this model a style or a skill."), self.adapters
                ),
                _titled(
                    tr("Draft model"),
                    tr("A smaller model of the same family. It guesses the next words, which can speed this one up."),
                    self.draft,
                ),
                _titled(tr("Chat template"), tr("How a chat is written out for the model."), self._template),
            )
        )
        more = button(
            tr("Adapters, draft model and template"),
            lambda: self._expert.setVisible(self._expert.isHidden()),
            "quiet",
            "caret-down",
        )
        kv_row = _titled(
            tr("Chat memory"),
            tr("How the model stores the chat (its KV cache). A smaller form leaves room for longer chats."),
            self.kv_type,
        )
        detail_row = _titled(tr("Image detail"), _DETAIL_TIP, self.image_detail)
        sliders = self.context, self.layers, self.experts, self.threads
        self._controls = frame(column(*sliders, kv_row, detail_row, row(more, STRETCH), self._expert, gap=10))
        detail_row.setVisible(bool(model.projector))
        self.load = button(tr("Load"), self._load, "primary")
        self.load.setDefault(True)
        self._unload = button(tr("Unload"), self._unload_model)
        content = column(
            Elided(model.title, "heading"),
            self.reason,
            card(self.bars, self._depth_speed),
            self._controls,
            STRETCH,
            gap=12,
        )
        reset = button(tr("Reset"), lambda: self._show_settings(ModelSettings()))
        buttons = row(reset, STRETCH, button(tr("Close"), self.reject), self._unload, self.load, pad=(PAD, 0, PAD, PAD))
        self.setLayout(column(grow(scrolling(content, pad=PAD)), buttons))
        self.resize(700, min(_HEIGHT + (_ROW_HEIGHT if model.projector else 0), parent.window().height()))
        self._show_settings(settings.of_model(model.name))
        runtime.changed.connect(self._loaded)

    def _show_settings(self, stored: ModelSettings) -> None:
        self._stored = stored
        self.kv_type.select(stored.kv_type)
        self.draft.select(stored.draft)
        self.image_detail.select(None if stored.image_detail == "standard" else stored.image_detail)
        self._template.setPlainText(stored.template or "")
        self.adapters.show_adapters(stored.adapters)
        self._expert.setVisible(bool(stored.draft or stored.template or stored.adapters))
        self._estimate = None
        self._ask()

    def _loaded(self) -> None:
        if self._runtime.loading:
            self.load.setEnabled(False)
            show_text(self.reason, progress_text(self._runtime.loading[1]), "muted")
        else:
            self._ask()

    def _ask(self) -> None:
        for part in (self._controls, self.load):
            part.setEnabled(False)
        self._unload.hide()
        chosen = ModelSettings(
            draft=self.draft.value, adapters=dict(self.adapters.scales), image_detail=self.image_detail.value
        )
        self._jobs.run(
            self,
            lambda task: self._estimator.local(self._model, task, chosen),
            self._take,
            failed=lambda error: show_text(self.reason, explain(error), "bad"),
            progress=lambda progress: show_text(self.reason, progress_text(progress), "muted"),
            replaces="estimate",
        )

    def _take(self, estimate: Estimate) -> None:
        stored = self._chosen_settings() if self._estimate else self._stored
        weights = estimate.candidates[0].weights
        self._estimate = estimate
        given = self._options
        self.context.offer(context_steps(estimate.profile.trained_context), stored.context)
        self.layers.offer(range(weights.layers + 1), stored.gpu_layers)
        self.experts.offer(range(weights.expert_layers + 1), stored.cpu_expert_layers)
        self.threads.offer(range(1, (os.cpu_count() or 1) + 1), stored.threads)
        self.layers.setVisible(bool(estimate.machine.gpus))
        self.experts.setVisible(bool(estimate.machine.gpus and weights.expert_layers))
        if estimate.machine.gpus:
            self.resize(self.width(), max(self.height(), min(_HEIGHT_WITH_GPU, self.screen().availableSize().height())))
        self._controls.setEnabled(True)
        for control, value in (
            (self.context, given.context),
            (self.layers, given.gpu_layers),
            (self.experts, given.cpu_expert_layers),
            (self.kv_type, given.kv_type),
            (self.threads, given.threads),
            (self.image_detail, given.image_detail),
        ):
            control.setEnabled(value is None)  # the command line outranks this panel
        self._replan()
        self.load.setFocus()

    def _chosen_settings(self) -> ModelSettings:
        template = self._template.toPlainText()
        constraints = ModelSettings(
            self.context.fixed_value, self.kv_type.value, self.layers.fixed_value, self.experts.fixed_value
        )
        return replace(
            constraints,
            template=template if template.strip() else None,
            draft=self.draft.value,
            threads=self.threads.fixed_value,
            image_detail=self.image_detail.value,
            adapters=dict(self.adapters.scales),
        )

    def _replan(self) -> None:
        if not (estimate := self._estimate):
            return
        constraints = self._estimator.constraints_with(self._chosen_settings())
        try:
            self.plan = plan = estimate.plan(constraints)
        except UserError as error:
            show_text(self.reason, str(error), "bad")
            self.load.setEnabled(False)
            return
        instance = self._runtime.instance_named(self._model.name)
        if (
            instance
            and instance.estimate.adapters == estimate.adapters
            and instance.plan.projector == plan.projector
            and instance.plan.drafter == plan.drafter
            and replace(instance.plan.params, mapped=False) == plan.params
        ):
            self.bars.show_plan(instance.plan, instance.measured)
        else:
            self.bars.show_plan(plan)
        show_text(
            self.reason,
            joined(" ", (estimate.reason(plan, constraints), *estimate.notices)),
            "" if plan.fits else "bad",
        )
        longest = longest_plan(estimate, plan, constraints)
        growth = words.longest_chat_text(longest) if longest.params.context > plan.params.context else ""
        self._depth_speed.setText(joined(" ", (words.depth_speed_text(plan), growth)))
        params = plan.params
        for control, value in (
            (self.context, params.context),
            (self.layers, params.gpu_layers),
            (self.experts, params.cpu_expert_layers),
            (self.threads, params.threads),
        ):
            if control.fixed_value is None:
                control.show_value(value)
        action = tr("Load again") if instance else tr("Load")
        self.load.setText(action if plan.fits else tr("Load anyway"))
        self.load.setEnabled(True)
        self._unload.setVisible(bool(instance))

    def _load(self) -> None:
        assert self.plan
        self._runtime.load(self._model, self._chosen_settings(), anyway=not self.plan.fits)

    def _unload_model(self) -> None:
        self._runtime.unload(self._model)
        self.accept()
