"""Starts the generators of one run, and remembers their command lines."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from respmeter.errors import RunError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.generator.records import Counts, Start, Summary
from respmeter.results.model import GENERATOR
from respmeter.rig.daemons.certificates import CLIENT_PEM
from respmeter.rig.deploy.client_end import address_flags
from respmeter.rig.deploy.deployment import Deployment
from respmeter.rig.host.child import Launch
from respmeter.rig.load import clocks
from respmeter.rig.load.generator import Generator, check_summary
from respmeter.rig.load.generator_group import GeneratorGroup
from respmeter.rig.preflight.command_line import CommandLine
from respmeter.rig.preflight.provisioning import ProvisionedHost
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun

SEED_STEP = 1_000_003  # between the generators of a run
MOST_BATCHES = 128  # of clients that connect in order; each takes a few round trips
_PRIVATE_FOLDER = re.compile(r"^.*/respmeter-\w+/respmeter-\w+/")


class Launcher:
    def __init__(self, resources: Resources, run: PlannedRun, deployment: Deployment) -> None:
        self._resources = resources
        self._run = run
        self._deployment = deployment
        self.generators = GeneratorGroup(resources.host, deployment.load.has_faults)  # the measured generators
        self.generators.report_to(resources.feed, run)
        self.commands: list[list[str]] = []
        self.handshake: Start | None = None  # of the last check of the path; it tells what TLS was negotiated

    def _record_command(self, flags: Sequence[str]) -> None:
        shown = [self._resources.secrets.hide(_PRIVATE_FOLDER.sub("", flag)) for flag in flags]
        self.commands.append([GENERATOR_PROGRAM, *shown])

    def _spawn(self, provisioned: ProvisionedHost, flags: Sequence[str], stem: str, name: str) -> Generator:
        passwords = {
            "REDISCLI_AUTH": self._deployment.entry.password,
            "RESPMETER_SENTINEL_AUTH": self._deployment.backend.sentinel_password,
        }
        provisioned.host.write(log := f"{stem}.log", "")
        launch = Launch(
            argv=[provisioned.tools[GENERATOR_PROGRAM].path, "--driven", *flags],
            folder=provisioned.folder,
            log=log,
            cores=provisioned.placement.cores.get(GENERATOR, ()),
            converses=True,
            environment={name: password for name, password in passwords.items() if password},
        )
        return Generator(provisioned.host, launch, name)

    def _order_flags(self, line: CommandLine) -> list[str]:
        """Handshakes that overlap are a race, whose outcome a terminator would remember."""
        if not (self._deployment.remembering_terminators and line.tests):
            return []
        connections = max(test.clients + (test.subscribers or 0) + (test.consumers or 0) for test in line.tests)
        return ["--connect-batch", str(math.ceil(connections / MOST_BATCHES))]

    def _launch(self, generators: GeneratorGroup, lines: Sequence[CommandLine], purpose: str) -> None:
        """Every end runs its part of every line. A repeat's variants share seeds, to get the same requests."""
        parts, hosts = len(self._deployment.ends), self._resources.hosts.load_hosts
        machines = {end.provisioned.host for end in self._deployment.ends}
        if len(machines) > 1 and any(test.times_deliveries for line in lines for test in line.tests):
            generators.corrections = {host: clocks.measure(host) for host in machines}
        for line in lines:
            for part, end in enumerate(self._deployment.ends, 1):
                number, named = len(generators.members), end.provisioned.named
                seed = self._resources.plan.seed * 10_000 + self._run.repeat + number * SEED_STEP
                own = ["--seed", str(seed), *(["--part", f"{part}/{parts}"] if parts > 1 else [])]
                own += [*self._deployment.backend.sentinel_flags(), *self._order_flags(line)]
                path = self._deployment.entry, self._deployment.backend.is_cluster, line.after(*own)
                if purpose == GENERATOR:
                    self._record_command(end.flags(*path, copies={}))
                flags = end.flags(*path, end.provisioned.copies)
                if offset := generators.corrections.get(end.provisioned.host):
                    flags = ["--clock-ahead", f"{offset.ahead:.6f}", *flags]
                alone = len(lines) == hosts.count(named) == 1
                name = named.name if alone else f"{named.name or GENERATOR} #{number + 1}"
                generators.members.append(self._spawn(end.provisioned, flags, f"{end.folder}/{purpose}-{number}", name))

    @contextmanager
    def _side_generators(self, lines: Sequence[CommandLine] = ()) -> Iterator[GeneratorGroup]:
        generators = GeneratorGroup(self._resources.host)
        try:
            self._launch(generators, lines, "side")
            yield generators
        finally:
            generators.kill()

    def run_aside(self, lines: Sequence[CommandLine]) -> Summary:
        """A test through the measured path that is not one of the run's measurements."""
        with self._side_generators(lines) as generators:
            return _run_test(generators)

    @property
    def ping_line(self) -> CommandLine:
        return CommandLine(("-c", str(len(self._deployment.ends)), "ping"))

    def check_path(self) -> None:
        """An open port proves little: only a PING answered through the whole path does."""
        try:
            with self._side_generators([self.ping_line]) as generators:
                self.handshake = generators.await_ready()
            if self._deployment.ends[0].terminator:
                self.handshake = self._greet_server_end()
        except RunError as error:
            raise RunError(f"a PING got no answer through {self._run.setup}: {error}") from error

    def refresh_path(self, after: Counts) -> None:
        """Between two tests, so that the second does not pay for the first one's connections."""
        if self._deployment.remembering_terminators and after.unanswered + after.timed_out:
            self.check_path()  # or a fresh terminator would hide that this one hung
        self._deployment.renew_terminators(self.check_path)

    def _greet_server_end(self) -> Start:
        """A client terminator does not tell what it negotiated, so the generator offers every cipher in its place."""
        deployment = self._deployment
        assert deployment.security
        flags = [*address_flags(deployment.entry, False, {}), "--tls", "--insecure", "-c", "1"]
        flags += ["--cert", f"{deployment.folder}/{CLIENT_PEM}", "--tls-groups", deployment.security.groups, "ping"]
        with self._side_generators() as generators:
            generators.members.append(self._spawn(self._resources.server, flags, f"{deployment.folder}/handshake", ""))
            return generators.await_ready()

    def run_beside_server(self, line: CommandLine) -> None:
        """Straight to the server, from its own machine, for what is not measured."""
        deployment = self._deployment
        server = deployment.backend.direct
        shown, flags = (
            [*address_flags(server, deployment.backend.is_cluster, copies), *line.words(copies, server.tls)]
            for copies in ({}, self._resources.server.copies)
        )
        self._record_command(shown)
        with self._side_generators() as generators:
            generators.members.append(self._spawn(self._resources.server, flags, f"{deployment.folder}/prefill", ""))
            for _ in line.tests:
                _run_test(generators)

    def start_measured(self, lines: Sequence[CommandLine]) -> None:
        through_faults = ("--reconnect", "--allow-errors") if self._deployment.load.has_faults else ()
        self._launch(self.generators, [line.after(*through_faults) for line in lines], GENERATOR)


def _run_test(generators: GeneratorGroup) -> Summary:
    start = generators.await_ready()
    generators.go()
    check_summary(start, summary := generators.end_test())
    return summary
