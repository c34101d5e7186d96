"""An embedding model, which makes one vector of a text, or a reranker, which scores a text against a query."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import main_script
from inglenook.engine.decode.governor import Governor
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.handles import open_context, open_model
from inglenook.engine.llama.native import Backends, llama
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.llama.warm_up import warm_up
from inglenook.hardware.contention import ContentionMeter
from inglenook.planner.params import LoadParams

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from inglenook.engine.token_types import TokenTypes

_MAX_CHARACTERS_A_TOKEN = 100
# Attention is computed across a whole batch, so on a CPU a larger one costs more for each token.
_CPU_BATCH_TOKENS = 512
# English models have 30,000 to 50,000 tokens, of which a few hundred at most are in any other script.
_MULTILINGUAL_VOCABULARY = 100_000
_TOKENS_OF_A_KNOWN_SCRIPT = 1000


@dataclass(frozen=True)
class Embedded:
    vector: "NDArray[np.float32]"  # of length 1
    tokens: int


@dataclass(frozen=True)
class Ranked:
    score: float  # the model's own output: higher is more relevant
    tokens: int


class Embedder:
    def __init__(self, path: Path, params: LoadParams, backends: Backends, task: Task) -> None:
        self._name = path.name
        self._params = params
        with ExitStack() as stack, native.captured_log() as log:
            model = stack.enter_context(open_model(path, path.name, params, backends, log, task, dry=False))
            self._context = stack.enter_context(open_context(model, path.name, params, log))
            if llama.llama_pooling_type(self._context) == llama.LLAMA_POOLING_TYPE_NONE:
                raise UserError(
                    tr("{file} does not make one vector of a text. Choose a sentence embedding model.", file=path.name)
                )
            self._batch = Batch(self._context)
            stack.callback(self._batch.close)
            self._vocabulary = Vocabulary(model)
            self._most_tokens: int = min(params.batch, llama.llama_model_n_ctx_train(model) or params.batch)
            self._width: int = 1 if params.ranks else llama.llama_model_n_embd_out(model)
            self._rerank_template = (llama.llama_model_chat_template(model, b"rerank") or b"").decode(errors="replace")
            self._token_types = self._read_token_types(path) if params.ranks else None
            self.measured = load_log.buffers(log.text, dict(params.gpus))
            if params.batch <= self._most_tokens:  # BERT has no positions beyond its training
                warm_up(self._batch, path.name, params, backends, task)
            self.close = stack.pop_all().close
        self._governor = Governor(params, None if params.gpus else ContentionMeter(params.threads))

    def _read_token_types(self, path: Path) -> "TokenTypes | None":
        from inglenook.engine.token_types import TokenTypes  # it brings numpy

        marks = self._frame([])[0]
        is_plain_pair = bool(marks) and not self._rerank_template
        return TokenTypes(path, marks[-1]) if is_plain_pair and TokenTypes.are_in(path) else None

    @cached_property
    def _known_scripts(self) -> set[str]:
        pieces = (self._vocabulary.piece(token).decode(errors="ignore") for token in range(self._vocabulary.size))
        counts = Counter(map(main_script, pieces))
        return {script for script, count in counts.items() if count >= _TOKENS_OF_A_KNOWN_SCRIPT}

    def knows_script_of(self, text: str) -> bool:
        """False where the model could only spell the text out, so that its vector would be noise."""
        script = main_script(text)
        return bool(script) and (self._vocabulary.size >= _MULTILINGUAL_VOCABULARY or script in self._known_scripts)

    def tokens_of(self, text: str, number: int, *, truncate: bool) -> list[int]:
        if self._params.ranks:
            raise UserError(
                tr("{name} is a reranker, and makes no vectors. Choose an embedding model.", name=self._name)
            )
        most_characters = _MAX_CHARACTERS_A_TOKEN * self._most_tokens
        if len(text) > most_characters and not truncate:
            raise self._too_long(f"Input {number} is {len(text):,} characters")
        tokens = self._vocabulary.tokenize(text[:most_characters], framed=True)
        if not tokens:
            raise UserError(tr("Input {number} has no text. Leave it out.", number=str(number)))
        if len(tokens) <= self._most_tokens:
            return tokens
        if not truncate:
            raise self._too_long(f"Input {number} is {len(tokens)} tokens")
        return [*tokens[: self._most_tokens - 1], tokens[-1]]  # the last may be the marker that the model pools at

    def _too_long(self, what: str) -> UserError:
        """Only the API refuses a long text, so this is in English."""
        reason = f"{what}, and this model reads {self._most_tokens} tokens. Split it up."
        return UserError(reason)

    def pair_tokens(self, query: str, text: str) -> list[int]:
        """A text that is too long is scored by its start, as other rerankers do."""
        if not self._params.ranks:
            raise UserError(tr("{name} makes vectors, and cannot rerank. Choose a reranker.", name=self._name))
        most_characters = _MAX_CHARACTERS_A_TOKEN * self._most_tokens
        before, after = self._frame(self._plain_tokens(query[:most_characters]))
        room = self._most_tokens - len(before) - len(after)
        if room < self._most_tokens // 4:
            raise self._too_long(f"The query takes {len(before)} tokens")
        return [*before, *self._plain_tokens(text[:most_characters])[:room], *after]

    def _plain_tokens(self, text: str) -> list[int]:
        frame = self._vocabulary.tokenize("", framed=True)
        tokens = self._vocabulary.tokenize(text, framed=True)
        lead = int(frame[:1] == [self._vocabulary.bos])
        return tokens[lead : len(tokens) - (len(frame) - lead)]

    def _frame(self, query: list[int]) -> tuple[list[int], list[int]]:
        """Return the tokens before and after a document, laid out as llama-server does."""
        vocabulary = self._vocabulary
        if self._rerank_template:
            sides: list[list[int]] = [[], []]
            for side, half in zip(sides, self._rerank_template.split("{document}", 1), strict=False):
                for piece in re.split(r"(\{query\})", half):
                    side += query if piece == "{query}" else vocabulary.tokenize(piece)
            return sides[0], sides[1]
        frame = vocabulary.tokenize("", framed=True)
        start = [vocabulary.bos] if frame[:1] == [vocabulary.bos] else []
        end = frame[len(start) :]
        is_bert = llama.llama_vocab_type(vocabulary.handle) == llama.LLAMA_VOCAB_TYPE_WPM
        has_separator = llama.llama_vocab_get_add_sep(vocabulary.handle) and not is_bert
        separator = [llama.llama_vocab_sep(vocabulary.handle)] if has_separator else []
        return [*start, *query, *end, *separator], end

    def batches(self, texts: Sequence[Sequence[int]]) -> list[list[int]]:
        """Group the numbers of these texts, the longest first, each into the first batch that has room."""
        size = self._params.batch if self._params.gpus else min(self._params.batch, _CPU_BATCH_TOKENS)
        batches: list[list[int]] = []
        room: dict[int, int] = {}  # in the batches that may take more, by their place
        shortest = min(map(len, texts), default=0)
        for number in sorted(range(len(texts)), key=lambda number: -len(texts[number])):
            place = next((place for place, left in room.items() if left >= len(texts[number])), len(batches))
            if place == len(batches):
                batches.append([])
            batches[place].append(number)
            room[place] = room.get(place, size) - len(texts[number])
            if room[place] < shortest or len(batches[place]) == self._params.sequences:
                del room[place]
        return batches

    def abort(self) -> None:
        """Make a running `compute` raise Cancelled. Any thread may call this."""
        self._batch.abort()

    def compute(self, texts: Sequence[Sequence[int]]) -> list["NDArray[np.float32]"]:
        import numpy as np  # slow to import, and a plain chat needs none of it

        llama.llama_set_n_threads(self._context, *self._governor.threads(in_background=False))
        llama.llama_memory_clear(llama.llama_get_memory(self._context), False)
        self._batch.clear()
        for sequence, tokens in enumerate(texts):
            if self._token_types:
                self._batch.add_embeddings(sequence, self._token_types.embeddings(tokens))
            else:
                self._batch.add(sequence, 0, tokens, outputs=len(tokens))
        self._batch.compute()
        outputs = (llama.llama_get_embeddings_seq(self._context, sequence) for sequence in range(len(texts)))
        return [np.ctypeslib.as_array(output, (self._width,)).copy() for output in outputs]
