find_package(PNG REQUIRED)

add_executable(upsample upsample.cpp)
strida_configure(upsample)
target_link_libraries(upsample PRIVATE strida::strida PNG::PNG)
add_dependencies(upsample strida_plugins)

if(STRIDA_TESTS)
  add_test(NAME Examples.Upsample COMMAND upsample)
  set_tests_properties(Examples.Upsample PROPERTIES
    ENVIRONMENT "STRIDA_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/kernels")
endif()
