#!/usr/bin/env bash
# Installs a wheel, and then the last commit by its git URL, each into a clean environment outside the checkout. Each
# must then run the main study from another folder, the wheel for a user who is not root. With the wheel, that user
# also tries the other features.
set -euo pipefail
wheel=$(realpath "${1:?usage: $0 WHEEL}")
checkout=$(realpath "$(dirname "$0")/..")
system_path=/usr/local/bin:/usr/bin:/bin

# Not under TMPDIR, and not with a Python in someone's home: another user must be able to read both.
scratch=$(mktemp --directory /tmp/respmeter-install-XXXXXX)
trap 'rm -rf "$scratch"' EXIT
umask 022
chmod 755 "$scratch"
python=$(PATH=$system_path && command -v "$("$checkout/scripts/find-python.sh")")

fail() {
    echo "test-install: $*" >&2
    exit 1
}

# With pkg-config blind, the build finds no hiredis and no HdrHistogram, whatever the system has.
install_into() {
    echo "Installing $2"
    "$python" -m venv "$1"
    PKG_CONFIG_LIBDIR=/nonexistent PKG_CONFIG_PATH='' "$1/bin/pip" install --quiet --no-compile "$2"
}

check_libraries() {
    local linked library
    linked=$(ldd "$1/bin/respmeter-bench")
    for library in hiredis hdr_histogram; do
        grep -q "lib$library\.so.* => $1/" <<<"$linked" || fail "$library is not the shipped one: $linked"
        grep -rqi 'redistributions in binary form' "$1"/lib/*/site-packages/respmeter-*.dist-info/licenses/$library ||
            fail "the licence of $library is not installed"
    done
    [ -f "$1/lib/respmeter/librespmeter-fixed-seed.so" ] || fail "the library for counting instructions is not installed"
}

# as_user ENVIRONMENT USER COMMAND...
as_user() {
    local bin=$1/bin user=$2 home=$1-home switch=()
    shift 2
    [ -d "$home" ] || install --directory --owner="$user" "$home"
    [ "$user" = "$(id -u)" ] || switch=(setpriv --reuid="$user" --regid="$(id -g "$user")" --clear-groups)
    "${switch[@]}" env --ignore-environment --chdir="$home" HOME="$home" PATH="$bin:$system_path" "$@"
}

# check_study ENVIRONMENT USER RUNS FLAG...
check_study() {
    local environment=$1 user=$2 expected=$3 home=$1-home runs
    shift 3
    as_user "$environment" "$user" respmeter --version
    as_user "$environment" "$user" respmeter-bench --version
    as_user "$environment" "$user" respmeter doctor
    as_user "$environment" "$user" respmeter run tls-matrix --quick --repeats 1 --workload pipelined "$@"
    grep -q 'What TLS costs' "$home"/runs/*/report.html || fail "there is no report"
    runs=$(find "$home/runs" -name run.json -user "$user" | wc -l)
    [ "$runs" = "$expected" ] || fail "expected $expected runs by user $user, and found $runs"
}

cd "$scratch"
me=$(id -u)
if [ "$me" = 0 ]; then ordinary=$(id -u nobody); else ordinary=$me; fi

# Side by side, as pip uses one core. Both must have ended before a failure removes their folder.
install_into "$scratch/wheel" "$wheel" &
wheel_job=$!
install_into "$scratch/git" "git+file://${checkout// /%20}" &
git_job=$!
failed=
wait "$wheel_job" || failed+=" the wheel"
wait "$git_job" || failed+=" the git URL"
[ -z "$failed" ] || fail "pip failed on:$failed"

check_libraries "$scratch/wheel"
check_study "$scratch/wheel" "$ordinary" 10
as_user "$scratch/wheel" "$ordinary" bash -c "$(<"$checkout/scripts/try-features.sh")"

check_libraries "$scratch/git"
check_study "$scratch/git" "$me" 2 --setup plain-plain --setup stunnel-hitch

echo "Both installs work."
