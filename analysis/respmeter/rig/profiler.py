"""Extra runs under perf. They stay out of the statistics, since sampling slows what it samples."""

import time
from collections.abc import Sequence
from dataclasses import replace

from respmeter.errors import RunError, UsageError
from respmeter.rig import sampling, stacks
from respmeter.rig.child import Launch
from respmeter.rig.deployment import Deployment, deploy
from respmeter.rig.kit import Kit
from respmeter.rig.measure import Outcome, conclude, prepare
from respmeter.rig.programs import Program
from respmeter.scenario.plan import PlannedRun

SECONDS_PER_RUN = 4
# Distributions build without frame pointers, so perf copies each sample's stack and unwinds it by DWARF. The timer
# works where hardware counters do not, as in most virtual machines.
_RECORD = ("record", "--event", "cpu-clock", "--freq", "397", "--call-graph", "dwarf,16384", "--no-buildid")


def locate(kit: Kit) -> Program:
    if any(server.uris for server in kit.plan.servers.values()):
        raise UsageError("--profile needs a server that respmeter starts; drop it, or the URI")
    perf = kit.host.locate("perf")
    # Asked for by name, kernel samples are refused where they would otherwise be dropped in silence.
    done = kit.host.run(
        [
            perf.path,
            "record",
            "--event",
            "cpu-clock:k",
            "--no-buildid",
            "--output",
            f"{kit.host.make_folder()}/test",
            "true",
        ]
    )
    if done.returncode:
        cause = " ".join(done.stderr.split())[:160]
        raise UsageError(
            f"perf may not sample here ({cause}); run as root, or allow it with: sudo sysctl "
            "kernel.perf_event_paranoid=1 kernel.kptr_restrict=0"
        )
    return perf


def _attach(kit: Kit, perf: Program, deployment: Deployment, role: str) -> int:
    host, stem = kit.host, f"{deployment.folder}/{role}.perf"
    pids = {
        pid
        for daemon in deployment.daemons_beside_server
        if daemon.role == role
        for pid in host.call(sampling.read_cpu, daemon.pid).pids
    }
    # With its control on standard input and output, perf says when it is sampling.
    argv = [
        perf.path,
        *_RECORD,
        "--pid",
        ",".join(map(str, pids)),
        "--output",
        stem,
        "--delay=-1",
        "--control",
        "fd:0,1",
    ]
    pid = host.spawn(Launch(argv, deployment.folder, f"{stem}.log", converses=True))
    host.send(pid, "enable")
    if not host.receive_until(pid, "", 30)[0]:
        host.kill(pid)
        raise RunError(f"perf did not start: {host.read_tail(f'{stem}.log').strip()[-300:]}")
    return pid


def profile(kit: Kit, perf: Program, run: PlannedRun, flags: Sequence[str]) -> Outcome:
    began = time.monotonic()
    folded: dict[str, str] = {}
    failure = None
    tests = kit.loads[run.workload].tests
    with deploy(kit, run) as deployment:
        recorders: dict[str, int] = {}
        try:
            fleet = prepare(kit, deployment, run, flags)
            for _ in tests:
                fleet.await_ready()  # stunnel's threads exist only once it has connections
                recorders = {
                    role: _attach(kit, perf, deployment, role)
                    for role in dict.fromkeys(daemon.role for daemon in deployment.daemons_beside_server)
                }
                fleet.go(SECONDS_PER_RUN / len(tests))
                for pid in recorders.values():
                    kit.host.interrupt(pid)
                for role, pid in recorders.items():
                    kit.host.exit_status(pid, wait=60)
                    kit.host.kill(pid)
                    folded[f"{role}.folded"] = folded.get(f"{role}.folded", "") + kit.host.call(
                        stacks.fold, perf.path, f"{deployment.folder}/{role}.perf"
                    )
                fleet.end_test()
        except RunError as error:
            failure = deployment.explain(error)
        finally:
            for pid in recorders.values():
                kit.host.kill(pid)
        return replace(conclude(kit, deployment, run, [], failure, began), files=folded)
