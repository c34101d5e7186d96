# llama.cpp with the bridge beside it. packaging/build_engine.py sets LLAMA_SOURCE and the options of each kind of build.
cmake_minimum_required(VERSION 3.21)
project(inglenook-engine C CXX)

set(BUILD_SHARED_LIBS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
# Names without a version, so that each library is one file and is loaded once.
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
# The libraries find each other wherever their folder is copied. GPU back ends may lie one folder down.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(APPLE)
    set(CMAKE_INSTALL_RPATH "@loader_path;@loader_path/..")
else()
    set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
endif()
# MSBuild otherwise compiles one file of a library at a time.
list(APPEND CMAKE_VS_GLOBALS UseMultiToolTask=true EnforceProcessCountAcrossBuilds=true)

add_subdirectory("${LLAMA_SOURCE}" llama.cpp)

option(INGLENOOK_KERNELS "Add Inglenook's kernels to the CPU back ends. The benchmarks' peers go without." ON)
if(INGLENOOK_KERNELS)
    include(kernels/kernels.cmake)
endif()

# Older GCCs believe that AMX reads only 8 bytes of its configuration, and drop the stores to the rest. The first matrix
# product then ends the program.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
    set_property(SOURCE "${LLAMA_SOURCE}/ggml/src/ggml-cpu/amx/mmq.cpp" DIRECTORY "${LLAMA_SOURCE}/ggml/src"
        APPEND PROPERTY COMPILE_OPTIONS -fno-tree-dse -fno-dse)
endif()

target_sources(ggml-base PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/computing.cpp")
if(TARGET ggml-vulkan)
    target_sources(ggml-vulkan PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/vulkan/containment.cpp")
    set_property(SOURCE vulkan/containment.cpp TARGET_DIRECTORY ggml-vulkan
        APPEND PROPERTY INCLUDE_DIRECTORIES "${LLAMA_SOURCE}/ggml/src/ggml-vulkan")
endif()

add_library(inglenook-bridge SHARED bridge.cpp drafter.cpp)
target_link_libraries(inglenook-bridge PRIVATE llama-common mtmd)
target_compile_features(inglenook-bridge PRIVATE cxx_std_17)
if(MSVC)
    # Without /EHc-, the compiler drops a catch around calls of llama.cpp's C functions, which do throw.
    target_compile_options(inglenook-bridge PRIVATE /utf-8 /bigobj /EHc-)
endif()
