file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(strida_mpi_tests ${sources})
strida_configure(strida_mpi_tests)
strida_unify(strida_mpi_tests)
target_link_libraries(strida_mpi_tests PRIVATE strida::mpi strida_harness)
target_compile_options(strida_mpi_tests PRIVATE -Wno-dangling-else)
add_dependencies(strida_mpi_tests strida_plugins)
add_dependencies(strida_all_tests strida_mpi_tests)

function(strida_add_mpi_test name ranks filter)
  add_test(NAME Mpi.${name} COMMAND "${MPIEXEC_EXECUTABLE}" -n ${ranks}
           $<TARGET_FILE:strida_mpi_tests> "--gtest_filter=${filter}")
  set_tests_properties(Mpi.${name} PROPERTIES TIMEOUT 600 PROCESSORS 2
    SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]" ENVIRONMENT "${strida_mpi_environment};${ARGN}")
endfunction()

foreach(ranks IN ITEMS 1 2 3 4 6)
  strida_add_mpi_test(cpu.${ranks} ${ranks} "-*/cuda:*/sycl:*Large*")
endforeach()
strida_add_mpi_test(cpu.Large 2 "*Large*/cpu")
strida_add_mpi_test(cuda 3 "*/cuda")
strida_add_mpi_test(sycl 2 "*/sycl:-*Large*")
# The host can address the memory of a SYCL device that is the CPU, so any MPI takes it directly.
strida_add_mpi_test(sycl.Direct 2 "*Halos*/sycl:*Scatter*/sycl" STRIDA_MPI_DIRECT=1 ONEAPI_DEVICE_SELECTOR=*:cpu)
