# The tests of each way to get Strida.

# With these, a build of the same sources comes from ccache.
set(as_here "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}"
    "-DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}" "-DSTRIDA_WERROR=${STRIDA_WERROR}")

function(strida_check_package way compiler)
  get_filename_component(name "${compiler}" NAME)
  add_test(NAME Package.${way}.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check"
           ${way} "${PROJECT_BINARY_DIR}" "${compiler}" $<$<TARGET_EXISTS:strida_mpi>:-DCOMPONENTS=mpi> ${ARGN}
           COMMAND_EXPAND_LISTS)
  set_tests_properties(Package.${way}.${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "${strida_mpi_environment}")
endfunction()

strida_check_package(subdirectory "${CMAKE_CXX_COMPILER}" ${as_here})
set(compilers g++ clang++)
set(ids GNU Clang)
foreach(compiler id IN ZIP_LISTS compilers ids)
  strida_check_package(installed ${compiler})
  # This build already shows that its own compiler takes the loops of every instruction set,
  # but not that each file stands alone.
  set(options "")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "${id}")
    set(options -DCMAKE_CXX_FLAGS=-DHWY_COMPILE_ONLY_STATIC -DSTRIDA_UNITY=OFF)
  endif()
  strida_check_package(fetched ${compiler} ${options})
  # They take longest, so they start first.
  set_tests_properties(Package.fetched.${compiler} PROPERTIES COST 1000)
endforeach()
set_tests_properties(Package.installed.g++ Package.installed.clang++ PROPERTIES RESOURCE_LOCK manifest)

if(TARGET strida_python)
  add_test(NAME Package.wheel COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check_wheel" "${python}"
    "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" ${as_here}
    "-DSTRIDA_SYCL=${STRIDA_SYCL}" "-DSTRIDA_SYCL_ROOT=${STRIDA_SYCL_ROOT}")
endif()
