"""Ollama's routes that describe models, and those for embeddings."""

import hashlib
import time
from datetime import UTC, datetime
from typing import ClassVar

import inglenook
from inglenook.base.units import count_text
from inglenook.hardware.devices import CPU
from inglenook.server.bodies import Body, Json, Positive
from inglenook.server.dialects.ollama.reply import nanoseconds
from inglenook.server.dialects.openai.embeddings import embedded
from inglenook.server.served import Description, Incoming, ServedModels

# Clients choose features by Ollama's version. This is the first that has all the routes that we serve.
_OLLAMA_VERSION = "0.14.0"


class ShowBody(Body):
    synonyms: ClassVar[dict[str, str]] = {"name": "model"}


class EmbedBody(Body):
    input: str | list[str] = ""
    truncate: bool = True
    dimensions: Positive | None = None


class OneEmbeddingBody(Body):
    prompt: str = ""


def version() -> Json:
    return {"version": _OLLAMA_VERSION, "inglenook": inglenook.__version__}


def _details(found: Description) -> Json:
    model = found.model
    return {
        "parent_model": "",
        "format": "gguf",
        "family": model.architecture,
        "families": [model.architecture],
        "parameter_size": count_text(model.parameters),
        "quantization_level": model.quant,
    }


def _entry(found: Description) -> Json:
    """The digest only tells models apart: hashing every file would take minutes."""
    model = found.model
    return {
        "name": found.name,
        "model": found.name,
        "modified_at": datetime.fromtimestamp(found.modified_at, UTC),
        "size": model.size_bytes,
        "digest": hashlib.sha256(repr((model.path, model.stamp)).encode()).hexdigest(),
        "details": _details(found),
        "context_length": found.context,
        "capabilities": found.capabilities,
    }


def tags(models: ServedModels) -> Json:
    return {"models": list(map(_entry, models.describe_all()))}


def running(models: ServedModels) -> Json:
    entries = []
    for found in models.describe([one.model for one in models.scheduler.instances if one.model.role != "ocr"]):
        if found.instance:
            held = found.instance.held_bytes
            entries.append(_entry(found) | {"size": held.total(), "size_vram": held.total() - held[CPU]})
    return {"models": entries}


def show(body: ShowBody, incoming: Incoming) -> Json:
    model = incoming.model(body.model, "chat")
    (found,) = incoming.models.describe([model])
    return {
        "modelfile": "",
        "template": "",  # clients read Go's template language here, which no GGUF file has
        "parameters": f"num_ctx {found.context}",
        "modified_at": datetime.fromtimestamp(found.modified_at, UTC),
        "details": _details(found),
        "capabilities": found.capabilities,
        "model_info": {
            "general.architecture": model.architecture,
            "general.basename": found.name,
            "general.parameter_count": model.parameters,
            f"{model.architecture}.context_length": found.context,
            f"{model.architecture}.embedding_length": model.width,
        },
    }


def embed(body: EmbedBody, incoming: Incoming) -> Json:
    began = time.perf_counter()
    texts = [body.input] if body.input and isinstance(body.input, str) else list(body.input)
    found = embedded(incoming.model(body.model, "embedding"), texts, body.dimensions, incoming, truncate=body.truncate)
    return {
        "model": body.model or incoming.record.model,
        "embeddings": [one.vector.tolist() for one in found],
        "total_duration": nanoseconds(time.perf_counter() - began),
        "prompt_eval_count": sum(one.tokens for one in found),
    }


def embed_one(body: OneEmbeddingBody, incoming: Incoming) -> Json:
    """The older route, which many plug-ins still use."""
    vectors = embed(EmbedBody(body.prompt, model=body.model), incoming)["embeddings"]
    return {"embedding": vectors[0] if vectors else []}
