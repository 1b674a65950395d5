"""A server that the rig starts: alone, as a primary with replicas and Sentinels, or as a cluster."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from respmeter.errors import RunError
from respmeter.results.model import REPLICA, SENTINEL, SERVER, ResultWarning
from respmeter.rig.daemons.certificates import Security, openssl_environment
from respmeter.rig.daemons.daemon import START_SECONDS, Daemon, PortTakenError, Recipe, State
from respmeter.rig.host import probes, sampling
from respmeter.rig.host.probes import LOOPBACK, CommandRefusedError, Endpoint
from respmeter.rig.host.sampling import CpuReading
from respmeter.rig.preflight.resources import Resources
from respmeter.rig.servers import cluster, config, kvrocks, preload, sentinel, template, trial
from respmeter.rig.servers.backend import LOADING_SECONDS, Backend
from respmeter.rig.servers.node import Node
from respmeter.scenario.tables.servers import Config
from respmeter.scenario.values import NATIVE, TERMINATORS

_THREADS_CUT = re.compile(r"server-threads is greater than .* Truncating to (\d+) threads")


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
        self._nodes: list[Node] = []
        self.shards: list[list[Node]] = []  # each with the node first that began as its primary
        self.sentinels: list[Node] = []
        self.last_target: dict[str, Node] = {}  # by action
        self._data_folders: list[str] = []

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
            if self._server.can_fail_over:
                raise RunError("Kvrocks has no Sentinel, and its cluster does not fail over by itself; remove replicas")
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

    def _start_node(self, role: str, extra: Config) -> Node:
        data = self.host.make_folder(self._server.folder)
        self._data_folders.append(data)
        port = self._free_port()
        may_lead = role == SERVER or self._server.can_fail_over
        may_follow = role == REPLICA or self._server.can_fail_over
        tls_port = self._free_port() if self._security and may_lead else None
        if self._server.can_fail_over:
            extra = extra | {"replica-announce-ip": self._address} | ({"tls-replication": "yes"} if tls_port else {})

        def recipe(given: Config, folder: str, data: str) -> Recipe:
            if self._server.command:
                return template.recipe(self._program, self._server, given, data, self._address, port, tls_port, folder)
            tls = (self._security, tls_port, folder) if self._security and tls_port else None
            login = {"masterauth": given["requirepass"]} if may_follow and "requirepass" in given else {}
            outward: Config = {"bind": (LOOPBACK, self._address)} if may_lead and self._address != LOOPBACK else {}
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
        node = Node(daemon, Endpoint(port, str(password) if password else None, address), tls_port or port, recipe)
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

    def _await_port(self, node: Node, seconds: float = START_SECONDS) -> None:
        node.daemon.wait_until(lambda: self.host.is_listening(node.endpoint.port, node.endpoint.host), seconds)

    def _check_identity(self, node: Node) -> None:
        try:
            answering = int(self.info("server", node.endpoint).get("process_id", node.daemon.pid))
        except RunError:
            node.daemon.check_alive(wait=0.5)
            raise
        if answering not in self.host.call(sampling.read_cpu, node.daemon.pid).pids:
            node.daemon.check_alive(wait=0.5)
            raise PortTakenError(f"another process answers on the port of {node.daemon.label}; it must not daemonize")

    def _start_cluster(self) -> None:
        count, gossips = self._server.cluster, not kvrocks.is_kvrocks(self._program)
        if self._security and not gossips:
            raise RunError(
                "a node of a Kvrocks cluster announces one port, and the rig needs its plain one; use the setup plain"
            )
        shared: Config = {"cluster-enabled": "yes"}
        if gossips:
            shared |= {"cluster-announce-ip": self._address} | ({"tls-cluster": "yes"} if self._security else {})
        if gossips and self._server.down_after:
            shared["cluster-node-timeout"] = config.milliseconds(self._server.down_after)
        self.shards = [[self._start_node(SERVER, shared)] for _ in range(count)]
        for shard in self.shards:
            shard += [self._start_node(REPLICA, shared) for _ in range(self._server.replicas)]
        if gossips:
            cluster.introduce(self.shards, self._address)
        else:
            shares = [(node.endpoint, node.port, cluster.slots_of(at, count)) for at, node in enumerate(self._nodes)]
            kvrocks.join_cluster(self.host, shares, self._address)
        cluster.await_up(self._nodes)

    def _start_sentinels(self) -> None:
        plain = [self.host.free_port() for _ in range(self._server.sentinels)]
        ports = [(port, self.host.free_port() if self._security else port) for port in plain]
        group = sentinel.Group(
            self._program, self._address, self.shards[0], ports, self._security, self._server.down_after
        )
        password = self.entry.password if self._address != LOOPBACK else None
        environment = openssl_environment(self._folder) if self._security else {}
        cores = self._resources.server.placement.cores[SENTINEL]
        for index, (port, announced) in enumerate(ports):
            recipe = partial(group.recipe, index)
            own = replace(recipe(self._config, self._folder, self._folder), environment=environment)
            daemon = Daemon(self.host, self._folder, SENTINEL, own, cores, f"{SENTINEL}-{index + 1}")
            self.daemons.append(daemon)
            self.sentinels.append(node := Node(daemon, Endpoint(port, password), announced, recipe))
            self._await_port(node)
            self._check_identity(node)
        for node in self.sentinels:
            node.daemon.wait_until(partial(sentinel.is_ready, node), poll=0.02)

    def start(self) -> None:
        self._adapt_config()
        if self._server.cluster:
            self._start_cluster()
        else:
            self.shards = [[self._start_node(SERVER, {})]]
        self.primaries = [shard[0].endpoint for shard in self.shards]
        self.entry = replace(self.primaries[0], host=self._address, port=self.shards[0][0].port)
        for _ in range(0 if self._server.cluster else self._server.replicas):
            self.shards[0].append(self.add_replica(seconds=LOADING_SECONDS if self._snapshot else 60))
        if self._server.sentinels:
            self._start_sentinels()
        if self._server.replicas and not kvrocks.is_kvrocks(self._program):
            self._await_streams()

    def _await_streams(self) -> None:
        """After a sync the primary holds its stream back for up to a second, and a fault would lose all of that."""
        for primary, *replicas in self.shards:
            for replica in replicas:
                self._await_sync(primary, replica, seconds=60)
            with suppress(CommandRefusedError):  # a WAIT that falls short puts a request into the stream, and no data
                primary.ask("WAIT", str(len(replicas) + 1), "1")
        for primary, *replicas in self.shards:
            for replica in replicas:
                self._await_sync(primary, replica, START_SECONDS)

    def sentinel_flags(self) -> list[str]:
        if not self.sentinels:
            return []
        flags = [word for node in self.sentinels for word in ("--sentinel", f"{self._address}:{node.port}")]
        return [*flags, "--master", sentinel.MASTER]

    @property
    def sentinel_password(self) -> str | None:
        return self.sentinels[0].endpoint.password if self.sentinels else None

    def current_primaries(self) -> list[Node]:
        """Of each shard, as a Sentinel or a node of the cluster says. One that is down is so until it is replaced."""
        kind, asked = (sentinel, self.sentinels) if self.sentinels else (cluster, self._nodes)
        running = [node for node in asked if node.daemon.state == State.RUNNING and self._server.can_fail_over]
        ports = kind.primary_ports(running[0]) if running else set()
        return [
            next((one for one in shard if {one.port, one.endpoint.port} & ports), shard[0]) for shard in self.shards
        ]

    def find_primaries(self) -> None:
        self.primaries = [node.endpoint for node in self.current_primaries() if node.daemon.state == State.RUNNING]

    def _await_sync(self, primary: Node, replica: Node, seconds: float) -> None:
        written = int(self.info("replication", primary.endpoint).get("master_repl_offset", 0))

        def has_all() -> bool:
            """Kvrocks's link is up while it still copies the primary's log from the start."""
            told = self.info("replication", replica.endpoint)
            return told.get("master_link_status") == "up" and int(told.get("slave_repl_offset", written)) >= written

        replica.daemon.wait_until(has_all, seconds)

    def add_replica(self, seconds: float) -> Node:
        """Returns when it has all the data, and the primary streams to it."""
        if self._server.command or self._server.cluster or self.sentinels:
            raise NotImplementedError("a replica can join only a lone server, without Sentinels or a command")
        primary = self.shards[0][0]
        source = (self._address, primary.port) if self._server.can_fail_over else (LOOPBACK, primary.endpoint.port)
        node = self._start_node(REPLICA, {"replicaof": tuple(map(str, source))})
        self._await_sync(primary, node, seconds)
        return node

    def drop_replica(self) -> None:
        self.daemons.remove(daemon := self._nodes.pop().daemon)
        daemon.kill()
        self.host.remove_folder(self._data_folders.pop())

    def restart(self, node: Node, seconds: float) -> None:
        """Kills it as a crash would, and returns when it has loaded what it had saved."""
        node.daemon.restart()
        self._await_port(node, seconds)
        node.daemon.wait_until(lambda: self.info("persistence", node.endpoint).get("loading", "0") == "0", seconds)

    def stop(self) -> None:
        super().stop()
        self._nodes, self.shards, self.sentinels = [], [], []
        while self._data_folders:
            self.host.remove_folder(self._data_folders.pop())

    def _by_role(self) -> dict[str, list[Daemon]]:
        """A replica that a step adds for a while is not among them."""
        lasting = [node.daemon for shard in self.shards for node in shard]
        return {role: own for role in (SERVER, REPLICA) if (own := [one for one in lasting if one.role == role])}

    def _read_lives(self, daemon: Daemon) -> list[CpuReading]:
        present = [] if daemon.state == State.ENDED else [self.host.call(sampling.read_cpu, daemon.pid)]
        return [*daemon.past_lives.values(), *present]

    def read_cpu(self) -> dict[str, CpuReading]:
        """Where a replica may have taken over, the work no longer goes by role, so readings are not comparable."""
        source = tuple(self.last_target) if self._server.can_fail_over else ()
        return {
            role: replace(sampling.total(life for one in daemons for life in self._read_lives(one)), source=source)
            for role, daemons in self._by_role().items()
        }

    def read_memory(self) -> dict[str, int | None]:
        return {
            role: sum(self.host.call(sampling.read_memory, one.pid) or 0 for one in daemons if one.state != State.ENDED)
            or None
            for role, daemons in self._by_role().items()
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
        texts = {
            f"{node.daemon.file}.conf": node.recipe(hidden, ".", ".").config for node in (*self._nodes, *self.sentinels)
        }
        return (
            {name: self._resources.secrets.hide(text) for name, text in texts.items()}
            if self._server.command
            else texts
        )
