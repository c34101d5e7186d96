// The shape of one operation of attention, and how its work is cut into jobs for the threads.
#pragma once

#include "attention_block.h"
#include "softmax.h"

#include <algorithm>

namespace inglenook {

constexpr int64_t THREAD_QUERY_BYTES  = 192 * 1024;       // the queries that a thread holds at once stay in L2
constexpr int64_t SMALL_SHARED_BYTES  = 8 * 1024 * 1024;  // for the softmaxes of all segments
constexpr int     FEWEST_TILE_QUERIES = 32;               // that are worth unpacking the cache for

// A segment of the cells has a softmax of its own, so that threads can share a query. Segments depend on nothing but
// the position, so neither does the rounding: sixteen of 256 cells, and then eight for each doubling.
inline int64_t segment_start(int64_t segment) {
    return segment < 16 ? 256 * segment : (8 + segment % 8) * (int64_t(128) << (segment / 8));
}

inline int64_t count_segments(int64_t cells) {
    int64_t count = 1;
    while (segment_start(count) < cells) {
        count++;
    }
    return count;
}

struct Range {
    int64_t first;
    int     count;

    int64_t end() const { return first + count; }
};

// One of `pieces` nearly equal parts.
inline Range piece_of(int64_t total, int64_t pieces, int64_t index) {
    const int64_t first = total * index / pieces;
    return { first, static_cast<int>(total * (index + 1) / pieces - first) };
}

// The queries that a thread takes on together. They are held by KV head, then by token, then by head in the group.
struct QueryTile {
    int64_t sequence;  // ggml's fourth dimension
    Range   kv_heads;
    Range   tokens;
};

// One segment of a tile, or all of them from this one on.
struct Job {
    QueryTile tile;
    int64_t   segment;
};

struct AttentionPlan {
    const ggml_tensor * op;
    const ggml_tensor * q       = op->src[0];
    const ggml_tensor * k       = op->src[1];
    const ggml_tensor * v       = op->src[2];
    const ggml_tensor * mask    = op->src[3];
    const ggml_tensor * sinks   = op->src[4];
    const ggml_tensor * kv_rows = op->src[5];  // the cells of each sequence, in a cache that they share

    const float scale = ggml_get_op_params_f32(op, 0);
    const float bias  = ggml_get_op_params_f32(op, 1);  // ALiBi's
    const float cap   = ggml_get_op_params_f32(op, 2);  // a soft one on the scores, or 0

    const int     key_width      = static_cast<int>(k->ne[0]);
    const int     value_width    = static_cast<int>(v->ne[0]);
    const int     padded_width   = static_cast<int>(round_up(value_width, STRIP));
    const int     group          = static_cast<int>(q->ne[2] / k->ne[2]);  // query heads for each KV head
    const int64_t cells          = kv_rows ? kv_rows->ne[0] : k->ne[1];
    const int64_t segments       = count_segments(cells);
    const int64_t softmax_floats = sizeof(Softmax) / sizeof(float) + padded_width;

    bool    shares_queries;  // whether a job is one segment
    int64_t token_pieces;
    int64_t head_pieces;
    int64_t jobs;

    // Each piece of the tokens unpacks the cache again, and the heads of a cell are read fastest together. So the work
    // is cut by segments where that takes little memory, then by heads, and last by tokens.
    AttentionPlan(const ggml_tensor * operation, int threads) : op(operation) {
        const int64_t tokens        = q->ne[1];
        const int64_t kv_heads      = k->ne[2];
        const int64_t softmax_bytes = softmax_floats * sizeof(float);
        const int64_t token_bytes   = group * (key_width * sizeof(float) + softmax_bytes);
        const int64_t tokens_fit    = std::max<int64_t>(1, THREAD_QUERY_BYTES / token_bytes);
        const int64_t most_pieces   = std::min(tokens, divide_up(tokens * group, FEWEST_TILE_QUERIES));
        const int64_t enough_jobs   = threads == 1 ? 1 : 4 * threads;

        token_pieces          = divide_up(tokens, tokens_fit);
        const bool is_small   = token_pieces == 1 && segments * ggml_nrows(q) * softmax_bytes <= SMALL_SHARED_BYTES;
        const bool would_idle = q->ne[3] * kv_heads * std::max(token_pieces, most_pieces) < threads;
        shares_queries        = threads > 1 && segments > 1 && (is_small || would_idle);

        jobs                    = q->ne[3] * (shares_queries ? segments : 1);
        const int64_t heads_fit = tokens_fit / divide_up(tokens, token_pieces);
        head_pieces = std::clamp(divide_up(enough_jobs, jobs * token_pieces), divide_up(kv_heads, heads_fit), kv_heads);
        jobs *= head_pieces;
        token_pieces = std::max(token_pieces, std::min(divide_up(enough_jobs, jobs), most_pieces));
        jobs *= token_pieces;
    }

    // Later segments are longer, and later tokens see more cells, so they go first.
    Job job_at(int64_t turn) const {
        const int64_t index    = jobs - 1 - turn;
        const Range   kv_heads = piece_of(k->ne[2], head_pieces, index % head_pieces);
        const int64_t sequence = index / head_pieces % q->ne[3];
        const int64_t rest     = index / head_pieces / q->ne[3];
        return {
            { sequence, kv_heads, piece_of(q->ne[1], token_pieces, rest % token_pieces) },
            rest / token_pieces
        };
    }

    int64_t most_tile_tokens() const { return divide_up(q->ne[1], token_pieces); }

    int64_t most_tile_queries() const { return divide_up(k->ne[2], head_pieces) * most_tile_tokens() * group; }

    // Calls `visit(query, token, head)` for each query of a tile, in the order in which they are held.
    template <typename Visit> void for_each_query(const QueryTile & tile, Visit visit) const {
        int64_t query = 0;
        for (int64_t kv_head = tile.kv_heads.first; kv_head < tile.kv_heads.end(); kv_head++) {
            for (int64_t token = tile.tokens.first; token < tile.tokens.end(); token++) {
                for (int64_t head = kv_head * group; head < (kv_head + 1) * group; head++) {
                    visit(query++, token, head);
                }
            }
        }
    }
};

}  // namespace inglenook
