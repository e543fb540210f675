find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 2.9 CONFIG REQUIRED)
message(STATUS "Strida: Python is on, with ${Python_EXECUTABLE}")

# The package is laid out in the build folder too: with it on PYTHONPATH, `import strida` works.
set(package "${CMAKE_CURRENT_BINARY_DIR}/strida")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/strida"
  strida/*.py strida/*.pyi strida/py.typed)
file(MAKE_DIRECTORY "${package}/numpy")
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/strida/${module}" "${package}/${module}" SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
# Built for size, as nanobind would have it, the binding makes a small call a tenth slower.
nanobind_add_module(strida_core NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN strida ${sources})
strida_configure(strida_core)
strida_unify(strida_core)
target_link_libraries(strida_core PRIVATE strida strida_internal)
target_compile_definitions(strida_core PRIVATE STRIDA_VERSION="${PROJECT_VERSION}")
set_target_properties(strida_core PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")
# A RUNPATH would hide the interpreter's own RPATH. In a conda environment the system's older C++
# library would then be loaded, and a later `import torch` would fail.
target_link_options(strida_core PRIVATE LINKER:--disable-new-dtags)
add_dependencies(strida_core strida_plugins)

nanobind_add_stub(strida_python MODULE _core OUTPUT "${package}/_core.pyi" PYTHON_PATH "${package}"
  PATTERN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt" INCLUDE_PRIVATE DEPENDS strida_core)

if(NOT SKBUILD)
  return()
endif()
# A wheel holds no symbolic link, so the library goes in under the name that the loader asks for.
install(TARGETS strida_core LIBRARY DESTINATION strida)
install(FILES "${package}/_core.pyi" DESTINATION strida)
install(PROGRAMS $<TARGET_FILE:strida> DESTINATION strida/lib RENAME $<TARGET_SONAME_FILE_NAME:strida>)
strida_install_plugins(strida/lib)
