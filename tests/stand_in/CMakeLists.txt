# The real CUDA plug-in and NVRTC, on a stand-in for the driver.
add_library(strida_stand_in_driver SHARED driver.cpp)
strida_configure(strida_stand_in_driver)
set_target_properties(strida_stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/stand-in")
target_include_directories(strida_stand_in_driver SYSTEM PUBLIC
  $<TARGET_PROPERTY:strida_nvrtc,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)

add_executable(strida_on_stand_in program.cpp)
strida_configure(strida_on_stand_in)
target_link_libraries(strida_on_stand_in PRIVATE strida strida_stand_in_driver)
