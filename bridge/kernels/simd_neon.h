// The vector layer of simd.h for NEON on 64-bit ARM. It has dots only with the dot product extension.
#pragma once

#include <arm_neon.h>

#define INGLENOOK_SIMD

namespace inglenook::simd {

using floats = float32x4_t;
using ints   = int32x4_t;

constexpr int LANES     = 4;
constexpr int REGISTERS = 32;

// clang-format off
SIMD_INLINE floats splat(float value)                { return vdupq_n_f32(value); }
SIMD_INLINE floats load(const float * from)          { return vld1q_f32(from); }
SIMD_INLINE void   store(float * to, floats value)   { vst1q_f32(to, value); }
SIMD_INLINE floats add(floats a, floats b)           { return vaddq_f32(a, b); }
SIMD_INLINE floats sub(floats a, floats b)           { return vsubq_f32(a, b); }
SIMD_INLINE floats mul(floats a, floats b)           { return vmulq_f32(a, b); }
SIMD_INLINE floats div(floats a, floats b)           { return vdivq_f32(a, b); }
SIMD_INLINE floats fma(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
SIMD_INLINE floats larger(floats a, floats b)        { return vmaxq_f32(a, b); }
SIMD_INLINE floats smaller(floats a, floats b)       { return vminq_f32(a, b); }
SIMD_INLINE float  first_lane(floats value)          { return vgetq_lane_f32(value, 0); }
SIMD_INLINE float  largest_lane(floats value)        { return vmaxvq_f32(value); }

SIMD_INLINE ints splat_int(int32_t value)             { return vdupq_n_s32(value); }
SIMD_INLINE void store(int32_t * to, ints value)      { vst1q_s32(to, value); }
SIMD_INLINE ints add(ints a, ints b)                  { return vaddq_s32(a, b); }
SIMD_INLINE ints mul(ints a, ints b)                  { return vmulq_s32(a, b); }
SIMD_INLINE ints bit_and(ints a, ints b)              { return vandq_s32(a, b); }
SIMD_INLINE ints bit_or(ints a, ints b)               { return vorrq_s32(a, b); }
SIMD_INLINE ints bit_xor(ints a, ints b)              { return veorq_s32(a, b); }
SIMD_INLINE ints shift_left(ints a, int bits)         { return vreinterpretq_s32_u32(vreinterpretq_u32_s32(a) << bits); }
SIMD_INLINE ints shift_right(ints a, int bits)        { return vreinterpretq_s32_u32(vreinterpretq_u32_s32(a) >> bits); }
SIMD_INLINE ints shift_right_signed(ints a, int bits) { return a >> bits; }

SIMD_INLINE floats to_floats(ints value)   { return vcvtq_f32_s32(value); }
SIMD_INLINE ints   to_ints(floats value)   { return vcvtnq_s32_f32(value); }
SIMD_INLINE floats as_floats(ints value)   { return vreinterpretq_f32_s32(value); }
SIMD_INLINE ints   as_ints(floats value)   { return vreinterpretq_s32_f32(value); }
SIMD_INLINE floats low_halves(ints lanes)  { return vcvt_f32_f16(vreinterpret_f16_s16(vmovn_s32(lanes))); }
SIMD_INLINE floats high_halves(ints lanes) { return vcvt_f32_f16(vreinterpret_f16_s16(vshrn_n_s32(lanes, 16))); }
// clang-format on

SIMD_INLINE void prefetch(const void * address) {
    __builtin_prefetch(address);
}

SIMD_INLINE void prefetch_from_ram(const void * address) {
    prefetch(address);
}

SIMD_INLINE floats zero_if_less(floats a, floats b, floats value) {
    return vreinterpretq_f32_u32(vbicq_u32(vreinterpretq_u32_f32(value), vcltq_f32(a, b)));
}

SIMD_INLINE ints load_16_bytes(const void * from) {
    return vreinterpretq_s32_s8(vld1q_s8(static_cast<const int8_t *>(from)));
}

SIMD_INLINE floats load_halves(const void * from) {
    return vcvt_f32_f16(vreinterpret_f16_s8(vld1_s8(static_cast<const int8_t *>(from))));
}

SIMD_INLINE floats splat_half(const void * from) {
    int16_t half;
    std::memcpy(&half, from, sizeof half);
    return vcvt_f32_f16(vreinterpret_f16_s16(vdup_n_s16(half)));
}

SIMD_INLINE ints load_bytes(const void * from) {
    int32_t bytes;
    std::memcpy(&bytes, from, sizeof bytes);
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(bytes)))));
}

SIMD_INLINE void store_bytes(int8_t * to, ints value) {
    const int16x4_t shorts = vmovn_s32(value);
    const int32_t   bytes  = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0);
    std::memcpy(to, &bytes, sizeof bytes);
}

template <typename Rows> SIMD_INLINE void load_transposed(const Rows & rows, size_t offset, ints * words) {
    const int32x4x2_t even = vzipq_s32(load_16_bytes(rows[0] + offset), load_16_bytes(rows[2] + offset));
    const int32x4x2_t odd  = vzipq_s32(load_16_bytes(rows[1] + offset), load_16_bytes(rows[3] + offset));
    words[0]               = vzip1q_s32(even.val[0], odd.val[0]);
    words[1]               = vzip2q_s32(even.val[0], odd.val[0]);
    words[2]               = vzip1q_s32(even.val[1], odd.val[1]);
    words[3]               = vzip2q_s32(even.val[1], odd.val[1]);
}

SIMD_INLINE ints lookup_table(const int8_t * values, uint8_t offset) {
    return vreinterpretq_s32_s8(vaddq_s8(vld1q_s8(values), vdupq_n_s8(static_cast<int8_t>(offset))));
}

SIMD_INLINE ints lookup(ints table, ints indexes) {
    return vreinterpretq_s32_s8(vqtbl1q_s8(vreinterpretq_s8_s32(table), vreinterpretq_u8_s32(indexes)));
}

#ifdef __ARM_FEATURE_DOTPROD

#    define INGLENOOK_SIMD_DOT

constexpr const char * NAME        = "NEON with dot products";
constexpr int          WIDE_OFFSET = 0;

SIMD_INLINE int32_t dot_start(int32_t front, int32_t back) {
    return front + back;
}

template <bool WIDE> SIMD_INLINE ints dot_add(ints dot, ints weights, ints activations) {
    return vdotq_s32(dot, vreinterpretq_s8_s32(weights), vreinterpretq_s8_s32(activations));
}

// clang-format off
template <bool WIDE> SIMD_INLINE ints dot_total(ints dot)               { return dot; }
template <bool WIDE> SIMD_INLINE ints dot_factor(ints factor)           { return factor; }
template <bool WIDE> SIMD_INLINE ints dot_scaled(ints dot, ints factor) { return mul(dot, factor); }
// clang-format on

#else

constexpr const char * NAME = "NEON";

#endif

template <typename Vector> SIMD_INLINE void keep_in_register(Vector & value) {
    __asm__("" : "+w"(value));
}

}  // namespace inglenook::simd
