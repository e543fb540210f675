include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/strida")

install(TARGETS strida EXPORT strida-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
get_property(plugins GLOBAL PROPERTY strida_plugins)
foreach(plugin IN LISTS plugins)
  set_target_properties(${plugin} PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${plugin} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endforeach()
install(DIRECTORY include/strida TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# Every dependency is private to the shared library, so the exported targets are the whole package.
install(EXPORT strida-targets NAMESPACE strida:: FILE strida-config.cmake
        DESTINATION "${package_folder}")
write_basic_package_version_file(strida-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/strida-config-version.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH pkgconfig_to_include
     "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/strida.pc.in strida.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/strida.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
