// One thread's attention of a tile of queries to a segment of the cells.
#pragma once

#include "attention_plan.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace inglenook {

// The arrays have a function for one query, one for two, and so on.
struct CacheFormat {
    void (*unpack_keys)(Cells, int, int, floats *);
    void (*unpack_values)(Cells, int, int, floats *);
    void (*score_directly[DIRECT_QUERIES])(Cells, float *, int, int, float *, Prefetcher &);
    void (*add_values_directly[DIRECT_QUERIES])(Cells, float *, int, const Rows &, Prefetcher &);
    int unit;
};

template <typename Cache, int... QUERIES> constexpr CacheFormat make_format(std::integer_sequence<int, QUERIES...>) {
    return { &unpack_keys<Cache>,
             &unpack_values<Cache>,
             { &score_directly<Cache, QUERIES + 1>... },
             { &add_values_directly<Cache, QUERIES + 1>... },
             Cache::UNIT };
}

template <typename Cache>
constexpr CacheFormat CACHE_FORMAT = make_format<Cache>(std::make_integer_sequence<int, DIRECT_QUERIES>());

static_assert(PASS_QUERIES == 6);
constexpr decltype(&score_pass<1>)  SCORE_PASSES[]  = { score_pass<1>, score_pass<2>, score_pass<3>,
                                                        score_pass<4>, score_pass<5>, score_pass<6> };
constexpr decltype(&values_pass<1>) VALUES_PASSES[] = { values_pass<1>, values_pass<2>, values_pass<3>,
                                                        values_pass<4>, values_pass<5>, values_pass<6> };

inline const CacheFormat * cache_format(ggml_type type) {
    // clang-format off
    switch (type) {
        case GGML_TYPE_F16:  return &CACHE_FORMAT<F16Cache>;
        case GGML_TYPE_Q8_0: return &CACHE_FORMAT<Q8Cache>;
        case GGML_TYPE_Q4_0: return &CACHE_FORMAT<Q4Cache>;
        default:             return nullptr;
    }
    // clang-format on
}

// The softmaxes of a tile's queries: those of one KV head lie `head_stride` rows after the last one's.
struct Softmaxes {
    Rows    rows;
    int64_t head_stride;
};

inline Softmax & softmax_at(float * row) {
    return *reinterpret_cast<Softmax *>(row);
}

class SegmentAttention {
  public:
    SegmentAttention(const AttentionPlan & plan, Arena & arena) :
        plan(plan),
        most_queries(plan.most_tile_queries()),
        strip(arena.take<floats>(std::max(STRIP_DEPTH, BLOCK) * STRIP_VECTORS)),
        queries(arena.take<float>(divide_up(plan.key_width, STRIP_DEPTH) * most_queries * QUERY_STRIDE)),
        scores{ arena.take<float>(plan.most_tile_tokens() * plan.group * BLOCK), BLOCK },
        masks(arena.take<const uint16_t *>(plan.most_tile_tokens())),
        padded_masks(arena.take<uint16_t>(plan.most_tile_tokens() * BLOCK)),
        runs(arena.take<Range>(plan.most_tile_tokens())) {}

    // They are scaled so that their products with keys are scores, or what the soft cap takes the tanh of.
    void load_queries(const QueryTile & tile) {
        const ggml_tensor * q      = plan.q;
        const float         factor = plan.cap != 0 ? plan.scale / plan.cap : plan.scale * LOG2_E;
        plan.for_each_query(tile, [&](int64_t query, int64_t token, int64_t head) {
            const size_t  offset = token * q->nb[1] + head * q->nb[2] + tile.sequence * q->nb[3];
            const float * from   = reinterpret_cast<const float *>(static_cast<const uint8_t *>(q->data) + offset);
            for (int first = 0; first < plan.key_width; first += STRIP_DEPTH) {
                const float * end = from + std::min(plan.key_width, first + STRIP_DEPTH);
                std::transform(from + first, end, query_at(query, first), [=](float value) { return value * factor; });
            }
        });
    }

    // `following()` gives the job that this thread does next, to prefetch. It is asked late, if at all.
    template <typename Following> void attend(const Job & job, Softmaxes softmaxes, Following following) {
        const QueryTile & tile         = job.tile;
        const int64_t     head_queries = int64_t(tile.tokens.count) * plan.group;
        for (int64_t head = 0; head < tile.kv_heads.count; head++) {
            for (int64_t query = 0; query < head_queries; query++) {
                softmax_at(softmaxes.rows[head * softmaxes.head_stride + query]).clear(plan.padded_width);
            }
        }
        const int64_t end = std::min(plan.cells, segment_start(job.segment + 1));
        for (int64_t cell = segment_start(job.segment); cell < end; cell += BLOCK) {
            find_runs(tile, cell);
            if (run_count == 0) {
                continue;
            }
            const bool is_last  = cell + BLOCK >= end;
            const Job  next_job = is_last ? following() : job;
            find_rows(tile.sequence, cell, block);
            find_rows(next_job.tile.sequence, is_last ? segment_start(next_job.segment) : cell + BLOCK, next_block);
            for (int head = 0; head < tile.kv_heads.count; head++) {
                start_prefetch(piece_of(BLOCK, tile.kv_heads.count, head), next_job.tile.kv_heads);
                attend_block(tile.kv_heads.first + head, head * head_queries,
                             softmaxes.rows.from(head * softmaxes.head_stride));
            }
        }
    }

  private:
    static constexpr uint16_t MASKED = 0xFC00;  // minus infinity, in f16

    // Where a block's cells lie in the cache.
    struct BlockRows {
        const uint8_t * keys[BLOCK];
        const uint8_t * values[BLOCK];
    };

    const AttentionPlan & plan;
    const int64_t         most_queries;
    floats *              strip;
    float *               queries;  // STRIP_DEPTH dimensions of every query, and then the next ones

    // These are of the block in hand.
    Rows              scores;
    const uint16_t ** masks;  // of each token
    uint16_t *        padded_masks;
    Range *           runs;   // of tokens that see any of its cells
    int               run_count;
    BlockRows         block;
    BlockRows         next_block;
    Prefetcher::Run   next_bytes[2 * BLOCK];
    Prefetcher        ahead;

    float * query_at(int64_t query, int dimension) const {
        return queries + (dimension / STRIP_DEPTH * most_queries + query) * QUERY_STRIDE;
    }

    // Padding is masked, and stands for the block's first row: a row of another chat might hold an infinity.
    void find_rows(int64_t sequence, int64_t first_cell, BlockRows & found) const {
        const int count = static_cast<int>(std::clamp<int64_t>(plan.cells - first_cell, 0, BLOCK));
        int32_t   rows[BLOCK];
        std::fill_n(rows, BLOCK, -1);
        if (!plan.kv_rows) {
            std::iota(rows, rows + count, static_cast<int32_t>(first_cell));
        } else if (count) {
            std::copy_n(static_cast<const int32_t *>(plan.kv_rows->data) + sequence * plan.cells + first_cell, count,
                        rows);
        }
        const int64_t   stream      = plan.kv_rows ? 0 : sequence;
        const uint8_t * keys        = static_cast<const uint8_t *>(plan.k->data) + stream * plan.k->nb[3];
        const uint8_t * values      = static_cast<const uint8_t *>(plan.v->data) + stream * plan.v->nb[3];
        const size_t    key_bytes   = plan.k->nb[1];
        const size_t    value_bytes = plan.v->nb[1];
        const int32_t   padding     = std::max(rows[0], 0);
        for (int at = 0; at < BLOCK; at++) {
            const size_t row = rows[at] < 0 ? padding : rows[at];
            found.keys[at]   = keys + row * key_bytes;
            found.values[at] = values + row * value_bytes;
        }
    }

    const uint16_t * mask_of(const QueryTile & tile, int token, int64_t first_cell) {
        const int  count  = static_cast<int>(std::min<int64_t>(BLOCK, plan.cells - first_cell));
        uint16_t * padded = padded_masks + token * BLOCK;
        if (const ggml_tensor * mask = plan.mask) {
            const size_t offset = tile.sequence % mask->ne[3] * mask->nb[3] + (tile.tokens.first + token) * mask->nb[1];
            const auto * row    = static_cast<const uint16_t *>(mask->data) + offset / sizeof(uint16_t) + first_cell;
            if (count == BLOCK) {
                prefetch(row + BLOCK + BLOCK / 2 - 1);
                prefetch(row + 2 * BLOCK - 1);
                return row;
            }
            std::copy_n(row, count, padded);
        } else {
            std::fill_n(padded, count, uint16_t(0));
        }
        std::fill(padded + count, padded + BLOCK, MASKED);
        return padded;
    }

    void find_runs(const QueryTile & tile, int64_t first_cell) {
        run_count = 0;
        for (int token = 0; token < tile.tokens.count; token++) {
            const uint16_t * mask = masks[token] = mask_of(tile, token, first_cell);
            uint16_t         seen                = 0;
            for (int cell = 0; cell < BLOCK; cell++) {
                seen |= mask[cell] ^ MASKED;
            }
            if (seen && run_count && runs[run_count - 1].end() == token) {
                runs[run_count - 1].count++;
            } else if (seen) {
                runs[run_count++] = { token, 1 };
            }
        }
    }

    // The heads of a cell lie side by side, and so do most cells. So each head's turn prefetches some whole cells.
    void start_prefetch(Range cells, Range kv_heads) {
        Prefetcher::Run * end = next_bytes;
        const auto        add = [&](const ggml_tensor * cache, const uint8_t * const * rows) {
            const int    heads = cache->nb[2] < cache->nb[1] ? kv_heads.count : 1;
            const size_t bytes = heads * ggml_row_size(cache->type, cache->ne[0]);
            for (int64_t cell = cells.first; cell < cells.end(); cell++) {
                const uint8_t * row = rows[cell] + kv_heads.first * cache->nb[2];
                if (end > next_bytes && row >= end[-1].at && row <= end[-1].end) {
                    end[-1].end = std::max(end[-1].end, row + bytes);
                } else {
                    *end++ = { row - reinterpret_cast<uintptr_t>(row) % CACHE_LINE, row + bytes };
                }
            }
        };
        add(plan.k, next_block.keys);
        add(plan.v, next_block.values);
        ahead = { {}, next_bytes, end };
    }

    void attend_block(int64_t kv_head, int64_t first_query, Rows softmaxes) {
        score({ block.keys, kv_head * plan.k->nb[2] }, first_query);
        weigh(kv_head, softmaxes);
        add_values({ block.values, kv_head * plan.v->nb[2] }, softmaxes.from(0, sizeof(Softmax) / sizeof(float)));
        while (ahead.step<1>()) {
        }
    }

    // The queries of a KV head that see the block, if they are few enough to do without a strip.
    Range direct_queries() const {
        const int count = runs->count * plan.group;
        return { runs->first * plan.group, run_count == 1 && count <= DIRECT_QUERIES ? count : 0 };
    }

    // Calls `pass(first, count)` for the queries of a KV head that see the block, up to PASS_QUERIES at a time.
    template <typename Pass> void for_each_pass(Pass pass) const {
        for (const Range * run = runs; run < runs + run_count; run++) {
            const int64_t end = run->end() * plan.group;
            for (int64_t query = run->first * plan.group; query < end;) {
                // One query is never left over: alone, it would wait for each of its sums.
                const int64_t left  = end - query;
                const int64_t count = left == PASS_QUERIES + 1 ? 4 : std::min<int64_t>(PASS_QUERIES, left);
                pass(query, count);
                query += count;
            }
        }
    }

    void score(Cells keys, int64_t first_query) {
        const CacheFormat & format = *cache_format(plan.k->type);
        const Range         few    = direct_queries();
        for (int first = 0; first < plan.key_width; first += STRIP_DEPTH) {
            const int depth = std::min(STRIP_DEPTH, plan.key_width - first);
            if (few.count && depth % DIRECT_WIDTH == 0) {
                float * query = query_at(first_query + few.first, first);
                format.score_directly[few.count - 1](keys, query, first, depth, scores[few.first], ahead);
                continue;
            }
            for (int cell = 0; cell < BLOCK; cell += STRIP) {
                format.unpack_keys(keys.from(cell), first, depth, strip);
                for_each_pass([&](int64_t index, int64_t count) {
                    float * query = query_at(first_query + index, first);
                    SCORE_PASSES[count - 1](query, strip, depth, first > 0, scores[index] + cell, ahead);
                });
            }
        }
    }

    // ALiBi: with a bias, the mask holds distances, and each head weighs them by a slope of its own.
    float slope_of(int64_t head) const {
        if (plan.bias <= 0) {
            return 1;
        }
        const int64_t heads = int64_t(1) << std::ilogb(static_cast<double>(plan.q->ne[2]));
        const float   steps = head < heads ? head + 1.0f : head - heads + 0.5f;
        return std::exp2(-plan.bias * steps / heads);
    }

    void weigh(int64_t kv_head, Rows softmaxes) {
        for (int head = 0; head < plan.group; head++) {
            const float mask_factor = slope_of(kv_head * plan.group + head) * LOG2_E;
            for (const Range * run = runs; run < runs + run_count; run++) {
                for (int64_t token = run->first; token < run->end(); token++) {
                    const int64_t query = token * plan.group + head;
                    if (plan.cap != 0) {
                        soft_cap(scores[query], plan.cap * LOG2_E);
                    }
                    softmax_at(softmaxes[query]).add_block(scores[query], masks[token], mask_factor, plan.padded_width);
                }
            }
        }
    }

    void add_values(Cells values, Rows sums) {
        const CacheFormat & format = *cache_format(plan.v->type);
        int                 first  = 0;
        if (const Range few = direct_queries(); few.count) {
            first = plan.value_width / STRIP * STRIP;
            format.add_values_directly[few.count - 1](values, scores[few.first], first, sums.from(few.first), ahead);
        }
        for (; first < plan.value_width; first += STRIP) {
            format.unpack_values(values, first, std::min(STRIP, plan.value_width - first), strip);
            for_each_pass([&](int64_t query, int64_t count) {
                VALUES_PASSES[count - 1](scores[query], strip, sums.from(query, first), ahead);
            });
        }
    }
};

}  // namespace inglenook
