"""A model's LoRA adapters in the engine."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

from inglenook.base.i18n import tr
from inglenook.engine.llama.native import EngineLog, llama
from inglenook.gguf_format.adapters import Adapter
from inglenook.gguf_format.header import BadModelFile


class LoadedAdapters:
    """They are freed with their model. Load them before any context, which sizes its graph by them."""

    def __init__(self, model: Any, adapters: Sequence[Adapter], log: EngineLog) -> None:
        self._handles = (llama.llama_adapter_lora_p_ctypes * len(adapters))()
        self._scales = (ctypes.c_float * len(adapters))(*(adapter.scale for adapter in adapters))
        for number, adapter in enumerate(adapters):
            handle = llama.llama_adapter_lora_init(model, os.fsencode(adapter.path))
            if not handle:
                reason = log.errors[-1].rpartition("adapter: ")[2][:200] if log.errors else tr("it gave no reason")
                raise BadModelFile(
                    tr(
                        "The engine cannot use the adapter {adapter}: {reason}. Remove it.",
                        adapter=adapter.path.name,
                        reason=reason,
                    )
                )
            self._handles[number] = handle

    def apply(self, context: Any) -> None:
        if len(self._handles):
            llama.llama_set_adapters_lora(context, self._handles, len(self._handles), self._scales)
