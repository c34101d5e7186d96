"""Counting tokens without the model's tokenizer, which a remote server keeps to itself."""

import json
import re

from inglenook.conversation.message import Message
from inglenook.inference.request import Request
from inglenook.remote.wire import tool_json

TOKENS_PER_TURN = 8
TOKENS_PER_IMAGE = 1200  # hosted models take 250 to 1,600 for a photograph
_TOKENS_OF_TEMPLATE = 64  # many templates add a date or a default system prompt
_TOKENS_OF_TOOL_GUIDE = 150
_TOKENS_AROUND_A_CALL = 24
# Each match counts as a token: up to four letters, a digit or sign (Qwen and Gemma split numbers into digits), a line's
# end, or up to four spaces. A single space belongs to the word after it.
_TOKEN = re.compile(r"[A-Z][a-z]{1,3}|[a-z]{1,4}|[A-Z]{1,2}|[!-~\x00-\x1f]| {2,4}| (?=[0-9])")
_TOKENS_PER_OTHER_BYTE = 0.4  # 0.8 for a Cyrillic letter, 1.2 for a Chinese character


def estimate_tokens(text: str) -> int:
    """It errs on the high side, by about 40% for English prose, since too low a count would overflow."""
    other_bytes = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return _TOKEN.subn("", text)[1] + round(other_bytes * _TOKENS_PER_OTHER_BYTE)


def _json_tokens(value: object) -> int:
    return estimate_tokens(json.dumps(value, ensure_ascii=False))


def _message_tokens(message: Message) -> int:
    calls = sum(_TOKENS_AROUND_A_CALL + _json_tokens([call.name, call.arguments]) for call in message.tool_calls)
    texts = estimate_tokens(message.prompt_text) + estimate_tokens(message.reasoning)
    return TOKENS_PER_TURN + texts + calls + TOKENS_PER_IMAGE * len(message.images)


def estimate_request(request: Request) -> int:
    tools = _TOKENS_OF_TOOL_GUIDE + _json_tokens(list(map(tool_json, request.tools))) if request.tools else 0
    return _TOKENS_OF_TEMPLATE + tools + sum(map(_message_tokens, request.messages))
