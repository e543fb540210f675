find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
if(NOT TARGET strida_nvrtc)
  list(FILTER sources EXCLUDE REGEX "cuda_source_test")
endif()
add_executable(strida_tests ${sources})
strida_configure(strida_tests)
add_dependencies(strida_tests strida_plugins)
target_include_directories(strida_tests PRIVATE .)
target_link_libraries(strida_tests PRIVATE
  strida strida_internal strida_codegen $<TARGET_NAME_IF_EXISTS:strida_nvrtc> GTest::gtest_main
  PkgConfig::STRIDA_SIMD)
target_compile_definitions(strida_tests PRIVATE "HWY_DISABLED_TARGETS=${STRIDA_UNUSED_TARGETS}")
# Test bodies take longer to optimise than to run. The plain references are the exception.
target_compile_options(strida_tests PRIVATE -O0)
file(GLOB references support/r*.cpp)
set_source_files_properties(${references} PROPERTIES COMPILE_OPTIONS -O1)

add_executable(strida_probe probe.cpp)
strida_configure(strida_probe)
target_link_libraries(strida_probe PRIVATE strida)
add_dependencies(strida_tests strida_probe)

if(STRIDA_INSTALL)
  foreach(way IN ITEMS installed subdirectory)
    add_test(NAME Package.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check"
             ${way} "${PROJECT_BINARY_DIR}" "${CMAKE_CXX_COMPILER}")
  endforeach()
endif()

# Runs some of the SYCL tests again under a setting of STRIDA_SYCL.
function(strida_add_sycl_run name setting cases)
  list(TRANSFORM ARGN REPLACE "(.+)" "On/\\1/sycl")
  list(JOIN ARGN ":" filter)
  add_test(NAME Sycl.${name} COMMAND strida_tests "--gtest_filter=${filter}")
  set_tests_properties(Sycl.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]"
    ENVIRONMENT "${cache};STRIDA_SYCL=${setting};STRIDA_TEST_CASES=${cases}")
endfunction()

set(cache "STRIDA_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
strida_add_sycl_run(GpuSchedules as-gpu 30 RandomExpressions.* Reductions.* Views.Write*)
strida_add_sycl_run(CompiledFromSource source,as-gpu 5
  RandomExpressions.* Accuracy.OfFloat* Arithmetic.* Accelerators.* Devices.Exit*)
strida_add_sycl_run(WithoutFloat16 no-fp16 0 Arithmetic.EverySixteenBit*)
strida_add_sycl_run(WithoutFloat16FromSource source,no-fp16 0 Arithmetic.EverySixteenBit*)

gtest_discover_tests(strida_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
  PROPERTIES ENVIRONMENT "${cache}")
