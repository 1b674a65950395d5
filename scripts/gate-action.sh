#!/usr/bin/env bash
# The step of action.yml that runs the gate. Its inputs come in the environment.
set -u
bin=$(dirname "$0")/../.venv/bin

read -r -d '' -a flags <<<"$ARGUMENTS"
[ -z "${BUILD-}" ] || flags+=(--build "$BUILD")
[ -z "${PROGRAM-}" ] || flags+=(--program "$PROGRAM")
[ -z "${REPO-}" ] || flags+=(--repo "$REPO")
[ -z "$TOLERANCE" ] || flags+=(--tolerance "$TOLERANCE")
[ -z "$TIME_BUDGET" ] || flags+=(--time-budget "$TIME_BUDGET")
[ "$STRICT" != true ] || flags+=(--strict)

# make would take these for its own variables.
export -n BUILD PROGRAM REPO OUT

"$bin/respmeter" gate "$SCENARIO" --baseline "$BASELINE" --candidate "$CANDIDATE" --out "$OUT" "${flags[@]}"
status=$?

# After bad usage, a verdict in that folder is an earlier gate's.
if [ "$status" != 2 ] && [ -f "$OUT/verdict.json" ]; then
    verdict=$("$bin/python" -c 'import json, sys; print(json.load(sys.stdin)["verdict"])' <"$OUT/verdict.json")
    echo "verdict=$verdict" >>"$GITHUB_OUTPUT"
    [ "$verdict" != INCONCLUSIVE ] || echo "::warning::The performance gate was inconclusive; see the job's summary."
fi
exit "$status"
