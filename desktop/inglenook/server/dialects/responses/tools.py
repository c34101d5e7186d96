"""The Responses API's kinds of tool, each as a plain function, which is all that a local model knows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from inglenook.conversation.parts import ToolCallPart
from inglenook.inference.request import Tool
from inglenook.server.bodies import Json
from inglenook.server.dialects import translating
from inglenook.server.dialects.generation import call_id, new_id
from inglenook.server.dialects.responses.bodies import Offered
from inglenook.server.served import Incoming


def flat_name(namespace: str | None, name: str | None) -> str:
    """Codex offers each MCP server's tools in a namespace."""
    return f"{namespace.rstrip('_')}__{name}" if namespace else name or ""


def _free_text_parameters(tool: Offered) -> Json:
    """A custom tool takes one text. Its grammar is shown to the model, but not enforced."""
    grammar = tool.format
    text: Json = {"type": "string"}
    if grammar and grammar.definition:
        text["description"] = f"It must match this {grammar.syntax} grammar:\n{grammar.definition}"
    return {"type": "object", "properties": {"input": text}, "required": ["input"]}


@dataclass(frozen=True)
class _Origin:
    offered: Offered
    namespace: str | None


class OfferedTools:
    def __init__(self, offered: Sequence[Offered], incoming: Incoming) -> None:
        self.tools: list[Tool] = []
        self._origins: dict[str, _Origin] = {}  # by the name that the model sees
        for at, tool in enumerate(offered):
            namespace = tool.name if tool.type == "namespace" else None
            for one in tool.tools or () if namespace else (tool,):
                if one.name and one.type in ("function", "custom"):
                    self._add(one, namespace, f"tools[{at}].parameters")
                else:  # OpenAI runs these, or its models have learnt their parameters
                    incoming.ignore(f"the tool {one.type}")

    def _add(self, tool: Offered, namespace: str | None, place: str) -> None:
        name = flat_name(namespace, tool.name)
        parameters = _free_text_parameters(tool) if tool.type == "custom" else tool.parameters
        self.tools.append(translating.tool_of(name, tool.description, parameters, tool.strict, place))
        self._origins[name] = _Origin(tool, namespace)

    def item_of(self, call: ToolCallPart) -> Json:
        """Write a call as the client offered its tool."""
        origin = self._origins[call.name]
        item = {"call_id": call_id(call), "name": origin.offered.name, "status": "completed"}
        if origin.namespace:
            item["namespace"] = origin.namespace
        if origin.offered.type == "custom":
            return {
                "type": "custom_tool_call",
                "id": new_id("ctc"),
                **item,
                "input": str(call.arguments.get("input", "")),
            }
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        return {"type": "function_call", "id": new_id("fc"), **item, "arguments": arguments}
