// The vector layer of simd.h for AVX2.
#pragma once

#include <immintrin.h>

#define INGLENOOK_SIMD
#define INGLENOOK_SIMD_DOT

namespace inglenook::simd {

using floats = __m256;
using ints   = __m256i;

constexpr int LANES     = 8;
constexpr int REGISTERS = 16;

// clang-format off
SIMD_INLINE floats splat(float value)                { return _mm256_set1_ps(value); }
SIMD_INLINE floats load(const float * from)          { return _mm256_loadu_ps(from); }
SIMD_INLINE void   store(float * to, floats value)   { _mm256_storeu_ps(to, value); }
SIMD_INLINE floats add(floats a, floats b)           { return _mm256_add_ps(a, b); }
SIMD_INLINE floats sub(floats a, floats b)           { return _mm256_sub_ps(a, b); }
SIMD_INLINE floats mul(floats a, floats b)           { return _mm256_mul_ps(a, b); }
SIMD_INLINE floats div(floats a, floats b)           { return _mm256_div_ps(a, b); }
SIMD_INLINE floats fma(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
SIMD_INLINE floats larger(floats a, floats b)        { return _mm256_max_ps(a, b); }
SIMD_INLINE floats smaller(floats a, floats b)       { return _mm256_min_ps(a, b); }

SIMD_INLINE ints splat_int(int32_t value)             { return _mm256_set1_epi32(value); }
SIMD_INLINE void store(int32_t * to, ints value)      { _mm256_storeu_si256(reinterpret_cast<ints *>(to), value); }
SIMD_INLINE ints add(ints a, ints b)                  { return _mm256_add_epi32(a, b); }
SIMD_INLINE ints mul(ints a, ints b)                  { return _mm256_mullo_epi32(a, b); }
SIMD_INLINE ints bit_and(ints a, ints b)              { return _mm256_and_si256(a, b); }
SIMD_INLINE ints bit_or(ints a, ints b)               { return _mm256_or_si256(a, b); }
SIMD_INLINE ints bit_xor(ints a, ints b)              { return _mm256_xor_si256(a, b); }
SIMD_INLINE ints shift_left(ints a, int bits)         { return _mm256_slli_epi32(a, bits); }
SIMD_INLINE ints shift_right(ints a, int bits)        { return _mm256_srli_epi32(a, bits); }
SIMD_INLINE ints shift_right_signed(ints a, int bits) { return _mm256_srai_epi32(a, bits); }

SIMD_INLINE floats to_floats(ints value) { return _mm256_cvtepi32_ps(value); }
SIMD_INLINE ints   to_ints(floats value) { return _mm256_cvtps_epi32(value); }
SIMD_INLINE floats as_floats(ints value) { return _mm256_castsi256_ps(value); }
SIMD_INLINE ints   as_ints(floats value) { return _mm256_castps_si256(value); }
// clang-format on

SIMD_INLINE void prefetch(const void * address) {
    _mm_prefetch(static_cast<const char *>(address), _MM_HINT_T0);
}

SIMD_INLINE void prefetch_from_ram(const void * address) {
    _mm_prefetch(static_cast<const char *>(address), _MM_HINT_T1);
}

SIMD_INLINE float first_lane(floats value) {
    return _mm_cvtss_f32(_mm256_castps256_ps128(value));
}

SIMD_INLINE float largest_lane(floats value) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    half        = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

SIMD_INLINE floats zero_if_less(floats a, floats b, floats value) {
    return _mm256_andnot_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ), value);
}

SIMD_INLINE __m128i load_16_bytes(const void * from) {
    return _mm_loadu_si128(static_cast<const __m128i *>(from));
}

SIMD_INLINE floats load_halves(const void * from) {
    return _mm256_cvtph_ps(load_16_bytes(from));
}

SIMD_INLINE floats splat_half(const void * from) {
    int16_t half;
    std::memcpy(&half, from, sizeof half);
    return _mm256_cvtph_ps(_mm_set1_epi16(half));
}

SIMD_INLINE ints load_bytes(const void * from) {
    return _mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i *>(from)));
}

SIMD_INLINE void store_bytes(int8_t * to, ints value) {
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(value), _mm256_extracti128_si256(value, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i *>(to), _mm_packs_epi16(shorts, shorts));
}

// The low halves of all lanes, and then the high ones.
SIMD_INLINE ints sort_halves(ints lanes) {
    const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    return _mm256_permute4x64_epi64(_mm256_shuffle_epi8(lanes, _mm256_broadcastsi128_si256(order)), 0xD8);
}

SIMD_INLINE floats low_halves(ints lanes) {
    return _mm256_cvtph_ps(_mm256_castsi256_si128(sort_halves(lanes)));
}

SIMD_INLINE floats high_halves(ints lanes) {
    return _mm256_cvtph_ps(_mm256_extracti128_si256(sort_halves(lanes), 1));
}

template <typename Rows> SIMD_INLINE void load_transposed(const Rows & rows, size_t offset, ints * words) {
    ints pairs[4];
    UNROLL
    for (int row = 0; row < 4; row++) {
        const ints low = _mm256_castsi128_si256(load_16_bytes(rows[row] + offset));
        pairs[row]     = _mm256_inserti128_si256(low, load_16_bytes(rows[row + 4] + offset), 1);
    }
    const ints front01 = _mm256_unpacklo_epi32(pairs[0], pairs[1]);
    const ints front23 = _mm256_unpacklo_epi32(pairs[2], pairs[3]);
    const ints back01  = _mm256_unpackhi_epi32(pairs[0], pairs[1]);
    const ints back23  = _mm256_unpackhi_epi32(pairs[2], pairs[3]);
    words[0]           = _mm256_unpacklo_epi64(front01, front23);
    words[1]           = _mm256_unpackhi_epi64(front01, front23);
    words[2]           = _mm256_unpacklo_epi64(back01, back23);
    words[3]           = _mm256_unpackhi_epi64(back01, back23);
}

SIMD_INLINE ints lookup_table(const int8_t * values, uint8_t offset) {
    return _mm256_broadcastsi128_si256(_mm_add_epi8(load_16_bytes(values), _mm_set1_epi8(static_cast<char>(offset))));
}

SIMD_INLINE ints lookup(ints table, ints indexes) {
    return _mm256_shuffle_epi8(table, indexes);
}

// A narrow dot is two int16 in a lane, so four products take two instructions. They may wrap around on the way.
constexpr const char * NAME        = "AVX2";
constexpr int          WIDE_OFFSET = 0;

SIMD_INLINE int32_t dot_start(int32_t front, int32_t back) {
    return static_cast<int32_t>(static_cast<uint16_t>(front) | static_cast<uint32_t>(back) << 16);
}

template <bool WIDE> SIMD_INLINE ints dot_add(ints dot, ints weights, ints activations) {
    if constexpr (WIDE) {
        const ints pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), _mm256_sign_epi8(activations, weights));
        return add(dot, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    } else {
        return _mm256_add_epi16(dot, _mm256_maddubs_epi16(weights, activations));
    }
}

template <bool WIDE> SIMD_INLINE ints dot_total(ints dot) {
    return WIDE ? dot : _mm256_madd_epi16(dot, _mm256_set1_epi16(1));
}

template <bool WIDE> SIMD_INLINE ints dot_factor(ints factor) {
    return WIDE ? factor : _mm256_blend_epi16(factor, shift_left(factor, 16), 0xAA);
}

template <bool WIDE> SIMD_INLINE ints dot_scaled(ints dot, ints factor) {
    return WIDE ? mul(dot, factor) : _mm256_madd_epi16(dot, factor);
}

template <typename Vector> SIMD_INLINE void keep_in_register([[maybe_unused]] Vector & value) {
#if defined(__GNUC__) || defined(__clang__)
    __asm__("" : "+x"(value));
#endif
}

}  // namespace inglenook::simd
