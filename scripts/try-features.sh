#!/usr/bin/env bash
# Tries each feature that needs a file, a library or a program of its own, briefly, with the respmeter on PATH.
# test-install.sh runs it in an empty home. No verdict is checked, since the machine may be busy.
set -euo pipefail
mkdir features
cd features
load=(-t set -r 100 -c 2)

fail() {
    echo "try-features: $*" >&2
    exit 1
}

# expect STATUSES TEXT COMMAND...: both are regular expressions.
expect() {
    local statuses=$1 text=$2 status=0
    shift 2
    echo "Trying $*"
    "$@" >printed 2>&1 || status=$?
    if [[ ! $status =~ ^($statuses)$ ]] || ! tr -s ' \n' ' ' <printed | grep -E -- "$text" >/dev/null; then
        cat printed >&2
        fail "expected exit status $statuses and '$text'; the status was $status"
    fi
}

free_port() { python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

# The study of delivery, with live metrics. Nothing listens for StatsD.
expect 0 'Delivery latency' respmeter run delivery --quick --repeats 1 --setup plain --workload consumers-keep-up \
    --prometheus "$(free_port)" --statsd "127.0.0.1:$(free_port)" --out delivery

# Sentinel.
expect 0 'acknowledged' respmeter run failover --quick --repeats 1 --workload steady --out failover

# A capture, and its replay from gzip.
port=$(free_port)
redis-server --bind 127.0.0.1 --port "$port" --save '' >server.log &
server=$!
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
for _ in {1..100}; do
    if grep -q 'Ready to accept' server.log; then break; fi
    sleep 0.1
done
respmeter-bench -h 127.0.0.1 -p "$port" "${load[@]}" --rps 100 --duration 120 >/dev/null 2>&1 &
traffic=$!
expect 0 'commands' respmeter capture --uri "redis://127.0.0.1:$port" --duration 1 --out service
kill "$traffic"
gzip --keep service/capture.txt
expect 0 'requests per second' respmeter-bench -h 127.0.0.1 -p "$port" --replay service/capture.txt.gz -q
kill "$server"

# Two commits, of which each builds a link to the installed server.
git init --quiet --initial-branch=main repo
for subject in First Second; do
    git -C repo -c user.name=test -c user.email=test@example.invalid commit --quiet --allow-empty --message "$subject"
done
from_git=(--repo repo --build "cp $(command -v redis-server) redis-server" --program redis-server)
expect '0|3' 'Bisection of' respmeter bisect HEAD~1 HEAD "${from_git[@]}" --time-budget 1s --no-explain -- "${load[@]}"
expect '0|1' 'nstructions per' respmeter gate --baseline git:HEAD~1 --candidate git:HEAD "${from_git[@]}" \
    --metric instructions --time-budget 1s --out counted -- "${load[@]}" -n 200
! grep -r seed_not_fixed counted || fail "the preloaded library was not loaded"

expect '0|1' 'CPU per operation changed by' respmeter gate --candidate-config hz=20 --explain --time-budget 1s --out explained -- "${load[@]}"
expect 0 'report.html' respmeter history counted explained --out trend

# Only the installation and the server are on PATH.
mkdir bare
ln -s "$(command -v redis-server)" bare
bare=(env "PATH=$PWD/bare:$(dirname "$(command -v respmeter)")" respmeter)
expect 2 'apt-get install git ?$' "${bare[@]}" bisect HEAD~1 HEAD "${from_git[@]}"
expect 2 'apt-get install valgrind' "${bare[@]}" gate --candidate-config hz=20 --metric instructions -- "${load[@]}"
expect 2 'apt-get install linux-perf' "${bare[@]}" run --profile -- "${load[@]}"
expect 2 "pip install .*cluster" respmeter run --scheduler "tcp://127.0.0.1:$(free_port)" --server-on a --load-from b -- "${load[@]}"
