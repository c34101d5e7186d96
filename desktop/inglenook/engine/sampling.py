"""Choosing the next token."""

import math
import secrets
from typing import Any

from inglenook.engine.native import llama
from inglenook.engine.vocabulary import Vocabulary
from inglenook.header import Header
from inglenook.options import DEFAULT_SAMPLING, SAMPLING_RANGES, Sampling

_PENALTY_WINDOW = 64
_OWN_DEFAULTS = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repeat_penalty": "penalty_repeat",
}


def model_defaults(header: Header) -> Sampling:
    own: dict[str, Any] = {}
    for name, key in _OWN_DEFAULTS.items():
        value, (low, high) = header.metadata.get(f"general.sampling.{key}"), SAMPLING_RANGES[name]
        if isinstance(value, int | float) and low <= value <= high:
            own[name] = int(value) if name == "top_k" else round(value, 6)
    return Sampling(**own).over(DEFAULT_SAMPLING)


class Sampler:
    def __init__(self, sampling: Sampling, vocabulary: Vocabulary, context: int) -> None:
        """`sampling` has every value but the seed."""
        self._chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        stages = []
        if banned := vocabulary.suppressed:
            biases = (llama.llama_logit_bias * len(banned))(*((token, -math.inf) for token in banned))
            stages.append(llama.llama_sampler_init_logit_bias(vocabulary.size, len(banned), biases))
        penalties = sampling.repeat_penalty, sampling.frequency_penalty, sampling.presence_penalty
        if penalties != (1, 0, 0):
            # Frequency and presence are defined over the whole reply, llama.cpp's repeat penalty over its end.
            window = context if any(penalties[1:]) else _PENALTY_WINDOW
            stages.append(llama.llama_sampler_init_penalties(vocabulary.size, window, *penalties))
        if sampling.temperature == 0:
            stages.append(llama.llama_sampler_init_greedy())
        else:
            # 2**32 - 1 would ask the engine for a random seed.
            seed = (secrets.randbits(32) if sampling.seed is None else sampling.seed) % (2**32 - 1)
            stages += [
                llama.llama_sampler_init_top_k(sampling.top_k),
                llama.llama_sampler_init_top_p(sampling.top_p, 1),
                llama.llama_sampler_init_min_p(sampling.min_p, 1),
                llama.llama_sampler_init_temp(sampling.temperature),
                llama.llama_sampler_init_dist(seed),
            ]
        for stage in stages:
            llama.llama_sampler_chain_add(self._chain, stage)

    def sample(self, context: Any, index: int) -> int:
        token: int = llama.llama_sampler_sample(self._chain, context, index)
        return token

    def close(self) -> None:
        llama.llama_sampler_free(self._chain)
