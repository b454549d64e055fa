#!/usr/bin/env bash
# Runs the gradient comparisons and the main job on other platforms, under emulation.
#
#     scripts/platforms.sh [aarch64] [windows]
#
# It needs Debian on x86-64. Each platform's Python comes from conda-forge and its libraries from
# the usual wheels. They are kept in build/platforms, or in $ELMAN_PLATFORMS_DIR.
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$PWD
folder=$(realpath --canonicalize-missing "${ELMAN_PLATFORMS_DIR:-build/platforms}")
tests=(
    'tests/compiler/backends/test_cells.py::test_conformance['{elman,lstm}']'
    'tests/compiler/backends/test_cells.py::test_float32_stays_float32_and_close['{33,100}']'
    tests/compiler/backends/test_native.py::test_denormals_are_flushed_inside_and_only_inside
    tests/test_platforms.py
)

fail() {
    echo "error: $*" >&2
    exit 1
}

install_debian_packages() {
    local package missing=() as_root=()
    for package; do
        if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) != installed ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]})); then
        ((EUID == 0)) || as_root=(sudo)
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
    fi
}

# Arguments: the prefix, and conda's name for the platform.
install_python() {
    [[ -e $1/installed ]] && return
    command -v micromamba >/dev/null || fail "micromamba is missing. Install it as its manual says \
under \"Micromamba Installation\", or with \`conda install -c conda-forge micromamba\`."
    rm -rf "$1"
    micromamba create --yes --quiet --root-prefix "$folder/mamba" --prefix "$1" \
        --override-channels --channel conda-forge --platform "$2" python=3.12
    touch "$1/installed"
}

# Arguments: site-packages, the platform's triple, and more for uv. Unlike pip, uv reads
# dependencies' markers for the platform that it is given.
install_libraries() {
    if [[ ! -x $folder/tools/bin/uv ]]; then
        "${PYTHON:-python3}" -m venv "$folder/tools"
        "$folder/tools/bin/pip" install --quiet uv
    fi
    "$folder/tools/bin/uv" pip install --quiet --system-certs --only-binary :all: \
        --python "$folder/tools/bin/python" --python-version 3.12 --python-platform "$2" \
        --target "$1" "${@:3}" --requirements pyproject.toml pytest
}

aarch64() {
    local prefix=$folder/aarch64
    install_debian_packages qemu-user-static {libc6,libstdc++6,libgcc-s1}-arm64-cross
    install_python "$prefix" linux-aarch64
    install_libraries "$prefix/lib/python3.12/site-packages" aarch64-manylinux_2_28
    # With -0 this script is sys.executable, so the processes that Python starts are emulated too.
    cat >"$prefix/bin/emulated" <<'END'
#!/bin/sh
exec qemu-aarch64-static -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" "${0%/*}/python3.12" "$@"
END
    chmod +x "$prefix/bin/emulated"
    ELMAN_TEST_PLATFORM=linux-aarch64 PYTHONPATH=$repository/src \
        "$prefix/bin/emulated" -m pytest --verbose "${tests[@]}"
}

windows() {
    local prefix=$folder/windows
    install_debian_packages wine wine64
    install_python "$prefix" win-64
    install_libraries "$prefix/Lib/site-packages" x86_64-pc-windows-msvc \
        --overrides scripts/wine/overrides.txt
    cp scripts/wine/sitecustomize.py "$prefix/Lib/site-packages"
    # No installers for .NET or a browser, no debugger that waits, and Microsoft's own C library.
    export WINEDLLOVERRIDES="mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b"
    export WINEPREFIX=$folder/wine WINEDEBUG=-all WINEPATH=Z:$prefix/Library/bin
    # Wine 8 says that it is Windows 7, but its pipes act as later ones do, and a sweep would hang.
    wine winecfg -v win10
    # Pipes, which Python under Wine can open whatever this script's own streams are.
    true | ELMAN_TEST_PLATFORM=win-amd64 PYTHONPATH=Z:$repository/src \
        wine "$prefix/python.exe" -m pytest --verbose "${tests[@]}" \
        tests/cli/test_interrupts.py tests/common/test_{files,locks}.py 2>&1 | cat
}

(($#)) || set -- aarch64 windows
for platform; do
    [[ $platform =~ ^(aarch64|windows)$ ]] || fail "\`$platform\` is neither aarch64 nor windows."
done
if [[ $(uname -m) != x86_64 ]] || ! command -v apt-get >/dev/null; then
    fail "The emulators are installed for Debian on x86-64 only."
fi
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # they describe the host's processor
unset PYTHONDONTWRITEBYTECODE # an emulated Python is slow to compile its imports
for platform; do
    "$platform"
done
