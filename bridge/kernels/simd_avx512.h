// The vector layer of simd.h for AVX-512 with VNNI. The few processors that lack VNNI take the one for AVX2.
#pragma once

#include <immintrin.h>

#define INGLENOOK_SIMD
#define INGLENOOK_SIMD_DOT

namespace inglenook::simd {

using floats = __m512;
using ints   = __m512i;

constexpr int LANES     = 16;
constexpr int REGISTERS = 32;

// clang-format off
SIMD_INLINE floats splat(float value)                { return _mm512_set1_ps(value); }
SIMD_INLINE floats load(const float * from)          { return _mm512_loadu_ps(from); }
SIMD_INLINE void   store(float * to, floats value)   { _mm512_storeu_ps(to, value); }
SIMD_INLINE floats add(floats a, floats b)           { return _mm512_add_ps(a, b); }
SIMD_INLINE floats sub(floats a, floats b)           { return _mm512_sub_ps(a, b); }
SIMD_INLINE floats mul(floats a, floats b)           { return _mm512_mul_ps(a, b); }
SIMD_INLINE floats div(floats a, floats b)           { return _mm512_div_ps(a, b); }
SIMD_INLINE floats fma(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
SIMD_INLINE floats larger(floats a, floats b)        { return _mm512_max_ps(a, b); }
SIMD_INLINE floats smaller(floats a, floats b)       { return _mm512_min_ps(a, b); }
SIMD_INLINE float  first_lane(floats value)          { return _mm_cvtss_f32(_mm512_castps512_ps128(value)); }
SIMD_INLINE float  largest_lane(floats value)        { return _mm512_reduce_max_ps(value); }

SIMD_INLINE ints splat_int(int32_t value)             { return _mm512_set1_epi32(value); }
SIMD_INLINE void store(int32_t * to, ints value)      { _mm512_storeu_si512(to, value); }
SIMD_INLINE ints add(ints a, ints b)                  { return _mm512_add_epi32(a, b); }
SIMD_INLINE ints mul(ints a, ints b)                  { return _mm512_mullo_epi32(a, b); }
SIMD_INLINE ints bit_and(ints a, ints b)              { return _mm512_and_si512(a, b); }
SIMD_INLINE ints bit_or(ints a, ints b)               { return _mm512_or_si512(a, b); }
SIMD_INLINE ints bit_xor(ints a, ints b)              { return _mm512_xor_si512(a, b); }
SIMD_INLINE ints shift_left(ints a, int bits)         { return _mm512_slli_epi32(a, bits); }
SIMD_INLINE ints shift_right(ints a, int bits)        { return _mm512_srli_epi32(a, bits); }
SIMD_INLINE ints shift_right_signed(ints a, int bits) { return _mm512_srai_epi32(a, bits); }

SIMD_INLINE floats to_floats(ints value)   { return _mm512_cvtepi32_ps(value); }
SIMD_INLINE ints   to_ints(floats value)   { return _mm512_cvtps_epi32(value); }
SIMD_INLINE floats as_floats(ints value)   { return _mm512_castsi512_ps(value); }
SIMD_INLINE ints   as_ints(floats value)   { return _mm512_castps_si512(value); }
SIMD_INLINE floats low_halves(ints lanes)  { return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(lanes)); }
SIMD_INLINE floats high_halves(ints lanes) { return low_halves(shift_right(lanes, 16)); }
// clang-format on

SIMD_INLINE void prefetch(const void * address) {
    _mm_prefetch(static_cast<const char *>(address), _MM_HINT_T0);
}

SIMD_INLINE void prefetch_from_ram(const void * address) {
    _mm_prefetch(static_cast<const char *>(address), _MM_HINT_T1);
}

SIMD_INLINE floats zero_if_less(floats a, floats b, floats value) {
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(a, b, _CMP_NLT_UQ), value);
}

SIMD_INLINE __m128i load_16_bytes(const void * from) {
    return _mm_loadu_si128(static_cast<const __m128i *>(from));
}

SIMD_INLINE floats load_halves(const void * from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i *>(from)));
}

SIMD_INLINE floats splat_half(const void * from) {
    int16_t half;
    std::memcpy(&half, from, sizeof half);
    return _mm512_cvtph_ps(_mm256_set1_epi16(half));
}

SIMD_INLINE ints load_bytes(const void * from) {
    return _mm512_cvtepi8_epi32(load_16_bytes(from));
}

SIMD_INLINE void store_bytes(int8_t * to, ints value) {
    _mm_storeu_si128(reinterpret_cast<__m128i *>(to), _mm512_cvtepi32_epi8(value));
}

template <typename Rows> SIMD_INLINE void load_transposed(const Rows & rows, size_t offset, ints * words) {
    ints fours[4];
    UNROLL
    for (int row = 0; row < 4; row++) {
        fours[row] = _mm512_castsi128_si512(load_16_bytes(rows[row] + offset));
        fours[row] = _mm512_inserti32x4(fours[row], load_16_bytes(rows[row + 4] + offset), 1);
        fours[row] = _mm512_inserti32x4(fours[row], load_16_bytes(rows[row + 8] + offset), 2);
        fours[row] = _mm512_inserti32x4(fours[row], load_16_bytes(rows[row + 12] + offset), 3);
    }
    const ints front01 = _mm512_unpacklo_epi32(fours[0], fours[1]);
    const ints front23 = _mm512_unpacklo_epi32(fours[2], fours[3]);
    const ints back01  = _mm512_unpackhi_epi32(fours[0], fours[1]);
    const ints back23  = _mm512_unpackhi_epi32(fours[2], fours[3]);
    words[0]           = _mm512_unpacklo_epi64(front01, front23);
    words[1]           = _mm512_unpackhi_epi64(front01, front23);
    words[2]           = _mm512_unpacklo_epi64(back01, back23);
    words[3]           = _mm512_unpackhi_epi64(back01, back23);
}

SIMD_INLINE ints lookup_table(const int8_t * values, uint8_t offset) {
    return _mm512_broadcast_i32x4(_mm_add_epi8(load_16_bytes(values), _mm_set1_epi8(static_cast<char>(offset))));
}

SIMD_INLINE ints lookup(ints table, ints indexes) {
    return _mm512_shuffle_epi8(table, indexes);
}

constexpr const char * NAME        = "AVX-512 VNNI";
constexpr int          WIDE_OFFSET = 128;

SIMD_INLINE int32_t dot_start(int32_t front, int32_t back) {
    return front + back;
}

template <bool WIDE> SIMD_INLINE ints dot_add(ints dot, ints weights, ints activations) {
    return _mm512_dpbusd_epi32(dot, weights, activations);
}

// clang-format off
template <bool WIDE> SIMD_INLINE ints dot_total(ints dot)               { return dot; }
template <bool WIDE> SIMD_INLINE ints dot_factor(ints factor)           { return factor; }
template <bool WIDE> SIMD_INLINE ints dot_scaled(ints dot, ints factor) { return mul(dot, factor); }
// clang-format on

template <typename Vector> SIMD_INLINE void keep_in_register([[maybe_unused]] Vector & value) {
#if defined(__GNUC__) || defined(__clang__)
    __asm__("" : "+v"(value));
#endif
}

}  // namespace inglenook::simd
