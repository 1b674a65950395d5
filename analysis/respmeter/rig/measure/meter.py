"""What the processes and machines of a run used during one window."""

from collections import Counter

from respmeter.results.model import GENERATOR, MachineUse, Usage
from respmeter.rig.host import sampling
from respmeter.rig.host.interfaces import Functions
from respmeter.rig.measure import network_use
from respmeter.rig.measure.active_run import ActiveRun


class UsageMeter:
    """Reads CPU closest to the load, so that the other questions are not charged to it."""

    def __init__(self, run: ActiveRun) -> None:
        resources, deployment = run.resources, run.deployment
        self._hosts = resources.hosts
        self._backend = deployment.backend
        self._address = deployment.entry.host
        # By role. The backend answers for the server's own processes.
        self._others: dict[str, list[tuple[Functions, int]]] = {}
        for terminator in deployment.terminators:
            self._others.setdefault(terminator.role, []).append((terminator.host, terminator.pid))
        self._others[GENERATOR] = [(generator.host, generator.pid) for generator in run.generators.members]
        # Workers on one machine would take each other for strangers.
        self.saw_other_respmeter = not resources.server.name and resources.host.has_other_respmeter()
        self.counts_before = self._backend.counters()
        self._mappers = [one for one in deployment.terminators if one.kind.page_fault_advice]
        self._faults_before = self._read_page_faults()
        self._before = self._after = self._read_cpu()
        self._links_before = self._links_after = network_use.read(self._hosts, self._address)

    def _read_cpu(self) -> dict[str, sampling.CpuReading]:
        return self._backend.read_cpu() | {
            role: sampling.total(host.call(sampling.read_cpu, pid) for host, pid in found)
            for role, found in self._others.items()
        }

    def _read_page_faults(self) -> Counter[str]:
        found: Counter[str] = Counter()
        for terminator in self._mappers:
            found[terminator.role] += terminator.host.call(sampling.read_page_faults, terminator.pid)
        return found

    def page_faults(self) -> dict[str, int]:
        """By role, of the terminators whose cost is known to depend on them."""
        return {role: count - self._faults_before[role] for role, count in self._read_page_faults().items()}

    def stop(self) -> None:
        self._links_after = network_use.read(self._hosts, self._address)
        self._after = self._read_cpu()

    def machines(self, loaded_seconds: float) -> dict[str, MachineUse]:
        return {
            name: network_use.use_between(before, self._links_after[name], loaded_seconds, self._hosts.link_mbps)
            for name, before in self._links_before.items()
        }

    def usage(self) -> dict[str, Usage]:
        memory = self._backend.read_memory() | {
            role: sum(host.call(sampling.read_memory, pid) or 0 for host, pid in found) or None
            for role, found in self._others.items()
        }
        roles = [
            role
            for role in self._before
            if role in self._after and sampling.can_subtract(self._before[role], self._after[role])
        ]
        return {role: sampling.usage_between(self._before[role], self._after[role], memory[role]) for role in roles}
