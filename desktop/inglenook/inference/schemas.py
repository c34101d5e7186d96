"""JSON Schemas that users and programs supply. A reference to another document is never fetched."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.inference.request import Schema

MAX_SCHEMA_CHARACTERS = 200_000
# Grammar compilers recurse in native code, where too deep a stack ends the process.
MAX_SCHEMA_DEPTH = 1200
MAX_REASON_CHARACTERS = 400  # a library's complaint may quote the whole schema


class BadSchema(UserError):
    def __init__(self, reason: str) -> None:
        super().__init__(tr("The JSON schema cannot be used: {reason}. Correct or simplify it.", reason=reason))


def _depth_through_references(schema: Schema) -> int:
    """Return a bound on how deep a walk that follows each reference once can get, wherever the references lead."""
    deepest_use: dict[str, int] = {}  # by reference
    level: list[Any] = [schema]
    depth = 0
    while level:
        depth += 1
        objects = [node for node in level if isinstance(node, dict)]
        deepest_use |= {node["$ref"]: depth for node in objects if isinstance(node.get("$ref"), str)}
        in_lists = [item for node in level if isinstance(node, list) for item in node]
        level = in_lists + [value for node in objects for value in node.values()]
    return depth + sum(deepest_use.values())


def _check_limits(schema: Any) -> Schema:
    if not isinstance(schema, dict):
        raise BadSchema(tr("it is not a JSON object"))
    try:
        if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
            raise BadSchema(
                tr_plural(
                    "it is longer than the limit of {count} character",
                    "it is longer than the limit of {count} characters",
                    MAX_SCHEMA_CHARACTERS,
                )
            )
        if _depth_through_references(schema) > MAX_SCHEMA_DEPTH:
            raise BadSchema(
                tr_plural(
                    "its references may nest deeper than the limit of {count} level",
                    "its references may nest deeper than the limit of {count} levels",
                    MAX_SCHEMA_DEPTH,
                )
            )
    except RecursionError:
        raise BadSchema(tr("it is nested too deeply")) from None
    return schema


def _validator_class(schema: Schema) -> Any:
    """Return that of the newest draft in which the schema is valid. zod, for one, still writes draft 7's tuples."""
    import jsonschema  # slow to import, and most chats have no schema

    errors = []
    for draft in (jsonschema.Draft202012Validator, jsonschema.Draft7Validator, jsonschema.Draft4Validator):
        try:
            # With its own formats, jsonschema would judge patterns by Python's rules.
            draft.check_schema(schema, format_checker=jsonschema.FormatChecker(()))
        except jsonschema.SchemaError as error:
            errors.append(error)
        except RecursionError:
            raise BadSchema(tr("it is nested too deeply")) from None
        else:
            return draft
    place = errors[0].json_path[: MAX_REASON_CHARACTERS // 2]
    problem = errors[0].message[: MAX_REASON_CHARACTERS - len(place)]
    raise BadSchema(tr("at {place}, {problem}", place=place, problem=problem))


def check_schema(schema: Any) -> Schema:
    checked = _check_limits(schema)
    _validator_class(checked)
    return checked


def check_parameters(schema: Any) -> Schema:
    """Check only the limits of a tool's schema, and mend its top level: Go writes null for an empty list, PHP []."""
    kinds = {"properties": dict, "required": list}
    mended = {name: value for name, value in _check_limits(schema).items() if value is not None}
    return {
        name: value if isinstance(value, kinds.get(name, object)) else kinds[name]() for name, value in mended.items()
    }


def parse_schema(text: str) -> Schema:
    try:
        return check_schema(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise BadSchema(tr("it is not valid JSON ({error})", error=error)) from None


def fits(value: object, schema: Schema) -> bool:
    import jsonschema
    import referencing.exceptions

    def pattern(validator: Any, *arguments: Any) -> Iterator[Any]:
        with suppress(re.error):  # one that Python cannot read, such as \p{L}, is taken as met
            yield from jsonschema.Draft202012Validator.VALIDATORS["pattern"](validator, *arguments)

    try:
        validator = jsonschema.validators.extend(_validator_class(schema), {"pattern": pattern})  # type: ignore[no-untyped-call]
        # With `$schema`, jsonschema would go back to its own class.
        unnamed = {name: value for name, value in schema.items() if name != "$schema"}
        return bool(validator(unnamed, registry=referencing.Registry()).is_valid(value))
    except (BadSchema, referencing.exceptions.Unresolvable, re.error, RecursionError, ArithmeticError):  # as for 1e999
        return False
