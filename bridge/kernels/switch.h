// Whether our kernels are in use. This lies in ggml-base, which the program and every CPU back end link to.
#pragma once

#include "ggml.h"

struct inglenook_kernels_info {
    const char * instructions;        // such as "AVX2"; empty if the CPU back end has none of our kernels
    bool         multiplies;          // there are matrix kernels besides attention
    bool         replaces_repacking;  // those are preferred to ggml's on repacked weights
};

extern "C" {

// Takes effect from the next graph that starts while no other runs. INGLENOOK_KERNELS=0 overrules it.
GGML_API void inglenook_kernels_enable(bool enabled);
GGML_API bool inglenook_kernels_enabled();
// Describes the kernels that are switched on, once the CPU back end has been loaded.
GGML_API void inglenook_kernels_describe(inglenook_kernels_info * info);

// For the CPU back end.
GGML_API void inglenook_kernels_register(const inglenook_kernels_info * info);
GGML_API void inglenook_kernels_begin_graph();
GGML_API void inglenook_kernels_end_graph();
// The answer is the same for all threads from a graph's beginning to its end.
GGML_API bool inglenook_kernels_active();
}
