"""What only the engine can say about a model in the library: what its template does, and whether it loads at all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from pathlib import Path

from inglenook.app.load_options import LoadOptions
from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.json_files import Cache, fingerprint
from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.config.settings import SettingsFile
from inglenook.engine.llama import native
from inglenook.engine.probe import dry_load
from inglenook.engine.prompt import sandbox
from inglenook.engine.prompt.template import capabilities_of
from inglenook.engine.prompt.template_set import TEMPLATE_KEY, TOOL_TEMPLATE_KEY
from inglenook.gguf_format.header import BadModelFile, UnknownTensorType, read_header
from inglenook.inference.capabilities import Capabilities
from inglenook.models.library import LocalModel
from inglenook.models.sources import OLLAMA
from inglenook.planner.params import LoadParams

_DRY_LOAD_TOKENS = 256


class _Obstacle(Enum):
    """What keeps us from running a file of Ollama's."""

    NONE = "none"
    OWN_LAYOUT = "layout"
    NO_TEMPLATE = "template"


class ModelInspector:
    """Its answers are kept on disk, so that a file is looked into once. Any thread but the window's may ask."""

    def __init__(self, cache_folder: Path, settings: SettingsFile, options: LoadOptions) -> None:
        self._cache = Cache(cache_folder)
        self._settings = settings
        self._options = options

    def _override(self, model: LocalModel) -> str:
        return self._options.template or self._settings.of_model(model.name).template or ""

    def _key(self, question: str, model: LocalModel) -> str:
        return fingerprint(question, native.build_id(), model.path, model.stamp, self._override(model))

    def capabilities(self, models: Sequence[LocalModel]) -> dict[str, Capabilities]:
        """Ask the template of each usable chat model what it can do. The result is by path."""
        found = {}
        with sandbox.new_child() as child:
            for model in (model for model in models if model.can_chat):
                key = self._key("abilities", model)
                with suppress(UserError, OSError):  # its file has just gone, which the next scan will show
                    known = self._cache.get(key, Capabilities)
                    known = known or self._cache.put(key, self._ask_template(model, child))
                    found[model.path] = replace(known, sees=bool(model.projector))
        return found

    def _ask_template(self, model: LocalModel, child: Child) -> Capabilities:
        if override := self._override(model):
            return capabilities_of(override, child)
        header = read_header(Path(model.path))
        own = capabilities_of(header.text(TEMPLATE_KEY), child)
        return replace(own, tools=own.tools or capabilities_of(header.text(TOOL_TEMPLATE_KEY), child).tools)

    def vetted(self, models: Sequence[LocalModel]) -> list[LocalModel]:
        """Mark the files of Ollama's that only it can run. It changes some as it loads them, and we cannot."""
        with Child(timeout_s=90, max_bytes=6 * GIB) as child:
            return [self._vetted(model, child) if model.source == OLLAMA else model for model in models]

    def _vetted(self, model: LocalModel, child: Child) -> LocalModel:
        if model.missing or not model.stamp:
            return model
        try:
            obstacle = self._cache.get_or_make(
                self._key("ollama", model), _Obstacle, lambda: self._obstacle(model, child)
            )
        except OSError:
            return model
        if obstacle is _Obstacle.NONE:
            return model
        if obstacle is _Obstacle.OWN_LAYOUT:
            cause = tr(
                "Only Ollama can run this file ({model}): Ollama has packed it in its own way.", model=model.name
            )
        else:
            cause = tr(
                "Only Ollama can run this file ({model}): its chat template is in Ollama's own language.",
                model=model.name,
            )
        advice = tr(
            "Search Hugging Face for “{query}”, or connect to Ollama on the Server page.", query=model.hub_query
        )
        return replace(model, problem=joined(" ", (cause, advice)), needs_ollama=True)

    def _obstacle(self, model: LocalModel, child: Child) -> _Obstacle:
        path = Path(model.path)
        try:
            header = read_header(path)
        except UnknownTensorType:
            return _Obstacle.OWN_LAYOUT
        except BadModelFile:
            return _Obstacle.NONE  # it is damaged, as its entry says already
        if model.problem:
            return _Obstacle.NONE
        embeds = model.role == "embedding"
        if not (embeds or header.text(TEMPLATE_KEY) or self._override(model)):
            return _Obstacle.NO_TEMPLATE
        params = LoadParams(_DRY_LOAD_TOKENS, batch=_DRY_LOAD_TOKENS, embeds=embeds)
        try:
            child.call(Task(), dry_load.check_load, path, params, native.Backends(local_gpus=False))
        except (BadModelFile, ChildFailed):
            return _Obstacle.OWN_LAYOUT
        return _Obstacle.NONE
