# A toolchain file for Debian's cross compiler. STRIDA_SYSROOT is a folder in which arm64's packages
# were unpacked, and programs run under qemu, with that folder as QEMU_LD_PREFIX.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STRIDA_SYSROOT)
set(CMAKE_SYSROOT "${STRIDA_SYSROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind IN ITEMS LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${STRIDA_SYSROOT}")
set(ENV{PKG_CONFIG_LIBDIR} "${STRIDA_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64-static)
