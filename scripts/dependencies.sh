# shellcheck shell=bash
# Sourced from the project's root. Installs only what is missing, so it needs no network when nothing is.
# Debian packages go into the system; what Debian lacks goes into .tools/.

tools=$PWD/.tools
cuda_toolkit=$tools/cuda/nvidia/cu13
PATH=$tools/venv/bin:$PATH:/usr/local/cuda/bin:$cuda_toolkit/bin
missing=()

# want PACKAGE COMMAND...: the package is needed if the command fails.
want() {
    local package=$1
    shift
    "$@" >/dev/null 2>&1 || missing+=("$package")
}

has_header() {
    echo "#include <$1>" | cc -E -D__HIP_PLATFORM_AMD__ -isystem/opt/rocm/include -x c -
}

install_wanted() {
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Please install what Debian calls: ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing with apt-get: ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -y)
    [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
    missing=()
}

pip_install() {
    if [ ! -x "$tools/venv/bin/pip" ]; then
        want python3-venv python3 -c 'import ensurepip'
        install_wanted
        python3 -m venv --system-site-packages "$tools/venv"
    fi
    echo "Installing with pip, into .tools: $*"
    "$tools/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
    hash -r
}

install_build_tools() {
    want gcc command -v cc
    want libc6-dev has_header stdio.h
    want g++ command -v c++
    want binutils command -v objcopy
    want meson command -v meson
    want ninja-build command -v ninja
    want pkg-config command -v pkg-config
    install_wanted
    printf '1.0.1\n%s\n' "$(meson --version)" | sort --check=quiet --version-sort || pip_install 'meson>=1.0.1'
}

# NVIDIA's own packages of the toolkit, which leave the driver alone.
install_cuda() {
    command -v nvcc >/dev/null ||
        pip_install --target "$tools/cuda" 'cuda-toolkit[nvcc,cudart,crt,nvvm,cccl,nvtx]==13.0.*'
}

install_hip() {
    want libamdhip64-dev has_header hip/hip_runtime_api.h
    install_wanted
}

install_for_present_gpus() {
    [ ! -e /dev/nvidiactl ] || install_cuda
    [ ! -e /dev/kfd ] || install_hip
}

# configure FOLDER OPTION...: Meson looks for dependencies again each time, since some may be new.
configure() {
    local folder=$1
    shift
    if [ -f "$folder/build.ninja" ]; then
        meson setup --reconfigure "$folder" "$@"
    else
        meson setup "$folder" "$@"
    fi | sed -n '/ERROR/p; /^ *Backends$/,/^$/p'
}
