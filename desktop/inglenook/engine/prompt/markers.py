"""Keeps a typed `<|im_end|>` as text, while the template's own stays a control token.

Before the template sees a message, a separator goes in after the first character of each marker in it. The
prompt is then tokenized in pieces between separators, so no typed marker is ever whole.
"""

import itertools
import re
from collections.abc import Callable

from inglenook.engine.llama.vocabulary import Vocabulary

# Noncharacters: Unicode reserves them for a program's internal use.
SEPARATOR = "\ufdd0"
_TYPED_SEPARATOR = "\ufdd1"
# llama.cpp's time to tokenize a text grows with the square of the markers in it.
_MARKERS_AT_ONCE = 256


class MarkerGuard:
    def __init__(self, vocabulary: Vocabulary, template: str) -> None:
        self._vocabulary = vocabulary
        # Gemma defines runs of spaces and HTML tags as tokens too. Only those of the template are structure.
        structural = [text for text in vocabulary.user_defined if text.strip() and text in template]
        tails: dict[str, list[str]] = {}
        for marker in (*vocabulary.control.values(), *structural):
            if len(marker) > 1:
                tails.setdefault(marker[0], []).append(re.escape(marker[1:]))
        starts = (f"{re.escape(first)}(?={'|'.join(rests)})" for first, rests in tails.items())
        self._starts = re.compile("|".join(starts) or "(?!)")
        own = sorted((text for text in vocabulary.control.values() if len(text) > 1 and text in template), key=len)
        self._own_markers = re.compile("|".join(map(re.escape, reversed(own))) or "(?!)")

    def protect(self, text: str) -> str:
        return self._starts.sub(rf"\g<0>{SEPARATOR}", text.replace(SEPARATOR, _TYPED_SEPARATOR))

    def tokenize(self, prompt: str) -> list[int]:
        first, *rest = prompt.split(SEPARATOR)
        tokens = self._in_runs(first, self._vocabulary.tokenize)
        for piece in rest:
            tokens += self._in_runs(piece, self._vocabulary.tokenize_continuation)
        return tokens

    def _in_runs(self, text: str, tokenize_start: Callable[[str], list[int]]) -> list[int]:
        """A cut just before a marker changes no token, since the tokenizer cuts there too."""
        markers = itertools.islice(self._own_markers.finditer(text), _MARKERS_AT_ONCE, None, _MARKERS_AT_ONCE)
        cuts = [*(marker.start() for marker in markers), len(text)]
        tokens = tokenize_start(text[: cuts[0]])
        for start, end in itertools.pairwise(cuts):
            tokens += self._vocabulary.tokenize(text[start:end])
        return tokens
