// The arithmetic of a matrix product: a few tokens, quantized to int8, times a few panels of weights.
// A panel is LANES rows of the matrix, with a row in each lane.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace inglenook {

using namespace simd;

constexpr int CHUNK       = 256;  // columns that are handled at a time
constexpr int TILE_PANELS = LANES == 4 ? 4 : 2;
constexpr int TILE_ROWS   = TILE_PANELS * LANES;
constexpr int TILE_TOKENS = (REGISTERS == 16 ? 10 : 16) / TILE_PANELS;  // by the registers that the dots may take

// The columns of a chunk fall into groups of 16 or 32, and a weight is scale * factor * (quant - offset) + min.
// With factors, the chunk has one scale. Without them, each group has its own.
struct PanelScales {
    ints   factors[CHUNK / 16];
    floats scales[CHUNK / 32];
    floats mins[CHUNK / 16];
};

// One chunk of TILE_ROWS rows, unpacked.
struct Tile {
    ints        quants[TILE_PANELS][CHUNK / 4];
    PanelScales scales[TILE_PANELS];
    ints        totals[TILE_TOKENS * TILE_PANELS];  // as local variables, they would push the dots out of the registers
};

// The quantized activations of some tokens: token t's, for a chunk, are at first + chunk * chunk_stride + offsets[t].
struct TokenList {
    const uint8_t * first;
    size_t          chunk_stride;
    const size_t *  offsets;
};

enum : int { HAS_OFFSET = 1, HAS_FACTORS = 2, HAS_MINS = 4, IS_WIDE = 8 };

// The arithmetic that several formats of weights share. It rounds alike for any number of tokens and panels.
template <int GROUP_COLUMNS, int FEATURES> struct TileScheme {
    static constexpr int  GROUP   = GROUP_COLUMNS;
    static constexpr int  GROUPS  = CHUNK / GROUP;
    static constexpr int  STEPS   = GROUP / 4;
    static constexpr bool OFFSETS = (FEATURES & HAS_OFFSET) != 0;
    static constexpr bool FACTORS = (FEATURES & HAS_FACTORS) != 0;
    static constexpr bool MINS    = (FEATURES & HAS_MINS) != 0;
    static constexpr bool WIDE    = (FEATURES & IS_WIDE) != 0;
    static constexpr int  BLOCK   = FACTORS ? CHUNK : GROUP;  // columns that share a scale

    // One chunk of one token. As in ggml, it has as many scales as the weights have.
    struct Activations {
        int8_t  quants[CHUNK];
        float   scales[CHUNK / BLOCK];
        int32_t starts[OFFSETS ? GROUPS : 1];  // of each group's dot, to take the weights' offset away
        float   sums[MINS ? GROUPS : 1];       // of each group, to multiply its min by
    };

    static SIMD_INLINE int64_t groups_in(int64_t columns) {
        return FACTORS || columns >= CHUNK ? GROUPS : columns / GROUP;
    }

    static void quantize(const float * values, int64_t columns, int offset, void * to) {
        Activations & out    = *static_cast<Activations *>(to);
        const int64_t groups = groups_in(columns);
        float         inverses[CHUNK / BLOCK];
        NO_UNROLL
        for (int64_t block = 0; block < groups * GROUP / BLOCK; block++) {
            floats magnitudes = splat(0);
            UNROLL
            for (int at = 0; at < BLOCK; at += LANES) {
                const ints bits = as_ints(load(values + block * BLOCK + at));
                magnitudes      = larger(magnitudes, as_floats(bit_and(bits, splat_int(INT32_MAX))));
            }
            const float largest = largest_lane(magnitudes);
            out.scales[block]   = largest * (1.0f / 127);
            inverses[block]     = largest > 1e-30f ? 127 / largest : 0;
        }
        NO_UNROLL
        for (int64_t group = 0; group < groups; group++) {
            const int64_t block = FACTORS ? 0 : group;
            ints          sums  = splat_int(0);
            UNROLL
            for (int at = 0; at < GROUP; at += LANES) {
                const ints quants = to_ints(mul(load(values + group * GROUP + at), splat(inverses[block])));
                store_bytes(out.quants + group * GROUP + at, quants);
                sums = add(sums, quants);
            }
            int32_t lanes[LANES];
            store(lanes, sums);
            int64_t halves[2] = {};  // of the quants that go to the front of a dot's lanes, and to the back
            UNROLL
            for (int lane = 0; lane < LANES; lane++) {
                halves[lane % 4 / 2] += lanes[lane];
            }
            const int16_t front = static_cast<int16_t>(halves[0]);
            const int16_t back  = static_cast<int16_t>(halves[1]);
            if constexpr (OFFSETS) {
                out.starts[group] = dot_start(-offset * front, -offset * back);
            }
            if constexpr (MINS) {
                out.sums[group] = out.scales[block] * static_cast<float>(front + back);
            }
        }
    }

    // The product of one chunk, a group at a time. `totals` and `sums` have PANELS vectors for each token.
    template <int TOKENS, int PANELS> struct Product {
        const Activations * tokens[TOKENS];
        const PanelScales * panels;
        ints *              totals;
        floats *            sums;

        SIMD_INLINE void start(const TokenList & list, int64_t chunk) {
            UNROLL
            for (int t = 0; t < TOKENS; t++) {
                tokens[t] =
                    reinterpret_cast<const Activations *>(list.first + chunk * list.chunk_stride + list.offsets[t]);
            }
            if constexpr (FACTORS) {
                UNROLL
                for (int at = 0; at < TOKENS * PANELS; at++) {
                    totals[at] = splat_int(0);
                }
            }
        }

        // `quants(step, panel)` gives four columns of the group.
        template <typename Quants> SIMD_INLINE void add_group(int64_t group, const Quants & quants) const {
            ints dots[TOKENS * PANELS];
            UNROLL
            for (int step = 0; step < STEPS; step++) {
                ints weights[PANELS];
                UNROLL
                for (int p = 0; p < PANELS; p++) {
                    weights[p] = quants(step, p);
                    keep_in_register(weights[p]);
                }
                UNROLL
                for (int t = 0; t < TOKENS; t++) {
                    const ints activations = splat_int(load_word(tokens[t]->quants + group * GROUP + 4 * step));
                    UNROLL
                    for (int p = 0; p < PANELS; p++) {
                        const ints dot =
                            step ? dots[t * PANELS + p] : splat_int(OFFSETS ? tokens[t]->starts[group] : 0);
                        dots[t * PANELS + p] = dot_add<WIDE>(dot, weights[p], activations);
                        keep_in_register(dots[t * PANELS + p]);
                    }
                }
            }
            UNROLL
            for (int at = 0; at < TOKENS * PANELS; at++) {
                const PanelScales & panel = panels[at % PANELS];
                if constexpr (FACTORS) {
                    totals[at] = add(totals[at], dot_scaled<WIDE>(dots[at], panel.factors[group]));
                } else {
                    const floats scale = mul(panel.scales[group], splat(tokens[at / PANELS]->scales[group]));
                    sums[at]           = fma(to_floats(dot_total<WIDE>(dots[at])), scale, sums[at]);
                }
            }
        }

        SIMD_INLINE void finish([[maybe_unused]] int64_t groups) const {
            if constexpr (FACTORS || MINS) {
                floats results[TOKENS * PANELS];
                UNROLL
                for (int at = 0; at < TOKENS * PANELS; at++) {
                    results[at] = sums[at];
                    if constexpr (FACTORS) {
                        const floats scale = mul(panels[at % PANELS].scales[0], splat(tokens[at / PANELS]->scales[0]));
                        results[at]        = fma(to_floats(totals[at]), scale, results[at]);
                    }
                }
                for (int64_t group = 0; MINS && group < groups; group++) {
                    UNROLL
                    for (int at = 0; at < TOKENS * PANELS; at++) {
                        const floats activations = splat(tokens[at / PANELS]->sums[group]);
                        results[at]              = fma(panels[at % PANELS].mins[group], activations, results[at]);
                    }
                }
                UNROLL
                for (int at = 0; at < TOKENS * PANELS; at++) {
                    sums[at] = results[at];
                }
            }
        }
    };

    // Adds to `sums`, which has TILE_PANELS vectors for each token.
    template <int TOKENS>
    static void multiply_unpacked(Tile & tile, int64_t chunk, int64_t columns, const TokenList & list, floats * sums) {
        Product<TOKENS, TILE_PANELS> product = { {}, tile.scales, tile.totals, sums };
        product.start(list, chunk);
        // The tokens that come next mostly lie next in memory.
        constexpr int   SHARE  = TOKENS * sizeof(Activations) / GROUPS;
        const uint8_t * ahead  = reinterpret_cast<const uint8_t *>(product.tokens[TOKENS - 1] + 1);
        const int64_t   groups = groups_in(columns);
        NO_UNROLL
        for (int64_t group = 0; group < groups; group++) {
            UNROLL
            for (int at = 0; at < SHARE; at += CACHE_LINE) {
                prefetch(ahead + group * SHARE + at);
            }
            product.add_group(
                group, [&](int step, int panel) INLINE_LAMBDA { return tile.quants[panel][group * STEPS + step]; });
        }
        product.finish(groups);
    }
};

}  // namespace inglenook
