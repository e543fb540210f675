find_package(nlohmann_json 3.9 REQUIRED)

add_executable(strida_bench bare_blas.cpp cliffs.cpp main.cpp operations.cpp overheads.cpp peers.cpp
  process.cpp race.cpp replays.cpp  settings.cpp sweep.cpp table.cpp trial.cpp workloads.cpp)
strida_configure(strida_bench)
strida_unify(strida_bench)
target_compile_options(strida_bench PRIVATE -O1)

# The peer is built as its own users would build it, and not with Strida's strict rounding.
add_library(strida_eigen_peer STATIC eigen_peer.cpp)
target_compile_features(strida_eigen_peer PRIVATE cxx_std_20)
set_target_properties(strida_eigen_peer PROPERTIES CXX_EXTENSIONS OFF)
target_link_libraries(strida_bench PRIVATE
  strida strida_eigen_peer nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

find_package(Eigen3 QUIET NO_MODULE)
set(eigen_headers "")
if(Eigen3_FOUND)
  find_package(Threads REQUIRED)
  set(STRIDA_EIGEN_ARCHITECTURE native CACHE STRING "The -march that the benchmark builds Eigen for")
  get_target_property(eigen_headers Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
  target_link_libraries(strida_eigen_peer PRIVATE Eigen3::Eigen Threads::Threads)
  target_compile_definitions(strida_eigen_peer PRIVATE NDEBUG STRIDA_HAS_EIGEN="${Eigen3_VERSION}")
  target_compile_options(strida_eigen_peer PRIVATE
    -O3 -march=${STRIDA_EIGEN_ARCHITECTURE} -ffp-contract=fast -w)
else()
  message(STATUS "Strida: the benchmark has no Eigen to compare with")
endif()
set_source_files_properties(overheads.cpp PROPERTIES COMPILE_DEFINITIONS
  "STRIDA_SOURCE=\"${PROJECT_SOURCE_DIR}\";STRIDA_COMPILER=\"${CMAKE_CXX_COMPILER}\";STRIDA_EIGEN_HEADERS=\"${eigen_headers}\"")

# What the benchmark runs or loads lies beside it, so that the folder can be moved to another machine.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" peers/*.py peers/*.cpp)
foreach(script IN LISTS scripts)
  configure_file(${script} "${PROJECT_BINARY_DIR}/bin/${script}" COPYONLY)
endforeach()
add_executable(strida_short programs/short_strida.cpp)
add_executable(strida_first_use programs/first_use.cpp)
add_library(strida_bench_cpu MODULE functors.cpp)
foreach(helper IN ITEMS strida_short strida_first_use strida_bench_cpu)
  strida_configure(${helper})
  target_compile_options(${helper} PRIVATE -O2)  # As a user would.
  target_link_libraries(${helper} PRIVATE strida)
  add_dependencies(strida_bench ${helper})
endforeach()
set(own_cuda bare_launch.cu)
set(own_sycl sycl_peer.cpp)
foreach(kind IN LISTS strida_device_compilers)
  strida_add_device_program(strida_bench_${kind} ${kind} SHARED SOURCES functors.cpp ${own_${kind}} FLAGS -O3)
  add_dependencies(strida_bench strida_bench_${kind})
endforeach()
add_dependencies(strida_bench strida_plugins)
