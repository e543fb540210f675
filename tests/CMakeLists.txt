find_package(GTest REQUIRED)
include(GoogleTest)

add_library(strida_harness STATIC support/harness.cpp support/main.cpp own_code/from_the_host_compiler.cpp)
strida_configure(strida_harness)
target_include_directories(strida_harness PUBLIC .)
target_link_libraries(strida_harness PUBLIC strida GTest::gtest)
# Test bodies take longer to optimise than to run. The plain references are the exception.
target_compile_options(strida_harness PUBLIC -O0)

file(GLOB references CONFIGURE_DEPENDS support/r*.cpp)
add_library(strida_references OBJECT ${references})
strida_configure(strida_references)
strida_unify(strida_references)
target_include_directories(strida_references PRIVATE .)
target_link_libraries(strida_references PRIVATE strida strida_internal)
target_compile_options(strida_references PRIVATE -O1)

file(GLOB sources CONFIGURE_DEPENDS
  devices/*.cpp files/*.cpp functions/*.cpp indexing/*.cpp planner/*.cpp programs/*.cpp tensors/*.cpp)
if(NOT TARGET strida_nvrtc)
  list(FILTER sources EXCLUDE REGEX "cuda_[a-z]+_test")
endif()
add_executable(strida_tests ${sources} own_code/functor_test.cpp)
strida_configure(strida_tests)
strida_unify(strida_tests <gtest/gtest.h>)
add_dependencies(strida_tests strida_plugins)
target_link_libraries(strida_tests PRIVATE
  strida strida_internal strida_codegen $<TARGET_NAME_IF_EXISTS:strida_nvrtc> strida_harness
  strida_references PkgConfig::STRIDA_SIMD)
target_compile_definitions(strida_tests PRIVATE ${STRIDA_HIGHWAY_TARGETS})
set(STRIDA_OPENMP_OPENBLAS "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/libopenblas.so.0"
    CACHE FILEPATH "A build of OpenBLAS on OpenMP, to test beside the usual one")
target_compile_definitions(strida_tests PRIVATE "STRIDA_OPENMP_OPENBLAS=\"${STRIDA_OPENMP_OPENBLAS}\"")
set_source_files_properties(own_code/functor_test.cpp PROPERTIES COMPILE_OPTIONS -O1
  SKIP_PRECOMPILE_HEADERS ON)

add_executable(strida_probe probe.cpp)
strida_configure(strida_probe)
target_link_libraries(strida_probe PRIVATE strida)
add_library(strida_bystander MODULE support/bystander.cpp)
strida_configure(strida_bystander)
add_dependencies(strida_tests strida_probe strida_bystander)
if(TARGET strida_nvrtc)
  add_subdirectory(stand_in)
  add_dependencies(strida_tests strida_on_stand_in)
endif()

# These take minutes and tens of gigabytes, so they run only under `ctest -C large -L large`.
add_executable(strida_large_tests large/kernels_test.cpp)
strida_configure(strida_large_tests)
target_link_libraries(strida_large_tests PRIVATE strida_harness)
add_dependencies(strida_large_tests strida_plugins)
foreach(kind IN ITEMS cpu cuda sycl)
  add_test(NAME PastBits.${kind} CONFIGURATIONS large COMMAND strida_large_tests "--gtest_filter=*/${kind}*")
  set_tests_properties(PastBits.${kind} PROPERTIES LABELS large RUN_SERIAL ON SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME AMillionMixedCalls CONFIGURATIONS large COMMAND strida_tests
         --gtest_also_run_disabled_tests --gtest_filter=*AMillionMixedCalls*)
set_tests_properties(AMillionMixedCalls PROPERTIES LABELS large ENVIRONMENT "${strida_test_cache}")

# The parsers are built again for libFuzzer, which needs to see their branches.
if(STRIDA_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  file(GLOB parsers CONFIGURE_DEPENDS ../src/io/*.cpp ../src/ops/linalg/subscripts.cpp ../src/ops/linalg/einsum.cpp)
  list(FILTER parsers EXCLUDE REGEX "print|number_format|save|write")
  find_package(nlohmann_json REQUIRED)
  add_executable(strida_fuzz fuzz/parsers.cpp ${parsers})
  strida_configure(strida_fuzz)
  strida_unify(strida_fuzz)
  target_include_directories(strida_fuzz PRIVATE .)
  target_compile_options(strida_fuzz PRIVATE -fsanitize=fuzzer)
  target_link_options(strida_fuzz PRIVATE -fsanitize=fuzzer)
  target_link_libraries(strida_fuzz PRIVATE strida strida_internal PkgConfig::STRIDA_ZIP nlohmann_json::nlohmann_json)
endif()

# Runs the tests of a filter in one process, with the settings that follow in their environment.
function(strida_add_rerun name filter)
  add_test(NAME ${name} COMMAND strida_tests "--gtest_filter=${filter}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "${strida_test_cache};${ARGN}")
endfunction()

# Most of a SYCL test's time goes to compiling its kernels, and a third of that to Intel's vectoriser.
# So that is on only for a quarter of the shards, for users' own kernels, and for the manual.
set(quick_sycl CL_CONFIG_USE_VECTORIZER=False)

# The same for some of the SYCL tests, under a setting of STRIDA_SYCL.
function(strida_add_sycl_run name setting cases)
  list(TRANSFORM ARGN REPLACE "(.+)" "On/\\1/sycl")
  list(JOIN ARGN ":" filter)
  strida_add_rerun(Sycl.${name} ${filter} STRIDA_SYCL=${setting} STRIDA_TEST_CASES=${cases} ${quick_sycl})
endfunction()

strida_add_sycl_run(GpuSchedules as-gpu 8 RandomExpressions.* Take.Matches* Take.Composes* Reductions.* Views.Write*)
strida_add_sycl_run(Patches as-gpu 0 Unrolling.Aligned* Unrolling.Overlapping* Weights.*
  ScanLayouts.That* ScanLayouts.Of* ScanLayouts.Permutations*)
strida_add_sycl_run(Sheets as-gpu 0 Stencils.* Convolutions.Filters* Contractions.MatmulFollows*)
strida_add_sycl_run(Blocks as-gpu 0 Matrices.AreSolved* Matrices.HaveChol* Matrices.HaveQr* Matrices.HaveEigen*)
strida_add_sycl_run(Tiles as-gpu 3 Passes.TakeSeveral* Passes.KeepAStencil* Passes.March* RandomLoops.*)
strida_add_sycl_run(CompiledFromSource source,as-gpu 2
  RandomExpressions.* Accuracy.OfFloat* Arithmetic.* Accelerators.* Devices.Exit*
  Scatter.WritesAndAdds* Sorting.SortsRows* Take.Reports* Contractions.MatmulKeeps*
  Passes.JoinBoundaries* Transforms.ScaleBy* Matrices.HaveLeast*)
strida_add_sycl_run(WithoutFloat16 no-fp16 0 Arithmetic.EverySixteenBit*)
strida_add_sycl_run(WithoutFloat16FromSource source,no-fp16 0 Arithmetic.EverySixteenBit*)
strida_add_sycl_run(SmallGroups as-gpu,small-groups 2
  RandomExpressions.* Reductions.FoldARepeated* Sorting.SortsRows* Scatter.KeepsTheLast*)

# The passes leave little of these tests' loops, so they also run as they were traced.
foreach(kind IN ITEMS cpu cuda)
  strida_add_rerun(WithoutPasses.${kind} On/Loops.*/${kind}:On/Compile.*/${kind} STRIDA_PASSES_OFF=all)
endforeach()
strida_add_rerun(Sycl.WithoutPasses On/Loops.*/sycl STRIDA_PASSES_OFF=all ${quick_sycl})

# Strida's own kernels, where a library would otherwise do the work.
foreach(kind IN ITEMS cpu cuda)
  strida_add_rerun(WithoutLibraries.${kind} On/Contractions.*/${kind}:On/Epilogues.*/${kind}:On/Sorting.SortsRows*/${kind}:On/Transforms.*/${kind}:On/Matrices.*/${kind}:On/Attentions.*/${kind}
    STRIDA_OPENBLAS=none STRIDA_CUBLAS=none STRIDA_CUBLASLT=none STRIDA_CUDNN=none STRIDA_CUFFT=none STRIDA_CUSOLVER=none STRIDA_CUB=none)
endforeach()

gtest_discover_tests(strida_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_FILTER "-*/sycl"
  PROPERTIES ENVIRONMENT "${strida_test_cache}")
# A SYCL runtime and its compiler take half a second to start, so its tests share a few processes.
foreach(shard RANGE 11)
  set(settings GTEST_TOTAL_SHARDS=12 GTEST_SHARD_INDEX=${shard})
  if(shard GREATER 2)
    list(APPEND settings ${quick_sycl})
  endif()
  strida_add_rerun(Sycl.Shard${shard} */sycl ${settings})
endforeach()

# The tests of a user's own kernels are built again by each device's compiler, with its own tests.
add_custom_target(strida_all_tests DEPENDS strida_tests strida_large_tests)
set(own_cuda own_code/cuda_test.cu)
set(own_sycl own_code/sycl_test.cpp)
foreach(kind IN LISTS strida_device_compilers)
  strida_add_device_program(strida_${kind}_tests ${kind} SOURCES own_code/functor_test.cpp ${own_${kind}}
    LIBRARIES strida_harness GTest::gtest FLAGS -O1)
  add_dependencies(strida_all_tests strida_${kind}_tests)
  set(program "${PROJECT_BINARY_DIR}/bin/strida_${kind}_tests")
  add_test(NAME OwnCode.${kind}.host COMMAND "${program}" "--gtest_filter=-*/cuda:*/sycl:*Large*")
  add_test(NAME OwnCode.${kind}.device COMMAND "${program}" "--gtest_filter=*/${kind}")
  set_tests_properties(OwnCode.${kind}.host OwnCode.${kind}.device PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT "${strida_test_cache}")
endforeach()
if(TARGET strida_sycl_tests)
  add_test(NAME OwnCode.sycl.GpuSchedules COMMAND "${PROJECT_BINARY_DIR}/bin/strida_sycl_tests"
           "--gtest_filter=On/Functors.*/sycl:-*Large*")
  set_tests_properties(OwnCode.sycl.GpuSchedules PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT "${strida_test_cache};STRIDA_SYCL=as-gpu")
endif()

# DLPack is tested with the system's header, and with another if STRIDA_DLPACK_INCLUDE has one.
find_path(STRIDA_SYSTEM_DLPACK dlpack/dlpack.h)
set(STRIDA_DLPACK_INCLUDE "" CACHE PATH "A folder with a second dlpack/dlpack.h to test")
set(system_dlpack "${STRIDA_SYSTEM_DLPACK}")
set(second_dlpack "${STRIDA_DLPACK_INCLUDE}")
foreach(which IN ITEMS system second)
  if(NOT EXISTS "${${which}_dlpack}/dlpack/dlpack.h")
    message(STATUS "Strida: there is no ${which} dlpack.h to test")
    continue()
  endif()
  set(name strida_${which}_dlpack_tests)
  add_executable(${name} own_code/dlpack_test.cpp)
  strida_configure(${name})
  target_link_libraries(${name} PRIVATE strida_harness)
  target_compile_options(${name} PRIVATE "SHELL:-include \"${${which}_dlpack}/dlpack/dlpack.h\"")
  add_dependencies(${name} strida_plugins)
  add_dependencies(strida_all_tests ${name})
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_PREFIX "${which}."
    PROPERTIES ENVIRONMENT "${strida_test_cache}")
endforeach()

if(TARGET strida_python)
  add_dependencies(strida_all_tests strida_python)
  get_directory_property(python DIRECTORY ../python DEFINITION Python_EXECUTABLE)
  set(cases_cpu "not cuda and not sycl")
  set(cases_cuda cuda)
  set(cases_sycl sycl)
  foreach(kind IN ITEMS cpu cuda sycl)
    add_test(NAME Python.${kind} COMMAND "${python}" -m pytest -q -rs -k "${cases_${kind}}"
             "${PROJECT_SOURCE_DIR}/python/tests")
    set_tests_properties(Python.${kind} PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped"
      ENVIRONMENT "${strida_test_cache};PYTHONPATH=${PROJECT_BINARY_DIR}/python;${quick_sycl}")
  endforeach()
  set_tests_properties(Python.cpu Python.sycl PROPERTIES COST 100) # With no times yet, ctest would start them last.
  add_test(NAME Python.large CONFIGURATIONS large
           COMMAND "${python}" -m pytest -q -rs -m large "${PROJECT_SOURCE_DIR}/python/tests")
  set_tests_properties(Python.large PROPERTIES LABELS large
    ENVIRONMENT "${strida_test_cache};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()

add_subdirectory(manual)
if(STRIDA_INSTALL)
  include(package/tests.cmake)
endif()
