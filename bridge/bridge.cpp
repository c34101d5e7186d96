// A C interface to the parts of llama.cpp that are C++ only, for inglenook/engine/llama/bridge.py. It holds no rules.
//
// Options and results are JSON. No exception leaves a function: one that fails returns null or a negative number.
// A function's result or error stays in inglenook_output() until the same thread's next call.

#include "chat.h"
#include "common.h"
#include "computing.h"
#include "guard.h"
#include "json.h"
#include "llama.h"
#include "log.h"
#include "mtmd-helper.h"
#include "mtmd.h"
#include "sampling.h"

#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

using inglenook::guarded;
using inglenook::output;

// A session that is never fed, so that any number of replies can be parsed with it.
struct inglenook_session {
    common_chat_session       chat;
    common_chat_parser_params parsing;
};

std::string & inglenook::output() {
    thread_local std::string text;
    return text;
}

namespace {

template <typename Work> int to_output(Work work) {
    return guarded(-1, [&]() {
        output() = work();
        return 0;
    });
}

std::string text_at(const common_json & object, const char * key) {
    return object.at(key).get<std::string>();
}

float number_at(const common_json & object, const char * key) {
    return static_cast<float>(object.at(key).get<double>());
}

template <typename Items> common_json list_of(const Items & items) {
    common_json list = common_json::array();
    for (const auto & item : items) {
        list.push_back(item);
    }
    return list;
}

llama_tokens tokens_of(const common_json & list) {
    llama_tokens tokens;
    for (const auto & token : list) {
        tokens.push_back(token.get<int>());
    }
    return tokens;
}

common_chat_input input_of(const char * text, const llama_token * tokens, size_t size) {
    common_chat_input input;
    if (size > 0) {
        input.text.assign(text, size);
        input.tokens.assign(tokens, tokens + size);
    }
    return input;
}

llama_token draw(common_sampler * sampler, llama_context * context, int index, bool grammar_first) {
    const llama_token              token      = common_sampler_sample(sampler, context, index, grammar_first);
    const llama_token_data_array * candidates = common_sampler_get_candidates(sampler, false);
    // A grammar aborts the process if it is made to accept an end-of-turn token that it had ruled out.
    const float logit = candidates->data[candidates->selected].logit;
    if (std::isinf(logit) && logit < 0) {
        throw std::runtime_error("every token is ruled out");
    }
    return token;
}

}  // namespace

// The chat layer would write to stderr, with the text of replies in its warnings.
BRIDGE_API void inglenook_silence() {
    common_log_set_verbosity_thold(-1);
}

BRIDGE_API const char * inglenook_output(size_t * size) {
    *size = output().size();
    return output().data();
}

// Without a model, the template's markers are plain text.
BRIDGE_API common_chat_templates * inglenook_template_open(const llama_model * model, const char * options) {
    return guarded<common_chat_templates *>(nullptr, [&]() {
        const common_json given  = common_json::parse(options);
        const std::string source = text_at(given, "source");
        if (source.empty()) {
            throw std::invalid_argument("the template is empty");
        }
        // common_chat_templates_init rethrows a sliced exception, which has lost the position of a syntax error.
        jinja::lexer lexer;
        jinja::parse_from_tokens(lexer.tokenize(source));
        return common_chat_templates_init(model, source, text_at(given, "bos"), text_at(given, "eos")).release();
    });
}

BRIDGE_API void inglenook_template_free(common_chat_templates * chat_template) {
    common_chat_templates_free(chat_template);
}

BRIDGE_API int inglenook_template_caps(const common_chat_templates * chat_template) {
    return to_output([&]() { return common_chat_templates_get_caps(chat_template).dump_safe(); });
}

BRIDGE_API inglenook_session * inglenook_session_open(const common_chat_templates * chat_template,
                                                      const llama_model *           model,
                                                      const char *                  options) {
    return guarded<inglenook_session *>(nullptr, [&]() {
        const common_json given = common_json::parse(options);

        common_chat_templates_inputs inputs;
        inputs.messages              = common_chat_msgs_parse_oaicompat(given.at("messages"));
        inputs.tools                 = common_chat_tools_parse_oaicompat(given.at("tools"));
        inputs.tool_choice           = common_chat_tool_choice_parse_oaicompat(text_at(given, "tool_choice"));
        inputs.parallel_tool_calls   = given.at("parallel_tool_calls").get<bool>();
        inputs.add_generation_prompt = given.at("add_generation_prompt").get<bool>();
        inputs.enable_thinking       = given.at("enable_thinking").get<bool>();
        inputs.reasoning_format      = COMMON_REASONING_FORMAT_DEEPSEEK;
        if (given.at("continue_final_message").get<bool>()) {
            inputs.continue_final_message = COMMON_CHAT_CONTINUATION_AUTO;
        }
        for (const auto & variable : given.at("variables").items()) {
            inputs.chat_template_kwargs[variable.key()] = variable.value().dump();
        }

        const llama_vocab * vocab = model ? llama_model_get_vocab(model) : nullptr;
        common_chat_session chat(chat_template, vocab, inputs);

        common_chat_parser_params parsing;
        parsing.format            = chat.format();
        parsing.generation_prompt = vocab ? common_chat_input_tokenize(vocab, chat.generation_prompt()) :
                                            common_chat_input(chat.generation_prompt());
        return new inglenook_session{ std::move(chat), std::move(parsing) };
    });
}

BRIDGE_API void inglenook_session_free(inglenook_session * session) {
    delete session;
}

BRIDGE_API int inglenook_session_describe(const inglenook_session * session) {
    return to_output([&]() {
        const common_chat_session & chat = session->chat;
        common_params_sampling      sampling;
        chat.apply_sampling(sampling);

        common_json facts          = common_json::object();
        facts["prompt"]            = chat.prompt().str();
        facts["generation_prompt"] = chat.generation_prompt();
        facts["grammar"]           = chat.grammar();
        facts["thinking_start"]    = chat.thinking_start_tag();
        facts["thinking_ends"]     = list_of(chat.thinking_end_tags());
        facts["stops"]             = list_of(chat.additional_stops());
        facts["preserved_tokens"]  = list_of(sampling.preserved_tokens);
        return facts.dump_safe();
    });
}

// Compiles the session's grammar, only to learn whether that works.
BRIDGE_API int inglenook_session_check_grammar(const inglenook_session * session) {
    return to_output([&]() {
        const std::string & grammar = session->chat.grammar();
        llama_sampler *     sampler = llama_sampler_init_grammar(nullptr, grammar.c_str(), "root");
        if (!sampler) {
            throw std::runtime_error("its grammar does not compile");
        }
        llama_sampler_free(sampler);
        return std::string();
    });
}

// `tokens` has an entry for each byte of `text`: the token that starts there, or -1. The output is the reasoning, the
// content, and each call's id, name and arguments, parted by the byte 0xFF. JSON would cost as much as the parse.
BRIDGE_API int inglenook_session_parse(const inglenook_session * session,
                                       const char *              text,
                                       const llama_token *       tokens,
                                       size_t                    size,
                                       bool                      is_whole) {
    return to_output([&]() {
        const common_chat_msg message =
            common_chat_peg_parse(session->chat.parser(), input_of(text, tokens, size), !is_whole, session->parsing);
        const char  gap    = '\xff';
        std::string fields = message.reasoning_content + gap + message.content;
        for (const common_chat_tool_call & call : message.tool_calls) {
            fields += gap + call.id + gap + call.name + gap + call.arguments;
        }
        return fields;
    });
}

// How far the same parse gets, and where in `text` it finds each tagged node.
BRIDGE_API int inglenook_session_outline(const inglenook_session * session,
                                         const char *              text,
                                         const llama_token *       tokens,
                                         size_t                    size,
                                         bool                      is_whole) {
    return to_output([&]() {
        common_chat_input input = input_of(text, tokens, size);
        input.prepend(session->parsing.generation_prompt);
        common_peg_parse_flags flags = COMMON_PEG_PARSE_FLAG_LENIENT;
        if (is_whole) {
            flags |= COMMON_PEG_PARSE_FLAG_COMPLETE;
        }
        common_peg_parse_context      context(std::move(input.text), std::move(input.tokens), flags);
        const common_peg_parse_result result = session->chat.parser().parse(context);

        const size_t before  = session->parsing.generation_prompt.size();
        const auto   in_text = [before](size_t position) { return position > before ? position - before : size_t(0); };
        common_json  spans   = common_json::array();
        context.ast.visit(result, [&](const common_peg_ast_node & node) {
            if (!node.tag.empty()) {
                common_json span = common_json::object();
                span["tag"]      = node.tag;
                span["start"]    = in_text(node.start);
                span["end"]      = in_text(node.end);
                spans.push_back(span);
            }
        });

        common_json outline = common_json::object();
        outline["failed"]   = result.fail();
        outline["end"]      = result.success() ? in_text(result.end) : size;
        outline["spans"]    = spans;
        return outline.dump_safe();
    });
}

// A call from Python for each token would take a sixth of a second for a large vocabulary.
BRIDGE_API void inglenook_token_attributes(const llama_vocab * vocabulary, int32_t * attributes) {
    for (llama_token token = 0; token < llama_vocab_n_tokens(vocabulary); token++) {
        attributes[token] = llama_vocab_get_attr(vocabulary, token);
    }
}

// Computes a batch to its end. The result is llama_process's.
BRIDGE_API int inglenook_compute(llama_context * context, llama_batch_ext * batch) {
    return guarded(-1, [&]() {
        const inglenook::computing computing;
        const int                  status = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch);
        llama_synchronize(context);
        return status;
    });
}

// The same for the embeddings of an image's tile.
BRIDGE_API int inglenook_compute_tile(mtmd_context *           projector,
                                      llama_context *          context,
                                      const mtmd_input_chunk * tile,
                                      float *                  embeddings,
                                      llama_pos                position,
                                      llama_seq_id             sequence) {
    return guarded(-1, [&]() {
        const inglenook::computing computing;

        llama_pos end    = 0;
        const int status = mtmd_helper_decode_image_chunk(projector, context, tile, embeddings, position, sequence,
                                                          llama_n_batch(context), &end, nullptr, nullptr);
        llama_synchronize(context);
        return status;
    });
}

// With a session, its grammar holds the calls.
BRIDGE_API common_sampler * inglenook_sampler_open(const llama_model *       model,
                                                   const inglenook_session * session,
                                                   const char *              options) {
    return guarded<common_sampler *>(nullptr, [&]() {
        const common_json given = common_json::parse(options);

        common_params_sampling params;
        if (session) {
            session->chat.apply_sampling(params);
        }
        params.no_perf            = true;
        params.min_keep           = 1;
        params.seed               = static_cast<uint32_t>(given.at("seed").get<double>());
        params.temp               = number_at(given, "temperature");
        params.top_k              = given.at("top_k").get<int>();
        params.top_p              = number_at(given, "top_p");
        params.min_p              = number_at(given, "min_p");
        params.penalty_last_n     = given.at("repeat_last_n").get<int>();
        params.penalty_repeat     = number_at(given, "repeat_penalty");
        params.penalty_freq       = number_at(given, "frequency_penalty");
        params.penalty_present    = number_at(given, "presence_penalty");
        params.dry_multiplier     = number_at(given, "dry_multiplier");
        params.dry_base           = number_at(given, "dry_base");
        params.dry_allowed_length = given.at("dry_allowed_length").get<int>();
        params.dry_penalty_last_n = given.at("dry_penalty_last_n").get<int>();
        params.samplers           = common_sampler_types_from_chars(text_at(given, "stages"));
        for (const auto & bias : given.at("logit_bias").items()) {
            params.logit_bias.push_back({ std::stoi(bias.key()), static_cast<float>(bias.value().get<double>()) });
        }

        params.generation_prompt       = text_at(given, "generation_prompt");
        params.reasoning_budget_tokens = given.at("thinking_budget").get<int>();
        params.reasoning_budget_start  = tokens_of(given.at("thinking_start"));
        for (const auto & end : given.at("thinking_ends")) {
            params.reasoning_budget_end.push_back(tokens_of(end));
        }
        if (!params.reasoning_budget_end.empty()) {
            params.reasoning_budget_forced = params.reasoning_budget_end.front();
        }
        return common_sampler_init(model, params);
    });
}

BRIDGE_API void inglenook_sampler_free(common_sampler * sampler) {
    common_sampler_free(sampler);
}

// Has the back end sample a sequence's tokens. The sampler must have no grammar and no thinking budget. Null ends that.
BRIDGE_API int inglenook_sampler_offload(common_sampler * sampler, llama_context * context, llama_seq_id sequence) {
    return guarded(-1, [&]() { return int(llama_set_sampler(context, sequence, common_sampler_get(sampler))); });
}

BRIDGE_API llama_token inglenook_sampler_next(common_sampler * sampler, llama_context * context, int index) {
    return guarded<llama_token>(-1, [&]() {
        const llama_token token = draw(sampler, context, index, false);
        common_sampler_accept(sampler, token, true);
        return token;
    });
}

// Samples a token without going on from it. Unless the grammar comes first, it only checks the sampled token.
BRIDGE_API llama_token inglenook_sampler_draw(common_sampler * sampler,
                                              llama_context *  context,
                                              int              index,
                                              bool             grammar_first) {
    return guarded<llama_token>(-1, [&]() { return draw(sampler, context, index, grammar_first); });
}

// What the last token was drawn from.
BRIDGE_API const llama_token_data * inglenook_sampler_candidates(common_sampler * sampler, size_t * count) {
    const llama_token_data_array * candidates = common_sampler_get_candidates(sampler, false);
    *count                                    = candidates->size;
    return candidates->data;
}

BRIDGE_API int inglenook_sampler_accept(common_sampler * sampler, llama_token token) {
    return guarded(-1, [&]() {
        common_sampler_accept(sampler, token, true);
        return 0;
    });
}

// A dry load of a projector. `gpu` is null for the CPU, and `max_tokens` is -1 for the projector's own limit.
BRIDGE_API int inglenook_projector_memory(const char * path, ggml_backend_dev_t gpu, int max_tokens) {
    return to_output([&]() {
        mtmd_context_params params = mtmd_context_params_default();
        params.use_gpu             = gpu != nullptr;
        params.device              = gpu;
        params.image_max_tokens    = max_tokens;
        const mtmd_memory_usage usage = mtmd_get_memory_usage(path, params);
        if (usage.backend_mem_usage.empty()) {
            throw std::runtime_error("the projector does not load");
        }
        int64_t gpu_bytes = 0;
        int64_t ram_bytes = 0;
        for (const auto & [device, size] : usage.backend_mem_usage) {
            (gpu && device == gpu ? gpu_bytes : ram_bytes) += static_cast<int64_t>(size);
        }
        common_json result   = common_json::object();
        result["gpu_bytes"]  = gpu_bytes;
        result["ram_bytes"]  = ram_bytes;
        result["max_tokens"] = usage.image_max_tokens;
        result["non_causal"] = usage.use_non_causal;
        return result.dump();
    });
}
