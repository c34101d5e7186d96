"""The settings, for the window's thread."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from inglenook.config.settings import Edit, ModelSettings, Settings, SettingsFile
from inglenook.ui.jobs import Jobs


class SettingsState(QObject):
    changed = Signal()
    look_changed = Signal()  # the colours or the size of text, once the window has applied them

    def __init__(self, file: SettingsFile, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._file = file
        self._jobs = jobs
        self._announced = file.current
        file.changed.subscribe(lambda _: jobs.post(self._announce))

    @property
    def current(self) -> Settings:
        return self._file.current

    def of_model(self, name: str) -> ModelSettings:
        return self._file.of_model(name)

    def prompt(self, model: str) -> str:
        """The default system prompt that was set for a model, or for all of them if `model` is empty."""
        return self.current.model_prompts.get(model, "") if model else self.current.system_prompt

    def set_prompt(self, model: str, text: str) -> None:
        def for_model(old: Settings) -> Settings:
            prompts = old.model_prompts | {model: text}
            return replace(old, model_prompts={name: prompt for name, prompt in prompts.items() if prompt})

        self._change(for_model if model else lambda old: replace(old, system_prompt=text))

    def set(self, **changes: Any) -> None:
        self._change(lambda old: replace(old, **changes))

    def _change(self, edit: Edit) -> None:
        """The change holds at once, even if the disk then refuses it."""
        self._file.stage(edit)
        self._announce()
        self._jobs.run(self, lambda _: self._file.flush(), lane="store")

    def _announce(self) -> None:
        if self._announced != self.current:
            self._announced = self.current
            self.changed.emit()
