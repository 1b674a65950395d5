"""A server that is already running, such as a managed service. The rig sees only what its INFO tells."""

from dataclasses import replace
from urllib.parse import urlsplit

from respmeter.results.model import SERVER
from respmeter.rig.deploy.servers.backend import Backend
from respmeter.rig.host.probes import Endpoint
from respmeter.rig.host.sampling import CpuReading
from respmeter.rig.preflight.provisioning import ProvisionedHost
from respmeter.scenario.servers import Server, login_of


class ExistingServer(Backend):
    def __init__(self, provisioned: ProvisionedHost, server: Server, tls: bool) -> None:
        super().__init__(provisioned.host)
        uri = (server.tls_uri if tls else server.uri) or ""
        parts, (user, password) = urlsplit(uri), login_of(uri)
        database = int(parts.path.strip("/") or 0)
        self.entry = Endpoint(parts.port or 6379, password, parts.hostname or "", user, database, tls, server.cacert)
        self.primaries = [replace(self.entry, cacert=provisioned.copies.get(server.cacert or "", server.cacert))]

    def start(self) -> None:
        """It is running."""

    def read_cpu(self) -> dict[str, CpuReading]:
        found = self.info("cpu")
        try:
            user, system = (
                float(found[name]) + float(found.get(f"{name}_children", 0))
                for name in ("used_cpu_user", "used_cpu_sys")
            )
        except (KeyError, ValueError):
            return {}
        return {SERVER: CpuReading(user + system, user, system)}

    def read_memory(self) -> dict[str, int | None]:
        size = self.info("memory").get("used_memory_rss", "")
        return {SERVER: int(size) if size.isdecimal() else None}
