// Products of quantized weights with a batch of any size, for dense layers and for experts.
// docs/kernels.md has the method.

#include "simd.h"

#ifdef INGLENOOK_SIMD_DOT

#    include "ggml-backend.h"
#    include "matmul_formats.h"

#    include <algorithm>

namespace inglenook {
namespace {

// Tokens that share one unpacking of the weights.
constexpr int BATCH_TOKENS = round_up(256, TILE_TOKENS);

// Up to BATCH_TOKENS tokens that are multiplied by the same matrix.
struct Batch {
    const uint8_t * matrix;
    int64_t         first;  // in the lists of offsets and outputs
    int             tokens;
};

struct ThreadScratch {
    Tile   tile;
    floats results[BATCH_TOKENS * TILE_PANELS];
};

class Matmul {
  public:
    Matmul(const ggml_tensor * op, int threads, Arena & arena) :
        op(op),
        weights(op->src[0]),
        inputs(op->src[1]),
        experts(op->src[2]),
        format(*format_of(weights->type)),
        threads(threads),
        chunks(divide_up(weights->ne[0], CHUNK)),
        row_tiles(divide_up(weights->ne[1], TILE_ROWS)),
        chunk_stride(ggml_nrows(inputs) * format.activation_bytes) {
        const int64_t products = ggml_nrows(op);
        activations            = arena.take<uint8_t>(chunks * chunk_stride);
        offsets                = arena.take<size_t>(products);
        outputs                = arena.take<float *>(products);
        expert_starts          = arena.take<int64_t>(weights->ne[2] + 1);
        batches                = arena.take<Batch>(weights->ne[2] + products / BATCH_TOKENS);
        batch_count            = arena.take<int64_t>(1);
        scratches              = arena.take<ThreadScratch>(threads);
    }

    void compute(const ggml_compute_params & params) {
        if (params.ith == 0) {
            *batch_count = 0;
            experts ? list_expert_batches() : list_dense_batches();
            ggml_threadpool_chunk_set(params.threadpool,
                                      static_cast<int>(threads * share_of(*batch_count * row_tiles)));
        }
        quantize_inputs(params.ith);
        ggml_barrier(params.threadpool);

        // Threads claim ever shorter runs of tiles as they go, since cores differ in speed. A thread claims its next run
        // a tile early, so as to prefetch it.
        const int64_t tiles = *batch_count * row_tiles;
        int64_t       tile  = params.ith * share_of(tiles);
        int64_t       end   = tile + share_of(tiles);
        while (tile < tiles) {
            int64_t next = tile + 1;
            if (next == end) {
                const int64_t run = share_of(tiles - std::max(end, threads * share_of(tiles)));
                next              = ggml_threadpool_chunk_add(params.threadpool, static_cast<int>(run));
                end               = next + run;
            }
            multiply_tile(tile, weights_of(next < tiles ? next : tile), scratches[params.ith]);
            tile = next;
        }
    }

  private:
    const ggml_tensor * op;
    const ggml_tensor * weights;
    const ggml_tensor * inputs;
    const ggml_tensor * experts;  // which ones each token uses; null for a dense layer
    const Format &      format;
    const int           threads;
    const int64_t       chunks;
    const int64_t       row_tiles;
    const size_t        chunk_stride;

    uint8_t *       activations;  // by chunk, then by row of the inputs
    size_t *        offsets;      // for each row of the result, where its activations are within a chunk
    float **        outputs;      // and where that row is
    int64_t *       expert_starts;
    Batch *         batches;
    int64_t *       batch_count;
    ThreadScratch * scratches;

    int64_t share_of(int64_t tiles) const { return std::max<int64_t>(1, tiles / (3 * threads)); }

    static uint8_t * row_of(const ggml_tensor * tensor, int64_t row) {
        const int64_t plane = row / tensor->ne[1];
        return static_cast<uint8_t *>(tensor->data) + row % tensor->ne[1] * tensor->nb[1] +
               plane % tensor->ne[2] * tensor->nb[2] + plane / tensor->ne[2] * tensor->nb[3];
    }

    void quantize_inputs(int thread) const {
        const int64_t pieces = ggml_nrows(inputs) * chunks;
        const int64_t end    = pieces * (thread + 1) / threads;
        for (int64_t piece = pieces * thread / threads; piece < end;) {
            const int64_t row    = piece / chunks;
            const float * values = reinterpret_cast<const float *>(row_of(inputs, row));
            for (int64_t chunk = piece % chunks; chunk < chunks && piece < end; chunk++, piece++) {
                uint8_t * to = activations + chunk * chunk_stride + row * format.activation_bytes;
                format.quantize(values + chunk * CHUNK, weights->ne[0] - chunk * CHUNK, format.offset, to);
            }
        }
    }

    void add_batches(int64_t matrix, int64_t first, int64_t end) {
        const uint8_t * data = static_cast<const uint8_t *>(weights->data) + matrix * weights->nb[2];
        for (int64_t left = divide_up(end - first, BATCH_TOKENS); left > 0; left--) {
            const int64_t tokens      = std::min(end - first, round_up(divide_up(end - first, left), TILE_TOKENS));
            batches[(*batch_count)++] = { data, first, static_cast<int>(tokens) };
            first += tokens;
        }
    }

    void list_dense_batches() {
        const int64_t products = ggml_nrows(op);
        for (int64_t row = 0; row < products; row++) {
            offsets[row] = row * format.activation_bytes;
            outputs[row] = static_cast<float *>(op->data) + row * op->ne[0];
        }
        add_batches(0, 0, products);
    }

    // -1 stands for no expert.
    int32_t expert_of(int64_t token, int64_t slot) const {
        const int32_t expert = load_word(row_of(experts, token) + slot * experts->nb[0]);
        GGML_ASSERT(expert >= -1 && expert < weights->ne[2]);
        return expert;
    }

    // Sorts the rows of the result by their expert.
    void list_expert_batches() {
        const int64_t slots  = experts->ne[0];
        const int64_t tokens = experts->ne[1];
        int64_t *     counts = expert_starts + 1;
        std::fill_n(expert_starts, weights->ne[2] + 1, 0);
        for (int64_t row = 0; row < tokens * slots; row++) {
            if (const int32_t expert = expert_of(row / slots, row % slots); expert >= 0) {
                counts[expert]++;
            }
        }
        for (int64_t expert = 0; expert < weights->ne[2]; expert++) {
            expert_starts[expert + 1] += expert_starts[expert];
            add_batches(expert, expert_starts[expert], expert_starts[expert + 1]);
        }
        for (int64_t row = 0; row < tokens * slots; row++) {
            float *       output = static_cast<float *>(op->data) + row * op->ne[0];
            const int32_t expert = expert_of(row / slots, row % slots);
            if (expert < 0) {
                std::fill_n(output, op->ne[0], 0.0f);
                continue;
            }
            const int64_t at = expert_starts[expert]++;
            offsets[at]      = (row / slots * inputs->ne[1] + row % slots % inputs->ne[1]) * format.activation_bytes;
            outputs[at]      = output;
        }
    }

    // The last tile of a matrix overlaps the one before it, if the rows do not divide evenly.
    int64_t first_row_of(int64_t tile) const {
        return std::min(tile % row_tiles * TILE_ROWS, weights->ne[1] - TILE_ROWS);
    }

    const uint8_t * weights_of(int64_t tile) const {
        return batches[tile / row_tiles].matrix + first_row_of(tile) * weights->nb[1];
    }

    TokenList tokens_from(const Batch & batch, int token) const {
        return { activations, chunk_stride, offsets + batch.first + token };
    }

    void multiply_few(const Batch & batch, WeightRows rows, const uint8_t * ahead, floats * results) const {
        for (int panel = 0; panel < TILE_PANELS; panel++) {
            const uint8_t * next = panel + 1 < TILE_PANELS ? rows.first + LANES * rows.row_bytes : ahead;
            format.multiply_directly[batch.tokens - 1](rows, next, tokens_from(batch, 0), results + panel);
            rows.first = next;
        }
    }

    // The next tile is prefetched a few lines at a time, between the steps.
    void multiply_many(const Batch &   batch,
                       WeightRows      rows,
                       int64_t         first_row,
                       const uint8_t * ahead,
                       Tile &          tile,
                       floats *        results) const {
        const uint8_t * end            = ahead + TILE_ROWS * rows.row_bytes;
        const int64_t   steps          = chunks * (1 + divide_up(batch.tokens, TILE_TOKENS));
        const int64_t   step_lines     = divide_up(end - ahead, steps * CACHE_LINE);
        const auto      prefetch_share = [&] {
            for (int64_t line = 0; line < step_lines && ahead < end; line++, ahead += CACHE_LINE) {
                prefetch_from_ram(ahead);
            }
        };
        std::fill_n(results, batch.tokens * TILE_PANELS, splat(0));
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            prefetch_share();
            format.unpack(rows, chunk, tile);
            for (int token = 0; token < batch.tokens; token += TILE_TOKENS) {
                prefetch_share();
                for (int t = token; chunk + 1 == chunks && t < std::min(token + TILE_TOKENS, batch.tokens); t++) {
                    prefetch(outputs[batch.first + t] + first_row + TILE_ROWS - 1);
                }
                const auto multiply = format.multiply_unpacked[std::min(TILE_TOKENS, batch.tokens - token) - 1];
                multiply(tile, chunk, rows.columns - chunk * CHUNK, tokens_from(batch, token),
                         results + token * TILE_PANELS);
            }
        }
    }

    void multiply_tile(int64_t tile, const uint8_t * ahead, ThreadScratch & scratch) const {
        const Batch &    batch = batches[tile / row_tiles];
        const WeightRows rows  = { weights_of(tile), weights->nb[1], weights->ne[0] };
        if (batch.tokens <= DIRECT_TOKENS) {
            multiply_few(batch, rows, ahead, scratch.results);
        } else {
            multiply_many(batch, rows, first_row_of(tile), ahead, scratch.tile, scratch.results);
        }
        const int64_t row     = tile % row_tiles * TILE_ROWS;
        const int64_t overlap = row - first_row_of(tile);
        for (int token = 0; token < batch.tokens; token++) {
            const float * results = reinterpret_cast<const float *>(scratch.results + token * TILE_PANELS);
            float *       output  = outputs[batch.first + token] + row;
            if (overlap) {
                std::memcpy(output, results + overlap, (TILE_ROWS - overlap) * sizeof(float));
            } else {
                std::memcpy(output, results, TILE_ROWS * sizeof(float));
            }
        }
    }
};

bool is_covered(const ggml_tensor * op) {
    const ggml_tensor * weights  = op->src[0];
    const ggml_tensor * inputs   = op->src[1];
    const bool          is_dense = op->op == GGML_OP_MUL_MAT;
    if (!format_of(weights->type) || weights->ne[1] < TILE_ROWS || has_operands_from(op, is_dense ? 2 : 3)) {
        return false;
    }
    if (is_dense && (weights->ne[2] != 1 || ggml_get_op_params_i32(op, 1) != GGML_HINT_NONE)) {
        return false;
    }
    const bool is_repacked = weights->buffer && !ggml_backend_buffer_is_host(weights->buffer);
    return !is_repacked && weights->ne[3] == 1 && weights->nb[0] == ggml_type_size(weights->type) &&
           inputs->type == GGML_TYPE_F32 && inputs->nb[0] == sizeof(float) && op->type == GGML_TYPE_F32 &&
           ggml_is_contiguous(op);
}

}  // namespace

size_t matmul_work_bytes(const ggml_tensor * op, int threads) {
    if (!is_covered(op)) {
        return 0;
    }
    Arena arena;
    Matmul(op, threads, arena);
    return arena.bytes();
}

void compute_matmul(const ggml_compute_params & params, ggml_tensor * op) {
    Arena arena(params.wdata);
    Matmul(op, params.nth, arena).compute(params);
}

}  // namespace inglenook

#else

#    include "kernels.h"

size_t inglenook::matmul_work_bytes(const ggml_tensor *, int) {
    return 0;
}

void inglenook::compute_matmul(const ggml_compute_params &, ggml_tensor *) {}

#endif
