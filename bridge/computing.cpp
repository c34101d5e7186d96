#include "computing.h"

static thread_local bool is_computing_here = false;

void inglenook_set_computing(bool is_computing) {
    is_computing_here = is_computing;
}

bool inglenook_is_computing() {
    return is_computing_here;
}
