"""Makes one run on its own, from fresh daemons to its record."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from respmeter.errors import RunError
from respmeter.results.model import SERVER
from respmeter.rig.deploy.own_server import OwnServer
from respmeter.rig.host import disk
from respmeter.rig.load import capacity, steps
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.window import Observations, measure_window
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun
from respmeter.scenario.tables import actions

# Reading a large server's memory takes milliseconds, so it is done for a twentieth of the time at most.
MEMORY_REST = 20


def _watch(run: ActiveRun) -> Observations:
    deployment, generators = run.deployment, run.generators
    load, seen = deployment.load, Observations()
    if not (load.steps or load.events or actions.MEMORY in load.probes):
        generators.go()
        return seen
    began = next_reading = time.monotonic()
    with steps.in_background(deployment.backend, load.steps or load.events) as spans:
        for _ in generators.follow():
            if actions.MEMORY in load.probes and (now := time.monotonic()) >= next_reading:
                if size := deployment.backend.read_memory().get(SERVER):
                    seen.memory.append((round(now - began, 3), size))
                next_reading = now + MEMORY_REST * (time.monotonic() - now)
            if spans.done() and (load.steps or spans.exception()):
                seen.load_goes_on = True
                break
    seen.steps = spans.result()
    return seen


def _probe_idle(run: ActiveRun) -> dict[str, Any]:
    """Fields of the run's record."""
    backend = run.deployment.backend
    if not isinstance(backend, OwnServer):
        pings = run.launcher.run_aside([run.launcher.ping_line.after("--duration", "0.2", "--allow-errors")])
        return {"idle_rtt_ms": pings.latency_ms["p50"] if pings.ops else None}
    if actions.FSYNC not in run.deployment.load.probes:
        return {}
    folder = backend.data_folder
    return {
        "fsync_ms": backend.host.call(disk.time_fsync, folder),
        "file_system": backend.host.call(disk.describe, folder).file_system,
    }


def measure(resources: Resources, planned: PlannedRun, extra_flags: Sequence[str] = ()) -> Outcome:
    found: dict[str, Any] = {}
    with open_run(resources, planned) as run:
        with suppress(RunError), run.at_fault():
            run.prepare()
            found = _probe_idle(run)
            run.start_generators(extra_flags)
            for _ in run.load.tests:
                measure_window([run], lambda: [_watch(run)])
            if not run.deployment.load.has_faults and any(one.latency_is_lower_bound for one in run.summaries):
                run.launcher.check_path()  # tells a hung terminator from a slow command
            if target := run.deployment.load.capacity:
                found["trials"] = capacity.find(run.launcher, run.load.after(*extra_flags), target, run.summaries[0])
                doubts = [*run.windows[0].warnings, *capacity.warnings(found["trials"])]
                run.windows[0] = run.windows[0].model_copy(update={"warnings": doubts})
        outcome = run.conclude()
    return replace(outcome, record=outcome.record.model_copy(update=found))
