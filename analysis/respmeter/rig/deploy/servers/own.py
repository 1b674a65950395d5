"""A server that the rig starts: alone, as a primary with replicas, or as a cluster."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from respmeter.errors import RunError
from respmeter.results.model import REPLICA, SERVER, ResultWarning
from respmeter.rig.deploy.certificates import Security, openssl_environment
from respmeter.rig.deploy.daemon import START_SECONDS, Daemon, PortTakenError, Recipe
from respmeter.rig.deploy.servers import config, info, kvrocks, preload, template, trial
from respmeter.rig.deploy.servers.backend import LOADING_SECONDS, Backend
from respmeter.rig.host import probes, sampling
from respmeter.rig.host.probes import LOOPBACK, Endpoint
from respmeter.rig.host.sampling import CpuReading
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.servers import Config
from respmeter.scenario.values import NATIVE, TERMINATORS

SLOTS = 16384
_THREADS_CUT = re.compile(r"server-threads is greater than .* Truncating to (\d+) threads")


@dataclass(frozen=True)
class _Node:
    daemon: Daemon
    endpoint: Endpoint
    port: int  # TLS if it has one
    recipe: Callable[[Config, str, str], Recipe]  # from the config, the certificates' folder and the data's


class OwnServer(Backend):
    def __init__(
        self, resources: Resources, name: str, folder: str, security: Security | None, end: str, debug: bool
    ) -> None:
        """`end` is the server's end of the setup. `debug` lets the rig send DEBUG."""
        super().__init__(resources.host)
        self._resources = resources
        self._program = resources.servers[name]
        self._server = resources.plan.servers[name]
        self._snapshot = resources.snapshots.get(name)
        self._folder = folder
        self._security = security if end == NATIVE else None
        self._address = LOOPBACK if end in TERMINATORS else resources.hosts.server_address
        self._debug = debug
        self._config = self._server.config  # in this server's own terms, once it has started
        self._defaults: Config = {}
        self._nodes: list[_Node] = []
        self._data_folders: list[str] = []
        self._retired = sampling.NOTHING  # the CPU time of the server before a restart

    @property
    def is_cluster(self) -> bool:
        return bool(self._server.cluster)

    @property
    def data_folder(self) -> str:
        return self._data_folders[0]

    def _adapt_config(self) -> None:
        """Finds out which it takes of the directives that only some of Redis's relatives have."""
        if self._server.command:
            return
        if kvrocks.is_kvrocks(self._program):
            self._defaults = {"workers": str(self._server.threads or 1)}  # not its 8, which would share one core
            return
        takes, given = partial(trial.takes, self.host, self._program), self._server.config
        wanted = {"enable-debug-command": "local"} if self._debug else {}
        if self._server.cluster:
            self._config = given = {name: value for name, value in given.items() if name != "cluster-port"}
            # As many databases as a lone server has.
            wanted["cluster-databases"] = str(given.get("databases", 16))
        self._defaults = {name: value for name, value in wanted.items() if takes(name, value)}
        if "io-threads" in given and takes("server-threads", "1"):
            self._config = {"server-threads": given["io-threads"]} | given
            del self._config["io-threads"]

    def _free_port(self) -> int:
        return self.host.call(probes.free_node_port) if self._server.cluster else self.host.free_port()

    def _start_node(self, role: str, extra: Config) -> _Node:
        data = self.host.make_folder(self._server.folder)
        self._data_folders.append(data)
        port = self._free_port()
        tls_port = self._free_port() if self._security and role == SERVER else None

        def recipe(given: Config, folder: str, data: str) -> Recipe:
            if self._server.command:
                return template.recipe(self._program, self._server, given, data, self._address, port, tls_port, folder)
            tls = (self._security, tls_port, folder) if self._security and tls_port else None
            login = {"masterauth": given["requirepass"]} if role == REPLICA and "requirepass" in given else {}
            outward: Config = (
                {"bind": (LOOPBACK, self._address)} if role == SERVER and self._address != LOOPBACK else {}
            )
            return config.recipe(self._program, self._defaults | given | extra | login | outward, data, port, tls)

        file = role if not self._nodes else f"{role}-{len(self._nodes)}"
        cores = self._resources.server.placement.cores[role]
        environment = openssl_environment(self._folder) if tls_port else {}
        snapshot = self._snapshot if role == SERVER else None
        at_first: Config = {"appendonly": "no"} if snapshot else {}
        if snapshot:
            preload.place(self.host, snapshot.path, self._config, data)
        own = recipe(self._config | at_first, self._folder, data)
        prefix = self._resources.server_prefix(file) if role == SERVER else ()
        chosen = replace(own, argv=lambda name: [*prefix, *own.argv(name)], environment=environment)
        began = time.monotonic()
        self.daemons.append(daemon := Daemon(self.host, self._folder, role, chosen, cores, file))
        password = self._server.config.get("requirepass")
        address = self._address if self._server.command else LOOPBACK  # a template gives one address only
        node = _Node(daemon, Endpoint(port, str(password) if password else None, address), tls_port or port, recipe)
        self._nodes.append(node)
        self._await_port(node)
        self._check_identity(node)
        if kvrocks.is_kvrocks(self._program):
            kvrocks.check_directives(daemon, self._config)
        if role == SERVER:
            self.await_loaded(node.endpoint)
        if snapshot:
            self.snapshot_load = preload.describe(self.info("", node.endpoint), time.monotonic() - began)
            if config.has_aof(self._config):
                preload.turn_on_aof(daemon, node.endpoint)
                daemon.set_config(recipe(self._config, self._folder, data).config)
        return node

    def _await_port(self, node: _Node, seconds: float = START_SECONDS) -> None:
        node.daemon.wait_until(lambda: self.host.is_listening(node.endpoint.port, node.endpoint.host), seconds)

    def _check_identity(self, node: _Node) -> None:
        try:
            answering = int(self.info("server", node.endpoint).get("process_id", node.daemon.pid))
        except RunError:
            node.daemon.check_alive(wait=0.5)
            raise
        if answering not in self.host.call(sampling.read_cpu, node.daemon.pid).pids:
            node.daemon.check_alive(wait=0.5)
            raise PortTakenError(f"another process answers on the port of {node.daemon.label}; it must not daemonize")

    def _start_cluster(self) -> list[_Node]:
        count, gossips = self._server.cluster, not kvrocks.is_kvrocks(self._program)
        if self._security and not gossips:
            raise RunError(
                "a node of a Kvrocks cluster announces one port, and the rig needs its plain one; use the setup plain"
            )
        shared: Config = {"cluster-enabled": "yes"}
        if gossips:
            shared |= {"cluster-announce-ip": self._address} | ({"tls-cluster": "yes"} if self._security else {})
        nodes = [self._start_node(SERVER, shared) for _ in range(count)]
        shares = [
            (node.endpoint, node.port, range(SLOTS * index // count, SLOTS * (index + 1) // count))
            for index, node in enumerate(nodes)
        ]
        if gossips:
            self._introduce(shares)
        else:
            kvrocks.join_cluster(self.host, shares, self._address)
        for node in nodes:
            node.daemon.wait_until(partial(self._sees_whole_cluster, node))
        return nodes

    def _introduce(self, nodes: Sequence[tuple[Endpoint, int, range]]) -> None:
        """With the commands of Redis 6, which KeyDB has too."""
        for epoch, (endpoint, _, slots) in enumerate(nodes, 1):
            self.host.ask(endpoint, "CLUSTER", "ADDSLOTS", *map(str, slots))
            self.host.ask(endpoint, "CLUSTER", "SET-CONFIG-EPOCH", str(epoch))
        for (_, port, _), (endpoint, _, _) in combinations(nodes, 2):
            self.host.ask(endpoint, "CLUSTER", "MEET", self._address, str(port))

    def _sees_whole_cluster(self, node: _Node) -> bool:
        return info.parse_info(self.host.ask(node.endpoint, "CLUSTER", "INFO"))["cluster_state"] == "ok"

    def start(self) -> None:
        self._adapt_config()
        primaries = self._start_cluster() if self._server.cluster else [self._start_node(SERVER, {})]
        self.primaries = [node.endpoint for node in primaries]
        self.entry = replace(self.primaries[0], host=self._address, port=primaries[0].port)
        for _ in range(self._server.replicas):
            self.add_replica(seconds=LOADING_SECONDS if self._snapshot else 60)

    def add_replica(self, seconds: float) -> None:
        """Returns when it has all the data, and the primary streams to it."""
        if self._server.command or self._server.cluster:
            raise NotImplementedError("a replica can join only a lone server that is not started by command")
        written = int(self.info("replication").get("master_repl_offset", 0))
        node = self._start_node(REPLICA, {"replicaof": (LOOPBACK, str(self.primaries[0].port))})

        def has_all() -> bool:
            """Kvrocks's link is up while it still copies the primary's log from the start."""
            told = self.info("replication", node.endpoint)
            return told.get("master_link_status") == "up" and int(told.get("slave_repl_offset", written)) >= written

        node.daemon.wait_until(has_all, seconds)

    def drop_replica(self) -> None:
        self.daemons.remove(daemon := self._nodes.pop().daemon)
        daemon.kill()
        self.host.remove_folder(self._data_folders.pop())

    def restart(self, seconds: float) -> None:
        """Kills it as a crash would, and returns when it has loaded what it had saved."""
        daemon = self._nodes[0].daemon
        self._retired = sampling.total([self._retired, self.host.call(sampling.read_cpu, daemon.pid)])
        daemon.restart()
        self._await_port(self._nodes[0], seconds)
        daemon.wait_until(lambda: self.info("persistence").get("loading", "0") == "0", seconds)

    def stop(self) -> None:
        super().stop()
        self._nodes.clear()
        while self._data_folders:
            self.host.remove_folder(self._data_folders.pop())

    def _by_role(self) -> dict[str, list[int]]:
        """A replica that a step adds for a while is not among them."""
        lasting = self._nodes[: max(self._server.cluster, 1) + self._server.replicas]
        return {
            role: pids
            for role in (SERVER, REPLICA)
            if (pids := [node.daemon.pid for node in lasting if node.daemon.role == role])
        }

    def read_cpu(self) -> dict[str, CpuReading]:
        readings = {
            role: sampling.total(self.host.call(sampling.read_cpu, pid) for pid in pids)
            for role, pids in self._by_role().items()
        }
        return readings | {SERVER: sampling.total([readings[SERVER], self._retired])}

    def read_memory(self) -> dict[str, int | None]:
        return {
            role: sum(self.host.call(sampling.read_memory, pid) or 0 for pid in pids) or None
            for role, pids in self._by_role().items()
        }

    def warnings(self) -> list[ResultWarning]:
        return [*self._thread_warnings(), *(preload.warnings(self.snapshot_load) if self.snapshot_load else ())]

    def _thread_warnings(self) -> list[ResultWarning]:
        if "server-threads" not in self._config or not (cut := _THREADS_CUT.search(self._nodes[0].daemon.log())):
            return []
        message = f"KeyDB ran {cut[1]} threads, not {self._config['server-threads']}: it takes one a core at most."
        return [ResultWarning(name="fewer_threads", message=message, remedy="Ask for fewer, or use a larger machine.")]

    def configs(self) -> dict[str, str]:
        hidden = self._resources.secrets.hide_within(self._config)
        texts = {f"{node.daemon.file}.conf": node.recipe(hidden, ".", ".").config for node in self._nodes}
        return (
            {name: self._resources.secrets.hide(text) for name, text in texts.items()}
            if self._server.command
            else texts
        )
