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

gtest_discover_tests(strida_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
  PROPERTIES ENVIRONMENT "STRIDA_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
