// What hooks.cpp needs of each kernel, and what the kernels share.
#pragma once

#include "ggml-cpu-impl.h"
#include "ggml-impl.h"
#include "ggml.h"

#include <cstddef>
#include <cstdint>

namespace inglenook {

// A `_work_bytes` function gives the scratch memory for an operation, or 0 if our kernel does not cover it.
// Every thread of the graph calls the `compute_` function, with that much in `params.wdata`.
size_t attention_work_bytes(const ggml_tensor * op, int threads);
void   compute_attention(const ggml_compute_params & params, ggml_tensor * op);
size_t matmul_work_bytes(const ggml_tensor * op, int threads);
void   compute_matmul(const ggml_compute_params & params, ggml_tensor * op);

constexpr int CACHE_LINE = 64;

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
    return divide_up(value, multiple) * multiple;
}

// A newer ggml may give an operation more operands, which would change its meaning.
inline bool has_operands_from(const ggml_tensor * op, int first) {
    for (int index = first; index < GGML_MAX_SRC; index++) {
        if (op->src[index]) {
            return true;
        }
    }
    return false;
}

// Lays arrays into scratch memory, each on a cache line of its own. Without memory, it only counts their bytes.
class Arena {
  public:
    explicit Arena(void * memory = nullptr) : start(reinterpret_cast<uintptr_t>(memory)), end(start) {}

    template <typename Item> Item * take(int64_t count) {
        const uintptr_t array = (end + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
        end                   = array + count * sizeof(Item);
        return reinterpret_cast<Item *>(array);
    }

    // Enough wherever the memory starts.
    size_t bytes() const { return end - start + CACHE_LINE; }

  private:
    uintptr_t start;
    uintptr_t end;
};

}  // namespace inglenook
