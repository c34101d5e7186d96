// ggml's flash attention, for a batch of any size. docs/kernels.md has the method.

#include "simd.h"

#ifdef INGLENOOK_SIMD

#    include "attention_segment.h"

namespace inglenook {
namespace {

constexpr int WIDEST_HEAD = 1024;

// If threads share queries, these are the softmaxes: by segment, sequence, KV head, token and head.
Rows take_shared_softmaxes(const AttentionPlan & plan, Arena & arena) {
    const int64_t count = plan.shares_queries ? plan.segments * ggml_nrows(plan.q) : 0;
    return { arena.take<float>(count * plan.softmax_floats), plan.softmax_floats };
}

class AttentionThread {
  public:
    AttentionThread(const AttentionPlan & plan, Rows shared, Arena & arena) :
        plan(plan),
        shared(shared),
        own{ arena.take<float>(plan.shares_queries ? 0 : plan.most_tile_queries() * plan.softmax_floats),
             plan.softmax_floats },
        totals(arena.take<Total>(plan.most_tile_queries())),
        segments(plan, arena) {}

    void compute(const ggml_compute_params & params) {
        if (params.ith == 0) {
            ggml_threadpool_chunk_set(params.threadpool, params.nth);
        }
        ggml_barrier(params.threadpool);
        for (int64_t turn = params.ith; turn < plan.jobs;) {
            const Job  job   = plan.job_at(turn);
            int64_t    next  = -1;
            const auto claim = [&] {
                return next = next < 0 ? ggml_threadpool_chunk_add(params.threadpool, 1) : next;
            };
            segments.load_queries(job.tile);
            if (plan.shares_queries) {
                segments.attend(job, shared_softmaxes(job),
                                [&] { return claim() < plan.jobs ? plan.job_at(next) : job; });
            } else {
                compute_tile(job.tile);
            }
            turn = claim();
        }
        if (plan.shares_queries) {
            ggml_barrier(params.threadpool);
            join_segments(piece_of(ggml_nrows(plan.q), params.nth, params.ith));
        }
    }

  private:
    const AttentionPlan & plan;
    const Rows            shared;
    const Rows            own;  // the softmaxes of one segment, if threads do not share queries
    Total *               totals;
    SegmentAttention      segments;

    float * output_of(int64_t sequence, int64_t token, int64_t head) const {
        const ggml_tensor * op = plan.op;
        return static_cast<float *>(op->data) + ((sequence * op->ne[2] + token) * op->ne[1] + head) * op->ne[0];
    }

    // A sink is a cell whose value is zero.
    Total start_total(int64_t head, float * output) const {
        std::fill_n(output, plan.value_width, 0.0f);
        const float sink = plan.sinks ? static_cast<const float *>(plan.sinks->data)[head] * LOG2_E : Softmax::NO_SCORE;
        return sink > Softmax::NO_SCORE ? Total{ sink, 1 } : Total{ Softmax::NO_SCORE, 0 };
    }

    void compute_tile(const QueryTile & tile) {
        const Softmaxes softmaxes = { own, int64_t(tile.tokens.count) * plan.group };
        plan.for_each_query(tile, [&](int64_t query, int64_t token, int64_t head) {
            totals[query] = start_total(head, output_of(tile.sequence, token, head));
        });
        for (int64_t segment = 0; segment < plan.segments; segment++) {
            segments.attend({ tile, segment }, softmaxes, [&] { return Job{ tile, segment + 1 }; });
            plan.for_each_query(tile, [&](int64_t query, int64_t token, int64_t head) {
                totals[query].add(softmax_at(own[query]), output_of(tile.sequence, token, head), plan.value_width);
            });
        }
        plan.for_each_query(tile, [&](int64_t query, int64_t token, int64_t head) {
            totals[query].finish(output_of(tile.sequence, token, head), plan.value_width);
        });
    }

    Softmaxes shared_softmaxes(const Job & job) const {
        const int64_t head_stride = plan.q->ne[1] * plan.group;
        const int64_t sequence    = job.segment * plan.q->ne[3] + job.tile.sequence;
        const int64_t first_head  = sequence * plan.k->ne[2] + job.tile.kv_heads.first;
        return { shared.from(first_head * head_stride + job.tile.tokens.first * plan.group), head_stride };
    }

    void join_segments(Range queries) const {
        const int64_t tokens   = plan.q->ne[1];
        const int64_t kv_heads = plan.k->ne[2];
        const int64_t count    = ggml_nrows(plan.q);
        for (int64_t query = queries.first; query < queries.end(); query++) {
            const int64_t kv_head = query / plan.group / tokens;
            const int64_t head    = kv_head % kv_heads * plan.group + query % plan.group;
            float *       output  = output_of(kv_head / kv_heads, query / plan.group % tokens, head);
            Total         total   = start_total(head, output);
            for (int64_t segment = 0; segment < plan.segments; segment++) {
                total.add(softmax_at(shared[segment * count + query]), output, plan.value_width);
            }
            total.finish(output, plan.value_width);
        }
    }
};

size_t thread_bytes(const AttentionPlan & plan) {
    Arena                 arena;
    const AttentionThread thread(plan, {}, arena);
    return arena.bytes();
}

bool is_covered_cache(const ggml_tensor * cache) {
    const CacheFormat * format = cache_format(cache->type);
    return format && cache->nb[0] == ggml_type_size(cache->type) && cache->ne[0] % format->unit == 0 &&
           cache->ne[0] <= WIDEST_HEAD && !ggml_is_empty(cache);
}

bool is_covered(const ggml_tensor * op) {
    const ggml_tensor * q    = op->src[0];
    const ggml_tensor * k    = op->src[1];
    const ggml_tensor * v    = op->src[2];
    const ggml_tensor * mask = op->src[3];
    return is_covered_cache(k) && is_covered_cache(v) && k->ne[2] == v->ne[2] && q->type == GGML_TYPE_F32 &&
           q->nb[0] == sizeof(float) && (!mask || (mask->type == GGML_TYPE_F16 && mask->ne[2] == 1)) &&
           op->type == GGML_TYPE_F32 && ggml_is_contiguous(op) && !has_operands_from(op, 6);
}

}  // namespace

size_t attention_work_bytes(const ggml_tensor * op, int threads) {
    if (!is_covered(op)) {
        return 0;
    }
    const AttentionPlan plan(op, threads);
    Arena               arena;
    take_shared_softmaxes(plan, arena);
    arena.take<uint8_t>(threads * thread_bytes(plan));
    return arena.bytes();
}

void compute_attention(const ggml_compute_params & params, ggml_tensor * op) {
    const AttentionPlan plan(op, params.nth);
    const size_t        bytes = thread_bytes(plan);
    Arena               arena(params.wdata);
    const Rows          shared = take_shared_softmaxes(plan, arena);
    Arena               own(arena.take<uint8_t>(params.nth * bytes) + params.ith * bytes);
    AttentionThread(plan, shared, own).compute(params);
}

}  // namespace inglenook

#endif
