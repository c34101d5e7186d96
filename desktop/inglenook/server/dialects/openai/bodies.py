"""What the body of a chat or a completion may hold."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field

from inglenook.server.bodies import MAX_MESSAGES, MAX_TOOLS, Alternatives, Body, Json, Stop, Stops, ToolName

MAX_CHOICES = 16
Budget = Annotated[int, Meta(ge=-1)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_USE_A_SCHEMA = "Give a JSON schema in `response_format` instead."
_USE_TOOLS = "Use `tools` and `tool_choice` instead."
# An answer that ignored one of these would not be what was asked for.
_REFUSED = {
    **dict.fromkeys(
        ("grammar", "guided_grammar", "guided_regex", "guided_choice", "structured_outputs"), _USE_A_SCHEMA
    ),
    **dict.fromkeys(("functions", "function_call"), _USE_TOOLS),
    **dict.fromkeys(("allowed_token_ids", "bad_words", "stop_token_ids"), "Use `logit_bias` or `stop` instead."),
    **dict.fromkeys(("best_of", "echo", "suffix", "prompt_logprobs", "modalities", "audio"), "Leave it out."),
    **dict.fromkeys(("web_search_options", "documents"), "Put the text that the model should read in a message."),
    **dict.fromkeys(("chat_template", "lora"), "Set it in the model's load options."),
}


class StreamOptions(Struct):
    include_usage: bool | None = None


class GenerationBody(Body, kw_only=True):
    stream: bool = False
    stream_options: StreamOptions | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_CHOICES)] = 1
    max_tokens: int | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: float | None = None
    top_k: Annotated[int, Meta(ge=-1)] | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repeat_last_n: int | None = None
    dry_multiplier: float | None = None
    dry_base: float | None = None
    dry_allowed_length: int | None = None
    dry_penalty_last_n: int | None = None
    seed: int | None = None
    stop: Stop | Stops = ()
    logit_bias: dict[Annotated[str, Meta(pattern=r"^[0-9]{1,9}$")], Annotated[float, Meta(ge=-100, le=100)]] = field(
        default_factory=dict
    )
    ignore_eos: bool = False

    synonyms: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("n_predict", "num_predict", "max_new_tokens", "max_output_tokens"), "max_tokens"),
        "max_completion_tokens": "max_tokens",
        "repetition_penalty": "repeat_penalty",
        "stop_sequences": "stop",
    }
    refused: ClassVar[dict[str, str]] = _REFUSED | dict.fromkeys(
        ("response_format", "json_schema", "guided_json"), "Use /v1/chat/completions for JSON."
    )
    neutral: ClassVar[Json] = {"best_of": 1, "modalities": ["text"], "response_format": {"type": "text"}}


class ImageUrl(Struct):
    url: str
    detail: Literal["auto", "low", "high", "original"] | None = None


class Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | str | None = None


class Called(Struct):
    name: str
    arguments: str | Json | None = None


class Call(Struct):
    function: Called
    id: str = ""


class Turn(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    name: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None  # Ollama's and vLLM's name for it
    refusal: str | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    function_call: None = None
    audio: None = None


class Function(Struct):
    name: ToolName
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Offered(Struct):
    type: Literal["function"]
    function: Function


class Allowed(Struct):
    mode: Literal["auto", "required"]
    tools: list[Offered]


class Choice(Struct):
    type: Literal["function", "allowed_tools"]
    function: Function | None = None
    allowed_tools: Allowed | None = None


class NamedSchema(Struct):
    schema: Json
    description: str | None = None


class Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None
    schema: Json | None = None  # where llama-server takes it


class Reasoning(Struct):
    """As OpenRouter, Ollama, Anthropic and DeepSeek each take it."""

    effort: Effort | None = None
    enabled: bool | None = None
    type: Literal["enabled", "disabled", "adaptive"] | None = None
    max_tokens: Budget | None = None
    budget_tokens: Budget | None = None


class ChatBody(GenerationBody, kw_only=True):
    messages: Annotated[list[Turn], Meta(min_length=1, max_length=MAX_MESSAGES)]
    max_completion_tokens: int | None = None
    logprobs: bool = False
    top_logprobs: Alternatives | None = None
    response_format: Format | None = None
    tools: Annotated[tuple[Offered, ...], Meta(max_length=MAX_TOOLS)] = ()
    tool_choice: Literal["none", "auto", "required"] | Choice = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Effort | None = None
    reasoning: Reasoning | Effort | bool | None = None
    # llama-server takes either name, and -1 for no limit.
    reasoning_budget_tokens: Budget = -1
    thinking_budget_tokens: Budget = -1
    chat_template_kwargs: Json = field(default_factory=dict)
    continue_final_message: bool = False
    add_generation_prompt: bool | None = None
    json_schema: Json | None = None  # llama-server's short form of `response_format`

    synonyms: ClassVar[dict[str, str]] = {
        **GenerationBody.synonyms,
        **dict.fromkeys(("thinking", "think", "enable_thinking"), "reasoning"),
        "guided_json": "json_schema",
    }
    refused: ClassVar[dict[str, str]] = _REFUSED


class CompletionBody(GenerationBody, kw_only=True):
    prompt: str | Annotated[list[str | int | list[int]], Meta(min_length=1)]
    logprobs: Alternatives | None = None
