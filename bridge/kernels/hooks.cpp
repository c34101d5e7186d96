// ggml's CPU back end calls these functions in place of four of its own: see kernels.cmake.

#include "ggml-cpu.h"
#include "kernels.h"
#include "simd.h"
#include "switch.h"
#include "traits.h"

#include <algorithm>

// If a newer ggml changes a signature, the definitions below conflict with these declarations.
extern "C" {
decltype(ggml_cpu_init)                  inglenook_cpu_init;
decltype(ggml_graph_plan)                inglenook_graph_plan;
decltype(ggml_graph_compute)             inglenook_graph_compute;
decltype(ggml_cpu_extra_compute_forward) inglenook_compute_forward;
}

namespace {

#ifdef INGLENOOK_SIMD

// ggml's repacked kernels for ARM use matrix instructions that ours lack. Those for AMX do too, but are slower.
#    if !defined(INGLENOOK_SIMD_DOT)
constexpr inglenook_kernels_info INFO = { inglenook::simd::NAME, false, false };
#    elif defined(__aarch64__)
constexpr inglenook_kernels_info INFO = { inglenook::simd::NAME, true, false };
#    else
constexpr inglenook_kernels_info INFO = { inglenook::simd::NAME, true, true };
#    endif

size_t work_bytes(const ggml_tensor * op, int threads) {
    switch (op->op) {
        case GGML_OP_FLASH_ATTN_EXT:
            return inglenook::attention_work_bytes(op, threads);
        case GGML_OP_MUL_MAT:
        case GGML_OP_MUL_MAT_ID:
            return inglenook::matmul_work_bytes(op, threads);
        default:
            return 0;
    }
}

void compute(const ggml_compute_params & params, ggml_tensor * op) {
    if (op->op == GGML_OP_FLASH_ATTN_EXT) {
        inglenook::compute_attention(params, op);
    } else {
        inglenook::compute_matmul(params, op);
    }
}

#else

constexpr inglenook_kernels_info INFO = { "", false, false };

size_t work_bytes(const ggml_tensor *, int) {
    return 0;
}

void compute(const ggml_compute_params &, ggml_tensor *) {}

#endif

}  // namespace

extern "C" void inglenook_cpu_init() {
    ggml_cpu_init();
    inglenook_kernels_register(&INFO);
}

// There is room for ggml's kernels and for ours, since the switch may move before the graph is computed.
extern "C" ggml_cplan inglenook_graph_plan(const ggml_cgraph * graph, int threads, ggml_threadpool * pool) {
    ggml_cplan plan = ggml_graph_plan(graph, threads, pool);
    for (int index = 0; index < graph->n_nodes; index++) {
        if (!ggml_is_empty(graph->nodes[index])) {
            plan.work_size = std::max(plan.work_size, work_bytes(graph->nodes[index], plan.n_threads));
        }
    }
    return plan;
}

extern "C" ggml_status inglenook_graph_compute(ggml_cgraph * graph, ggml_cplan * plan) {
    inglenook_kernels_begin_graph();
    const ggml_status status = ggml_graph_compute(graph, plan);
    inglenook_kernels_end_graph();
    return status;
}

// Returns whether the operation has been computed. Weights that ggml has repacked are for its own kernels.
extern "C" bool inglenook_compute_forward(ggml_compute_params * params, ggml_tensor * op) {
    if (ggml_cpu_extra_compute_forward(params, op)) {
        return true;
    }
    if (params->use_ref || !inglenook_kernels_active()) {
        return false;
    }
    const size_t needed = work_bytes(op, params->nth);
    if (needed == 0 || needed > params->wsize) {
        return false;
    }
    compute(*params, op);
    return true;
}
