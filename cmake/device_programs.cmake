# Programs that a device's own compiler builds, for the tests, the examples and the benchmark. They
# are made by custom commands, since one CMake project cannot have two C++ compilers.

set(strida_device_compilers "")
if(TARGET strida_cuda)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_NVCC_EXECUTABLE)
    list(APPEND strida_device_compilers cuda)
    set(STRIDA_CUDA_ARCHITECTURE "" CACHE STRING "nvcc's -arch for those programs; by default its own")
    set(strida_cuda_compiler "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}"
        -Wno-deprecated-gpu-targets)
    if(STRIDA_CUDA_ARCHITECTURE)
      list(APPEND strida_cuda_compiler "-arch=${STRIDA_CUDA_ARCHITECTURE}")
    endif()
    set(strida_cuda_flags -x cu --extended-lambda -Xcompiler=-fPIC,-Wall,-Wextra
        $<$<BOOL:${STRIDA_WERROR}>:--Werror=all-warnings>)
    set(strida_cuda_paths "${PROJECT_BINARY_DIR}/lib")
  endif()
endif()
if(TARGET strida_sycl AND STRIDA_ICPX)
  list(APPEND strida_device_compilers sycl)
  # The first three flags keep conda's icpx on the system's own C++ library.
  set(strida_sycl_compiler "${STRIDA_ICPX}" --gcc-toolchain=/usr --sysroot=/
      "--target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu" -fsycl -fp-model=precise)
  set(strida_sycl_flags -fPIC -Wall -Wextra $<$<BOOL:${STRIDA_WERROR}>:-Werror>)
  get_filename_component(runtime_folder "${STRIDA_SYCL_LIBRARY}" DIRECTORY)
  set(strida_sycl_paths "${PROJECT_BINARY_DIR}/lib:${runtime_folder}")
endif()

# Builds bin/<name>, or with SHARED lib/lib<name>.so, with the compiler of a kind of device.
function(strida_add_device_program name kind)
  cmake_parse_arguments(PARSE_ARGV 2 "" SHARED "" "SOURCES;LIBRARIES;FLAGS")
  set(output "${PROJECT_BINARY_DIR}/bin/${name}")
  if(_SHARED)
    set(output "${PROJECT_BINARY_DIR}/lib/lib${name}.so")
  endif()
  if(NOT _FLAGS)
    set(_FLAGS -O2)
  endif()
  set(objects "")
  foreach(source IN LISTS _SOURCES)
    get_filename_component(stem "${source}" NAME_WE)
    get_filename_component(path "${source}" ABSOLUTE)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}_${stem}.o")
    add_custom_command(OUTPUT "${object}" DEPENDS "${source}" DEPFILE "${object}.d"
      COMMAND ${strida_${kind}_compiler} ${strida_${kind}_flags} -std=c++20 ${_FLAGS}
              "-I${PROJECT_SOURCE_DIR}/include" "-I${CMAKE_CURRENT_SOURCE_DIR}"
              -MD -MF "${object}.d" -c "${path}" -o "${object}"
      COMMENT "Building ${source} for ${kind}" VERBATIM COMMAND_EXPAND_LISTS)
    list(APPEND objects "${object}")
  endforeach()
  set(libraries ${_LIBRARIES} strida)
  list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_LINKER_FILE:\\1>" OUTPUT_VARIABLE files)
  add_custom_command(OUTPUT "${output}" DEPENDS ${objects} ${libraries}
    COMMAND ${strida_${kind}_compiler} $<$<BOOL:${_SHARED}>:-shared> ${objects} ${files}
            -Xlinker "-rpath=${strida_${kind}_paths}" -o "${output}"
    COMMENT "Linking ${name}" VERBATIM COMMAND_EXPAND_LISTS)
  add_custom_target(${name} ALL DEPENDS "${output}")
  add_dependencies(${name} strida_plugins)
endfunction()
