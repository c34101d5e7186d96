"""Reading a request's body. A field is honoured, or else named as ignored, or refused if the answer depends on it."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

from inglenook.base.text import well_formed
from inglenook.server.failures import Refusal

MAX_MESSAGES = 20_000
MAX_TOOLS = 512
MAX_INPUTS = 2048
Json = dict[str, Any]
Positive = Annotated[int, Meta(ge=1)]
Alternatives = Annotated[int, Meta(ge=0, le=20)]
Stop = Annotated[str, Meta(max_length=1000)]
Stops = Annotated[tuple[Stop, ...], Meta(max_length=32)]
ToolName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.:-]{1,128}\Z")]


class Body(Struct, kw_only=True):
    model: str = ""

    synonyms: ClassVar[dict[str, str]] = {}  # other servers' names for our fields
    refused: ClassVar[dict[str, str]] = {}  # with what to do instead
    neutral: ClassVar[Json] = {}  # the values with which a refused field changes nothing, besides an empty one


def json_fields(data: bytes, _content_type: str) -> Json:
    """The type is not looked at, since curl calls JSON a form unless it is told otherwise."""
    try:
        return msgspec.json.decode(data, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        # PowerShell writes a byte order mark, and JavaScript that shortens a text can leave half of an emoji.
        try:
            return msgspec.json.decode(well_formed(json.dumps(json.loads(data), ensure_ascii=False)), type=Json)
        except (ValueError, msgspec.DecodeError):
            raise Refusal(f"The body is not a JSON object: {error}.") from None


def _unknown_fields(given: Json, known: Struct, place: str = "") -> Iterator[str]:
    """Look into groups of options too, but not into lists such as the messages."""
    for name, value in given.items():
        if name not in known.__struct_fields__:
            if value is not None:
                yield place + name
        elif isinstance(inner := getattr(known, name), Struct):
            yield from _unknown_fields(value, inner, f"{place}{name}.")


def read_body[B: Body](fields: Json, kind: type[B], ignore: Callable[[str], None]) -> B:
    given = {name: value for name, value in fields.items() if value is not None}
    for synonym, name in kind.synonyms.items():
        if synonym in given and name not in given:
            given[name] = given.pop(synonym)
    for name, advice in kind.refused.items():
        if (value := given.pop(name, None)) and value != kind.neutral.get(name):
            message = f"The field `{name}` is not supported by this server. {advice}"
            raise Refusal(message, name, code="unsupported_parameter")
    try:
        body = msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        place = re.search(r"`\$\.([^`]+)`|field `([^`]+)`$", str(error))
        raise Refusal(f"{str(error)[:400]}.", place and (place[1] or place[2])) from None
    for name in _unknown_fields(given, body):
        ignore(name)
    return body
