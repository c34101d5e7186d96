"""`/v1/embeddings`."""

import base64
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from inglenook.app.runtime.resolver import public_name
from inglenook.engine.embedder import Embedded
from inglenook.inference.events import Stats
from inglenook.models.library import LocalModel
from inglenook.server.bodies import MAX_INPUTS, Body, Json, Positive
from inglenook.server.failures import Refusal
from inglenook.server.served import Incoming

_SEND_TEXT = (
    "The input is token ids, which belong to another model's tokenizer. Send text. "
    "In LangChain, set check_embedding_ctx_length=False."
)


class EmbeddingBody(Body, kw_only=True):
    input: str | Annotated[list[str | int | list[int]], Meta(min_length=1)]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: Positive | None = None


def embedded(
    model: LocalModel, texts: Sequence[str], dimensions: int | None, incoming: Incoming, *, truncate: bool = False
) -> list[Embedded]:
    if len(texts) > MAX_INPUTS:
        raise Refusal(f"There are over {MAX_INPUTS:,} inputs, which is the limit. Send fewer at a time.", "input")
    if "" in texts:
        raise Refusal(f"Input {texts.index('')} is empty. Leave it out.", "input")
    found = incoming.models.router.embed(model, texts, incoming.task, truncate=truncate)
    incoming.record.stats = Stats(prompt_tokens=sum(one.tokens for one in found))
    if found and dimensions not in (None, width := len(found[0].vector)):
        raise Refusal(f"dimensions cannot be changed: this model's vectors have {width}.", "dimensions")
    return found


def embed(body: EmbeddingBody, incoming: Incoming) -> Json:
    given = [body.input] if isinstance(body.input, str) else body.input
    texts = [text for text in given if isinstance(text, str)]
    if len(texts) < len(given):
        raise Refusal(_SEND_TEXT, "input")
    model = incoming.model(body.model, "embedding")
    found = embedded(model, texts, body.dimensions, incoming)
    packed = body.encoding_format == "base64"
    vectors = (base64.b64encode(one.vector.tobytes()).decode() if packed else one.vector.tolist() for one in found)
    tokens = sum(one.tokens for one in found)
    return {
        "object": "list",
        "data": [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)],
        "model": public_name(model),
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
