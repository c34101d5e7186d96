// Marks the calls during which a back end may throw. Elsewhere llama.cpp may be in a destructor, where it must not.

#pragma once

#include "ggml.h"

// Of this thread. It lives in ggml-base, which both the bridge and the back ends link.
extern "C" {
GGML_API void inglenook_set_computing(bool is_computing);
GGML_API bool inglenook_is_computing();
}

namespace inglenook {

// Make one only within `guarded`. A graph must end at a failure: the CPU would go on with whatever was not copied.
struct computing {
    computing() { inglenook_set_computing(true); }

    ~computing() { inglenook_set_computing(false); }
};

}  // namespace inglenook
