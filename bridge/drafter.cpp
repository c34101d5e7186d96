// llama.cpp's drivers for MTP, EAGLE-3 and DFlash drafters, for inglenook/engine/llama/drafter.py.
//
// A function that fails returns null or a negative number, and leaves its reason in inglenook_output().

#include "common.h"
#include "computing.h"
#include "guard.h"
#include "llama.h"
#include "speculative.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

// From src/llama-ext.h, which is not among the engine's public headers.
LLAMA_API ggml_cgraph * llama_graph_reserve(llama_context * ctx, uint32_t n_tokens, uint32_t n_seqs, uint32_t n_outputs);

using inglenook::guarded;

struct inglenook_drafter {
    llama_context *                            target;
    common_speculative_ptr                     driver;
    llama_tokens                               no_prompt;  // only the n-gram drivers read the prompt
    llama_tokens                               tokens;
    std::vector<std::vector<llama_token_data>> candidates;  // that each of `tokens` was sampled from
};

// `type` is a name of llama.cpp's, such as "draft-mtp". From now on, `target` hands out its hidden states.
BRIDGE_API inglenook_drafter * inglenook_drafter_open(llama_context * target,
                                                      llama_context * own,
                                                      const char *    type,
                                                      int             max_tokens) {
    return guarded<inglenook_drafter *>(nullptr, [&]() {
        common_params_speculative params;
        params.types                  = common_speculative_types_from_names({ type });
        params.draft.ctx_tgt          = target;
        params.draft.ctx_dft          = own;
        params.draft.n_max            = max_tokens;
        params.draft.backend_sampling = false;
        params.draft.probabilistic    = true;

        auto drafter    = std::make_unique<inglenook_drafter>();
        drafter->target = target;
        drafter->driver.reset(common_speculative_init(params, llama_n_seq_max(own)));
        if (!drafter->driver) {
            throw std::runtime_error("the engine has no driver for it");
        }
        return drafter.release();
    });
}

BRIDGE_API void inglenook_drafter_free(inglenook_drafter * drafter) {
    delete drafter;
}

BRIDGE_API int inglenook_drafter_max_tokens(const inglenook_drafter * drafter) {
    return common_speculative_n_max(drafter->driver.get());
}

// Builds the target's graph without computing it. The engine aborts if it lacks a state that the drafter reads.
BRIDGE_API int inglenook_drafter_check_target(inglenook_drafter * drafter) {
    return guarded(-1, [&]() {
        if (!llama_graph_reserve(drafter->target, 1, 1, 1)) {
            throw std::runtime_error("the model's graph cannot be built");
        }
        return 0;
    });
}

// Computes one token with the target, which makes it reserve its buffers again. That throws if memory runs out.
BRIDGE_API int inglenook_drafter_run_target(inglenook_drafter * drafter, llama_token token) {
    return guarded(-1, [&]() {
        const inglenook::computing computing;

        common_batch batch(drafter->target);
        batch.add(token, 0, 0, true);
        if (llama_process(drafter->target, LLAMA_PROCESS_TYPE_DECODE, batch.get()) != 0) {
            throw std::runtime_error("the model fails to compute");
        }
        llama_synchronize(drafter->target);
        return 0;
    });
}

// Reads the first `count` tokens of the target's last batch. The target gave logits for the last `outputs` of them.
BRIDGE_API int inglenook_drafter_follow(inglenook_drafter * drafter,
                                        llama_seq_id        sequence,
                                        llama_pos           position,
                                        const llama_token * tokens,
                                        int                 count,
                                        int                 outputs) {
    return guarded(-1, [&]() {
        const inglenook::computing computing;

        common_batch batch;
        for (int at = 0; at < count; at++) {
            batch.add(tokens[at], position + at, sequence, at >= count - outputs);
        }
        if (!common_speculative_process(drafter->driver.get(), batch)) {
            throw std::runtime_error("it fails to read the model's states");
        }
        return 0;
    });
}

// Drafts what follows `last`, which stands at `position`, and returns how many tokens it wrote to `tokens`.
// With a temperature, a driver that can samples them.
BRIDGE_API int inglenook_drafter_draft(inglenook_drafter * drafter,
                                       llama_seq_id        sequence,
                                       llama_pos           position,
                                       llama_token         last,
                                       float               temperature,
                                       uint32_t            seed,
                                       llama_token *       tokens,
                                       int                 max_tokens) {
    return guarded(-1, [&]() {
        const inglenook::computing computing;

        drafter->tokens.clear();
        drafter->candidates.clear();

        common_speculative_draft_params & params = common_speculative_get_draft_params(drafter->driver.get(), sequence);
        params.drafting = true;
        params.n_max    = max_tokens;
        params.pos0     = position;
        params.id_last  = last;
        params.prompt   = &drafter->no_prompt;
        params.result   = &drafter->tokens;
        params.result_q = temperature > 0 ? &drafter->candidates : nullptr;
        params.temp     = temperature;
        params.seed     = seed;
        try {
            common_speculative_draft(drafter->driver.get());
        } catch (...) {
            params.drafting = false;  // or the next draft, of any sequence, would take this one up again
            throw;
        }
        const int count = std::min(max_tokens, static_cast<int>(drafter->tokens.size()));
        std::copy_n(drafter->tokens.begin(), count, tokens);
        return count;
    });
}

// The candidates that a token of the last draft was sampled from. There are none if it was not sampled.
BRIDGE_API const llama_token_data * inglenook_drafter_candidates(const inglenook_drafter * drafter,
                                                                 size_t                    index,
                                                                 size_t *                  count) {
    *count = index < drafter->candidates.size() ? drafter->candidates[index].size() : 0;
    return *count ? drafter->candidates[index].data() : nullptr;
}
