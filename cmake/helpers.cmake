# The settings that all of Strida's own targets share.
function(strida_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    VISIBILITY_INLINES_HIDDEN ON
    BUILD_RPATH_USE_ORIGIN ON
    # The library looks for its plug-ins beside itself.
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  # A result must not depend on whether the compiler fused a multiplication with an addition.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -ffp-contract=off -fno-fast-math -fno-semantic-interposition
    $<$<BOOL:${STRIDA_WERROR}>:-Werror>)
  if(STRIDA_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${STRIDA_SANITIZE} -fno-sanitize-recover=all -g1)
    target_compile_definitions(${target} PRIVATE STRIDA_SANITIZED)
    target_link_options(${target} PRIVATE -fsanitize=${STRIDA_SANITIZE})
  endif()
endfunction()

# Compiles the files of each folder as one, unless they have settings of their own. Most of a small
# file's time goes to its headers, in the compiler and in the linter alike. So within a folder, even
# the names in unnamed namespaces must differ. Further arguments are more headers to precompile.
function(strida_unify target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${STRIDA_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(path "${source}" ABSOLUTE)
    file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${path}")
    get_filename_component(folder "${path}" DIRECTORY)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
  if(STRIDA_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <cmath> <complex> <filesystem>
      <functional> <map> <memory> <mutex> <optional> <span> <sstream> <unordered_map> <variant> <vector>
      ${ARGN})
  endif()
endfunction()

# Makes a header that holds a source file's text as `strida::detail::<name>`.
function(strida_embed target name file)
  file(READ "${file}" contents)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.hpp" @ONLY CONTENT
"#pragma once
#include <string_view>
namespace strida::detail {
inline constexpr std::string_view @name@ = R\"embedded(@contents@)embedded\";
}
")
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# Names this build by the headers that the library and its plug-ins share.
function(strida_write_build_id output)
  file(GLOB_RECURSE headers
    "${PROJECT_SOURCE_DIR}/include/*.hpp" "${PROJECT_SOURCE_DIR}/src/core/*.hpp"
    "${PROJECT_SOURCE_DIR}/src/ir/*.hpp" "${PROJECT_SOURCE_DIR}/src/ir/*.def"
    "${PROJECT_SOURCE_DIR}/src/runtime/*.hpp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(id "")
  foreach(header IN LISTS headers)
    file(SHA1 "${header}" digest)
    string(SHA1 id "${id}${digest}")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT
"#pragma once
namespace strida::detail {
inline constexpr const char* build_id = \"@PROJECT_VERSION@-@id@\";
}
")
endfunction()

# The folder must be the library's own.
function(strida_install_plugins folder)
  get_property(plugins GLOBAL PROPERTY strida_plugins)
  foreach(plugin IN LISTS plugins)
    set_target_properties(${plugin} PROPERTIES INSTALL_RPATH "$ORIGIN")
    install(TARGETS ${plugin} LIBRARY DESTINATION "${folder}")
  endforeach()
  if(STRIDA_OWN_OPENBLAS)
    install(PROGRAMS "${STRIDA_OWN_OPENBLAS}" DESTINATION "${folder}")
  endif()
endfunction()
