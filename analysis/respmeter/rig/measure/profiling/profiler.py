"""Extra runs under perf. They stay out of the statistics, since sampling slows what it samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from respmeter.errors import RunError, UsageError
from respmeter.rig.deploy.deployment import Deployment
from respmeter.rig.host import sampling
from respmeter.rig.host.child import Launch
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.profiling import stacks
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun

SECONDS_PER_RUN = 4
# Distributions build without frame pointers, so perf copies each sample's stack and unwinds it by DWARF. The timer
# works where hardware counters do not, as in most virtual machines.
_RECORD = ("record", "--event", "cpu-clock", "--freq", "397", "--call-graph", "dwarf,16384", "--no-buildid")


def refusal(host: Host, perf: Program, event: str) -> str | None:
    """Why perf may not sample this event, and the remedy."""
    output = f"{host.make_folder()}/test"
    done = host.run(
        [perf.path, "record", "--event", event, "--no-buildid", "--no-bpf-event", "--output", output, "true"]
    )
    if not done.returncode:
        return None
    return (
        f"perf may not sample here ({' '.join(done.stderr.split())[:160]}); run as root, or allow it with: sudo sysctl "
        "kernel.perf_event_paranoid=1 kernel.kptr_restrict=0"
    )


def locate(resources: Resources) -> Program:
    if any(server.uris for server in resources.plan.servers.values()):
        raise UsageError("--profile needs a server that respmeter starts; drop it, or the URI")
    perf = resources.host.locate("perf")
    # Asked for by name, kernel samples are refused where they would otherwise be dropped in silence.
    if cause := refusal(resources.host, perf, "cpu-clock:k"):
        raise UsageError(cause)
    return perf


def pids_of(deployment: Deployment, roles: Sequence[str]) -> set[int]:
    daemons = [daemon for daemon in deployment.daemons_beside_server if daemon.role in roles]
    return {pid for daemon in daemons for pid in daemon.host.call(sampling.read_cpu, daemon.pid).pids}


def attach(deployment: Deployment, command: Sequence[str], pids: set[int], output: str) -> int:
    """Starts a command of perf on these processes, and returns its id once it is at work."""
    host = deployment.backend.host
    # With its control on standard input and output, perf says when it is sampling.
    argv = [*command, "--pid", ",".join(map(str, pids)), "--output", output, "--delay=-1", "--control", "fd:0,1"]
    pid = host.spawn(Launch(argv, deployment.folder, f"{output}.log", converses=True))
    host.send(pid, "enable")
    if not host.receive_until(pid, "", 30)[0]:
        host.kill(pid)
        raise RunError(f"perf did not start: {' '.join(host.read_tail(f'{output}.log').split())[:300]}")
    return pid


def _sample_test(run: ActiveRun, perf: Program) -> Iterator[tuple[str, str]]:
    """Each role's folded stacks during the next test."""
    host, deployment = run.resources.host, run.deployment
    run.generators.await_ready()  # stunnel's threads exist only once it has connections
    with ExitStack() as stack:
        recorders = {}
        for role in dict.fromkeys(daemon.role for daemon in deployment.daemons_beside_server):
            output = f"{deployment.folder}/{role}.perf"
            recorders[role] = attach(deployment, [perf.path, *_RECORD], pids_of(deployment, [role]), output)
            stack.callback(host.kill, recorders[role])
        run.generators.go(SECONDS_PER_RUN / len(run.load.tests))
        for pid in recorders.values():
            host.interrupt(pid)
        for pid in recorders.values():
            host.exit_status(pid, wait=60)
    for role in recorders:
        yield role, host.call(stacks.fold, perf.path, f"{deployment.folder}/{role}.perf")
    run.end_test()


def profile(resources: Resources, perf: Program, planned: PlannedRun, flags: Sequence[str]) -> Outcome:
    folded: dict[str, str] = defaultdict(str)
    with open_run(resources, planned) as run:
        with suppress(RunError), run.at_fault():
            run.prepare()
            run.start_generators(flags)
            for _ in run.load.tests:
                for role, text in _sample_test(run, perf):
                    folded[f"{role}.folded"] += text
        return replace(run.conclude(), files=folded)
