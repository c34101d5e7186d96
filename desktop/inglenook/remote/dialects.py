"""The usual servers by name, and the optional fields that each takes. A strict one refuses any other."""

import re
from dataclasses import dataclass, field, fields, replace
from urllib.parse import urlsplit

from inglenook.conversation.options import Sampling

CONTINUE = "continue_final_message"
OPTIONAL = frozenset(
    {
        *(one.name for one in fields(Sampling)),
        *("stream_options", "reasoning_effort", "reasoning_budget_tokens", "chat_template_kwargs", CONTINUE),
        *("reasoning_content", "reasoning"),  # of an earlier turn
    }
)
_BASIC = frozenset({"temperature", "top_p", "stream_options"})
_PENALTIES = frozenset({"presence_penalty", "frequency_penalty"})
_OPENAI = _BASIC | _PENALTIES | {"seed", "reasoning_effort"}
_SELF_HOSTED = _OPENAI | {"top_k", "min_p", "repeat_penalty", "chat_template_kwargs", "reasoning_content", "reasoning"}
_COMPLETION_TOKENS = {"max_tokens": "max_completion_tokens"}
_REPETITION = {"repeat_penalty": "repetition_penalty"}
_NOT_TAKEN = re.compile(r"(?i)unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|unexpected")


@dataclass(frozen=True)
class Dialect:
    """The default is that of llama-server and of Inglenook, which take every field."""

    title: str = ""
    address: str = ""  # the usual one
    takes: frozenset[str] = OPTIONAL
    renames: dict[str, str] = field(default_factory=dict)
    refuses_whole_top_p: bool = False  # it takes only values below 1
    needs_reasoning: bool = False  # with every earlier call, even if there was none

    @property
    def is_hosted(self) -> bool:
        return self.address.startswith("https:")

    def after_refusal(self, reason: str) -> "Dialect":
        """Give up each field that a server says it does not know. A value that is out of range stays an error."""
        if not _NOT_TAKEN.search(reason):
            return self
        words = set(re.findall(r"[a-z_]+", reason))
        if {"max_tokens", "max_completion_tokens"} <= words:
            return replace(self, renames=self.renames | _COMPLETION_TOKENS)
        words |= {CONTINUE} if "add_generation_prompt" in words else set()
        return replace(self, takes=frozenset(one for one in self.takes if self.renames.get(one, one) not in words))


DIALECTS = {
    "ollama": Dialect("Ollama", "http://localhost:11434/v1"),  # it is asked on its own route
    "lm_studio": Dialect("LM Studio", "http://localhost:1234/v1", _SELF_HOSTED),
    "llama_server": Dialect("llama-server", "http://localhost:8080/v1"),
    "vllm": Dialect("vLLM", "http://localhost:8000/v1", _SELF_HOSTED | {CONTINUE}, _REPETITION),
    "tgi": Dialect("TGI", "http://localhost:3000/v1", _BASIC | _PENALTIES | {"seed"}, refuses_whole_top_p=True),
    "tensorrt_llm": Dialect("TensorRT-LLM", "http://localhost:8000/v1", _SELF_HOSTED, _REPETITION),
    "openai": Dialect("OpenAI", "https://api.openai.com/v1", _OPENAI, _COMPLETION_TOKENS),
    "anthropic": Dialect("Anthropic", "https://api.anthropic.com/v1", frozenset({"temperature", "stream_options"})),
    "gemini": Dialect(
        "Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", _BASIC | {"reasoning_effort"}
    ),
    "deepseek": Dialect(
        "DeepSeek", "https://api.deepseek.com/v1", _BASIC | _PENALTIES | {"reasoning_content"}, needs_reasoning=True
    ),
    "mistral": Dialect(
        "Mistral", "https://api.mistral.ai/v1", _PENALTIES | {"temperature", "top_p", "seed"}, {"seed": "random_seed"}
    ),
    "groq": Dialect("Groq", "https://api.groq.com/openai/v1", _OPENAI | {"reasoning"}, _COMPLETION_TOKENS),
    "cerebras": Dialect("Cerebras", "https://api.cerebras.ai/v1", _OPENAI | {"reasoning"}, _COMPLETION_TOKENS),
    "openrouter": Dialect(
        "OpenRouter", "https://openrouter.ai/api/v1", _SELF_HOSTED - {"chat_template_kwargs"}, _REPETITION
    ),
}
# What these write as a model's `owned_by`.
BY_OWNER = {"vllm": "vllm", "tensorrt_llm": "tensorrt_llm", "organization_owner": "lm_studio"}


def dialect_of(address: str, name: str) -> Dialect:
    """`name` is what the server has told of itself, if anything."""
    host = urlsplit(address).hostname
    hosted = (one for one in DIALECTS.values() if one.is_hosted and urlsplit(one.address).hostname == host)
    return next(hosted, DIALECTS.get(name, Dialect()))
