# What the steps of .ci/run install, and how they choose a driver.

ROOT=$PWD
WORK=$ROOT/.ci/work # kept between runs
CONDA=$WORK/conda
DEV=$WORK/dev/bin
DIST=$WORK/dist
OCLOC=$WORK/ocloc/usr
OLDEST=$WORK/oldest/bin
REPORTS=$WORK/reports
SCRATCH=$(mktemp -d) # outside the checkout; lasts for one run
trap 'rm -rf "$SCRATCH"' EXIT
mkdir -p "$REPORTS"

unset PYTHONPATH PYTHONDONTWRITEBYTECODE "${!PYOCL_@}" "${!OCL_ICD_@}"
# Most of what is installed is never imported, so it is compiled on first use instead.
export PIP_COMPILE=0 PIP_PROGRESS_BAR=off DEBIAN_FRONTEND=noninteractive
# By default OpenBLAS's threads spin for a while after NumPy's import, and after each product.
export OPENBLAS_THREAD_TIMEOUT=4

die() {
    echo "error: $*" >&2
    exit 1
}

# need FUNCTION [ARGUMENT...]: call it, unless this run already has. If another step is doing so, wait.
need() {
    local stamp="$SCRATCH/done $*"
    (
        flock 9
        [[ -e $stamp ]] && exit
        "$@"
        touch "$stamp"
    ) 9>"$stamp.lock"
}

apt_packages() {
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u) == installed ]] && return
    need apt-get update -qq
    flock "$SCRATCH/apt" apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

compiler() {
    apt_packages gcc libc6-dev
}

# conda_env NAME=VERSION [PLATFORM]: that conda-forge package, in $CONDA/NAME-VERSION[PLATFORM].
conda_env() {
    local prefix=$CONDA/${1/=/-}${2-}
    [[ -e $prefix/complete ]] && return
    rm -rf "$prefix"
    flock "$SCRATCH/conda" micromamba create -q -y -p "$prefix" --override-channels \
        -c conda-forge ${2:+--platform "$2"} "$1"
    touch "$prefix/complete"
}

# The checkout, its test extra and the tools, without the embedded runtime.
dev_env() {
    need compiler
    python3 -m venv "${DEV%/bin}"
    "$DEV/pip" install -q -r .ci/requirements.txt -e ".[docs,test]"
}

# The same with the embedded runtime, where the README's commands put it.
embedded_env() {
    need compiler
    python3 -m venv .venv
    .venv/bin/pip install -q -e ".[cpu,test]"
}

# Intel's compiler for GPUs, in $OCLOC. Installing its package would add a driver to the system.
ocloc() {
    [[ -e $OCLOC/bin/ocloc ]] || {
        need apt-get update -qq
        (cd "$SCRATCH" && apt-get download -qq -o APT::Sandbox::User=root intel-opencl-icd)
        dpkg-deb --extract "$SCRATCH"/intel-opencl-icd_*.deb "${OCLOC%/usr}"
    }
    apt_packages libigc1 libigdfcl1
}

oldest_env() {
    local least
    need compiler
    need conda_env python=3.10
    "$CONDA/python-3.10/bin/python" -m venv "${OLDEST%/bin}"
    mapfile -t least < <(grep -oE '(cffi|numpy|platformdirs|scipy)>=[0-9.]+' pyproject.toml)
    "$OLDEST/pip" install -q "${least[@]/>=/==}" -e ".[test]"
}

# The sdist, and a manylinux wheel built from it, in $DIST.
wheel() {
    need dev_env
    need conda_env patchelf=0.17 # Debian's is too old for auditwheel
    rm -rf "$DIST"
    "$DEV/python" -m build -qq --outdir "$SCRATCH/built"
    PATH=$CONDA/patchelf-0.17/bin:$PATH \
        "$DEV/auditwheel" repair --wheel-dir "$DIST" "$SCRATCH"/built/*.whl
    cp "$SCRATCH"/built/*.tar.gz "$DIST"
    "$DEV/python" .ci/check_wheel.py "$DIST"/*.whl
}

# install_outside PYTHON REQUIREMENT: enter a new environment that holds only the requirement.
install_outside() {
    cd "$(mktemp -d -p "$SCRATCH")" || exit
    "$1" -m venv .
    bin/pip install -q "$2"
}

hide_system_drivers() {
    OCL_ICD_VENDORS=$(mktemp -d -p "$SCRATCH")/
    # A driver's kernel cache would carry results over from an earlier run.
    XDG_CACHE_HOME=$(mktemp -d -p "$SCRATCH")
    export OCL_ICD_VENDORS XDG_CACHE_HOME
}

# use_driver LIBRARY: make it the only driver, reached through the system loader.
use_driver() {
    need apt_packages ocl-icd-libopencl1
    hide_system_drivers
    echo "$1" >"$OCL_ICD_VENDORS/only.icd"
    export PYOCL_SYSTEM_ONLY=1
}

# Each of these is a cache for the steps on one driver. A run starts with both empty.
share_embedded_builds() {
    export PYOCL_TEST_CACHE_DIR=$SCRATCH/embedded_cache
}

share_pocl_builds() {
    export XDG_CACHE_HOME=$SCRATCH/pocl_cache
    mkdir -p "$XDG_CACHE_HOME"
}

# expect_platform PYTHON TEXT: fail unless the default device is on the driver that TEXT names.
expect_platform() {
    local found
    found=$("$1" -c 'import pyocl; p = pyocl.current_queue().device.platform; print(p.name, p.version)')
    echo "platform: $found"
    [[ $found == *"$2"* ]] || die "expected a platform with '$2' in its name or version"
}
