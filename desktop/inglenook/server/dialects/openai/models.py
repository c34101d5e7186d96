"""`/v1/models`. Anthropic's clients ask the same route, and get their own fields beside OpenAI's."""

from collections.abc import Sequence
from datetime import UTC, datetime

from inglenook.server.bodies import Json
from inglenook.server.served import Description


def entry(found: Description, *, for_anthropic: bool) -> Json:
    plain = {
        "id": found.name,
        "object": "model",
        "created": found.modified_at,
        "owned_by": found.model.source,
        "context_length": found.context,
        "max_model_len": found.context,  # vLLM's name for it
    }
    if not for_anthropic:
        return plain | {"capabilities": found.capabilities}
    return plain | {
        "type": "model",
        "display_name": found.name,
        "created_at": datetime.fromtimestamp(found.modified_at, UTC),
        "lifecycle": "active",
        "max_input_tokens": found.context,
    }


def listing(models: Sequence[Description], *, for_anthropic: bool) -> Json:
    page = {"object": "list", "data": [entry(found, for_anthropic=for_anthropic) for found in models]}
    return page | {"has_more": False} if for_anthropic else page
