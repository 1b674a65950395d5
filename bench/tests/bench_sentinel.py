"""A primary, its replica and a Sentinel that watches them."""

import contextlib
import subprocess
from pathlib import Path

import redis

from bench_driving import wait_until
from bench_servers import Server


class Sentinel(Server):
    """Watches the primary at that port, by the name of shop."""

    def __init__(self, certificates, primary_port, **config):
        self.primary_port = primary_port
        super().__init__(certificates, **config)

    def start(self):
        file = Path(self.folder.name) / "sentinel.conf"
        lines = [f'{name.replace("_", "-")} "{value}"' for name, value in self.config.items()]
        lines += [
            f"sentinel monitor shop 127.0.0.1 {self.primary_port} 1",
            "sentinel down-after-milliseconds shop 600000",
        ]
        file.write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen(["redis-server", file, "--sentinel"])
        wait_until(self._answers, "the Sentinel")


class Watched:
    """Nothing is ever declared dead, so only a test causes a failover."""

    def __init__(self, stack, start_server, certificates, tls=False, **sentinel_config):
        secure = {"tls_replication": "yes"} if tls else {}
        self.primary, self.replica = (start_server(repl_diskless_sync_delay=0, hz=100, **secure) for _ in range(2))
        port = self.primary.tls_port if tls else self.primary.port
        self.replica.client.replicaof("127.0.0.1", port)
        wait_until(lambda: self.replica.stat("master_link_status") == "up", "replication")
        self.sentinel = stack.enter_context(
            contextlib.closing(Sentinel(certificates, port, **secure, **sentinel_config))
        )
        self.flags = f"--sentinel {self.sentinel.address} --master shop"
        self.tls_flags = f"--sentinel 127.0.0.1:{self.sentinel.tls_port} --master shop --tls --cacert {certificates.ca}"

    def begin_failover(self):
        def begun():
            with contextlib.suppress(redis.ResponseError):  # until Sentinel has heard from the replica
                return self.sentinel.client.execute_command("SENTINEL", "FAILOVER", "shop")

        wait_until(begun, "a replica to promote")

    def fail_over(self):
        self.begin_failover()
        wait_until(lambda: self._named_port() != self.sentinel.primary_port, "the new address")

    def _named_port(self):
        return int(self.sentinel.client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "shop")[1])
