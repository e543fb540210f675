include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/strida")

install(TARGETS strida EXPORT strida-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
strida_install_plugins("${CMAKE_INSTALL_LIBDIR}")
install(DIRECTORY include/strida TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT strida-targets NAMESPACE strida:: DESTINATION "${package_folder}")
if(TARGET strida_mpi)
  install(TARGETS strida_mpi EXPORT strida-mpi-targets)
  install(DIRECTORY mpi/include/strida TYPE INCLUDE)
  install(EXPORT strida-mpi-targets NAMESPACE strida:: DESTINATION "${package_folder}")
endif()
install(FILES cmake/strida-config.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(strida-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/strida-config-version.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH pkgconfig_to_include
     "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/strida.pc.in strida.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/strida.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
