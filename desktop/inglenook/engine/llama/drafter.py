"""Opening a drafter's file beside its model. Dry loads and real ones both come through here."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from inglenook.base.i18n import tr
from inglenook.engine.llama import native
from inglenook.engine.llama.bridge import BridgeError, NativeDrafter
from inglenook.engine.llama.handles import open_context
from inglenook.engine.llama.native import EngineLog
from inglenook.gguf_format.header import BadModelFile
from inglenook.planner.params import DrafterParams, LoadParams

_DRIVERS = {"mtp": "draft-mtp", "assistant": "draft-mtp", "eagle3": "draft-eagle3", "dflash": "draft-dflash"}


@contextmanager
def attached_drafter(
    model: Any, params: DrafterParams, target: Any, target_params: LoadParams
) -> Iterator[tuple[Any, NativeDrafter, EngineLog]]:
    """Yield the drafter's context, its driver, and the log of their opening. `target` is the model's context."""
    with ExitStack() as stack:
        with native.captured_log() as log:
            own_params = params.load_params(target_params)
            context = stack.enter_context(open_context(model, params.name, own_params, log, drafts_for=target))
            try:
                driver = NativeDrafter(target, context, _DRIVERS[params.kind], params.max_tokens(target_params))
            except BridgeError as error:
                raise BadModelFile(
                    tr("The engine cannot draft with {name}: {reason}. Get another.", name=params.name, reason=error)
                ) from None
            stack.enter_context(closing(driver))
        yield context, driver, log
