"""`/v1/rerank`, as Cohere, Jina, vLLM and llama.cpp's server have it."""

import math
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from inglenook.app.runtime.resolver import public_name
from inglenook.inference.events import Stats
from inglenook.server.bodies import MAX_INPUTS, Body, Json
from inglenook.server.dialects.generation import new_id
from inglenook.server.served import Incoming


class Document(Struct):
    text: str


class RerankBody(Body, kw_only=True):
    query: Annotated[str, Meta(min_length=1)]
    documents: Annotated[list[str | Document], Meta(max_length=MAX_INPUTS)]
    top_n: Annotated[int, Meta(ge=0)] = 0
    return_documents: bool = False
    raw_scores: bool = False

    synonyms: ClassVar[dict[str, str]] = {"texts": "documents", "top_k": "top_n"}


def _probability(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2  # the logistic function, in a form that cannot overflow


def rerank(body: RerankBody, incoming: Incoming) -> Json:
    """Scores lie between 0 and 1, since clients compare them with a threshold."""
    model = incoming.model(body.model, "rerank")
    texts = [one if isinstance(one, str) else one.text for one in body.documents]
    ranked = incoming.models.router.rerank(model, body.query, texts, incoming.task)
    tokens = sum(one.tokens for one in ranked)
    incoming.record.stats = Stats(prompt_tokens=tokens)
    results = []
    for index in sorted(range(len(texts)), key=lambda index: -ranked[index].score)[: body.top_n or None]:
        score = ranked[index].score
        result: Json = {"index": index, "relevance_score": score if body.raw_scores else _probability(score)}
        if body.return_documents:
            result["document"] = {"text": texts[index]}
        results.append(result)
    return {
        "id": new_id("rerank"),
        "object": "list",
        "model": public_name(model),
        "results": results,
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
