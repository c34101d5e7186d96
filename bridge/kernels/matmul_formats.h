// For each format of weights, the functions that multiply some of its rows.
#pragma once

#include "matmul_tile.h"
#include "weight_formats.h"

#include <utility>

namespace inglenook {

// Up to this many tokens are multiplied as the weights are read, which is quicker than to store and load those.
constexpr int DIRECT_TOKENS = 4;

// Some rows of a matrix.
struct WeightRows {
    const uint8_t * first;
    size_t          row_bytes;
    int64_t         columns;
};

template <typename Weights, typename Use>
SIMD_INLINE void read_chunk(Blocks blocks, int64_t groups, PanelScales & scales, const Use & use) {
    NO_UNROLL
    for (int64_t index = 0; index < groups / (Weights::Scheme::BLOCK / Weights::Scheme::GROUP); index++) {
        Weights::read(blocks, index, scales, use);
        blocks.first += sizeof(typename Weights::Block);
    }
}

template <typename Weights>
constexpr size_t CHUNK_BYTES = CHUNK / Weights::Scheme::BLOCK * sizeof(typename Weights::Block);

// Multiplies one panel, and writes a vector for each token, TILE_PANELS apart. Meanwhile it prefetches the panel at
// `ahead`, in order and at an even pace: the processor's own prefetching does not follow LANES short rows.
template <typename Weights, int TOKENS>
void multiply_directly(const WeightRows & rows, const uint8_t * ahead, const TokenList & list, floats * results) {
    using Scheme              = typename Weights::Scheme;
    constexpr int GROUP_BYTES = LANES * CHUNK_BYTES<Weights> / Scheme::GROUPS;
    constexpr int WHOLE_LINES = GROUP_BYTES / CACHE_LINE * CACHE_LINE;
    PanelScales   scales;
    ints          totals[TOKENS];
    floats        sums[TOKENS];
    UNROLL
    for (int t = 0; t < TOKENS; t++) {
        sums[t] = splat(0);
    }
    typename Scheme::template Product<TOKENS, 1> product = { {}, &scales, totals, sums };

    const uint8_t * line = ahead;  // the next to prefetch; to ask for a line twice is slower
    for (int64_t chunk = 0; chunk * CHUNK < rows.columns; chunk++) {
        const int64_t groups = Scheme::groups_in(rows.columns - chunk * CHUNK);
        const Blocks  blocks(rows.first + chunk * CHUNK_BYTES<Weights>, rows.row_bytes);
        product.start(list, chunk);
        read_chunk<Weights>(blocks, groups, scales, [&](int64_t group, const auto & quants) INLINE_LAMBDA {
            UNROLL
            for (int at = 0; at < WHOLE_LINES; at += CACHE_LINE) {
                prefetch_from_ram(line + at);
            }
            line += WHOLE_LINES;
            ahead += GROUP_BYTES;
            if (line < ahead) {
                prefetch_from_ram(line);
                line += CACHE_LINE;
            }
            product.add_group(group, [&](int step, int) INLINE_LAMBDA { return quants(step); });
        });
        product.finish(groups);
    }
    UNROLL
    for (int t = 0; t < TOKENS; t++) {
        results[t * TILE_PANELS] = sums[t];
    }
}

template <typename Weights> void unpack(const WeightRows & rows, int64_t chunk, Tile & tile) {
    using Scheme         = typename Weights::Scheme;
    const int64_t groups = Scheme::groups_in(rows.columns - chunk * CHUNK);
    NO_UNROLL
    for (int64_t panel = 0; panel < TILE_PANELS; panel++) {
        const Blocks blocks(rows.first + panel * LANES * rows.row_bytes + chunk * CHUNK_BYTES<Weights>, rows.row_bytes);
        ints *       out = tile.quants[panel];
        read_chunk<Weights>(blocks, groups, tile.scales[panel], [&](int64_t group, const auto & quants) INLINE_LAMBDA {
            constexpr int STEPS = Weights::Scheme::STEPS;
            UNROLL
            for (int step = 0; step < STEPS; step++) {
                out[group * STEPS + step] = quants(step);
            }
        });
    }
}

// The arrays have a function for one token, one for two, and so on.
struct Format {
    void (*quantize)(const float *, int64_t, int, void *);
    void (*multiply_directly[DIRECT_TOKENS])(const WeightRows &, const uint8_t *, const TokenList &, floats *);
    void (*unpack)(const WeightRows &, int64_t, Tile &);
    void (*multiply_unpacked[TILE_TOKENS])(Tile &, int64_t, int64_t, const TokenList &, floats *);
    int    offset;
    size_t activation_bytes;
};

template <typename Weights, int... DIRECT, int... TOKENS>
constexpr Format make_format(std::integer_sequence<int, DIRECT...>, std::integer_sequence<int, TOKENS...>) {
    using Scheme = typename Weights::Scheme;
    return { &Scheme::quantize, { &multiply_directly<Weights, DIRECT + 1>... },
             &unpack<Weights>,  { &Scheme::template multiply_unpacked<TOKENS + 1>... },
             Weights::OFFSET,   sizeof(typename Scheme::Activations) };
}

template <typename Weights>
constexpr Format FORMAT = make_format<Weights>(std::make_integer_sequence<int, DIRECT_TOKENS>(),
                                               std::make_integer_sequence<int, TILE_TOKENS>());

inline const Format * format_of(ggml_type type) {
    // clang-format off
    switch (type) {
        case GGML_TYPE_Q4_0:   return &FORMAT<Q4_0>;
        case GGML_TYPE_Q4_1:   return &FORMAT<Q4_1>;
        case GGML_TYPE_Q5_0:   return &FORMAT<Q5_0>;
        case GGML_TYPE_Q5_1:   return &FORMAT<Q5_1>;
        case GGML_TYPE_Q8_0:   return &FORMAT<Q8_0>;
        case GGML_TYPE_MXFP4:  return &FORMAT<MXFP4>;
        case GGML_TYPE_IQ4_NL: return &FORMAT<IQ4_NL>;
        case GGML_TYPE_Q2_K:   return &FORMAT<Q2_K>;
        case GGML_TYPE_Q3_K:   return &FORMAT<Q3_K>;
        case GGML_TYPE_Q4_K:   return &FORMAT<Q4_K>;
        case GGML_TYPE_Q5_K:   return &FORMAT<Q5_K>;
        case GGML_TYPE_Q6_K:   return &FORMAT<Q6_K>;
        case GGML_TYPE_IQ4_XS: return &FORMAT<IQ4_XS>;
        default:               return nullptr;
    }
    // clang-format on
}

}  // namespace inglenook
