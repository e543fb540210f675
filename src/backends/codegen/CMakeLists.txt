file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(strida_codegen STATIC EXCLUDE_FROM_ALL ${sources})
strida_configure(strida_codegen)
strida_embed(strida_codegen shared_prelude_text "${CMAKE_CURRENT_SOURCE_DIR}/prelude.inc")
target_link_libraries(strida_codegen PUBLIC strida strida_internal)
# Writing source takes microseconds beside compiling it, so small code matters more here.
target_compile_options(strida_codegen PRIVATE $<$<CONFIG:Release>:-O1>)
