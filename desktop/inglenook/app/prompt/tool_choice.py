"""Which of many tools a small model is shown. It chooses badly among many, and takes long to read them.

The template lists those that suit the first question, so the start of the prompt never changes. A later question brings
the definitions that suit it. The system prompt names all the others, and any of them may be called.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from inglenook.base.folding import fold
from inglenook.conversation.parts import TextPart
from inglenook.documents.index.words import query_terms
from inglenook.inference.request import Tool

MANY_TOOLS = 12
_LISTED = 8
_WITH_A_QUESTION = 3
_NAMED = 120
_STEM_LETTERS = 5
_SHARE_OF_BEST = 0.5
WITHOUT_TOOLS = TextPart("\n\n(This needs no tool. Answer it yourself, in plain text.)")


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = (fold(term.strip('"')) for term in query_terms(spaced))
    return frozenset(word.removesuffix("s")[:_STEM_LETTERS] for word in words if len(word) > 2 or not word.isascii())


class ToolChoice:
    def __init__(self, tools: Sequence[Tool], first_question: str, *, is_small_model: bool) -> None:
        self.tools = self._all = tuple(tools)
        if is_small_model and len(tools) > MANY_TOOLS:
            listed = {tool.name for tool, _ in self._ranked(first_question)[:_LISTED]}
            self.tools = tuple(replace(tool, is_listed=tool.name in listed) for tool in tools)
        self._unlisted = {tool.name: tool for tool in self.tools if not tool.is_listed}

    @cached_property
    def _weights(self) -> list[dict[str, float]]:
        """A word counts for more the fewer tools have it, and double in a name."""
        words = [(_stems(tool.name), _stems(f"{tool.name} {tool.description[:400]}")) for tool in self._all]
        uses = Counter(word for _, all_words in words for word in all_words)
        return [
            {word: math.log(len(words) / uses[word]) * (2 if word in name else 1) for word in all_words}
            for name, all_words in words
        ]

    def _ranked(self, question: str) -> list[tuple[Tool, float]]:
        asked = sorted(_stems(question))
        scores = (sum(weights.get(word, 0) for word in asked) for weights in self._weights)
        return sorted(zip(self._all, scores, strict=True), key=lambda one: -one[1])

    def for_system(self) -> list[str]:
        names = ", ".join(list(self._unlisted)[:_NAMED])
        return [f"Beside the tools that are described, you can call these: {names}."] if names else []

    def for_question(self, question: str) -> list[str]:
        if not self._unlisted:
            return []
        ranked = self._ranked(question)[:_WITH_A_QUESTION]
        suited = (
            tool for tool, score in ranked if score > _SHARE_OF_BEST * ranked[0][1] and tool.name in self._unlisted
        )
        lines = [
            json.dumps(
                {"name": one.name, "description": one.description, "parameters": one.parameters}, ensure_ascii=False
            )
            for one in suited
        ]
        return ["\n".join(["More tools that you can call:", *lines])] if lines else []
