"""`list` and `remove`."""

from inglenook.base.units import size_text
from inglenook.cli.console import AsJson, Model, notice, opened, say, say_json, say_table
from inglenook.inference.capabilities import Capabilities
from inglenook.models.library import LocalModel


def entry(model: LocalModel) -> dict[str, object]:
    fields = {"name": model.name, "path": model.path, "quant": model.quant, "size": model.size_bytes}
    return fields | {"source": model.source, "kind": model.role, "problem": model.problem or None}


def _remark(model: LocalModel, capabilities: Capabilities) -> str:
    if model.needs_ollama:
        return "only in Ollama"
    if model.role != "chat" and not model.problem:
        return "embeddings" if model.role == "embedding" else model.role
    return "unusable" if model.problem else ", ".join(capabilities.names)


def list_models(as_json: AsJson = False) -> None:
    """List the models on this computer, including those of other programs."""
    with opened() as (app, _):
        found = app.library.scan()
        capabilities = app.library.capabilities()
    for model in found:
        if model.problem:
            notice(model.problem)
    models = [model for model in found if model.architecture or model.needs_ollama]
    abilities = [(model, capabilities.get(model.path, Capabilities())) for model in models]
    if as_json:
        say_json(
            [entry(model) | {"capabilities": can.names, "effort_levels": can.effort_levels} for model, can in abilities]
        )
    elif models:
        rows = [
            (model.name, model.quant, size_text(model.size_bytes), model.source, _remark(model, can))
            for model, can in abilities
        ]
        say_table(("NAME", "QUANT", "SIZE", "SOURCE", "ABILITIES"), rows)
    else:
        notice("No models yet. Try: inglenook pull HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0")


def remove(model: Model) -> None:
    """Delete a model that Inglenook downloaded, or an unfinished download. Other programs' files stay."""
    with opened() as (app, _):
        removed = app.library.remove_named(model)
    if not removed:
        say(f"Deleted the unfinished download of {model}")
    elif removed.is_own:
        say(f"Deleted {removed.name}")
    else:
        say(f"Took {removed.name} off the list. Its file was not deleted.")
