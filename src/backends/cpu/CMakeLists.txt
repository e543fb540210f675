pkg_check_modules(STRIDA_SIMD REQUIRED IMPORTED_TARGET GLOBAL libhwy>=1.0.3 libhwy-contrib sleef)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(strida_cpu OBJECT ${sources})
strida_configure(strida_cpu)
strida_unify(strida_cpu)

target_link_libraries(strida_cpu PRIVATE strida_internal PUBLIC PkgConfig::STRIDA_SIMD)

# The loops are optimised in every kind of build, since a user who debugs a program still wants its
# kernels to run. Neither math flag changes a result. Buffers are read as whatever type suits a
# copy, and some loops, such as integer division, have no vector form.
#
# To keep the build short, CPUs from before AVX2 get the baseline's loops, and those past AVX-512,
# whose bits are lower, get its own. Arm gets NEON's, since SVE forbids arrays of vectors.
set(unused "HWY_SSSE3|HWY_SSE4|(HWY_AVX3-1)|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128")
if(STRIDA_SANITIZE) # Checked loops take far longer to compile.
  string(APPEND unused "|HWY_AVX3")
endif()
set(targets "HWY_DISABLED_TARGETS=(${unused})")
set(architecture "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Every such CPU has NEON, so there is nothing to choose. Highway's functions ask for the crypto
  # extension, though none that are called use it, and an implicit constructor must match them.
  list(APPEND targets HWY_COMPILE_ONLY_STATIC)
  set(architecture -march=armv8-a+crypto)
endif()
set(STRIDA_HIGHWAY_TARGETS "${targets}" CACHE INTERNAL "")
file(GLOB loops simd/*_loops.cpp)
set_source_files_properties(${loops} library/scatter.cpp library/search.cpp interpreter/lookups.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_FLAGS "${architecture}"
  COMPILE_OPTIONS "${STRIDA_LOOP_FLAGS};-fno-math-errno;-fno-trapping-math;-fno-strict-aliasing;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>"
  COMPILE_DEFINITIONS "${STRIDA_HIGHWAY_TARGETS}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(simd/sleef_avx2.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-O2;-mavx2;-mfma")
  set_source_files_properties(simd/sleef_avx512.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-O2;-mavx512f")
endif()
if(STRIDA_SANITIZE) # Their computed jumps and unrolled loops then take clang minutes to optimise.
  set_property(SOURCE simd/chain_loops.cpp simd/fft_loops.cpp simd/layer_loops.cpp simd/matmul_loops.cpp
    simd/routine_loops.cpp simd/vector_product_loops.cpp simd/weight_loops.cpp
    APPEND PROPERTY COMPILE_OPTIONS -O0)
endif()
if(STRIDA_OWN_OPENBLAS)
  get_filename_component(name "${STRIDA_OWN_OPENBLAS}" NAME)
  set_source_files_properties(library/blas.cpp PROPERTIES COMPILE_DEFINITIONS STRIDA_OWN_OPENBLAS="${name}")
endif()
