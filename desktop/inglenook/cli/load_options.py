"""The load options, declared once for every command that plans or loads."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from inglenook.app.load_options import LoadOptions
from inglenook.base.text import decode_text
from inglenook.base.units import parse_size
from inglenook.config.settings import ImageDetail, KvType, Preference
from inglenook.gguf_format.adapters import parse_adapter

MAX_CONTEXT = 1 << 24


def _option(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Load options", show_default=False, **more)


def _load_options(
    context: Annotated[int | None, _option("Tokens of context.", min=16, max=MAX_CONTEXT)] = None,
    kv_type: Annotated[KvType | None, _option("How the KV cache is stored.", case_sensitive=False)] = None,
    gpu_layers: Annotated[int | None, _option("How many layers run on GPUs. -1 is all.", min=-1)] = None,
    cpu_expert_layers: Annotated[int | None, _option("Layers whose experts stay in RAM.", min=0)] = None,
    prefer: Annotated[Preference | None, _option("Speed or quality.", case_sensitive=False)] = None,
    threads: Annotated[int | None, _option("CPU threads.", min=1, max=512)] = None,
    ram: Annotated[str | None, _option("The RAM budget, like 8G.", metavar="SIZE")] = None,
    vram: Annotated[list[str] | None, _option("A GPU's budget; once for each GPU.", metavar="SIZE")] = None,
    rpc: Annotated[
        list[str] | None, _option("An RPC worker. Experimental; trusted networks only.", metavar="HOST:PORT")
    ] = None,
    template: Annotated[Path | None, _option("A Jinja chat template to use instead.", dir_okay=False)] = None,
    draft_model: Annotated[
        str | None, _option("A smaller model, or a drafter's file, that guesses ahead.", metavar="MODEL")
    ] = None,
    lora: Annotated[
        list[str] | None, _option("A LoRA adapter, perhaps with its strength; may be repeated.", metavar="FILE[:SCALE]")
    ] = None,
    image_detail: Annotated[ImageDetail | None, _option("How many tokens an image may take.")] = None,
    anyway: Annotated[bool, _option("Load even if it does not fit.", "--load-anyway")] = False,
) -> LoadOptions:
    return LoadOptions(
        context=context,
        kv_type=kv_type,
        gpu_layers=9999 if gpu_layers == -1 else gpu_layers,
        cpu_expert_layers=cpu_expert_layers,
        preference=prefer,
        threads=threads,
        rpc=tuple(dict.fromkeys(endpoint.strip() for given in rpc or () for endpoint in given.split(","))),
        ram_bytes=None if ram is None else parse_size(ram),
        vram_bytes=tuple(map(parse_size, vram or ())),
        template=decode_text(template.read_bytes(), template.name) if template else None,
        draft=draft_model,
        adapters=tuple(map(parse_adapter, lora or ())),
        image_detail=image_detail,
        anyway=anyway,
    )


def with_load_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the load options, gathered in its parameter `options`."""
    shared = inspect.signature(_load_options).parameters
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "options"]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(options=_load_options(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {one.name: one.annotation for one in parameters}
    del wrapper.__wrapped__
    return wrapper
