add_executable(strida_bench main.cpp peers.cpp trial.cpp workloads.cpp)
strida_configure(strida_bench)
add_dependencies(strida_bench strida_plugins)

# The peer is built as its own users would build it, and not with Strida's strict rounding.
add_library(strida_eigen_peer STATIC eigen_peer.cpp)
target_compile_features(strida_eigen_peer PRIVATE cxx_std_20)
set_target_properties(strida_eigen_peer PROPERTIES CXX_EXTENSIONS OFF)
target_link_libraries(strida_bench PRIVATE strida strida_eigen_peer ${CMAKE_DL_LIBS})

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  find_package(Threads REQUIRED)
  target_link_libraries(strida_eigen_peer PRIVATE Eigen3::Eigen Threads::Threads)
  target_compile_definitions(strida_eigen_peer PRIVATE NDEBUG STRIDA_HAS_EIGEN="${Eigen3_VERSION}")
  target_compile_options(strida_eigen_peer PRIVATE -O3 -march=native -ffp-contract=fast -w)
else()
  message(STATUS "Strida: the benchmark has no Eigen to compare with")
endif()

if(sycl IN_LIST strida_device_compilers)
  strida_add_device_program(strida_sycl_peer sycl SHARED SOURCES sycl_peer.cpp FLAGS -O3)
  add_dependencies(strida_bench strida_sycl_peer)
endif()
