# Only the toolkit's headers are needed here. The driver and NVRTC are found at run time.
if(STRIDA_CUDA STREQUAL "AUTO")
  find_package(CUDAToolkit 12 QUIET)
else()
  find_package(CUDAToolkit 12 REQUIRED)
endif()
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::nvrtc)
  if(NOT STRIDA_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "STRIDA_CUDA is on, but the CUDA toolkit has no NVRTC")
  endif()
  message(STATUS "Strida: CUDA is off, since no CUDA toolkit 12 or later with NVRTC was found")
  return()
endif()
message(STATUS "Strida: CUDA is on, with toolkit ${CUDAToolkit_VERSION}")

add_library(strida_nvrtc STATIC compiler.cpp)
strida_configure(strida_nvrtc)
strida_embed(strida_nvrtc cuda_prelude_text "${CMAKE_CURRENT_SOURCE_DIR}/prelude.inc")
target_include_directories(strida_nvrtc SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(strida_nvrtc PUBLIC strida_codegen ${CMAKE_DL_LIBS})
get_filename_component(nvrtc_folder "${CUDA_nvrtc_LIBRARY}" DIRECTORY)
target_compile_definitions(strida_nvrtc PRIVATE
  STRIDA_NVRTC_NAME="libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}" STRIDA_NVRTC_FOLDER="${nvrtc_folder}")

add_library(strida_cuda MODULE backend.cpp cublas.cpp cublas_lt.cpp cudnn.cpp cudnn_attention.cpp
  cudnn_graph.cpp cufft.cpp cusolver.cpp driver.cpp graph.cpp libraries.cpp queue.cpp
  repeats.cpp tile_maps.cpp)
strida_configure(strida_cuda)
strida_unify(strida_cuda)
target_link_libraries(strida_cuda PRIVATE strida_nvrtc)
target_link_options(strida_cuda PRIVATE LINKER:--exclude-libs,ALL)
set_property(GLOBAL APPEND PROPERTY strida_plugins strida_cuda)
foreach(library IN ITEMS cublas cufft cusolver)
  if(NOT TARGET CUDA::${library})
    message(STATUS "Strida: the toolkit has no ${library}, so Strida's own kernels do its work")
    continue()
  endif()
  get_filename_component(folder "${CUDA_${library}_LIBRARY}" DIRECTORY)
  string(TOUPPER ${library} name)
  target_compile_definitions(strida_cuda PRIVATE STRIDA_${name}_FOLDER="${folder}")
endforeach()
find_path(STRIDA_CUDNN_INCLUDE cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} DOC "The headers of cuDNN 9")
if(STRIDA_CUDNN_INCLUDE)
  target_include_directories(strida_cuda SYSTEM PRIVATE "${STRIDA_CUDNN_INCLUDE}")
  target_compile_definitions(strida_cuda PRIVATE STRIDA_CUDNN_FOLDER="${nvrtc_folder}")
else()
  message(STATUS "Strida: the headers of cuDNN 9 were not found, so Strida's own kernels do its work")
endif()

# CUB's sort needs nvcc and CUDA's runtime, so it is a library of its own, loaded on first need.
if(NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cudart_static)
  message(STATUS "Strida: the toolkit has no nvcc, so sorting uses Strida's own kernels")
  return()
endif()
set(STRIDA_CUB_TARGETS "-gencode=arch=compute_80,code=sm_80;-gencode=arch=compute_90,code=[sm_90,compute_90]"
    CACHE STRING "nvcc's options for the GPUs that CUB's sort is built for")
set(object "${CMAKE_CURRENT_BINARY_DIR}/cub_sort.o")
add_custom_command(OUTPUT "${object}" DEPENDS cub_sort.cu cub_sort.hpp
  COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}" -std=c++17 -O2
          ${STRIDA_CUB_TARGETS} -Xcompiler=-fPIC,-fvisibility=hidden "-I${PROJECT_SOURCE_DIR}/src"
          -c "${CMAKE_CURRENT_SOURCE_DIR}/cub_sort.cu" -o "${object}"
  COMMENT "Building CUB's sort" VERBATIM)
add_library(strida_cub MODULE "${object}")
strida_configure(strida_cub)
set_target_properties(strida_cub PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(strida_cub PRIVATE CUDA::cudart_static)
target_link_options(strida_cub PRIVATE LINKER:--exclude-libs,ALL)
set_property(GLOBAL APPEND PROPERTY strida_plugins strida_cub)
