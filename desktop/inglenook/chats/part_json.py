"""Parts as JSON objects, for the store and for exports. What a newer Inglenook wrote comes out as it went in."""

import base64
from typing import Any, get_args

import msgspec

from inglenook.conversation.parts import BinaryPart, Blob, Part, UnknownPart

Json = dict[str, Any]
_KINDS: dict[object, type[Part]] = {
    kind.__struct_config__.tag: kind for kind in get_args(Part) if kind is not UnknownPart
}
# In a part's `__dict__`, which comparisons ignore: the object that it was read from, with any fields unknown here.
_SOURCE = "source_json"


class _Tagged(msgspec.Struct):
    type: str


def kind_of(fields: Json) -> type[Part]:
    return _KINDS.get(msgspec.convert(fields, _Tagged).type, UnknownPart)


def from_json(fields: Json, blob: Blob | None = None) -> Part:
    """`blob` takes the place of a binary part's `data`. Raise ValidationError for what no Inglenook would write."""
    unknown = UnknownPart(fields, blob or b"")
    if (kind := kind_of(fields)) is UnknownPart:
        return unknown
    try:
        part: Part = msgspec.convert(fields | {"data": b""} if blob else fields, kind, strict=False)
    except msgspec.ValidationError as error:
        if str(error).startswith("Invalid enum value"):  # such as a new format of image
            return unknown
        raise
    vars(part)[_SOURCE] = fields
    return with_content(part, blob) if blob else part


def with_content(part: Part, content: bytes | Blob) -> Part:
    """Return a binary part with the same bytes held in another way."""
    changed = msgspec.structs.replace(part, content=content)
    vars(changed)[_SOURCE] = vars(part).get(_SOURCE)
    return changed


def _with_unknown_fields(known: Any, source: Any) -> Any:
    if isinstance(known, dict) and isinstance(source, dict):
        return known | {
            name: _with_unknown_fields(known[name], value) if name in known else value for name, value in source.items()
        }
    if isinstance(known, list | tuple) and isinstance(source, list):
        return list(map(_with_unknown_fields, known, source))
    return known


def without_content(part: Part) -> Json:
    """Return all of a part but the bytes of a binary one."""
    if isinstance(part, UnknownPart):
        return dict(part.fields)
    is_binary = isinstance(part, BinaryPart)
    known = msgspec.to_builtins(with_content(part, b"") if is_binary else part)
    fields: Json = _with_unknown_fields(known, vars(part).get(_SOURCE))
    if is_binary:
        del fields["data"]
    return fields


def to_json(part: Part) -> Json:
    """This loads a binary part's bytes, which are `data` in base64."""
    fields = without_content(part)
    if isinstance(part, BinaryPart) and part.has_content:
        fields["data"] = base64.b64encode(part.data).decode()
    return fields
