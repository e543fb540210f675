# shellcheck shell=bash
# Part of ./dev: the platforms that CI has no time for. Each leg is a function, with a folder of its own.

legs=(aarch64 debian-13 newest-gcc newest-clang nvcc-12 mpich tcp pocl sanitized wheel deb)

matrix_usage() {
  cat <<'END'
usage: ./dev matrix [LEG...]

It runs every leg, or those named, and needs root and conda. Each log goes to build/matrix.
  aarch64        the CPU's tests, cross-compiled and run under qemu
  debian-13      the README's two commands in a bare Debian 13, with no conda
  newest-gcc     the CPU's tests with conda-forge's newest g++, Highway, SLEEF and libzip
  newest-clang   the same with its newest clang
  nvcc-12        the CUDA plug-in, the generated code and users' functors with CUDA 12
  mpich          the MPI tests with MPICH
  tcp            the heat example between two network namespaces
  pocl           the SYCL tests with PoCL as the driver
  sanitized      the Python and MPI tests under ASan and UBSan
  wheel, deb     each package, installed and used in a bare system
END
}

# Runs the built tests that a filter of ctest's selects, with fewer random cases.
check() {
  STRIDA_TEST_CASES=${STRIDA_TEST_CASES:-10} ctest --test-dir "$build" --parallel "$jobs" \
    --output-on-failure --no-tests=error "$@"
}

# Builds the library and its own tests for the CPU alone, with these options.
build_for_the_cpu() {
  local STRIDA_NO_SYCL=1
  configure -DSTRIDA_TESTS=ON -DSTRIDA_WERROR=ON -DSTRIDA_EXAMPLES=OFF -DSTRIDA_INSTALL=OFF \
    -DSTRIDA_CUDA=OFF -DSTRIDA_MPI=OFF "$@"
}
not_of_the_cpu='cuda|[Ss]ycl|Large|WholeProcess|^Manual|NOT_BUILT'

# Runs a script as root in a new Debian system, where a folder of this machine is /mnt.
# usage: in_bare_debian RELEASE FOLDER SCRIPT
in_bare_debian() {
  install mmdebstrap
  printf '%s\n' "$3" >"$2/script"
  # shellcheck disable=SC2016 # The hook's own shell expands them.
  SHARED=$2 mmdebstrap --quiet --variant=apt "$1" /dev/null --customize-hook='unshare --mount sh -c "
    mount --bind \"\$SHARED\" $1/mnt && chroot $1 env -i HOME=/root PATH=/usr/sbin:/usr/bin sh -ex /mnt/script"'
}

provide_arm64() {
  sysroot=$downloads/arm64
  install "${base_packages[@]}" g++-aarch64-linux-gnu mmdebstrap
  if [[ -e $sysroot/complete ]]; then return; fi
  rm -rf "$sysroot"
  mkdir -p "$downloads"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include=libhwy-dev,libsleef-dev,libzip-dev,nlohmann-json3-dev,libgtest-dev \
    --include=libopenblas0-pthread,libopenblas0-openmp bookworm "$sysroot"
  touch "$sysroot/complete"
}

compile_vector_code() {
  local build=$build/cross
  provide_arm64
  build_for_the_cpu --toolchain "$root/cmake/aarch64.cmake" -DSTRIDA_SYSROOT="$sysroot" \
    -DSTRIDA_TESTS=OFF -DCMAKE_BUILD_TYPE=None -DSTRIDA_LOOP_FLAGS=-Og
  compile strida_cpu
}

leg_aarch64() {
  provide_arm64
  install qemu-user-static
  local libraries=$sysroot/usr/lib/aarch64-linux-gnu
  build_for_the_cpu --toolchain "$root/cmake/aarch64.cmake" -DSTRIDA_SYSROOT="$sysroot" \
    -DSTRIDA_OPENMP_OPENBLAS="$libraries/openblas-openmp/libopenblas.so.0"
  compile strida_tests
  # Some tests start programs, so a namespace of their own hands each of Arm's to qemu.
  export build jobs
  export -f check
  # shellcheck disable=SC2016
  QEMU_LD_PREFIX=$sysroot LD_LIBRARY_PATH=$libraries/openblas-pthread STRIDA_TEST_CASES=3 \
    unshare --map-root-user --mount bash -ec 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
      cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
      check -E "$0"' "$not_of_the_cpu"
}

leg_debian-13() {
  rm -rf "$build/checkout"
  mkdir -p "$build/checkout"
  git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null -T - --ignore-failed-read -c | tar -C "$build/checkout" -x
  in_bare_debian trixie "$build" 'export CCACHE_DIR=/mnt/ccache; cd /mnt/checkout; ./dev run; ./dev test'
}

# usage: test_with_newest COMPILER
test_with_newest() {
  local prefix=$downloads/newest
  require "$prefix" gxx_linux-64 clangxx libhwy sleef libzip zlib nlohmann_json gtest
  PKG_CONFIG_PATH=$prefix/lib/pkgconfig build_for_the_cpu -DCMAKE_CXX_COMPILER="$prefix/bin/$1" \
    -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$prefix/lib" \
    -DCMAKE_PREFIX_PATH="$prefix" -DSTRIDA_OPENMP_OPENBLAS="/usr/lib/$(g++ -print-multiarch)/openblas-openmp/libopenblas.so.0"
  compile strida_tests
  check -E "$not_of_the_cpu"
}
leg_newest-gcc() { test_with_newest x86_64-conda-linux-gnu-g++; }
leg_newest-clang() { test_with_newest clang++; }

leg_nvcc-12() {
  local prefix=$downloads/cuda-12 STRIDA_NO_SYCL=1
  require "$prefix" cuda-version=12.4 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-nvvm-impl cuda-nvrtc-dev cuda-cudart-static \
    cuda-cudart-dev libcublas-dev libcufft-dev libcusolver-dev libcusparse-dev
  configure -DSTRIDA_TESTS=ON -DSTRIDA_CUDA=ON -DSTRIDA_MPI=OFF -DCUDAToolkit_ROOT="$prefix/targets/x86_64-linux" \
    -DCUDAToolkit_BIN_DIR="$prefix/targets/x86_64-linux/bin" -DCUDAToolkit_NVCC_EXECUTABLE="$prefix/bin/nvcc"
  compile strida_tests strida_cuda_tests functor_cuda
  check -R 'Cuda|Nvidia|^OwnCode.cuda'
}

leg_mpich() {
  local prefix=$downloads/mpich STRIDA_NO_SYCL=1
  require "$prefix" mpich
  MPICH_CXX=g++ configure -DSTRIDA_TESTS=ON -DSTRIDA_CUDA=OFF -DSTRIDA_MPI=ON -DMPI_HOME="$prefix"
  compile strida_mpi_tests heat manual_mpi
  check -R '^Mpi.cpu|^Manual.mpi|^Examples.heat'
}

leg_tcp() {
  local STRIDA_NO_SYCL=1
  install iproute2
  configure -DSTRIDA_CUDA=OFF -DSTRIDA_MPI=ON
  compile heat
  unshare --map-root-user --net --mount "$root/mpi/tests/across_hosts" "$build/bin/heat"
}

leg_pocl() {
  local prefix=$downloads/pocl
  require "$prefix" pocl-cpu
  configure -DSTRIDA_TESTS=ON -DSTRIDA_CUDA=OFF -DSTRIDA_MPI=OFF
  compile strida_tests
  # Unless told not to, PoCL compiles each kernel again for its work-group's size.
  OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors SYCL_DEVICE_ALLOWLIST=BackendName:opencl,DeviceType:cpu \
    POCL_WORK_GROUP_SPECIALIZATION=0 STRIDA_REQUIRE=sycl STRIDA_TEST_CASES=1 check -R '^Sycl.Shard'
}

leg_sanitized() {
  local runtime
  install clang libclang-rt-dev
  provide_python
  build=$top/sanitize-address # It shares the library with `./dev sanitize`.
  configure_sanitized address,undefined -O1 -DSTRIDA_MPI=ON "${with_python[@]}"
  compile strida_core strida_mpi_tests
  # Python and Open MPI keep memory to the end.
  export ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0
  check -R '^Mpi.cpu.[0-9]'
  # The interpreter is not built with the sanitizers, which must find C++'s `throw` as they start.
  runtime=$(clang++ -print-file-name="libclang_rt.asan-$(uname -m).so")
  PYTHONPATH=$build/python LD_PRELOAD="$runtime libstdc++.so.6" setarch -R \
    "$python" -m pytest -q -k 'not cuda and not sycl and not stubs' "$root/python/tests"
}

leg_wheel() {
  local bare=$build/python
  require "$bare" python=3.12 pip
  cp "$(build=$top build_wheel)" "$root/tests/package/use_wheel.py" "$build"
  # shellcheck disable=SC2016
  in_bare_debian trixie "$build" 'cd /mnt; python/bin/python -m venv --without-pip /venv
    python/bin/python -m pip --python /venv/bin/python install -q --no-index strida-*.whl
    /venv/bin/python use_wheel.py cpu'
}

leg_deb() {
  cp "$(build=$top build_deb)" "$root/tests/package/CMakeLists.txt" "$build"
  awk -f "$root/tests/manual/extract.awk" "$root/README.md" >"$build/README.cpp"
  # shellcheck disable=SC2016
  in_bare_debian "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$build" 'cd /mnt
    apt-get update -qq; apt-get install -y -qq --no-install-recommends ./libstrida-dev_*.deb g++ cmake make pkg-config >/dev/null
    cmake -S . -B /user; cmake --build /user; /user/user
    g++ -std=c++20 README.cpp $(pkg-config --cflags --libs strida) -o /plain; /plain'
}

run_matrix() {
  local top=$build leg start status failed=0
  if (($# == 0)); then set -- "${legs[@]}"; fi
  for leg in "$@"; do
    if [[ $leg == --help ]]; then matrix_usage && return; fi
    if [[ " ${legs[*]} " != *" $leg "* ]]; then matrix_usage >&2 && exit 2; fi
  done
  install "${base_packages[@]}" "${test_packages[@]}"
  for leg in "$@"; do
    start=$SECONDS status=passed
    mkdir -p "$build/matrix/$leg"
    # In a test such as `if`, the shell would go on past a command that fails.
    build=$top/matrix/$leg "leg_$leg" >"$build/matrix/$leg.log" 2>&1 &
    wait $! || status="FAILED: see $build/matrix/$leg.log" failed=1
    printf '%-13s %5d s  %s\n' "$leg" $((SECONDS - start)) "$status"
  done
  return $failed
}
