"""Choosing the next token."""

import secrets
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.conversation.options import DEFAULT_SAMPLING, SAMPLING_RANGES, Sampling
from inglenook.engine.decode.grammar import Grammar
from inglenook.engine.decode.rejection import DraftSampling, DraftToken
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.bridge import BridgeError, NativeSampler
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.prompt.reply_format import ReplyFormat
from inglenook.gguf_format.header import Header
from inglenook.inference.events import Token
from inglenook.inference.request import Request

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Our name for each setting, and its key under `general.sampling` in a model's file.
_OWN_DEFAULTS = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repeat_penalty": "penalty_repeat",
    "repeat_last_n": "penalty_last_n",
}
_WHOLE_NUMBERS = ("top_k", "repeat_last_n")
# llama.cpp's letters for the penalties, DRY, top-k, top-p, min-p and temperature.
_STAGES = "edkpmt"
_GREEDY_STAGES = "edt"
_MAX_INT = 2**31 - 1
_PENALIZED_CHARACTERS = 8000


def model_defaults(header: Header) -> Sampling:
    own: dict[str, Any] = {}
    for name, key in _OWN_DEFAULTS.items():
        value = header.metadata.get(f"general.sampling.{key}")
        if not isinstance(value, int | float):
            continue
        if name == "top_k" and value < 0:
            value = 0  # both mean no limit
        low, high = SAMPLING_RANGES[name]
        if low <= value <= high:
            own[name] = int(value) if name in _WHOLE_NUMBERS else round(value, 6)
    return Sampling(**own).over(DEFAULT_SAMPLING)


def _options(request: Request, sampling: Sampling, context: int) -> dict[str, Any]:
    def window(tokens: int | None) -> int:
        return context if tokens is None or tokens < 0 else min(tokens, context)

    # Frequency and presence are defined over the whole reply, llama.cpp's repeat penalty over its end.
    counts_all = sampling.frequency_penalty or sampling.presence_penalty
    seed = secrets.randbits(32) if sampling.seed is None else sampling.seed
    return asdict(sampling) | {
        "stages": _GREEDY_STAGES if sampling.temperature == 0 else _STAGES,
        "seed": seed % (2**32 - 1),  # 2**32 - 1 would ask the engine for a random seed
        "repeat_last_n": context if counts_all else window(sampling.repeat_last_n),
        "dry_penalty_last_n": window(sampling.dry_penalty_last_n),
        "logit_bias": request.logit_bias,
    }


def _thinking_options(request: Request, form: ReplyFormat, vocabulary: Vocabulary) -> dict[str, Any]:
    """The sampler follows the reasoning to end it at the budget, and to keep the grammar for calls out of it."""
    thinking = form.thinking
    budget = request.thinking_budget
    written = form.generation_prompt + form.resumed
    # The sampler counts what the prompt has after the opener. Past the budget, it would take that for the closer.
    if budget is not None and form.starts_in_reasoning and thinking.opener:
        after_opener = vocabulary.tokenize_continuation(written.rpartition(thinking.opener)[2])
        budget = max(budget, len(after_opener) + bool(form.resumed))
    return {
        "generation_prompt": written,
        "thinking_budget": -1 if budget is None or not form.is_chat else min(budget, _MAX_INT),
        "thinking_start": vocabulary.tokenize_continuation(thinking.opener),
        "thinking_ends": list(map(vocabulary.tokenize_continuation, thinking.closers)),
    }


class Sampler:
    def __init__(
        self, request: Request, form: ReplyFormat, defaults: Sampling, vocabulary: Vocabulary, context: int
    ) -> None:
        if unknown := [token for token in request.logit_bias if not 0 <= token < vocabulary.size]:
            raise UserError(
                tr(
                    "logit_bias names the token {token}. Use ids from 0 to {last}.",
                    token=str(unknown[0]),
                    last=str(vocabulary.size - 1),
                )
            )
        self._vocabulary = vocabulary
        self._alternatives = request.alternatives
        self._grammar = Grammar(request, form.thinking, vocabulary) if form.is_json else None
        sampling = request.sampling.over(defaults)
        options = _options(request, sampling, context)
        # Rejection draws other random numbers than a plain step, and when a draft is made depends on the clock. So a
        # request with a seed gets sure draft tokens only, and its text stays the same from run to run.
        may_reject = sampling.temperature and sampling.seed is None
        self.draft_sampling = DraftSampling(sampling, options["seed"]) if may_reject else None
        session = form.taught_calls or form.session
        self._has_call_grammar = bool(session and session.facts.grammar)
        options |= _thinking_options(request, form, vocabulary)
        # The grammar of optional calls fails on a token that holds the start of a call and then something else:
        # https://github.com/ggml-org/llama.cpp/issues/26787
        self._options_without_grammar = None if request.is_constrained else options | {"thinking_budget": -1}
        # A back end's sampler is made anew after each pause, so it must not need the reply so far, nor a seed's order.
        remembers = sampling.repeat_penalty != 1 or sampling.frequency_penalty or sampling.presence_penalty
        is_held = self._grammar or self._has_call_grammar or options["thinking_budget"] >= 0
        needs_order = sampling.temperature and sampling.seed is not None
        is_plain = not (remembers or sampling.dry_multiplier or is_held or needs_order) and self._alternatives is None
        self._plain_options = options if is_plain else None
        self._offloaded: NativeSampler | None = None
        try:
            self._native = NativeSampler(vocabulary.model, session, options)
        except BridgeError as error:
            raise UserError(
                tr("The grammar for these tools cannot be used: {error}. Simplify them.", error=error)
            ) from None
        # Penalties also count the answer that is being continued. A grammar for calls could take it for a call.
        if request.resume and (remembers or sampling.dry_multiplier) and not self._has_call_grammar:
            for token in vocabulary.tokenize_continuation(request.messages[-1].text[-_PENALIZED_CHARACTERS:]):
                self._native.accept(token)

    def offload(self, context: Any, sequence: int) -> None:
        """Have the back end sample, if it can. That spares copying every logit to the CPU."""
        if self._plain_options:
            options = self._plain_options | {"seed": secrets.randbits(31)}
            self._offloaded = NativeSampler(self._vocabulary.model, None, options)
            self._offloaded.offload(context, sequence)
            self.draft_sampling = None

    def recall(self) -> None:
        if self._offloaded:
            self._offloaded.close()
            self._offloaded = None

    def choose(
        self, batch: Batch, index: int, given: int | None, draft: DraftToken | None, *, is_reasoning: bool
    ) -> tuple[int, Token | None]:
        """Sample, unless the token is `given`. `draft` was proposed for it. Reasoning gets no logprobs."""
        reports = self._alternatives is not None and not is_reasoning
        if reports:
            import numpy as np  # slow to import, and a plain chat needs none of it

            logits = batch.logits(index, self._vocabulary.size)
            shifted = logits - logits.max()
            logprobs = shifted - np.log(np.exp(shifted).sum())
        token = self._sample(batch, index, draft) if given is None else given
        return token, self._with_logprobs(token, logprobs) if reports else None

    def _verified(self, batch: Batch, index: int, draft: DraftToken, sampling: DraftSampling) -> int:
        """Accept or replace a draft token that was sampled. Where that cannot be done, a plain sample stands."""
        plain = self._native.draw(batch.context, index)
        tokens, odds = self._native.odds()
        if len(tokens) == 1:
            return plain
        if self._has_call_grammar:  # the odds leave it out, so they hold only while it forbids none of these tokens
            self._native.draw(batch.context, index, grammar_first=True)
            if self._native.odds()[0].tobytes() != tokens.tobytes():
                self.draft_sampling = None
                return plain
        verified = sampling.verify(draft, tokens, odds)
        return plain if verified is None else verified

    def _next(self, batch: Batch, index: int, draft: DraftToken | None) -> int:
        if not (draft and draft.odds and self.draft_sampling):
            return (self._offloaded or self._native).next(batch.context, index)
        token = self._verified(batch, index, draft, self.draft_sampling)
        self._native.accept(token)
        return token

    def _sample(self, batch: Batch, index: int, draft: DraftToken | None) -> int:
        if self._grammar:
            self._grammar.forbid(batch.logits(index, self._vocabulary.size))
        try:
            token = self._next(batch, index, draft)
        except BridgeError:  # its reason may quote the reply
            options = self._options_without_grammar
            self._options_without_grammar = None
            if not options:
                raise UserError(tr("The model could not go on within the schema. Try again, or simplify it.")) from None
            self._native.close()
            self._native = NativeSampler(self._vocabulary.model, None, options)
            return self._sample(batch, index, None)
        if self._grammar:
            self._grammar.accept(token)
        return token

    def _with_logprobs(self, chosen: int, logprobs: "NDArray[np.float32]") -> Token:
        def described(token: int, *others: Token) -> Token:
            piece = self._vocabulary.piece(token)
            ends = self._vocabulary.ends_reply(token)
            return Token(token, piece, max(float(logprobs[token]), -9999.0), ends, others)

        count = min(self._alternatives or 0, len(logprobs) - 1)
        likeliest = sorted((-logprobs).argpartition(count)[:count].tolist(), key=lambda token: -logprobs[token])
        return described(chosen, *map(described, likeliest))

    def close(self) -> None:
        self.recall()
        self._native.close()
