// Contains the exceptions of ggml's Vulkan back end. This file is compiled into that back end's library.
//
// llama.cpp waits for the device in destructors, where an exception ends the process. So each function of the back end
// that can throw is replaced by one that logs the failure and returns. inglenook/engine/llama/gpu_faults.py reads that
// line. Only a computation is also ended by the exception, which the bridge catches. A stream that has failed computes
// nothing more, as in ggml's Metal back end.

#include "../computing.h"
#include "../guard.h"
#include "ggml-vulkan-common.h"

#include <mutex>
#include <set>
#include <type_traits>

namespace {

std::mutex               failures_mutex;  // guards both sets
std::set<ggml_backend_t> failed_streams;
std::set<vk_device>      lost_devices;

ggml_backend_vk_context * context_of(ggml_backend_t stream) {
    return ggml_backend_is_vk(stream) ? static_cast<ggml_backend_vk_context *>(stream->context) : nullptr;
}

// These note a failure against whichever arguments of the failed call belong to a device.
template <typename Other> void blame(Other, bool) {}

void blame(ggml_backend_t stream, bool is_lost) {
    if (ggml_backend_vk_context * context = context_of(stream)) {
        failed_streams.insert(stream);
        if (is_lost) {
            lost_devices.insert(context->device);
        }
    }
}

void blame(ggml_backend_buffer_t buffer, bool is_lost) {
    if (is_lost) {
        lost_devices.insert(static_cast<ggml_backend_vk_buffer_context *>(buffer->context)->device.lock());
    }
}

void blame(ggml_backend_dev_t device, bool is_lost) {
    if (is_lost) {
        lost_devices.insert(vk_instance.devices[static_cast<ggml_backend_vk_device_context *>(device->context)->device]);
    }
}

template <typename Other> bool has_failed(Other) {
    return false;
}

bool has_failed(ggml_backend_t stream) {
    const std::lock_guard<std::mutex> lock(failures_mutex);
    return failed_streams.count(stream) > 0;
}

// After a pipeline has failed to compile, the back end would wait for it for ever. Only a new device cures that too.
bool spoils_device(const std::exception & error) {
    return dynamic_cast<const vk::DeviceLostError *>(&error) || strstr(error.what(), "Pipeline") ||
           strstr(error.what(), "ShaderModule");
}

enum class after_failure { skip, run };

template <auto Field, after_failure Policy> struct contained;

template <typename Table, typename Result, typename... Arguments, Result (*Table::*Field)(Arguments...),
          after_failure Policy>
struct contained<Field, Policy> {
    static inline Result (*stock)(Arguments...) = nullptr;

    static Result call(Arguments... arguments) {
        try {
            if (Policy == after_failure::run || !(has_failed(arguments) || ...)) {
                return stock(arguments...);
            }
            throw std::runtime_error("its stream had failed before");
        } catch (const std::exception & error) {
            const bool is_lost = spoils_device(error);
            {
                const std::lock_guard<std::mutex> lock(failures_mutex);
                (blame(arguments, is_lost), ...);
            }
            GGML_LOG_ERROR("inglenook: the GPU %s: %s\n", is_lost ? "was lost" : "failed", error.what());
            if (inglenook_is_computing()) {
                throw;
            }
        }
        if constexpr (std::is_same_v<Result, ggml_status>) {
            return GGML_STATUS_FAILED;
        } else {
            return Result();
        }
    }

    static void install(Table & table) {
        if (table.*Field && table.*Field != call) {
            stock        = table.*Field;
            table.*Field = call;
        }
    }
};

template <after_failure Policy, auto... Fields, typename Table> void contain(Table & table) {
    (contained<Fields, Policy>::install(table), ...);
}

void (*stock_free)(ggml_backend_t)                                = nullptr;
ggml_backend_t (*stock_init)(ggml_backend_dev_t, const char *) = nullptr;

// The stock function waits for the device first, and would free nothing if that threw.
void free_stream(ggml_backend_t stream) {
    ggml_backend_vk_context * context = context_of(stream);
    context->compute_ctx.reset();
    stream->iface.synchronize(stream);
    context->transfer_ctx.reset();
    context->submit_pending = false;
    {
        const std::lock_guard<std::mutex> lock(failures_mutex);
        failed_streams.erase(stream);
    }
    try {
        stock_free(stream);
    } catch (const std::exception & error) {
        GGML_LOG_WARN("inglenook: a stream was not freed: %s\n", error.what());
    }
}

// Its own exceptions reach llama_init_from_model or mtmd_init_from_file, which catch them.
ggml_backend_t init_stream(ggml_backend_dev_t device, const char * options) {
    using table           = ggml_backend_i;
    ggml_backend_t stream = stock_init(device, options);
    contain<after_failure::run, &table::synchronize>(stream->iface);
    contain<after_failure::skip, &table::set_tensor_async, &table::get_tensor_async, &table::set_tensor_2d_async,
            &table::get_tensor_2d_async, &table::cpy_tensor_async, &table::graph_compute, &table::event_record,
            &table::event_wait>(stream->iface);
    stock_free         = stream->iface.free;
    stream->iface.free = free_stream;
    return stream;
}

}  // namespace

// Call it once, before any buffer or stream is made.
BRIDGE_API void inglenook_vulkan_contain() {
    using buffers = ggml_backend_buffer_i;
    contain<after_failure::run, &buffers::init_tensor, &buffers::memset_tensor, &buffers::set_tensor,
            &buffers::get_tensor, &buffers::set_tensor_2d, &buffers::get_tensor_2d, &buffers::cpy_tensor,
            &buffers::clear, &buffers::set_tensor_n, &buffers::get_tensor_n, &buffers::cpy_tensor_n>(
        ggml_backend_vk_buffer_interface);

    using devices               = ggml_backend_device_i;
    ggml_backend_reg_t registry = ggml_backend_vk_reg();
    for (size_t number = 0; number < ggml_backend_reg_dev_count(registry); number++) {
        devices & table = ggml_backend_reg_dev_get(registry, number)->iface;
        contain<after_failure::run, &devices::get_memory, &devices::get_props, &devices::event_new,
                &devices::event_synchronize>(table);
        stock_init         = table.init_backend;
        table.init_backend = init_stream;
    }
}

// The back end keeps one logical device for the life of the process. This gives it a new one for each that was lost.
// What was loaded on the old one can still be freed. False if the driver is not ready yet.
BRIDGE_API bool inglenook_vulkan_renew() {
    const std::lock_guard<std::mutex> lock(failures_mutex);
    bool                              is_ready = true;
    for (size_t number = 0; number < vk_instance.device_indices.size(); number++) {
        const vk_device old = vk_instance.devices[number];
        if (!old || !lost_devices.count(old)) {
            continue;
        }
        try {
            vk_instance.devices[number] = nullptr;
            ggml_vk_get_device(number);
            ggml_vk_destroy_buffer(old->sync_staging);
        } catch (const std::exception & error) {
            GGML_LOG_ERROR("inglenook: the GPU is not back: %s\n", error.what());
            vk_instance.devices[number] = old;
            is_ready                    = false;
        }
    }
    return is_ready;
}

// The number by which GGML_VK_VISIBLE_DEVICES would name the back end's device with this number.
BRIDGE_API int inglenook_vulkan_physical_index(int number) {
    return static_cast<int>(vk_instance.device_indices[number]);
}
