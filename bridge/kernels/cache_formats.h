// Reads the rows of a KV cache as vectors of f32.
#pragma once

#define GGML_COMMON_DECL_CPP
#include "ggml-common.h"
#include "simd.h"

namespace inglenook {

using namespace simd;

// A format of the cache is read in units of UNIT dimensions.
// `read_across` reads a unit of LANES cells, and calls `use(dimension, vector)` for each dimension in turn.
// `read_along` gives LANES dimensions of one cell, from dimension `at` of a unit.

struct F16Cache {
    static constexpr int UNIT       = 8;
    static constexpr int UNIT_BYTES = 16;

    template <typename Use>
    static SIMD_INLINE void read_across(const uint8_t * const * rows, size_t unit, const Use & use) {
        ints pairs[4];
        load_transposed(rows, unit, pairs);
        UNROLL
        for (int pair = 0; pair < 4; pair++) {
            use(2 * pair, low_halves(pairs[pair]));
            use(2 * pair + 1, high_halves(pairs[pair]));
        }
    }

    static SIMD_INLINE floats read_along(const uint8_t * unit, int at) { return load_halves(unit + 2 * at); }
};

struct Q8Cache {
    static constexpr int UNIT       = QK8_0;
    static constexpr int UNIT_BYTES = sizeof(block_q8_0);
    static constexpr int QUANTS     = offsetof(block_q8_0, qs);

    template <typename Use>
    static SIMD_INLINE void read_across(const uint8_t * const * rows, size_t unit, const Use & use) {
        ints words[4];
        load_transposed(rows, unit, words);
        const floats scales = low_halves(words[0]);
        NO_UNROLL
        for (int64_t half = 0; half < UNIT; half += 16) {
            load_transposed(rows, unit + QUANTS + half, words);
            UNROLL
            for (int at = 0; at < 16; at++) {
                use(half + at, mul(to_floats(signed_byte(words[at / 4], at % 4)), scales));
            }
        }
    }

    static SIMD_INLINE floats read_along(const uint8_t * unit, int at) {
        return mul(to_floats(load_bytes(unit + QUANTS + at)), splat_half(unit));
    }
};

struct Q4Cache {
    static constexpr int UNIT       = QK4_0;
    static constexpr int UNIT_BYTES = sizeof(block_q4_0);
    static constexpr int QUANTS     = offsetof(block_q4_0, qs);

    static SIMD_INLINE floats nibble(ints lanes, int bit, floats scale) {
        return fma(to_floats(bit_and(shift_right(lanes, bit), splat_int(0xF))), scale, mul(scale, splat(-8)));
    }

    template <typename Use>
    static SIMD_INLINE void read_across(const uint8_t * const * rows, size_t unit, const Use & use) {
        ints words[4];
        load_transposed(rows, unit, words);
        const floats scales = low_halves(words[0]);
        load_transposed(rows, unit + QUANTS, words);
        NO_UNROLL
        for (int64_t half = 0; half < UNIT; half += 16) {
            UNROLL
            for (int at = 0; at < 16; at++) {
                use(half + at, nibble(words[at / 4], 8 * (at % 4), scales));
            }
            UNROLL
            for (int word = 0; word < 4; word++) {
                words[word] = shift_right(words[word], 4);
            }
        }
    }

    static SIMD_INLINE floats read_along(const uint8_t * unit, int at) {
        return nibble(load_bytes(unit + QUANTS + at % 16), at / 16 * 4, splat_half(unit));
    }
};

template <typename Cache> constexpr size_t bytes_of(size_t dimensions) {
    return dimensions / Cache::UNIT * Cache::UNIT_BYTES;
}

// VECTORS vectors of a cell's row, from dimension `first`, which is a multiple of their width.
template <typename Cache, int VECTORS> SIMD_INLINE void read_row(const uint8_t * row, size_t first, floats * out) {
    const uint8_t * units  = row + bytes_of<Cache>(first);
    const int       within = VECTORS * LANES < Cache::UNIT ? static_cast<int>(first % Cache::UNIT) : 0;
    UNROLL
    for (int vector = 0; vector < VECTORS; vector++) {
        out[vector] = Cache::read_along(units + bytes_of<Cache>(vector * LANES), within + vector * LANES % Cache::UNIT);
    }
}

}  // namespace inglenook
