# shellcheck shell=bash
# Part of ./dev: the wheel and the Debian package. Neither has SYCL or MPI, whose plug-in and library
# would be tied to the runtime on this machine.

dist=$build/dist

# Copies into a folder the licence of each of the system's libraries that a binary needs and a
# manylinux system may lack.
# usage: copy_licences FOLDER BINARY...
copy_licences() {
  local library package
  for library in $(ldd "${@:2}" | awk '$2 == "=>" && $3 ~ /^\/(usr\/)?lib/ { print $3 }' | sort -u); do
    package=$(dpkg-query -S "*/$(basename "$(realpath "$library")")" | sed 's/:.*//; q')
    if [[ ! $package =~ ^(libc6|libgcc-s1|libstdc\+\+6|zlib1g)$ ]]; then
      cp "/usr/share/doc/$package/copyright" "$1/$package"
    fi
  done
}

build_wheel() {
  local tools=$downloads/wheel-tools build=$build/wheel blas
  install "${base_packages[@]}"
  provide_python
  require "$tools" auditwheel patchelf wheel
  rm -rf "$build/stage" "$dist"/strida-*.whl
  mkdir -p "$build/stage" "$dist"

  # Under a name of its own, no other package is handed this OpenBLAS in place of the one it asks for.
  blas=$build/libstrida_openblas.so
  "$tools/bin/patchelf" --set-soname libstrida_openblas.so --output "$blas" \
    "/usr/lib/$(g++ -print-multiarch)/openblas-pthread/libopenblas.so.0"
  CCACHE_BASEDIR=$build "${STRIDA_PYTHON:-$python}" -m pip wheel -q --no-build-isolation --no-deps --no-index \
    -w "$build/stage" "$root" -C build-dir="$build" -C cmake.define.STRIDA_OWN_OPENBLAS="$blas" \
    -C cmake.define.STRIDA_SYCL=OFF -C cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache \
    ${CI:+-C cmake.define.STRIDA_WERROR=ON}

  (
    cd "$build/stage" || exit
    PATH=$tools/bin:$PATH
    wheel unpack strida-*.whl && rm strida-*.whl
    licences=$(echo strida-*/strida-*.dist-info/licenses)
    cp /usr/share/doc/libopenblas0-pthread/copyright "$licences/libopenblas0-pthread"
    cp /usr/share/doc/nlohmann-json3-dev/copyright "$licences/nlohmann-json3-dev"
    copy_licences "$licences" strida-*/strida/lib/*
    wheel pack strida-*/
    auditwheel repair --wheel-dir "$dist" strida-*.whl
  ) >"$build/repair.log" 2>&1 || { cat "$build/repair.log" && false; }
  echo "$dist"/strida-*.whl
}

build_deb() {
  local build=$build/deb STRIDA_NO_SYCL=1
  install "${base_packages[@]}" dpkg-dev file
  configure -DCMAKE_INSTALL_PREFIX=/usr -DSTRIDA_MPI=OFF -DSTRIDA_EXAMPLES=OFF
  compile all
  rm -f "$dist"/libstrida-dev_*.deb
  (cd "$build" && cpack >&2)
  mkdir -p "$dist"
  mv "$build"/libstrida-dev_*.deb "$dist"
  echo "$dist"/libstrida-dev_*.deb
}
