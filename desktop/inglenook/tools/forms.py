"""What a server asks the user during a call (MCP's elicitation). The server wrote all of it, so it is untrusted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.questions import PendingAnswer

MAX_FIELDS = 40
Values = dict[str, Any]


@dataclass(frozen=True)
class FormField:
    name: str
    title: str
    description: str = ""
    kind: str = "string"  # or number, integer, boolean, or array for several of `choices`
    is_required: bool = False
    choices: dict[str, str] = field(default_factory=dict)  # their titles, by value
    default: Any = None
    least: float = -math.inf
    most: float = math.inf

    def value_of(self, typed: str) -> str | float | None:
        """Read what was typed for a text or a number. None if it was left empty, and may be."""
        if not typed.strip():
            if self.is_required:
                raise UserError(tr("Fill in “{field}”.", field=self.title))
            return None
        if self.kind not in ("number", "integer"):
            return typed
        try:
            number = int(typed) if self.kind == "integer" else float(typed)
        except ValueError:
            number = math.nan
        if not (self.least <= number <= self.most and abs(number) != math.inf):
            raise UserError(tr("“{field}” needs a number within its limits, such as 12.", field=self.title))
        return number


def _choices(schema: Mapping[str, Any]) -> dict[str, str]:
    match schema:
        case {"items": dict(items)}:
            return _choices(items)
        case {"enum": list(values)}:
            return {str(value): str(value) for value in values}
        case {"oneOf": list(options)} | {"anyOf": list(options)}:
            titled = (one for one in options if isinstance(one, dict) and "const" in one)
            return {str(one["const"]): str(one.get("title", one["const"])) for one in titled}
    return {}


def fields_of(schema: Mapping[str, Any]) -> tuple[FormField, ...]:
    """MCP allows only a flat object of plain values."""
    properties, required = schema.get("properties"), schema.get("required")

    def bound(one: Mapping[str, Any], name: str, otherwise: float) -> float:
        return float(one[name]) if isinstance(one.get(name), int | float) else otherwise

    return tuple(
        FormField(
            name,
            str(one.get("title") or name)[:100],
            str(one.get("description") or "")[:500],
            str(one.get("type", "string")),
            isinstance(required, list) and name in required,
            _choices(one),
            one.get("default"),
            bound(one, "minimum", -math.inf),
            bound(one, "maximum", math.inf),
        )
        for name, one in (properties.items() if isinstance(properties, dict) else ())
        if isinstance(one, dict)
    )[:MAX_FIELDS]


class Form(PendingAnswer[Values | None]):
    """The answer None declines."""

    def __init__(self, server: str, message: str, fields: tuple[FormField, ...]) -> None:
        super().__init__()
        self.server = server
        self.message = message
        self.fields = fields
