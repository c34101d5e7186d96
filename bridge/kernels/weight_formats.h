// Reads ggml's quantized weights, as they lie in a model's file, as panels for matmul_tile.h.
//
// A format gives its `Block`, its `Scheme`, the OFFSET that its quants are too large by, and `read`. That takes the
// block with this index in its chunk, writes its scales, and then calls `use(group, quants)` for each of its groups.
// `quants(step)` gives four columns of the group.
#pragma once

#define GGML_COMMON_DECL_CPP
#define GGML_COMMON_IMPL_CPP
#include "ggml-common.h"
#include "matmul_tile.h"

namespace inglenook {

// The same block of LANES rows.
struct Blocks : StridedRows {
    SIMD_INLINE Blocks(const uint8_t * first, size_t row_bytes) : StridedRows{ first, row_bytes } {}

    SIMD_INLINE void load_4_words(size_t offset, ints * words) const { load_transposed(*this, offset, words); }

    SIMD_INLINE void load_8_words(size_t offset, ints * words) const {
        load_4_words(offset, words);
        load_4_words(offset + 16, words + 4);
    }

    SIMD_INLINE ints first_word() const {
        ints words[4];
        load_4_words(0, words);
        return words[0];
    }

    SIMD_INLINE ints last_word(size_t block_bytes) const {
        ints words[4];
        load_4_words(block_bytes - 16, words);
        return words[3];
    }
};

// The factor of narrow weights, from one signed byte of each lane.
SIMD_INLINE ints narrow_factor(ints lanes, int index) {
    return dot_factor<false>(signed_byte(lanes, index));
}

// 32 quants in 16 bytes: the low nibbles, and then the high ones.
struct Nibbles {
    ints words[4];

    SIMD_INLINE Nibbles(const Blocks & in, size_t offset) { in.load_4_words(offset, words); }

    SIMD_INLINE ints operator()(int step) const { return byte_field(words[step % 4], step / 4 * 4, 4); }
};

// Those, with a fifth bit for each in one word.
struct FiveBits {
    Nibbles nibbles;
    ints    fifths;

    SIMD_INLINE ints operator()(int step) const {
        const ints four_bits = bit_and(shift_right(fifths, 4 * step), splat_int(0xF));
        const ints spread    = mul(four_bits, splat_int(0x02040810));  // bit n goes to bit 4 of byte n
        return bit_or(nibbles(step), bit_and(spread, splat_byte(0x10)));
    }
};

// Nibbles that are indexes into a table of 16 values.
struct LookedUp {
    Nibbles nibbles;
    ints    table;

    SIMD_INLINE LookedUp(const Nibbles & nibbles, const int8_t * values, uint8_t offset) :
        nibbles(nibbles),
        table(lookup_table(values, offset)) {}

    SIMD_INLINE ints operator()(int step) const { return lookup(table, nibbles(step)); }
};

constexpr int WIDE_FEATURES = IS_WIDE | (WIDE_OFFSET ? HAS_OFFSET : 0);

// Blocks of 32 weights.

struct Q4_0 {
    using Block                 = block_q4_0;
    using Scheme                = TileScheme<32, HAS_OFFSET>;
    static constexpr int OFFSET = 8;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        out.scales[index] = low_halves(in.first_word());
        use(index, Nibbles(in, offsetof(Block, qs)));
    }
};

struct Q5_0 {
    using Block                 = block_q5_0;
    using Scheme                = Q4_0::Scheme;
    static constexpr int OFFSET = 16;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        ints head[4];
        in.load_4_words(0, head);
        out.scales[index] = low_halves(head[0]);
        use(index,
            FiveBits{ Nibbles(in, offsetof(Block, qs)), bit_or(shift_right(head[0], 16), shift_left(head[1], 16)) });
    }
};

struct MXFP4 {
    using Block                 = block_mxfp4;
    using Scheme                = Q4_0::Scheme;
    static constexpr int OFFSET = 12;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        const ints exponent = unsigned_byte(in.first_word(), 0);
        out.scales[index]   = mul(as_floats(shift_left(exponent, 23)), splat(0.5f));  // ggml's table is doubled
        use(index, LookedUp(Nibbles(in, offsetof(Block, qs)), kvalues_mxfp4, OFFSET));
    }
};

struct Q4_1 {
    using Block                 = block_q4_1;
    using Scheme                = TileScheme<32, HAS_OFFSET | HAS_MINS>;
    static constexpr int OFFSET = 0;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        const ints head   = in.first_word();
        out.scales[index] = low_halves(head);
        out.mins[index]   = high_halves(head);
        use(index, Nibbles(in, offsetof(Block, qs)));
    }
};

// Five bits are centred on 0, so that a dot holds them, and the min makes up for it.
struct Q5_1 {
    using Block                 = block_q5_1;
    using Scheme                = Q4_1::Scheme;
    static constexpr int OFFSET = 16;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        ints head[4];
        in.load_4_words(0, head);
        out.scales[index] = low_halves(head[0]);
        out.mins[index]   = fma(out.scales[index], splat(OFFSET), high_halves(head[0]));
        use(index, FiveBits{ Nibbles(in, offsetof(Block, qs)), head[1] });
    }
};

struct Q8_0 {
    using Block                 = block_q8_0;
    using Scheme                = TileScheme<32, WIDE_FEATURES>;
    static constexpr int OFFSET = WIDE_OFFSET;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        out.scales[index] = low_halves(in.first_word());
        ints words[8];
        in.load_8_words(offsetof(Block, qs), words);
        use(index,
            [&](int step) INLINE_LAMBDA { return OFFSET ? bit_xor(words[step], splat_byte(OFFSET)) : words[step]; });
    }
};

struct IQ4_NL {
    using Block                 = block_iq4_nl;
    using Scheme                = Q8_0::Scheme;
    static constexpr int OFFSET = WIDE_OFFSET;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t index, PanelScales & out, const Use & use) {
        out.scales[index] = low_halves(in.first_word());
        use(index, LookedUp(Nibbles(in, offsetof(Block, qs)), kvalues_iq4nl, OFFSET));
    }
};

// Blocks of 256 weights.

// In Q2_K, Q3_K and Q6_K, a piece of 16 bytes has two bits of each quant in four groups.
SIMD_INLINE int64_t group_in_piece(int64_t piece, int field) {
    return piece / 2 * 8 + 2 * field + piece % 2;
}

struct Q2_K {
    using Block                 = block_q2_K;
    using Scheme                = TileScheme<16, HAS_FACTORS | HAS_MINS>;
    static constexpr int OFFSET = 0;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t, PanelScales & out, const Use & use) {
        ints words[4];
        in.load_4_words(offsetof(Block, scales), words);
        const ints   tail      = in.last_word(sizeof(Block));
        const floats min_scale = sub(splat(0), high_halves(tail));
        out.scales[0]          = low_halves(tail);
        UNROLL
        for (int group = 0; group < 16; group++) {
            out.factors[group] = narrow_factor(byte_field(words[group / 4], 0, 4), group % 4);
            out.mins[group] = mul(min_scale, to_floats(unsigned_byte(byte_field(words[group / 4], 4, 4), group % 4)));
        }
        NO_UNROLL
        for (uint32_t piece = 0; piece < 4; piece++) {
            in.load_4_words(offsetof(Block, qs) + 16 * piece, words);
            UNROLL
            for (int field = 0; field < 4; field++) {
                use(group_in_piece(piece, field),
                    [&](int step) INLINE_LAMBDA { return byte_field(words[step], 2 * field, 2); });
            }
        }
    }
};

struct Q3_K {
    using Block                 = block_q3_K;
    using Scheme                = TileScheme<16, HAS_FACTORS | HAS_OFFSET>;
    static constexpr int OFFSET = 4;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t, PanelScales & out, const Use & use) {
        ints words[4];  // the last three have the factors
        in.load_4_words(offsetof(Block, scales) - 4, words);
        UNROLL
        for (int group = 0; group < 16; group++) {
            const int  word = group / 4;
            const ints factors =
                bit_or(byte_field(words[1 + word % 2], word / 2 * 4, 4), byte_field(words[3], 2 * word, 2, 4));
            out.factors[group] = dot_factor<false>(add(unsigned_byte(factors, group % 4), splat_int(-32)));
        }
        out.scales[0] = high_halves(in.last_word(sizeof(Block)));
        ints tops[8];
        in.load_8_words(offsetof(Block, hmask), tops);
        NO_UNROLL
        for (uint32_t piece = 0; piece < 4; piece++) {
            ints * top = tops + piece % 2 * 4;
            in.load_4_words(offsetof(Block, qs) + 16 * piece, words);
            UNROLL
            for (int field = 0; field < 4; field++) {
                use(group_in_piece(piece, field), [&](int step) INLINE_LAMBDA {
                    return bit_or(byte_field(words[step], 2 * field, 2), byte_field(top[step], field, 1, 2));
                });
            }
            UNROLL
            for (int step = 0; step < 4; step++) {
                top[step] = shift_right(top[step], 4);
            }
        }
    }
};

// Q4_K and Q5_K have the same factors and mins, of six bits each. Quants that are centred on 0 change the mins.
template <int CENTRE> SIMD_INLINE void read_six_bit_scales(const Blocks & in, PanelScales & out) {
    ints head[4];
    in.load_4_words(0, head);
    const ints factors[2] = { byte_field(head[1], 0, 6),
                              bit_or(byte_field(head[3], 0, 4), byte_field(head[1], 6, 2, 4)) };
    const ints mins[2] = { byte_field(head[2], 0, 6), bit_or(byte_field(head[3], 4, 4), byte_field(head[2], 6, 2, 4)) };
    const floats scale = low_halves(head[0]);
    const floats min_scale = sub(splat(0), high_halves(head[0]));
    out.scales[0]          = scale;
    UNROLL
    for (int group = 0; group < 8; group++) {
        floats min = mul(min_scale, to_floats(unsigned_byte(mins[group / 4], group % 4)));
        if constexpr (CENTRE != 0) {
            min = fma(to_floats(unsigned_byte(factors[group / 4], group % 4)), mul(scale, splat(CENTRE)), min);
        }
        out.factors[group] = narrow_factor(factors[group / 4], group % 4);
        out.mins[group]    = min;
    }
}

struct Q4_K {
    using Block                 = block_q4_K;
    using Scheme                = TileScheme<32, HAS_FACTORS | HAS_MINS>;
    static constexpr int OFFSET = 0;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t, PanelScales & out, const Use & use) {
        read_six_bit_scales<OFFSET>(in, out);
        NO_UNROLL
        for (int64_t group = 0; group < 8; group += 2) {
            ints words[8];
            in.load_8_words(offsetof(Block, qs) + 16 * group, words);
            use(group, [&](int step) INLINE_LAMBDA { return byte_field(words[step], 0, 4); });
            use(group + 1, [&](int step) INLINE_LAMBDA { return byte_field(words[step], 4, 4); });
        }
    }
};

// Centred, as Q5_1 is.
struct Q5_K {
    using Block                 = block_q5_K;
    using Scheme                = TileScheme<32, HAS_FACTORS | HAS_MINS | HAS_OFFSET>;
    static constexpr int OFFSET = 16;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t, PanelScales & out, const Use & use) {
        read_six_bit_scales<OFFSET>(in, out);
        ints tops[8];
        in.load_8_words(offsetof(Block, qh), tops);
        NO_UNROLL
        for (int64_t group = 0; group < 8; group += 2) {
            ints words[8];
            in.load_8_words(offsetof(Block, qs) + 16 * group, words);
            UNROLL
            for (int side = 0; side < 2; side++) {
                use(group + side, [&](int step) INLINE_LAMBDA {
                    return bit_or(byte_field(words[step], 4 * side, 4), byte_field(tops[step], side, 1, 4));
                });
            }
            UNROLL
            for (int step = 0; step < 8; step++) {
                tops[step] = shift_right(tops[step], 2);
            }
        }
    }
};

struct Q6_K {
    using Block                 = block_q6_K;
    using Scheme                = Q3_K::Scheme;
    static constexpr int OFFSET = 32;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t, PanelScales & out, const Use & use) {
        ints words[4];
        in.load_4_words(offsetof(Block, scales), words);
        UNROLL
        for (int group = 0; group < 16; group++) {
            out.factors[group] = narrow_factor(words[group / 4], group % 4);
        }
        out.scales[0] = high_halves(in.last_word(sizeof(Block)));
        NO_UNROLL
        for (uint32_t piece = 0; piece < 4; piece++) {
            ints tops[4];
            in.load_4_words(offsetof(Block, qh) + 16 * piece, tops);
            UNROLL
            for (int side = 0; side < 2; side++) {
                in.load_4_words(offsetof(Block, ql) + piece / 2 * 64 + 32 * side + piece % 2 * 16, words);
                UNROLL
                for (int field = side; field < 4; field += 2) {
                    use(group_in_piece(piece, field), [&](int step) INLINE_LAMBDA {
                        return bit_or(byte_field(words[step], field / 2 * 4, 4),
                                      byte_field(tops[step], 2 * field, 2, 4));
                    });
                }
            }
        }
    }
};

struct IQ4_XS {
    using Block                 = block_iq4_xs;
    using Scheme                = TileScheme<32, HAS_FACTORS | WIDE_FEATURES>;
    static constexpr int OFFSET = WIDE_OFFSET;

    template <typename Use>
    static SIMD_INLINE void read(const Blocks & in, int64_t, PanelScales & out, const Use & use) {
        ints head[4];
        in.load_4_words(0, head);
        out.scales[0] = low_halves(head[0]);
        UNROLL
        for (int group = 0; group < 8; group++) {
            const ints low     = bit_and(shift_right(head[1], 4 * group), splat_int(0x0F));
            const ints high    = bit_and(shift_right(head[0], 12 + 2 * group), splat_int(0x30));
            out.factors[group] = dot_factor<true>(add(bit_or(low, high), splat_int(-32)));
        }
        NO_UNROLL
        for (int64_t group = 0; group < 8; group++) {
            use(group, LookedUp(Nibbles(in, offsetof(Block, qs) + 16 * group), kvalues_iq4nl, OFFSET));
        }
    }
};

}  // namespace inglenook
