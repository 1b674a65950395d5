"""Observes, as each window closes, what the result will claim: cores, the path, TLS and the steps' outcomes.

A claim that was not so fails the run. Where the rig had no say in the matter, it is a warning.
"""

from collections.abc import Iterator, Mapping, Sequence

from respmeter.errors import RunError
from respmeter.results.generator.records import Start, Summary
from respmeter.results.model import GENERATOR, SERVER, SESSION_RESUMPTION, ResultWarning, Span, Usage
from respmeter.rig.deploy.deployment import Deployment
from respmeter.rig.host import affinity, programs
from respmeter.rig.load import steps
from respmeter.rig.measure.active_run import ActiveRun
from respmeter.rig.servers import info

# CPU seconds to pass one batch of requests on. The system calls alone take several times as long.
LEAST_FORWARDING = 0.2e-6


def _listed(cores: Sequence[int]) -> str:
    return ",".join(map(str, cores))


def observe_cores(run: ActiveRun) -> dict[str, list[int]]:
    """By role. The generators must still be there."""
    processes = [(one.role, one.label, one.host, one.pid, one.cores) for one in run.deployment.live_daemons]
    processes += [(GENERATOR, "the generator", one.host, one.pid, one.cores) for one in run.generators.members]
    seen: dict[str, list[int]] = {}
    for role, label, host, pid, given in processes:
        allowed = host.call(affinity.allowed_cores, pid)
        if given and (strayed := sorted(allowed - set(given))):
            raise RunError(
                f"{label} was given core {_listed(given)}, but a part of it moved to core {_listed(strayed)}; "
                "remove what pins it, such as server_cpulist or taskset, and choose its cores under [cores]"
            )
        seen[role] = sorted(allowed.union(seen.get(role, ())))
    return seen


def observe_tls_libraries(run: ActiveRun, start: Start) -> dict[str, str]:
    """By role, of the processes that speak TLS."""
    deployment = run.deployment
    speakers = [(one.role, one.host, one.pid) for one in deployment.terminators]
    if deployment.has_native_server:
        speakers += [(one.role, one.host, one.pid) for one in deployment.backend.daemons if one.role == SERVER]
    if start.tls_version:
        speakers += [(GENERATOR, one.host, one.pid) for one in run.generators.members]
    return {role: found for role, host, pid in speakers if (found := host.call(programs.tls_library, pid))}


def _check_path(deployment: Deployment, start: Start, summary: Summary, usage: Mapping[str, Usage]) -> None:
    least = LEAST_FORWARDING * summary.jobs / start.pipeline
    for terminator in deployment.terminators:
        if (used := usage[terminator.role].cpu_seconds) < least:
            raise RunError(
                f"{terminator.label} did not carry the load: it used {1e6 * used:.0f} µs of CPU for {summary.ops:,} "
                "operations; choose a setup without it, or a server that sends its clients nowhere else"
            )


def _check_tls(deployment: Deployment, handshake: Start | None) -> Iterator[ResultWarning]:
    if not deployment.security or not handshake:
        return
    found = ", ".join(map(str, (handshake.tls_version, handshake.tls_cipher, handshake.tls_group)))
    if found.lower() == (expected := ", ".join(deployment.security.expected)).lower():
        return
    message = f"The handshake ended with {found}, where [tls] asks for {expected}"
    if not (deployment.server.command and deployment.has_native_server):
        raise RunError(f"{message[0].lower()}{message[1:]}; choose under [tls] what both ends have")
    yield ResultWarning(name="other_tls", message=f"{message}.", remedy="Ask for the same in the server's tls_command.")


def _check_resumption(deployment: Deployment, summary: Summary) -> Iterator[ResultWarning]:
    client = deployment.ends[0].terminator
    if not (summary.connects and client and deployment.security) or client.kind.resumes_under is None:
        return
    protocol = deployment.security.protocol
    if (resumes := protocol in client.kind.resumes_under) != deployment.resumes_sessions:
        does, cost = ("always resumes", "less") if resumes else ("never resumes", "more")
        yield ResultWarning(
            name=SESSION_RESUMPTION,
            message=f"As a client of {protocol}, {client.kind.name} {does} sessions, whatever the workload asks for, "
            f"so its new connections cost {cost} than those of other setups.",
            remedy=f"{'Add' if resumes else 'Remove'} --tls-resume to compare like with like.",
        )


def _check_steps(deployment: Deployment, spans: Sequence[Span]) -> Iterator[ResultWarning]:
    backend, load = deployment.backend, deployment.load
    # A server that was already running may have failed to save long ago, so only what we asked of it counts.
    asked = [step.verb for step in (*load.steps, *load.events) if step.verb in info.SAVES]
    if saves := list(info.SAVES) if backend.daemons else asked:
        steps.check_saves([backend.info("persistence", endpoint) for endpoint in backend.primaries], saves)
    for span in spans:
        if span.missing:
            yield ResultWarning(
                name="step_missing",
                message=f"{span.name} was not done, since {span.missing}.",
                remedy="The figures of this test do not show its effect.",
            )


def check(
    run: ActiveRun, start: Start, summary: Summary, usage: Mapping[str, Usage], spans: Sequence[Span]
) -> list[ResultWarning]:
    deployment = run.deployment
    _check_path(deployment, start, summary, usage)
    return [
        *_check_tls(deployment, start if start.tls_version else run.launcher.handshake),
        *_check_resumption(deployment, summary),
        *_check_steps(deployment, spans),
    ]
