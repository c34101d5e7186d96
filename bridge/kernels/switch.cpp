#include "switch.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace {

constexpr inglenook_kernels_info NO_KERNELS = { "", false, false };

std::mutex             lock;  // protects the three variables that follow
inglenook_kernels_info registered     = NO_KERNELS;
bool                   wanted         = true;
int                    running_graphs = 0;
std::atomic<bool>      active{ false };

bool is_enabled() {
    static const bool allowed = [] {
        const char * value = std::getenv("INGLENOOK_KERNELS");
        return !value || std::strcmp(value, "0") != 0;
    }();
    return allowed && wanted;
}

}  // namespace

void inglenook_kernels_enable(bool enabled) {
    const std::lock_guard<std::mutex> guard(lock);
    wanted = enabled;
}

bool inglenook_kernels_enabled() {
    const std::lock_guard<std::mutex> guard(lock);
    return is_enabled();
}

void inglenook_kernels_describe(inglenook_kernels_info * info) {
    const std::lock_guard<std::mutex> guard(lock);
    *info = is_enabled() ? registered : NO_KERNELS;
}

void inglenook_kernels_register(const inglenook_kernels_info * info) {
    const std::lock_guard<std::mutex> guard(lock);
    registered = *info;
}

// Threads that disagreed about who computes an operation would wait for each other at different barriers.
void inglenook_kernels_begin_graph() {
    const std::lock_guard<std::mutex> guard(lock);
    if (running_graphs++ == 0) {
        active = is_enabled();
    }
}

void inglenook_kernels_end_graph() {
    const std::lock_guard<std::mutex> guard(lock);
    running_graphs--;
}

bool inglenook_kernels_active() {
    return active.load(std::memory_order_relaxed);
}
