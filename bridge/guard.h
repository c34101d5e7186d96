// What every function of the bridge needs, so that no exception leaves it.

#pragma once

#include <exception>
#include <string>

#ifdef _WIN32
#    define BRIDGE_API extern "C" __declspec(dllexport)
#else
#    define BRIDGE_API extern "C" __attribute__((visibility("default")))
#endif

namespace inglenook {

// The last result or error of this thread, which inglenook_output() returns.
std::string & output();

template <typename Result, typename Work> Result guarded(Result on_failure, Work work) {
    try {
        return work();
    } catch (const std::exception & error) {
        output() = error.what();
    } catch (...) {
        output() = "an unknown error";
    }
    return on_failure;
}

}  // namespace inglenook
