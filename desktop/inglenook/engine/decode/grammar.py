"""Holding an answer to a JSON schema or a grammar as it is sampled. llguidance enforces more than llama.cpp does."""

import json
import re
from typing import TYPE_CHECKING, Any

from inglenook.base.i18n import tr
from inglenook.engine.llama.stack import on_stack
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.prompt.output_parser import FENCE_END, FENCE_START
from inglenook.engine.prompt.readers import call_head
from inglenook.engine.prompt.reply_format import Thinking
from inglenook.engine.prompt.turns import CALL_END, CALL_START
from inglenook.inference.request import Request, Schema
from inglenook.inference.schemas import MAX_REASON_CHARACTERS, BadSchema

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Given free choice of whitespace, a small model may write it until its tokens run out.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_GAP = r"/[ \n]{1,3}/?"
_ANY_TEXT = "/(?s:.*)/"


def _json(schema: Schema) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _LAYOUT})}"


def _terms(text: str, vocabulary: Vocabulary) -> list[str]:
    """Write fixed text in Lark, where a control token goes by its id."""
    ids = {marker: token for token, marker in vocabulary.control.items() if marker and marker in text}
    markers = "|".join(map(re.escape, sorted(ids, key=len, reverse=True))) or "(?!)"
    return [f"<[{ids[part]}]>" if part in ids else json.dumps(part) for part in re.split(f"({markers})", text) if part]


def _rules(request: Request, thinking: Thinking, vocabulary: Vocabulary) -> str:
    """Reasoning is free. Each schema is a rule of its own, so that its references still start from its own root."""

    def fixed(text: str) -> str:
        return " ".join(_terms(text, vocabulary))

    rules = []
    answers = []
    if request.grammar:
        rules.append(f"value: %lark {{\n{request.grammar}\n}}")
        answers.append("value")
    elif request.schema is not None and not request.must_call:
        rules.append(f"value: {_json(request.schema)}")
        answers.append("value")
        if thinking.is_known:  # Gemma 4 and Ministral are trained to put it in a code block
            answers.append(f"{fixed(FENCE_START)} {_GAP} value {fixed(FENCE_END)}")
    for number, tool in enumerate(request.must_call or request.tools):
        rules.append(f'call_{number}: {fixed(call_head(tool))} {_json({"type": "object", **tool.parameters})} "}}"')
        answers += [f"call_{number}", f"{fixed(CALL_START)} call_{number} {fixed(CALL_END)}"]
    rules.append(f"answer: {_GAP} ({' | '.join(answers)})")

    starts = [] if thinking.is_open else [f"{fixed(thinking.before_answer)} answer"]
    if thinking.is_open or thinking.may_open:
        first, *rest = _terms(thinking.style.closer, vocabulary)
        rules.append(f"thought{'' if first.startswith('<[') else '[lazy]'}: {_ANY_TEXT} {first}")
        opener = "" if thinking.is_open else fixed(thinking.opener)
        starts.append(f"{opener} thought {' '.join(rest)} {fixed(thinking.after_closer)} answer")
    return "\n".join([f"start: {' | '.join(starts)}", *rules])


def _reason(error: str) -> str:
    """llguidance's report goes on to quote the grammar. For a pattern, the reason comes some lines down."""
    if pattern := re.search(r"regex parse error:\n\s*(.*)\n.*\nerror: (.*)", error):
        return tr("in the pattern {pattern}, {problem}", pattern=pattern[1][:200], problem=pattern[2][:180])
    return error.splitlines()[0].rpartition("schema: ")[2][:MAX_REASON_CHARACTERS]


class Grammar:
    def __init__(self, request: Request, thinking: Thinking, vocabulary: Vocabulary) -> None:
        from llguidance import LLMatcher

        self._size = vocabulary.size
        rules = LLMatcher.grammar_from_lark(_rules(request, thinking, vocabulary))
        # The compiler recurses through a schema's references.
        self._matcher: Any = on_stack(lambda: LLMatcher(vocabulary.for_grammars, rules, log_level=0))
        on_stack(self._allowed)  # some schemas are found wanting only now

    def _allowed(self) -> "NDArray[np.uint8]":
        import numpy as np  # slow to import, and a plain chat needs none of it

        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        if self._matcher.is_error():
            raise BadSchema(_reason(self._matcher.get_error()))
        return np.unpackbits(bits, count=self._size, bitorder="little")

    def forbid(self, logits: "NDArray[np.float32]") -> None:
        logits[self._allowed() == 0] = float("-inf")

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
