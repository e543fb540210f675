find_package(PNG REQUIRED)

add_custom_target(strida_examples)

# With the tests on, each example is also one, run with any further arguments. One that a device's
# compiler built exits with 77 where there is no such device.
function(strida_check_example name)
  add_dependencies(strida_examples ${name})
  if(STRIDA_TESTS)
    add_test(NAME Examples.${name} COMMAND "${PROJECT_BINARY_DIR}/bin/${name}" ${ARGN})
    set_tests_properties(Examples.${name} PROPERTIES SKIP_RETURN_CODE 77
      ENVIRONMENT "${strida_test_cache}")
  endif()
endfunction()

set(lattice_boltzmann_arguments 200)
set(spectral_flow_arguments 20)
set(inversion_arguments 5)
foreach(name IN ITEMS upsample multiply inflate halves functor lattice_boltzmann
                      conjugate_gradient network kmeans spectral_flow kalman inversion)
  add_executable(${name} ${name}.cpp)
  strida_configure(${name})
  target_link_libraries(${name} PRIVATE strida::strida PNG::PNG)
  add_dependencies(${name} strida_plugins)
  strida_check_example(${name} ${${name}_arguments})
endforeach()

foreach(kind IN LISTS strida_device_compilers)
  foreach(name IN ITEMS functor lattice_boltzmann)
    strida_add_device_program(${name}_${kind} ${kind} SOURCES ${name}.cpp LIBRARIES PNG::PNG)
    strida_check_example(${name}_${kind} ${${name}_arguments})
  endforeach()
endforeach()

if(TARGET strida::mpi)
  add_executable(heat heat.cpp)
  strida_configure(heat)
  target_link_libraries(heat PRIVATE strida::mpi)
  add_dependencies(heat strida_plugins)
  add_dependencies(strida_examples heat)
  if(STRIDA_TESTS)
    add_test(NAME Examples.heat COMMAND "${PROJECT_SOURCE_DIR}/mpi/tests/same_bits"
             "${MPIEXEC_EXECUTABLE}" $<TARGET_FILE:heat>)
    set_tests_properties(Examples.heat PROPERTIES TIMEOUT 600 ENVIRONMENT "${strida_mpi_environment}")
  endif()
endif()
