// Holds the CPU back end's attention and matrix products to a float64 reference, on seeded random cases.
//
//   PROGRAM SEED CASES [FOLDER OF A PORTABLE ENGINE]
//
// It is C++, with nothing but ggml's public interface, so that it also runs under emulators and AddressSanitizer.
// Each tensor has an allocation of its own, of its exact size, so that the sanitizer sees a read past its end.

#include "ggml-backend.h"
#include "ggml.h"
#include "switch.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace {

using Floats = std::vector<float>;

// The standard's distributions differ between libraries, and a seed has to mean the same everywhere.
struct Random {
    std::mt19937 bits;

    int between(int low, int high) { return low + static_cast<int>(bits() % (high - low + 1)); }

    bool one_in(int count) { return between(1, count) == 1; }

    float signed_unit() { return static_cast<float>(bits() >> 8) / (1 << 23) - 1; }

    template <typename Item> Item one_of(std::initializer_list<Item> items) {
        return items.begin()[bits() % items.size()];
    }

    Floats floats(int64_t count, float size) {
        Floats values(count);
        for (float & value : values) {
            value = size * signed_unit();
        }
        return values;
    }
};

class Graph {
  public:
    ggml_context * const context = ggml_init({ 1 << 20, nullptr, true });

    ~Graph() {
        std::for_each(buffers.begin(), buffers.end(), ggml_backend_buffer_free);
        ggml_free(context);
    }

    ggml_tensor * tensor(ggml_type type, int64_t n0, int64_t n1 = 1, int64_t n2 = 1, int64_t n3 = 1) {
        return allocated(ggml_new_tensor_4d(context, type, n0, n1, n2, n3));
    }

    ggml_tensor * viewed(ggml_tensor * view) {
        ggml_backend_view_init(view);
        return view;
    }

    // Each run has a new back end, whose scratch memory is no larger than this operation asks for.
    Floats run(ggml_tensor * op, int threads) {
        if (!op->data) {
            allocated(op);
        }
        std::memset(op->data, 0xFF, ggml_nbytes(op));
        ggml_cgraph * graph = ggml_new_graph_custom(context, 32, false);
        ggml_build_forward_expand(graph, op);
        ggml_backend_t backend = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr);
        void *         set_threads =
            ggml_backend_reg_get_proc_address(ggml_backend_reg_by_name("CPU"), "ggml_backend_set_n_threads");
        reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(backend, threads);
        ggml_backend_graph_compute(backend, graph);
        ggml_backend_free(backend);
        const float * data = static_cast<const float *>(op->data);
        return Floats(data, data + ggml_nelements(op));
    }

  private:
    std::vector<ggml_backend_buffer_t> buffers;

    ggml_tensor * allocated(ggml_tensor * made) {
        buffers.push_back(ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), ggml_nbytes(made)));
        ggml_backend_tensor_alloc(buffers.back(), made, ggml_backend_buffer_get_base(buffers.back()));
        return made;
    }
};

void fill(ggml_tensor * tensor, const Floats & values) {
    ggml_quantize_chunk(tensor->type, values.data(), tensor->data, 0, ggml_nrows(tensor), tensor->ne[0], nullptr);
}

Floats row_of(const ggml_tensor * tensor, int64_t i1, int64_t i2 = 0, int64_t i3 = 0) {
    const char * row =
        static_cast<const char *>(tensor->data) + i1 * tensor->nb[1] + i2 * tensor->nb[2] + i3 * tensor->nb[3];
    Floats values(tensor->ne[0]);
    if (tensor->type == GGML_TYPE_F32) {
        std::memcpy(values.data(), row, values.size() * sizeof(float));
    } else {
        ggml_get_type_traits(tensor->type)->to_float(row, values.data(), tensor->ne[0]);
    }
    return values;
}

double dot(const Floats & a, const Floats & b) {
    double sum = 0;
    for (size_t at = 0; at < a.size(); at++) {
        sum += double(a[at]) * b[at];
    }
    return sum;
}

// A case describes itself, and says what is wrong, if anything is.
struct Case {
    std::string description;
    std::string fault;

    void describe(const char * name, int64_t value) {
        description += std::string(" ") + name + "=" + std::to_string(value);
    }

    void expect_near(double found, double wanted, double tolerance) {
        if (fault.empty() && !(std::fabs(found - wanted) <= tolerance)) {
            fault = std::to_string(found) + " where the reference has " + std::to_string(wanted);
        }
    }

    void expect_same_bits(const float * a, const float * b, size_t count, const char * change) {
        if (fault.empty() && std::memcmp(a, b, count * sizeof(float)) != 0) {
            fault = std::string("the result changes with ") + change;
        }
    }
};

// Attention.

ggml_tensor *
random_cache(Graph & graph, Random & random, ggml_type type, int width, int rows, int heads, int streams) {
    const bool    by_cell = !random.one_in(4);  // as llama.cpp's is
    ggml_tensor * cache =
        by_cell ? graph.tensor(type, width, heads, rows, streams) : graph.tensor(type, width, rows, heads, streams);
    fill(cache, random.floats(ggml_nelements(cache), 1));
    return by_cell ? graph.viewed(ggml_permute(graph.context, cache, 0, 2, 1, 3)) : cache;
}

enum MaskKind { NO_MASK, CAUSAL, WINDOW, SCATTERED, SEVERAL_CHATS, MASK_KINDS };

Floats random_mask(Random & random, int kind, int cells, int tokens, int sequences, bool has_distances) {
    const int window = random.between(1, cells);
    const int used   = random.between(1, cells);
    const int chats  = random.between(2, 4);
    Floats    mask;
    for (int row = 0; row < tokens * sequences; row++) {
        const int  position = std::max(0, used - tokens) + row % tokens;
        const bool is_blind = random.one_in(40);
        for (int cell = 0; cell < cells; cell++) {
            const bool sees = kind == SCATTERED     ? random.one_in(3) :
                              kind == SEVERAL_CHATS ? cell * chats / cells == row % chats :
                                                      cell <= position && (kind == CAUSAL || cell > position - window);
            mask.push_back(!sees || is_blind ? -INFINITY : has_distances ? -0.1f * std::abs(position - cell) : 0);
        }
    }
    return mask;
}

struct AttentionInputs {
    ggml_tensor *q, *k, *v, *mask, *sinks, *kv_rows;
    float        scale, bias, cap;

    ggml_tensor * op(Graph & graph) const {
        ggml_tensor * made = kv_rows ?
                                 ggml_flash_attn_ext_rows(graph.context, q, k, v, mask, kv_rows, scale, bias, cap) :
                                 ggml_flash_attn_ext(graph.context, q, k, v, mask, scale, bias, cap);
        ggml_flash_attn_ext_add_sinks(made, sinks);
        return made;
    }

    double slope(int head) const {
        const int power = 1 << std::ilogb(double(q->ne[2]));
        return head < power ? std::pow(2, -bias / power * (head + 1)) :
                              std::pow(2, -bias / 2 / power * (2 * (head - power) + 1));
    }

    std::vector<double> reference(int sequence, int token, int head) const {
        const int64_t cells   = kv_rows ? kv_rows->ne[0] : k->ne[1];
        const int64_t kv_head = head / (q->ne[2] / k->ne[2]);
        const Floats  query   = row_of(q, token, head, sequence);
        const Floats  masks   = mask ? row_of(mask, token, 0, sequence) : Floats(cells);
        const int     stream  = kv_rows ? 0 : sequence;

        // No score here is large enough to overflow a double's exp.
        double              total = sinks ? std::exp(double(row_of(sinks, 0)[head])) : 0;
        std::vector<double> result(v->ne[0]);
        for (int64_t cell = 0; cell < cells; cell++) {
            if (std::isinf(masks[cell])) {
                continue;
            }
            const int64_t row    = kv_rows ? static_cast<int32_t *>(kv_rows->data)[sequence * cells + cell] : cell;
            const double  score  = dot(query, row_of(k, row, kv_head, stream)) * scale;
            const double  weight = std::exp((cap ? cap * std::tanh(score / cap) : score) + slope(head) * masks[cell]);
            const Floats  value  = row_of(v, row, kv_head, stream);
            for (size_t at = 0; at < result.size(); at++) {
                result[at] += weight * value[at];
            }
            total += weight;
        }
        for (double & value : result) {
            value = total ? value / total : 0;
        }
        return result;
    }
};

Case attention_case(Random & random) {
    const auto types     = { GGML_TYPE_F16, GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0 };
    const auto width_for = [&](ggml_type type) {
        return type == GGML_TYPE_F16 && random.one_in(3) ?
                   random.one_of({ 8, 40, 72, 80, 112, 136 }) :
                   random.one_of({ 32, 64, 64, 96, 128, 128, 192, 256, 512, 576 });
    };
    const ggml_type key_type    = random.one_of(types);
    const ggml_type value_type  = random.one_in(4) ? random.one_of(types) : key_type;
    const int       key_width   = width_for(key_type);
    const int       value_width = value_type != key_type || random.one_in(4) ? width_for(value_type) : key_width;
    const bool      is_long     = random.one_in(12);
    const int       kv_heads    = is_long ? 1 : random.between(1, 4);
    const int       heads       = kv_heads * random.one_of({ 1, 1, 2, 3, 4, 7, 8 });
    const int       tokens      = random.one_in(4) && !is_long ? random.between(10, 140) : random.between(1, 9);
    const int       sequences   = random.one_in(3) && !is_long ? random.between(2, 3) : 1;
    const int       cells       = is_long          ? random.between(4000, 9500) :
                                  random.one_in(2) ? 256 * random.between(1, 3) :
                                                     random.between(1, 600);
    const int       mask_kind   = random.between(0, MASK_KINDS - 1);
    const bool      lists_rows  = mask_kind != NO_MASK && random.one_in(2);
    const int       rows        = lists_rows ? random.between(1, 700) : cells;
    const int       threads     = random.one_of({ 1, 2, 2, 3, 5, 8 });

    Graph           graph;
    AttentionInputs in = {};
    in.scale           = random.one_of({ 1.0f, 6.0f, 20.0f }) / std::sqrt(float(key_width));
    in.bias            = mask_kind != NO_MASK && !is_long && random.one_in(6) ? 8.0f : 0;
    in.cap             = random.one_in(4) ? random.one_of({ 2.0f, 50.0f }) : 0;
    ggml_tensor * q    = graph.tensor(GGML_TYPE_F32, key_width, heads, tokens, sequences);
    fill(q, random.floats(ggml_nelements(q), 1));
    in.q = graph.viewed(ggml_permute(graph.context, q, 0, 2, 1, 3));
    in.k = random_cache(graph, random, key_type, key_width, rows, kv_heads, lists_rows ? 1 : sequences);
    in.v = random_cache(graph, random, value_type, value_width, rows, kv_heads, lists_rows ? 1 : sequences);
    if (random.one_in(4)) {
        in.sinks = graph.tensor(GGML_TYPE_F32, heads);
        fill(in.sinks, random.floats(heads, 6));
    }
    if (mask_kind != NO_MASK) {
        Floats mask = random_mask(random, mask_kind, cells, tokens, sequences, in.bias > 0);
        if (lists_rows) {
            in.kv_rows = graph.tensor(GGML_TYPE_I32, cells, sequences);
            for (int at = 0; at < cells * sequences; at++) {
                const bool is_padding                        = random.one_in(10);
                static_cast<int32_t *>(in.kv_rows->data)[at] = is_padding ? -1 : random.between(0, rows - 1);
                for (int token = 0; is_padding && token < tokens; token++) {
                    mask[(at / cells * tokens + token) * cells + at % cells] = -INFINITY;
                }
            }
        }
        in.mask = graph.tensor(GGML_TYPE_F16, cells, tokens, 1, sequences);
        fill(in.mask, mask);
    }

    Case made = { std::string("attention ") + ggml_type_name(key_type) + " " + ggml_type_name(value_type), "" };
    made.describe("key_width", key_width);
    made.describe("value_width", value_width);
    made.describe("heads", heads);
    made.describe("kv_heads", kv_heads);
    made.describe("tokens", tokens);
    made.describe("cells", cells);
    made.describe("mask", mask_kind);
    made.describe("threads", threads);

    ggml_tensor * op      = in.op(graph);
    const Floats  result  = graph.run(op, threads);
    // A large case is checked at a sample of its queries. The comparisons that follow cover all of them.
    const int     queries = sequences * tokens * heads;
    const int     checked = std::min(queries, 6 + 6000 / cells);
    for (int turn = 0; turn < checked; turn++) {
        const int  query  = checked == queries ? turn : random.between(0, queries - 1);
        const auto wanted = in.reference(query / heads / tokens, query / heads % tokens, query % heads);
        for (int at = 0; at < value_width; at++) {
            made.expect_near(result[size_t(query) * value_width + at], wanted[at], 5e-5);
        }
    }
    for (const float value : result) {
        made.expect_near(value, 0, 1.2);  // a mean of the values, which were rounded from -1 to 1
    }
    made.expect_same_bits(result.data(), graph.run(op, threads % 4 + 1).data(), result.size(), "the threads");

    // One token alone, as if it had not been drafted.
    const int       token = random.between(0, tokens - 1);
    AttentionInputs alone = in;
    alone.q = graph.viewed(ggml_view_4d(graph.context, in.q, key_width, 1, heads, sequences, in.q->nb[1], in.q->nb[2],
                                        in.q->nb[3], token * in.q->nb[1]));
    if (in.mask) {
        alone.mask = graph.tensor(GGML_TYPE_F16, cells, 1, 1, sequences);
        for (int sequence = 0; sequence < sequences; sequence++) {
            ggml_fp32_to_fp16_row(row_of(in.mask, token, 0, sequence).data(),
                                  static_cast<ggml_fp16_t *>(alone.mask->data) + sequence * cells, cells);
        }
    }
    const size_t token_floats = size_t(heads) * value_width;
    made.expect_same_bits(&result[token * token_floats], graph.run(alone.op(graph), threads).data(), token_floats,
                          "the batch");
    return made;
}

// Matrices.

// Random bytes reach codes that a quantizer seldom writes. Blocks whose scales are absurd are drawn again.
void fill_with_random_blocks(ggml_tensor * weights, Random & random) {
    const ggml_type_traits * type    = ggml_get_type_traits(weights->type);
    const auto               is_sane = [](float value) {
        return value == 0 || (std::fabs(value) < 4096 && std::fabs(value) > 1e-12f);
    };
    Floats values(type->blck_size);
    for (size_t at = 0; at < ggml_nbytes(weights); at += type->type_size) {
        uint8_t * block = static_cast<uint8_t *>(weights->data) + at;
        do {
            std::generate_n(block, type->type_size, [&] { return static_cast<uint8_t>(random.bits()); });
            if (random.one_in(8)) {  // the extremes, which would overflow a sum that is too narrow
                std::fill_n(block + 4, type->type_size - 6, random.one_of<uint8_t>({ 0x00, 0xFF, 0x80, 0x7F }));
            }
            type->to_float(block, values.data(), type->blck_size);
        } while (!std::all_of(values.begin(), values.end(), is_sane));
    }
}

// Activations are rounded to 127 steps of the largest in each block. These lie near a step, so the reference knows how.
void make_activations(Random & random, int64_t count, int64_t block, Floats & given, Floats & rounded) {
    for (int64_t start = 0; start < count; start += block) {
        const float step    = random.one_in(20) ? 0 : std::exp2(3 * random.signed_unit()) / 127;
        const int   extreme = random.one_of({ -127, 127 });
        const bool  is_flat = random.one_in(6);
        const int   largest = random.between(0, int(block) - 1);
        for (int at = 0; at < block; at++) {
            const bool is_extreme = is_flat || at == largest;
            rounded.push_back(step * (is_extreme ? extreme : random.between(-126, 126)));
            given.push_back(rounded.back() + (is_extreme ? 0 : 0.45f * step * random.signed_unit()));
        }
    }
}

Case matmul_case(Random & random) {
    const ggml_type type =
        random.one_of({ GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_Q8_0, GGML_TYPE_MXFP4,
                        GGML_TYPE_IQ4_NL, GGML_TYPE_Q2_K, GGML_TYPE_Q3_K, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K,
                        GGML_TYPE_Q6_K, GGML_TYPE_IQ4_XS });
    const int block   = int(ggml_blck_size(type));
    const int width   = block * random.between(1, 800 / block);
    const int rows    = random.one_in(2) ? 32 * random.between(1, 4) : random.between(32, 100);
    const int tokens  = random.one_in(12) ? random.between(250, 540) : random.between(1, 19);
    const int experts = random.one_in(3) ? random.between(1, 6) : 0;
    const int slots   = experts ? random.between(1, experts) : 1;
    const int per_slot =
        experts && random.one_in(2) ? slots : 1;  // a token has an input for each expert, or one for all
    const int planes  = !experts && tokens % 2 == 0 && random.one_in(2) ? 2 : 1;
    const int threads = random.one_of({ 1, 2, 2, 3, 5, 8 });
    const int gap     = random.one_in(4) ? 8 : 0;  // between the rows of the inputs

    Case made = { std::string("matmul ") + ggml_type_name(type), "" };
    made.describe("width", width);
    made.describe("rows", rows);
    made.describe("tokens", tokens);
    made.describe("experts", experts);
    made.describe("threads", threads);

    Graph         graph;
    ggml_tensor * weights = graph.tensor(type, width, rows, std::max(experts, 1));
    fill_with_random_blocks(weights, random);
    ggml_tensor *       stored = graph.tensor(GGML_TYPE_F32, int64_t(width + gap) * tokens * per_slot - gap);
    std::vector<Floats> rounded(tokens * per_slot);
    for (size_t row = 0; row < rounded.size(); row++) {
        Floats given;
        make_activations(random, width, block, given, rounded[row]);
        std::copy(given.begin(), given.end(), static_cast<float *>(stored->data) + row * (width + gap));
    }
    ggml_tensor * ids = graph.tensor(GGML_TYPE_I32, slots, tokens);
    int32_t *     id  = static_cast<int32_t *>(ids->data);
    for (int at = 0, first = 0; at < slots * tokens; at++) {
        first  = at % slots || !experts ? first : random.between(0, experts - 1);
        id[at] = !experts ? 0 : random.one_in(15) ? -1 : (first + at % slots) % experts;
    }

    const size_t stride  = (width + gap) * sizeof(float);
    const auto   product = [&](int first, int count, int in_planes) {
        const int     inner  = experts ? per_slot : count / in_planes;
        ggml_tensor * inputs = graph.viewed(ggml_view_3d(graph.context, stored, width, inner, count * per_slot / inner,
                                                         stride, stride * inner, stride * first * per_slot));
        if (!experts) {
            return ggml_mul_mat(graph.context, weights, inputs);
        }
        return ggml_mul_mat_id(
            graph.context, weights, inputs,
            graph.viewed(ggml_view_2d(graph.context, ids, slots, count, ids->nb[1], first * ids->nb[1])));
    };
    ggml_tensor * op     = product(0, tokens, planes);
    const Floats  result = graph.run(op, threads);

    for (int expert = -1; expert < std::max(experts, 1); expert++) {
        for (int row = 0; row < rows; row++) {
            const Floats weight = expert < 0 ? Floats(width) : row_of(weights, row, expert);
            const double length = std::sqrt(dot(weight, weight));
            for (int at = 0; at < slots * tokens; at++) {
                if (id[at] == expert && (tokens < 20 || (at + row) % 16 == 0)) {
                    const Floats & input = rounded[at / slots * per_slot + at % slots % per_slot];
                    made.expect_near(result[size_t(at) * rows + row], dot(weight, input),
                                     2e-6 * length * std::sqrt(dot(input, input)));
                }
            }
        }
    }
    const int token = random.between(0, tokens - 1);
    made.expect_same_bits(result.data(), graph.run(op, threads % 4 + 1).data(), result.size(), "the threads");
    made.expect_same_bits(&result[size_t(token) * slots * rows], graph.run(product(token, 1, 1), threads).data(),
                          size_t(slots) * rows, "the batch");
    return made;
}

}  // namespace

int main(int count, char ** arguments) {
    if (count < 3) {
        std::fprintf(stderr, "Give a seed and a number of cases.\n");
        return 2;
    }
    if (count > 3) {
        ggml_backend_load_all_from_path(arguments[3]);
    }
    ggml_backend_reg_by_name("CPU");
    inglenook_kernels_info kernels;
    inglenook_kernels_describe(&kernels);
    const int first  = std::atoi(arguments[1]);
    const int cases  = std::atoi(arguments[2]);
    int       failed = 0;
    for (int seed = first; seed < first + cases; seed++) {
        Random     random = { std::mt19937(seed) };
        const Case made   = seed % 2 && kernels.multiplies ? matmul_case(random) : attention_case(random);
        if (!made.fault.empty()) {
            std::printf("Seed %d, %s: %s\n", seed, made.description.c_str(), made.fault.c_str());
            failed++;
        }
    }
    std::printf("%s: %d of %d cases failed\n", *kernels.instructions ? kernels.instructions : "ggml's kernels", failed,
                cases);
    return failed ? 1 : 0;
}
