# The tests of each way to get Strida.

function(strida_check_package way compiler)
  get_filename_component(name "${compiler}" NAME)
  add_test(NAME Package.${way}.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check"
           ${way} "${PROJECT_BINARY_DIR}" "${compiler}" $<$<TARGET_EXISTS:strida_mpi>:-DCOMPONENTS=mpi> ${ARGN}
           COMMAND_EXPAND_LISTS)
  set_tests_properties(Package.${way}.${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "${strida_mpi_environment}")
endfunction()

# It also shows that clang takes the sources, and that each file stands alone. It takes longest, so it
# starts first.
strida_check_package(from_source clang++ -DSTRIDA_UNITY=OFF -DSTRIDA_PRECOMPILE=ON
  -DSTRIDA_LOOP_FLAGS=-O0 -DCMAKE_CXX_FLAGS=-DHWY_COMPILE_ONLY_STATIC)
set_tests_properties(Package.from_source.clang++ PROPERTIES COST 1000)
strida_check_package(installed g++)
strida_check_package(installed clang++)
set_tests_properties(Package.installed.g++ Package.installed.clang++ PROPERTIES RESOURCE_LOCK manifest)

if(TARGET strida_python)
  # With this build's options, the wheel's objects come from ccache.
  add_test(NAME Package.wheel COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check_wheel" "${python}"
    "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}"
    "-DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}" "-DSTRIDA_WERROR=${STRIDA_WERROR}"
    "-DSTRIDA_SYCL=${STRIDA_SYCL}" "-DSTRIDA_SYCL_ROOT=${STRIDA_SYCL_ROOT}")
endif()
