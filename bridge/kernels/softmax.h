// The softmax of attention, computed as the cells of the KV cache go by.
#pragma once

#include "attention_block.h"

#include <algorithm>

namespace inglenook {

constexpr float LOG2_E = 1.44269504f;

// Replaces each score s by cap * tanh(s).
inline void soft_cap(float * scores, float cap) {
    UNROLL
    for (int at = 0; at < BLOCK; at += LANES) {
        const floats growth = exp2(smaller(splat(60), mul(load(scores + at), splat(2 * LOG2_E))));
        store(scores + at, mul(splat(cap), div(sub(growth, splat(1)), add(growth, splat(1)))));
    }
}

// A softmax over the cells so far, for one query. Scores are in units of log2.
// In memory it is followed by the sum of the values, each times its cell's weight.
struct alignas(CACHE_LINE) Softmax {
    static constexpr float NO_SCORE = -1e38f;

    float weights[LANES];  // their sum is that of exp2(score - top)
    float top;             // the largest score

    float * values() { return reinterpret_cast<float *>(this + 1); }

    void clear(int width) {
        store(weights, splat(0));
        top = NO_SCORE;
        std::fill_n(values(), width, 0.0f);
    }

    // Turns a block's scores into weights, and makes the values so far agree with them. `mask` is in f16.
    SIMD_INLINE void add_block(float * scores, const uint16_t * mask, float mask_factor, int width) {
        floats masked[BLOCK / LANES];
        floats largest = splat(top);
        UNROLL
        for (int at = 0; at < BLOCK / LANES; at++) {
            masked[at] = fma(load_halves(mask + at * LANES), splat(mask_factor), load(scores + at * LANES));
            largest    = larger(masked[at], largest);
        }
        floats sum = load(weights);
        if (const float new_top = largest_lane(largest); new_top > top) {
            const floats shrink = exp2(splat(top - new_top));
            for (int at = 0; at < width; at += LANES) {
                store(values() + at, mul(load(values() + at), shrink));
            }
            sum = mul(sum, shrink);
            top = new_top;
        }
        const floats tops = splat(top);
        UNROLL
        for (int at = 0; at < BLOCK / LANES; at++) {
            const floats weight = exp2(sub(masked[at], tops));
            store(scores + at * LANES, weight);
            sum = add(sum, weight);
        }
        store(weights, sum);
    }
};

// Joins the softmaxes of a query's segments. Its values are gathered in the operation's own output.
struct Total {
    float top;
    float weight;

    void add(Softmax & part, float * output, int width) {
        float part_weight = 0;
        for (const float lane : part.weights) {
            part_weight += lane;
        }
        if (part_weight == 0) {
            return;
        }
        const float   new_top     = std::max(top, part.top);
        const float   shrink      = first_lane(exp2(splat(top - new_top)));
        const float   part_shrink = first_lane(exp2(splat(part.top - new_top)));
        const float * values      = part.values();
        for (int at = 0; at < width; at++) {
            output[at] = output[at] * shrink + values[at] * part_shrink;
        }
        weight = weight * shrink + part_weight * part_shrink;
        top    = new_top;
    }

    void finish(float * output, int width) const {
        const float inverse = weight == 0 ? 0 : 1 / weight;
        for (int at = 0; at < width; at++) {
            output[at] *= inverse;
        }
    }
};

}  // namespace inglenook
