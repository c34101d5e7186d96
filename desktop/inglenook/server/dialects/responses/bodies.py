"""What a body of `/v1/responses` may hold."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from inglenook.server.bodies import MAX_MESSAGES, Body, Json, ToolName
from inglenook.server.dialects.openai.bodies import Effort

NO_STATE = "This server stores no responses or conversations. Send the whole conversation in `input` each time."


class Content(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    detail: str | None = None


class Item(Struct):
    type: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: str | list[Content] | None = None
    summary: list[Content] | None = None
    call_id: str | None = None
    namespace: str | None = None
    name: str | None = None
    arguments: str | Json | None = None
    input: Any = None
    output: str | list[Content] | None = None
    tools: "list[Offered] | None" = None  # of `additional_tools`


class Grammar(Struct, omit_defaults=True):
    type: str = ""
    syntax: str = ""
    definition: str = ""


class Offered(Struct, omit_defaults=True):
    type: str
    name: ToolName | None = None
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: Grammar | None = None  # of a custom tool's input
    tools: "list[Offered] | None" = None  # of a namespace


class ToolChoice(Struct, omit_defaults=True):
    type: str
    name: str | None = None
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: "list[ToolChoice] | None" = None


class Reasoning(Struct, omit_defaults=True):
    effort: Effort | None = None
    summary: str | None = None


class Format(Struct, omit_defaults=True):
    type: Literal["text", "json_object", "json_schema"]
    name: str | None = None
    schema: Json | None = None
    strict: bool | None = None


class Text(Struct, omit_defaults=True):
    format: Format | None = None


class ResponsesBody(Body, kw_only=True):
    input: str | Annotated[list[Item], Meta(max_length=MAX_MESSAGES)] = ""
    instructions: str | None = None
    stream: bool = False
    store: bool = False
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    tools: tuple[Offered, ...] = ()
    tool_choice: Literal["none", "auto", "required"] | ToolChoice = "auto"
    parallel_tool_calls: bool = True
    reasoning: Reasoning | None = None
    text: Text | None = None
    truncation: Literal["auto", "disabled"] = "disabled"

    @property
    def all_tools(self) -> list[Offered]:
        items = [] if isinstance(self.input, str) else self.input
        return [*self.tools, *(tool for item in items if item.type == "additional_tools" for tool in item.tools or ())]

    synonyms: ClassVar[dict[str, str]] = {"max_tokens": "max_output_tokens"}
    refused: ClassVar[dict[str, str]] = dict.fromkeys(
        ("previous_response_id", "conversation", "prompt", "background"), NO_STATE
    )
