// The two products of attention, in f32, over one block of cells of the KV cache.
//
// Many queries share a strip of keys or values that has been unpacked. A few multiply them as they are read. Either way
// a sum takes its terms in the same order, so the results are the same to the bit. For a score, that order is the one
// that is natural to the few: each lane sums every LANES-th dimension, and then the lanes are added from first to last.
#pragma once

#include "cache_formats.h"
#include "kernels.h"

namespace inglenook {

constexpr int BLOCK          = 64;                     // cells
constexpr int STRIP_VECTORS  = 4;
constexpr int STRIP          = STRIP_VECTORS * LANES;  // cells of K, or dimensions of V
constexpr int STRIP_DEPTH    = 128;                    // the most dimensions of K in a strip, so that it stays in L1
constexpr int QUERY_STRIDE   = STRIP_DEPTH + 16;       // between those dimensions of one query and of the next
constexpr int PASS_QUERIES   = 6;                      // that are multiplied by a strip at once
constexpr int DIRECT_QUERIES = 8;                      // the most that do without a strip
constexpr int DIRECT_WIDTH   = 32;                     // their keys are read this many dimensions at a time

// One head's rows of K or V, for each cell of a block.
struct Cells {
    const uint8_t * const * rows;
    size_t                  offset;

    SIMD_INLINE const uint8_t * operator[](int64_t cell) const { return rows[cell] + offset; }

    SIMD_INLINE Cells from(int64_t cell) const { return { rows + cell, offset }; }
};

// Rows of floats, a fixed distance apart.
struct Rows {
    float * first;
    int64_t stride;

    SIMD_INLINE float * operator[](int64_t row) const { return first + row * stride; }

    SIMD_INLINE Rows from(int64_t row, int64_t column = 0) const { return { first + row * stride + column, stride }; }
};

// Asks memory for runs of bytes, in order and a few lines at a time, so that they arrive during the arithmetic.
struct Prefetcher {
    struct Run {
        const uint8_t * at;
        const uint8_t * end;
    };

    Run         run;
    const Run * next;
    const Run * last;  // one past it

    template <int LINES> SIMD_INLINE bool step() {
        if (run.at >= run.end) {
            if (next == last) {
                return false;
            }
            run = *next++;
        }
        UNROLL
        for (int line = 0; line < LINES; line++) {
            prefetch_from_ram(run.at + line * CACHE_LINE);
        }
        run.at += LINES * CACHE_LINE;
        return true;
    }
};

// Fills a strip with `depth` dimensions of STRIP cells, from dimension `first`: a row of the strip for each dimension.
template <typename Cache> void unpack_keys(Cells cells, int first, int depth, floats * strip) {
    NO_UNROLL
    for (int vector = 0; vector < STRIP_VECTORS; vector++) {
        const uint8_t * rows[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            rows[lane] = cells[vector * LANES + lane] + bytes_of<Cache>(first);
        }
        NO_UNROLL
        for (int64_t unit = 0; unit < depth / Cache::UNIT; unit++) {
            floats * out = strip + unit * Cache::UNIT * STRIP_VECTORS + vector;
            Cache::read_across(rows, unit * Cache::UNIT_BYTES,
                               [&](int64_t at, floats keys) INLINE_LAMBDA { out[at * STRIP_VECTORS] = keys; });
        }
    }
}

// Fills a strip with `width` dimensions of BLOCK cells, and zeros after them: a row of the strip for each cell.
template <typename Cache> void unpack_values(Cells cells, int first, int width, floats * strip) {
    uint8_t padded[bytes_of<Cache>(round_up(STRIP, Cache::UNIT))] = {};
    NO_UNROLL
    for (int cell = 0; cell < BLOCK; cell++) {
        floats row[STRIP_VECTORS];
        if (width == STRIP) {
            read_row<Cache, STRIP_VECTORS>(cells[cell], first, row);
        } else {
            std::memcpy(padded, cells[cell] + bytes_of<Cache>(first), bytes_of<Cache>(width));
            read_row<Cache, STRIP_VECTORS>(padded, 0, row);
        }
        UNROLL
        for (int vector = 0; vector < STRIP_VECTORS; vector++) {
            strip[cell * STRIP_VECTORS + vector] = row[vector];
        }
    }
}

// A tile of a product, in registers: as much of a strip's width as this many queries leave room for.
template <int QUERIES> struct Sums {
    static constexpr int VECTORS = (QUERIES + 1) * STRIP_VECTORS < REGISTERS ? STRIP_VECTORS : STRIP_VECTORS / 2;
    static constexpr int COUNT   = QUERIES * VECTORS;

    floats sums[COUNT];

    static SIMD_INLINE float * place(Rows out, int at) { return out[at / VECTORS] + at % VECTORS * LANES; }

    // Adds each query's number in a column, times a row of the other matrix.
    SIMD_INLINE void add_product(Rows left, int64_t column, const floats * right) {
        floats vectors[VECTORS];
        UNROLL
        for (int vector = 0; vector < VECTORS; vector++) {
            vectors[vector] = right[vector];
            keep_in_register(vectors[vector]);
        }
        UNROLL
        for (int at = 0; at < COUNT; at++) {
            sums[at] = fma(splat(left[at / VECTORS][column]), vectors[at % VECTORS], sums[at]);
        }
    }
};

// Adds to the scores of STRIP cells, or starts them.
template <int QUERIES>
NO_INLINE void score_pass(float *        first_query,
                          const floats * strip,
                          int64_t        depth,
                          bool           adds,
                          float *        scores,
                          Prefetcher &   ahead) {
    using Tile         = Sums<QUERIES>;
    const Rows queries = { first_query, QUERY_STRIDE };
    NO_UNROLL
    for (int first = 0; first < STRIP_VECTORS; first += Tile::VECTORS) {
        const Rows out = { scores + first * LANES, BLOCK };
        NO_UNROLL
        for (int64_t lane = 0; lane < LANES; lane++) {
            ahead.step<2>();
            Tile tile;
            UNROLL
            for (int at = 0; at < Tile::COUNT; at++) {
                tile.sums[at] = splat(0);
            }
            NO_UNROLL
            for (int64_t dimension = lane; dimension < depth; dimension += LANES) {
                tile.add_product(queries, dimension, strip + dimension * STRIP_VECTORS + first);
            }
            if (adds || lane > 0) {
                UNROLL
                for (int at = 0; at < Tile::COUNT; at++) {
                    tile.sums[at] = add(tile.sums[at], load(Tile::place(out, at)));
                }
            }
            UNROLL
            for (int at = 0; at < Tile::COUNT; at++) {
                store(Tile::place(out, at), tile.sums[at]);
            }
        }
    }
}

// Adds to `out` the values of a block, each times its weight. `values(cell, vectors)` reads them.
template <int QUERIES, typename Values>
SIMD_INLINE void add_weighted(float * weights, Rows out, Prefetcher & ahead, const Values & values) {
    Sums<QUERIES> tile;
    UNROLL
    for (int at = 0; at < Sums<QUERIES>::COUNT; at++) {
        tile.sums[at] = load(Sums<QUERIES>::place(out, at));
    }
    NO_UNROLL
    for (int64_t first = 0; first < BLOCK; first += 4) {
        ahead.step<Sums<QUERIES>::VECTORS>();
        UNROLL
        for (int cell = 0; cell < 4; cell++) {
            floats vectors[Sums<QUERIES>::VECTORS];
            values(first + cell, vectors);
            tile.add_product({ weights + first, BLOCK }, cell, vectors);
        }
    }
    UNROLL
    for (int at = 0; at < Sums<QUERIES>::COUNT; at++) {
        store(Sums<QUERIES>::place(out, at), tile.sums[at]);
    }
}

template <int QUERIES>
NO_INLINE void values_pass(float * weights, const floats * strip, const Rows & out, Prefetcher & ahead) {
    NO_UNROLL
    for (int first = 0; first < STRIP_VECTORS; first += Sums<QUERIES>::VECTORS) {
        add_weighted<QUERIES>(weights, out.from(0, first * LANES), ahead,
                              [&](int64_t cell, floats * vectors) INLINE_LAMBDA {
                                  UNROLL
                                  for (int vector = 0; vector < Sums<QUERIES>::VECTORS; vector++) {
                                      vectors[vector] = strip[cell * STRIP_VECTORS + first + vector];
                                  }
                              });
    }
}

// Adds the lanes of each vector to a score, or starts the score with them.
NO_INLINE inline void add_lanes(const floats * vectors, int count, bool adds, float * scores) {
    NO_UNROLL
    for (int first = 0; first < count; first += LANES) {
        const StridedRows rows = { reinterpret_cast<const uint8_t *>(vectors + first), sizeof(floats) };
        floats            sums = adds ? load(scores + first) : splat(0);
        UNROLL
        for (int lane = 0; lane < LANES; lane += 4) {
            ints words[4];
            load_transposed(rows, lane * sizeof(float), words);
            UNROLL
            for (int word = 0; word < 4; word++) {
                sums = add(sums, as_floats(words[word]));
            }
        }
        store(scores + first, sums);
    }
}

// `depth` is a multiple of DIRECT_WIDTH.
template <typename Cache, int QUERIES>
void score_directly(Cells cells, float * first_query, int first, int depth, float * scores, Prefetcher & ahead) {
    constexpr int PAIR    = QUERIES <= REGISTERS / 4 + 1 ? 2 : 1;  // cells at a time
    constexpr int VECTORS = DIRECT_WIDTH / LANES;
    const Rows    queries = { first_query, QUERY_STRIDE };
    floats        lanes[QUERIES * BLOCK];
    NO_UNROLL
    for (int64_t cell = 0; cell < BLOCK; cell += PAIR) {
        floats sums[QUERIES * PAIR];
        UNROLL
        for (int at = 0; at < QUERIES * PAIR; at++) {
            sums[at] = splat(0);
        }
        const uint8_t * rows[2] = { cells[cell] + bytes_of<Cache>(first),
                                    cells[cell + PAIR - 1] + bytes_of<Cache>(first) };
        NO_UNROLL
        for (int64_t start = 0; start < depth; start += DIRECT_WIDTH) {
            ahead.step<PAIR>();
            UNROLL
            for (int vector = 0; vector < VECTORS; vector++) {
                floats keys[PAIR];
                UNROLL
                for (int at = 0; at < PAIR; at++) {
                    const uint8_t * unit = rows[at] + bytes_of<Cache>(start) + bytes_of<Cache>(vector * LANES);
                    keys[at]             = Cache::read_along(unit, vector * LANES % Cache::UNIT);
                }
                UNROLL
                for (int query = 0; query < QUERIES; query++) {
                    floats factors = load(queries[query] + start + vector * LANES);
                    keep_in_register(factors);
                    UNROLL
                    for (int at = 0; at < PAIR; at++) {
                        sums[query * PAIR + at] = fma(factors, keys[at], sums[query * PAIR + at]);
                    }
                }
            }
        }
        UNROLL
        for (int at = 0; at < QUERIES * PAIR; at++) {
            lanes[at / PAIR * BLOCK + cell + at % PAIR] = sums[at];
        }
    }
    add_lanes(lanes, QUERIES * BLOCK, first > 0, scores);
}

// `width` is a multiple of STRIP.
template <typename Cache, int QUERIES>
void add_values_directly(Cells cells, float * weights, int width, const Rows & out, Prefetcher & ahead) {
    if constexpr (QUERIES > PASS_QUERIES) {
        add_values_directly<Cache, 4>(cells, weights, width, out, ahead);
        add_values_directly<Cache, QUERIES - 4>(cells, weights + 4 * BLOCK, width, out.from(4), ahead);
    } else {
        NO_UNROLL
        for (int first = 0; first < width; first += Sums<QUERIES>::VECTORS * LANES) {
            add_weighted<QUERIES>(weights, out.from(0, first), ahead,
                                  [&](int64_t cell, floats * vectors) INLINE_LAMBDA {
                                      read_row<Cache, Sums<QUERIES>::VECTORS>(cells[cell], first, vectors);
                                  });
        }
    }
}

}  // namespace inglenook
