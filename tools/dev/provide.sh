# shellcheck shell=bash
# Part of ./dev: getting the packages that a command needs.

downloads=${XDG_DATA_HOME:-$HOME/.local/share}/strida
manager=$(type -P micromamba || type -P mamba || type -P conda || true)

install() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so install the equivalents of these yourself: $*" >&2
    return
  fi
  # Two commands may run side by side, and two of apt-get may not.
  {
    flock 9
    install_missing "$@"
    flock -u 9 # A child that a package started may have kept the descriptor.
  } 9<"$root/dev"
}

install_missing() {
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
      echo "These packages are missing; install them as root: apt-get install ${missing[*]}" >&2
      exit 1
    fi
  fi
  echo "Installing with apt-get: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs packages from conda-forge into a folder, once. It fails if nothing can install them.
fetch() {
  local prefix=$1
  shift
  if [[ $(cat "$prefix/fetched" 2>/dev/null) == "$*" ]]; then return; fi
  if [[ -z $manager ]]; then return 1; fi
  echo "Installing from conda-forge into $prefix: $*" >&2
  rm -rf "$prefix"
  "$manager" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 &&
    echo "$*" >"$prefix/fetched"
}

# The same for packages that a command cannot do without.
require() {
  if fetch "$@"; then return; fi
  echo "This needs micromamba, mamba or conda, to install: ${*:2}" >&2
  exit 1
}

# Sets sycl_root to a SYCL runtime from conda-forge, unless oneAPI is installed or SYCL is declined.
provide_sycl() {
  local version=2025.3.2
  local prefix=$downloads/sycl-$version
  sycl_root=${STRIDA_SYCL_ROOT:-}
  if [[ -n ${STRIDA_NO_SYCL:-}$sycl_root || -d /opt/intel/oneapi/compiler ]] || command -v icpx >/dev/null; then
    return
  fi
  if [[ ! -e $prefix/complete ]]; then
    if [[ -z $manager ]]; then
      echo "For SYCL, install oneAPI, or put micromamba, mamba or conda on the PATH." >&2
      return
    fi
    echo "Installing a SYCL runtime from conda-forge into $prefix" >&2
    echo "That is a download of 0.7 GB, and 3 GB on disk. To decline, set STRIDA_NO_SYCL=1." >&2
    if [[ -t 0 ]] && read -rt 15 -p "Go on? [Y/n] " answer && [[ $answer == [nN]* ]]; then return; fi
    # A newer TBB needs a newer C++ library than Debian 12 has, and then no device is found.
    if ! fetch "$prefix" "dpcpp_impl_linux-64=$version" "intel-opencl-rt=$version" ||
      ! "$manager" install -q -y -p "$prefix" --override-channels -c conda-forge --no-deps tbb=2022.1.0 >&2; then
      echo "That failed, so the build goes on without SYCL." >&2
      return
    fi
    touch "$prefix/complete"
  fi
  sycl_root=$prefix
}

# Sets python to one that can build, test and lint the package, and with_python to CMake's options.
provide_python() {
  local prefix=$downloads/python
  local packages=('nanobind>=2.9,<3' 'scikit-build-core>=0.11' 'numpy>=2.1' pytest ruff mypy)
  python=$prefix/bin/python
  with_python=(-DSTRIDA_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python")
  if [[ -z ${STRIDA_NO_PYTHON:-} ]]; then
    if fetch "$prefix" python=3.12 pip "${packages[@]}" ${CI:+pytorch-cpu scikit-learn}; then return; fi
    install python3-dev python3-venv
    if [[ -e $prefix/installed ]]; then return; fi
    echo "Installing with pip into $prefix: ${packages[*]}" >&2
    if python3 -m venv --clear "$prefix" && "$python" -m pip install -q "${packages[@]}" >&2; then
      touch "$prefix/installed"
      return
    fi
  fi
  echo "Strida: Python is off, since it was declined or its packages could not be installed" >&2
  if [[ -n ${CI:-} || ! $command =~ ^(test|large)$ ]]; then exit 1; fi
  with_python=(-DSTRIDA_BUILD_PYTHON=OFF)
}
