#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing, and starts no service.
#   install-packages.sh run            what building and running need
#   install-packages.sh test           what the tests and linters need besides
#   install-packages.sh test-install   what test-install.sh needs besides
set -eu
PATH=$PATH:/usr/sbin:/sbin
missing=

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
need_program() { command -v "$1" >/dev/null || missing="$missing $2"; }
need_header() { printf '#include <%s>\n' "$1" | cc -E - >/dev/null 2>&1 || missing="$missing $2"; }
need_package() {
    command -v dpkg-query >/dev/null || return 0
    dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed' || missing="$missing $1"
}
need_python() {
    if PATH=$1 "$(dirname "$0")/find-python.sh" >/dev/null 2>&1; then return 0; fi
    # Ubuntu 22.04's default Python is too old, but it has a newer one.
    if grep -qs '^VERSION_CODENAME=jammy' /etc/os-release; then python=python3.11; else python=python3; fi
    missing="$missing $python-venv $python-dev"
}
has_browser() { { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null; }

# Ubuntu has Chromium only as a snap, and a container has no snapd. One test needs it, so the others may go on.
install_chromium_snap() {
    if ! timeout 10 snap list >/dev/null 2>&1; then
        echo "The browser test will fail until chromium or google-chrome is on PATH." >&2
        return 0
    fi
    if snap list cups >/dev/null 2>&1; then had_cups=true; else had_cups=false; fi
    as_root snap install chromium
    # It brings a print server along.
    $had_cups || as_root snap stop --disable cups >/dev/null 2>&1 || true
}

# The links by which systemd or SysV init starts something at boot.
boot_links() {
    find /etc/systemd/system/*.wants /etc/systemd/system/*.requires /etc/rc2.d/S* -maxdepth 1 -type l 2>/dev/null || true
}

disable_new_services() {
    for link in $(boot_links | grep -vxF "$links_before"); do
        case $link in
        /etc/rc2.d/*) as_root update-rc.d "${link#/etc/rc2.d/S??}" disable >/dev/null 2>&1 || true ;;
        *) as_root rm -f "$link" ;;
        esac
    done
}

case ${1-} in
run)
    need_header stdio.h build-essential
    need_header openssl/ssl.h libssl-dev
    need_header zlib.h zlib1g-dev
    need_program cmake cmake
    need_program pkg-config pkg-config
    need_program openssl openssl
    need_program redis-server redis-server
    need_program stunnel4 stunnel4
    need_program hitch hitch
    need_program haproxy haproxy
    need_program nginx nginx
    need_package libnginx-mod-stream
    need_package ca-certificates
    need_python "$PATH"
    ;;
test)
    need_header cmocka.h libcmocka-dev
    need_program redis-cli redis-tools
    need_program nutcracker nutcracker
    need_program prometheus prometheus
    need_program shellcheck shellcheck
    need_program valgrind valgrind
    need_program faketime faketime
    need_program clang clang
    need_program git git
    need_program ssh openssh-client
    need_program sshd openssh-server
    need_program ip iproute2
    need_package libclang-rt-dev
    if grep -qs '^ID=ubuntu' /etc/os-release; then
        need_program perf linux-tools-generic
        has_browser || install_chromium_snap
    else
        need_program perf linux-perf
        has_browser || missing="$missing chromium"
    fi
    ;;
test-install)
    need_program git git
    need_program valgrind valgrind
    need_python /usr/bin:/bin
    ;;
*)
    echo "usage: $0 run|test|test-install" >&2
    exit 2
    ;;
esac
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null || { [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; }; then
    echo "Install these packages, or your distribution's equivalents, then run make again:$missing" >&2
    exit 1
fi

# Debian starts a service as it installs it, unless this file says no. Nor should one start at the next boot.
policy=/usr/sbin/policy-rc.d
links_before=$(boot_links)
trap 'exit 130' INT TERM HUP
if [ -e $policy ]; then
    trap disable_new_services EXIT
else
    trap 'disable_new_services; as_root rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
    as_root chmod +x $policy
fi

echo "Installing$missing"
as_root apt-get update -qq
# shellcheck disable=SC2086 # a list of words
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
