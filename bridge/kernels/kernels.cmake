# Adds our kernels to every CPU back end of ggml, without a change to its source. docs/kernels.md explains the hooks.
set(KERNELS "${CMAKE_CURRENT_LIST_DIR}")
set(GGML_SOURCE "${LLAMA_SOURCE}/ggml/src")

function(refuse_engine reason)
    message(FATAL_ERROR "This llama.cpp does not take Inglenook's kernels: ${reason}. See docs/kernels.md.")
endfunction()

# In one file of ggml, calls of the function `stock` become calls of `ours`, which hooks.cpp defines.
function(redirect_calls file stock ours)
    set(path "${GGML_SOURCE}/ggml-cpu/${file}")
    if(NOT EXISTS "${path}")
        refuse_engine("it has no ${file}")
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(STRINGS "${path}" calls REGEX "^ +([^/]*[ (!])?${stock}\\(")
    if(NOT calls)
        refuse_engine("${file} no longer calls ${stock}")
    endif()
    set_property(SOURCE "${path}" DIRECTORY "${GGML_SOURCE}" APPEND PROPERTY COMPILE_DEFINITIONS "${stock}=${ours}")
endfunction()

redirect_calls(ggml-cpu.cpp ggml_cpu_init inglenook_cpu_init)
redirect_calls(ggml-cpu.cpp ggml_graph_plan inglenook_graph_plan)
redirect_calls(ggml-cpu.cpp ggml_graph_compute inglenook_graph_compute)
redirect_calls(ggml-cpu.c ggml_cpu_extra_compute_forward inglenook_compute_forward)

get_property(cpu_backends DIRECTORY "${GGML_SOURCE}" PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER cpu_backends INCLUDE REGEX "^ggml-cpu")
list(FILTER cpu_backends EXCLUDE REGEX "-feats$")
if(NOT cpu_backends)
    refuse_engine("it has no target called ggml-cpu")
endif()

set(kernel_sources "${KERNELS}/hooks.cpp" "${KERNELS}/attention.cpp" "${KERNELS}/matmul.cpp")
foreach(backend IN LISTS cpu_backends)
    get_target_property(sources ${backend} SOURCES)
    if(NOT "ggml-cpu/ggml-cpu.c" IN_LIST sources OR NOT "ggml-cpu/ggml-cpu.cpp" IN_LIST sources)
        refuse_engine("${backend} is not made of ggml-cpu.c and ggml-cpu.cpp")
    endif()
    target_sources(${backend} PRIVATE ${kernel_sources})
endforeach()
target_sources(ggml-base PRIVATE "${KERNELS}/switch.cpp")

# A compiler that fused operations as it saw fit would round one size of batch differently from another.
if(NOT MSVC)
    set_property(SOURCE ${kernel_sources} DIRECTORY "${GGML_SOURCE}" APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
endif()
