"""Real Redis servers for the generator's tests: one alone, or a cluster."""

import contextlib
import random
import re
import signal
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import redis
import trustme
from redis.backoff import NoBackoff
from redis.retry import Retry

from bench_driving import PATIENCE, wait_until


class Certificates:
    """A CA, and PEM files that each hold a certificate with its key."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.ca, self.other_ca = folder / "ca.pem", folder / "other-ca.pem"
        self.server, self.misnamed = folder / "server.pem", folder / "misnamed.pem"
        self.client_cert, self.client_key = folder / "client.crt", folder / "client.key"
        authority.cert_pem.write_to_path(self.ca)
        trustme.CA().cert_pem.write_to_path(self.other_ca)
        authority.issue_cert("localhost", "127.0.0.1", "::1").private_key_and_cert_chain_pem.write_to_path(self.server)
        authority.issue_cert("other.test").private_key_and_cert_chain_pem.write_to_path(self.misnamed)
        self.named = folder / "named.pem"  # with no address
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self.named)
        client = authority.issue_cert("client.test")
        client.cert_chain_pems[0].write_to_path(self.client_cert)
        client.private_key_pem.write_to_path(self.client_key)


def free_port():
    """From below the kernel's range for outgoing connections, so that none takes it while a server restarts."""
    for port in random.SystemRandom().sample(range(20000, 32000), 100):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("found no free port")


@dataclass(frozen=True)
class Received:
    time: float
    client: str
    words: list[str]


class Server:
    """Listens on loopback with and without TLS. The test's own client uses the Unix socket."""

    def __init__(self, certificates, **config):
        self.certificates = certificates
        self.folder = tempfile.TemporaryDirectory(prefix="bench-")  # pytest's paths are too long for a socket
        self.socket = Path(self.folder.name) / "redis.sock"
        self.port, self.tls_port = free_port(), free_port()
        pem = config.pop("pem", certificates.server)
        self.config = {
            "bind": "127.0.0.1",
            "port": self.port,
            "unixsocket": self.socket,
            "dir": self.folder.name,
            "logfile": "log",
            "save": "",
            "tls_port": self.tls_port,
            "tls_cert_file": pem,
            "tls_key_file": pem,
            "tls_ca_cert_file": certificates.ca,
            "tls_auth_clients": "no",
        } | config
        self.client = redis.Redis(
            unix_socket_path=str(self.socket),
            password=config.get("requirepass"),
            protocol=2,
            socket_timeout=PATIENCE,
            retry=Retry(NoBackoff(), 0),
        )
        self.address = f"127.0.0.1:{self.port}"
        self.flags = f"-p {self.port}"
        self.tls_flags = f"-p {self.tls_port} --tls --cacert {certificates.ca}"
        self.start()

    def start(self):
        flags = [word for name, value in self.config.items() for word in (f"--{name.replace('_', '-')}", str(value))]
        self.process = subprocess.Popen(["redis-server", *flags])
        wait_until(self._answers, "redis-server")

    def _answers(self):
        assert self.process.poll() is None, (Path(self.folder.name) / "log").read_text()
        with contextlib.suppress(redis.ConnectionError):
            return self.client.ping()

    def kill(self):
        self.client.connection_pool.disconnect()
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.folder.cleanup()

    def reset(self):
        self.client.flushall()
        self.client.config_resetstat()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stat(self, name):
        return self.client.info("everything")[name]

    def calls(self, command):
        return self.client.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]

    def errors(self, kind):
        return self.client.info("errorstats").get(f"errorstat_{kind}", {"count": 0})["count"]

    def cluster(self, *words):
        return self.client.execute_command("CLUSTER", *words)

    @contextlib.contextmanager
    def watching(self):
        """Gives a list that afterwards holds the commands received, with MONITOR's escapes left in."""
        received = []
        with socket.socket(socket.AF_UNIX) as monitor, monitor.makefile("r") as lines:
            monitor.settimeout(PATIENCE)
            monitor.connect(str(self.socket))
            monitor.sendall(b"MONITOR\r\n")
            lines.readline()
            yield received
            self.client.echo("end of watch")
            while "end of watch" not in (line := lines.readline()):
                time, client, words = re.match(r"\+(\S+) \[\d+ (\S+)\] (.*)", line).groups()
                received.append(Received(float(time), client, re.findall(r'"((?:[^"\\]|\\.)*)"', words)))


class Cluster:
    """Three primaries with a replica each. No node is ever declared dead, so only a test causes a failover."""

    def __init__(self, start_server):
        self.nodes = [
            start_server(
                cluster_enabled="yes",
                cluster_port=free_port(),
                cluster_node_timeout=600000,
                cluster_announce_hostname="localhost",
                tls_cluster="yes",
                tls_replication="yes",
                repl_diskless_sync_delay=0,
                repl_ping_replica_period=1,
                hz=100,
            )
            for _ in range(6)
        ]
        self.replicas, self.primaries = self.nodes[:3], self.nodes[3:]
        self.flags = f"{self.primaries[1].flags} --cluster"
        self.tls_flags = f"{self.primaries[1].tls_flags} --cluster"
        for epoch, node in enumerate(self.nodes, 1):
            node.cluster("SET-CONFIG-EPOCH", epoch)
        for primary, slots in zip(self.primaries, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True):
            primary.cluster("ADDSLOTSRANGE", *slots)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node.cluster("MEET", "127.0.0.1", other.tls_port, other.config["cluster_port"])
        wait_until(lambda: all(b"handshake" not in node.cluster("NODES") for node in self.nodes), "the nodes to meet")
        wait_until(lambda: all(b"cluster_state:ok" in node.cluster("INFO") for node in self.nodes), "the slots")
        for replica, primary in zip(self.replicas, self.primaries, strict=True):
            wait_until(lambda r=replica, p=primary: p.cluster("MYID") in r.cluster("NODES"), "the primary to be known")
            replica.cluster("REPLICATE", primary.cluster("MYID"))
        wait_until(lambda: all(replica.stat("master_link_status") == "up" for replica in self.replicas), "replication")

    def reset(self):
        for primary in self.primaries:
            primary.client.flushall()
        for node in self.nodes:
            node.client.config_set("cluster-preferred-endpoint-type", "ip")
            node.client.config_resetstat()

    def total(self, measure):
        return sum(measure(primary) for primary in self.primaries)


class Migration:
    """Moves one slot from the first primary to the last, whose higher epoch no stale gossip can overrule."""

    def __init__(self, cluster):
        self.source, self.bystander, self.target = cluster.primaries
        own = [(first, last) for first, last, owner, *_ in self.source.cluster("SLOTS") if owner[1] == self.source.port]
        for number in range(1000):
            self.tag = f"{{moving{number}}}"
            self.slot = self.source.cluster("KEYSLOT", self.tag)
            if any(first <= self.slot <= last for first, last in own):
                return
        raise AssertionError("the first primary has no slots left")

    def begin(self):
        self.target.cluster("SETSLOT", self.slot, "IMPORTING", self.source.cluster("MYID"))
        self.source.cluster("SETSLOT", self.slot, "MIGRATING", self.target.cluster("MYID"))

    def move_keys(self):
        if keys := self.source.cluster("GETKEYSINSLOT", self.slot, 10000):
            self.source.client.migrate("127.0.0.1", self.target.tls_port, keys, 0, PATIENCE * 1000)

    def end(self):
        for node in (self.target, self.source, self.bystander):
            node.cluster("SETSLOT", self.slot, "NODE", self.target.cluster("MYID"))
