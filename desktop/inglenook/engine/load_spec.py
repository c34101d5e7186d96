"""What the engine is told in order to load a model."""

from dataclasses import dataclass
from pathlib import Path

from inglenook.engine.llama.native import Backends
from inglenook.gguf_format.adapters import Adapter
from inglenook.gguf_format.header import Header
from inglenook.planner.params import DrafterParams, LoadParams, ProjectorParams


@dataclass(frozen=True)
class LoadSpec:
    path: Path
    header: Header
    params: LoadParams
    backends: Backends = Backends()
    template: str | None = None  # in place of the model's own
    draft: tuple[Path, LoadParams] | None = None
    adapters: tuple[Adapter, ...] = ()
    follows_load: bool = False  # run fewer threads while other work has some of the cores
    projector: ProjectorParams | None = None
    drafter: DrafterParams | None = None  # the probe must have checked it against the model

    @property
    def uses_cpu(self) -> bool:
        layers = self.header.number("block_count") + 1  # the output counts as a layer
        return self.params.gpu_layers < layers or bool(self.params.cpu_expert_layers or self.draft)
