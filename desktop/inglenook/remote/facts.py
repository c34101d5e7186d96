"""What servers say of their models: the context, whether they see, and where a chat really goes."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from inglenook.config.settings import RemoteFacts
from inglenook.remote.dialects import BY_OWNER

# It fetches a path under the server's root, with a body if it is a POST. None if the server has no such route.
Fetch = Callable[[str, object], Any]
# As vLLM, OpenRouter, Groq, Mistral and Anthropic call it.
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_LEAST_CONTEXT = 256
_OLLAMA_LEAST_DEFAULT = 4096  # Ollama takes more on a large GPU, and says so only once the model is loaded
_OLLAMA_CLOUD = "ollama.com"


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _context(*candidates: Any) -> int:
    return next((one for one in candidates if type(one) is int and one >= _LEAST_CONTEXT), 0)


def _entry(listing: Any, key: str, wanted: str) -> Any:
    return next((one for one in listing if _at(one, key) == wanted), None) if isinstance(listing, list) else None


def _sees(entry: Any) -> bool | None:
    names = _at(entry, "capabilities") or _at(entry, "architecture", "input_modalities")
    return any(name in ("vision", "image") for name in names) if isinstance(names, list) else None


def _forwarded_to(entry: Any) -> str:
    if not (address := _at(entry, "remote_host")):
        return ""
    try:
        return urlsplit(address if "://" in str(address) else f"//{address}").hostname or _OLLAMA_CLOUD
    except (ValueError, TypeError, AttributeError):
        return _OLLAMA_CLOUD


def cloud_of(model: str) -> str:
    """Ollama's name for a model says that it runs in its cloud, even behind a proxy that hides the rest."""
    return _OLLAMA_CLOUD if re.search(r":(.*-)?cloud$", model) else ""


def ollama_tags(fetch: Fetch) -> list[Any] | None:
    """None unless the server is Ollama. Others that speak its API, Inglenook among them, add to its version."""
    version = fetch("/api/version", None)
    if not (isinstance(version, dict) and version.keys() == {"version"}):
        return None
    tags = _at(fetch("/api/tags", None), "models")
    return tags if isinstance(tags, list) else None


def listed_facts(entry: Any, tags: list[Any] | None) -> RemoteFacts:
    """Read a model's entry in `/v1/models`, and in Ollama's `/api/tags`."""
    model = _at(entry, "id")
    context = _context(*(_at(entry, field) for field in _CONTEXT_FIELDS), _at(entry, "meta", "n_ctx"))
    forwarded_to = _forwarded_to(_entry(tags, "name", model))
    return RemoteFacts(
        context, _sees(entry), forwarded_to, tags is not None, BY_OWNER.get(str(_at(entry, "owned_by")), "")
    )


def _ollama_facts(listed: RemoteFacts, model: str, fetch: Fetch) -> RemoteFacts:
    shown = fetch("/api/show", {"model": model})
    forwarded_to = listed.forwarded_to or _forwarded_to(shown)
    trained = _context(_at(shown, "model_info", f"{_at(shown, 'model_info', 'general.architecture')}.context_length"))
    fixed = re.search(r"^num_ctx +(\d{1,9})\b", str(_at(shown, "parameters")), re.MULTILINE)
    loaded = _at(_entry(_at(fetch("/api/ps", None), "models"), "name", model), "context_length")
    context = _context(fixed and int(fixed[1]), loaded, forwarded_to and trained, listed.context, _OLLAMA_LEAST_DEFAULT)
    return RemoteFacts(min(context, trained or context), _sees(shown), forwarded_to, is_ollama=True)


def model_facts(entry: Any, fetch: Fetch) -> RemoteFacts:
    """Ask for one model what its server tells only on routes of its own."""
    model = _at(entry, "id")
    facts = listed_facts(entry, ollama_tags(fetch))
    if facts.is_ollama:
        return _ollama_facts(facts, model, fetch)
    if facts.context:
        return facts
    if _at(entry, "owned_by") == "llamacpp":
        properties = fetch("/props", None)
        sees = _at(properties, "modalities", "vision")
        context = _context(_at(properties, "default_generation_settings", "n_ctx"))
        return replace(facts, context=context, sees=sees if isinstance(sees, bool) else None)
    if _at(entry, "owned_by") == "organization_owner":  # LM Studio
        described = _entry(_at(fetch("/api/v0/models", None), "data"), "id", model)
        return replace(facts, context=_context(_at(described, "loaded_context_length")))
    if context := _context(_at(fetch("/info", None), "max_total_tokens")):
        return replace(facts, context=context, dialect="tgi")
    return facts
