find_package(Threads REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(STRIDA_ZIP REQUIRED IMPORTED_TARGET GLOBAL libzip>=1.7)
strida_write_build_id("${CMAKE_CURRENT_BINARY_DIR}/build_id.hpp")

# What a target needs to see the library's inner headers.
add_library(strida_internal INTERFACE)
target_include_directories(strida_internal INTERFACE
  "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  core/*.cpp ir/*.cpp runtime/*.cpp graph/*.cpp ops/*.cpp plan/*.cpp exec/*.cpp
  program/*.cpp api/*.cpp transforms/*.cpp io/*.cpp)
add_library(strida SHARED ${sources})
add_library(strida::strida ALIAS strida)
strida_configure(strida)
strida_unify(strida)
set_target_properties(strida PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(strida PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(strida PRIVATE
  strida_internal Threads::Threads ${CMAKE_DL_LIBS} PkgConfig::STRIDA_ZIP nlohmann_json::nlohmann_json)
# The worker threads outlive any dlclose.
target_link_options(strida PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
# -O3 makes the planner half as large again and no faster.
target_compile_options(strida PRIVATE $<$<CONFIG:Release>:-O2>)

add_subdirectory(backends/cpu)
target_link_libraries(strida PRIVATE strida_cpu)

add_subdirectory(backends/codegen)
if(STRIDA_CUDA)
  add_subdirectory(backends/cuda)
endif()
if(STRIDA_SYCL)
  add_subdirectory(backends/sycl)
endif()
get_property(plugins GLOBAL PROPERTY strida_plugins)
add_custom_target(strida_plugins)
if(plugins)
  add_dependencies(strida_plugins ${plugins})
endif()
