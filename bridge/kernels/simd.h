// The vector layer. Each instruction set gives the same names, and INGLENOOK_SIMD is defined if there is one.
//
// `floats` and `ints` have LANES lanes of 32 bits. A lane of `ints` also serves as four bytes, or as two halves (f16).
// Loads and stores need no alignment. Beyond plain arithmetic, an instruction set gives:
//
//   load_halves, load_bytes    LANES values of f16 or int8, widened
//   splat_half                 one f16, widened, in every lane
//   store_bytes                the lanes, which fit int8, narrowed
//   low_halves, high_halves    the f16 in one half of each lane, widened
//   load_transposed            16 bytes from each of LANES rows, as four vectors whose lane i is from row i
//   lookup                     each byte, from 0 to 15, replaced by that entry of a `lookup_table`
//   zero_if_less(a, b, value)  value, but 0 where a < b
//   prefetch_from_ram          on x86 into the second-level cache: Zen 4 reads RAM at half the speed into the first
//   keep_in_register           stops the compiler from loading a value again, or from regrouping sums until they spill
//
// INGLENOOK_SIMD_DOT is defined if it has dots too.
// A "dot" sums, in each lane, the products of four bytes of weights with four of activations. What a lane holds
// meanwhile is the instruction set's own affair. Weights are narrow (0 to 63) or wide (int8 plus WIDE_OFFSET).
// The narrow products of a dot, with its start, must sum to an int16 in the front two bytes, and in the back two.
//
//   dot_start(front, back)     a lane that holds these two sums already
//   dot_add                    adds the products
//   dot_total                  the sums, as int32
//   dot_scaled(dot, factor)    the sums times a `dot_factor`, which is made from an int16
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__GNUC__) || defined(__clang__)
#    define SIMD_INLINE   inline __attribute__((always_inline))
#    define NO_INLINE     __attribute__((noinline))
#    define INLINE_LAMBDA __attribute__((always_inline))
#    define UNROLL        _Pragma("GCC unroll 32")
#    define NO_UNROLL     _Pragma("GCC unroll 1")
#else
#    define SIMD_INLINE __forceinline
#    define NO_INLINE   __declspec(noinline)
#    define INLINE_LAMBDA
#    define UNROLL
#    define NO_UNROLL
#endif

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VNNI__)
#    include "simd_avx512.h"
#elif defined(__AVX2__) && (defined(_MSC_VER) || (defined(__FMA__) && defined(__F16C__)))
#    include "simd_avx2.h"
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)
#    include "simd_neon.h"
#endif

#ifdef INGLENOOK_SIMD

namespace inglenook::simd {

SIMD_INLINE int32_t load_word(const void * from) {
    int32_t word;
    std::memcpy(&word, from, sizeof word);
    return word;
}

// For `load_transposed`, which also takes an array of pointers.
struct StridedRows {
    const uint8_t * first;
    size_t          row_bytes;

    SIMD_INLINE const uint8_t * operator[](int row) const { return first + row * row_bytes; }
};

SIMD_INLINE ints splat_byte(uint8_t byte) {
    return splat_int(static_cast<int32_t>(byte * 0x01010101u));
}

// In every byte, the `count` bits from bit `from`, moved to bit `to`.
SIMD_INLINE ints byte_field(ints bytes, int from, int count, int to = 0) {
    const ints moved = from == to ? bytes : from > to ? shift_right(bytes, from - to) : shift_left(bytes, to - from);
    return bit_and(moved, splat_byte(static_cast<uint8_t>(((1 << count) - 1) << to)));
}

// One byte of each lane, as a number.
SIMD_INLINE ints unsigned_byte(ints lanes, int index) {
    return bit_and(shift_right(lanes, 8 * index), splat_int(0xFF));
}

SIMD_INLINE ints signed_byte(ints lanes, int index) {
    return shift_right_signed(shift_left(lanes, 24 - 8 * index), 24);
}

// 2 to the power of x, for x up to 127, to a relative error of 2e-7. It is exactly 1 at 0, and exactly 0 below -60:
// denormal numbers would slow some processors a hundredfold.
SIMD_INLINE floats exp2(floats x) {
    const floats rounder  = splat(12582912.0f + 127);  // adding it leaves round(x), biased, in the lowest bits
    const floats rounded  = add(x, rounder);
    const floats fraction = sub(x, sub(rounded, rounder));
    floats       power    = splat(0.00132647271f);
    power                 = fma(power, fraction, splat(0.00967151286f));
    power                 = fma(power, fraction, splat(0.0555073375f));
    power                 = fma(power, fraction, splat(0.240222421f));
    power                 = fma(power, fraction, splat(0.693146978f));
    power                 = fma(power, fraction, splat(1.0f));
    return zero_if_less(x, splat(-60.0f), mul(power, as_floats(shift_left(as_ints(rounded), 23))));
}

}  // namespace inglenook::simd

#endif
